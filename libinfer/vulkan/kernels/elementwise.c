/* Kernels in which each thread works alone. */
#include "vulkan/kernels/lowering.h"

#include <stdio.h>

enum { THREADS = 256, GATHER_THREADS = 64 };

void lower_transfer(struct lowering *lowering)
{
    const infer_tensor *tensor = lowering->step->members[0];
    bool up = lowering->step->kind == STEP_UPLOAD;
    /* Only the outermost dimension's unused part lies in one piece, to be left behind. */
    int outer = INFER_MAX_DIMS - 1;
    while (outer > 0 && tensor->ne[outer] == 1)
        outer--;
    struct dispatch *dispatch = add_dispatch(lowering, (struct kernel){"transfer", FORM_PLAIN, {THREADS}},
                                             div_up(div_up(tensor_span(tensor), 16), THREADS));
    struct transfer_args *args = &dispatch->args.transfer;
    args->from = address_on(lowering, tensor, up ? SIDE_HOST : SIDE_DEVICE);
    args->to = address_on(lowering, tensor, up ? SIDE_DEVICE : SIDE_HOST);
    args->host = lowering->host_block;
    args->count = size_from(dispatch, 0, tensor, outer);
    args->bytes = (uint32_t)tensor->nb[outer];
}

static uint32_t bits_type(const infer_tensor *tensor)
{
    return tensor->type == INFER_TYPE_F16 ? INFER_TYPE_F16 : INFER_TYPE_F32;
}

static bool is_wide_f32(const infer_tensor *tensor)
{
    return tensor->type == INFER_TYPE_F32 && is_wide(tensor, 4);
}

void lower_elementwise(struct lowering *lowering)
{
    static const uint32_t codes[OP_COUNT] = {
        [OP_CONT] = ELEMENT_COPY,   [OP_CPY] = ELEMENT_COPY, [OP_ADD] = ELEMENT_ADD,
        [OP_MUL] = ELEMENT_MUL,     [OP_DIV] = ELEMENT_DIV,  [OP_SCALE] = ELEMENT_SCALE,
        [OP_UNARY] = ELEMENT_UNARY, [OP_GLU] = ELEMENT_GLU,  [OP_CONCAT] = ELEMENT_CONCAT,
    };
    const infer_tensor *node = lowering->step->members[0];
    const infer_tensor *a = node->src[0];
    const infer_tensor *b = node->src[1] && node->op != OP_CPY ? node->src[1] : a;
    bool wide = is_wide_f32(a) && is_wide_f32(b) && is_wide_f32(node);
    uint32_t activation = node->op == OP_UNARY || node->op == OP_GLU ? node->params.activation : 0;
    struct kernel kernel = {
        "elementwise", FORM_PLAIN, {THREADS, 0, codes[node->op], wide, activation, bits_type(a), bits_type(node)}};
    struct dispatch *dispatch =
        add_dispatch(lowering, kernel, div_up((uint64_t)tensor_elements(node) / (wide ? 4 : 1), THREADS));
    struct elementwise_args *args = &dispatch->args.elementwise;
    args->a = strided_of(lowering, a);
    args->b = strided_of(lowering, b);
    args->dst = strided_of(lowering, node);
    sizes_from(dispatch, args->ne, 4, node);
    capacities_of(args->b_ne, b);
    args->scale = node->op == OP_SCALE ? node->params.scale : 0;
    snprintf(lowering->detail, sizeof lowering->detail, "%s", wide ? "" : "narrow");
}

/* In the order of the additions. */
static uint32_t list_terms(const struct step *step, const infer_tensor *terms[FUSION_MAX_MEMBERS + 1])
{
    terms[0] = step->members[0]->src[0];
    terms[1] = step->members[0]->src[1];
    for (uint32_t m = 1; m < step->member_count; m++)
        terms[m + 1] = other_operand(step->members[m], step->members[m - 1]);
    return step->member_count + 1;
}

