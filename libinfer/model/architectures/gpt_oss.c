/* gpt-oss: every other layer slides, each head has a sink that takes a share of its attention, and every matrix has a
 * bias. */
#include "model/architectures/architecture.h"

static const struct key keys[] = {
    {"attention.sliding_window_pattern", .kind = KEY_PATTERN},
    {"rope.freq_base_swa", AT(rope[LAYER_SLIDING].base), .kind = KEY_FLOAT},
    {0},
};

static infer_status configure(struct config *config, const struct gguf *gguf)
{
    (void)gguf;
    config_alternate(config, 2);
    return INFER_OK;
}

/* [rows, used, N] */
static infer_tensor *expert_biases(struct builder *b, const char *name, infer_tensor *ids, int64_t rows)
{
    infer_tensor *all = matrix(b, JOIN(name, ".bias"), rows, b->config->experts.count, 1);
    return named(JOIN(name, "_biases"), infer_get_rows(all, ids));
}

/* The biases of the down matrices are summed by their shares meanwhile, so that the experts end in one dispatch. */
static void add_experts(struct builder *b, infer_tensor *x)
{
    struct routing routing = route(b, router_logits(b, x), 1);
    infer_tensor *gate = expert_biases(b, "ffn_gate_exps", routing.ids, b->config->experts.width);
    infer_tensor *up = expert_biases(b, "ffn_up_exps", routing.ids, b->config->experts.width);
    infer_tensor *down = expert_biases(b, "ffn_down_exps", routing.ids, b->config->width);
    struct gate_and_up inner = enter_experts(b, x, routing.ids);
    gate = named("moe_gate_bias", infer_add(inner.gate, gate));
    up = named("moe_up_bias", infer_add(inner.up, up));
    down = named("moe_weighted_biases", infer_mul(down, routing.shares));
    x = named("moe_glu", infer_glu(gate, up, INFER_ACTIVATION_SWIGLU_OAI));
    add_to_stream(b, "moe_bias_residual", sum_experts(b, "moe_bias_sum", down));
    /* Without a view between them, those ADDs would fuse with the last one, and wait for the experts. */
    b->stream = named("moe_bias_rows", infer_reshape(b->stream, infer_tensor_shape(b->stream)));
    add_to_stream(b, "ffn_residual", leave_experts(b, x, routing));
}

static void layer(struct builder *b)
{
    struct heads heads = project_heads(b, normalize(b, "attn_norm", b->stream), b->layer->key_size);
    infer_tensor *sinks = vector(b, "attn_sinks.weight", b->config->heads);
    add_to_stream(b, "attn_residual", project_attended(b, attend(b, rotate_heads(b, heads), 0, sinks)));

    add_experts(b, normalize(b, "post_attention_norm", b->stream));
}

const struct architecture gpt_oss = {"gpt-oss", EXPERTS_ALWAYS, INFER_ROPE_HALVES, configure, layer, .keys = keys};
