/* An architecture is its keys and its layer. The layer names each tensor where it uses it, and a model is checked at
 * load by building its graph once. So a new one is a file here, and a row in table.c. */
#ifndef MODEL_ARCHITECTURES_ARCHITECTURE_H
#define MODEL_ARCHITECTURES_ARCHITECTURE_H

#include "model/blocks/blocks.h"
#include "model/keys.h"

enum experts_rule { EXPERTS_NEVER, EXPERTS_ALWAYS, EXPERTS_MAYBE };

struct architecture {
    const char *name;
    enum experts_rule experts;
    infer_rope_pairing pairing;
    /* Completes the config, once the common keys and its own are read. */
    infer_status (*configure)(struct config *config, const struct gguf *gguf);
    /* Adds the current layer to the stream. */
    void (*layer)(struct builder *b);

    /* The rest may be zero. */
    const struct key *keys;
    void (*embed)(struct builder *b); /* finishes the stream, which holds the tokens' embeddings */
    float sliding_base; /* sliding layers have a RoPE of their own: unscaled, and by default of this base */
};

extern const struct architecture deepseek2, gemma3, gemma4, gpt_oss, llama, phi3, qwen2, qwen3, qwen3moe, qwen35,
    qwen35moe;

/* Fails, naming those that there are, unless one has the name. */
infer_status architecture_find(struct text name, const struct architecture **architecture);

/* A `configure` under which a window, if the file has one, applies to every layer. */
infer_status slide_everywhere(struct config *config, const struct gguf *gguf);

#endif
