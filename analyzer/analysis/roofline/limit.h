/* What bounds a row, and how far it is from that bound. doc/tuning.md gives the rules. */
#ifndef ANALYZER_ANALYSIS_ROOFLINE_LIMIT_H
#define ANALYZER_ANALYSIS_ROOFLINE_LIMIT_H

#include "analyzer/analysis/roofline/peaks.h"
#include "tracepoints/profile/choice.h"

/* BOUND_NONE is for a row so far from every limit that none of them explains its time. */
enum bound { BOUND_UNKNOWN, BOUND_MEMORY, BOUND_ARITHMETIC, BOUND_LAUNCH, BOUND_NONE, BOUND_COUNT };

extern const char *const bound_names[BOUND_COUNT];

/* The figures are NaN where the bound is unknown. */
struct limit {
    enum bound bound;
    double floor_ns; /* the least that an execution could take */
    double share;    /* of the limit that the row reaches; above 1 where it beats the peaks, as from a cache */
    double gain_ns;  /* to be won in one run of the phase; never below 0 */
};

struct limit limit_of(const struct peaks *peaks, const struct phase_profile *phase, const struct row *row);
/* The part of a phase's time in rows whose bound is unknown. */
double share_without_limit(const struct peaks *peaks, const struct phase_profile *phase, enum grouping by);

enum { GAINS_SHOWN = 3 };

struct gain {
    enum phase phase;
    struct row_figures figures;
    struct limit limit;
    double share;    /* of its phase's time */
    double whole_ns; /* in the whole input */
};

/* The rows with most time to be won in the whole input, warm-up aside. Returns how many it found. */
size_t largest_gains(const struct peaks *peaks, struct profile *profile, enum grouping by,
                     struct gain gains[GAINS_SHOWN]);

#endif
