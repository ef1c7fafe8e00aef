/* A forked child meets LTTng only when it first traces, so that one that just execs pays next to nothing. */
#ifndef TRACEPOINTS_EMIT_PROVIDER_FORK_H
#define TRACEPOINTS_EMIT_PROVIDER_FORK_H

#include <stdatomic.h>
#include <stdbool.h>

extern atomic_bool fork_child_is_unregistered;

void fork_register_child(void);

/* Comes before any use of a tracepoint. */
static inline void fork_catch_up(void)
{
    if (atomic_load_explicit(&fork_child_is_unregistered, memory_order_acquire))
        fork_register_child();
}

#endif
