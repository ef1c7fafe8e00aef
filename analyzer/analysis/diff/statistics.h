/* Finds the slow runs of one input, the means of the others, and their intervals. doc/tuning.md gives the rules. */
#ifndef ANALYZER_ANALYSIS_DIFF_STATISTICS_H
#define ANALYZER_ANALYSIS_DIFF_STATISTICS_H

#include "analyzer/analysis/diff/samples.h"

/* With fewer, there is no interval. */
enum { FEWEST_RUNS = 6 };

/* Marks the slow bins, and sets each series' means. */
void statistics_prepare(struct samples *samples);

/* By how much a sum of series strayed from its mean in each bin. Zeroed, it has no series. */
struct residuals {
    double ns[BINS];
    uint64_t bins; /* in which one of them ran */
    bool follows_kv;
};

void residuals_add(struct residuals *residuals, const struct series *series, double share);

/* Half the 99% interval of the sum's mean per run, outside the slow bins; NaN with too few runs.
 * The first is for some of the steps, which only timed runs measure, and the second for all of them. */
double row_margin(const struct residuals *residuals, const struct samples *samples);
double span_margin(const struct samples *samples);

/* What the user waited for a run, without a cold start and rare stalls. */
struct wall_estimate {
    double ns;
    double margin_ns;
    double host_ns;        /* the part of `ns` outside the run's span */
    double with_stalls_ns; /* without only a short cold start */
};

struct wall_estimate estimate_wall_time(const struct samples *samples, bool with_host);

/* It sorts the values. `rank` is from 0 to 1. */
double quantile(double *values, size_t count, double rank);

#endif
