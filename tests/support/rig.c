#include "tests/support/rig.h"

#include "base/util.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    POISON = 0xff, /* a NaN in every float type and block scale, and -1 as an index */
    SLICE_ROWS = 3,
    THREADS = 3, /* odd, and the same on every machine */
    TEXT_MAX = 768,
};

infer_shape shape_of(struct dims dims)
{
    infer_shape shape;
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++) {
        shape.ne[dim] = MAX(dims.of[dim] & UINT32_MAX, 1);
        shape.length[dim] = (infer_length)(dims.of[dim] >> 32);
    }
    return shape;
}

static int64_t product(const int64_t ne[INFER_MAX_DIMS])
{
    return ne[0] * ne[1] * ne[2] * ne[3];
}

static size_t bytes_of(infer_type type, int64_t count)
{
    return (size_t)(count / block_elements(type)) * block_bytes(type);
}

struct rig *rig_create(void)
{
    struct rig *rig = test_alloc(1, sizeof *rig);
    rig->rng.state = test_seed();
    infer_context_options options = INFER_CONTEXT_OPTIONS_INIT;
    options.threads = THREADS;
    ASSERT_OK(infer_graph_create(&rig->graph));
    ASSERT_OK(infer_context_create(test_device(), &options, &rig->context));
    return rig;
}

void rig_free(struct rig *rig)
{
    infer_context_free(rig->context);
    infer_graph_free(rig->graph);
    for (size_t i = 0; i < rig->operand_count; i++) {
        infer_buffer_free(rig->operands[i].buffer);
        free(rig->operands[i].values);
        free(rig->operands[i].blocks);
        free(rig->operands[i].image);
    }
    free(rig);
}

static bool is_plain(infer_type type)
{
    return type == INFER_TYPE_F32 || type == INFER_TYPE_F16 || type == INFER_TYPE_I32;
}

static void randomise(struct rig *rig, struct operand *operand)
{
    operand->values = test_alloc(operand->count, sizeof(float));
    if (is_plain(operand->type)) {
        for (int64_t i = 0; i < operand->count; i++) {
            float value = rng_float(&rig->rng);
            if (operand->type == INFER_TYPE_I32)
                value = (float)(int)(value * 1000);
            operand->values[i] = operand->type == INFER_TYPE_F16 ? half_value(half_bits(value)) : value;
        }
        return;
    }
    operand->blocks = test_alloc(bytes_of(operand->type, operand->count), 1);
    random_elements(&rig->rng, operand->type, operand->blocks, operand->count);
    decode_elements(operand->type, operand->blocks, operand->values, operand->count);
}

static infer_shape with_dims_traded(infer_shape shape, int dim)
{
    infer_shape traded = shape;
    for (int i = 0; i < 2; i++) {
        traded.ne[dim + i] = shape.ne[dim + 1 - i];
        traded.length[dim + i] = shape.length[dim + 1 - i];
    }
    return traded;
}

static void make_holder(struct rig *rig, struct operand *operand, infer_shape shape, bool in_buffer)
{
    operand->image_size = bytes_of(operand->type, product(shape.ne));
    operand->image = test_alloc(operand->image_size, 1);
    if (in_buffer)
        ASSERT_OK(infer_buffer_create(test_device(), "operand", operand->type, shape, &operand->buffer));
    operand->holder =
        in_buffer ? infer_use_buffer(rig->graph, operand->buffer) : infer_input(rig->graph, operand->type, shape);
}

/* A fixed tensor, a view of it, and maybe a permutation of that. */
static infer_tensor *arrange(struct rig *rig, struct operand *operand, bool in_buffer)
{
    enum arrangement arrangement = operand->arrangement;
    infer_shape stored = operand->shape;
    if (arrangement == SWAPPED || arrangement == TRANSPOSED)
        stored = with_dims_traded(stored, arrangement == SWAPPED);
    infer_shape outer = INFER_SHAPE(stored.ne[0], stored.ne[1], stored.ne[2], stored.ne[3]);
    if (arrangement == SLICED) {
        outer.ne[1] += SLICE_ROWS;
        operand->offset = bytes_of(operand->type, SLICE_ROWS * outer.ne[0]);
    } else if (arrangement == PADDED) {
        outer.ne[0] += block_elements(operand->type);
        operand->offset = block_bytes(operand->type);
    }
    make_holder(rig, operand, outer, in_buffer);

    infer_tensor *tensor = operand->holder;
    size_t strides[] = {infer_tensor_stride(tensor, 1), infer_tensor_stride(tensor, 2), infer_tensor_stride(tensor, 3)};
    if (memcmp(&stored, &outer, sizeof stored) != 0)
        tensor = infer_view(tensor, stored, strides, operand->offset);
    if (arrangement == SWAPPED)
        return infer_permute(tensor, 0, 2, 1, 3);
    return arrangement == TRANSPOSED ? infer_transpose(tensor) : tensor;
}

