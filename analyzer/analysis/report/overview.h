/* The figures behind a phase's headline and charts. A time is the mean for one run, and NaN where it is not known. */
#ifndef ANALYZER_ANALYSIS_REPORT_OVERVIEW_H
#define ANALYZER_ANALYSIS_REPORT_OVERVIEW_H

#include "analyzer/analysis/findings.h"
#include "analyzer/analysis/report/family.h"
#include "analyzer/analysis/report/series.h"
#include "analyzer/analysis/roofline/limit.h"

/* A deeper model gets several layers to a column. */
enum { RANKED_ROWS = 8, ROOFLINE_ROWS = 100, LAYER_COLUMNS = 256 };

/* Of FLOPs or bytes, over the rows in which they are known. */
struct rate {
    double per_second;
    double known_share; /* of the time */
    double peak_share;
    bool at_most; /* over 1% of it is an upper bound */
};

struct ranked_row {
    const struct row *row;
    size_t rank; /* from 1, the costliest by shape */
    enum family family;
    struct row_figures figures;
    double run_ns;
    double flops_per_byte;
    struct limit limit;
};

struct layer_column {
    double family_ns[FAMILY_COUNT];
    double ns;
};

struct overview {
    /* The caller sets these. */
    enum phase which;
    const struct phase_profile *phase;
    const struct series *series;
    bool clocked; /* the series has wall times by date, and not spans by their order */

    struct speed speed;
    double p50_ns;
    double p99_ns;
    double steps;
    double compute_ns;
    double compute_share; /* of the wall time */
    struct rate bytes;
    struct rate flops;

    double family_shares[FAMILY_COUNT + 1]; /* the last is of idle time, and of work that is in no row */
    struct ranked_row ranked[RANKED_ROWS];
    size_t ranked_count;
    struct {
        size_t count;
        double ns;
        double share;
    } other_rows;
    struct ranked_row roofline[ROOFLINE_ROWS]; /* those that have rates, by rank */
    size_t roofline_count;

    struct layer_column columns[LAYER_COLUMNS];
    unsigned column_count;
    unsigned column_layers;
    double tallest_column_ns;
    double no_layer_ns;
};

/* The profile has rows by shape and by node. */
void overview_compute(struct overview *overview, struct profile *profile, const struct peaks *peaks);

#endif
