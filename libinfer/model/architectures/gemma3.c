/* Gemma 3: five layers of six slide, and each branch has a norm after it as well as before. */
#include "model/architectures/architecture.h"

#include <math.h>

enum { PERIOD = 6, LAYERS_OF_27B = 62 };

static const struct key keys[] = {
    {"attention.sliding_window_pattern", .kind = KEY_PATTERN},
    {"rope.freq_base_swa", AT(rope[LAYER_SLIDING].base), .kind = KEY_FLOAT},
    {"final_logit_softcapping", AT(logit_cap), .kind = KEY_FLOAT},
    {0},
};

static infer_status configure(struct config *config, const struct gguf *gguf)
{
    (void)gguf;
    config_alternate(config, PERIOD);
    return INFER_OK;
}

static void embed(struct builder *b)
{
    b->stream = named("embedding_scaled", infer_scale(b->stream, sqrtf((float)b->config->width)));
}

static void layer(struct builder *b)
{
    /* No key says so, but the 27B scales its scores as if its heads divided the width. */
    const struct config *config = b->config;
    float scale = config->layers == LAYERS_OF_27B ? sqrtf((float)config->heads / (float)config->width) : 0;

    struct heads heads = project_heads(b, normalize(b, "attn_norm", b->stream), b->layer->key_size);
    infer_tensor *x = project_attended(b, attend(b, rotate_heads(b, normalize_heads(b, heads)), scale, NULL));
    add_to_stream(b, "attn_residual", normalize(b, "post_attention_norm", x));

    x = feed_forward(b, "", normalize(b, "ffn_norm", b->stream), b->layer->ffn_width, INFER_ACTIVATION_GELU);
    add_to_stream(b, "ffn_residual", normalize(b, "post_ffw_norm", x));
}

const struct architecture gemma3 = {"gemma3", EXPERTS_NEVER, INFER_ROPE_HALVES, configure, layer, keys, embed, 10000};
