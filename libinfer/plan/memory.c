/* Lays out the two arenas. A block lives from the first group that uses it to the last, so steps
 * that may overlap never share memory, and no step's output lands on one of its inputs. */
#include "base/holes.h"
#include "base/util.h"
#include "plan/builder.h"

#include <stdlib.h>
#include <string.h>

struct block {
    uint32_t first; /* groups; the inputs are written in group 0 */
    uint32_t last;
    size_t size; /* 0 while unused */
    size_t *offset;
};

struct arena {
    struct holes holes;
    size_t size;
};

/* Where no hole fits, the arena grows, from the hole at its end if there is one. */
static size_t take(struct arena *arena, size_t size)
{
    size_t offset = arena->size;
    if (holes_take(&arena->holes, size, &offset))
        return offset;
    const struct hole *tail = arena->holes.count ? &arena->holes.items[arena->holes.count - 1] : NULL;
    if (tail && tail->offset + tail->size == arena->size) {
        offset = tail->offset;
        arena->holes.count--;
    }
    arena->size = offset + size;
    return offset;
}

static int compare_blocks(const struct block *a, const struct block *b, uint32_t key_a, uint32_t key_b)
{
    if (key_a != key_b)
        return key_a < key_b ? -1 : 1;
    return a->offset < b->offset ? -1 : 1;
}

static int by_first(const void *left, const void *right)
{
    const struct block *a = left;
    const struct block *b = right;
    return compare_blocks(a, b, a->first, b->first);
}

static int by_last(const void *left, const void *right)
{
    const struct block *a = left;
    const struct block *b = right;
    return compare_blocks(a, b, a->last, b->last);
}

static void use_in_group(struct plan *plan, enum side side, struct block *blocks, const infer_tensor *base,
                         uint32_t group)
{
    struct block *block = &blocks[base->index];
    if (base->buffer)
        return;
    if (!block->size)
        *block = (struct block){group, group, tensor_span(base), &plan->offsets[side][base->index]};
    block->last = group;
}

/* `blocks` has room for every node and every step. Returns how many are in use, at its front. */
static size_t list_blocks(struct plan *plan, enum side side, struct block *blocks)
{
    for (size_t i = 0; i < plan->node_count; i++) {
        plan->offsets[side][i] = NOT_PLACED;
        if (side == SIDE_HOST && plan->nodes[i].op == OP_INPUT)
            use_in_group(plan, side, blocks, &plan->nodes[i], 0);
    }
    for (size_t s = 0; s < plan->step_count; s++) {
        struct step *step = &plan->steps[s];
        struct access accesses[STEP_MAX_ACCESSES];
        size_t count = step_accesses(step, accesses);
        for (size_t i = 0; i < count; i++)
            if (accesses[i].side == side)
                use_in_group(plan, side, blocks, accesses[i].base, step->group);
        if (step->side == side)
            blocks[plan->node_count + s] =
                (struct block){step->group, step->group, step->scratch_size, &step->scratch_offset};
    }
    for (size_t i = 0; i < plan->node_count && side == SIDE_HOST; i++)
        if (plan->nodes[i].is_output)
            use_in_group(plan, side, blocks, plan->nodes[i].base, UINT32_MAX);

    size_t count = 0;
    for (size_t i = 0; i < plan->node_count + plan->step_count; i++)
        if (blocks[i].size) {
            blocks[count] = blocks[i];
            blocks[count].size = round_up(blocks[count].size, ARENA_ALIGNMENT);
            count++;
        }
    return count;
}

static infer_status lay_out(struct plan *plan, enum side side)
{
    size_t most = plan->node_count + plan->step_count;
    struct block *starting = calloc(most, sizeof *starting);
    struct block *ending = calloc(most, sizeof *ending);
    struct arena arena = {.holes.items = calloc(most, sizeof *arena.holes.items)};
    plan->offsets[side] = calloc(plan->node_count, sizeof *plan->offsets[side]);
    bool allocated = starting && ending && arena.holes.items && plan->offsets[side];
    if (allocated) {
        size_t count = list_blocks(plan, side, starting);
        memcpy(ending, starting, count * sizeof *ending);
        qsort(starting, count, sizeof *starting, by_first);
        qsort(ending, count, sizeof *ending, by_last);
        const struct block *ended = ending;
        for (const struct block *block = starting; block < starting + count; block++) {
            for (; ended->last < block->first; ended++)
                holes_give(&arena.holes, (struct hole){*ended->offset, ended->size});
            *block->offset = take(&arena, block->size);
        }
        plan->arena_size[side] = arena.size;
    }
    free(starting);
    free(ending);
    free(arena.holes.items);
    return allocated ? INFER_OK : FAIL_NO_MEMORY();
}

infer_status assign_memory(struct builder *builder)
{
    TRY(lay_out(builder->plan, SIDE_HOST));
    return lay_out(builder->plan, SIDE_DEVICE);
}
