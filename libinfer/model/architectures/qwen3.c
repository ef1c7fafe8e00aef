/* Qwen3, dense and with experts: Llama's layer, with a norm on each query and key. */
#include "model/architectures/architecture.h"

static void layer(struct builder *b)
{
    struct heads heads = project_heads(b, normalize(b, "attn_norm", b->stream), b->layer->key_size);
    heads = rotate_heads(b, normalize_heads(b, heads));
    add_to_stream(b, "attn_residual", project_attended(b, attend(b, heads, 0, NULL)));
    add_to_stream(b, "ffn_residual", swiglu_or_experts(b, normalize(b, "ffn_norm", b->stream)));
}

const struct architecture qwen3 = {"qwen3", EXPERTS_NEVER, INFER_ROPE_HALVES, slide_everywhere, .layer = layer};
const struct architecture qwen3moe = {"qwen3moe", EXPERTS_ALWAYS, INFER_ROPE_HALVES, slide_everywhere, .layer = layer};
