/* What the preloaded shim tells the layer's library about llama.cpp and ggml. The shim loads that library when a
 * program first computes, with or without Vulkan, and finds the tracer by its one symbol. */
#ifndef TRACEPOINTS_LAYER_LLAMA_BATCH_H
#define TRACEPOINTS_LAYER_LLAMA_BATCH_H

#include "tracepoints/schema/events.h"

#include <stdatomic.h>
#include <time.h>

/* A change to these structures takes a new name. */
#define TRACER_SYMBOL "infer_layer_tracer_1"

/* One call of llama_decode(), llama_encode() or llama_process(); it holds no token. Zeroed, it stands for a graph that
 * some other program gives to ggml. */
struct batch_info {
    const void *context; /* llama.cpp's */
    const char *model;
    const char *settings; /* as in the context event */
    const char *phase;    /* a constant */
    uint32_t tokens;
    uint32_t outputs;
    uint32_t sequence_length; /* with the batch; 0 for unknown, or for several sequences */
    uint32_t share_words;
    const uint64_t *shares; /* of its requests, as schema/shares.h packs them */
};

/* Notes when ggml's CPU backend starts each node. They come in the graph's order. */
struct node_clock {
    const void *const *tensors;
    uint64_t *starts; /* for each of them */
    size_t next;
    size_t count;
};

/* `ggml` is any function of the library that is computing, by which its others are found. */
struct tracer {
    /* Ends the thread's batch, if an exception left one open. Returns whether this one is recorded. */
    bool (*begin_batch)(const struct batch_info *info);
    void (*end_batch)(bool succeeded);

    /* These three are for a batch that is recorded. A graph is unchanged for as long as its `generation`, unless that
     * is 0. `backend` is NULL for a graph given straight to the CPU. The clock may be NULL, and holds until the end. */
    struct node_clock *(*begin_split)(const void *ggml, void *backend, void *graph, uint64_t generation);
    void (*begin_copy)(const void *ggml, const void *destination);
    void (*end_part)(void);

    /* The thread has waited for a backend until now. Outside a batch, this matters only while some are unfinished. */
    void (*note_wait)(const void *backend, uint64_t start_ns);
    const atomic_uint *unfinished_batches;

    /* Any thread may call these, with one of llama.cpp's contexts. The first sets the event's context. */
    void (*write_request)(const void *context, struct request_event *event);
    void (*end_context)(const void *context);
};

static inline uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline void node_clock_note(struct node_clock *clock, const void *tensor)
{
    for (size_t at = clock->next; at < clock->count; at++) {
        if (clock->tensors[at] == tensor) {
            clock->starts[at] = monotonic_ns();
            clock->next = at + 1;
            return;
        }
    }
}

#endif
