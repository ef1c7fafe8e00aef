/* The figures of `top`: what each context and op did in one interval. */
#ifndef ANALYZER_ANALYSIS_ACTIVITY_H
#define ANALYZER_ANALYSIS_ACTIVITY_H

#include "analyzer/analysis/summary.h"

#include <glib.h>

/* A figure that is not known is NaN. */
struct rates {
    double runs;
    double decode_tokens; /* these two are unknown under the layer without its shim */
    double other_tokens;
    double gpu_percent;
};

struct context_activity {
    uint64_t id;
    struct context_event event; /* only pid, program, model and device; the pid is 0 where it is not described */
    struct rates rates;         /* for each second */
    double run_ms;              /* the mean of the runs that ended, or else the age of the one that goes on */
    uint64_t runs;
    /* The rest is what those follow from. */
    uint64_t decode_tokens, other_tokens, gpu_ns, wall_ns;
    uint64_t running_since_ns; /* 0 unless a run goes on */
};

struct op_activity {
    const struct step_label *label;
    enum phase phase;
    const char *settings; /* what tells them from the others; NULL where all are alike */
    uint64_t total_ns;
    double time_percent, per_second, mean_us, gflops_per_second, gbytes_per_second;
};

struct activity {
    enum grouping by;
    struct summary summary; /* of the interval; it owns the texts */
    GPtrArray *contexts;    /* of struct context_activity, the busiest first */
    GArray *ops;            /* of struct op_activity, likewise */
    struct rates rates;     /* of all contexts */
    uint64_t runs;
    uint64_t longest_running_ns;
    uint64_t stalled_ns;
    const struct kind_summary *worst_stall;
    /* The rest is its own. */
    GHashTable *by_id;
    GHashTable *earlier; /* the same, of the interval before */
    uint64_t start_ns;
};

/* Gives two subscribers. Times are on CLOCK_MONOTONIC. */
void activity_start(struct activity *activity, enum grouping by, uint64_t now_ns, struct subscriber subscribers[2]);
/* Ends the interval, once its events are joined and flushed. The figures hold until activity_next(). */
void activity_finish(struct activity *activity, uint64_t now_ns);
void activity_next(struct activity *activity);
void activity_clear(struct activity *activity);

#endif
