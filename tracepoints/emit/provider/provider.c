#include "tracepoints/emit/provider/provider.h"

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tracepoints/emit/provider/schema.h"

#include <stdbool.h>

#define ENABLED(name) lttng_ust_tracepoint_enabled(infer, name)

unsigned infer_trace_listeners(void)
{
    return (ENABLED(context) || ENABLED(plan) || ENABLED(fusion_decision) ? LISTENER_DEFINITIONS : 0) |
           (ENABLED(run_begin) ? LISTENER_RUN_BEGIN : 0) | (ENABLED(run_timings) ? LISTENER_TIMINGS : 0) |
           (ENABLED(op_dispatch) || ENABLED(gpu_timestamp) ? LISTENER_DETAIL : 0);
}

/* Moves `part` to the next chunk of `whole`. It starts out zeroed. */
static bool next_chunk(const struct chunk *whole, struct chunk *part)
{
    uint32_t offset = part->offset + part->count;
    uint32_t left = whole->total - offset;
    *part = (struct chunk){whole->total, offset, left < CHUNK_WORDS ? left : CHUNK_WORDS, whole->words + offset};
    return left > 0;
}

void infer_trace_plan(const struct plan_event *event)
{
    struct plan_event part = *event;
    for (part.chunk = (struct chunk){0}; next_chunk(&event->chunk, &part.chunk);)
        lttng_ust_tracepoint(infer, plan, &part);
}

void infer_trace_run_timings(const struct run_timings_event *event)
{
    struct run_timings_event part = *event;
    for (part.chunk = (struct chunk){0}; next_chunk(&event->chunk, &part.chunk);)
        lttng_ust_tracepoint(infer, run_timings, &part);
}

void infer_trace_context(const struct context_event *event)
{
    lttng_ust_tracepoint(infer, context, event);
}

void infer_trace_context_end(const struct context_end_event *event)
{
    lttng_ust_tracepoint(infer, context_end, event);
}

void infer_trace_fusion_decision(const struct fusion_decision_event *event)
{
    lttng_ust_tracepoint(infer, fusion_decision, event);
}

void infer_trace_run_begin(const struct run_event *event)
{
    lttng_ust_tracepoint(infer, run_begin, event);
}

void infer_trace_label(const struct label_event *event)
{
    lttng_ust_tracepoint(infer, label, event);
}

void infer_trace_stall(const struct stall_event *event)
{
    lttng_ust_tracepoint(infer, stall, event);
}

void infer_trace_missed(const struct missed_event *event)
{
    lttng_ust_tracepoint(infer, missed, event);
}

void infer_trace_error(const struct error_event *event)
{
    lttng_ust_tracepoint(infer, error, event);
}

void infer_trace_op_dispatch(const struct op_dispatch_event *event)
{
    lttng_ust_tracepoint(infer, op_dispatch, event);
}

void infer_trace_gpu_timestamp(const struct gpu_timestamp_event *event)
{
    lttng_ust_tracepoint(infer, gpu_timestamp, event);
}
