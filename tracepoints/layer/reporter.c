/* The thread that writes a device's finished runs. */
#include "tracepoints/layer/writer.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* It polls for a second after the last submit, so that none in a series pays for waking it. */
enum { TICK_NS = 20 * 1000 * 1000, SECOND_NS = 1000 * 1000 * 1000, IDLE_TICKS = 50, SLOW_RUN_NS = 2 * TICK_NS };

/* A tick finds the caches cold, and on a busy core that costs more than writing its runs. So within a series they are
 * further apart. The series' last run is written no later for that, as it must first be quiet for a while. */
enum { SERIES_TICK_NS = 50 * 1000 * 1000, SERIES_GAP_NS = 10 * 1000 * 1000 };
enum { EXIT_LIMIT_NS = 2 * SECOND_NS };

struct reporter {
    struct device *device;
    struct reporter *next; /* of the process's */
    pid_t owner;           /* a forked child has neither the thread nor the device */

    pthread_mutex_t write_lock; /* over the writer; taken before the device's */
    struct writer writer;

    /* The device's lock is over the rest. */
    pthread_cond_t wake;
    pthread_t thread;
    bool started; /* and not joined; once it is stopping, this is for the one who joins */
    bool stopping;
    unsigned ticks_left; /* 0 while it waits with no time limit */
};

static struct reporter *reporters;
static pthread_mutex_t reporters_lock = PTHREAD_MUTEX_INITIALIZER;

/* With the device's lock. Writes the beginning of the oldest unfinished run, in case it never ends. Returns whether
 * there is one. */
static bool announce_unfinished(struct reporter *reporter, uint64_t older_than_ns)
{
    const struct device *device = reporter->device;
    for (struct run *run = device->runs; run; run = run->next) {
        if (!run->dispatches)
            continue;
        if (!run->end_ns && monotonic_ns() - run->start_ns >= older_than_ns && anyone_listens())
            writer_begin(&reporter->writer, run);
        return true;
    }
    return false;
}

/* The device's lock, which every submit needs, is held only to take a run and to free it.
 * Returns whether it took any. */
static bool flush(struct reporter *reporter, bool final)
{
    struct device *device = reporter->device;
    pthread_mutex_lock(&reporter->write_lock);
    kernels_report_builds(device);
    pthread_mutex_lock(&device->lock);
    runs_close_quiet(device, final);
    bool took = device->finished;
    for (struct run *run; (run = runs_take(device));) {
        pthread_mutex_unlock(&device->lock);
        writer_write(&reporter->writer, run);
        pthread_mutex_lock(&device->lock);
        run_free(device, run);
    }
    bool left = announce_unfinished(reporter, final ? 0 : SLOW_RUN_NS);
    pthread_mutex_unlock(&device->lock);
    writer_write_missed(&reporter->writer);
    if (final && !left)
        writer_end(&reporter->writer);
    pthread_mutex_unlock(&reporter->write_lock);
    return took;
}

static struct timespec time_after(clockid_t clock, long ns)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (struct timespec){now.tv_sec + (now.tv_nsec + ns) / SECOND_NS, (now.tv_nsec + ns) % SECOND_NS};
}

static bool is_at_work(const struct device *device)
{
    for (const struct run *run = device->runs; run; run = run->next)
        if (run->end_ns && monotonic_ns() - run->end_ns > SERIES_GAP_NS)
            return false;
    return device->runs;
}

static void *report_loop(void *argument)
{
    struct reporter *reporter = argument;
    pthread_mutex_t *lock = &reporter->device->lock;
    pthread_setname_np(pthread_self(), "infer-layer");
    pthread_mutex_lock(lock);
    for (bool in_series = false; !reporter->stopping;) {
        if (!reporter->ticks_left) {
            pthread_cond_wait(&reporter->wake, lock);
            continue;
        }
        const struct timespec until = time_after(CLOCK_MONOTONIC, in_series ? SERIES_TICK_NS : TICK_NS);
        while (!reporter->stopping && pthread_cond_clockwait(&reporter->wake, lock, CLOCK_MONOTONIC, &until) == 0)
            continue;
        pthread_mutex_unlock(lock);
        bool wrote = flush(reporter, false);
        pthread_mutex_lock(lock);
        in_series = wrote && is_at_work(reporter->device);
        reporter->ticks_left -= !reporter->device->live_runs;
    }
    pthread_mutex_unlock(lock);
    flush(reporter, true);
    return NULL;
}

