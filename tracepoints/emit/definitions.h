/* Writes a context's and its plans' definitions often enough for any slice of the trace to decode. */
#ifndef TRACEPOINTS_EMIT_DEFINITIONS_H
#define TRACEPOINTS_EMIT_DEFINITIONS_H

#include "tracepoints/schema/desc.h"

/* What a run's events take, less their words and labels. */
enum { RUN_EVENT_BYTES = 160 };

/* The writer sets the first three, and keeps what they point to. */
struct defined_plan {
    const struct plan_desc *desc;
    const uint64_t *words;
    uint32_t word_count;
    struct defined_plan *next;
    bool announced;      /* the sessions that listen now have had its definition and fusion decisions */
    bool used;           /* it has run since its latest definition */
    uint64_t defined_at; /* how many bytes of run events the context had written by then */
};

struct definitions {
    struct context_event context;
    struct string_pool strings; /* the event's, and the kernels' */
    struct defined_plan *plans;
    LIST(struct kernel_event) kernels;
    size_t kernels_written; /* to the sessions that listen now, since the next */
    uint64_t kernels_at;    /* the position when they were last all written */
    unsigned epoch;         /* both as last seen */
    bool listening;
    bool announced;        /* as in struct defined_plan, for the context */
    uint64_t defined_at;   /* likewise */
    uint64_t position;     /* the bytes of run events so far; the writer adds to it */
    LIST(uint64_t) packed; /* for timings_write() */
};

/* Copies `context`, in which NULL is an empty text, and adds its id, schema, program and build. False without memory.
 */
bool definitions_init(struct definitions *definitions, const struct context_event *context);
/* Sets one of the context's texts. False without memory, and then it stays as it was. */
bool definitions_set_text(struct definitions *definitions, const char **field, const char *text);
void definitions_clear(struct definitions *definitions);

void definitions_add(struct definitions *definitions, struct defined_plan *plan);
/* `next_run` is the first run whose timings are still to come. */
void definitions_remove(struct definitions *definitions, struct defined_plan *plan, uint64_t next_run);

/* Keeps a copy, unless it has one, or too many, or memory runs out. It is written with the next run. */
void definitions_add_kernel(struct definitions *definitions, const struct kernel_event *kernel);

/* Whether some session has not yet been told of the plan. */
bool definitions_are_missing(struct definitions *definitions, const struct defined_plan *plan);

/* Writes what is missing or due. `current`, which may be NULL, is the plan of the latest run. */
void definitions_write(struct definitions *definitions, struct defined_plan *current, uint64_t next_run);

#endif
