/* MUL_MAT and MUL_MAT_ID with what is fused after them: a mat-vec for few columns, tiles for many. */
#include "vulkan/kernels/product.h"

#include <stdio.h>

enum { COLUMNS = 9 };

static struct product product_of(const struct step *step)
{
    const infer_tensor *norm = find_member(step, OP_RMS_NORM);
    const infer_tensor *node = step->members[norm ? 2 : 0];
    const infer_tensor *last = result_of(step);
    struct product p = {node, node->src[0], norm ? norm->src[0] : node->src[1], node->src[2], .matrices = 1};
    p.units = div_up((uint64_t)p.w->ne[0], 32);
    p.columns = row_count(node);
    if (last->op == OP_GLU) {
        p.epilogue = EPILOGUE_GLU;
        p.other = last->src[1]->src[0];
        p.matrices = 2;
    } else if (last != node) {
        p.epilogue = last->op == OP_ADD ? EPILOGUE_ADD : EPILOGUE_SCALE;
        p.other = other_operand(last, node);
    }
    return p;
}

enum fusion_reason accepts_matmul(const struct step *step)
{
    struct product p = product_of(step);
    if (p.epilogue != EPILOGUE_ADD && p.epilogue != EPILOGUE_SCALE)
        return norm_weight(step) ? accepts_folded_norm(step) : REASON_NONE;
    bool repeats = p.epilogue == EPILOGUE_ADD ? repeats_by_stride(p.node, p.other) : true;
    for (int dim = 1; dim < 3; dim++)
        repeats = repeats && (p.other->ne[dim] == 1 || p.other->ne[dim] == p.node->ne[dim]);
    if (!repeats || p.other->ne[3] > 1)
        return REASON_SHAPE;
    return tensor_has_dense_rows(p.other) ? REASON_NONE : REASON_LAYOUT;
}

bool weights_are_wide(const struct product *p)
{
    return is_wide(p->w, 32) && (p->matrices == 1 || is_wide(p->other, 32));
}

struct dispatch *add_product(struct lowering *lowering, const struct product *p, struct kernel kernel, uint64_t groups)
{
    const infer_tensor *last = result_of(lowering->step);
    kernel.constants[TYPE] = p->w->type;
    kernel.constants[BY_EXPERT] = p->ids != NULL;
    kernel.constants[EPILOGUE] = p->epilogue;
    kernel.constants[ACTIVATION] = p->epilogue == EPILOGUE_GLU ? last->params.activation : 0;
    /* Where one matrix serves all, its stride is 0 and any divisor will do. */
    kernel.constants[REPEAT_2] = p->ids || p->w->ne[2] == 1 ? 1 : (uint32_t)(p->x->ne[2] / p->w->ne[2]);
    kernel.constants[REPEAT_3] = p->w->ne[3] == 1 ? 1 : (uint32_t)(p->x->ne[3] / p->w->ne[3]);

    struct dispatch *dispatch = add_dispatch(lowering, kernel, groups);
    struct matmul_args *args = &dispatch->args.matmul;
    args->w = weights_of(lowering, p->w);
    if (p->epilogue == EPILOGUE_GLU)
        args->other = weights_of(lowering, p->other);
    else if (p->other)
        args->other = (struct weights){address_of(lowering, p->other), stride_of(p->other, 1), stride_of(p->other, 2)};
    args->x = address_of(lowering, p->x);
    args->dst = address_of(lowering, last);
    args->m = size_from(dispatch, 0, p->node, 0);
    args->n = size_from(dispatch, 1, p->node, 1);
    args->ne2 = size_from(dispatch, 2, p->node, 2);
    args->ne3 = size_from(dispatch, 3, p->node, 3);
    args->k = size_from(dispatch, 4, p->w, 0);
    for (int i = 0; i < 3; i++) {
        args->w_nb[i] = stride_of(p->w, 1 + i);
        args->x_nb[i] = stride_of(p->x, 1 + i);
    }
    if (p->ids) {
        args->extra = address_of(lowering, p->ids);
        args->ids_nb = stride_of(p->ids, 1);
        args->experts = (uint32_t)p->w->ne[2];
    }
    args->share = 1;
    return dispatch;
}

static void lower_matvec(struct lowering *lowering, const struct product *p)
{
    uint64_t m = (uint64_t)p->node->ne[0];
    uint32_t slots;
    struct kernel kernel =
        matvec_kernel(lowering, "matvec", p->w->type, p->w->ne[0], m * p->matrices * p->columns, &slots);
    uint32_t rows = slots / p->matrices;
    const infer_tensor *weight = norm_weight(lowering->step);
    kernel.constants[WIDE] = weights_are_wide(p) && is_wide(p->x, 32) && (!weight || is_wide(weight, 32));
    kernel.constants[CONSTANT_ONE_PASS] &= p->w->length[0] == INFER_LENGTH_FIXED;
    bool one_token = p->ids ? p->node->ne[2] == 1 && p->node->length[1] == INFER_LENGTH_FIXED : p->columns == 1;
    kernel.constants[COLUMNS] = one_token ? (uint32_t)p->columns : 0;
    struct matmul_args *args = &add_product(lowering, p, kernel, div_up(m, rows) * p->columns)->args.matmul;
    args->share = rows;
    if (weight)
        args->extra = address_of(lowering, weight);
    snprintf(lowering->detail, sizeof lowering->detail, "%ux%u", rows, kernel.constants[CONSTANT_THREADS]);
}

bool is_matvec(const struct vulkan_device *device, const struct step *step)
{
    struct product p = product_of(step);
    int64_t tokens = p.node->ne[p.ids ? 2 : 1];
    if (tokens <= matvec_max_columns(device, p.w))
        return true;
    /* Tiles gain nothing while few tokens share an expert. */
    int64_t experts = p.w->ne[2];
    return p.ids && (experts > MAX_EXPERTS || (tokens <= MATVEC_MAX_COLUMNS && 2 * (int64_t)p.columns <= experts));
}

bool matmul_is_on_fragments(const struct vulkan_device *device, const struct step *step)
{
    struct product p = product_of(step);
    return !is_matvec(device, step) && tiles_are_fragments(device, &p);
}

uint32_t matmul_input_layout(const struct vulkan_device *device, const struct step *step)
{
    if (step->members[0]->op != OP_MUL_MAT || !matmul_is_on_fragments(device, step))
        return 0;
    struct product p = product_of(step);
    return fragments_input_layout(device, &p);
}

void lower_matmul(struct lowering *lowering)
{
    struct product p = product_of(lowering->step);
    if (is_matvec(lowering->device, lowering->step))
        lower_matvec(lowering, &p);
    else
        lower_tiles(lowering, &p);
}
