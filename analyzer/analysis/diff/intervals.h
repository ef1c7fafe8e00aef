/* One input of a diff, from a history. A server's load is never the same twice, so both inputs are weighted to one mix
 * of the work that they have in common. An interval takes the place of a run. */
#ifndef ANALYZER_ANALYSIS_DIFF_INTERVALS_H
#define ANALYZER_ANALYSIS_DIFF_INTERVALS_H

#include "analyzer/analysis/diff/diff.h"
#include "analyzer/analysis/work.h"

/* The history is read twice: to sum its work, and once diff_intervals_weigh() has seen both sums, for the samples. */
struct diff_intervals {
    struct diff_input *input;
    bool is_after;
    struct work *totals;
    GHashTable *weights; /* by class; NULL in the first reading */
    struct {
        uint64_t since_ns; /* of the latest interval */
        size_t bin;
        double runs;
        double timed;
    } phases[PHASE_COUNT];
};

/* The input has been started. */
void diff_intervals_start(struct diff_intervals *intervals, struct diff_input *input, enum side side);
void diff_intervals_add(struct diff_intervals *intervals, const struct work_interval *interval);
void diff_intervals_weigh(struct diff_intervals sides[SIDES]);
/* Warns where there were too few intervals, and frees it. */
void diff_intervals_finish(struct diff_intervals *intervals);

#endif
