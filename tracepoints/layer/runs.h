/* Where one run ends and the next begins.
 *
 * A run is what one thread submits to one queue between two of its waits. ggml may wait in the middle of a graph,
 * so a run that began with its label, or within a batch, is held open until the next one begins.
 * Every function but runs_choose() needs the device's lock. */
#ifndef TRACEPOINTS_LAYER_RUNS_H
#define TRACEPOINTS_LAYER_RUNS_H

#include "tracepoints/layer/buffers.h"

enum { QUEUE_LABEL_DEPTH = 8 };

struct queue {
    uint64_t submitted; /* both are serials, which count from 1 */
    uint64_t completed;
    struct progress after; /* the latest work of another queue that it was made to wait for */
    uint32_t label_depth;  /* may be more than are kept */
    char labels[QUEUE_LABEL_DEPTH][QUEUE_LABEL_BYTES];
};

/* The queue has finished that command buffer, and all before it. */
void queue_complete(struct device *device, struct progress progress);
void queues_complete_all(struct device *device);
void queues_clear(struct device *device);

/* One submit of one command buffer. */
struct execution {
    struct recording *recording;
    struct progress progress;
    struct execution *next;
    uint32_t position; /* in its run's batch */
    bool read;
    uint64_t *saved; /* its ticks, if they had to be read early and there was memory */
};

struct run {
    struct run *next;
    struct queue *queue;
    pthread_t thread;
    struct batch *batch; /* that it is a part of, and holds; or NULL */
    char label[QUEUE_LABEL_BYTES];
    struct execution *first;
    struct execution *last;
    uint32_t commands;
    uint32_t dispatches;
    uint32_t spans;
    uint64_t start_ns;
    uint64_t end_ns; /* when the program saw all of it finished; 0 before */
    uint64_t hash;
    const struct recording *leader; /* the first with a dispatch, or NULL */
    bool held;                      /* a wait does not close it */
    bool waited;                    /* its thread has waited since its latest submit */
    bool closed;
    VkResult failure;
    const char *failed_call;
    const struct recording *awaited; /* one that its thread has begun, and not yet submitted */
    uint64_t number;                 /* FIGURE_UNKNOWN until the reporter gives it one */
};

/* Whether a recording that has come to its first dispatch is to be timed step by step. */
bool runs_choose(struct device *device, struct recording *recording);

/* These report what the calling thread has just done. */
void runs_note_recording(struct device *device, const struct recording *recording);
void runs_note_graph(struct device *device, struct queue *queue);
void runs_note_label(struct device *device, const struct queue *queue);
void runs_note_submit(struct device *device, struct queue *queue, struct recording *recording);

/* The calling thread has waited for work of `thread`. */
void runs_note_wait(struct device *device, pthread_t thread);
/* The program uses a command buffer again, or frees it, so its latest submit has finished. */
void runs_note_reuse(struct device *device, const struct recording *recording);

/* A lost device fails all that is unfinished; any other error, the thread's open run. Returns whether there was any. */
bool runs_note_failure(struct device *device, const char *call, VkResult result);

/* Closes the runs that have finished and that nothing has followed for a while, or else all. */
void runs_close_quiet(struct device *device, bool all);

/* Hands over the oldest run that can be written, or returns NULL. */
struct run *runs_take(struct device *device);

/* It has finished, and its blocks are about to be used again. */
void execution_save(struct device *device, struct execution *execution);

void run_free(struct device *device, struct run *run);
void runs_clear(struct device *device);

#endif