static struct operand *add_operand(struct rig *rig, infer_type type, struct dims dims, enum arrangement arrangement,
                                   bool in_buffer)
{
    ck_assert_uint_lt(rig->operand_count, RIG_MAX_OPERANDS);
    struct operand *operand = &rig->operands[rig->operand_count++];
    *operand = (struct operand){.type = type, .shape = shape_of(dims), .arrangement = arrangement};
    operand->count = product(operand->shape.ne);
    memcpy(operand->ne, operand->shape.ne, sizeof operand->ne);
    randomise(rig, operand);
    if (in_buffer || arrangement != PACKED) {
        operand->tensor = arrange(rig, operand, in_buffer);
    } else {
        make_holder(rig, operand, operand->shape, false);
        operand->tensor = operand->holder;
    }
    ASSERT_OK(infer_graph_status(rig->graph));
    return operand;
}

struct operand *rig_input(struct rig *rig, infer_type type, struct dims dims, enum arrangement arrangement)
{
    return add_operand(rig, type, dims, arrangement, false);
}

struct operand *rig_buffer(struct rig *rig, infer_type type, struct dims dims, enum arrangement arrangement)
{
    return add_operand(rig, type, dims, arrangement, true);
}

float *operand_row(const struct operand *operand, int64_t i1, int64_t i2, int64_t i3)
{
    const int64_t *ne = operand->shape.ne;
    return operand->values + ((i3 % ne[3] * ne[2] + i2 % ne[2]) * ne[1] + i1 % ne[1]) * ne[0];
}

void operand_scale(struct operand *operand, float factor)
{
    for (int64_t i = 0; i < operand->count; i++)
        operand->values[i] *= factor;
}

static void locate(const int64_t ne[INFER_MAX_DIMS], int64_t row, int64_t at[INFER_MAX_DIMS])
{
    at[0] = 0;
    for (int dim = 1; dim < INFER_MAX_DIMS; dim++) {
        at[dim] = row % ne[dim];
        row /= ne[dim];
    }
}

/* A plain input is bound dense at the run's lengths; every other holder, whole. */
static bool is_bound_densely(const struct operand *operand)
{
    return !operand->buffer && operand->arrangement == PACKED;
}

static char *image_row(const struct operand *operand, int64_t row)
{
    if (is_bound_densely(operand))
        return operand->image + bytes_of(operand->type, row * operand->ne[0]);
    int64_t at[INFER_MAX_DIMS];
    locate(operand->ne, row, at);
    char *address = operand->image + operand->offset;
    for (int dim = 1; dim < INFER_MAX_DIMS; dim++)
        address += (size_t)at[dim] * infer_tensor_stride(operand->tensor, dim);
    return address;
}

static void draw_image(struct operand *operand)
{
    size_t stride = infer_tensor_stride(operand->tensor, 0);
    memset(operand->image, POISON, operand->image_size);
    for (int64_t row = 0; row < product(operand->ne) / operand->ne[0]; row++) {
        int64_t at[INFER_MAX_DIMS];
        locate(operand->ne, row, at);
        const float *values = operand_row(operand, at[1], at[2], at[3]);
        char *to = image_row(operand, row);
        if (operand->blocks)
            memcpy(to, (char *)operand->blocks + bytes_of(operand->type, values - operand->values),
                   bytes_of(operand->type, operand->ne[0]));
        else
            for (int64_t i = 0; i < operand->ne[0]; i++)
                encode_elements(operand->type, values + i, to + i * stride, 1);
    }
}

static void resolve(const struct rig *rig, infer_shape shape, int64_t ne[INFER_MAX_DIMS])
{
    const uint32_t lengths[] = {0, rig->tokens, rig->kv, rig->outputs};
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++)
        ne[dim] = lengths[shape.length[dim]] ? lengths[shape.length[dim]] : shape.ne[dim];
}

