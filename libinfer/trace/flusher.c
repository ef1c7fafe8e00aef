#include "trace/flusher.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

/* A request is served at the end of the first whole tick with no other: within two. */
enum { TICK_NS = 35 * 1000 * 1000, SECOND_NS = 1000 * 1000 * 1000 };

void flusher_init(struct flusher *flusher, void (*flush)(void *user), void *user)
{
    *flusher = (struct flusher){.lock = PTHREAD_MUTEX_INITIALIZER, .flush = flush, .user = user};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&flusher->wake, &attributes);
    pthread_condattr_destroy(&attributes);
}

static void wait_a_tick(struct flusher *flusher)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + TICK_NS) / SECOND_NS;
    until.tv_nsec = (until.tv_nsec + TICK_NS) % SECOND_NS;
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

/* The program's signals are not for this thread. */
static bool start(struct flusher *flusher)
{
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
