/* Builds the pipelines that infer-run and infer-serve may need for some models, and runs nothing.
 *
 *   prepare-models MODEL... */
#include "base/util.h"
#include "model/batch.h"

#include <stdio.h>
#include <stdlib.h>

enum { TOKENS = 512, SEQUENCES = 64 };

static void check(infer_status status)
{
    if (status != INFER_OK) {
        fprintf(stderr, "prepare-models: %s\n", infer_last_error());
        exit(1);
    }
}

static void prepare_sequence(infer_model *model, infer_type cache_type, uint32_t capacity)
{
    infer_sequence_options options = {sizeof options, capacity, TOKENS, .cache_type = cache_type};
    infer_sequence *sequence;
    check(infer_sequence_create(model, &options, &sequence));
    for (size_t tokens = TOKENS; tokens > 0; tokens /= 2)
        check(infer_sequence_prepare(sequence, tokens, INFER_LOGITS_LAST));
    infer_sequence_free(sequence);
}

static void prepare_batches(infer_model *model, infer_type cache_type, uint32_t capacity)
{
    struct batcher_options options = {capacity / PAGE_TOKENS, TOKENS, SEQUENCES, capacity, .cache_type = cache_type};
    struct batcher *batcher;
    check(batcher_create(model, &options, &batcher));
    check(batcher_prepare(batcher));
    batcher_free(batcher);
}

int main(int argc, char **argv)
{
    static const infer_type cache_types[] = {INFER_TYPE_F16, INFER_TYPE_Q8_0};
    static const uint32_t capacities[] = {4096, 32768}; /* attention is divided otherwise over a long cache */
    infer_device_options options = INFER_DEVICE_OPTIONS_INIT;
    options.backend = INFER_BACKEND_VULKAN;
    infer_device *device;
    check(infer_device_open(&options, &device));
    for (int i = 1; i < argc; i++) {
        fprintf(stderr, "model %s\n", argv[i]);
        infer_model *model;
        check(infer_model_load(device, argv[i], NULL, &model));
        for (size_t t = 0; t < COUNT_OF(cache_types); t++)
            for (size_t c = 0; c < COUNT_OF(capacities); c++) {
                prepare_sequence(model, cache_types[t], capacities[c]);
                prepare_batches(model, cache_types[t], capacities[c]);
            }
        infer_model_free(model);
    }
    infer_device_close(device);
    return 0;
}
