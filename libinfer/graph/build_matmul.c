/* MUL_MAT and MUL_MAT_ID. */
#include "graph/builder.h"

static infer_status mul_mat_rule(infer_tensor *node, const void *args)
{
    (void)args;
    const infer_tensor *weights = node->src[0];
    const infer_tensor *x = node->src[1];
    if (!dims_match(weights, 0, x, 0))
        return REFUSE("the rows of weights and x differ in length");
    for (int dim = 2; dim < INFER_MAX_DIMS; dim++)
        if (!dim_fills(weights, x, dim))
            return REFUSE("dimension %d of weights must match or divide that of x", dim);
    infer_shape shape = infer_tensor_shape(x);
    shape_take_dim(&shape, 0, weights, 1);
    return node_set_dense(node, INFER_TYPE_F32, shape);
}

infer_tensor *infer_mul_mat(infer_tensor *weights, infer_tensor *x)
{
    return node_add(&(infer_tensor){.op = OP_MUL_MAT, .src = {weights, x}}, mul_mat_rule, NULL);
}

static infer_status mul_mat_id_rule(infer_tensor *node, const void *args)
{
    (void)args;
    const infer_tensor *experts = node->src[0];
    const infer_tensor *x = node->src[1];
    const infer_tensor *ids = node->src[2];
    if (!dims_match(experts, 0, x, 0))
        return REFUSE("the rows of experts and x differ in length");
    if (!dim_is_fixed(experts, 0) || !dim_is_fixed(experts, 1) || !dim_is_fixed(experts, 2) || !dim_is_fixed(x, 1) ||
        !dim_is_fixed(ids, 0))
        return REFUSE("only the dimension of the tokens may follow a length");
    if (x->ne[1] != 1 && x->ne[1] != ids->ne[0])
        return REFUSE("dimension 1 of x must be 1, or match dimension 0 of ids");
    if (!dims_match(x, 2, ids, 1))
        return REFUSE("dimension 2 of x must match dimension 1 of ids");
    infer_shape shape = INFER_SHAPE(experts->ne[1], ids->ne[0]);
    shape_take_dim(&shape, 2, x, 2);
    return node_set_dense(node, INFER_TYPE_F32, shape);
}

infer_tensor *infer_mul_mat_id(infer_tensor *experts, infer_tensor *x, infer_tensor *ids)
{
    return node_add(&(infer_tensor){.op = OP_MUL_MAT_ID, .src = {experts, x, ids}}, mul_mat_id_rule, NULL);
}
