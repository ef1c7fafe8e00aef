/* Asks this host whether a context's process still runs. */
#ifndef ANALYZER_JOIN_PROCESS_H
#define ANALYZER_JOIN_PROCESS_H

#include "analyzer/join/subscriber.h"

/* `seen_ns` is when it is known to have run, from 1970. False also where this host cannot tell: the context is of
 * another host or PID namespace, or is not described. */
bool process_is_alive(const struct context_summary *context, uint64_t seen_ns);

#endif
