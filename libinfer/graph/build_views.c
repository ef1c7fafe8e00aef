/* RESHAPE, VIEW, PERMUTE and TRANSPOSE. */
#include "graph/builder.h"

#include <inttypes.h>

/* A packed view of the node's operand. */
static infer_status set_packed_view(infer_tensor *node, infer_shape shape)
{
    node_set_alias(node, node->src[0]);
    TRY(node_set_dense(node, node->type, shape));
    if (!type_in(TYPES_PLAIN, node->type) && !dim_is_fixed(node, 0))
        return REFUSE("dimension 0 of a %s tensor cannot follow a length", infer_type_name(node->type));
    return INFER_OK;
}

static int64_t elements_below(const infer_tensor *tensor, int dim)
{
    int64_t elements = 1;
    while (dim--)
        elements *= tensor->ne[dim];
    return elements;
}

static bool keeps_dim(const infer_tensor *result, const infer_tensor *x, int x_dim)
{
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++)
        if (dims_match(result, dim, x, x_dim) && elements_below(result, dim) == elements_below(x, x_dim))
            return true;
    return false;
}

static infer_status reshape_rule(infer_tensor *node, const void *shape)
{
    const infer_tensor *x = node->src[0];
    TRY(set_packed_view(node, *(const infer_shape *)shape));
    if (tensor_elements(node) != tensor_elements(x))
        return REFUSE("the new shape has %" PRId64 " elements, and x has %" PRId64, tensor_elements(node),
                      tensor_elements(x));
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++)
        if (!dim_is_fixed(x, dim) && !keeps_dim(node, x, dim))
            return REFUSE("dimension %d of x follows a length, so it must stay a dimension of its own", dim);
    return INFER_OK;
}

infer_tensor *infer_reshape(infer_tensor *x, infer_shape shape)
{
    return node_add(&(infer_tensor){.op = OP_RESHAPE, .src = {x}}, reshape_rule, &shape);
}

struct view_args {
    infer_shape shape;
    const size_t *strides;
    size_t offset;
};

static infer_status set_strides(infer_tensor *node, const size_t *strides)
{
    for (int dim = 1; strides && dim < INFER_MAX_DIMS; dim++) {
        size_t stride = strides[dim - 1];
        if (stride % node->nb[0])
            return REFUSE("the stride %zu of dimension %d is no multiple of %zu bytes", stride, dim, node->nb[0]);
        if (stride > TENSOR_MAX_BYTES)
            return REFUSE("the stride %zu of dimension %d is larger than any tensor", stride, dim);
        if (stride)
            node->nb[dim] = stride;
        else if (dim > 1) /* cannot overflow: strides have 32 bits, and all the dimensions together 31 */
            node->nb[dim] = node->nb[dim - 1] * (size_t)node->ne[dim - 1];
    }
    return INFER_OK;
}

static infer_status view_rule(infer_tensor *node, const void *view_args)
{
    const struct view_args *args = view_args;
    TRY(set_packed_view(node, args->shape));
    TRY(set_strides(node, args->strides));
    if (args->offset % node->nb[0])
        return REFUSE("the offset %zu is no multiple of %zu bytes", args->offset, node->nb[0]);
    size_t span = tensor_span(node);
    size_t room = tensor_span(node->src[0]);
    if (args->offset > room || span > room - args->offset)
        return REFUSE("%zu bytes at offset %zu reach past the %zu bytes of x", span, args->offset, room);
    node->offset += args->offset;
    return INFER_OK;
}

infer_tensor *infer_view(infer_tensor *x, infer_shape shape, const size_t strides[3], size_t offset)
{
    return node_add(&(infer_tensor){.op = OP_VIEW, .src = {x}}, view_rule, &(struct view_args){shape, strides, offset});
}

static infer_status permute_rule(infer_tensor *node, const void *args)
{
    const int *to = args;
    const infer_tensor *x = node->src[0];
    unsigned taken = 0;
    node_set_alias(node, x);
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++) {
        if (to[dim] < 0 || to[dim] >= INFER_MAX_DIMS || (taken >> to[dim] & 1))
            return REFUSE("%d, %d, %d, %d is no permutation of 0, 1, 2, 3", to[0], to[1], to[2], to[3]);
        taken |= 1U << to[dim];
        node->ne[to[dim]] = x->ne[dim];
        node->length[to[dim]] = x->length[dim];
        node->nb[to[dim]] = x->nb[dim];
    }
    if (to[0] != 0 && !type_in(TYPES_PLAIN, x->type))
        return REFUSE("dimension 0 of a %s tensor cannot move", infer_type_name(x->type));
    /* Dense rows then always have the element's size as their stride, also rows of one element. */
    if (node->ne[0] == 1)
        node->nb[0] = type_info(node->type)->block_bytes;
    return INFER_OK;
}

infer_tensor *infer_permute(infer_tensor *x, int to_0, int to_1, int to_2, int to_3)
{
    return node_add(&(infer_tensor){.op = OP_PERMUTE, .src = {x}}, permute_rule, (int[]){to_0, to_1, to_2, to_3});
}

infer_tensor *infer_transpose(infer_tensor *x)
{
    return node_add(&(infer_tensor){.op = OP_TRANSPOSE, .src = {x}}, permute_rule, (int[]){1, 0, 2, 3});
}
