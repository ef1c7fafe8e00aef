/* A batch is one call of llama.cpp's, or else one graph of ggml's, and becomes one run.
 *
 * The program's thread notes its parts: the splits and the copies between them. Each Vulkan run in it holds it too, and
 * hands over its commands when they have finished. Whoever lets go last writes it, so this needs no thread. */
#ifndef TRACEPOINTS_LAYER_BATCH_BATCH_H
#define TRACEPOINTS_LAYER_BATCH_BATCH_H

#include "tracepoints/layer/batch/library.h"
#include "tracepoints/layer/context_writer.h"
#include "tracepoints/layer/llama_batch.h"

#include <pthread.h>

struct part {
    const struct backend *backend; /* NULL for a copy */
    const void *handle;            /* of the backend */
    struct graph *graph;           /* or NULL */
    size_t first_start;            /* among the batch's, for a split on the CPU */
    uint64_t start_ns;
    uint64_t end_ns;    /* of the call, or of a wait that was for it */
    uint64_t waited_ns; /* by when its backend is known to have finished it; or 0 */
    bool has_starts;
    bool has_commands; /* the layer saw it submit some */
};

/* A finished Vulkan run. */
struct work {
    struct piece commands;
    void *copy; /* of what the commands point to, if they had to wait */
};

struct batch {
    struct batch *next; /* of its context's */
    struct context *context;
    atomic_uint holds;
    atomic_bool is_running;

    /* The program's thread sets these while it holds the batch. */
    struct run_head head;
    uint64_t end_ns;
    LIST(struct part) parts;
    LIST(uint64_t) starts;
    uint32_t position; /* twice the parts begun, less 1 within one */
    struct node_clock clock;
    const struct library *library; /* or NULL */
    bool follows;                  /* the context's previous batch was recorded too */
    bool succeeded;
    bool is_broken; /* memory ran out, or it has too many parts */

    /* The context's write_lock is over these, and the head's number. */
    LIST(struct work) works;
    bool is_dropped;

    uint64_t shares[];
};

/* One of llama.cpp's contexts with one set of settings, or all other graphs of the process. */
struct context {
    /* The lock in contexts.c is over these. */
    struct context *next;
    const void *key; /* llama.cpp's context, or NULL */
    bool is_retired;
    unsigned references;
    struct batch *oldest, *newest; /* of those not yet written */
    struct batch *unfinished;      /* it has ended, but nobody has waited for some of its splits */
    bool recorded_latest;
    bool is_named;
    char model[64];
    char settings[128];

    struct graph_cache graphs;  /* for the thread that computes, if there is a key */
    atomic_bool begins_at_once; /* it has no Vulkan device, whose thread would notice a run that hangs */

    pthread_mutex_t write_lock; /* over the rest; taken after a device's lock, and before that in contexts.c */
    struct context_writer writer;
    LIST(struct piece) pieces;
};

/* recorder.c: these are about the calling thread, or a batch that it began. */

/* NULL outside a batch, and in one that began with nobody listening, which is skipped. */
struct batch *batch_current(void);
bool batch_is_skipped(void);
/* Takes NULL. */
bool batch_is_copying(const struct batch *batch);
/* Returns the position. */
uint32_t batch_note_submit(struct batch *batch);

/* contexts.c */

/* Returns a batch with one hold; or NULL if nobody listens, or without memory. */
struct batch *batch_create(const struct batch_info *info);
/* Takes the program's hold. */
void batch_end(struct batch *batch);

/* Returns its context's id. */
uint64_t batch_hold(struct batch *batch);
/* Lets go of it, with a finished Vulkan run unless `commands` is NULL. Only their kernels must outlast the call. */
void batch_hand_over(struct batch *batch, const struct context_event *device, const struct piece *commands);

static inline void batch_release(struct batch *batch)
{
    batch_hand_over(batch, NULL, NULL);
}

static inline bool batch_is_running(const struct batch *batch)
{
    return batch->is_running;
}

/* Writes its beginning, unless an earlier one is still unwritten. */
void batch_announce(struct batch *batch);
/* Writes the error at once, in the place of its timings. */
void batch_fail(struct batch *batch, const struct context_event *device, struct error_event error);

extern atomic_bool batches_are_used;
extern atomic_uint unfinished_batches;
void contexts_note_wait(const void *backend, uint64_t start_ns, uint64_t end_ns);
void contexts_write_request(const void *key, struct request_event *event);
void contexts_end(const void *key);

/* parts.c */

void parts_note_wait(struct batch *batch, const void *backend, uint64_t start_ns, uint64_t end_ns);
/* Whether some backend that the layer does not follow may still be at work on it. */
bool parts_are_unfinished(const struct batch *batch);

/* Lists the context's pieces, and moves the batch's start to where they have room. False without memory. */
bool parts_list_pieces(struct batch *batch);

/* write.c and work.c: these need the context's write_lock. */

#define NOT_RECORDED "the layer ran out of memory, or the batch passed its limits"

/* The commands are copied if the batch `must_wait` to be written. */
void batch_add_work(struct batch *batch, const struct piece *commands, bool must_wait);

/* The first Vulkan device becomes that of a context that is not yet described. */
void describe_vulkan(struct context *context, const struct context_event *device);

/* Nobody holds it any more. */
void batch_write(struct batch *batch);
void batch_write_error(struct batch *batch, struct error_event error);

/* settings.c: adds to `text` what a batch's graphs tell. */
void settings_add(const struct batch *batch, char *text, size_t size);

#endif
