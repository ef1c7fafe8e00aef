/* Gemma 4. Its sliding layers have smaller heads than the others. The small models give each layer an embedding of
 * its own, and their last layers borrow a cache. The one with experts runs those beside a dense feed-forward. */
#include "model/architectures/architecture.h"

#include <math.h>

static const struct key keys[] = {
    {"attention.sliding_window_pattern", .kind = KEY_PATTERN, .required = true},
    {"attention.key_length_swa", AT(gemma.sliding_key_size), KEY_UINT, 1, MAX_WIDTH, .required = true},
    {"attention.value_length_swa", AT(gemma.sliding_value_size), KEY_UINT, 1, MAX_WIDTH, .required = true},
    {"attention.shared_kv_layers", AT(gemma.borrowing_layers), KEY_UINT, .max = MAX_LAYERS},
    {"embedding_length_per_layer_input", AT(gemma.input_width), KEY_UINT, .max = MAX_WIDTH},
    {"rope.dimension_count_swa", AT(rope[LAYER_SLIDING].dims), KEY_UINT, .min = 2, .max = MAX_WIDTH},
    {"rope.freq_base_swa", AT(rope[LAYER_SLIDING].base), .kind = KEY_FLOAT},
    {"final_logit_softcapping", AT(logit_cap), .kind = KEY_FLOAT},
    {0},
};

static infer_status configure(struct config *config, const struct gguf *gguf)
{
    (void)gguf;
    config_alternate(config, 1);
    struct rope_config *rope = &config->rope[LAYER_SLIDING];
    rope->dims = MIN(rope->dims, config->gemma.sliding_key_size);
    const struct layer_config *lenders[ATTENTION_KINDS] = {0};
    for (uint32_t i = 0; i < config->layers; i++) {
        struct layer_config *layer = &config->layer[i];
        if (layer->kind == LAYER_SLIDING) {
            layer->key_size = config->gemma.sliding_key_size;
            layer->value_size = config->gemma.sliding_value_size;
        }
        layer->borrows_cache = i + config->gemma.borrowing_layers >= config->layers;
        if (!layer->borrows_cache)
            lenders[layer->kind] = layer;
        else if (!lenders[layer->kind] || lenders[layer->kind]->kv_heads != layer->kv_heads)
            return FAIL(INFER_ERROR_FORMAT, "attention.shared_kv_layers leaves layer %u no cache of its shape", i);
    }
    return INFER_OK;
}

/* Each layer's input is the mean of a row of a table and a projection of the token's embedding. The table is
 * nearly half of the model. */
static void embed(struct builder *b)
{
    const struct config *config = b->config;
    int64_t size = config->gemma.input_width, all = size * config->layers;
    b->stream = named("embedding_scaled", infer_scale(b->stream, sqrtf((float)config->width)));
    if (!size)
        return;
    infer_tensor *own = named("per_layer_embedding", rows_from_file(b, "per_layer_token_embd.weight", all));
    infer_tensor *x = project(b, "per_layer_model_proj", b->stream, all);
    own = split_heads("per_layer_embeddings", named("per_layer_scaled", infer_scale(own, sqrtf((float)size))), size);
    x = named("per_layer_proj_scaled", infer_scale(x, 1 / sqrtf((float)config->width)));
    x = normalize(b, "per_layer_proj_norm", split_heads("per_layer_projections", x, size));
    b->layer_inputs =
        named("per_layer_inputs", infer_scale(named("per_layer_sum", infer_add(x, own)), (float)M_SQRT1_2));
}

