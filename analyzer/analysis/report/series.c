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

void series_add(struct series *series, struct point point)
{
    series->first = series->times.count ? min_u64(series->first, point.at) : point.at;
    series->last = max_u64(series->last, point.at);
    while ((series->last >> series->shift) - (series->first >> series->shift) >= SERIES_BINS)
        double_width(series);
    merge(series, &(struct bin){1, (double)point.ns, point.ns, point});
    series->sum_ns += (double)point.ns;
    need_memory(histogram_add(&series->times, point.ns));
}

void series_clear(struct series *series)
{
    histogram_clear(&series->times);
}
