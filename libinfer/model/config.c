#include "model/config.h"

#include "base/error.h"
#include "base/util.h"
#include "model/architectures/architecture.h"
#include "model/rope.h"

#include <inttypes.h>
#include <math.h>

#define ROPE(member) AT(rope[LAYER_FULL].member)

/* What any architecture may have. The number of layers comes before the keys for each of them. */
static const struct key keys[] = {
    {"context_length", AT(context), KEY_UINT, 1, UINT32_MAX, .required = true},
    {"embedding_length", AT(width), KEY_UINT, 1, MAX_WIDTH, .required = true},
    {"block_count", AT(layers), KEY_UINT, 1, MAX_LAYERS, .required = true},
    {"nextn_predict_layers", AT(draft_layers), KEY_UINT, .max = MAX_LAYERS},
    {"feed_forward_length", AT_LAYER(ffn_width), .max = MAX_WIDTH},
    {"expert_count", AT(experts.count), KEY_UINT, .max = MAX_EXPERTS},
    {"expert_used_count", AT(experts.used), KEY_UINT, .max = INFER_MAX_TOP_K},
    {"expert_feed_forward_length", AT(experts.width), KEY_UINT, .max = MAX_WIDTH},
    {"expert_group_count", AT(experts.groups), KEY_UINT, .max = MAX_EXPERTS},
    {"expert_group_used_count", .kind = KEY_KNOWN},
    {"attention.head_count", AT(heads), KEY_UINT, 1, MAX_HEADS, .required = true},
    {"attention.head_count_kv", AT_LAYER(kv_heads), .min = 1, .max = MAX_HEADS},
    {"attention.key_length", AT_LAYER(key_size), .min = 1, .max = MAX_WIDTH},
    {"attention.value_length", AT_LAYER(value_size), .min = 1, .max = MAX_WIDTH},
    {"attention.sliding_window", AT(window), KEY_UINT, .max = INT32_MAX},
    {"attention.layer_norm_rms_epsilon", AT(epsilon), KEY_FLOAT, .required = true},
    {"attention.layer_norm_epsilon", .kind = KEY_KNOWN},
    {"attention.causal", AT(stated.causal), .kind = KEY_BOOL},
    {"rope.dimension_count", ROPE(dims), KEY_UINT, .min = 2, .max = MAX_WIDTH},
    {"rope.freq_base", ROPE(base), .kind = KEY_FLOAT},
    {"rope.scale_linear", AT(stated.linear_scale), .kind = KEY_FLOAT},
    {"rope.scaling.type", AT(stated.scaling), .kind = KEY_TEXT},
    {"rope.scaling.factor", ROPE(factor), .kind = KEY_FLOAT},
    {"rope.scaling.attn_factor", ROPE(magnitude), .kind = KEY_FLOAT},
    {"rope.scaling.original_context_length", ROPE(original_context), KEY_UINT, .max = UINT32_MAX},
    {"rope.scaling.yarn_beta_fast", ROPE(beta_fast), .kind = KEY_FLOAT},
    {"rope.scaling.yarn_beta_slow", ROPE(beta_slow), .kind = KEY_FLOAT},
    {"rope.scaling.yarn_attn_factor", AT(stated.yarn_attn_factor), .kind = KEY_SIGNED_FLOAT},
    {"rope.scaling.yarn_ext_factor", AT(stated.yarn_ext_factor), .kind = KEY_SIGNED_FLOAT},
    {"rope.scaling.yarn_truncate", .kind = KEY_KNOWN}, /* llama.cpp always does, and we give its logits */
    {"rope.scaling.finetuned", .kind = KEY_KNOWN},
    {0},
};

static const char *const scaling_names[] = {
    [ROPE_SCALING_NONE] = "none",
    [ROPE_SCALING_LINEAR] = "linear",
    [ROPE_SCALING_YARN] = "yarn",
    [ROPE_SCALING_LONG] = "longrope",
};

