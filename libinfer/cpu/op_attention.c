/* Attention, with a running softmax over blocks of positions.
 *
 * A reader is one head of one query. An item of work is a batch of readers of the same KV head, which
 * share the decoding of each block.
 */
#include "base/util.h"
#include "cpu/kernels.h"

#include <math.h>
#include <string.h>

enum { BLOCK = 32, MAX_READERS = 8 * TILE_COLUMNS };

struct reader {
    const float *q;
    const char *mask;
    float *out;
    int64_t begin, end; /* the positions that it sees */
    float largest;      /* of the scores so far */
    float total;        /* of exp(score - largest) */
    float weights[BLOCK];
};

/* Consecutive queries of one sequence, which are the last of its `kv` positions. */
struct queries {
    int64_t first;
    int64_t count;
    int64_t kv;
    const uint32_t *table; /* NULL where a position is its own row */
    uint32_t pages;        /* as struct chunk_entry has it */
};

struct batch {
    const struct task *task;
    struct queries queries;
    int64_t kv_head;
    int64_t count;
    struct reader readers[MAX_READERS];
    _Alignas(64) float block[BLOCK * INFER_MAX_HEAD_SIZE];
};

struct division {
    const struct task *task;
    struct queries queries;
    const struct slice_entry *slices; /* if there are any, each gives the queries for its part of the items */
    int64_t group;                    /* query heads for each KV head */
    int64_t readers;                  /* of each KV head */
    int64_t batch_size;
    int64_t batches; /* of each KV head */
};

static void reader_begin(const struct batch *batch, struct reader *reader, int64_t query, int64_t head)
{
    const struct task *task = batch->task;
    const struct queries *queries = &batch->queries;
    const struct attention_params *params = &task->params.attention;
    const struct array *mask = &task->src[3];
    reader->q = row_at(&task->src[0], queries->first + query, head, 0);
    reader->mask = mask->data && !queries->table ? row_at(mask, query, 0, 0) : NULL;
    reader->out = row_at(&task->out, head, queries->first + query, 0);
    reader->end = params->causal ? queries->kv - queries->count + query + 1 : queries->kv;
    reader->begin = params->window ? MAX(reader->end - params->window, 0) : 0;
    const float *sinks = (const float *)task->src[4].data;
    reader->largest = sinks ? sinks[head] : -INFINITY;
    reader->total = sinks ? 1 : 0;
    memset(reader->out, 0, (size_t)task->out.ne[0] * sizeof(float));
}

static void decode_block(struct batch *batch, const struct array *cache, int64_t start, int64_t count)
{
    int64_t size = cache->ne[0];
    const struct queries *queries = &batch->queries;
    for (int64_t i = 0; i < count; i++) {
        uint32_t row = (uint32_t)(start + i);
        if (queries->table)
            row = queries->table[queries->pages + row / PAGE_TOKENS] * PAGE_TOKENS + row % PAGE_TOKENS;
        batch->task->vector->rows[cache->type].decode(row_at(cache, row, batch->kv_head, 0), batch->block + i * size,
                                                      size);
    }
    memset(batch->block + count * size, 0, (round_up(count, TILE_ROWS) - count) * size * sizeof(float));
}

/* Leaves the raw scores in each reader's weights. */
static void score_block(struct batch *batch, int64_t count)
{
    int64_t size = batch->task->src[0].ne[0];
    for (int64_t first = 0; first < batch->count; first += TILE_COLUMNS) {
        int64_t width = MIN(batch->count - first, TILE_COLUMNS);
        const float *queries[TILE_COLUMNS];
        for (int64_t c = 0; c < TILE_COLUMNS; c++)
            queries[c] = batch->readers[first + MIN(c, width - 1)].q;
        for (int64_t i = 0; i < count; i += TILE_ROWS) {
            float sums[TILE_COLUMNS][TILE_ROWS];
            batch->task->vector->tile(batch->block + i * size, size, queries, size, sums);
            for (int64_t c = 0; c < width; c++)
                memcpy(batch->readers[first + c].weights + i, sums[c], sizeof sums[c]);
        }
    }
}

static void scale_floats(float *x, int64_t count, float factor)
{
    for (int64_t i = 0; i < count; i++)
        x[i] *= factor;
}

