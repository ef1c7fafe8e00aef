/* Kernels that work along a row: norms, softmax, selection and RoPE. */
#include "vulkan/kernels/lowering.h"

#include <math.h>
#include <string.h>

enum { NORM_THREADS = 512, CANDIDATE_THREADS = 1024, ROPE_THREADS = 128 };

uint32_t threads_for(const struct vulkan_device *device, uint64_t wanted, uint32_t most)
{
    uint32_t threads = device->lanes;
    while (threads < wanted && 2 * threads <= team_threads(device, most, most))
        threads *= 2;
    return threads;
}

const infer_tensor *norm_weight(const struct step *step)
{
    const infer_tensor *mul = find_member(step, OP_MUL);
    const infer_tensor *norm = find_member(step, OP_RMS_NORM);
    return mul && norm ? other_operand(mul, norm) : NULL;
}

/* What the group's ADD brings in, before the norm or after it; or NULL. */
static const infer_tensor *addend_of(const struct step *step)
{
    if (step->fusion == FUSION_RMS_NORM_MUL_ADD)
        return other_operand(step->members[2], step->members[1]);
    return step->fusion == FUSION_ADD_RMS_NORM_MUL ? step->members[0]->src[1] : NULL;
}

enum fusion_reason accepts_rms_norm(const struct step *step)
{
    const infer_tensor *addend = addend_of(step);
    if (addend && !repeats_by_stride(step->members[0], addend))
        return REASON_SHAPE;
    if (addend && (!tensor_has_dense_rows(step->members[0]->src[0]) || !tensor_has_dense_rows(addend)))
        return REASON_LAYOUT;
    return tensor_has_dense_rows(norm_weight(step)) ? REASON_NONE : REASON_LAYOUT;
}

void lower_rms_norm(struct lowering *lowering)
{
    const infer_tensor *norm = find_member(lowering->step, OP_RMS_NORM);
    const infer_tensor *add = find_member(lowering->step, OP_ADD);
    const infer_tensor *x = lowering->step->members[0]->src[0];
    const infer_tensor *addend = add ? addend_of(lowering->step) : x;
    bool adds_last = lowering->step->fusion == FUSION_RMS_NORM_MUL_ADD;
    const infer_tensor *weight = norm_weight(lowering->step);
    bool wide = is_wide(x, 4) && is_wide(addend, 4) && (!weight || (is_wide(weight, 4) && weight->ne[0] == x->ne[0]));
    struct kernel kernel = {"rms_norm",
                            reducing_form(lowering->device),
                            {threads_for(lowering->device, div_up((uint64_t)x->ne[0], 8), NORM_THREADS), 0, wide,
                             add && !adds_last, weight != NULL, adds_last}};
    kernel.constants[CONSTANT_LANES] = add ? lowering->device->narrow_lanes : 0; /* those have more registers */
    kernel.constants[CONSTANT_RESULT_LAYOUT] = lowering->step->result_layout;
    struct dispatch *dispatch = add_dispatch(lowering, kernel, row_count(x));
    struct rms_norm_args *args = &dispatch->args.rms_norm;
    args->dst = address_of(lowering, result_of(lowering->step));
    args->sum = address_of(lowering, add);
    args->x = rows_of(lowering, x);
    args->addend = rows_of(lowering, addend);
    if (weight) {
        args->weight = rows_of(lowering, weight);
        capacities_of(args->weight_ne, weight);
    }
    sizes_from(dispatch, args->ne, 4, x);
    args->epsilon = norm->params.epsilon;
}

struct row_args *add_row_dispatch(struct lowering *lowering, struct kernel kernel)
{
    const infer_tensor *x = lowering->step->members[0]->src[0];
    struct dispatch *dispatch = add_dispatch(lowering, kernel, row_count(x));
    struct row_args *args = &dispatch->args.row;
    args->dst = address_of(lowering, result_of(lowering->step));
    args->x = rows_of(lowering, x);
    sizes_from(dispatch, args->ne, 4, x);
    args->k = (uint32_t)result_of(lowering->step)->ne[0];
    args->scale = lowering->step->members[0]->params.scale;
    return args;
}

