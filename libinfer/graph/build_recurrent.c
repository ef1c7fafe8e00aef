/* The ops of recurrent layers. */
#include "graph/builder.h"
#include "graph/model_ops.h"

#include <math.h>

static infer_status conv_rule(infer_tensor *node, const void *args)
{
    (void)args;
    const infer_tensor *x = node->src[0], *taps = node->src[1], *tails = node->src[2];
    if (taps->ne[0] > MAX_TAPS || !dims_match(taps, 1, x, 0) || tails->ne[0] != x->ne[0] * (taps->ne[0] - 1))
        return REFUSE("each channel needs from 2 to %d taps, and a tail of one fewer", MAX_TAPS);
    return node_set_dense(node, INFER_TYPE_F32, infer_tensor_shape(x));
}

infer_tensor *causal_conv(infer_tensor *x, infer_tensor *tails, infer_tensor *taps, infer_tensor *spans)
{
    return node_add(&(infer_tensor){.op = OP_SSM_CONV, .src = {x, taps, tails, spans}}, conv_rule, NULL);
}

static infer_status delta_rule(infer_tensor *node, const void *args)
{
    (void)args;
    infer_tensor *const *src = node->src;
    int64_t heads = src[DELTA_ALPHA]->ne[0];
    int64_t size = (int64_t)sqrt((double)src[DELTA_STATES]->ne[0] / (double)heads);
    int64_t keys = src[DELTA_QKV]->ne[0] - heads * size;
    if (size * size * heads != src[DELTA_STATES]->ne[0] || size > MAX_STATE_SIZE)
        return REFUSE("each head needs a square state, of up to %d a side", MAX_STATE_SIZE);
    if (keys <= 0 || keys % (2 * size))
        return REFUSE("qkv must hold as many queries as keys, and a value for each head");
    if (!tensor_same_shape(src[DELTA_ALPHA], src[DELTA_BETA]) || !dims_match(src[DELTA_ALPHA], 1, src[DELTA_QKV], 1) ||
        src[DELTA_BIAS]->ne[0] != heads || src[DELTA_RATE]->ne[0] != heads)
        return REFUSE("the gates must match the heads and the tokens");
    infer_shape shape = INFER_SHAPE(size, heads);
    shape_take_dim(&shape, 2, src[DELTA_QKV], 1);
    return node_set_dense(node, INFER_TYPE_F32, shape);
}

infer_tensor *gated_delta_net(infer_tensor *qkv, infer_tensor *states, const struct delta_gates *gates,
                              infer_tensor *spans, float epsilon)
{
    infer_tensor draft = {.op = OP_GATED_DELTA_NET,
                          .src = {qkv, gates->alpha, states, gates->beta, gates->bias, gates->rate, spans},
                          .params.epsilon = epsilon};
    return node_add(&draft, delta_rule, NULL);
}
