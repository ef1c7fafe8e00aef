/* One input of a diff, from a history. A server's load is never the same twice, so both inputs are weighted to one mix
 * of the work that they have in common. An interval takes the place of a run. */
#ifndef ANALYZER_ANALYSIS_DIFF_INTERVALS_H
#define ANALYZER_ANALYSIS_DIFF_INTERVALS_H

#include "analyzer/analysis/diff/diff.h"
#include "analyzer/analysis/work.h"

/* Zero it, and set `is_after`. Neighbouring bins merge when all are full. */
struct diff_intervals {
    bool is_after;
    struct work *bins[BINS];
    uint64_t count;    /* of the intervals */
    unsigned merges;   /* a full bin has 2^merges of them */
    uint64_t since_ns; /* of the latest */
};

/* In the order of time. */
void diff_intervals_add(struct diff_intervals *intervals, const struct work_interval *interval);
/* Fills the samples of the inputs, which have been started, and frees the bins. */
void diff_intervals_finish(struct diff_intervals sides[SIDES], struct diff_input inputs[SIDES]);

#endif
