#include "model/config.h"

#include "base/error.h"
#include "base/util.h"
#include "model/rope.h"

#include <infer/model.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { MAX_LAYERS = 1024, MAX_WIDTH = 1 << 20, MAX_HEADS = 1024, MAX_EXPERTS = 4096, MAX_KEY = 256 };

/* What the keys say. Zero stands for an absent one. */
struct settings {
    struct config config;
    uint32_t expert_width;
    float linear_scale;
    float yarn_attn_factor, yarn_ext_factor;
    struct text scaling;
    bool causal;
    bool finetuned;
    float layer_norm_epsilon;
};

enum field_kind { FIELD_UINT, FIELD_FLOAT, FIELD_SIGNED_FLOAT, FIELD_BOOL, FIELD_TEXT };

struct field {
    const char *key; /* after the architecture's name */
    size_t offset;
    enum field_kind kind;
    bool required;
    uint32_t min, max;
};

#define AT(member) offsetof(struct settings, member)

static const struct field fields[] = {
    {"context_length", AT(config.context), FIELD_UINT, true, 1, UINT32_MAX},
    {"embedding_length", AT(config.width), FIELD_UINT, true, 1, MAX_WIDTH},
    {"block_count", AT(config.layers), FIELD_UINT, true, 1, MAX_LAYERS},
    {"feed_forward_length", AT(config.ffn_width), FIELD_UINT, true, 0, MAX_WIDTH},
    {"expert_count", AT(config.experts), FIELD_UINT, false, 0, MAX_EXPERTS},
    {"expert_used_count", AT(config.experts_used), FIELD_UINT, false, 0, INFER_MAX_TOP_K},
    {"expert_feed_forward_length", AT(expert_width), FIELD_UINT, false, 0, MAX_WIDTH},
    {"attention.head_count", AT(config.heads), FIELD_UINT, true, 1, MAX_HEADS},
    {"attention.head_count_kv", AT(config.kv_heads), FIELD_UINT, false, 1, MAX_HEADS},
    {"attention.key_length", AT(config.key_size), FIELD_UINT, false, 1, MAX_WIDTH},
    {"attention.value_length", AT(config.value_size), FIELD_UINT, false, 1, MAX_WIDTH},
    {"attention.sliding_window", AT(config.window), FIELD_UINT, false, 0, INT32_MAX},
    {"attention.layer_norm_rms_epsilon", AT(config.epsilon), FIELD_FLOAT, true, 0, 0},
    {"attention.causal", AT(causal), FIELD_BOOL, false, 0, 0},
    {"rope.dimension_count", AT(config.rope.dims), FIELD_UINT, false, 2, MAX_WIDTH},
    {"rope.freq_base", AT(config.rope.base), FIELD_FLOAT, false, 0, 0},
    {"rope.scale_linear", AT(linear_scale), FIELD_FLOAT, false, 0, 0},
    {"rope.scaling.type", AT(scaling), FIELD_TEXT, false, 0, 0},
    {"rope.scaling.factor", AT(config.rope.factor), FIELD_FLOAT, false, 0, 0},
    {"rope.scaling.attn_factor", AT(config.rope.magnitude), FIELD_FLOAT, false, 0, 0},
    {"rope.scaling.original_context_length", AT(config.rope.original_context), FIELD_UINT, false, 0, UINT32_MAX},
    {"rope.scaling.yarn_beta_fast", AT(config.rope.beta_fast), FIELD_FLOAT, false, 0, 0},
    {"rope.scaling.yarn_beta_slow", AT(config.rope.beta_slow), FIELD_FLOAT, false, 0, 0},
    {"rope.scaling.yarn_attn_factor", AT(yarn_attn_factor), FIELD_SIGNED_FLOAT, false, 0, 0},
    {"rope.scaling.yarn_ext_factor", AT(yarn_ext_factor), FIELD_SIGNED_FLOAT, false, 0, 0},
    /* Files have these two, which bear on nothing that we compute. */
    {"rope.scaling.finetuned", AT(finetuned), FIELD_BOOL, false, 0, 0},
    {"attention.layer_norm_epsilon", AT(layer_norm_epsilon), FIELD_FLOAT, false, 0, 0},
};

/* A key of these groups changes the arithmetic, so one that we do not know must not be ignored. */
static const char *const strict_groups[] = {"rope.", "attention.", "expert_weights_", "expert_gating_"};

static const char *const scaling_names[] = {
    [ROPE_SCALING_NONE] = "none",
    [ROPE_SCALING_LINEAR] = "linear",
    [ROPE_SCALING_YARN] = "yarn",
    [ROPE_SCALING_LONG] = "longrope",
};

static infer_status read_field(const struct gguf *gguf, struct text architecture, const struct field *field,
                               struct settings *settings)
{
    char key[MAX_KEY];
    snprintf(key, sizeof key, "%s.%s", SHOW(architecture), field->key);
    if (field->required && !gguf_find_key(gguf, key))
        return FAIL(INFER_ERROR_FORMAT, "key '%s' is missing", key);
    void *value = (char *)settings + field->offset;
    switch (field->kind) {
    case FIELD_UINT:
        return gguf_get_uint(gguf, key, field->min, field->max, value);
    case FIELD_FLOAT:
    case FIELD_SIGNED_FLOAT:
        return gguf_get_float(gguf, key, field->kind == FIELD_SIGNED_FLOAT, value);
    case FIELD_BOOL:
        return gguf_get_bool(gguf, key, value);
    default:
        return gguf_get_text(gguf, key, value);
    }
}

static bool strip_prefix(struct text *text, struct text prefix)
{
    if (text->size < prefix.size || memcmp(text->data, prefix.data, prefix.size) != 0)
        return false;
    *text = (struct text){text->data + prefix.size, text->size - prefix.size};
    return true;
}

