#include "trace/flusher.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A request is served at the end of the first whole tick with no other: within two. */
enum { TICK_NS = 35 * 1000 * 1000, SECOND_NS = 1000 * 1000 * 1000 };

static pthread_mutex_t all_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, flusher) all_flushers;

void flusher_init(struct flusher *flusher, void (*flush)(void *user), void *user)
{
    *flusher = (struct flusher){.lock = PTHREAD_MUTEX_INITIALIZER, .flush = flush, .user = user};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&flusher->wake, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_lock(&all_lock);
    LIST_INSERT_HEAD(&all_flushers, flusher, link);
    pthread_mutex_unlock(&all_lock);
}

static struct timespec a_tick_from_now(clockid_t clock)
{
    struct timespec until;
    clock_gettime(clock, &until);
    until.tv_sec += (until.tv_nsec + TICK_NS) / SECOND_NS;
    until.tv_nsec = (until.tv_nsec + TICK_NS) % SECOND_NS;
    return until;
}

static void wait_a_tick(struct flusher *flusher)
{
    struct timespec until = a_tick_from_now(CLOCK_MONOTONIC);
    while (!flusher->stopping && pthread_cond_timedwait(&flusher->wake, &flusher->lock, &until) == 0)
        continue;
}

/* While runs follow each other it polls, so that none of them pays for waking it. */
static void *watch(void *argument)
{
    struct flusher *flusher = argument;
    pthread_mutex_lock(&flusher->lock);
    while (!flusher->stopping) {
        uint64_t seen = flusher->requests;
        wait_a_tick(flusher);
        if (flusher->stopping || flusher->requests != seen)
            continue;
        flusher->flush(flusher->user);
        flusher->parked = true;
        while (flusher->parked && !flusher->stopping)
            pthread_cond_wait(&flusher->wake, &flusher->lock);
    }
    pthread_mutex_unlock(&flusher->lock);
    return NULL;
}

/* A program may exit, even from a signal handler, while a lock is held. So this waits only so long for one. */
static bool lock_in_time(pthread_mutex_t *lock)
{
    struct timespec until = a_tick_from_now(CLOCK_REALTIME);
    return pthread_mutex_timedlock(lock, &until) == 0;
}

static void flush_all(void)
{
    if (!lock_in_time(&all_lock))
        return;
    for (struct flusher *flusher = LIST_FIRST(&all_flushers); flusher; flusher = LIST_NEXT(flusher, link))
        if (flusher->owner == getpid() && lock_in_time(&flusher->lock)) {
            flusher->flush(flusher->user);
            pthread_mutex_unlock(&flusher->lock);
        }
    pthread_mutex_unlock(&all_lock);
}

/* Registered after the driver was loaded, so it runs while the stamps are still mapped. */
static void flush_at_exit(void)
{
    (void)atexit(flush_all);
}

/* The program's signals are not for this thread. */
static bool start(struct flusher *flusher)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, flush_at_exit);
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    if (pthread_create(&flusher->thread, NULL, watch, flusher) == 0) {
        pthread_setname_np(flusher->thread, "infer-flush");
        flusher->owner = getpid();
    }
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return flusher->owner;
}

void flusher_request(struct flusher *flusher)
{
    flusher->requests++;
    if (!flusher->owner && !start(flusher))
        flusher->flush(flusher->user);
    if (flusher->parked) {
        flusher->parked = false;
        pthread_cond_signal(&flusher->wake);
    }
}

void flusher_destroy(struct flusher *flusher)
{
    pthread_mutex_lock(&all_lock);
    LIST_REMOVE(flusher, link);
    pthread_mutex_unlock(&all_lock);
    if (flusher->owner && flusher->owner != getpid())
        return; /* a forked child has no such thread to wait for */
    if (flusher->owner) {
        pthread_mutex_lock(&flusher->lock);
        flusher->stopping = true;
        pthread_cond_signal(&flusher->wake);
        pthread_mutex_unlock(&flusher->lock);
        pthread_join(flusher->thread, NULL);
    }
    pthread_cond_destroy(&flusher->wake);
    pthread_mutex_destroy(&flusher->lock);
}
