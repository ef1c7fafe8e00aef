/* One context's voice in the trace. The runtime tells it what happens, from one thread at a time.
 * Once it exists nothing here fails: tracing must never fail a run. */
#ifndef TRACE_TRACER_H
#define TRACE_TRACER_H

#include "plan/backend.h"

struct tracer;
struct traced_plan;

/* Strings are copied. */
struct tracer_options {
    const infer_device *device;
    const char *model;
    const char *settings; /* may be NULL */
    const char *fusion;   /* the setting, as text */
    enum stamp_method method;
    double ns_per_tick;
    int32_t perf_logger; /* as in infer_context_options */
    bool statistics;
};

infer_status tracer_create(const struct tracer_options *options, struct tracer **tracer);
/* Every plan has been dropped before. */
void tracer_free(struct tracer *tracer);

uint64_t tracer_context_id(const struct tracer *tracer);

/* `plan` lives until tracer_drop_plan() returns. */
infer_status tracer_add_plan(struct tracer *tracer, const struct plan *plan, struct traced_plan **traced);
void tracer_add_kernel(struct tracer *tracer, const struct kernel_event *kernel);
void tracer_drop_plan(struct tracer *tracer, struct traced_plan *traced);

/* Between runs. The label is copied; an empty one is none. */
void tracer_set_label(struct tracer *tracer, const char *label);

/* Names the requests of the next run, packed as in schema/shares.h. The words live until it ends or fails.
 * `other_bytes` is about what the caller has itself written since the previous run. */
void tracer_set_shares(struct tracer *tracer, const uint64_t *words, uint32_t count, size_t other_bytes);

/* A run is: begin, before the first submit; idle, once, while the device is busy (or before a run
 * that is all on the CPU); then end, or fail. A run that fails early has no idle call.
 * Begin returns whether a session, the logger or the statistics will use the run's timings. */
bool tracer_run_begin(struct tracer *tracer, struct traced_plan *traced, infer_phase phase,
                      const struct lengths *lengths);
void tracer_run_idle(struct tracer *tracer);
/* `timings` may be read until the next idle, fail or catch-up call. */
void tracer_run_end(struct tracer *tracer, const struct run_timings *timings);

/* Writes all that the runs so far are owed. */
void tracer_catch_up(struct tracer *tracer);

/* Ends the run in flight, if there is one. */
void tracer_fail(struct tracer *tracer, infer_status status, const char *message);

/* Up to date with every run that has ended, and the caller's to read until the next one does. */
struct statistics *tracer_statistics(struct tracer *tracer);

/* With a NULL tracer, for a stall that belongs to no context: a buffer's allocation or transfer. */
void tracer_stall(struct tracer *tracer, const struct stall *stall);

#endif
