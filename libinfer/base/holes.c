#include "base/holes.h"

#include <string.h>

static void remove_hole(struct holes *holes, size_t index)
{
    memmove(&holes->items[index], &holes->items[index + 1], (--holes->count - index) * sizeof *holes->items);
}

bool holes_take(struct holes *holes, size_t size, size_t *offset)
{
    struct hole *best = NULL;
    for (struct hole *hole = holes->items; hole < holes->items + holes->count; hole++)
        if (hole->size >= size && (!best || hole->size < best->size))
            best = hole;
    if (!best)
        return false;
    *offset = best->offset;
    *best = (struct hole){best->offset + size, best->size - size};
    if (!best->size)
        remove_hole(holes, (size_t)(best - holes->items));
    return true;
}

void holes_give(struct holes *holes, struct hole freed)
{
    struct hole *items = holes->items;
    size_t at = holes->count;
    while (at > 0 && items[at - 1].offset > freed.offset)
        at--;
    if (at < holes->count && freed.offset + freed.size == items[at].offset) {
        freed.size += items[at].size;
        remove_hole(holes, at);
    }
    if (at > 0 && items[at - 1].offset + items[at - 1].size == freed.offset) {
        items[at - 1].size += freed.size;
        return;
    }
    memmove(&items[at + 1], &items[at], (holes->count++ - at) * sizeof *items);
    items[at] = freed;
}
