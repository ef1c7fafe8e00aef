/* Moves inputs and outputs between the caller's dense arrays and the tensors' own layout. */
#include "base/util.h"
#include "runtime/context.h"

#include <stdlib.h>
#include <string.h>

static size_t dense_bytes(const infer_tensor *tensor, const struct lengths *lengths)
{
    int64_t count = 1;
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++)
        count *= tensor_extent(tensor, dim, lengths);
    return infer_type_bytes(tensor->type, count);
}

/* One of `to` and `from` has the tensor's strides, and the other is dense. */
static void copy_strided(const infer_tensor *tensor, const struct lengths *lengths, char *to, const char *from,
                         bool to_tensor)
{
    const struct type_info *type = type_info(tensor->type);
    size_t counts[INFER_MAX_DIMS];
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++)
        counts[dim] = (size_t)tensor_extent(tensor, dim, lengths);
    counts[0] /= type->block;
    size_t piece = type->block_bytes;
    if (tensor_has_dense_rows(tensor)) {
        piece *= counts[0];
        counts[0] = 1;
    }
    size_t pieces = counts[0] * counts[1] * counts[2] * counts[3];
    for (size_t i = 0; i < pieces; i++) {
        size_t offset = 0;
        size_t rest = i;
        for (int dim = 0; dim < INFER_MAX_DIMS; dim++) {
            offset += rest % counts[dim] * tensor->nb[dim];
            rest /= counts[dim];
        }
        memcpy(to + (to_tensor ? offset : i * piece), from + (to_tensor ? i * piece : offset), piece);
    }
}

static char *host_data(const infer_context *context, const struct plan *plan, const infer_tensor *tensor)
{
    struct job job = {.plan = plan, .arenas = context->arenas};
    return job_host_data(&job, tensor);
}

static infer_status check_size(const infer_context *context, const infer_tensor *tensor, const void *data, size_t size)
{
    size_t wanted = dense_bytes(tensor, &context->lengths);
    if (!data)
        return FAIL(INFER_ERROR_ARGUMENT, "the data for tensor '%s' is NULL", tensor->name);
    if (size != wanted)
        return FAIL(INFER_ERROR_ARGUMENT, "tensor '%s' has %zu bytes in this run, not %zu", tensor->name, wanted, size);
    return INFER_OK;
}

infer_status write_inputs(infer_context *context, const struct cached_plan *cached, const infer_graph *graph,
                          const infer_run_options *options)
{
    size_t count = options->inputs ? options->input_count : 0;
    for (size_t i = 0; i < cached->input_count; i++) {
        const infer_tensor *input = &cached->plan->nodes[cached->inputs[i]];
        /* Starting at i finds it at once where the bindings are in the graph's order. */
        size_t tried = 0;
        while (tried < count && options->inputs[(i + tried) % count].input != graph->nodes[input->index])
            tried++;
        if (tried == count)
            return FAIL(INFER_ERROR_ARGUMENT, "the run gives no data for input '%s' (node %u)", input->name,
                        input->index);
        const infer_binding *binding = &options->inputs[(i + tried) % count];
        TRY(check_size(context, input, binding->data, binding->size));
        copy_strided(input, &context->lengths, host_data(context, cached->plan, input), binding->data, true);
    }
    if (count != cached->input_count)
        return FAIL(INFER_ERROR_ARGUMENT, "the run has %zu bindings, but the graph has %zu inputs", count,
                    cached->input_count);
    return INFER_OK;
}

/* The plan's copy of a tensor that may be read now. */
static infer_status find_output(const infer_context *context, const infer_tensor *output, const infer_tensor **node)
{
    if (!context || !output)
        return FAIL(INFER_ERROR_ARGUMENT, "the %s is NULL", context ? "tensor" : "context");
    if (!context->latest)
        return FAIL(INFER_ERROR_ARGUMENT, "cannot read '%s': the context holds no finished run", output->name);
    if (output->graph->hash != context->latest->graph_hash)
        return FAIL(INFER_ERROR_ARGUMENT,
                    "cannot read '%s': the latest run was of another graph, or the graph has changed since",
                    output->name);
    *node = &context->latest->plan->nodes[output->index];
    if (context->running && *node != context->observed)
        return FAIL(INFER_ERROR_ARGUMENT, "cannot read '%s': an eval callback can read only its own node",
                    output->name);
    if (!context->running && !output->is_output)
        return FAIL(INFER_ERROR_ARGUMENT, "cannot read '%s': it was not flagged with infer_tensor_set_output()",
                    output->name);
    return INFER_OK;
}

static bool is_in_device_buffer(const infer_tensor *node)
{
    return node->base->buffer && node->base->buffer->backend != INFER_BACKEND_CPU;
}

infer_status infer_context_read(infer_context *context, const infer_tensor *output, void *data, size_t size)
{
    const infer_tensor *node;
    TRY(find_output(context, output, &node));
    TRY(check_size(context, node, data, size));
    if (!is_in_device_buffer(node)) {
        copy_strided(node, &context->lengths, data, host_data(context, context->latest->plan, node), false);
        return INFER_OK;
    }
    char *copy = malloc(tensor_span(node));
    infer_status status =
        copy ? infer_buffer_read(node->base->buffer, node->offset, copy, tensor_span(node)) : FAIL_NO_MEMORY();
    if (status == INFER_OK)
        copy_strided(node, &context->lengths, data, copy, false);
    free(copy);
    return status;
}

infer_status infer_context_map(infer_context *context, const infer_tensor *output, const void **data)
{
    const infer_tensor *node;
    TRY(find_output(context, output, &node));
    if (!data)
        return FAIL(INFER_ERROR_ARGUMENT, "infer_context_map needs a place for the pointer");
    if (is_in_device_buffer(node))
        return FAIL(INFER_ERROR_UNSUPPORTED, "'%s' is in a Vulkan buffer: use infer_context_read()", node->name);
    *data = host_data(context, context->latest->plan, node);
    return INFER_OK;
}
