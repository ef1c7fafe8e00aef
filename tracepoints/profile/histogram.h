/* A histogram of durations. All histograms have the same buckets, so any two can be merged.
 * There are 64 buckets to a doubling: a quantile is within 0.8% of a value that was added. */
#ifndef TRACEPOINTS_PROFILE_HISTOGRAM_H
#define TRACEPOINTS_PROFILE_HISTOGRAM_H

#include "tracepoints/base/support.h"

/* Zeroed, it is empty. It keeps only the range of buckets that it has needed. */
struct histogram {
    uint64_t *buckets;
    uint32_t first;
    uint32_t size;
    uint64_t count;
    uint64_t min;
    uint64_t max;
};

enum { HISTOGRAM_PRECISION_BITS = 6 };

static inline uint32_t histogram_bucket(uint64_t value)
{
    uint32_t shift = 63 - HISTOGRAM_PRECISION_BITS - (uint32_t)__builtin_clzll(value | 1 << HISTOGRAM_PRECISION_BITS);
    return (shift << HISTOGRAM_PRECISION_BITS) + (uint32_t)(value >> shift);
}

/* These three are the parts of histogram_add(). They are inline because the analyzer adds every dispatch. */
bool histogram_widen(struct histogram *histogram, uint32_t first, uint32_t end);

static inline bool histogram_fill(struct histogram *histogram, uint64_t value, uint64_t count)
{
    uint32_t bucket = histogram_bucket(value);
    if (bucket - histogram->first >= histogram->size && !histogram_widen(histogram, bucket, bucket + 1))
        return false;
    histogram->buckets[bucket - histogram->first] += count;
    return true;
}

static inline void histogram_extend(struct histogram *histogram, uint64_t min, uint64_t max, uint64_t count)
{
    histogram->min = histogram->count ? min_u64(histogram->min, min) : min;
    histogram->max = max_u64(histogram->max, max);
    histogram->count += count;
}

/* These return false, and change nothing, without memory. */
static inline bool histogram_add_many(struct histogram *histogram, uint64_t value, uint64_t count)
{
    if (!histogram_fill(histogram, value, count))
        return false;
    histogram_extend(histogram, value, value, count);
    return true;
}

static inline bool histogram_add(struct histogram *histogram, uint64_t value)
{
    return histogram_add_many(histogram, value, 1);
}

bool histogram_merge(struct histogram *into, const struct histogram *from);

/* The smallest value that `percent` of the values do not exceed; FIGURE_UNKNOWN with none. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);

/* These take each value for the middle of its bucket. */
uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t limit);
uint64_t histogram_sum_above(const struct histogram *histogram, uint64_t limit);

void histogram_clear(struct histogram *histogram);

#endif
