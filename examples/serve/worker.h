/* The thread that owns the engine. Connections' threads hand it jobs and take their outputs. It never waits for them.
 */
#ifndef EXAMPLES_SERVE_WORKER_H
#define EXAMPLES_SERVE_WORKER_H

#include "examples/serve/params.h"

#include <pthread.h>
#include <sys/queue.h>

/* A copy of an output, in one block with what it points to. */
struct piece {
    struct piece *next;
    uint32_t choice;
    infer_output output;
};

struct ticket {
    struct job *job;
    uint64_t number; /* the engine's */
};

/* The connection sets the first four. */
struct job {
    const struct params *params;
    const char *id;
    uint64_t arrived_ns;
    int event; /* an eventfd, raised when there is something to take */

    struct worker *worker;
    struct ticket tickets[MAX_CHOICES];
    uint32_t submitted;
    /* The worker's lock is over the rest. */
    STAILQ_ENTRY(job) link;
    bool in_inbox, abandoned;
    uint32_t unfinished; /* choices */
    uint32_t holds;      /* how many times it is in the inbox or the engine */
    struct piece *pieces, **last_piece;
    struct problem problem;
};

struct health {
    infer_engine_info engine;
    infer_context_info context;
};

struct worker {
    infer_engine *engine;
    uint32_t limit; /* of `load` */
    pthread_t thread;
    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t work, released;
    STAILQ_HEAD(, job) inbox;
    uint32_t load; /* choices that have not finished */
    struct health health;
    bool stopping, failed;
};

/* If the device fails, the worker raises SIGTERM. */
bool worker_start(struct worker *worker, infer_engine *engine, uint32_t limit);
/* All jobs have been dropped. False if the device failed. */
bool worker_stop(struct worker *worker);

struct health worker_health(struct worker *worker);

/* Refuses the job if the queue is full. */
bool worker_post(struct worker *worker, struct job *job, struct problem *problem);

/* The pieces that have come, in their order. Release each with free(). Sets `problem` if the job has failed. */
struct piece *job_take(struct job *job, struct problem *problem);

/* Cancels what is left of a posted job, and waits until the worker has let go of it: one step at most. */
void job_drop(struct job *job);

#endif
