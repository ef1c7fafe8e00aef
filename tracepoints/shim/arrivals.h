/* llama-server's queue cannot be seen. But a prompt is tokenized as it arrives, so its length finds the time.
 * The caller holds a lock. */
#ifndef TRACEPOINTS_SHIM_ARRIVALS_H
#define TRACEPOINTS_SHIM_ARRIVALS_H

#include "tracepoints/base/support.h"

/* So many prompts can wait and still have their arrival known. */
enum { ARRIVALS_KEPT = 1024 };
/* A prompt is in the queue within this time of being tokenized. */
enum { ENQUEUE_NS = 250 * 1000 * 1000 };

struct arrival {
    uint32_t tokens; /* 0 once a request has it */
    uint64_t start_ns;
    uint64_t end_ns;
};

/* Zeroed, it is empty. */
struct arrivals {
    struct arrival ring[ARRIVALS_KEPT];
    uint64_t count;
    uint64_t earliest_ns; /* no prompt that still waits was tokenized before this; an older one was cancelled */
};

void arrivals_add(struct arrivals *arrivals, struct arrival arrival);
/* Notes that all that was in the queue at that time has left it. */
void arrivals_pass(struct arrivals *arrivals, uint64_t time_ns);
/* When the first prompt of that length arrived, of those tokenized between the two times; or FIGURE_UNKNOWN. */
uint64_t arrivals_take(struct arrivals *arrivals, uint32_t tokens, uint64_t from_ns, uint64_t to_ns);

#endif
