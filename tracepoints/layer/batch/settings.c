/* Reads llama.cpp's settings off its graphs. Its own structures of parameters change with the build, and say only what
 * was asked for: flash attention and the layers on the GPU are often left to it. */
#include "tracepoints/layer/batch/batch.h"
#include "tracepoints/layer/ggml/layouts.h"

#include <stdio.h>

/* llama.cpp counts the output as one more layer. */
enum { MAX_LAYERS = 1024, OUTPUT_LAYER = MAX_LAYERS };

struct seen {
    bool on_gpu[MAX_LAYERS + 1];
    bool experts_on_cpu[MAX_LAYERS + 1];
    const char *flash_attention; /* NULL without an attention */
    const char *cache_k;
    const char *cache_v;
};

static void see_cache(struct seen *seen, const struct tensor *tensor)
{
    if (starts_with(tensor->name, "cache_k_"))
        seen->cache_k = tensor->type->name;
    if (starts_with(tensor->name, "cache_v_"))
        seen->cache_v = tensor->type->name;
}

/* For a long prompt, a GPU gets a copy of the weights that are kept on the CPU. */
static void see_weights(struct seen *seen, const struct tensor *tensor, bool on_gpu)
{
    struct tensor_name name = tensor_name_read(tensor->name);
    int32_t layer = starts_with(name.text, "output_norm.") ? OUTPUT_LAYER : name.layer;
    if (!name.is_weights || layer < 0 || layer > MAX_LAYERS)
        return;
    if (on_gpu && !name.is_copy)
        seen->on_gpu[layer] = true;
    else if (strstr(name.text, "_exps.weight"))
        seen->experts_on_cpu[layer] = true;
}

static void see_split(struct seen *seen, const struct part *part)
{
    const struct graph *graph = part->graph;
    for (const struct tensor *tensor = graph->tensors.items; tensor < graph->tensors.items + graph->tensors.count;
         tensor++) {
        if (tensor_is(tensor, "FLASH_ATTN_EXT"))
            seen->flash_attention = "on";
        else if (tensor_is(tensor, "SOFT_MAX") && tensor->sources[1] != NO_NODE && !seen->flash_attention)
            seen->flash_attention = "off";
        if (tensor->kind == TENSOR_OPERAND)
            see_cache(seen, tensor);
        /* A view may be in any split. */
        for (int i = 0; tensor->kind != TENSOR_VIEW && i < DESC_SOURCES; i++)
            if (tensor->sources[i] != NO_NODE && graph->tensors.items[tensor->sources[i]].kind == TENSOR_OPERAND)
                see_weights(seen, &graph->tensors.items[tensor->sources[i]], part->backend->is_gpu);
    }
}

/* `value` may be NULL or empty, for one that is not known. */
static void add(char *text, size_t size, const char *name, const char *value)
{
    size_t length = strlen(text);
    if (value && *value)
        snprintf(text + length, size - length, "%s%s=%s", length ? ";" : "", name, value);
}

static void add_number(char *text, size_t size, const char *name, unsigned number)
{
    char value[16];
    snprintf(value, sizeof value, "%u", number);
    add(text, size, name, value);
}

void settings_add(const struct batch *batch, char *text, size_t size)
{
    add(text, size, "ggml", batch->library ? batch->library->version : NULL);
    if (!batch->context->key || !batch->library || !batch->library->layout_is_known)
        return;
    struct seen seen = {0};
    for (size_t i = 0; i < batch->parts.count; i++)
        if (batch->parts.items[i].backend && batch->parts.items[i].graph)
            see_split(&seen, &batch->parts.items[i]);
    unsigned gpu_layers = 0;
    unsigned cpu_expert_layers = 0;
    for (size_t layer = 0; layer <= MAX_LAYERS; layer++) {
        gpu_layers += seen.on_gpu[layer];
        cpu_expert_layers += seen.on_gpu[layer] && seen.experts_on_cpu[layer];
    }
    add(text, size, "flash_attention", seen.flash_attention);
    add_number(text, size, "gpu_layers", gpu_layers);
    add_number(text, size, "cpu_expert_layers", cpu_expert_layers);
    add(text, size, "cache_k", seen.cache_k);
    add(text, size, "cache_v", seen.cache_v);
}
