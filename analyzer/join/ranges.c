#include "analyzer/join/ranges.h"

#include "analyzer/base/message.h"

/* The first range that ends at or after `value`. */
static size_t search(const struct ranges *ranges, uint64_t value)
{
    size_t low = 0;
    size_t high = ranges->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->list.items[middle].end < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void ranges_add(struct ranges *ranges, uint64_t first, uint64_t end)
{
    if (first >= end)
        return;
    size_t count = ranges->list.count;
    need_memory(list_grow(&ranges->list.items, &ranges->list.capacity, count + 1, sizeof(struct range)));
    struct range *items = ranges->list.items;
    size_t from = search(ranges, first);
    size_t to = from;
    for (; to < count && items[to].first <= end; to++) {
        first = min_u64(first, items[to].first);
        end = max_u64(end, items[to].end);
    }
    memmove(items + from + 1, items + to, (count - to) * sizeof *items);
    items[from] = (struct range){first, end};
    ranges->list.count = count + 1 - (to - from);
}

bool ranges_have(const struct ranges *ranges, uint64_t value)
{
    size_t place = search(ranges, value);
    return place < ranges->list.count && ranges->list.items[place].first <= value &&
           value < ranges->list.items[place].end;
}

uint64_t ranges_size(const struct ranges *ranges)
{
    uint64_t size = 0;
    for (size_t i = 0; i < ranges->list.count; i++)
        size += ranges->list.items[i].end - ranges->list.items[i].first;
    return size;
}

uint64_t ranges_lack(const struct ranges *ranges, struct range within)
{
    uint64_t lacking = within.end - min_u64(within.first, within.end);
    for (size_t i = 0; i < ranges->list.count; i++) {
        uint64_t end = min_u64(ranges->list.items[i].end, within.end);
        lacking -= end - min_u64(max_u64(ranges->list.items[i].first, within.first), end);
    }
    return lacking;
}

void ranges_clear(struct ranges *ranges)
{
    free(ranges->list.items);
    *ranges = (struct ranges){0};
}
