#include "model/cache.h"

#include "base/error.h"
#include "base/util.h"
#include "model/batch.h"
#include "model/rope.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct cache_layout cache_layout(const struct cache *cache, const struct config *config,
                                 const struct layer_config *layer, enum cache_part part)
{
    const struct recurrent_config *recurrent = &config->recurrent;
    const int64_t row[CACHE_PARTS] = {
        [CACHE_KEYS] = (int64_t)layer->kv_heads * layer->key_size,
        [CACHE_VALUES] = config->values_are_latent ? 0 : (int64_t)layer->kv_heads * layer->value_size,
        [CACHE_TAIL] = recurrent_channels(recurrent) * (recurrent->taps - 1),
        [CACHE_STATE] = (int64_t)recurrent->inner_width * recurrent->head_size,
    };
    bool is_state = part >= CACHE_TAIL;
    if (layer->borrows_cache || is_state != (layer->kind == LAYER_RECURRENT) || !row[part])
        return (struct cache_layout){0};
    if (is_state)
        return (struct cache_layout){INFER_TYPE_F32, INFER_SHAPE(row[part], cache->slots)};
    bool in_ring = cache->ring && layer->kind == LAYER_SLIDING;
    return (struct cache_layout){cache->type,
                                 INFER_SHAPE(row[part], in_ring ? cache->slots * cache->ring : cache->capacity)};
}

/* A ring holds the window of a run's first token, and the run. It gives up old positions, so it is used only where it
 * saves memory. A model whose every layer slides keeps them all: its sequences can be cut anywhere. */
static uint32_t ring_rows(const struct cache *cache, const struct config *config)
{
    uint32_t sliding = 0;
    for (uint32_t i = 0; i < config->layers; i++)
        sliding += config->layer[i].kind == LAYER_SLIDING;
    uint64_t rows = round_up((uint64_t)config->window + cache->batch, PAGE_TOKENS);
    bool saves = rows < cache->longest && rows * cache->slots < cache->capacity;
    return saves && sliding && sliding < config->layers ? (uint32_t)rows : 0;
}

static uint64_t count_bytes(const struct cache *cache, const struct config *config)
{
    uint64_t bytes = 0;
    for (const struct layer_config *layer = config->layer; layer < config->layer + config->layers; layer++)
        for (enum cache_part part = 0; part < CACHE_PARTS; part++) {
            struct cache_layout layout = cache_layout(cache, config, layer, part);
            bytes += layout.shape.ne[0] ? infer_type_bytes(layout.type, layout.shape.ne[0]) * layout.shape.ne[1] : 0;
        }
    return bytes;
}

static infer_status check_type(const struct config *config, infer_type type)
{
    const char *name = infer_type_name(type);
    if (type != INFER_TYPE_F16 && type != INFER_TYPE_Q8_0)
        return FAIL(INFER_ERROR_UNSUPPORTED, "the KV cache's type is %s, and must be f16 or q8_0",
                    name ? name : "unknown");
    for (const struct layer_config *layer = config->layer; layer < config->layer + config->layers; layer++)
        if (!infer_type_bytes(type, layer->key_size) || !infer_type_bytes(type, layer->value_size))
            return FAIL(INFER_ERROR_UNSUPPORTED,
                        "a %s cache needs heads of a multiple of 32 elements, but keys have %" PRIu32
                        " and values %" PRIu32,
                        name, layer->key_size, layer->value_size);
    return INFER_OK;
}

uint64_t cache_token_bytes(const infer_model *model, infer_type cache_type)
{
    bool fits = check_type(&model->config, cache_type) == INFER_OK;
    return fits ? count_bytes(&(struct cache){cache_type, .capacity = 1}, &model->config) : 0;
}

uint64_t cache_slot_bytes(const infer_model *model)
{
    return count_bytes(&(struct cache){INFER_TYPE_F16, .slots = 1}, &model->config);
}

static infer_status create_rope(struct cache *cache, const infer_model *model, const struct layer_config *layer,
                                enum processor processor)
{
    struct cached_rope *cached = &cache->ropes[layer->kind];
    struct rope rope = rope_for_context(&model->config.rope[layer->kind], &model->weights, cache->longest);
    cached->options = rope.options;
    infer_buffer **buffer = &cached->divisors[processor];
    if (*buffer || !rope.divisors_name)
        return INFER_OK;
    int32_t pairs = rope.options.dims / 2;
    TRY(infer_buffer_create(model->devices[processor], rope.divisors_name, INFER_TYPE_F32, INFER_SHAPE(pairs), buffer));
    return infer_buffer_write(*buffer, 0, rope.divisors, pairs * sizeof *rope.divisors);
}

static infer_status create_layer(struct cache *cache, const infer_model *model, uint32_t index)
{
    static const char *const names[CACHE_PARTS] = {"cache_k", "cache_v", "cache_tail", "cache_state"};
    const struct layer_config *layer = &model->config.layer[index];
    enum processor processor = model_processor(model, index);
    for (enum cache_part part = 0; part < CACHE_PARTS; part++) {
        struct cache_layout layout = cache_layout(cache, &model->config, layer, part);
        char name[INFER_MAX_NAME];
        snprintf(name, sizeof name, "blk.%" PRIu32 ".%s", index, names[part]);
        if (layout.shape.ne[0])
            TRY(infer_buffer_create(model->devices[processor], name, layout.type, layout.shape,
                                    &cache->layers[index][part]));
    }
    return layer->kind == LAYER_RECURRENT ? INFER_OK : create_rope(cache, model, layer, processor);
}

infer_status cache_create(struct cache *cache, const infer_model *model)
{
    const struct config *config = &model->config;
    TRY(check_type(config, cache->type));
    cache->ring = ring_rows(cache, config);
    cache->bytes = count_bytes(cache, config);
    cache->layers = calloc(config->layers, sizeof *cache->layers);
    if (!cache->layers)
        return FAIL_NO_MEMORY();

    infer_status status = INFER_OK;
    while (status == INFER_OK && cache->layer_count < config->layers)
        status = create_layer(cache, model, cache->layer_count++);
    if (status == INFER_OK)
        return INFER_OK;
    return FAIL(status, "the KV cache needs %.1f MiB for a context of %" PRIu32 " tokens; try a shorter context%s (%s)",
                mebibytes(cache->bytes), cache->capacity, model->devices[ON_GPU] ? " or fewer GPU layers" : "",
                infer_last_error());
}

void cache_release(struct cache *cache)
{
    for (uint32_t i = 0; i < cache->layer_count; i++)
        for (enum cache_part part = 0; part < CACHE_PARTS; part++)
            infer_buffer_free(cache->layers[i][part]);
    for (enum layer_kind kind = 0; kind < ATTENTION_KINDS; kind++)
        for (enum processor processor = 0; processor < PROCESSORS; processor++)
            infer_buffer_free(cache->ropes[kind].divisors[processor]);
    free(cache->layers);
}
