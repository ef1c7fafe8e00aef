/* Ops that work element by element, or along dimension 0. */
#include "graph/builder.h"

#include <math.h>

static infer_status set_like_first(infer_tensor *node)
{
    return node_set_dense(node, INFER_TYPE_F32, infer_tensor_shape(node->src[0]));
}

static bool fills(const infer_tensor *part, const infer_tensor *whole)
{
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++)
        if (!dim_fills(part, whole, dim))
            return false;
    return true;
}

static infer_status binary_rule(infer_tensor *node, const void *args)
{
    (void)args;
    infer_tensor *a = node->src[0];
    infer_tensor *b = node->src[1];
    if (fills(b, a))
        return set_like_first(node);
    if (node->op == OP_DIV)
        return REFUSE("b does not repeat to fill a");
    if (!fills(a, b))
        return REFUSE("neither operand repeats to fill the other");
    node->src[0] = b;
    node->src[1] = a;
    return set_like_first(node);
}

infer_tensor *infer_add(infer_tensor *a, infer_tensor *b)
{
    return node_add(&(infer_tensor){.op = OP_ADD, .src = {a, b}}, binary_rule, NULL);
}

infer_tensor *infer_mul(infer_tensor *a, infer_tensor *b)
{
    return node_add(&(infer_tensor){.op = OP_MUL, .src = {a, b}}, binary_rule, NULL);
}

infer_tensor *infer_div(infer_tensor *a, infer_tensor *b)
{
    return node_add(&(infer_tensor){.op = OP_DIV, .src = {a, b}}, binary_rule, NULL);
}

static infer_status scale_rule(infer_tensor *node, const void *scale)
{
    node->params.scale = *(const float *)scale;
    if (!isfinite(node->params.scale))
        return REFUSE("the scale is %g", node->params.scale);
    return set_like_first(node);
}

infer_tensor *infer_scale(infer_tensor *x, float factor)
{
    return node_add(&(infer_tensor){.op = OP_SCALE, .src = {x}}, scale_rule, &factor);
}

static infer_status activation_rule(infer_tensor *node, const void *activation)
{
    node->params.activation = *(const infer_activation *)activation;
    if ((unsigned)node->params.activation > INFER_ACTIVATION_SWIGLU_OAI)
        return REFUSE("there is no activation %d", (int)node->params.activation);
    if (node->src[1] && !tensor_same_shape(node->src[0], node->src[1]))
        return REFUSE("the shapes of gate and up differ");
    return set_like_first(node);
}

infer_tensor *infer_unary(infer_tensor *x, infer_activation activation)
{
    return node_add(&(infer_tensor){.op = OP_UNARY, .src = {x}}, activation_rule, &activation);
}

infer_tensor *infer_glu(infer_tensor *gate, infer_tensor *up, infer_activation activation)
{
    return node_add(&(infer_tensor){.op = OP_GLU, .src = {gate, up}}, activation_rule, &activation);
}

static infer_status rms_norm_rule(infer_tensor *node, const void *epsilon)
{
    node->params.epsilon = *(const float *)epsilon;
    if (!isfinite(node->params.epsilon) || node->params.epsilon < 0)
        return REFUSE("epsilon is %g, and must be finite and not negative", node->params.epsilon);
    return set_like_first(node);
}

infer_tensor *infer_rms_norm(infer_tensor *x, float epsilon)
{
    return node_add(&(infer_tensor){.op = OP_RMS_NORM, .src = {x}}, rms_norm_rule, &epsilon);
}

static infer_status soft_max_rule(infer_tensor *node, const void *scale)
{
    const infer_tensor *x = node->src[0];
    const infer_tensor *mask = node->src[1];
    if (mask && !dims_match(mask, 0, x, 0))
        return REFUSE("the rows of mask and x differ in length");
    if (mask && !fills(mask, x))
        return REFUSE("mask does not repeat to fill x");
    return scale_rule(node, scale);
}

infer_tensor *infer_soft_max(infer_tensor *x, infer_tensor *mask, float scale)
{
    return node_add(&(infer_tensor){.op = OP_SOFT_MAX, .src = {x, mask}}, soft_max_rule, &scale);
}

static infer_status set_reduced(infer_tensor *node, infer_type type, int64_t row_length)
{
    infer_shape shape = infer_tensor_shape(node->src[0]);
    shape.ne[0] = row_length;
    shape.length[0] = INFER_LENGTH_FIXED;
    return node_set_dense(node, type, shape);
}

static infer_status sum_rows_rule(infer_tensor *node, const void *args)
{
    (void)args;
    return set_reduced(node, INFER_TYPE_F32, 1);
}

infer_tensor *infer_sum_rows(infer_tensor *x)
{
    return node_add(&(infer_tensor){.op = OP_SUM_ROWS, .src = {x}}, sum_rows_rule, NULL);
}

static infer_status top_k_rule(infer_tensor *node, const void *args)
{
    int32_t k = *(const int32_t *)args;
    if (!dim_is_fixed(node->src[0], 0))
        return REFUSE("dimension 0 of x cannot follow a length");
    if (k < 1 || k > node->src[0]->ne[0])
        return REFUSE("k is %d, and must be from 1 to the length of a row", k);
    if (k > INFER_MAX_TOP_K)
        return FAIL(INFER_ERROR_LIMIT, "k is %d, past the limit of %d", k, INFER_MAX_TOP_K);
    return set_reduced(node, INFER_TYPE_I32, k);
}

infer_tensor *infer_top_k(infer_tensor *x, int32_t k)
{
    return node_add(&(infer_tensor){.op = OP_TOP_K, .src = {x}}, top_k_rule, &k);
}

static infer_status candidates_rule(infer_tensor *node, const void *args)
{
    (void)args;
    const infer_tensor *draws = node->src[1];
    if (draws->ne[0] != WORDS_OF(struct draw) || !dims_match(draws, 1, node->src[0], 1))
        return REFUSE("there must be one draw for each row of logits");
    infer_shape shape = INFER_SHAPE(WORDS_OF(struct candidates));
    shape_take_dim(&shape, 1, draws, 1);
    return node_set_dense(node, INFER_TYPE_I32, shape);
}

infer_tensor *pick_candidates(infer_tensor *logits, infer_tensor *draws)
{
    return node_add(&(infer_tensor){.op = OP_CANDIDATES, .src = {logits, draws}}, candidates_rule, NULL);
}
