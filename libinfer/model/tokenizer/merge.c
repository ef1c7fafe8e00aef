#include "model/tokenizer/merge.h"

#include "base/error.h"
#include "base/util.h"

#include <stdlib.h>

infer_status merger_add(struct merger *merger, size_t size, infer_token token)
{
    TRY(ARRAY_RESERVE(merger->symbols, merger->capacity, merger->count + 1));
    int32_t index = (int32_t)merger->count++;
    struct symbol *symbol = &merger->symbols[index];
    *symbol = (struct symbol){.size = (uint32_t)size, .token = token, .previous = index - 1, .next = NO_SYMBOL};
    if (index > 0) {
        symbol->start = symbol[-1].start + symbol[-1].size;
        symbol[-1].next = index;
    }
    return INFER_OK;
}

static void offer(struct merger *merger, int32_t index, join_fn *find_join, const void *user)
{
    struct symbol *left = &merger->symbols[index];
    left->join.token = INFER_NO_TOKEN;
    if (left->next != NO_SYMBOL)
        left->join = find_join(user, left, &merger->symbols[left->next]);
    if (left->join.token != INFER_NO_TOKEN)
        heap_push(&merger->queue, (struct heap_item){left->join.cost, index});
}

static void absorb_next(struct merger *merger, int32_t index)
{
    struct symbol *left = &merger->symbols[index], *right = &merger->symbols[left->next];
    left->token = left->join.token;
    left->size += right->size;
    left->next = right->next;
    right->join.token = INFER_NO_TOKEN;
    if (left->next != NO_SYMBOL)
        merger->symbols[left->next].previous = index;
}

infer_status merger_run(struct merger *merger, join_fn *find_join, const void *user)
{
    /* Each join takes one item out, and puts at most two in. */
    TRY(ARRAY_RESERVE(merger->queue.items, merger->queue_capacity, 2 * merger->count));
    for (size_t i = 0; i < merger->count; i++)
        offer(merger, (int32_t)i, find_join, user);

    while (merger->queue.count) {
        struct heap_item best = heap_pop(&merger->queue);
        const struct symbol *left = &merger->symbols[best.index];
        if (left->join.token == INFER_NO_TOKEN || left->join.cost != best.key)
            continue; /* one of the two has changed since the offer */
        absorb_next(merger, best.index);
        offer(merger, best.index, find_join, user);
        if (left->previous != NO_SYMBOL)
            offer(merger, left->previous, find_join, user);
    }
    return INFER_OK;
}

void merger_release(struct merger *merger)
{
    free(merger->symbols);
    free(merger->queue.items);
}
