/* A model's hyperparameters, read from its keys and checked against each other. */
#ifndef MODEL_CONFIG_H
#define MODEL_CONFIG_H

#include "model/files.h"

#include <infer/graph.h>

enum { MAX_LAYERS = 1024, MAX_WIDTH = 1 << 20, MAX_HEADS = 1024, MAX_EXPERTS = 4096 };

enum rope_scaling { ROPE_SCALING_NONE, ROPE_SCALING_LINEAR, ROPE_SCALING_YARN, ROPE_SCALING_LONG };

struct rope_config {
    infer_rope_pairing pairing;
    enum rope_scaling scaling;
    bool own_divisors; /* the file's tensors of factors do not apply */
    uint32_t dims;
    uint32_t original_context;
    float base;
    float factor;
    float magnitude;
    float beta_fast;
    float beta_slow;
};

/* How a layer mixes its tokens. */
enum layer_kind { LAYER_FULL, LAYER_SLIDING, LAYER_RECURRENT, ATTENTION_KINDS = LAYER_RECURRENT };

struct layer_config {
    enum layer_kind kind;
    uint32_t kv_heads;
    uint32_t key_size; /* of one head */
    uint32_t value_size;
    uint32_t ffn_width;
    uint32_t recurs;    /* 1 where the file says so */
    bool borrows_cache; /* it attends to the keys and values of the latest layer of its kind that has any */
};

/* Zero stands for a key that is absent, or that the architecture does not have. */
struct config {
    const struct architecture *architecture;
    uint32_t vocabulary;
    uint32_t context;
    uint32_t width;
    uint32_t layers;
    uint32_t draft_layers; /* those after `layers`, which only guess tokens ahead */
    uint32_t heads;
    uint32_t window;        /* of the sliding layers */
    uint32_t period;        /* each so many layers, one has full attention */
    bool has_pattern;       /* the file gives each layer's kind instead */
    bool joins_gate;        /* the feed-forward has one matrix for its gate and `up` */
    bool values_are_latent; /* a head's value is the beginning of its key, and is not cached apart */
    float epsilon;
    float logit_cap;
    struct rope_config rope[ATTENTION_KINDS];

    struct expert_config {
        uint32_t count;
        uint32_t used;
        uint32_t width;
        uint32_t shared_width;
        uint32_t shared_count;
        uint32_t dense_layers; /* the first so many have no experts */
        uint32_t groups;
        uint32_t gating;
        float scale;
        bool normalized;
        bool biased; /* each of their matrices has a bias */
    } experts;

    struct gemma_config {
        uint32_t sliding_key_size;
        uint32_t sliding_value_size;
        uint32_t borrowing_layers;
        uint32_t input_width; /* of each layer's own embedding */
    } gemma;

    struct latent_config {
        uint32_t query_rank;
        uint32_t kv_rank;
        uint32_t key_size; /* of a head before it is compressed */
        uint32_t value_size;
    } latent;

    struct recurrent_config {
        uint32_t taps; /* of the convolution */
        uint32_t head_size;
        uint32_t key_heads;
        uint32_t value_heads;
        uint32_t inner_width;
    } recurrent;

    /* Only config.c reads these. */
    struct {
        struct text scaling;
        float linear_scale, yarn_attn_factor, yarn_ext_factor;
        bool causal;
    } stated;

    struct layer_config layer[MAX_LAYERS];
};

/* What the recurrent layers' convolution takes: queries, keys and values side by side. */
static inline int64_t recurrent_channels(const struct recurrent_config *config)
{
    return (int64_t)config->head_size * (2 * config->key_heads + config->value_heads);
}

/* `config` is zeroed. */
infer_status config_read(const struct files *files, struct config *config);

/* For an architecture: with a window, all layers but each `period`th slide, unless the file says otherwise. */
void config_alternate(struct config *config, uint32_t period);

#endif
