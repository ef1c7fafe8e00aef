/* Finds the series of the two inputs that did the same work. */
#ifndef ANALYZER_ANALYSIS_DIFF_MATCH_H
#define ANALYZER_ANALYSIS_DIFF_MATCH_H

#include "analyzer/analysis/diff/diff.h"

/* A share of a series' executions. The terms of one group are compared, and a series' shares add up to 1. */
struct term {
    uint64_t group;
    enum side side;
    const struct series *series;
    double share;
};

/* Equal for the series of one row, on either side. */
static inline uint64_t series_key(const struct series *series, enum grouping by)
{
    return series->kind == ROW_OP ? label_key(&series->label, by) : series->kind;
}

/* Each returns an array of terms. A group is one row of `by`; or the steps that share a node of the graph; or,
 * without a graph, what ops, shapes and counts suggest. */
GArray *match_by_key(const struct samples *const *samples, enum grouping by);
GArray *match_by_nodes(const struct samples *const *samples);
GArray *match_by_counts(const struct samples *const *samples);

#endif