static void run(struct rig *rig)
{
    infer_binding bindings[RIG_MAX_OPERANDS];
    infer_run_options options = INFER_RUN_OPTIONS_INIT;
    uint32_t lengths[] = {0, 1, 1, 1};
    options.inputs = bindings;
    for (size_t i = 0; i < rig->operand_count; i++) {
        struct operand *operand = &rig->operands[i];
        resolve(rig, operand->shape, operand->ne);
        for (int dim = 0; dim < INFER_MAX_DIMS; dim++)
            lengths[operand->shape.length[dim]] = (uint32_t)operand->ne[dim];
        draw_image(operand);
        size_t size = is_bound_densely(operand) ? bytes_of(operand->type, product(operand->ne)) : operand->image_size;
        if (operand->buffer)
            ASSERT_OK(infer_buffer_write(operand->buffer, 0, operand->image, size));
        else
            bindings[options.input_count++] = (infer_binding){operand->holder, operand->image, size};
    }
    options.tokens = lengths[INFER_LENGTH_TOKENS];
    options.kv = lengths[INFER_LENGTH_KV];
    options.outputs = lengths[INFER_LENGTH_OUTPUTS];
    ASSERT_OK(infer_context_run(rig->context, rig->graph, &options));
}

/* As "MUL_MAT of q4_K [256 40] sliced, f32 [256 3/8] packed", where 3/8 is a length and its capacity. */
static void describe(const struct rig *rig, const char *op, char text[TEXT_MAX])
{
    static const char *const arrangements[] = {"packed", "sliced", "padded", "swapped", "transposed"};
    FILE *stream = fmemopen(text, TEXT_MAX, "w");
    ck_assert_ptr_nonnull(stream);
    fprintf(stream, "%s of", op);
    for (size_t i = 0; i < rig->operand_count; i++) {
        const struct operand *operand = &rig->operands[i];
        fprintf(stream, "%s %s ", i ? "," : "", infer_type_name(operand->type));
        for (int dim = 0; dim < INFER_MAX_DIMS; dim++) {
            fprintf(stream, "%c%" PRId64, dim ? ' ' : '[', operand->ne[dim]);
            if (operand->shape.length[dim])
                fprintf(stream, "/%" PRId64, operand->shape.ne[dim]);
        }
        fprintf(stream, "] %s", arrangements[operand->arrangement]);
    }
    fclose(stream);
}

static void compare(const struct rig *rig, const char *op, const float *got, const int64_t ne[INFER_MAX_DIMS],
                    reference_fn *reference, const void *params, double tolerance)
{
    float *expected = test_alloc(product(ne), sizeof *expected);
    double *row = test_alloc(ne[0], sizeof *row);
    for (int64_t r = 0; r < product(ne) / ne[0]; r++) {
        int64_t at[INFER_MAX_DIMS];
        locate(ne, r, at);
        memset(row, 0, ne[0] * sizeof *row);
        reference(rig->operands, at, row, params);
        for (int64_t i = 0; i < ne[0]; i++)
            expected[r * ne[0] + i] = (float)row[i];
    }
    char text[TEXT_MAX];
    describe(rig, op, text);
    assert_close(text, got, expected, product(ne), ne[0], tolerance);
    free(row);
    free(expected);
}

void rig_expect(struct rig *rig, infer_tensor *result, reference_fn *reference, const void *params, double tolerance)
{
    infer_tensor_set_output(result);
    run(rig);
    int64_t ne[INFER_MAX_DIMS];
    resolve(rig, infer_tensor_shape(result), ne);
    size_t size = bytes_of(infer_tensor_type(result), product(ne));
    void *data = test_alloc(size, 1);
    float *got = test_alloc(product(ne), sizeof *got);
    ASSERT_OK(infer_context_read(rig->context, result, data, size));
    decode_elements(infer_tensor_type(result), data, got, product(ne));
    compare(rig, infer_tensor_op(result), got, ne, reference, params, tolerance);
    free(got);
    free(data);
}

void rig_expect_stored(struct rig *rig, struct operand *dst, reference_fn *reference, const void *params,
                       double tolerance)
{
    run(rig);
    ASSERT_OK(infer_buffer_read(dst->buffer, 0, dst->image, dst->image_size));
    float *got = test_alloc(product(dst->ne), sizeof *got);
    for (int64_t i = 0; i < product(dst->ne); i++) {
        char *element = image_row(dst, i / dst->ne[0]) + i % dst->ne[0] * infer_tensor_stride(dst->tensor, 0);
        decode_elements(dst->type, element, &got[i], 1);
        memset(element, POISON, block_bytes(dst->type));
    }
    compare(rig, "the store", got, dst->ne, reference, params, tolerance);
    free(got);
    for (size_t i = 0; i < dst->image_size; i++)
        if ((unsigned char)dst->image[i] != POISON) {
            char text[TEXT_MAX];
            describe(rig, "the store", text);
            ck_abort_msg("%s: byte %zu of the buffer, outside the destination, was written", text, i);
        }
}
