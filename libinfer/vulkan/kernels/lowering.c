#include "vulkan/kernels/lowering.h"

#include <string.h>

struct dispatch *add_dispatch(struct lowering *lowering, struct kernel kernel, uint64_t groups)
{
    struct dispatch *dispatch = &lowering->dispatches[lowering->dispatch_count++];
    dispatch->kernel = kernel;
    dispatch->groups = (uint32_t)groups;
    return dispatch;
}

uint64_t add_scratch(struct lowering *lowering, size_t size)
{
    size_t offset = lowering->scratch_size;
    lowering->scratch_size += round_up(size, ARENA_ALIGNMENT);
    return lowering->job ? lowering->job->arenas[SIDE_DEVICE].address + lowering->step->scratch_offset + offset : 0;
}

uint32_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

enum form reducing_form(const struct vulkan_device *device)
{
    return device_can(device, CAN_SUBGROUPS) ? FORM_SUBGROUP : FORM_PLAIN;
}

uint32_t team_threads(const struct vulkan_device *device, uint64_t wanted, uint32_t most)
{
    most = MIN(most, device->properties.limits.maxComputeWorkGroupInvocations);
    return (uint32_t)MIN(round_up(wanted, device->lanes), most - most % device->lanes);
}

uint64_t address_on(const struct lowering *lowering, const infer_tensor *tensor, enum side side)
{
    const struct job *job = lowering->job;
    if (!job || !tensor)
        return 0;
    if (tensor->base->buffer)
        return tensor->base->buffer->memory.address + tensor->offset;
    return job->arenas[side].address + job->plan->offsets[side][tensor->base->index] + tensor->offset;
}

uint64_t address_of(const struct lowering *lowering, const infer_tensor *tensor)
{
    return address_on(lowering, tensor, SIDE_DEVICE);
}

uint32_t stride_of(const infer_tensor *tensor, int dim)
{
    return tensor->ne[dim] == 1 ? 0 : (uint32_t)(tensor->nb[dim] / type_info(tensor->type)->block_bytes);
}

struct rows rows_of(const struct lowering *lowering, const infer_tensor *tensor)
{
    uint64_t address = address_of(lowering, tensor);
    return (struct rows){(uint32_t)address,
                         (uint32_t)(address >> 32),
                         {stride_of(tensor, 1), stride_of(tensor, 2), stride_of(tensor, 3)}};
}

struct strided strided_of(const struct lowering *lowering, const infer_tensor *tensor)
{
    return (struct strided){address_of(lowering, tensor),
                            {stride_of(tensor, 0), stride_of(tensor, 1), stride_of(tensor, 2), stride_of(tensor, 3)}};
}

struct weights weights_of(const struct lowering *lowering, const infer_tensor *tensor)
{
    const struct type_info *type = type_info(tensor->type);
    if (type->block == 1)
        return (struct weights){.data = address_of(lowering, tensor)};
    return (struct weights){address_of(lowering, tensor->base), (uint32_t)(tensor_elements(tensor->base) / type->block),
                            (uint32_t)(tensor->offset / type->block_bytes)};
}

uint32_t size_from(struct dispatch *dispatch, int size, const infer_tensor *tensor, int dim)
{
    dispatch->kernel.constants[CONSTANT_FOLLOWS] |= (uint32_t)tensor->length[dim] << 2 * size;
    return (uint32_t)tensor->ne[dim];
}

void sizes_from(struct dispatch *dispatch, uint32_t *ne, int count, const infer_tensor *tensor)
{
    for (int dim = 0; dim < count; dim++)
        ne[dim] = size_from(dispatch, dim, tensor, dim);
}

void capacities_of(uint32_t ne[4], const infer_tensor *tensor)
{
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++)
        ne[dim] = (uint32_t)tensor->ne[dim];
}

uint64_t row_count(const infer_tensor *tensor)
{
    return (uint64_t)(tensor->ne[1] * tensor->ne[2] * tensor->ne[3]);
}

bool is_wide(const infer_tensor *tensor, int64_t elements)
{
    if (type_info(tensor->type)->block > 1)
        return true;
    size_t bits = tensor->offset;
    for (int dim = 1; dim < INFER_MAX_DIMS; dim++)
        bits |= tensor->ne[dim] > 1 ? tensor->nb[dim] : 0;
    return bits % 16 == 0 && tensor_has_dense_rows(tensor) && tensor->ne[0] % elements == 0 &&
           tensor->length[0] == INFER_LENGTH_FIXED;
}

bool repeats_by_stride(const infer_tensor *a, const infer_tensor *b)
{
    for (int dim = 1; dim < INFER_MAX_DIMS; dim++)
        if (b->ne[dim] != 1 && b->ne[dim] != a->ne[dim])
            return false;
    return b->ne[0] == a->ne[0];
}
