/* LTTng must be told of a fork, or the child writes into its parent's buffers. Its own remedy, liblttng-ust-fork, makes
 * every child register with the daemons. Here one registers when it first traces, so one that just execs pays little.
 */
#include "tracepoints/emit/provider/process.h"

#include <dlfcn.h>
#include <lttng/ust-fork.h>
#include <pthread.h>
#include <sys/resource.h>

atomic_bool fork_child_is_unregistered;

static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local sigset_t signals;

static void before_fork(void)
{
    lttng_ust_before_fork(&signals);
}

static void in_parent(void)
{
    lttng_ust_after_fork_parent(&signals);
}

/* One call both drops the parent's descriptors and buffers, and registers anew. Where LTTng can open no file, it does
 * only the first, and starts no thread. No other thread exists yet to be hurt by the limit. */
static void in_child(void)
{
    struct rlimit files;
    bool limited =
        getrlimit(RLIMIT_NOFILE, &files) == 0 && setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max}) == 0;
    lttng_ust_after_fork_child(&signals);
    if (limited)
        setrlimit(RLIMIT_NOFILE, &files);
    fork_child_is_unregistered = limited;
    pthread_mutex_init(&registering, NULL);
}

/* LTTng starts over, as if the fork had only now happened. */
static void start_over(void)
{
    lttng_ust_before_fork(&signals);
    lttng_ust_after_fork_child(&signals);
}

void fork_register_child(void)
{
    pthread_mutex_lock(&registering);
    if (fork_child_is_unregistered) {
        start_over();
        recorder_join();
        fork_child_is_unregistered = false;
    }
    pthread_mutex_unlock(&registering);
}

/* At exit() LTTng cancels its threads, and until it has started over it knows only the parent's. */
__attribute__((destructor)) static void before_exit(void)
{
    if (fork_child_is_unregistered)
        start_over();
}

/* Where LTTng's wrapper is loaded, telling LTTng twice would deadlock. */
__attribute__((constructor)) static void watch_forks(void)
{
    void *wrapper = dlopen("liblttng-ust-fork.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (wrapper)
        dlclose(wrapper);
    else
        pthread_atfork(before_fork, in_parent, in_child);
}
