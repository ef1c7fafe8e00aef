/* DeepSeek-V2's architecture, as GLM-4.7-Flash uses it. Its attention is latent: the cache keeps one compressed row
 * for all heads, and the matrices that would expand it are applied to the queries and to the result instead. */
#include "model/architectures/architecture.h"

#include <math.h>

enum { GATING_SOFTMAX = 1, GATING_SIGMOID = 2, GLM_VOCABULARY = 154880 };

static const struct key keys[] = {
    {"attention.q_lora_rank", AT(latent.query_rank), KEY_UINT, 1, MAX_WIDTH, .required = true},
    {"attention.kv_lora_rank", AT(latent.kv_rank), KEY_UINT, 1, MAX_WIDTH, .required = true},
    {"attention.key_length_mla", AT(latent.key_size), KEY_UINT, 1, MAX_WIDTH, .required = true},
    {"attention.value_length_mla", AT(latent.value_size), KEY_UINT, 1, MAX_WIDTH, .required = true},
    {"leading_dense_block_count", AT(experts.dense_layers), KEY_UINT, .max = MAX_LAYERS},
    {"expert_shared_count", AT(experts.shared_count), KEY_UINT, 1, MAX_EXPERTS, .required = true},
    {"expert_gating_func", AT(experts.gating), KEY_UINT, .max = GATING_SIGMOID},
    {"expert_weights_scale", AT(experts.scale), .kind = KEY_FLOAT},
    {"expert_weights_norm", AT(experts.normalized), .kind = KEY_BOOL},
    {0},
};

static infer_status configure(struct config *config, const struct gguf *gguf)
{
    (void)gguf;
    const struct rope_config *rope = &config->rope[LAYER_FULL];
    const struct latent_config *latent = &config->latent;
    if (rope->scaling != ROPE_SCALING_NONE && rope->factor != 1)
        return FAIL(INFER_ERROR_UNSUPPORTED, "architecture 'deepseek2' with RoPE scaling is not supported");
    if (latent->key_size <= rope->dims)
        return FAIL(INFER_ERROR_FORMAT, "attention.key_length_mla must exceed rope.dimension_count");
    /* The first files of GLM-4.7-Flash lack the key. */
    if (!config->experts.gating)
        config->experts.gating = config->vocabulary == GLM_VOCABULARY ? GATING_SIGMOID : GATING_SOFTMAX;
    config->values_are_latent = true;
    for (struct layer_config *layer = config->layer; layer < config->layer + config->layers; layer++)
        *layer = (struct layer_config){LAYER_FULL, 1, latent->kv_rank + rope->dims, latent->kv_rank,
                                       .ffn_width = layer->ffn_width};
    return INFER_OK;
}

/* x [size, heads, N], times a matrix of each head's own -> [rows, heads, N] */
static infer_tensor *project_each_head(struct builder *b, const char *name, const char *tensor, infer_tensor *x,
                                       int64_t rows)
{
    infer_tensor *matrices = matrix(b, tensor, infer_tensor_shape(x).ne[0], rows, b->config->heads);
    x = named(name, infer_mul_mat(matrices, named("attn_by_head", infer_permute(x, 0, 2, 1, 3))));
    return named("attn_by_token", infer_permute(x, 0, 2, 1, 3));
}

/* A query and a key each have a plain part, which is compressed, and then a part that RoPE turns. */
static infer_tensor *latent_attention(struct builder *b, infer_tensor *x)
{
    const struct latent_config *config = &b->config->latent;
    int64_t turned = b->config->rope[LAYER_FULL].dims, plain = config->key_size - turned;
    infer_tensor *q = project(b, "attn_q_a", x, config->query_rank);
    infer_tensor *k =
        split_heads("attn_kv_head", project(b, "attn_kv_a_mqa", x, b->layer->key_size), b->layer->key_size);
    q = normalize(b, "attn_q_a_norm", q);
    infer_tensor *k_plain = normalize(b, "attn_kv_a_norm", row_part("attn_kv_latent", k, 0, config->kv_rank));
    infer_tensor *k_turned = rotate(b, "attn_k_rope", row_part("attn_k_turning", k, config->kv_rank, turned));
    q = project(b, "attn_q_b", q, (int64_t)b->config->heads * config->key_size);
    k = named("attn_k", concat(k_plain, k_turned));

    q = split_heads("attn_q_heads", q, config->key_size);
    infer_tensor *q_plain = row_part("attn_q_plain", q, 0, plain);
    q_plain = project_each_head(b, "attn_k_b", "attn_k_b.weight", q_plain, config->kv_rank);
    q = named("attn_q", concat(q_plain, rotate(b, "attn_q_rope", row_part("attn_q_turning", q, plain, turned))));

    x = attend(b, (struct heads){q, k, NULL}, 1 / sqrtf((float)config->key_size), NULL);
    x = project_each_head(b, "attn_v_b", "attn_v_b.weight", x, config->value_size);
    /* A single token's heads lie side by side already. */
    return project_attended(b, b->shape->tokens == 1 ? x : named("attn_heads", infer_cont(x)));
}

/* The bias steers which experts are chosen, and has no part in their shares. */
static struct routing route_with_bias(struct builder *b, infer_tensor *logits)
{
    const struct expert_config *config = &b->config->experts;
    infer_tensor *x =
        named("moe_probs", config->gating == GATING_SIGMOID ? infer_unary(logits, INFER_ACTIVATION_SIGMOID)
                                                            : infer_soft_max(logits, NULL, 1));
    infer_tensor *scores = x;
    if (has_tensor(b, "exp_probs_b.bias"))
        scores = named("moe_scores", infer_add(x, vector(b, "exp_probs_b.bias", config->count)));
    return choose_experts(b, scores, x, config->normalized, config->scale != 0 ? config->scale : 1);
}

static void layer(struct builder *b)
{
    const struct expert_config *experts = &b->config->experts;
    add_to_stream(b, "attn_residual", latent_attention(b, normalize(b, "attn_norm", b->stream)));

    infer_tensor *x = normalize(b, "ffn_norm", b->stream);
    if (b->index < experts->dense_layers) {
        add_to_stream(b, "ffn_residual", feed_forward(b, "", x, b->layer->ffn_width, INFER_ACTIVATION_SILU));
        return;
    }
    struct routing routing = route_with_bias(b, router_logits(b, x));
    /* With a norm of its own, the shared expert starts beside the router. */
    infer_tensor *shared = normalize(b, "ffn_norm", b->stream);
    int64_t shared_width = (int64_t)experts->width * experts->shared_count;
    add_to_stream(b, "ffn_shexp_residual", feed_forward(b, "_shexp", shared, shared_width, INFER_ACTIVATION_SILU));
    add_to_stream(b, "ffn_residual", mix_experts(b, x, routing, INFER_ACTIVATION_SILU));
}

const struct architecture deepseek2 = {"deepseek2", EXPERTS_ALWAYS, INFER_ROPE_ADJACENT,
                                       configure,   layer,          .keys = keys};
