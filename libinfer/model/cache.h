/* What a sequence or a batcher keeps on the devices: each layer's memory of its tokens, and RoPE's divisors. */
#ifndef MODEL_CACHE_H
#define MODEL_CACHE_H

#include "model/model.h"

enum cache_part {
    CACHE_KEYS,   /* [KV heads * key size, capacity] */
    CACHE_VALUES, /* [KV heads * value size, capacity] */
    CACHE_TAIL,   /* of a recurrent layer, as causal_conv() has it */
    CACHE_STATE,  /* as gated_delta_net() has it */
    CACHE_PARTS,
};

struct cached_rope {
    infer_rope_options options;
    infer_buffer *divisors[PROCESSORS]; /* NULL where there are none */
};

struct cache {
    /* The caller sets these, and zeroes the rest. */
    infer_type type;
    uint32_t capacity; /* rows */
    uint32_t longest;  /* the most tokens of one sequence */
    uint32_t slots;    /* how many sequences may have a recurrent state or a ring */
    uint32_t batch;    /* the most tokens in one run */

    uint32_t ring; /* the rows that a sliding layer has for each slot, in place of `capacity`; or 0 */
    uint64_t bytes;
    struct cached_rope ropes[ATTENTION_KINDS];
    infer_buffer *(*layers)[CACHE_PARTS];
    uint32_t layer_count;
};

/* The shape is zero for a part that the layer does not have. */
struct cache_layout {
    infer_type type;
    infer_shape shape;
};

struct cache_layout cache_layout(const struct cache *cache, const struct config *config,
                                 const struct layer_config *layer, enum cache_part part);

/* Call cache_release() whether it fails or not. */
infer_status cache_create(struct cache *cache, const infer_model *model);
void cache_release(struct cache *cache);

#endif
