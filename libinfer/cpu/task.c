/* Sharing a kernel's work among threads. */
#include "base/util.h"
#include "cpu/kernels.h"

enum {
    MIN_CHUNK_COST = 16384, /* a few microseconds: about what handing a chunk over takes */
    CHUNKS_PER_THREAD = 4,  /* so that a slow thread's share can go to the others */
};

void task_split(const struct task *task, int64_t count, int64_t cost, pool_fn *fn, const void *context)
{
    uint64_t even_share = div_up(count, (uint64_t)pool_threads(task->pool) * CHUNKS_PER_THREAD);
    uint64_t worth_sharing = div_up(MIN_CHUNK_COST, cost);
    pool_run(task->pool, count, (int64_t)MAX(even_share, worth_sharing), fn, context);
}

struct row_loop {
    const struct task *task;
    const struct array *shape;
    row_fn *fn;
};

static void run_rows(const void *context, int64_t begin, int64_t end)
{
    const struct row_loop *loop = context;
    for (int64_t row = begin; row < end; row++)
        loop->fn(loop->task, place_of(loop->shape, row));
}

void task_each_row(const struct task *task, const struct array *shape, int64_t cost_per_element, row_fn *fn)
{
    task_split(task, array_rows(shape), shape->ne[0] * cost_per_element, run_rows, &(struct row_loop){task, shape, fn});
}
