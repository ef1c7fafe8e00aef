/* Reads ggml's backends, graphs and tensors, in whichever build of it a program has loaded. */
#ifndef TRACEPOINTS_LAYER_BATCH_LIBRARY_H
#define TRACEPOINTS_LAYER_BATCH_LIBRARY_H

#include "tracepoints/layer/ggml/graph.h"

enum { GGML_SOURCES = 10, GGML_NUMBERS = 256 };

/* As ggml.h has it. Nothing reads one unless `layout_is_known`. */
struct ggml_tensor {
    uint32_t type;
    const void *buffer;
    int64_t sizes[DESC_DIMS];
    size_t strides[DESC_DIMS];
    uint32_t op;
    int32_t parameters[16];
    uint32_t flags;
    const struct ggml_tensor *sources[GGML_SOURCES];
    const struct ggml_tensor *viewed;
    size_t view_offset;
    const void *data;
    char name[TENSOR_NAME_BYTES];
};

/* The ops whose tensors are read in a way of their own. */
enum op_class { OP_UNSEEN, OP_PLAIN, OP_NONE, OP_VIEW, OP_ROPE, OP_COPY, OP_SET_ROWS, OP_ACTIVATION };

/* It lasts as long as the process, and so does a backend. Any thread may use them. */
struct library {
    struct library *next;
    const void *function; /* by which it was found */
    bool layout_is_known;
    const char *version; /* or empty */

    /* These are there if the layout is known. */
    int (*count_nodes)(const void *graph);
    const struct ggml_tensor *const *(*list_nodes)(const void *graph);
    const char *(*op_name)(uint32_t op);
    const char *(*activation_name)(const struct ggml_tensor *tensor);
    const char *(*type_name)(uint32_t type);
    int64_t (*block_size)(uint32_t type);
    size_t (*block_bytes)(uint32_t type);

    const char *(*backend_name)(const void *backend); /* or NULL */

    /* By ggml's numbers, filled in as they are met. */
    _Atomic(const struct type_info *) types[GGML_NUMBERS];
    _Atomic uint8_t op_classes[GGML_NUMBERS];
    _Atomic(struct backend *) backends;
};

struct backend {
    struct backend *next;
    char name[64];   /* "CUDA0" */
    char family[16]; /* "cuda" */
    char device[128];
    bool is_cpu;
    bool is_gpu; /* with memory of its own, and a queue */
};

/* For any function of the library, or of a backend that needs it. NULL without memory. */
struct library *library_find(const void *function);

/* A `handle` of NULL is the CPU. NULL without memory. */
const struct backend *library_backend(struct library *library, const void *handle);

/* These return a graph with one reference; or NULL where the layout is unknown, or without memory. */
struct graph *graph_copy(struct library *library, const void *graph);
struct graph *graph_of_tensor(struct library *library, const struct ggml_tensor *tensor);

/* Takes a struct graph, or NULL. */
void graph_release(void *released);

/* Zeroed, it is empty. One thread at a time uses it. */
struct graph_cache {
    uint64_t generation;
    struct map current; /* the splits of that generation, by their first node */
    struct map built;   /* by their fingerprint */
    size_t tensors;     /* of those */
};

/* As graph_copy(). A graph is unchanged for as long as its `generation`, unless that is 0. */
struct graph *graph_cache_find(struct graph_cache *cache, struct library *library, const void *from,
                               uint64_t generation);
/* As graph_of_tensor(). */
struct graph *graph_cache_find_tensor(struct graph_cache *cache, struct library *library,
                                      const struct ggml_tensor *tensor);
void graph_cache_clear(struct graph_cache *cache);

#endif
