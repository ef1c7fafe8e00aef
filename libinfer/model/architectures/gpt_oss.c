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

static void layer(struct builder *b)
{
    struct heads heads = project_heads(b, normalize(b, "attn_norm", b->stream), b->layer->key_size);
    infer_tensor *sinks = vector(b, "attn_sinks.weight", b->config->heads);
    add_to_stream(b, "attn_residual", project_attended(b, attend(b, rotate_heads(b, heads), 0, sinks)));

    infer_tensor *x = normalize(b, "post_attention_norm", b->stream);
    add_to_stream(b, "ffn_residual", mix_experts(b, x, route(b, x, 1), INFER_ACTIVATION_SWIGLU_OAI));
}

const struct architecture gpt_oss = {"gpt-oss", EXPERTS_ALWAYS, INFER_ROPE_HALVES, configure, layer, .keys = keys};