/* Adds what the reader sees of a block of values to its output. */
static void absorb_block(const struct batch *batch, struct reader *reader, int64_t start, int64_t block_count)
{
    const struct task *task = batch->task;
    int64_t skipped = MAX(reader->begin - start, 0);
    int64_t count = MIN(reader->end - start, block_count) - skipped;
    if (count <= 0)
        return;
    float *weights = reader->weights + skipped;
    float bias[BLOCK] = {0};
    if (reader->mask)
        task->vector->rows[task->src[3].type].decode(reader->mask + (start + skipped) * task->src[3].nb[0], bias,
                                                     count);

    float largest = reader->largest;
    for (int64_t i = 0; i < count; i++) {
        weights[i] = weights[i] * task->params.attention.scale + bias[i];
        largest = MAX(largest, weights[i]);
    }
    if (largest == -INFINITY)
        return;
    int64_t size = task->out.ne[0];
    if (largest > reader->largest) {
        float fade = expf(reader->largest - largest);
        scale_floats(reader->out, size, fade);
        reader->total *= fade;
        reader->largest = largest;
    }
    float total = 0;
    for (int64_t i = 0; i < count; i++) {
        weights[i] = expf(weights[i] - largest);
        total += weights[i];
    }
    reader->total += total;
    task->vector->mix(batch->block + skipped * size, weights, count, reader->out, size);
}

static void attend(struct batch *batch)
{
    const struct task *task = batch->task;
    /* Readers are in the order of their queries, so the first and the last bound the range. */
    int64_t end = batch->readers[batch->count - 1].end;
    for (int64_t start = batch->readers[0].begin; start < end; start += BLOCK) {
        int64_t count = MIN(end - start, BLOCK);
        decode_block(batch, &task->src[1], start, count);
        score_block(batch, count);
        decode_block(batch, &task->src[2], start, count);
        for (int64_t r = 0; r < batch->count; r++)
            absorb_block(batch, &batch->readers[r], start, count);
    }
    for (int64_t r = 0; r < batch->count; r++)
        if (batch->readers[r].total > 0)
            scale_floats(batch->readers[r].out, task->out.ne[0], 1 / batch->readers[r].total);
}

static const uint32_t *table_of(const struct task *task)
{
    return row_at(&task->src[3], 0, 0, 0);
}

static void attend_batches(const void *context, int64_t begin, int64_t end)
{
    const struct division *division = context;
    int64_t kv_heads = division->task->src[1].ne[2];
    struct batch batch;
    batch.task = division->task;
    batch.queries = division->queries;
    for (int64_t item = begin; item < end; item++) {
        if (division->slices) {
            const struct slice_entry *slice = &division->slices[item / division->batches / kv_heads];
            if (slice->split & UINT16_MAX)
                continue; /* a query's first slice does it all */
            batch.queries = (struct queries){slice->query, 1, slice->kv, table_of(batch.task), slice->pages};
        }
        int64_t first = item % division->batches * division->batch_size;
        batch.kv_head = item / division->batches % kv_heads;
        batch.count = 0;
        do {
            int64_t index = first + batch.count;
            reader_begin(&batch, &batch.readers[batch.count], index / division->group,
                         batch.kv_head * division->group + index % division->group);
        } while (++batch.count < MIN(division->readers - first, division->batch_size));
        attend(&batch);
    }
}

/* For `sequences` like `queries`: that one, or so many `slices`. */
static void divide(const struct task *task, struct queries queries, const struct slice_entry *slices, int64_t sequences)
{
    const struct array *k = &task->src[1];
    struct division division = {task, queries, slices, .group = task->src[0].ne[2] / k->ne[2]};
    division.readers = division.group * queries.count;
    /* Batches shrink only to give every thread one. */
    uint64_t wanted = div_up(pool_threads(task->pool), k->ne[2]);
    division.batch_size = (int64_t)MIN(div_up(division.readers, wanted), MAX_READERS);
    division.batches = (int64_t)div_up(division.readers, division.batch_size);
    task_split(task, division.batches * k->ne[2] * sequences, division.batch_size * queries.kv * k->ne[0],
               attend_batches, &division);
}

void cpu_flash_attn(const struct task *task)
{
    divide(task, (struct queries){.count = task->src[0].ne[1], .kv = task->src[1].ne[1]}, NULL, 1);
}

void cpu_paged_attn(const struct task *task)
{
    const uint32_t *table = table_of(task);
    const struct chunk_entry *chunks = (const void *)table;
    for (int i = 0; i < MAX_CHUNKS && chunks[i].queries; i++)
        divide(task, (struct queries){chunks[i].query, chunks[i].queries, chunks[i].kv, table, chunks[i].pages}, NULL,
               1);

    const struct slice_entry *slices = (const void *)(chunks + MAX_CHUNKS);
    int64_t count = 0;
    int64_t longest = 0;
    for (; count < task->params.attention.table.slices && slices[count].split; count++)
        longest = MAX(longest, slices[count].kv);
    if (count)
        divide(task, (struct queries){.count = 1, .kv = longest}, slices, count);
}
