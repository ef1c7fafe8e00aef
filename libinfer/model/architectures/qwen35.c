/* Qwen3.5, dense and with experts. Three layers of four are gated delta nets, which keep a state of a fixed size in
 * place of keys and values. The fourth has attention, with a gate on its result. */
#include "model/architectures/architecture.h"

#include <stdio.h>

enum { PERIOD = 4 };

static const struct key keys[] = {
    {"full_attention_interval", AT(period), KEY_UINT, .min = 1, .max = MAX_LAYERS},
    {"attention.recurrent_layers", AT_LAYER(recurs), .max = 1},
    {"expert_shared_feed_forward_length", AT(experts.shared_width), KEY_UINT, .max = MAX_WIDTH},
    {"ssm.conv_kernel", AT(recurrent.taps), KEY_UINT, 2, MAX_TAPS, .required = true},
    {"ssm.state_size", AT(recurrent.head_size), KEY_UINT, 1, MAX_STATE_SIZE, .required = true},
    {"ssm.group_count", AT(recurrent.key_heads), KEY_UINT, 1, MAX_HEADS, .required = true},
    {"ssm.time_step_rank", AT(recurrent.value_heads), KEY_UINT, 1, MAX_HEADS, .required = true},
    {"ssm.inner_size", AT(recurrent.inner_width), KEY_UINT, 1, MAX_WIDTH, .required = true},
    {"rope.dimension_sections", .kind = KEY_KNOWN},
    {0},
};

/* RoPE's pairs are dealt in turn to time, height and width, which text gives the same position. So it is plain RoPE,
 * unless a section runs out and leaves pairs that do not turn. */
static infer_status check_sections(const struct config *config, const struct gguf *gguf)
{
    char name[64];
    snprintf(name, sizeof name, "%s.rope.dimension_sections", config->architecture->name);
    const struct gguf_key *sections = gguf_find_key(gguf, name);
    for (uint32_t i = 0; sections && i < 3; i++) {
        uint32_t pairs = 0;
        if (i < sections->count)
            TRY(gguf_uint_at(sections, i, 0, MAX_WIDTH, &pairs));
        if (pairs != (config->rope[LAYER_FULL].dims / 2 + 2 - i) / 3)
            return FAIL(INFER_ERROR_UNSUPPORTED, "%s does not deal out RoPE's pairs evenly", name);
    }
    return INFER_OK;
}

/* Newer files list the recurrent layers, and then the interval does not count. */
static infer_status settle_kinds(struct config *config)
{
    uint32_t period = config->period ? config->period : PERIOD;
    bool listed = false, attends = false;
    for (uint32_t i = 0; i < config->layers; i++)
        listed |= config->layer[i].recurs;
    for (uint32_t i = 0; i < config->layers; i++) {
        config->layer[i].kind = (listed ? config->layer[i].recurs : (i + 1) % period) ? LAYER_RECURRENT : LAYER_FULL;
        attends |= config->layer[i].kind == LAYER_FULL;
    }
    return attends ? INFER_OK
                   : FAIL(INFER_ERROR_UNSUPPORTED, "%s leaves no layer with attention",
                          listed ? "attention.recurrent_layers" : "full_attention_interval");
}

static infer_status configure(struct config *config, const struct gguf *gguf)
{
    const struct recurrent_config *recurrent = &config->recurrent;
    TRY(settle_kinds(config));
    if (recurrent->inner_width != recurrent->head_size * recurrent->value_heads)
        return FAIL(INFER_ERROR_FORMAT, "ssm.inner_size is not ssm.state_size times ssm.time_step_rank");
    if (!config->experts.shared_width)
        config->experts.shared_width = config->layer[0].ffn_width;
    return check_sections(config, gguf);
}

static infer_tensor *delta_net(struct builder *b, infer_tensor *x)
{
    const struct recurrent_config *config = &b->config->recurrent;
    int64_t channels = recurrent_channels(config);
    infer_tensor *qkv = project(b, "attn_qkv", x, channels);
    infer_tensor *gate = project(b, "attn_gate", x, config->inner_width);
    struct delta_gates gates = {.alpha = project(b, "ssm_alpha", x, config->value_heads)};
    gates.beta = project(b, "ssm_beta", x, config->value_heads);
    gates.bias = vector(b, "ssm_dt.bias", config->value_heads);
    gates.rate = vector(b, "ssm_a", config->value_heads);

    infer_tensor *taps = matrix(b, "ssm_conv1d.weight", config->taps, channels, 1);
    qkv = named("ssm_conv", causal_conv(qkv, use_cache(b, CACHE_TAIL), taps, b->forward->spans));
    x = gated_delta_net(qkv, use_cache(b, CACHE_STATE), &gates, b->forward->spans, b->config->epsilon);
    x = normalize(b, "ssm_norm", updates_cache(b, named("ssm_delta", x)));
    gate = split_heads("ssm_gate_heads", gate, config->head_size);
    x = join_heads("ssm_rows", named("ssm_glu", infer_glu(gate, x, INFER_ACTIVATION_SILU)));
    return project(b, "ssm_out", narrow_to_outputs(b, x), b->config->width);
}

/* In its matrix, each head's query is followed by its gate. */
static infer_tensor *gated_attention(struct builder *b, infer_tensor *x)
{
    int64_t size = b->layer->key_size;
    struct heads heads = project_heads(b, x, 2 * size);
    infer_tensor *gate = row_part("attn_q_gate", heads.q, size, size);
    heads.q = row_part("attn_q_part", heads.q, 0, size);
    x = attend(b, rotate_heads(b, normalize_heads(b, heads)), 0, NULL);
    return project_attended(b, named("attn_gated", infer_glu(gate, x, INFER_ACTIVATION_SIGMOID)));
}

/* The shared expert and its gate run beside the router and the other experts. */
static void add_experts(struct builder *b, infer_tensor *x)
{
    infer_tensor *logits = router_logits(b, x);
    infer_tensor *gate = project(b, "ffn_gate_inp_shexp", x, 1);
    infer_tensor *shared = feed_forward(b, "_shexp", x, b->config->experts.shared_width, INFER_ACTIVATION_SILU);
    gate = named("ffn_shexp_share", infer_unary(gate, INFER_ACTIVATION_SIGMOID));
    struct routing routing = route(b, logits, 1);
    shared = named("ffn_shexp_gated", infer_mul(shared, gate));
    add_to_stream(b, "moe_residual", mix_experts(b, x, routing, INFER_ACTIVATION_SILU));
    add_to_stream(b, "ffn_residual", shared);
}

static void layer(struct builder *b)
{
    infer_tensor *x = normalize(b, "attn_norm", b->stream);
    add_to_stream(b, "attn_residual", b->layer->kind == LAYER_RECURRENT ? delta_net(b, x) : gated_attention(b, x));

    x = normalize(b, "post_attention_norm", b->stream);
    if (b->config->experts.count)
        add_experts(b, x);
    else
        add_to_stream(b, "ffn_residual", feed_forward(b, "", x, b->layer->ffn_width, INFER_ACTIVATION_SILU));
}

const struct architecture qwen35 = {"qwen35", EXPERTS_NEVER, INFER_ROPE_HALVES, configure, layer, .keys = keys};
const struct architecture qwen35moe = {"qwen35moe", EXPERTS_ALWAYS, INFER_ROPE_HALVES, configure, layer, .keys = keys};
