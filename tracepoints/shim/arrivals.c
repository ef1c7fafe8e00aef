#include "tracepoints/shim/arrivals.h"

void arrivals_add(struct arrivals *arrivals, struct arrival arrival)
{
    arrivals->ring[arrivals->count++ % ARRIVALS_KEPT] = arrival;
}

void arrivals_pass(struct arrivals *arrivals, uint64_t time_ns)
{
    arrivals->earliest_ns = max_u64(arrivals->earliest_ns, time_ns - min_u64(time_ns, ENQUEUE_NS));
}

uint64_t arrivals_take(struct arrivals *arrivals, uint32_t tokens, uint64_t from_ns, uint64_t to_ns)
{
    for (uint64_t i = arrivals->count - min_u64(arrivals->count, ARRIVALS_KEPT); i < arrivals->count; i++) {
        struct arrival *arrival = &arrivals->ring[i % ARRIVALS_KEPT];
        if (arrival->tokens != tokens || arrival->end_ns < from_ns || arrival->end_ns > to_ns)
            continue;
        arrival->tokens = 0;
        arrivals_pass(arrivals, arrival->end_ns); /* the queue is first in, first out */
        return arrival->start_ns;
    }
    return FIGURE_UNKNOWN;
}
