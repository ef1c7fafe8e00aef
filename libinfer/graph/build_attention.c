/* ROPE and attention. */
#include "graph/builder.h"

#include "base/util.h"

#include <math.h>

static infer_status read_rope_options(struct rope_params *params, const void *theirs, int64_t head_size)
{
    infer_rope_options options = INFER_ROPE_OPTIONS_INIT;
    TRY(sized_read(&options, sizeof options, theirs));
    if ((unsigned)options.pairing > INFER_ROPE_HALVES)
        return REFUSE("there is no pairing %d", (int)options.pairing);
    if (options.dims < 0 || options.dims % 2 || options.dims > head_size)
        return REFUSE("dims is %d, and must be even and at most the head size", options.dims);
    if (!isfinite(options.base) || options.base <= 0)
        return REFUSE("base is %g, and must be finite and positive", options.base);
    if (!isfinite(options.position_scale) || !isfinite(options.magnitude))
        return REFUSE("position_scale is %g and magnitude is %g; both must be finite", options.position_scale,
                      options.magnitude);
    *params = (struct rope_params){options.pairing, options.dims ? options.dims : (int32_t)head_size, options.base,
                                   options.position_scale, options.magnitude};
    return INFER_OK;
}

static infer_status rope_rule(infer_tensor *node, const void *options)
{
    const infer_tensor *x = node->src[0];
    const infer_tensor *divisors = node->src[2];
    if (!dim_is_fixed(x, 0) || x->ne[0] % 2)
        return REFUSE("dimension 0 of x must be fixed and even");
    if (x->ne[0] > INFER_MAX_ROPE_SIZE)
        return FAIL(INFER_ERROR_LIMIT, "a head is past the limit of %d elements", INFER_MAX_ROPE_SIZE);
    if (!dims_match(node->src[1], 0, x, 2))
        return REFUSE("positions must match dimension 2 of x");
    TRY(read_rope_options(&node->params.rope, options, x->ne[0]));
    int32_t pairs = node->params.rope.dims / 2;
    if (divisors && (!dim_is_fixed(divisors, 0) || divisors->ne[0] != pairs))
        return REFUSE("divisors must have %d elements, one for each pair that turns", pairs);
    return node_set_dense(node, INFER_TYPE_F32, infer_tensor_shape(x));
}

infer_tensor *infer_rope(infer_tensor *x, infer_tensor *positions, infer_tensor *divisors,
                         const infer_rope_options *options)
{
    return node_add(&(infer_tensor){.op = OP_ROPE, .src = {x, positions, divisors}}, rope_rule, options);
}

static infer_status read_attention_options(infer_tensor *node, const void *theirs)
{
    const infer_tensor *q = node->src[0];
    struct attention_params *params = &node->params.attention;
    infer_attention_options options = INFER_ATTENTION_OPTIONS_INIT;
    TRY(sized_read(&options, sizeof options, theirs));
    if (!isfinite(options.scale))
        return REFUSE("the scale is %g", options.scale);
    if (options.window < 0 || (options.window && !options.causal))
        return REFUSE("the window is %d: it cannot be negative, and needs `causal`", options.window);
    params->scale = options.scale != 0 ? options.scale : 1 / sqrtf((float)q->ne[0]);
    params->causal = options.causal;
    params->window = options.window;
    node->src[4] = options.sinks;
    if (options.sinks && !dims_match(options.sinks, 0, q, 2))
        return REFUSE("there must be a sink for each head");
    return node_check_operand(node, 4);
}

static infer_status check_heads(const infer_tensor *q, const infer_tensor *k, const infer_tensor *v)
{
    if (!dims_match(q, 0, k, 0))
        return REFUSE("the head sizes of q and k differ");
    if (!dims_match(k, 1, v, 1) || !dims_match(k, 2, v, 2))
        return REFUSE("k and v must match in dimensions 1 and 2");
    if (!dim_is_fixed(q, 0) || !dim_is_fixed(v, 0) || !dim_is_fixed(q, 2) || !dim_is_fixed(k, 2))
        return REFUSE("only dimension 1 of q, k and v may follow a length");
    if (q->ne[2] % k->ne[2])
        return REFUSE("the number of heads of k must divide that of q");
    if (k->type != v->type)
        return REFUSE("the types of k and v differ");
    if (k->type == INFER_TYPE_Q8_0 && (k->offset || v->offset))
        return REFUSE("in q8_0, k and v must begin where their buffers do");
    if (q->ne[0] > INFER_MAX_HEAD_SIZE || v->ne[0] > INFER_MAX_HEAD_SIZE)
        return FAIL(INFER_ERROR_LIMIT, "a head is past the limit of %d elements", INFER_MAX_HEAD_SIZE);
    return INFER_OK;
}

static infer_status flash_attn_rule(infer_tensor *node, const void *options)
{
    const infer_tensor *q = node->src[0];
    const infer_tensor *k = node->src[1];
    const infer_tensor *v = node->src[2];
    const infer_tensor *mask = node->op == OP_PAGED_ATTN ? NULL : node->src[3];
    TRY(check_heads(q, k, v));
    if (mask && (!dims_match(mask, 0, k, 1) || !dims_match(mask, 1, q, 1)))
        return REFUSE("mask must have a row for each query, with an element for each position of k");
    TRY(read_attention_options(node, options));
    infer_shape shape = INFER_SHAPE(v->ne[0], q->ne[2]);
    shape_take_dim(&shape, 2, q, 1);
    return node_set_dense(node, INFER_TYPE_F32, shape);
}

infer_tensor *infer_flash_attn(infer_tensor *q, infer_tensor *k, infer_tensor *v, infer_tensor *mask,
                               const infer_attention_options *options)
{
    return node_add(&(infer_tensor){.op = OP_FLASH_ATTN_EXT, .src = {q, k, v, mask}}, flash_attn_rule, options);
}

infer_tensor *paged_attention(infer_tensor *q, infer_tensor *k, infer_tensor *v, infer_tensor *table,
                              const struct table_limits *limits, const infer_attention_options *options)
{
    infer_tensor draft = {.op = OP_PAGED_ATTN, .src = {q, k, v, table}, .params.attention.table = *limits};
    return node_add(&draft, flash_attn_rule, options);
}
