#include "model/model.h"

#include "base/error.h"
#include "base/util.h"
#include "model/architectures/architecture.h"
#include "model/rope.h"

#include <inttypes.h>
#include <stdlib.h>

/* By general.file_type. */
static const char *const file_types[] = {
    [0] = "F32",     [1] = "F16",     [2] = "Q4_0",     [3] = "Q4_1",    [7] = "Q8_0",       [8] = "Q5_0",
    [9] = "Q5_1",    [10] = "Q2_K",   [11] = "Q3_K_S",  [12] = "Q3_K_M", [13] = "Q3_K_L",    [14] = "Q4_K_S",
    [15] = "Q4_K_M", [16] = "Q5_K_S", [17] = "Q5_K_M",  [18] = "Q6_K",   [19] = "IQ2_XXS",   [20] = "IQ2_XS",
    [21] = "Q2_K_S", [22] = "IQ3_XS", [23] = "IQ3_XXS", [25] = "IQ4_NL", [26] = "IQ3_S",     [27] = "IQ3_M",
    [28] = "IQ2_S",  [29] = "IQ2_M",  [30] = "IQ4_XS",  [32] = "BF16",   [38] = "MXFP4_MOE",
};

static infer_status read_names(infer_model *model, const char *path)
{
    struct text name = text_of(basename(path));
    TRY(gguf_get_text(model->files.parts, "general.name", &name));
    model->name = text_show(name);

    uint32_t type = UINT32_MAX;
    TRY(gguf_get_uint(model->files.parts, "general.file_type", 0, UINT32_MAX, &type));
    model->file_type = type < COUNT_OF(file_types) && file_types[type] ? file_types[type] : "unknown";
    return INFER_OK;
}

static infer_status choose_devices(infer_model *model, infer_device *device, int32_t gpu_layers)
{
    infer_device_info info = INFER_DEVICE_INFO_INIT;
    TRY(infer_device_get_info(device, &info));
    uint32_t layers = model->config.layers;
    if (info.backend == INFER_BACKEND_CPU) {
        model->devices[ON_CPU] = device;
        model->cpu_layers = layers;
        return INFER_OK;
    }
    model->cpu_layers = gpu_layers < 0 ? 0 : layers - MIN((uint32_t)gpu_layers, layers);
    if (model->cpu_layers < layers)
        model->devices[ON_GPU] = device;
    if (model->cpu_layers > 0) {
        infer_device_options options = INFER_DEVICE_OPTIONS_INIT;
        options.backend = INFER_BACKEND_CPU;
        TRY(infer_device_open(&options, &model->own_cpu));
        model->devices[ON_CPU] = model->own_cpu;
    }
    return INFER_OK;
}

static infer_status load(infer_model *model, infer_device *device, const char *path, const infer_model_options *options)
{
    TRY(files_open(&model->files, path));
    TRY(read_names(model, path));
    TRY(config_read(&model->files, &model->config));
    TRY(weights_list(&model->files, &model->weights));
    TRY(choose_devices(model, device, options->gpu_layers));
    TRY(forward_survey(model));
    TRY(rope_check(&model->config.rope[LAYER_FULL], &model->weights));
    TRY(weights_refuse_unknown(&model->weights, &model->config));
    return weights_load(model, options);
}

infer_status infer_model_load(infer_device *device, const char *path, const infer_model_options *options,
                              infer_model **model)
{
    if (!device || !path || !model)
        return FAIL(INFER_ERROR_ARGUMENT, "loading a model needs a device, a path and a place for the result");
    *model = NULL;
    infer_model_options chosen = INFER_MODEL_OPTIONS_INIT;
    TRY(sized_read(&chosen, sizeof chosen, options));

    infer_model *loaded = calloc(1, sizeof *loaded);
    if (!loaded)
        return FAIL_NO_MEMORY();
    atomic_init(&loaded->references, 1);
    infer_status status = file_blame(path, load(loaded, device, path, &chosen));
    if (status == INFER_OK)
        *model = loaded;
    else
        infer_model_free(loaded);
    return status;
}

void infer_model_free(infer_model *model)
{
    if (!model || atomic_fetch_sub(&model->references, 1) > 1)
        return;
    weights_release(&model->weights);
    infer_device_close(model->own_cpu);
    files_close(&model->files);
    free(model);
}

infer_status infer_model_get_info(const infer_model *model, infer_model_info *info)
{
    if (!model)
        return FAIL(INFER_ERROR_ARGUMENT, "the model is NULL");
    infer_model_info ours = {
        .size = sizeof ours,
        .name = model->name.string,
        .architecture = model->config.architecture->name,
        .file_type = model->file_type,
        .vocabulary = model->config.vocabulary,
        .layers = model->config.layers,
        .gpu_layers = model->config.layers - model->cpu_layers,
        .trained_context = model->config.context,
    };
    for (size_t part = 0; part < model->files.count; part++) {
        const struct gguf *gguf = &model->files.parts[part];
        for (size_t i = 0; i < gguf->tensor_count; i++) {
            const uint64_t *ne = gguf->tensors[i].ne;
            ours.parameters += ne[0] * ne[1] * ne[2] * ne[3];
            ours.weight_bytes += gguf->tensors[i].size;
        }
    }
    return sized_write(info, &ours, sizeof ours);
}

infer_status model_create_context(const infer_model *model, const infer_context_options *options,
                                  infer_context **context)
{
    infer_context_options ours = INFER_CONTEXT_OPTIONS_INIT;
    TRY(sized_read(&ours, sizeof ours, options));
    if (!ours.model)
        ours.model = model->name.string;
    return infer_context_create(model_main_device(model), &ours, context);
}

infer_status model_check_tokens(const infer_model *model, const infer_token *tokens, size_t count)
{
    if (!tokens)
        return FAIL(INFER_ERROR_ARGUMENT, "the tokens are NULL");
    uint32_t vocabulary = model->config.vocabulary;
    for (size_t i = 0; i < count; i++)
        if ((uint32_t)tokens[i] >= vocabulary)
            return FAIL(INFER_ERROR_ARGUMENT, "token id %" PRId32 " is outside the vocabulary, which has %" PRIu32,
                        tokens[i], vocabulary);
    return INFER_OK;
}

infer_status explain_batch_failure(infer_status status, uint32_t tokens)
{
    if (status != INFER_ERROR_MEMORY)
        return status;
    return FAIL(status,
                "no memory is left to compute a batch of %" PRIu32 "; "
                "try a smaller batch, a shorter context or fewer GPU layers (%s)",
                tokens, infer_last_error());
}
