/* What a graph knows of a buffer. The runtime creates it, and a backend gives it memory. */
#ifndef GRAPH_BUFFER_H
#define GRAPH_BUFFER_H

#include <infer/graph.h>

#include <stdatomic.h>

/* A backend's allocation. */
struct memory {
    void *host;       /* NULL where the host cannot address it */
    uint64_t address; /* the device's address; 0 on the CPU backend */
    size_t size;
    void *handle; /* the backend's own */
};

struct infer_buffer {
    atomic_uint references;
    void (*destroy)(infer_buffer *buffer);
    uint64_t id; /* never reused, so that a plan cannot be mistaken for a later buffer's */
    infer_device *device;
    infer_backend backend;
    infer_type type;
    infer_shape shape;
    bool read_only;
    struct memory memory;
    char name[INFER_MAX_NAME];
};

static inline void buffer_retain(infer_buffer *buffer)
{
    atomic_fetch_add(&buffer->references, 1);
}

static inline void buffer_release(infer_buffer *buffer)
{
    if (atomic_fetch_sub(&buffer->references, 1) == 1)
        buffer->destroy(buffer);
}

#endif
