/* The trace's events as plain structs: writers fill them and readers get them back.
 * doc/trace-format.md describes each field. No string is NULL; times are nanoseconds. */
#ifndef TRACEPOINTS_SCHEMA_EVENTS_H
#define TRACEPOINTS_SCHEMA_EVENTS_H

#include <stdint.h>

/* Raised only for a change that an older reader would misread. New fields and events keep it. */
enum { TRACE_SCHEMA = 1 };

/* Keeps an event under 4 KiB, the smallest sub-buffer. */
enum { CHUNK_WORDS = 456 };

#define FIGURE_UNKNOWN UINT64_MAX

/* Names a Unix socket. A process that loads the provider connects to it and waits for it to close,
 * which is how `infer-analyze record` learns of its command's descendants. */
#define RECORD_SOCKET_VARIABLE "INFER_RECORD_SOCKET"

struct context_event {
    uint64_t context;
    uint32_t schema;
    uint64_t run; /* the first run whose timings are still to come */
    int32_t pid;
    const char *program;
    const char *writer;
    const char *build;
    const char *backend;
    const char *device;
    const char *driver;
    const char *features;
    const char *model;
    const char *fusion;
    const char *clock;
    double ns_per_tick;
};

struct context_end_event {
    uint64_t context;
    uint64_t runs;
};

/* A part of a payload of `total` words. A writer passes the whole, and the provider cuts it up. */
struct chunk {
    uint32_t total;
    uint32_t offset;
    uint32_t count;
    const uint64_t *words;
};

struct plan_event {
    uint64_t context;
    uint64_t plan;
    struct chunk chunk;
};

struct fusion_decision_event {
    uint64_t context;
    uint64_t plan;
    const char *pattern;
    uint8_t applied;
    const char *reason;
    const char *tensor;
    const char *cause;
    int32_t layer;
};

struct run_event {
    uint64_t context;
    uint64_t run;
    uint64_t plan;
    const char *phase;
    uint32_t tokens;
    uint32_t kv;
    uint32_t outputs;
    const char *label;
    uint32_t check; /* of the whole event; the provider computes it, and only readers get it here */
};

struct label_event {
    uint64_t context;
    uint64_t run; /* the first that has it */
    const char *label;
};

struct run_timings_event {
    struct run_event run;
    uint64_t start_ns; /* CLOCK_MONOTONIC before the first submit */
    uint64_t gap_ns;   /* since the context's previous run ended, or FIGURE_UNKNOWN */
    uint8_t shift;     /* a stamp counts units of 2^shift ns */
    struct chunk chunk;
};

struct stall_event {
    uint64_t context; /* 0 for none */
    const char *kind;
    const char *what;
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t bytes;
};

/* What the layer could not record, since its previous such event with that reason. */
struct missed_event {
    uint64_t context;
    const char *reason;
    uint64_t count;
    uint64_t serial; /* counts the context's events of this kind from 0 */
};

struct error_event {
    uint64_t context;
    uint64_t run; /* the run that it ended, or FIGURE_UNKNOWN */
    const char *status;
    const char *message;
};

/* What reports call a step. */
struct step_label {
    const char *name;    /* the op, the fusion, UPLOAD or DOWNLOAD */
    const char *members; /* the ops, joined by '+' */
    const char *type;
    const char *role;
    const char *shape;
    const char *tensor;
    const char *backend;
    const char *kernel;
    int32_t layer; /* -1 for none */
    uint32_t node; /* the first member's place in the graph */
};

/* What is less than exact about a step's figures. The values are part of the schema. */
enum mark {
    MARK_OVERLAPPING = 1, /* its time is a share of its group's */
    MARK_APPROXIMATE = 2, /* its time rests on an end stamp, or on a share by work */
    MARK_ESTIMATED = 4,   /* its run was not in the sample; the time is a share of the submit's */
    MARK_FLOPS_BOUND = 8, /* an upper bound */
    MARK_BYTES_BOUND = 16,
};

struct op_dispatch_event {
    uint64_t context;
    uint64_t run;
    uint32_t step;
    uint32_t steps;
    const char *phase;
    uint32_t tokens;
    struct step_label label;
    uint32_t dispatches;
    uint64_t flops;
    uint64_t bytes;
    uint8_t marks;
};

struct gpu_timestamp_event {
    uint64_t context;
    uint64_t run;
    uint32_t step;
    const char *name;
    int32_t layer;
    const char *clock;
    uint64_t start_ns; /* both from the start of the step's segment, as measured */
    uint64_t end_ns;
    uint64_t duration_ns; /* what the step is charged */
    uint8_t marks;
};

#endif
