/* Writes a context's and its plans' definitions often enough for any slice of the trace to decode. */
#ifndef TRACE_DEFINITIONS_H
#define TRACE_DEFINITIONS_H

#include "trace/traced_plan.h"
#include "trace/tracer.h"

struct definitions {
    struct context_event context;
    struct string_pool strings; /* the event's */
    struct traced_plan *plans;
    unsigned epoch; /* both as last seen */
    bool listening;
    bool announced;      /* as in struct traced_plan, for the context */
    uint64_t defined_at; /* likewise */
    uint64_t position;   /* the bytes of run events so far; the tracer adds to it */
};

infer_status definitions_init(struct definitions *definitions, const struct tracer_options *options);
void definitions_clear(struct definitions *definitions);

void definitions_add(struct definitions *definitions, struct traced_plan *traced);
/* `next_run` is the first run whose timings are still to come. */
void definitions_remove(struct definitions *definitions, struct traced_plan *traced, uint64_t next_run);

/* Whether some session has not yet been told of the plan. */
bool definitions_are_missing(struct definitions *definitions, const struct traced_plan *traced);

/* Writes what is missing or due. `current`, which may be NULL, is the plan of the latest run. */
void definitions_write(struct definitions *definitions, struct traced_plan *current, uint64_t next_run);

#endif
