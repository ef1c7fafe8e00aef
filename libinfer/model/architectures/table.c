#include "model/architectures/architecture.h"

#include <stdio.h>

static const struct architecture *const architectures[] = {
    &deepseek2, &gemma3, &gemma4, &gpt_oss, &llama, &phi3, &qwen2, &qwen3, &qwen3moe, &qwen35, &qwen35moe,
};

infer_status architecture_find(struct text name, const struct architecture **architecture)
{
    char known[ERROR_MAX] = "";
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        *architecture = architectures[i];
        if (text_is(name, architectures[i]->name))
            return INFER_OK;
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", architectures[i]->name);
    }
    return FAIL(INFER_ERROR_UNSUPPORTED, "architecture '%s' is not supported; these are: %s", SHOW(name), known);
}

infer_status slide_everywhere(struct config *config, const struct gguf *gguf)
{
    (void)gguf;
    config_alternate(config, MAX_LAYERS + 1);
    return INFER_OK;
}
