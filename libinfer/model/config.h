/* A model's hyperparameters, read from its keys and checked against each other. */
#ifndef MODEL_CONFIG_H
#define MODEL_CONFIG_H

#include "model/architectures.h"
#include "model/files.h"

enum rope_scaling { ROPE_SCALING_NONE, ROPE_SCALING_LINEAR, ROPE_SCALING_YARN, ROPE_SCALING_LONG };

struct rope_config {
    enum rope_scaling scaling;
    uint32_t dims;
    uint32_t original_context;
    float base;
    float factor;
    float magnitude;
    float beta_fast;
    float beta_slow;
};

struct config {
    const struct architecture *architecture;
    uint32_t vocabulary;
    uint32_t context;
    uint32_t width;
    uint32_t layers;
    uint32_t heads;
    uint32_t kv_heads;
    uint32_t key_size; /* of one head */
    uint32_t value_size;
    uint32_t window;    /* 0 for none */
    uint32_t ffn_width; /* of one expert, where there are any */
    uint32_t experts;
    uint32_t experts_used;
    float epsilon;
    struct rope_config rope;
};

infer_status config_read(const struct files *files, struct config *config);

#endif
