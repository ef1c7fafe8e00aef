#include "model/cache.h"

#include "base/error.h"
#include "model/batch.h"
#include "model/rope.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static infer_status create_divisors(infer_device *device, const struct rope *rope, infer_buffer **buffer)
{
    if (!device || !rope->divisors_name)
        return INFER_OK;
    int32_t pairs = rope->options.dims / 2;
    TRY(infer_buffer_create(device, rope->divisors_name, INFER_TYPE_F32, INFER_SHAPE(pairs), buffer));
    return infer_buffer_write(*buffer, 0, rope->divisors, pairs * sizeof *rope->divisors);
}

static infer_status create_layer(struct cache *cache, const infer_model *model, uint32_t index)
{
    const struct config *config = &model->config;
    struct layer_cache *layer = &cache->layers[index];
    infer_device *device = model_layer_device(model, index);
    layer->divisors = device == model->cpu ? cache->cpu_divisors : cache->gpu_divisors;

    char name[INFER_MAX_NAME];
    snprintf(name, sizeof name, "blk.%" PRIu32 ".cache_k", index);
    infer_shape shape = INFER_SHAPE((int64_t)config->kv_heads * config->key_size, cache->capacity);
    TRY(infer_buffer_create(device, name, cache->type, shape, &layer->keys));
    snprintf(name, sizeof name, "blk.%" PRIu32 ".cache_v", index);
    shape.ne[0] = (int64_t)config->kv_heads * config->value_size;
    return infer_buffer_create(device, name, cache->type, shape, &layer->values);
}

static infer_status create_buffers(struct cache *cache, const infer_model *model)
{
    struct rope rope = rope_for_context(&model->config, &model->layout.shared, cache->longest);
    cache->rope = rope.options;
    TRY(create_divisors(model->cpu, &rope, &cache->cpu_divisors));
    TRY(create_divisors(model->gpu, &rope, &cache->gpu_divisors));
    for (uint32_t i = 0; i < cache->layer_count; i++)
        TRY(create_layer(cache, model, i));
    return INFER_OK;
}

uint64_t cache_token_bytes(const infer_model *model, infer_type cache_type)
{
    const struct config *config = &model->config;
    size_t key = infer_type_bytes(cache_type, config->key_size);
    size_t value = infer_type_bytes(cache_type, config->value_size);
    return key && value ? (uint64_t)config->layers * config->kv_heads * (key + value) : 0;
}

static infer_status check_type(const infer_model *model, infer_type type)
{
    const char *name = infer_type_name(type);
    if (type != INFER_TYPE_F16 && type != INFER_TYPE_Q8_0)
        return FAIL(INFER_ERROR_UNSUPPORTED, "the KV cache's type is %s, and must be f16 or q8_0",
                    name ? name : "unknown");
    if (!cache_token_bytes(model, type))
        return FAIL(INFER_ERROR_UNSUPPORTED,
                    "a %s cache needs heads of a multiple of 32 elements, but keys have %" PRIu32
                    " and values %" PRIu32,
                    name, model->config.key_size, model->config.value_size);
    return INFER_OK;
}

infer_status cache_create(struct cache *cache, const infer_model *model, infer_type type, uint32_t capacity,
                          uint32_t longest)
{
    const struct config *config = &model->config;
    *cache = (struct cache){0};
    TRY(check_type(model, type));
    *cache = (struct cache){
        .type = type,
        .capacity = capacity,
        .longest = longest,
        .bytes = cache_token_bytes(model, type) * capacity,
        .layers = calloc(config->layers, sizeof *cache->layers),
    };
    if (!cache->layers)
        return FAIL_NO_MEMORY();
    cache->layer_count = config->layers;

    infer_status status = create_buffers(cache, model);
    if (status == INFER_OK)
        return INFER_OK;
    return FAIL(status, "the KV cache needs %.1f MiB for a context of %" PRIu32 " tokens; try a shorter context%s (%s)",
                mebibytes(cache->bytes), capacity, model->gpu ? " or fewer GPU layers" : "", infer_last_error());
}

void cache_release(struct cache *cache)
{
    for (uint32_t i = 0; i < cache->layer_count; i++) {
        infer_buffer_free(cache->layers[i].keys);
        infer_buffer_free(cache->layers[i].values);
    }
    infer_buffer_free(cache->cpu_divisors);
    infer_buffer_free(cache->gpu_divisors);
    free(cache->layers);
}
