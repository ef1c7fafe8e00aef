/* Which function lowers each op and each fusion. */
#include "vulkan/kernels/lowering.h"

#include <stdio.h>

typedef void lower_fn(struct lowering *lowering);

static lower_fn *const ops[OP_COUNT] = {
    [OP_CONT] = lower_elementwise,
    [OP_CPY] = lower_elementwise,
    [OP_GET_ROWS] = lower_get_rows,
    [OP_SET_ROWS] = lower_set_rows,
    [OP_ADD] = lower_elementwise,
    [OP_MUL] = lower_elementwise,
    [OP_DIV] = lower_elementwise,
    [OP_SCALE] = lower_elementwise,
    [OP_UNARY] = lower_elementwise,
    [OP_GLU] = lower_elementwise,
    [OP_RMS_NORM] = lower_rms_norm,
    [OP_SOFT_MAX] = lower_row_op,
    [OP_SUM_ROWS] = lower_row_op,
    [OP_TOP_K] = lower_row_op,
    [OP_MUL_MAT] = lower_matmul,
    [OP_MUL_MAT_ID] = lower_matmul,
    [OP_ROPE] = lower_rope,
    [OP_FLASH_ATTN_EXT] = lower_attention,
    [OP_PAGED_ATTN] = lower_attention,
    [OP_CANDIDATES] = lower_candidates,
    [OP_CONCAT] = lower_elementwise,
    [OP_SSM_CONV] = lower_causal_conv,
    [OP_GATED_DELTA_NET] = lower_gated_delta_net,
};

static const struct {
    lower_fn *lower;
    enum fusion_reason (*accepts)(const struct step *step);
} fusions[FUSION_COUNT] = {
    [FUSION_ADD_RMS_NORM_MUL] = {lower_rms_norm, accepts_rms_norm},
    [FUSION_NORM_QKV_ROPE_SET_ROWS] = {lower_qkv, accepts_qkv},
    [FUSION_NORM_QKV] = {lower_qkv, accepts_qkv},
    [FUSION_NORM_ROUTER] = {lower_router, accepts_router},
    [FUSION_NORM_ROUTER_ADD] = {lower_router, accepts_router},
    [FUSION_NORM_ROUTER_SIGMOID] = {lower_router, accepts_router},
    [FUSION_NORM_MUL_MAT_GLU] = {lower_matmul, accepts_matmul},
    [FUSION_NORM_MUL_MAT] = {lower_qkv, accepts_qkv},
    [FUSION_RMS_NORM_MUL_ROPE_SET_ROWS] = {lower_rope, accepts_rope},
    [FUSION_RMS_NORM_MUL_ROPE] = {lower_rope, accepts_rope},
    [FUSION_RMS_NORM_MUL_ADD] = {lower_rms_norm, accepts_rms_norm},
    [FUSION_RMS_NORM_MUL] = {lower_rms_norm, accepts_rms_norm},
    [FUSION_ROPE_SET_ROWS] = {lower_rope, accepts_rope},
    [FUSION_MUL_MAT_GLU] = {lower_matmul, accepts_matmul},
    [FUSION_MUL_MAT_ADD] = {lower_matmul, accepts_matmul},
    [FUSION_MUL_MAT_ID_GLU] = {lower_matmul, accepts_matmul},
    [FUSION_MUL_MAT_ID_ADD_GLU] = {lower_expert_glu, accepts_expert_glu},
    [FUSION_MUL_MAT_ID_ADD_SUM] = {lower_expert_sum, accepts_expert_sum},
    [FUSION_MUL_MAT_ID_SUM] = {lower_expert_sum, accepts_expert_sum},
    [FUSION_MUL_MAT_ID_MUL] = {lower_matmul, accepts_matmul},
    [FUSION_TOPK_MOE] = {lower_routing, accepts_routing},
    [FUSION_TOPK_MOE_SIGMOID] = {lower_routing, accepts_routing},
    [FUSION_MULTI_ADD] = {lower_multi_add, accepts_multi_add},
};

enum fusion_reason kernel_accepts(const struct vulkan_device *device, const struct step *step)
{
    if (step->fusion == FUSION_NORM_MUL_MAT_GLU && !is_matvec(device, step))
        return REASON_SHAPE;
    return fusions[step->fusion].lower ? fusions[step->fusion].accepts(step) : REASON_BACKEND;
}

void lower_step(struct lowering *lowering)
{
    const struct step *step = lowering->step;
    if (step->kind != STEP_COMPUTE)
        lower_transfer(lowering);
    else if (step->fusion != FUSION_NONE)
        fusions[step->fusion].lower(lowering);
    else
        ops[step->members[0]->op](lowering);
}

void choose_kernels(const struct vulkan_device *device, struct step *step)
{
    struct lowering lowering = {.device = device, .step = step};
    lower_step(&lowering);
    step->dispatches = lowering.dispatch_count;
    step->scratch_size = lowering.scratch_size;
    const struct kernel *kernel = &lowering.dispatches[lowering.main_dispatch].kernel;
    bool show_form = kernel->form == FORM_SUBGROUP || kernel->form == FORM_INTEGER;
    snprintf(step->kernel, sizeof step->kernel, "%s%s%s%s%s", kernel->shader, show_form ? "." : "",
             show_form ? form_name(kernel->form) : "", lowering.detail[0] ? " " : "", lowering.detail);
}
