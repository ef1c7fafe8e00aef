/* A plan in the trace's terms: its definition, and the packing of its runs' timings. */
#ifndef TRACE_TRACED_PLAN_H
#define TRACE_TRACED_PLAN_H

#include "plan/plan.h"
#include "plan/timings.h"
#include "tracepoints/attribution/attribution.h"
#include "tracepoints/emit/definitions.h"

struct traced_plan {
    const struct plan *plan;
    struct plan_desc desc; /* borrows the plan's strings */
    uint64_t *definition;
    uint32_t definition_words;
    uint32_t *timed_steps; /* the steps that have an interval, and UINT32_MAX */
    uint64_t *timings;     /* of its latest run, packed */

    /* The tracer's. */
    struct attribution *attribution; /* made when it is first needed */
    struct defined_plan defined;
};

infer_status traced_plan_create(const struct plan *plan, struct traced_plan **traced);
void traced_plan_free(struct traced_plan *traced);

/* Sets the event's shift and chunk, from its start_ns on. The words hold until the next call. */
void traced_plan_pack(struct traced_plan *traced, const struct run_timings *timings, struct run_timings_event *event);

enum clock_kind clock_kind_of(enum stamp_method method);

#endif
