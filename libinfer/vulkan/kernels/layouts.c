/* A matmul on fragments first packs its activations, which takes a dispatch. Where only such matmuls read the result of
 * a norm, a GLU or attention, that is written packed at once, in the memory of its floats. shaders/lib/packed.glsl has
 * the layout. */
#include "vulkan/kernels/lowering.h"

#include <stdlib.h>

#define NEEDS_FLOATS UINT32_MAX

/* A matmul can read the order of another type, though not as fast, but not tiles of another width. */
static void ask_for(uint32_t *agreed, uint32_t layout)
{
    if (!layout || (*agreed && *agreed % LAYOUT_TYPE_UNIT != layout % LAYOUT_TYPE_UNIT))
        *agreed = NEEDS_FLOATS;
    else if (!*agreed)
        *agreed = layout;
}

/* Whether a row of `x` is a token's whole result: a row of a norm or a GLU, or all the heads of attention. */
static bool has_whole_rows(const infer_tensor *x)
{
    const infer_tensor *base = x->base;
    if (!op_is_attention(base->op))
        return x == base;
    return x->op == OP_RESHAPE && x->src[0] == base && x->ne[0] == base->ne[0] * base->ne[1];
}

static void ask_for_inputs(const struct vulkan_device *device, const struct step *step, uint32_t *layouts)
{
    if (step->kind == STEP_UPLOAD || step->kind == STEP_DOWNLOAD)
        layouts[step->members[0]->index] = NEEDS_FLOATS;
    if (step->kind != STEP_COMPUTE)
        return;
    uint32_t wanted = step->side == SIDE_DEVICE ? matmul_input_layout(device, step) : 0;
    for (uint32_t m = 0; m < step->member_count; m++)
        for (int slot = 0; slot < MAX_SRC; slot++) {
            const infer_tensor *source = step->members[m]->src[slot];
            if (!source || step_has_member(step, source->base))
                continue;
            bool is_x = step->members[m]->op == OP_MUL_MAT && slot == 1 && has_whole_rows(source);
            ask_for(&layouts[source->base->index], is_x ? wanted : 0);
        }
}

static bool can_pack_result(const struct vulkan_device *device, const struct step *step)
{
    if (step->fusion == FUSION_MUL_MAT_GLU)
        return matmul_is_on_fragments(device, step);
    if (op_is_attention(step->members[0]->op))
        return attention_can_pack(device, step->members[0]);
    return step->fusion == FUSION_RMS_NORM_MUL || step->fusion == FUSION_ADD_RMS_NORM_MUL;
}

infer_status choose_layouts(const struct vulkan_device *device, struct plan *plan)
{
    uint32_t *wanted = calloc(2 * plan->node_count, sizeof *wanted);
    if (!wanted)
        return FAIL_NO_MEMORY();
    uint32_t *written = wanted + plan->node_count;
    for (size_t s = 0; s < plan->step_count; s++)
        ask_for_inputs(device, &plan->steps[s], wanted);
    for (struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->kind != STEP_COMPUTE || step->side != SIDE_DEVICE)
            continue;
        if (step->members[0]->op == OP_MUL_MAT)
            step->input_layout = written[step->members[0]->src[1]->base->index];
        uint32_t result = result_of(step)->index;
        if (wanted[result] != NEEDS_FLOATS && can_pack_result(device, step))
            step->result_layout = written[result] = wanted[result];
        if (step->input_layout)
            choose_kernels(device, step);
    }
    free(wanted);
    return INFER_OK;
}