static struct heads make_heads(struct builder *b, infer_tensor *x)
{
    const struct layer_config *layer = b->layer;
    infer_tensor *q = multiply_part(b, QUERIES, x, layer->key_size);
    if (layer->borrows_cache) {
        /* Published files carry these all the same. */
        pass_over(b, "attn_k.weight");
        pass_over(b, "attn_v.weight");
        pass_over(b, "attn_k_norm.weight");
        q = normalize(b, "attn_q_norm", split_heads("attn_q_heads", q, layer->key_size));
        return (struct heads){.q = rotate(b, "attn_q_rope", q)};
    }
    infer_tensor *k = multiply_part(b, KEYS, x, layer->key_size);
    infer_tensor *v = k; /* where one matrix serves both */
    if (has_tensor(b, "attn_v.weight") || has_tensor(b, "attn_qkv.weight"))
        v = multiply_part(b, VALUES, x, layer->key_size);
    v = named("attn_v_rms", infer_rms_norm(split_heads("attn_v_heads", v, layer->value_size), b->config->epsilon));
    q = split_heads("attn_q_heads", q, layer->key_size);
    k = split_heads("attn_k_heads", k, layer->key_size);
    return rotate_heads(b, normalize_heads(b, (struct heads){q, k, join_heads("attn_v_rows", v)}));
}

static infer_tensor *dense_branch(struct builder *b)
{
    return feed_forward(b, "", normalize(b, "ffn_norm", b->stream), b->layer->ffn_width, INFER_ACTIVATION_GELU);
}

/* The branches are independent, and are built in turns so that they share their barriers. */
static infer_tensor *both_branches(struct builder *b)
{
    const struct config *config = b->config;
    infer_tensor *x = named("moe_router_rms", infer_rms_norm(b->stream, config->epsilon));
    x = named("moe_router_norm", infer_mul(x, vector(b, "ffn_gate_inp.scale", config->width)));
    struct routing routing = route(b, router_logits(b, x), 1 / sqrtf((float)config->width));
    x = normalize(b, "pre_ffw_norm_2", b->stream);
    infer_tensor *dense = dense_branch(b);
    if (has_tensor(b, "ffn_down_exps.scale")) {
        infer_tensor *scales = vector(b, "ffn_down_exps.scale", config->experts.count);
        scales = named("moe_scale_rows", infer_reshape(scales, INFER_SHAPE(1, config->experts.count)));
        scales = named("moe_scales", infer_get_rows(scales, routing.ids));
        routing.shares = named("moe_scaled_shares", infer_mul(routing.shares, scales));
    }
    dense = normalize(b, "post_ffw_norm_1", dense);
    x = normalize(b, "post_ffw_norm_2", mix_experts(b, x, routing, INFER_ACTIVATION_GELU));
    return named("ffn_both", infer_add(dense, x));
}

static infer_tensor *layer_input_branch(struct builder *b)
{
    int64_t size = b->config->gemma.input_width;
    infer_tensor *input = only_outputs(b, "per_layer_last", head_of("per_layer_input", b->layer_inputs, b->index));
    infer_tensor *x = project(b, "inp_gate", b->stream, size);
    x = named("per_layer_glu", infer_glu(x, input, INFER_ACTIVATION_GELU));
    return normalize(b, "post_norm", project(b, "proj", x, b->config->width));
}

static void layer(struct builder *b)
{
    infer_tensor *x = attend(b, make_heads(b, normalize(b, "attn_norm", b->stream)), 1, NULL);
    add_to_stream(b, "attn_residual", normalize(b, "post_attention_norm", project_attended(b, x)));

    x = b->config->experts.count ? both_branches(b) : dense_branch(b);
    add_to_stream(b, "ffn_residual", normalize(b, "post_ffw_norm", x));

    if (b->config->gemma.input_width)
        add_to_stream(b, "per_layer_residual", layer_input_branch(b));
    if (has_tensor(b, "layer_output_scale.weight"))
        b->stream = named("layer_scaled", infer_mul(b->stream, vector(b, "layer_output_scale.weight", 1)));
}

const struct architecture gemma4 = {"gemma4", EXPERTS_MAYBE, INFER_ROPE_HALVES, configure, layer, keys, embed, 10000};