static infer_status settle_layers(struct config *config)
{
    if (!config->stated.causal)
        return FAIL(INFER_ERROR_UNSUPPORTED, "attention.causal is false, and only causal models are supported");
    if (config->draft_layers >= config->layers)
        return FAIL(INFER_ERROR_FORMAT, "nextn_predict_layers leaves no other layer");
    config->layers -= config->draft_layers;
    for (struct layer_config *layer = config->layer; layer < config->layer + config->layers; layer++) {
        layer->kv_heads = layer->kv_heads ? layer->kv_heads : config->heads;
        layer->key_size = layer->key_size ? layer->key_size : config->width / config->heads;
        layer->value_size = layer->value_size ? layer->value_size : config->width / config->heads;
    }
    return INFER_OK;
}

/* llama.cpp reads neither key for our architectures, and we give its logits. The first is ambiguous too: converters
 * store there both a magnitude and a factor on it. Most files only repeat the default; a negative value means unset. */
static void warn_of_yarn_factors(const struct config *config)
{
    float attn = config->stated.yarn_attn_factor, ext = config->stated.yarn_ext_factor;
    if (attn >= 0 && attn != 1 && fabsf(attn - yarn_magnitude(&config->rope[LAYER_FULL])) > 1e-3F)
        log_message(INFER_LOG_WARNING, "rope.scaling.yarn_attn_factor is %g, and has no effect, as in llama.cpp", attn);
    if (ext >= 0 && ext != 1)
        log_message(INFER_LOG_WARNING, "rope.scaling.yarn_ext_factor is %g, and has no effect, as in llama.cpp", ext);
}

/* Sliding layers turn as the others do, but for what their own keys say. */
static infer_status settle_rope(struct config *config)
{
    struct rope_config *rope = &config->rope[LAYER_FULL];
    rope->pairing = config->architecture->pairing;
    if (!rope->dims)
        rope->dims = config->layer[0].key_size;
    if (!rope->original_context)
        rope->original_context = config->context;
    if (rope->factor == 0)
        rope->factor = config->stated.linear_scale == 0 ? 1 : config->stated.linear_scale;
    while (!text_is(config->stated.scaling, scaling_names[rope->scaling]))
        if (++rope->scaling == COUNT_OF(scaling_names))
            return FAIL(INFER_ERROR_UNSUPPORTED, "RoPE scaling '%s' is not supported", SHOW(config->stated.scaling));
    if (rope->scaling == ROPE_SCALING_YARN)
        warn_of_yarn_factors(config);

    struct rope_config *sliding = &config->rope[LAYER_SLIDING], stated = *sliding;
    *sliding = *rope;
    sliding->dims = stated.dims ? stated.dims : rope->dims;
    sliding->base = stated.base != 0 ? stated.base : config->architecture->sliding_base;
    sliding->base = sliding->base != 0 ? sliding->base : rope->base;
    if (config->architecture->sliding_base != 0) {
        sliding->scaling = ROPE_SCALING_NONE;
        sliding->own_divisors = true;
    }
    return INFER_OK;
}

static infer_status settle_experts(struct config *config)
{
    struct expert_config *experts = &config->experts;
    const struct architecture *architecture = config->architecture;
    if (experts->used > experts->count || (experts->count && !experts->used))
        return FAIL(INFER_ERROR_FORMAT, "expert_used_count is %" PRIu32 ", but expert_count is %" PRIu32, experts->used,
                    experts->count);
    if (architecture->experts == (experts->count ? EXPERTS_NEVER : EXPERTS_ALWAYS))
        return FAIL(INFER_ERROR_UNSUPPORTED, "architecture '%s' %s experts is not supported", architecture->name,
                    experts->count ? "with" : "without");
    if (experts->groups > 1)
        return FAIL(INFER_ERROR_UNSUPPORTED, "expert_group_count is %" PRIu32 ", and groups are not supported",
                    experts->groups);
    if (!experts->count || !experts->width)
        experts->width = config->layer[0].ffn_width;
    return experts->width ? INFER_OK : FAIL(INFER_ERROR_FORMAT, "feed_forward_length is missing or 0");
}