void reporter_wake(struct reporter *reporter)
{
    if (!reporter->ticks_left)
        pthread_cond_signal(&reporter->wake);
    reporter->ticks_left = IDLE_TICKS;
    if (reporter->stopping || reporter->started)
        return;
    /* The program's signals are not for this thread. */
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    reporter->started = pthread_create(&reporter->thread, NULL, report_loop, reporter) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

void reporter_fail(struct device *device, const char *call, VkResult result)
{
    pthread_mutex_lock(&device->lock);
    bool in_a_run = runs_note_failure(device, call, result);
    pthread_mutex_unlock(&device->lock);
    flush(device->reporter, false);
    if (!in_a_run)
        writer_error(device, call, result);
}

/* With the device's lock, which it releases. */
static void ask_to_stop(struct reporter *reporter)
{
    reporter->stopping = true;
    pthread_cond_signal(&reporter->wake);
    pthread_mutex_unlock(&reporter->device->lock);
}

/* A signal handler may call exit() under any of our locks, and a driver may wait for work that never ends.
 * So the last runs are left to the thread, and that has a time limit. */
static void finish_at_exit(struct reporter *reporter)
{
    const struct timespec until = time_after(CLOCK_REALTIME, EXIT_LIMIT_NS);
    if (reporter->owner != getpid() || pthread_mutex_timedlock(&reporter->device->lock, &until) != 0)
        return;
    ask_to_stop(reporter);
    if (reporter->started && pthread_timedjoin_np(reporter->thread, NULL, &until) == 0)
        reporter->started = false;
}

/* Many programs never destroy their device. This runs before the driver's exit handlers, which came first. */
static void finish_all(void)
{
    if (pthread_mutex_trylock(&reporters_lock) != 0)
        return;
    for (struct reporter *reporter = reporters; reporter; reporter = reporter->next)
        finish_at_exit(reporter);
    pthread_mutex_unlock(&reporters_lock);
}

bool reporter_create(struct device *device, const struct context_event *context)
{
    static bool watches_exit;
    struct reporter *reporter = malloc(sizeof *reporter);
    if (!reporter)
        return false;
    *reporter = (struct reporter){device, .owner = getpid(), .write_lock = PTHREAD_MUTEX_INITIALIZER,
                                  .writer.device = device, .wake = PTHREAD_COND_INITIALIZER};
    if (!definitions_init(&reporter->writer.own.definitions, context)) {
        writer_clear(&reporter->writer);
        free(reporter);
        return false;
    }
    device->reporter = reporter;
    device->context = reporter->writer.own.definitions.context.context;
    pthread_mutex_lock(&reporters_lock);
    watches_exit = watches_exit || atexit(finish_all) == 0;
    reporter->next = reporters;
    reporters = reporter;
    pthread_mutex_unlock(&reporters_lock);
    return true;
}

void reporter_free(struct reporter *reporter)
{
    if (!reporter)
        return;
    pthread_mutex_lock(&reporters_lock);
    struct reporter **link = &reporters;
    while (*link != reporter)
        link = &(*link)->next;
    *link = reporter->next;
    pthread_mutex_unlock(&reporters_lock);
    if (reporter->owner != getpid())
        return;
    pthread_mutex_lock(&reporter->device->lock);
    ask_to_stop(reporter);
    if (reporter->started)
        pthread_join(reporter->thread, NULL);
    flush(reporter, true);
    writer_clear(&reporter->writer);
    pthread_cond_destroy(&reporter->wake);
    pthread_mutex_destroy(&reporter->write_lock);
    free(reporter);
}