void lower_row_op(struct lowering *lowering)
{
    static const char *const shaders[OP_COUNT] = {
        [OP_SOFT_MAX] = "soft_max", [OP_SUM_ROWS] = "sum_rows", [OP_TOP_K] = "top_k"};
    const infer_tensor *node = lowering->step->members[0];
    const infer_tensor *mask = node->src[1];
    uint32_t threads = threads_for(lowering->device, div_up((uint64_t)node->src[0]->ne[0], 4), ROW_THREADS);
    struct row_args *args =
        add_row_dispatch(lowering, (struct kernel){shaders[node->op],
                                                   reducing_form(lowering->device),
                                                   {threads, 0, mask != NULL, mask ? mask->type : 0}});
    if (mask) {
        args->mask = rows_of(lowering, mask);
        capacities_of(args->mask_ne, mask);
    }
}

void lower_candidates(struct lowering *lowering)
{
    const struct vulkan_device *device = lowering->device;
    /* Reductions through shared memory leave no room there for more threads. */
    uint32_t most = device_can(device, CAN_SUBGROUPS) ? MIN(32 * device->narrow_lanes, CANDIDATE_THREADS) : ROW_THREADS;
    struct kernel kernel = {
        "candidates", reducing_form(device), {threads_for(device, most, most), device->narrow_lanes}};
    add_row_dispatch(lowering, kernel)->ids = address_of(lowering, lowering->step->members[0]->src[1]);
}

enum fusion_reason accepts_rope(const struct step *step)
{
    const infer_tensor *rope = find_member(step, OP_ROPE);
    const infer_tensor *store = find_member(step, OP_SET_ROWS);
    const infer_tensor *weight = norm_weight(step);
    if (weight && (weight->ne[0] != rope->ne[0] || row_count(weight) > 1))
        return REASON_SHAPE;
    /* A head must be whole blocks, and a workgroup's heads fit in shared memory. */
    if (store && store->type == INFER_TYPE_Q8_0 && (rope->ne[0] % 32 || rope->ne[0] > INFER_MAX_HEAD_SIZE))
        return REASON_SHAPE;
    if ((weight && !tensor_has_dense_rows(weight)) || (store && !tensor_has_dense_rows(store->src[1])))
        return REASON_LAYOUT;
    return REASON_NONE;
}

void set_rope_constants(struct kernel *kernel, const infer_tensor *rope)
{
    const struct rope_params *params = &rope->params.rope;
    const uint32_t constants[] = {
        params->pairing == INFER_ROPE_HALVES,
        rope->src[2] != NULL,
        (uint32_t)rope->ne[0],
        (uint32_t)params->dims,
        float_bits((float)(-2 * log2((double)params->base) / params->dims)),
        float_bits(params->position_scale),
        float_bits(params->magnitude),
    };
    memcpy(&kernel->constants[CONSTANT_ROPE], constants, sizeof constants);
}

void lower_rope(struct lowering *lowering)
{
    const struct vulkan_device *device = lowering->device;
    const infer_tensor *rope = find_member(lowering->step, OP_ROPE);
    const infer_tensor *norm = find_member(lowering->step, OP_RMS_NORM);
    const infer_tensor *store = find_member(lowering->step, OP_SET_ROWS);
    const infer_tensor *dst = result_of(lowering->step);
    /* To quantise, a lane holds a whole block in registers, and each team its head in shared memory. A wide head takes
     * many registers too. */
    bool quantises = dst->type == INFER_TYPE_Q8_0;
    uint32_t lanes = quantises || rope->ne[0] > 128 ? device->narrow_lanes : device->lanes;
    uint32_t threads = quantises ? MIN(4 * lanes, ROPE_THREADS) : ROPE_THREADS;
    struct kernel kernel = {"rope", reducing_form(device), {threads, lanes, norm != NULL, store != NULL, dst->type}};
    set_rope_constants(&kernel, rope);
    struct dispatch *dispatch = add_dispatch(lowering, kernel, div_up(row_count(rope), threads / lanes));
    struct rope_args *args = &dispatch->args.rope;
    args->positions = address_of(lowering, rope->src[1]);
    args->divisors = address_of(lowering, rope->src[2]);
    struct weights place = weights_of(lowering, dst);
    args->dst = place.data;
    args->planes = (struct planes){place.blocks, place.first};
    args->x = rows_of(lowering, lowering->step->members[0]->src[0]);
    sizes_from(dispatch, args->ne, 4, rope);
    if (norm) {
        args->weight = address_of(lowering, norm_weight(lowering->step));
        args->epsilon = norm->params.epsilon;
    }
    if (store) {
        args->ids = address_of(lowering, store->src[1]);
        args->dst_rows = size_from(dispatch, 4, store, 1);
        args->dst_nb = stride_of(store, 1);
    }
}
