#include "graph/tensor.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* How many strides of a dimension it covers: dimension 0 steps by whole blocks. */
static size_t steps_in(const infer_tensor *tensor, int dim)
{
    return (size_t)tensor->ne[dim] / (dim ? 1 : type_info(tensor->type)->block);
}

int64_t tensor_elements(const infer_tensor *tensor)
{
    return tensor->ne[0] * tensor->ne[1] * tensor->ne[2] * tensor->ne[3];
}

size_t tensor_span(const infer_tensor *tensor)
{
    size_t span = type_info(tensor->type)->block_bytes;
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++)
        span += (steps_in(tensor, dim) - 1) * tensor->nb[dim];
    return span;
}

/* The stride of a dimension that has one step is never used, so it may be anything. */
static bool dense_below(const infer_tensor *tensor, int dims)
{
    size_t packed = type_info(tensor->type)->block_bytes;
    for (int dim = 0; dim < dims; dim++) {
        if (steps_in(tensor, dim) > 1 && tensor->nb[dim] != packed)
            return false;
        packed *= steps_in(tensor, dim);
    }
    return true;
}

bool tensor_is_dense(const infer_tensor *tensor)
{
    return dense_below(tensor, INFER_MAX_DIMS);
}

bool tensor_has_dense_rows(const infer_tensor *tensor)
{
    return dense_below(tensor, 1);
}

bool tensor_same_shape(const infer_tensor *a, const infer_tensor *b)
{
    return !memcmp(a->ne, b->ne, sizeof a->ne) && !memcmp(a->length, b->length, sizeof a->length);
}

enum { SHAPE_TEXT_MAX = 136 };

static const char *shape_describe(const infer_shape *shape, char text[SHAPE_TEXT_MAX])
{
    static const char *const prefixes[LENGTH_COUNT] = {"", "tokens<=", "kv<=", "outputs<="};
    int dims = INFER_MAX_DIMS;
    while (dims > 1 && shape->ne[dims - 1] == 1 && shape->length[dims - 1] == INFER_LENGTH_FIXED)
        dims--;
    size_t used = 0;
    for (int dim = 0; dim < dims; dim++)
        used += (size_t)snprintf(text + used, SHAPE_TEXT_MAX - used, "%s%s%" PRId64 "%s", dim ? ", " : "[",
                                 prefixes[shape->length[dim]], shape->ne[dim], dim == dims - 1 ? "]" : "");
    return text;
}

const char *tensor_describe(const infer_tensor *tensor, char text[TENSOR_TEXT_MAX])
{
    char shape_text[SHAPE_TEXT_MAX];
    infer_shape shape = infer_tensor_shape(tensor);
    snprintf(text, TENSOR_TEXT_MAX, "'%s' %s %s", tensor->name, infer_type_name(tensor->type),
             shape_describe(&shape, shape_text));
    return text;
}

static infer_status shape_check_size(const struct type_info *info, const infer_shape *shape)
{
    char text[SHAPE_TEXT_MAX];
    int64_t elements = 1;
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++) {
        if (shape->ne[dim] < 1)
            return FAIL(INFER_ERROR_ARGUMENT, "dimension %d of the shape %s is not positive", dim,
                        shape_describe(shape, text));
        /* Past the first dimension, kernels count a quantised type in blocks. */
        int64_t most = TENSOR_MAX_ELEMENTS * (dim ? info->block : 1);
        if (__builtin_mul_overflow(elements, shape->ne[dim], &elements) || elements > most)
            return FAIL(INFER_ERROR_LIMIT, "the shape %s is past the limit of %" PRId64 " elements",
                        shape_describe(shape, text), most);
    }
    if (shape->ne[0] % info->block)
        return FAIL(INFER_ERROR_ARGUMENT, "the rows of %s %s are not whole blocks of %u elements", info->name,
                    shape_describe(shape, text), info->block);
    if ((uint64_t)elements / info->block * info->block_bytes > TENSOR_MAX_BYTES)
        return FAIL(INFER_ERROR_LIMIT, "%s %s is past the limit of %" PRIu64 " bytes", info->name,
                    shape_describe(shape, text), TENSOR_MAX_BYTES);
    return INFER_OK;
}

infer_status shape_check(infer_type type, infer_shape *shape)
{
    const struct type_info *info = type_info(type);
    if (!info)
        return FAIL(INFER_ERROR_UNSUPPORTED, "there is no element type %d", (int)type);
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++)
        if ((unsigned)shape->length[dim] >= LENGTH_COUNT)
            return FAIL(INFER_ERROR_ARGUMENT, "dimension %d follows the unknown length %d", dim,
                        (int)shape->length[dim]);
    for (int dim = INFER_MAX_DIMS - 1; dim > 0 && shape->ne[dim] == 0 && !shape->length[dim]; dim--)
        shape->ne[dim] = 1;
    return shape_check_size(info, shape);
}

const char *infer_tensor_name(const infer_tensor *tensor)
{
    return tensor ? tensor->name : "";
}

const char *infer_tensor_op(const infer_tensor *tensor)
{
    return tensor ? op_info(tensor->op)->name : "";
}

infer_type infer_tensor_type(const infer_tensor *tensor)
{
    return tensor ? tensor->type : INFER_TYPE_F32;
}

infer_shape infer_tensor_shape(const infer_tensor *tensor)
{
    infer_shape shape = {0};
    if (tensor) {
        memcpy(shape.ne, tensor->ne, sizeof shape.ne);
        memcpy(shape.length, tensor->length, sizeof shape.length);
    }
    return shape;
}

size_t infer_tensor_stride(const infer_tensor *tensor, int dim)
{
    return tensor && dim >= 0 && dim < INFER_MAX_DIMS ? tensor->nb[dim] : 0;
}
