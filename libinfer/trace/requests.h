/* An engine's voice in the trace: its requests, their shares of each run, and its host time. */
#ifndef TRACE_REQUESTS_H
#define TRACE_REQUESTS_H

#include "trace/tracer.h"
#include "tracepoints/schema/shares.h"

struct request_facts {
    uint64_t number;
    char id[INFER_MAX_LABEL];
    bool hidden; /* it only warms up */
    uint64_t arrived_ns;
    uint64_t admitted_ns;   /* the first time; 0 until then */
    uint32_t cached_tokens; /* at that time */
    uint32_t prompt_tokens, generated_tokens;
};

struct request_tracer {
    struct tracer *tracer;
    uint64_t *words; /* the shares of the next run */
    uint32_t word_count;
    size_t bytes; /* about what has been written since the previous run */
};

/* `shares` is the most in one run. Release `words` with free(). */
infer_status request_tracer_init(struct request_tracer *requests, struct tracer *tracer, uint32_t shares);

/* The states and reasons are those of the event table. `reason` is empty unless the request has ended. */
void trace_request(struct request_tracer *requests, const struct request_facts *facts, const char *state,
                   const char *reason);

/* Collects the shares of a run. trace_shares() hands them over, just ahead of it. */
void trace_share(struct request_tracer *requests, struct share share);
void trace_shares(struct request_tracer *requests);

/* Host work, such as "schedule", from `start` until now. */
void trace_host_work(struct request_tracer *requests, const char *kind, uint64_t start);

#endif
