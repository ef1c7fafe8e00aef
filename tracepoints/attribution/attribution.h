/* Attribution: turns a run's stamps into the time, FLOPs and bytes of each step.
 * doc/figures.md gives the rules. */
#ifndef TRACEPOINTS_ATTRIBUTION_ATTRIBUTION_H
#define TRACEPOINTS_ATTRIBUTION_ATTRIBUTION_H

#include "tracepoints/attribution/cost.h"
#include "tracepoints/schema/stamps.h"

/* Any figure may be FIGURE_UNKNOWN. */
struct step_figures {
    uint64_t ns;
    uint64_t flops;
    uint64_t bytes;
    uint8_t marks;
    uint8_t clock;     /* enum clock_kind; NONE where the step has no stamps in this run */
    uint16_t query_ns; /* what was taken off an estimate, as the cost of its sample's query */
    struct stamps stamps;
};

/* Where the span is known, it is the steps' times plus idle_ns plus unattributed_ns. */
struct run_figures {
    const struct plan_desc *desc;
    const char *phase;
    struct run_lengths lengths;
    uint64_t span_ns;
    uint64_t idle_ns;
    uint64_t unattributed_ns; /* work whose steps could not be told apart */
    uint64_t wall_ns;         /* on the host, from the first submit to the last fence */
    uint64_t gap_ns;
    uint64_t wait_ns;    /* the gap where the run continues a request, or else 0; only the analyzer's join sets it */
    uint64_t overrun_ns; /* the most by which a segment's span exceeds its own time on the host */
    bool stepwise;       /* every segment was timed step by step */
    const struct step_figures *steps;
};

/* What a user waited for the run. */
static inline uint64_t run_elapsed_ns(const struct run_figures *run)
{
    return figure_add(run->wall_ns, run->wait_ns);
}

/* The state for one context's runs of one plan: costs, and the latest timed run. `desc` must outlive it. */
struct attribution;

struct attribution *attribution_create(const struct plan_desc *desc);
void attribution_free(struct attribution *attribution);

/* `event` holds all of the run's words. The figures hold until the next call.
 * NULL where the words do not fit the plan. */
const struct run_figures *attribution_read(struct attribution *attribution, const struct run_timings_event *event);

#endif
