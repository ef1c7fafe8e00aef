/* Llama, Mistral and Mixtral. Phi-3 and Qwen2 have the same layer, with joined matrices or with biases. */
#include "model/architectures/architecture.h"

static void layer(struct builder *b)
{
    struct heads heads = project_heads(b, normalize(b, "attn_norm", b->stream), b->layer->key_size);
    add_to_stream(b, "attn_residual", project_attended(b, attend(b, rotate_heads(b, heads), 0, NULL)));
    add_to_stream(b, "ffn_residual", swiglu_or_experts(b, normalize(b, "ffn_norm", b->stream)));
}

static infer_status configure_phi3(struct config *config, const struct gguf *gguf)
{
    config->joins_gate = true;
    return slide_everywhere(config, gguf);
}

const struct architecture llama = {"llama", EXPERTS_MAYBE, INFER_ROPE_ADJACENT, slide_everywhere, .layer = layer};
const struct architecture phi3 = {"phi3", EXPERTS_NEVER, INFER_ROPE_HALVES, configure_phi3, .layer = layer};
const struct architecture qwen2 = {"qwen2", EXPERTS_NEVER, INFER_ROPE_HALVES, slide_everywhere, .layer = layer};
