/* libinfer-trace.so: the one place that talks to LTTng. Any thread may call these; none blocks or fails. */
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

PROVIDER_API void infer_trace_context(const struct context_event *event);
PROVIDER_API void infer_trace_context_end(const struct context_end_event *event);
PROVIDER_API void infer_trace_plan(const struct plan_event *event);
PROVIDER_API void infer_trace_fusion_decision(const struct fusion_decision_event *event);
PROVIDER_API void infer_trace_run_begin(const struct run_event *event);
PROVIDER_API void infer_trace_run_timings(const struct run_timings_event *event);
PROVIDER_API void infer_trace_label(const struct label_event *event);
PROVIDER_API void infer_trace_stall(const struct stall_event *event);
PROVIDER_API void infer_trace_missed(const struct missed_event *event);
PROVIDER_API void infer_trace_error(const struct error_event *event);
PROVIDER_API void infer_trace_op_dispatch(const struct op_dispatch_event *event);
PROVIDER_API void infer_trace_gpu_timestamp(const struct gpu_timestamp_event *event);

#endif
