/* The times of any number of runs, in any order, in a fixed number of bins. Each bin keeps its slowest run. */
#ifndef ANALYZER_ANALYSIS_REPORT_SERIES_H
#define ANALYZER_ANALYSIS_REPORT_SERIES_H

#include "tracepoints/profile/histogram.h"

enum { SERIES_BINS = 1024 };

struct point {
    uint64_t at; /* a time, or the run's place among the others */
    uint64_t ns;
    uint64_t context;
    uint64_t run;
};

struct bin {
    uint64_t count;
    double sum_ns;
    uint64_t least_ns;
    struct point slowest;
};

/* Zeroed, it is empty. */
struct series {
    struct histogram times;
    double sum_ns;
    uint64_t first; /* the least and the greatest `at` */
    uint64_t last;
    bool of_intervals;            /* of a history, so its points name no run */
    unsigned shift;               /* a bin is 2^shift wide */
    struct bin bins[SERIES_BINS]; /* a ring */
};

void series_add(struct series *series, struct point point);
/* The runs of an interval, which have no names. */
void series_add_many(struct series *series, uint64_t at, const struct histogram *times, uint64_t sum_ns);
void series_clear(struct series *series);

#endif
