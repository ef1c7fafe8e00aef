#include "model/weights.h"

#include "base/error.h"
#include "model/architectures/architecture.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static int compare_weights(const void *left, const void *right)
{
    return text_compare(((const struct weight *)left)->tensor->name, ((const struct weight *)right)->tensor->name);
}

infer_status weights_list(const struct files *files, struct weights *weights)
{
    size_t count = 0;
    for (size_t part = 0; part < files->count; part++)
        count += files->parts[part].tensor_count;
    weights->items = calloc(count + 1, sizeof *weights->items);
    if (!weights->items)
        return FAIL_NO_MEMORY();
    for (size_t part = 0; part < files->count; part++)
        for (size_t i = 0; i < files->parts[part].tensor_count; i++)
            weights->items[weights->count++].tensor = &files->parts[part].tensors[i];
    qsort(weights->items, count, sizeof *weights->items, compare_weights);
    for (size_t i = 1; i < count; i++)
        if (compare_weights(&weights->items[i - 1], &weights->items[i]) == 0)
            return FAIL(INFER_ERROR_FORMAT, "tensor '%s' is in two parts", SHOW(weights->items[i].tensor->name));
    return INFER_OK;
}

void weights_release(struct weights *weights)
{
    for (size_t i = 0; i < weights->count; i++)
        for (enum processor processor = 0; processor < PROCESSORS; processor++)
            infer_buffer_free(weights->items[i].buffers[processor]);
    free(weights->items);
}

struct weight *weights_find(const struct weights *weights, const char *name)
{
    const struct weight wanted = {.tensor = &(struct gguf_tensor){.name = text_of(name)}};
    return bsearch(&wanted, weights->items, weights->count, sizeof wanted, compare_weights);
}

static struct shown show_shape(const uint64_t ne[INFER_MAX_DIMS])
{
    int dims = INFER_MAX_DIMS;
    while (dims > 1 && ne[dims - 1] == 1)
        dims--;
    struct shown shown = {{0}};
    for (int i = 0; i < dims; i++) {
        size_t used = strlen(shown.string);
        snprintf(shown.string + used, sizeof shown.string - used, "%s%" PRIu64, i ? " x " : "", ne[i]);
    }
    return shown;
}

infer_status weight_check(const struct weight *weight, infer_shape shape, bool is_vector)
{
    const struct gguf_tensor *tensor = weight->tensor;
    const uint64_t *expected = (const uint64_t *)shape.ne;
    if (memcmp(expected, tensor->ne, sizeof tensor->ne) != 0)
        return FAIL(INFER_ERROR_FORMAT, "tensor '%s' is %s, but the file's keys imply %s", SHOW(tensor->name),
                    show_shape(tensor->ne).string, show_shape(expected).string);
    if (is_vector ? tensor->type != INFER_TYPE_F32 : tensor->type == INFER_TYPE_I32)
        return FAIL(INFER_ERROR_UNSUPPORTED, "tensor '%s' has type %s, and must have %s", SHOW(tensor->name),
                    infer_type_name(tensor->type), is_vector ? "f32" : "a weight type");
    return INFER_OK;
}

static bool is_not_for_text(struct text name, const struct config *config)
{
    static const char *const prefixes[] = {"v.", "a.", "mm.", "mtp."};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_strip(&name, prefixes[i]))
            return true;
    unsigned long layer = text_strip(&name, "blk.") ? strtoul(SHOW(name), NULL, 10) : 0;
    return layer >= config->layers && layer < config->layers + config->draft_layers;
}

infer_status weights_refuse_unknown(const struct weights *weights, const struct config *config)
{
    size_t passed_over = 0;
    for (const struct weight *weight = weights->items; weight < weights->items + weights->count; weight++) {
        if (!weight->known && !is_not_for_text(weight->tensor->name, config))
            return FAIL(INFER_ERROR_UNSUPPORTED, "architecture '%s' has no use for tensor '%s'",
                        config->architecture->name, SHOW(weight->tensor->name));
        passed_over += !weight->known;
    }
    if (passed_over)
        log_message(INFER_LOG_WARNING, "%zu of the file's tensors are for images, sound or drafts, and are passed over",
                    passed_over);
    return INFER_OK;
}

static uint64_t bytes_needed(const struct weights *weights, enum processor processor)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < weights->count; i++)
        bytes += weights->items[i].needed[processor] ? weights->items[i].tensor->size : 0;
    return bytes;
}

static infer_status make_buffer(const infer_model *model, struct weight *weight, enum processor processor)
{
    const struct gguf_tensor *tensor = weight->tensor;
    struct shown name = text_show(tensor->name);
    infer_shape shape = INFER_SHAPE((int64_t)tensor->ne[0], (int64_t)tensor->ne[1], (int64_t)tensor->ne[2]);
    infer_buffer **buffer = &weight->buffers[processor];
    file_fetch(tensor); /* also on the CPU, so that the first run is not billed for the disk */
    if (processor == ON_CPU)
        return infer_buffer_wrap(model->devices[ON_CPU], name.string, tensor->type, shape, tensor->data, buffer);

    TRY(infer_buffer_create(model->devices[ON_GPU], name.string, tensor->type, shape, buffer));
    TRY(infer_buffer_write(*buffer, 0, tensor->data, tensor->size));
    file_forget(tensor);
    return INFER_OK;
}

static infer_status load_weight(const infer_model *model, struct weight *weight, enum processor processor)
{
    infer_status status = make_buffer(model, weight, processor);
    if (status == INFER_OK)
        return status;
    if (status != INFER_ERROR_MEMORY || processor != ON_GPU)
        return FAIL(status, "tensor '%s': %s", SHOW(weight->tensor->name), infer_last_error());
    return FAIL(status,
                "the weights need %.1f MiB of device memory for %" PRIu32 " layers; "
                "try fewer GPU layers or a smaller weight type (%s)",
                mebibytes(bytes_needed(&model->weights, ON_GPU)), model->config.layers - model->cpu_layers,
                infer_last_error());
}

/* The CPU's come last, as an upload lets go of a tied table's pages. */
infer_status weights_load(infer_model *model, const infer_model_options *options)
{
    const struct weights *weights = &model->weights;
    uint64_t done = 0, total = bytes_needed(weights, ON_CPU) + bytes_needed(weights, ON_GPU);
    for (int processor = ON_GPU; processor >= ON_CPU; processor--) {
        for (struct weight *weight = weights->items; weight < weights->items + weights->count; weight++) {
            if (!weight->needed[processor])
                continue;
            TRY(load_weight(model, weight, processor));
            done += weight->tensor->size;
            if (options->progress && !options->progress(options->progress_user, done, total))
                return FAIL(INFER_ERROR_CANCELLED, "the progress callback stopped the load");
        }
    }
    return INFER_OK;
}
