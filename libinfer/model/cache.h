/* What a sequence or a batcher keeps on the devices: the keys and values of each layer, and RoPE's divisors. */
#ifndef MODEL_CACHE_H
#define MODEL_CACHE_H

#include "model/model.h"

struct layer_cache {
    infer_buffer *keys;     /* [KV heads * key size, capacity] */
    infer_buffer *values;   /* [KV heads * value size, capacity] */
    infer_buffer *divisors; /* one of the cache's two, or NULL */
};

struct cache {
    infer_type type;
    uint32_t capacity; /* rows */
    uint32_t longest;  /* the most tokens of one sequence */
    uint64_t bytes;
    infer_rope_options rope;
    infer_buffer *cpu_divisors;
    infer_buffer *gpu_divisors;
    struct layer_cache *layers;
    uint32_t layer_count;
};

/* Call cache_release() whether it fails or not. */
infer_status cache_create(struct cache *cache, const infer_model *model, infer_type type, uint32_t capacity,
                          uint32_t longest);
void cache_release(struct cache *cache);

#endif
