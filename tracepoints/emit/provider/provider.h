/* libinfer-trace.so: the one place that talks to LTTng. Any thread may call these, and none fails.
 * None blocks, except that the first call in a forked child waits for the daemon, as a program's start does. */
#ifndef TRACEPOINTS_EMIT_PROVIDER_PROVIDER_H
#define TRACEPOINTS_EMIT_PROVIDER_PROVIDER_H

#include "tracepoints/schema/events.h"

#define PROVIDER_API __attribute__((visibility("default")))

enum listener {
    LISTENER_DEFINITIONS = 1, /* contexts, plans or fusion decisions */
    LISTENER_RUN_BEGIN = 2,
    LISTENER_TIMINGS = 4,
    LISTENER_DETAIL = 8,
};

/* What some session has enabled, as a set of enum listener. */
PROVIDER_API unsigned infer_trace_listeners(void);

/* Changes whenever a session starts or is cleared. */
PROVIDER_API unsigned infer_trace_epoch(void);

/* A function for each event, such as infer_trace_stall(const struct stall_event *). */
#define EVENT(NAME, name, type, ...) PROVIDER_API void infer_trace_##name(const struct type *event);
#include "tracepoints/schema/event_table.h"

#endif
