/* A binary heap in the caller's memory. */
#ifndef MODEL_HEAP_H
#define MODEL_HEAP_H

#include <infer/core.h>

/* The least key comes out first; on a tie, the least index. */
struct heap_item {
    float key;
    int32_t index;
};

struct heap {
    struct heap_item *items;
    size_t count;
};

static inline bool heap_before(struct heap_item a, struct heap_item b)
{
    return a.key < b.key || (a.key == b.key && a.index < b.index);
}

/* There must be room for one more. */
static inline void heap_push(struct heap *heap, struct heap_item item)
{
    size_t at = heap->count++;
    for (; at > 0 && heap_before(item, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = item;
}

static inline struct heap_item heap_pop(struct heap *heap)
{
    struct heap_item first = heap->items[0], moved = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count && heap_before(heap->items[child + 1], heap->items[child]))
            child++;
        if (!heap_before(heap->items[child], moved))
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = moved;
    return first;
}

#endif
