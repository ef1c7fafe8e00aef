#include "model/keys.h"

#include "base/error.h"
#include "base/util.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_KEY = 256 };

/* A key of these groups changes the arithmetic, so one that we do not know must not be ignored. */
static const char *const strict_groups[] = {"rope.",          "attention.",    "ssm.",        "expert_weights_",
                                            "expert_gating_", "expert_group_", "final_logit_"};

static infer_status read_each_layer(const struct gguf_key *found, const struct key *key, struct config *config)
{
    if (found->is_array && found->count != config->layers)
        return FAIL(INFER_ERROR_FORMAT, "%s has %zu elements, but there are %" PRIu32 " layers", SHOW(found->name),
                    found->count, config->layers);
    for (uint32_t i = 0; i < config->layers; i++)
        TRY(gguf_uint_at(found, found->is_array ? i : 0, key->min, key->max,
                         (uint32_t *)((char *)&config->layer[i] + key->offset)));
    return INFER_OK;
}

static infer_status read_pattern(const struct gguf *gguf, const char *name, const struct gguf_key *found,
                                 struct config *config)
{
    if (!found->is_array)
        return gguf_get_uint(gguf, name, 1, MAX_LAYERS, &config->period);
    config->has_pattern = true;
    return read_each_layer(found, &(struct key){name, AT_LAYER(kind), LAYER_FULL, LAYER_SLIDING, false}, config);
}

static infer_status read_key(const struct gguf *gguf, const char *architecture, const struct key *key,
                             struct config *config)
{
    char name[MAX_KEY];
    snprintf(name, sizeof name, "%s.%s", architecture, key->name);
    const struct gguf_key *found = gguf_find_key(gguf, name);
    if (!found)
        return key->required ? FAIL(INFER_ERROR_FORMAT, "key '%s' is missing", name) : INFER_OK;
    void *value = (char *)config + key->offset;
    switch (key->kind) {
    case KEY_UINT:
        return gguf_get_uint(gguf, name, key->min, key->max, value);
    case KEY_FLOAT:
    case KEY_SIGNED_FLOAT:
        return gguf_get_float(gguf, name, key->kind == KEY_SIGNED_FLOAT, value);
    case KEY_BOOL:
        return gguf_get_bool(gguf, name, value);
    case KEY_TEXT:
        return gguf_get_text(gguf, name, value);
    case KEY_EACH_LAYER:
        return read_each_layer(found, key, config);
    case KEY_PATTERN:
        return read_pattern(gguf, name, found, config);
    default:
        return INFER_OK;
    }
}

static bool is_listed(struct text name, const struct key *table)
{
    while (table && table->name && !text_is(name, table->name))
        table++;
    return table && table->name;
}

static bool is_strict(struct text name)
{
    for (size_t i = 0; i < COUNT_OF(strict_groups); i++)
        if (text_strip(&name, strict_groups[i]))
            return true;
    return false;
}

infer_status keys_read(const struct gguf *gguf, const char *architecture, const struct key *common,
                       const struct key *own, struct config *config)
{
    for (const struct key *key = common; key->name; key++)
        TRY(read_key(gguf, architecture, key, config));
    for (const struct key *key = own; key && key->name; key++)
        TRY(read_key(gguf, architecture, key, config));
    for (size_t i = 0; i < gguf->key_count; i++) {
        struct text name = gguf->keys[i].name;
        if (text_strip(&name, architecture) && text_strip(&name, ".") && is_strict(name) && !is_listed(name, common) &&
            !is_listed(name, own))
            return FAIL(INFER_ERROR_UNSUPPORTED, "key '%s' asks for something that is not supported",
                        SHOW(gguf->keys[i].name));
    }
    return INFER_OK;
}
