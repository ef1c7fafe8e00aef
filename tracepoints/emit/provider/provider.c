/* The functions that write the events, and that tell who listens. */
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

/* LTTng exports this but has it in no public header, hence weak. Without it, writers still notice
 * events being enabled, and repeat their definitions anyway. */
int lttng_ust_tracepoint_provider_register(const char *provider, const char *event, void (*probe)(void), void *data,
                                           const char *signature) __attribute__((weak));

static atomic_uint epoch;

unsigned infer_trace_epoch(void)
{
    fork_catch_up();
    return atomic_load_explicit(&epoch, memory_order_relaxed);
}

/* Runs on LTTng's own thread, under its lock. */
static void on_session_start(void *data, void *session)
{
    (void)data;
    (void)session;
    atomic_fetch_add_explicit(&epoch, 1, memory_order_relaxed);
}

__attribute__((constructor)) static void watch_sessions(void)
{
    if (lttng_ust_tracepoint_provider_register)
        lttng_ust_tracepoint_provider_register("lttng_ust_statedump", "start", (void (*)(void))on_session_start, NULL,
                                               "struct lttng_ust_session *, session");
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
