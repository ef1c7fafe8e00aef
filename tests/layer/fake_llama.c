#include "tests/layer/fake_llama.h"

#include <stdio.h>

int32_t llama_decode(struct fake_context *context, struct fake_batch batch)
{
    context->inside();
    return batch.count;
}

void llama_set_warmup(struct fake_context *context, bool warmup)
{
    context->warming_up = warmup;
}

const char *llama_get_model(const struct fake_context *context)
{
    return context->model;
}

int32_t llama_model_desc(const char *model, char *text, size_t size)
{
    return snprintf(text, size, "%s", model);
}
