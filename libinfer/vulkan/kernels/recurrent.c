/* The kernels of recurrent layers. */
#include "vulkan/kernels/lowering.h"

enum { CONV_THREADS = 256, DELTA_THREADS = 128, ROWS_PER_TEAM = 4 };

void lower_causal_conv(struct lowering *lowering)
{
    const infer_tensor *node = lowering->step->members[0];
    infer_tensor *const *src = node->src;
    struct kernel kernel = {"causal_conv", FORM_PLAIN, {CONV_THREADS, 0, (uint32_t)src[1]->ne[0]}};
    struct dispatch *dispatch = add_dispatch(lowering, kernel, div_up(node->ne[0], CONV_THREADS) * node->ne[1]);
    struct conv_args *args = &dispatch->args.conv;
    args->x = address_of(lowering, src[0]);
    args->tails = address_of(lowering, src[2]);
    args->taps = address_of(lowering, src[1]);
    args->spans = address_of(lowering, src[3]);
    args->dst = address_of(lowering, node);
    args->channels = (uint32_t)node->ne[0];
    args->tokens = size_from(dispatch, 0, node, 1);
    args->span_count = (uint32_t)src[3]->ne[1];
}

void lower_gated_delta_net(struct lowering *lowering)
{
    const infer_tensor *node = lowering->step->members[0];
    infer_tensor *const *src = node->src;
    const struct vulkan_device *device = lowering->device;
    uint32_t size = (uint32_t)node->ne[0], heads = (uint32_t)node->ne[1];
    uint64_t per_head = div_up(size, (uint64_t)ROWS_PER_TEAM * (DELTA_THREADS / device->narrow_lanes));
    struct kernel kernel = {"delta_net", reducing_form(device), {DELTA_THREADS, device->narrow_lanes, size}};
    struct delta_args *args = &add_dispatch(lowering, kernel, per_head * heads * src[DELTA_SPANS]->ne[1])->args.delta;
    args->qkv = address_of(lowering, src[DELTA_QKV]);
    args->states = address_of(lowering, src[DELTA_STATES]);
    args->alpha = address_of(lowering, src[DELTA_ALPHA]);
    args->beta = address_of(lowering, src[DELTA_BETA]);
    args->bias = address_of(lowering, src[DELTA_BIAS]);
    args->rate = address_of(lowering, src[DELTA_RATE]);
    args->spans = address_of(lowering, src[DELTA_SPANS]);
    args->dst = address_of(lowering, node);
    args->heads = heads;
    args->groups = ((uint32_t)src[DELTA_QKV]->ne[0] / size - heads) / 2;
    args->span_count = (uint32_t)src[DELTA_SPANS]->ne[1];
    args->epsilon = node->params.epsilon;
}
