/* What the preloaded shim tells the layer about llama.cpp's batches. The layer finds the shim by its one symbol. */
#ifndef TRACEPOINTS_LAYER_LLAMA_BATCH_H
#define TRACEPOINTS_LAYER_LLAMA_BATCH_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* A change to these structures takes a new name. */
#define SHIM_SYMBOL "infer_llama_shim_2"

/* One call of llama_decode(), llama_encode() or llama_process(). It holds no token. */
struct batch_info {
    uint64_t serial;   /* counts from 1 */
    uint64_t start_ns; /* by monotonic_ns() */
    const char *phase;
    uint32_t tokens;
    uint32_t outputs;
    uint32_t sequence_length; /* with the batch; 0 for unknown, or for several sequences */
    char model[64];
};

struct shim {
    /* The call that this thread is in, or NULL. */
    const struct batch_info *(*current)(void);
    /* Any thread may ask. */
    bool (*is_running)(uint64_t serial);
};

static inline uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#endif