enum fusion_reason accepts_multi_add(const struct step *step)
{
    const infer_tensor *terms[FUSION_MAX_MEMBERS + 1];
    const infer_tensor *sum = result_of(step);
    uint32_t count = list_terms(step, terms);
    if (count > MULTI_ADD_TERMS || sum->ne[2] * sum->ne[3] > 1)
        return REASON_SHAPE;
    for (uint32_t i = 0; i < count; i++) {
        if (!repeats_by_stride(sum, terms[i]))
            return REASON_SHAPE;
        if (!tensor_has_dense_rows(terms[i]))
            return REASON_LAYOUT;
    }
    return REASON_NONE;
}

void lower_multi_add(struct lowering *lowering)
{
    enum { WIDE = 2, TERMS, FIRST_STRIDE };
    const infer_tensor *terms[FUSION_MAX_MEMBERS + 1];
    const infer_tensor *sum = result_of(lowering->step);
    uint32_t count = list_terms(lowering->step, terms);
    struct dispatch *dispatch =
        add_dispatch(lowering, (struct kernel){"multi_add", FORM_PLAIN, {THREADS, [WIDE] = true, [TERMS] = count}},
                     div_up(div_up((uint64_t)sum->ne[0], 4) * row_count(sum), THREADS));
    struct multi_add_args *args = &dispatch->args.multi_add;
    for (uint32_t i = 0; i < count; i++) {
        args->terms[i] = address_of(lowering, terms[i]);
        dispatch->kernel.constants[WIDE] &= is_wide(terms[i], 4);
        dispatch->kernel.constants[FIRST_STRIDE + i] = stride_of(terms[i], 1);
    }
    args->dst = address_of(lowering, sum);
    sizes_from(dispatch, args->ne, 2, sum);
}

void lower_get_rows(struct lowering *lowering)
{
    const infer_tensor *node = lowering->step->members[0];
    const infer_tensor *table = node->src[0];
    const infer_tensor *ids = node->src[1];
    struct dispatch *dispatch = add_dispatch(
        lowering, (struct kernel){"get_rows", FORM_PLAIN, {GATHER_THREADS, 0, table->type, is_wide(table, 32)}},
        div_up(div_up((uint64_t)node->ne[0], 32) * row_count(node), GATHER_THREADS));
    struct get_rows_args *args = &dispatch->args.get_rows;
    args->table = weights_of(lowering, table);
    args->ids = address_of(lowering, ids);
    args->dst = address_of(lowering, node);
    sizes_from(dispatch, args->ne, 3, node);
    args->rows = size_from(dispatch, 3, table, 1);
    for (int i = 0; i < 2; i++) {
        args->table_nb[i] = stride_of(table, 1 + i);
        args->ids_nb[i] = stride_of(ids, i);
    }
}

void lower_set_rows(struct lowering *lowering)
{
    const infer_tensor *node = lowering->step->members[0];
    const infer_tensor *x = node->src[0];
    uint32_t block = type_info(node->type)->block;
    uint32_t threads = block > 1 ? GATHER_THREADS : THREADS;
    struct dispatch *dispatch =
        add_dispatch(lowering, (struct kernel){"set_rows", FORM_PLAIN, {threads, 0, node->type}},
                     div_up((uint64_t)tensor_elements(x) / block, threads));
    struct set_rows_args *args = &dispatch->args.set_rows;
    args->ids = address_of(lowering, node->src[1]);
    args->ids_nb = stride_of(node->src[1], 0);
    args->x = rows_of(lowering, x);
    struct weights dst = weights_of(lowering, node);
    args->dst = (struct rows){(uint32_t)dst.data, (uint32_t)(dst.data >> 32), {stride_of(node, 1), stride_of(node, 2)}};
    args->planes = (struct planes){dst.blocks, dst.first};
    sizes_from(dispatch, args->ne, 3, x);
    args->rows = size_from(dispatch, 3, node, 1);
}
