/* A preload that lets llama-bench generate only in turns of TURN_MS. Each byte of its input starts one, in which an `h`
 * hides the session from its own thread. After each it prints the timed tokens, their time, and all tokens of the turn.
 */
#include "tracepoints/emit/provider/provider.h"
#include "tracepoints/layer/llama_batch.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static _Thread_local __attribute__((tls_model("initial-exec"))) bool hidden;
static uint64_t turn_ns;
static unsigned (*real_listeners)(void);
static void (*real_synchronize)(void *);

__attribute__((constructor)) static void set_up(void)
{
    const char *ms = getenv("TURN_MS");
    turn_ns = (ms ? strtoull(ms, NULL, 10) : 0) * 1000 * 1000;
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
    static struct turn {
        uint64_t start, timed_from;
        unsigned tokens, timed_tokens;
    } turn;
    real_synchronize(context);
    uint64_t now = monotonic_ns();
    turn.start = turn.start ? turn.start : now;
    turn.tokens++;
    turn.timed_tokens += turn.timed_from > 0;
    /* At first the caches are cold, and the reporter has nothing to do. */
    if (!turn.timed_from && now - turn.start >= turn_ns / 4)
        turn.timed_from = now;
    if (!turn.timed_tokens || now - turn.start < turn_ns)
        return;
    printf("%u %llu %u\n", turn.timed_tokens, (unsigned long long)(now - turn.timed_from), turn.tokens);
    fflush(stdout);
    int order = getchar();
    if (order == EOF)
        exit(0);
    hidden = order == 'h';
    turn = (struct turn){.start = monotonic_ns()};
}
