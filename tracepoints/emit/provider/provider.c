/* The functions that write the events. */
#include "tracepoints/emit/provider/provider.h"

#include "tracepoints/emit/provider/process.h"

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tracepoints/emit/provider/schema.h"

#define ENABLED(name) lttng_ust_tracepoint_enabled(infer, name)

unsigned infer_trace_listeners(void)
{
    fork_catch_up();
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

#define SEND_WHOLE(name, type) lttng_ust_tracepoint(infer, name, event)
#define SEND_CHUNKED(name, type)                                                                                       \
    struct type part = *event;                                                                                         \
    for (part.chunk = (struct chunk){0}; next_chunk(&event->chunk, &part.chunk);)                                      \
    lttng_ust_tracepoint(infer, name, &part)

#define EVENT(NAME, name, type, level, sending, ...)                                                                   \
    void infer_trace_##name(const struct type *event)                                                                  \
    {                                                                                                                  \
        fork_catch_up();                                                                                               \
        SEND_##sending(name, type);                                                                                    \
    }
#include "tracepoints/schema/event_table.h"
