/* What the layer keeps for the program's command pools and command buffers. */
#ifndef TRACEPOINTS_LAYER_BUFFERS_H
#define TRACEPOINTS_LAYER_BUFFERS_H

#include "tracepoints/layer/kernels.h"
#include "tracepoints/layer/recording.h"

enum { MAX_LABEL_DEPTH = 16 };

/* Vulkan lets only one thread use a command buffer at a time. But any may read `handle`, so it is never freed. */
struct buffer {
    _Atomic(VkCommandBuffer) handle; /* NULL in a spare one */
    bool open;                       /* it has a recording, which is not yet ended */
    bool secondary;
    struct recording *recording; /* NULL where it was begun with nobody listening */
    struct pool *pool;
    const struct kernel *kernel;
    uint32_t label_depth; /* may be more than are kept */
    uint32_t labels[MAX_LABEL_DEPTH];
    size_t place;        /* in the pool's list */
    struct buffer *next; /* among the spare ones */
};

/* Vulkan lets only one thread use a pool, and all its buffers, at a time. */
struct pool {
    uint32_t stamp_bits;
    LIST(struct buffer *) buffers;
    struct kernel_cache kernels;
};

static inline _Atomic(struct buffer *) *recent_buffer(struct device *device, VkCommandBuffer handle)
{
    return &device->recent_buffers[hash_mix(0, (uintptr_t)handle) % RECENT_BUFFERS];
}

struct buffer *buffer_find(struct device *device, VkCommandBuffer handle);

/* NULL unless the layer is following what is recorded into it. Each command comes through here, between a driver's
 * calls that leave the caches cold, so the usual case takes no lock and makes no call. */
static inline struct buffer *buffer_if_open(struct device *device, VkCommandBuffer handle)
{
    if (!atomic_load_explicit(&device->open_recordings, memory_order_relaxed))
        return NULL;
    struct buffer *buffer = atomic_load_explicit(recent_buffer(device, handle), memory_order_acquire);
    if (!buffer || atomic_load_explicit(&buffer->handle, memory_order_relaxed) != handle)
        buffer = buffer_find(device, handle);
    return buffer && buffer->open ? buffer : NULL;
}

void buffers_clear(struct device *device);

#endif
