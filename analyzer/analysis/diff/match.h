/* Which sites of the two sides did the same work. */
#ifndef ANALYZER_ANALYSIS_DIFF_MATCH_H
#define ANALYZER_ANALYSIS_DIFF_MATCH_H

#include "analyzer/analysis/diff/side.h"

/* The terms of one group are set against each other. A site's shares add up to 1. */
struct term {
    uint64_t group;
    int side;
    const struct site *site;
    double share;
};

struct matching {
    const struct series *series[SIDES];
    LIST(struct term) terms;
};

/* Equal for the sites of one row, on either side. */
uint64_t site_key(const struct site *site, enum grouping by);

/* These return false when memory ran out. */
bool matching_add(struct matching *matching, struct term term);
/* Sites of one row of `by`. */
bool match_by_key(struct matching *matching, enum grouping by);
/* Steps that share a node of the graph. */
bool match_by_nodes(struct matching *matching);
/* By ops, shapes and counts, where a side has no graph. */
bool match_by_counts(struct matching *matching);

#endif