static bool would_be_ignored(struct text key, struct text architecture)
{
    if (!strip_prefix(&key, architecture) || !strip_prefix(&key, text_of(".")))
        return false;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (text_is(key, fields[i].key))
            return false;
    for (size_t i = 0; i < COUNT_OF(strict_groups); i++)
        if (strip_prefix(&key, text_of(strict_groups[i])))
            return true;
    return false;
}

static infer_status read_settings(const struct gguf *gguf, struct text architecture, struct settings *settings)
{
    *settings = (struct settings){
        .config.rope = {.base = 10000, .magnitude = 1, .beta_fast = 32, .beta_slow = 1},
        .yarn_attn_factor = -1,
        .yarn_ext_factor = -1,
        .scaling = text_of("linear"),
        .causal = true,
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        TRY(read_field(gguf, architecture, &fields[i], settings));
    for (size_t i = 0; i < gguf->key_count; i++)
        if (would_be_ignored(gguf->keys[i].name, architecture))
            return FAIL(INFER_ERROR_UNSUPPORTED, "key '%s' asks for something that is not supported",
                        SHOW(gguf->keys[i].name));
    return INFER_OK;
}

static infer_status settle_attention(struct settings *settings)
{
    struct config *config = &settings->config;
    if (!settings->causal)
        return FAIL(INFER_ERROR_UNSUPPORTED, "attention.causal is false, and only causal models are supported");
    if (!config->kv_heads)
        config->kv_heads = config->heads;
    if (!config->key_size)
        config->key_size = config->width / config->heads;
    if (!config->value_size)
        config->value_size = config->width / config->heads;
    if (config->heads % config->kv_heads)
        return FAIL(INFER_ERROR_FORMAT, "%" PRIu32 " KV heads do not divide %" PRIu32 " heads", config->kv_heads,
                    config->heads);
    if (!config->key_size || !config->value_size || config->key_size % 2 ||
        MAX(config->key_size, config->value_size) > INFER_MAX_HEAD_SIZE)
        return FAIL(INFER_ERROR_UNSUPPORTED,
                    "heads have keys of %" PRIu32 " and values of %" PRIu32
                    "; both must be from 1 to %d, and keys even",
                    config->key_size, config->value_size, INFER_MAX_HEAD_SIZE);
    return INFER_OK;
}

static infer_status settle_rope(struct settings *settings)
{
    struct rope_config *rope = &settings->config.rope;
    if (!rope->dims)
        rope->dims = settings->config.key_size;
    if (!rope->original_context)
        rope->original_context = settings->config.context;
    if (rope->factor == 0)
        rope->factor = settings->linear_scale == 0 ? 1 : settings->linear_scale;
    if (rope->dims % 2 || rope->dims > settings->config.key_size)
        return FAIL(INFER_ERROR_FORMAT, "rope.dimension_count is %" PRIu32 ", and must be even and at most %" PRIu32,
                    rope->dims, settings->config.key_size);
    if (rope->base <= 1)
        return FAIL(INFER_ERROR_FORMAT, "rope.freq_base is %g, and must be above 1", rope->base);
    for (size_t i = 0; i < COUNT_OF(scaling_names); i++) {
        rope->scaling = i;
        if (text_is(settings->scaling, scaling_names[i]))
            return INFER_OK;
    }
    return FAIL(INFER_ERROR_UNSUPPORTED, "RoPE scaling '%s' is not supported", SHOW(settings->scaling));
}

/* llama.cpp reads neither key for our architectures, and we give its logits. The first is ambiguous too: converters
 * store there both a magnitude and a factor on it. Most files only repeat the default; a negative value means unset. */
static void warn_of_yarn_factors(const struct settings *settings)
{
    const struct rope_config *rope = &settings->config.rope;
    float attn = settings->yarn_attn_factor, ext = settings->yarn_ext_factor;
    if (rope->scaling != ROPE_SCALING_YARN)
        return;
    if (attn >= 0 && attn != 1 && fabsf(attn - yarn_magnitude(rope)) > 1e-3F)
        log_message(INFER_LOG_WARNING, "rope.scaling.yarn_attn_factor is %g, and has no effect, as in llama.cpp", attn);
    if (ext >= 0 && ext != 1)
        log_message(INFER_LOG_WARNING, "rope.scaling.yarn_ext_factor is %g, and has no effect, as in llama.cpp", ext);
}

static infer_status settle_feed_forward(struct settings *settings)
{
    struct config *config = &settings->config;
    if (config->experts_used > config->experts || (config->experts && !config->experts_used))
        return FAIL(INFER_ERROR_FORMAT, "expert_used_count is %" PRIu32 ", but expert_count is %" PRIu32,
                    config->experts_used, config->experts);
    if (config->experts && settings->expert_width)
        config->ffn_width = settings->expert_width;
    return config->ffn_width ? INFER_OK : FAIL(INFER_ERROR_FORMAT, "feed_forward_length is 0");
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

infer_status config_read(const struct files *files, struct config *config)
{
    struct text name = {0};
    TRY(gguf_get_text(files->parts, "general.architecture", &name));
    if (!name.data)
        return FAIL(INFER_ERROR_FORMAT, "key 'general.architecture' is missing");
    TRY(architecture_check(name));

    struct settings settings;
    TRY(read_settings(files->parts, name, &settings));
    TRY(settle_attention(&settings));
    TRY(settle_rope(&settings));
    warn_of_yarn_factors(&settings);
    TRY(settle_feed_forward(&settings));
    *config = settings.config;
    TRY(architecture_find(name, config->experts > 0, &config->architecture));
    return read_vocabulary(files, config);
}
