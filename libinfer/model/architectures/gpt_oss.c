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
    config->experts.biased = true;
    return INFER_OK;
}

static void add_attention(struct builder *b, infer_tensor *x)
{
    struct heads heads = project_heads(b, x, b->layer->key_size);
    /* The output's bias joins the stream meanwhile, since a matmul can take only one ADD with it. The view keeps the
     * two ADDs from fusing with each other instead. */
    b->stream = add_bias(b, "attn_output", b->stream);
    b->stream = named("attn_output_bias_rows", infer_reshape(b->stream, infer_tensor_shape(b->stream)));
    x = attend(b, rotate_heads(b, heads), 0, vector(b, "attn_sinks.weight", b->config->heads));
    x = multiply(b, "attn_output", narrow_to_outputs(b, join_heads("attn_rows", x)), b->config->width);
    add_to_stream(b, "attn_residual", x);
}

static void layer(struct builder *b)
{
    add_attention(b, normalize(b, "attn_norm", b->stream));

    infer_tensor *x = normalize(b, "post_attention_norm", b->stream);
    add_to_stream(b, "ffn_residual", mix_experts(b, x, route(b, router_logits(b, x), 1), INFER_ACTIVATION_SWIGLU_OAI));
}

const struct architecture gpt_oss = {"gpt-oss", EXPERTS_ALWAYS, INFER_ROPE_HALVES, configure, layer, .keys = keys};
