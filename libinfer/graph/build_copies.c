/* CONT, CPY, GET_ROWS and SET_ROWS. */
#include "graph/builder.h"
#include "graph/model_ops.h"

static infer_status cont_rule(infer_tensor *node, const void *args)
{
    (void)args;
    return node_set_dense(node, node->src[0]->type, infer_tensor_shape(node->src[0]));
}

infer_tensor *infer_cont(infer_tensor *x)
{
    return node_add(&(infer_tensor){.op = OP_CONT, .src = {x}}, cont_rule, NULL);
}

/* Elements are surely distinct when each stride steps over all that the smaller strides cover. */
static bool may_overlap_itself(const infer_tensor *tensor)
{
    const struct type_info *type = type_info(tensor->type);
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++) {
        size_t covered = type->block_bytes;
        for (int inner = 0; inner < INFER_MAX_DIMS; inner++)
            if (inner != dim && tensor->nb[inner] <= tensor->nb[dim])
                covered += (size_t)(tensor->ne[inner] / (inner ? 1 : type->block) - 1) * tensor->nb[inner];
        if (tensor->ne[dim] > 1 && tensor->nb[dim] < covered)
            return true;
    }
    return false;
}

static bool spans_overlap(const infer_tensor *a, const infer_tensor *b)
{
    return a->base == b->base && a->offset < b->offset + tensor_span(b) && b->offset < a->offset + tensor_span(a);
}

static infer_status set_destination(infer_tensor *node, const infer_tensor *x, const infer_tensor *dst)
{
    if (dst->base->buffer && dst->base->buffer->read_only)
        return REFUSE("dst lies in the read-only buffer '%s'", dst->base->buffer->name);
    if (may_overlap_itself(dst))
        return REFUSE("the strides of dst make its elements overlap");
    if (spans_overlap(x, dst))
        return REFUSE("x and dst overlap in '%s'", dst->base->name);
    node_set_alias(node, dst);
    return INFER_OK;
}

static infer_status cpy_rule(infer_tensor *node, const void *args)
{
    (void)args;
    if (!tensor_same_shape(node->src[0], node->src[1]))
        return REFUSE("the shapes of x and dst differ");
    return set_destination(node, node->src[0], node->src[1]);
}

infer_tensor *infer_cpy(infer_tensor *x, infer_tensor *dst)
{
    return node_add(&(infer_tensor){.op = OP_CPY, .src = {x, dst}}, cpy_rule, NULL);
}

static infer_status concat_rule(infer_tensor *node, const void *args)
{
    (void)args;
    const infer_tensor *a = node->src[0], *b = node->src[1];
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++)
        if (dim ? !dims_match(a, dim, b, dim) : !dim_is_fixed(a, 0) || !dim_is_fixed(b, 0))
            return REFUSE("a and b must have rows of fixed lengths, and match in the other dimensions");
    infer_shape shape = infer_tensor_shape(a);
    shape.ne[0] += b->ne[0];
    return node_set_dense(node, INFER_TYPE_F32, shape);
}

infer_tensor *concat(infer_tensor *a, infer_tensor *b)
{
    return node_add(&(infer_tensor){.op = OP_CONCAT, .src = {a, b}}, concat_rule, NULL);
}

static infer_status get_rows_rule(infer_tensor *node, const void *args)
{
    (void)args;
    const infer_tensor *table = node->src[0];
    const infer_tensor *ids = node->src[1];
    if (!dims_match(table, 2, ids, 1) && (table->ne[2] > 1 || !dim_is_fixed(table, 2)))
        return REFUSE("dimension 2 of table must match dimension 1 of ids, or be 1");
    infer_shape shape = infer_tensor_shape(table);
    shape_take_dim(&shape, 1, ids, 0);
    shape_take_dim(&shape, 2, ids, 1);
    return node_set_dense(node, INFER_TYPE_F32, shape);
}

infer_tensor *infer_get_rows(infer_tensor *table, infer_tensor *ids)
{
    return node_add(&(infer_tensor){.op = OP_GET_ROWS, .src = {table, ids}}, get_rows_rule, NULL);
}

static infer_status set_rows_rule(infer_tensor *node, const void *args)
{
    (void)args;
    const infer_tensor *x = node->src[0];
    const infer_tensor *ids = node->src[1];
    const infer_tensor *dst = node->src[2];
    if (!dims_match(x, 0, dst, 0) || !dims_match(x, 2, dst, 2))
        return REFUSE("x and dst must match in dimensions 0 and 2");
    if (!dims_match(x, 1, ids, 0))
        return REFUSE("ids must have one element for each row of x");
    return set_destination(node, x, dst);
}

infer_tensor *infer_set_rows(infer_tensor *dst, infer_tensor *x, infer_tensor *ids)
{
    return node_add(&(infer_tensor){.op = OP_SET_ROWS, .src = {x, ids, dst}}, set_rows_rule, NULL);
}
