/* LTTng must be told of a fork. Otherwise the child writes into its parent's buffers, and on exit
 * cancels threads that it does not have. Its own remedy is a library to preload; this needs none. */
#include <dlfcn.h>
#include <lttng/ust-fork.h>
#include <pthread.h>

static _Thread_local sigset_t signals;

static void before(void)
{
    lttng_ust_before_fork(&signals);
}

static void in_parent(void)
{
    lttng_ust_after_fork_parent(&signals);
}

static void in_child(void)
{
    lttng_ust_after_fork_child(&signals);
}

/* Telling it twice would deadlock. */
__attribute__((constructor)) static void watch_forks(void)
{
    void *wrapper = dlopen("liblttng-ust-fork.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (wrapper)
        dlclose(wrapper);
    else
        pthread_atfork(before, in_parent, in_child);
}
