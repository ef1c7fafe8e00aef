/* Which runs were steady, and how far their means can be trusted. doc/diff.md gives the rules. */
#ifndef ANALYZER_ANALYSIS_DIFF_STEADY_H
#define ANALYZER_ANALYSIS_DIFF_STEADY_H

#include "analyzer/analysis/diff/side.h"

/* With fewer steady runs, nothing is judged. */
enum { FEWEST_RUNS = 6 };

/* Marks the slow batches, and sets each site's means. */
void steady_settle(struct series *series);

/* By how much a sum of sites strayed from its mean in each batch. Zeroed, it has no site. */
struct scatter {
    double ns[BATCHES];
    uint64_t present; /* bit b: one of them ran in batch b */
    bool follows_kv;
};

void scatter_add(struct scatter *scatter, const struct site *site, double share);

/* Half the 99% interval of the sum's mean per run; NaN with too few runs. Only timed runs tell about a `part` of a
 * run, while each run measures the whole. */
double scatter_margin(const struct scatter *scatter, const struct series *series, bool part);

/* It sorts the values. `rank` is from 0 to 1. */
double quantile(double *values, size_t count, double rank);

#endif
