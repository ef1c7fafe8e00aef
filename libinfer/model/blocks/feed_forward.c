/* The gated feed-forward network, alone and as a mixture of experts. */
#include "model/blocks/blocks.h"

infer_tensor *feed_forward(struct builder *b, const char *suffix, infer_tensor *x, int64_t width,
                           infer_activation activation)
{
    infer_tensor *gate, *up;
    if (b->config->joins_gate) {
        infer_tensor *joined = matrix(b, "ffn_up.weight", b->config->width, 2 * width, 1);
        gate = named("ffn_gate", infer_mul_mat(matrix_rows("ffn_gate_weight", joined, 0, width), x));
        up = named("ffn_up", infer_mul_mat(matrix_rows("ffn_up_weight", joined, width, width), x));
    } else {
        gate = project(b, JOIN("ffn_gate", suffix), x, width);
        up = project(b, JOIN("ffn_up", suffix), x, width);
    }
    x = named(JOIN("ffn_glu", suffix), infer_glu(gate, up, activation));
    return project(b, JOIN("ffn_down", suffix), x, b->config->width);
}

static infer_tensor *scale_shares(infer_tensor *x, float scale)
{
    return scale == 1 ? x : named("moe_scaled", infer_scale(x, scale));
}

struct routing choose_experts(struct builder *b, infer_tensor *scores, infer_tensor *weights, bool normalized,
                              float scale)
{
    infer_tensor *ids = named("moe_top_k", infer_top_k(scores, (int32_t)b->config->experts.used));
    infer_tensor *x = named("moe_chosen", infer_get_rows(split_heads("moe_prob_rows", weights, 1), ids));
    if (!normalized)
        return (struct routing){ids, scale_shares(x, scale)};
    x = join_heads("moe_chosen_rows", x);
    infer_tensor *sum = named("moe_chosen_sum", infer_sum_rows(x));
    x = named("moe_shares", infer_div(scale_shares(x, scale), sum));
    return (struct routing){ids, split_heads("moe_share_rows", x, 1)};
}

infer_tensor *router_logits(struct builder *b, infer_tensor *x)
{
    x = named("moe_router", multiply(b, "ffn_gate_inp", x, b->config->experts.count));
    return add_bias(b, "ffn_gate_inp", x);
}

struct routing route(struct builder *b, infer_tensor *logits, float scale)
{
    infer_tensor *x = named("moe_probs", infer_soft_max(logits, NULL, scale));
    return choose_experts(b, x, x, true, 1);
}

static infer_tensor *sum_experts(const struct builder *b, infer_tensor *x)
{
    infer_tensor *slots[INFER_MAX_TOP_K] = {0};
    for (uint32_t i = 0; i < b->config->experts.used; i++)
        slots[i] = head_of("moe_slot", x, i);
    infer_tensor *sum = slots[0];
    for (uint32_t i = 1; i < b->config->experts.used; i++)
        sum = named("moe_sum", infer_add(sum, slots[i]));
    return sum;
}

/* x is [rows, used, N]. */
static infer_tensor *add_expert_biases(struct builder *b, const char *name, infer_tensor *x, infer_tensor *ids)
{
    if (!b->config->experts.biased)
        return x;
    infer_tensor *all = matrix(b, JOIN(name, ".bias"), infer_tensor_shape(x).ne[0], b->config->experts.count, 1);
    return named(JOIN(name, "_bias"), infer_add(x, named(JOIN(name, "_biases"), infer_get_rows(all, ids))));
}

infer_tensor *mix_experts(struct builder *b, infer_tensor *x, struct routing routing, infer_activation activation)
{
    int64_t width = b->config->width, inner = b->config->experts.width, count = b->config->experts.count;
    infer_tensor *gate, *up;
    if (has_tensor(b, "ffn_gate_up_exps.weight")) {
        infer_tensor *joined = matrix(b, "ffn_gate_up_exps.weight", width, 2 * inner, count);
        gate = matrix_rows("ffn_gate_exps_weight", joined, 0, inner);
        up = matrix_rows("ffn_up_exps_weight", joined, inner, inner);
    } else {
        gate = matrix(b, "ffn_gate_exps.weight", width, inner, count);
        up = matrix(b, "ffn_up_exps.weight", width, inner, count);
    }
    x = split_heads("moe_input", x, width);
    gate = named("moe_gate", infer_mul_mat_id(gate, x, routing.ids));
    up = named("moe_up", infer_mul_mat_id(up, x, routing.ids));
    gate = add_expert_biases(b, "ffn_gate_exps", gate, routing.ids);
    up = add_expert_biases(b, "ffn_up_exps", up, routing.ids);
    x = named("moe_glu", infer_glu(gate, up, activation));

    x = named("moe_down", infer_mul_mat_id(matrix(b, "ffn_down_exps.weight", inner, width, count), x, routing.ids));
    x = add_expert_biases(b, "ffn_down_exps", x, routing.ids);
    return sum_experts(b, named("moe_weighted", infer_mul(x, routing.shares)));
}

infer_tensor *swiglu_or_experts(struct builder *b, infer_tensor *x)
{
    if (b->config->experts.count)
        return mix_experts(b, x, route(b, router_logits(b, x), 1), INFER_ACTIVATION_SILU);
    return feed_forward(b, "", x, b->layer->ffn_width, INFER_ACTIVATION_SILU);
}
