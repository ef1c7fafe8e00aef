/* The program's command pools and command buffers. */
#ifndef TRACEPOINTS_LAYER_BUFFERS_H
#define TRACEPOINTS_LAYER_BUFFERS_H

#include "tracepoints/layer/recording.h"

/* For the rare part of a hook, so that the usual part has no registers to save. */
#define OUT_OF_LINE __attribute__((noinline)) static

enum { MAX_LABEL_DEPTH = 16 };

/* Vulkan lets only one thread use a command buffer at a time. But any may read `handle`, so it is never freed. */
struct buffer {
    _Atomic(VkCommandBuffer) handle; /* NULL in a spare one */
    bool open;                       /* it has a recording, which is not yet ended */
    bool secondary;
    uint8_t traced_words;        /* how many of its push constants a dispatch keeps for the trace */
    struct recording *recording; /* NULL where it was begun with nobody listening */
    struct pool *pool;
    VkPipeline pipeline;  /* the bound one */
    uint32_t label_depth; /* may be more than are kept */
    struct push_state push;
    uint32_t labels[MAX_LABEL_DEPTH];
    size_t place;        /* in the pool's list */
    struct buffer *next; /* among the spare ones */
};

/* Vulkan lets only one thread use a pool, and all its buffers, at a time. */
struct pool {
    uint32_t stamp_bits;
    LIST(struct buffer *) buffers;
    /* The pipelines bound since the device's count of changes was this, which saves a lock at every dispatch. */
    uint64_t pipeline_changes;
    struct bound_kernel {
        VkPipeline pipeline;
        const struct kernel *kernel;
        op_continues_test *op_continues; /* the kernel's, which would be one more miss of the cache */
        uint32_t slot;                   /* or NO_SLOT */
    } bound[256];
};

/* `places` is a power of two. It takes the top bits of the product, which all of the handle's have a part in. */
static inline size_t cache_place(const void *handle, size_t places)
{
    return (uintptr_t)handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - __builtin_ctzll(places));
}

static inline _Atomic(struct buffer *) *recent_buffer(struct device *device, VkCommandBuffer handle)
{
    return &device->recent_buffers[cache_place(handle, RECENT_BUFFERS)];
}

/* Never NULL: a command buffer that the layer has no memory for is not made. */
struct buffer *buffer_find(struct device *device, VkCommandBuffer handle);

/* NULL where it would take a lock to find it. */
static inline struct buffer *buffer_if_recent(struct device *device, VkCommandBuffer handle)
{
    struct buffer *buffer = atomic_load_explicit(recent_buffer(device, handle), memory_order_acquire);
    return buffer && atomic_load_explicit(&buffer->handle, memory_order_relaxed) == handle ? buffer : NULL;
}

static inline struct buffer *buffer_of(struct device *device, VkCommandBuffer handle)
{
    struct buffer *buffer = buffer_if_recent(device, handle);
    return buffer ? buffer : buffer_find(device, handle);
}

static inline bool follows_any_buffer(const struct device *device)
{
    return atomic_load_explicit(&device->open_recordings, memory_order_relaxed);
}

/* NULL unless the layer is following what is recorded into it. */
static inline struct buffer *buffer_if_open(struct device *device, VkCommandBuffer handle)
{
    struct buffer *buffer = follows_any_buffer(device) ? buffer_of(device, handle) : NULL;
    return buffer && buffer->open ? buffer : NULL;
}

static inline uint32_t buffer_label(const struct buffer *buffer)
{
    return buffer->label_depth ? buffer->labels[min_u64(buffer->label_depth, MAX_LABEL_DEPTH) - 1] : 0;
}

/* Returns the address of its stamp, or 0. */
static inline VkDeviceAddress buffer_add(struct device *device, struct buffer *buffer, VkCommandBuffer handle,
                                         struct command command)
{
    struct command *next = recording_next(buffer->recording);
    if (!next)
        return 0;
    *next = command;
    next->label = buffer_label(buffer);
    if (!is_transfer(command.kind))
        recording_keep_words(buffer->recording, next, buffer->push.values, buffer->traced_words);
    return recording_add(device, buffer->recording, handle);
}

void buffers_clear(struct device *device);

#endif
