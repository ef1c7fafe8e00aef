/* Command pools and command buffers. */
#ifndef TRACEPOINTS_LAYER_BUFFERS_H
#define TRACEPOINTS_LAYER_BUFFERS_H

#include "tracepoints/layer/recording.h"

enum { MAX_LABEL_DEPTH = 16 };

/* The program keeps two threads from using one at once. */
struct buffer {
    VkCommandBuffer handle;
    struct pool *pool;
    size_t place;                /* in the pool's list */
    struct recording *recording; /* NULL where it was begun with nobody listening */
    bool secondary;
    bool open; /* it has a recording, which is not yet ended */
    const struct kernel *kernel;
    uint32_t word_count;
    uint32_t words[MAX_PUSH_WORDS];
    uint32_t label_depth; /* may be more than are kept */
    uint32_t labels[MAX_LABEL_DEPTH];
};

struct buffer *buffer_find_open(struct device *device, VkCommandBuffer handle);

/* NULL unless the layer is following what is recorded into it. */
static inline struct buffer *buffer_if_open(struct device *device, VkCommandBuffer handle)
{
    return atomic_load_explicit(&device->open_recordings, memory_order_relaxed) ? buffer_find_open(device, handle)
                                                                                : NULL;
}

void buffers_clear(struct device *device);

#endif
