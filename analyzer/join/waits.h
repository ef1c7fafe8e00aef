/* Tells the host time that a user waited for from the time in which a program had no work.
 * The gap before a run is a wait where the run continues a request. doc/trace-format.md gives the rules. */
#ifndef ANALYZER_JOIN_WAITS_H
#define ANALYZER_JOIN_WAITS_H

#include "tracepoints/schema/events.h"

#include <stdbool.h>

/* So many sequences can take turns in one context and still be followed. */
enum { RECENT_RUNS = 16 };

struct recent_run {
    uint64_t next;   /* its number plus 1, or 0 for an empty slot */
    uint64_t gap_ns; /* 0 for unknown */
    uint32_t label;  /* a hash */
    uint32_t tokens;
    uint32_t kv;
    uint8_t phase;
    bool has_outputs;
    bool continued;
};

/* A context's latest runs, by their numbers. Zeroed, it is empty. */
struct waits {
    struct recent_run runs[RECENT_RUNS];
};

/* Call it once for each run of the context. Returns the run's gap, or 0 where nobody waited. */
uint64_t waits_add(struct waits *waits, const struct run_timings_event *event);

#endif
