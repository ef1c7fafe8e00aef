/* A preload that hides the session from llama-bench's own thread in every other turn, and prints each turn's tokens and
 * time. Both kinds of turn then have one process, with the same memory and pipelines. */
#include "tracepoints/emit/provider/provider.h"
#include "tracepoints/layer/llama_batch.h"

#include <dlfcn.h>
#include <stdio.h>

/* A turn's start is not timed. The reporter is then still at the runs of the turn before, or has none yet. */
enum { TURN_NS = 300 * 1000 * 1000, SETTLING_NS = 70 * 1000 * 1000 };

static _Thread_local bool hidden;
static unsigned (*real_listeners)(void);
static void (*real_synchronize)(void *);

__attribute__((constructor)) static void find_real(void)
{
    real_listeners = (unsigned (*)(void))dlsym(RTLD_NEXT, "infer_trace_listeners");
    real_synchronize = (void (*)(void *))dlsym(RTLD_NEXT, "llama_synchronize");
}

unsigned infer_trace_listeners(void)
{
    return hidden ? 0 : real_listeners();
}

/* llama-bench calls it once for each token. */
__attribute__((visibility("default"))) void llama_synchronize(void *context);

void llama_synchronize(void *context)
{
    static uint64_t turn_start;
    static uint64_t timed_from;
    static unsigned tokens;
    static unsigned all_tokens;
    real_synchronize(context);
    all_tokens++;
    uint64_t now = monotonic_ns();
    turn_start = turn_start ? turn_start : now;
    if (!timed_from) {
        timed_from = now - turn_start >= SETTLING_NS ? now : 0;
        return;
    }
    tokens++;
    if (now - turn_start < TURN_NS)
        return;
    printf("turn %u %llu %u\n", tokens, (unsigned long long)(now - timed_from), all_tokens);
    fflush(stdout);
    hidden = !hidden;
    turn_start = timed_from = tokens = 0;
}
