/* Notices sessions that start while the program runs. */
#include "tracepoints/emit/provider/process.h"
#include "tracepoints/emit/provider/provider.h"

#include <stddef.h>

/* This is LTTng's own, and no documented interface, hence weak. Without it, writers still notice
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
