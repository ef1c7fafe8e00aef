/* What a process does before it can trace: register after a fork, and join a recording. */
#ifndef TRACEPOINTS_EMIT_PROVIDER_PROCESS_H
#define TRACEPOINTS_EMIT_PROVIDER_PROCESS_H

#include <stdatomic.h>
#include <stdbool.h>

/* Waits until the recorder has added this process to a session. */
void recorder_join(void);

extern atomic_bool fork_child_is_unregistered;
void fork_register_child(void);

/* Comes before any use of a tracepoint. */
static inline void fork_catch_up(void)
{
    if (atomic_load_explicit(&fork_child_is_unregistered, memory_order_acquire))
        fork_register_child();
}

#endif
