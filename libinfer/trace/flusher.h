/* Work left over from a run waits for the next one, whose idle time is free. Where none comes, the
 * flusher's thread does it within 100 ms, or exit() does. The thread starts when it is first needed. */
#ifndef TRACE_FLUSHER_H
#define TRACE_FLUSHER_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

struct flusher {
    pthread_mutex_t lock; /* over this struct, and all that `flush` touches */
    pthread_cond_t wake;
    pthread_t thread;
    pid_t owner; /* the process that has the thread; 0 before it starts */
    void (*flush)(void *user);
    void *user;
    uint64_t requests;
    bool parked; /* it waits with no time limit */
    bool stopping;
    LIST_ENTRY(flusher) link; /* among all of the process */
};

void flusher_init(struct flusher *flusher, void (*flush)(void *user), void *user);

/* Call it without the lock. */
void flusher_destroy(struct flusher *flusher);

/* Call it with the lock. `flush` is called soon, with the lock, unless another request comes first. */
void flusher_request(struct flusher *flusher);

#endif