static infer_status check_attention(const struct config *config, const struct layer_config *layer)
{
    const struct rope_config *rope = &config->rope[layer->kind];
    if (config->heads % layer->kv_heads)
        return FAIL(INFER_ERROR_FORMAT, "%" PRIu32 " KV heads do not divide %" PRIu32 " heads", layer->kv_heads,
                    config->heads);
    if (!layer->key_size || !layer->value_size || layer->key_size % 2 ||
        MAX(layer->key_size, layer->value_size) > INFER_MAX_HEAD_SIZE)
        return FAIL(INFER_ERROR_UNSUPPORTED,
                    "heads have keys of %" PRIu32 " and values of %" PRIu32
                    "; both must be from 1 to %d, and keys even",
                    layer->key_size, layer->value_size, INFER_MAX_HEAD_SIZE);
    if (rope->dims % 2 || rope->dims > layer->key_size)
        return FAIL(INFER_ERROR_FORMAT, "rope.dimension_count is %" PRIu32 ", and must be even and at most %" PRIu32,
                    rope->dims, layer->key_size);
    if (rope->base <= 1)
        return FAIL(INFER_ERROR_FORMAT, "rope.freq_base is %g, and must be above 1", rope->base);
    if (layer->kind == LAYER_SLIDING && !config->window)
        return FAIL(INFER_ERROR_FORMAT, "layers slide, but attention.sliding_window is missing or 0");
    return INFER_OK;
}

/* Not every file has a key for it, but each has the table. */
static infer_status read_vocabulary(const struct files *files, struct config *config)
{
    const struct gguf_tensor *table = files_find_tensor(files, "token_embd.weight");
    if (!table)
        return FAIL(INFER_ERROR_FORMAT, "the file has no weights: tensor 'token_embd.weight' is missing");
    if (table->ne[1] > INFER_MAX_VOCABULARY)
        return FAIL(INFER_ERROR_LIMIT, "the vocabulary has %" PRIu64 " tokens; the limit is %d", table->ne[1],
                    INFER_MAX_VOCABULARY);
    config->vocabulary = (uint32_t)table->ne[1];
    const struct gguf_key *tokens = gguf_find_key(files->parts, "tokenizer.ggml.tokens");
    if (tokens && tokens->count != config->vocabulary)
        return FAIL(INFER_ERROR_FORMAT, "the tokenizer has %zu tokens, but 'token_embd.weight' has %" PRIu32 " rows",
                    tokens->count, config->vocabulary);
    return INFER_OK;
}

void config_alternate(struct config *config, uint32_t period)
{
    period = config->period ? config->period : period;
    for (uint32_t i = 0; config->window && !config->has_pattern && i < config->layers; i++)
        config->layer[i].kind = (i + 1) % period ? LAYER_SLIDING : LAYER_FULL;
}

infer_status config_read(const struct files *files, struct config *config)
{
    struct text name = {0};
    TRY(gguf_get_text(files->parts, "general.architecture", &name));
    if (!name.data)
        return FAIL(INFER_ERROR_FORMAT, "key 'general.architecture' is missing");
    TRY(architecture_find(name, &config->architecture));
    /* Such a file has the usual tensors, and would only write nonsense. */
    if (gguf_find_key(files->parts, "prism.hadamard.version"))
        return FAIL(INFER_ERROR_UNSUPPORTED, "key 'prism.hadamard.version' says that the weights are rotated, "
                                             "which is not supported");

    config->rope[LAYER_FULL] = (struct rope_config){.base = 10000, .magnitude = 1, .beta_fast = 32, .beta_slow = 1};
    config->stated.yarn_attn_factor = config->stated.yarn_ext_factor = -1;
    config->stated.scaling = text_of("linear");
    config->stated.causal = true;
    TRY(keys_read(files->parts, config->architecture->name, keys, config->architecture->keys, config));
    TRY(settle_layers(config));
    TRY(settle_rope(config));
    TRY(settle_experts(config));
    TRY(read_vocabulary(files, config));
    TRY(config->architecture->configure(config, files->parts));
    for (uint32_t i = 0; i < config->layers; i++)
        if (config->layer[i].kind != LAYER_RECURRENT)
            TRY(check_attention(config, &config->layer[i]));
    /* The file's tensors of factors have this length, even if every layer slides. */
    if (config->rope[LAYER_FULL].dims > INFER_MAX_HEAD_SIZE)
        return FAIL(INFER_ERROR_FORMAT, "rope.dimension_count is past the limit of %d", INFER_MAX_HEAD_SIZE);
    return INFER_OK;
}
