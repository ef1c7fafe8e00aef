#include "tracepoints/profile/histogram.h"

#include <stdlib.h>

enum { PER_DOUBLING = 1 << HISTOGRAM_PRECISION_BITS, GROWTH = 16 };

static uint64_t middle_of(uint32_t bucket)
{
    if (bucket < PER_DOUBLING)
        return bucket;
    uint32_t shift = bucket / PER_DOUBLING - 1;
    return ((uint64_t)(bucket % PER_DOUBLING + PER_DOUBLING) << shift) + ((UINT64_C(1) << shift) >> 1);
}

bool histogram_widen(struct histogram *histogram, uint32_t first, uint32_t end)
{
    if (first >= histogram->first && end <= histogram->first + histogram->size)
        return true;
    if (histogram->size) {
        first = (uint32_t)min_u64(first, histogram->first);
        end = (uint32_t)max_u64(end, histogram->first + histogram->size);
    }
    first -= first % GROWTH;
    end += GROWTH - 1 - (end - 1) % GROWTH;
    uint64_t *buckets = calloc(end - first, sizeof *buckets);
    if (!buckets)
        return false;
    if (histogram->size)
        memcpy(buckets + (histogram->first - first), histogram->buckets, histogram->size * sizeof *buckets);
    free(histogram->buckets);
    histogram->buckets = buckets;
    histogram->first = first;
    histogram->size = end - first;
    return true;
}

bool histogram_merge(struct histogram *into, const struct histogram *from)
{
    if (!from->count)
        return true;
    if (!histogram_widen(into, from->first, from->first + from->size))
        return false;
    for (uint32_t i = 0; i < from->size; i++)
        into->buckets[from->first - into->first + i] += from->buckets[i];
    histogram_extend(into, from->min, from->max, from->count);
    return true;
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    if (!histogram->count)
        return FIGURE_UNKNOWN;
    uint64_t rank = (histogram->count * percent + 99) / 100;
    if (rank <= 1)
        return histogram->min;
    if (rank >= histogram->count)
        return histogram->max;
    uint32_t i = 0;
    for (uint64_t seen = histogram->buckets[0]; seen < rank;)
        seen += histogram->buckets[++i];
    return min_u64(max_u64(middle_of(histogram->first + i), histogram->min), histogram->max);
}

uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t limit)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < histogram->size && middle_of(histogram->first + i) <= limit; i++)
        count += histogram->buckets[i];
    return count;
}

uint64_t histogram_sum_above(const struct histogram *histogram, uint64_t limit)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < histogram->size; i++)
        if (middle_of(histogram->first + i) > limit)
            sum = figure_add(sum, figure_mul(histogram->buckets[i], middle_of(histogram->first + i)));
    return sum;
}

void histogram_clear(struct histogram *histogram)
{
    free(histogram->buckets);
    *histogram = (struct histogram){0};
}
