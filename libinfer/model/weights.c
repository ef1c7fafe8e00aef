#include "model/weights.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdlib.h>

/* A tensor, and where it goes. */
struct placement {
    const struct gguf_tensor *tensor;
    infer_device *device;
    infer_buffer **buffer;
};

struct placements {
    struct placement *items;
    size_t count;
    uint64_t bytes;
    uint64_t gpu_bytes;
};

static void place(struct placements *list, const infer_model *model, struct placement placement)
{
    if (!placement.tensor)
        return;
    list->items[list->count++] = placement;
    list->bytes += placement.tensor->size;
    if (placement.device == model->gpu)
        list->gpu_bytes += placement.tensor->size;
}

static void place_all(struct placements *list, infer_model *model)
{
    const struct gguf_tensor *const *shared = model->layout.shared.of;
    infer_buffer **buffers = model->shared.of;
    infer_device *first = model_layer_device(model, 0), *last = model_main_device(model);

    place(list, model, (struct placement){shared[ROLE_EMBEDDING], first, &buffers[ROLE_EMBEDDING]});
    for (uint32_t i = 0; i < model->config.layers; i++)
        for (enum role role = FIRST_LAYER_ROLE; role < ROLE_COUNT; role++)
            place(list, model,
                  (struct placement){model->layout.layers[i].of[role], model_layer_device(model, i),
                                     &model->layers[i].of[role]});
    place(list, model, (struct placement){shared[ROLE_OUTPUT_NORM], last, &buffers[ROLE_OUTPUT_NORM]});

    /* A tied table needs a second buffer only when the two ends of the model are on different devices. */
    const struct gguf_tensor *output = shared[ROLE_OUTPUT];
    if (!output && first != last)
        output = shared[ROLE_EMBEDDING];
    place(list, model, (struct placement){output, last, &buffers[ROLE_OUTPUT]});
}

static infer_status load_tensor(const infer_model *model, const struct placement *placement)
{
    const struct gguf_tensor *tensor = placement->tensor;
    struct shown name = text_show(tensor->name);
    infer_shape shape = INFER_SHAPE((int64_t)tensor->ne[0], (int64_t)tensor->ne[1], (int64_t)tensor->ne[2]);
    file_fetch(tensor); /* also on the CPU, so that the first run is not billed for the disk */
    if (placement->device == model->cpu)
        return infer_buffer_wrap(model->cpu, name.string, tensor->type, shape, tensor->data, placement->buffer);

    TRY(infer_buffer_create(model->gpu, name.string, tensor->type, shape, placement->buffer));
    TRY(infer_buffer_write(*placement->buffer, 0, tensor->data, tensor->size));
    file_forget(tensor);
    return INFER_OK;
}

static infer_status explain(const infer_model *model, const struct placements *list, const struct placement *failed,
                            infer_status status)
{
    if (status != INFER_ERROR_MEMORY || failed->device != model->gpu)
        return FAIL(status, "tensor '%s': %s", SHOW(failed->tensor->name), infer_last_error());
    return FAIL(status,
                "the weights need %.1f MiB of device memory for %" PRIu32 " layers; "
                "try fewer GPU layers or a smaller weight type (%s)",
                mebibytes(list->gpu_bytes), model->config.layers - model->cpu_layers, infer_last_error());
}

static infer_status load_all(const infer_model *model, const struct placements *list,
                             const infer_model_options *options)
{
    uint64_t done = 0;
    for (const struct placement *item = list->items; item < list->items + list->count; item++) {
        infer_status status = load_tensor(model, item);
        if (status != INFER_OK)
            return explain(model, list, item, status);
        done += item->tensor->size;
        if (options->progress && !options->progress(options->progress_user, done, list->bytes))
            return FAIL(INFER_ERROR_CANCELLED, "the progress callback stopped the load");
    }
    return INFER_OK;
}

infer_status weights_load(infer_model *model, const infer_model_options *options)
{
    model->layers = calloc(model->config.layers, sizeof *model->layers);
    if (!model->layers)
        return FAIL_NO_MEMORY();
    struct placements list = {.items = calloc(((size_t)model->config.layers + 1) * ROLE_COUNT, sizeof *list.items)};
    if (!list.items)
        return FAIL_NO_MEMORY();
    place_all(&list, model);
    infer_status status = load_all(model, &list, options);
    free(list.items);
    return status;
}

static void release_set(struct buffer_set *set)
{
    for (enum role role = 0; role < ROLE_COUNT; role++)
        infer_buffer_free(set->of[role]);
}

void weights_release(infer_model *model)
{
    release_set(&model->shared);
    for (uint32_t i = 0; model->layers && i < model->config.layers; i++)
        release_set(&model->layers[i]);
    free(model->layers);
}
