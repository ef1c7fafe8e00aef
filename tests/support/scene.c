#include "tests/support/scene.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct scene *scene_create(infer_device *device, const char *fusion, uint64_t seed, uint32_t tokens)
{
    struct scene *scene = test_alloc(1, sizeof *scene);
    *scene = (struct scene){.rng = {seed}, .device = device, .run = INFER_RUN_OPTIONS_INIT};
    scene->run.inputs = scene->inputs;
    scene->run.tokens = tokens;
    infer_context_options options = INFER_CONTEXT_OPTIONS_INIT;
    options.fusion = fusion;
    options.statistics = true;
    ASSERT_OK(infer_graph_create(&scene->graph));
    ASSERT_OK(infer_context_create(device, &options, &scene->context));
    return scene;
}

void scene_free(struct scene *scene)
{
    for (size_t i = 0; i < scene->run.input_count; i++)
        free((void *)scene->inputs[i].data);
    infer_context_free(scene->context);
    infer_graph_free(scene->graph);
    free(scene);
}

static size_t live_elements(const struct scene *scene, const infer_tensor *tensor)
{
    ck_assert_msg(tensor, "%s", infer_last_error());
    infer_shape shape = infer_tensor_shape(tensor);
    size_t count = 1;
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++)
        count *= shape.length[dim] == INFER_LENGTH_TOKENS ? scene->run.tokens : (size_t)shape.ne[dim];
    return count;
}

static void *add_input(struct scene *scene, infer_tensor *tensor, size_t count)
{
    ck_assert_uint_lt(scene->run.input_count, SCENE_MAX_TENSORS);
    void *data = test_alloc(count, 4);
    scene->inputs[scene->run.input_count++] = (infer_binding){tensor, data, 4 * count};
    return data;
}

infer_tensor *scene_input(struct scene *scene, struct dims dims, float scale)
{
    infer_tensor *tensor = infer_input(scene->graph, INFER_TYPE_F32, shape_of(dims));
    size_t count = live_elements(scene, tensor);
    float *values = add_input(scene, tensor, count);
    for (size_t i = 0; i < count; i++)
        values[i] = scale * rng_float(&scene->rng);
    return tensor;
}

infer_tensor *scene_ids(struct scene *scene, struct dims dims, int32_t first, int32_t step, int32_t limit)
{
    infer_tensor *tensor = infer_input(scene->graph, INFER_TYPE_I32, shape_of(dims));
    size_t count = live_elements(scene, tensor);
    int32_t *values = add_input(scene, tensor, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (first + (int32_t)i * step) % limit;
    return tensor;
}

infer_tensor *scene_buffer(struct scene *scene, infer_type type, struct dims dims)
{
    infer_buffer *buffer;
    ASSERT_OK(infer_buffer_create(scene->device, "weights", type, shape_of(dims), &buffer));
    infer_tensor *tensor = infer_use_buffer(scene->graph, buffer);
    int64_t count = (int64_t)live_elements(scene, tensor);
    void *data = test_alloc(1, infer_type_bytes(type, count));
    random_elements(&scene->rng, type, data, count);
    ASSERT_OK(infer_buffer_write(buffer, 0, data, infer_type_bytes(type, count)));
    free(data);
    infer_buffer_free(buffer);
    return tensor;
}

infer_tensor *scene_output(struct scene *scene, infer_tensor *tensor)
{
    ck_assert_msg(tensor, "%s", infer_last_error());
    ck_assert_uint_lt(scene->output_count, SCENE_MAX_TENSORS);
    return scene->outputs[scene->output_count++] = infer_tensor_set_output(tensor);
}

void scene_run(struct scene *scene)
{
    ASSERT_OK(infer_context_run(scene->context, scene->graph, &scene->run));
}

float *scene_read(struct scene *scene, const infer_tensor *tensor, size_t *count)
{
    *count = live_elements(scene, tensor);
    infer_type type = infer_tensor_type(tensor);
    void *raw = test_alloc(*count, block_bytes(type));
    float *values = test_alloc(*count, sizeof *values);
    ASSERT_OK(infer_context_read(scene->context, tensor, raw, *count * block_bytes(type)));
    decode_elements(type, raw, values, (int64_t)*count);
    free(raw);
    return values;
}

void assert_same_outputs(const char *what, struct scene *got, struct scene *expected, double tolerance)
{
    ck_assert_uint_gt(got->output_count, 0);
    ck_assert_uint_eq(got->output_count, expected->output_count);
    for (size_t i = 0; i < got->output_count; i++) {
        const infer_tensor *output = got->outputs[i];
        char label[256];
        snprintf(label, sizeof label, "%s, output %zu (%s)", what, i, infer_tensor_op(output));
        size_t count;
        float *ours = scene_read(got, output, &count);
        float *theirs = scene_read(expected, expected->outputs[i], &count);
        /* Two right answers may round to neighbouring halves. */
        bool rounded = infer_tensor_type(output) == INFER_TYPE_F16;
        assert_close(label, ours, theirs, count, (size_t)infer_tensor_shape(output).ne[0],
                     rounded ? TOLERANCE_F16 : tolerance);
        free(ours);
        free(theirs);
    }
}

uint64_t fusion_count(infer_context *context, const char *pattern, const char *reason)
{
    size_t rows;
    uint64_t count = 0;
    ASSERT_OK(infer_stats_count_fusions(context, &rows));
    for (size_t i = 0; i < rows; i++) {
        infer_stats_fusion row = INFER_STATS_FUSION_INIT;
        ASSERT_OK(infer_stats_get_fusion(context, i, &row));
        if ((!pattern || strcmp(row.pattern, pattern) == 0) &&
            (reason && row.reason ? strcmp(reason, row.reason) == 0 : reason == row.reason))
            count += row.count;
    }
    return count;
}
