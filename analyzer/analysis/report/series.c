#include "analyzer/analysis/report/series.h"

#include "analyzer/base/message.h"

static void merge(struct series *series, const struct bin *from)
{
    struct bin *into = &series->bins[(from->slowest.at >> series->shift) % SERIES_BINS];
    into->least_ns = into->count ? min_u64(into->least_ns, from->least_ns) : from->least_ns;
    if (!into->count || from->slowest.ns > into->slowest.ns)
        into->slowest = from->slowest;
    into->count += from->count;
    into->sum_ns += from->sum_ns;
}

static void double_width(struct series *series)
{
    struct bin old[SERIES_BINS];
    memcpy(old, series->bins, sizeof old);
    memset(series->bins, 0, sizeof old);
    series->shift++;
    for (size_t i = 0; i < SERIES_BINS; i++)
        if (old[i].count)
            merge(series, &old[i]);
}

static void add_bin(struct series *series, const struct bin *bin)
{
    series->first = series->times.count ? min_u64(series->first, bin->slowest.at) : bin->slowest.at;
    series->last = max_u64(series->last, bin->slowest.at);
    while ((series->last >> series->shift) - (series->first >> series->shift) >= SERIES_BINS)
        double_width(series);
    merge(series, bin);
    series->sum_ns += bin->sum_ns;
}

void series_add(struct series *series, struct point point)
{
    add_bin(series, &(struct bin){1, (double)point.ns, point.ns, point});
    need_memory(histogram_add(&series->times, point.ns));
}

void series_add_many(struct series *series, uint64_t at, const struct histogram *times, uint64_t sum_ns)
{
    add_bin(series, &(struct bin){times->count, (double)sum_ns, times->min, {at, .ns = times->max}});
    series->of_intervals = true;
    need_memory(histogram_merge(&series->times, times));
}

void series_clear(struct series *series)
{
    histogram_clear(&series->times);
}
