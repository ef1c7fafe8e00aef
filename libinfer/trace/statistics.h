/* A context's own profiles: the one behind <infer/stats.h>, and the one that INFER_PERF_LOGGER prints. */
#ifndef TRACE_STATISTICS_H
#define TRACE_STATISTICS_H

#include "trace/tracer.h"
#include "tracepoints/profile/profile.h"

struct statistics {
    struct profile *kept; /* NULL unless the options ask for it */
    bool incomplete;      /* memory ran out, so `kept` lacks something */
    struct {
        bool valid;
        size_t count;
    } sorted[PHASE_COUNT][GROUPING_COUNT];

    struct profile *logged; /* NULL without the logger; it holds the runs since the last summary */
    uint64_t frequency;
    uint64_t logged_runs;
    const struct context_event *context;
};

infer_status statistics_init(struct statistics *statistics, const struct tracer_options *options,
                             const struct context_event *context);
/* Prints what the logger has left. */
void statistics_clear(struct statistics *statistics);

static inline bool statistics_wanted(const struct statistics *statistics)
{
    return statistics->kept || statistics->logged;
}

/* `run` is NULL for one that could not be read for want of memory. */
void statistics_add(struct statistics *statistics, const struct run_figures *run);

/* These two are about `kept`. The first returns the number of rows. */
size_t statistics_sort(struct statistics *statistics, enum phase phase, enum grouping by);
void statistics_reset(struct statistics *statistics);

#endif
