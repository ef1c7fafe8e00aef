#include "analyzer/join/ranges.h"

static struct range *range_at(const GArray *ranges, unsigned index)
{
    return &g_array_index(ranges, struct range, index);
}

/* The first range that ends at or after `value`. */
static unsigned search(const GArray *ranges, uint64_t value)
{
    unsigned low = 0;
    unsigned high = ranges->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (range_at(ranges, middle)->end < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

GArray *ranges_new(void)
{
    return g_array_new(false, false, sizeof(struct range));
}

void ranges_add(GArray *ranges, uint64_t first, uint64_t end)
{
    if (first >= end)
        return;
    unsigned from = search(ranges, first);
    unsigned to = from;
    for (; to < ranges->len && range_at(ranges, to)->first <= end; to++) {
        first = min_u64(first, range_at(ranges, to)->first);
        end = max_u64(end, range_at(ranges, to)->end);
    }
    g_array_remove_range(ranges, from, to - from);
    g_array_insert_vals(ranges, from, &(struct range){first, end}, 1);
}

bool ranges_have(const GArray *ranges, uint64_t value)
{
    unsigned place = search(ranges, value);
    return place < ranges->len && range_at(ranges, place)->first <= value && value < range_at(ranges, place)->end;
}

uint64_t ranges_lack(const GArray *ranges, struct range within)
{
    uint64_t lacking = within.end - min_u64(within.first, within.end);
    for (unsigned i = 0; i < ranges->len; i++) {
        uint64_t end = min_u64(range_at(ranges, i)->end, within.end);
        lacking -= end - min_u64(max_u64(range_at(ranges, i)->first, within.first), end);
    }
    return lacking;
}
