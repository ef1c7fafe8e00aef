#include "tracepoints/layer/slot.h"

/* A map holds addresses, so an offset is kept as a place in this. */
static char places[MAX_PUSH_BYTES];

static VkPushConstantRange whole_range(const struct device *device)
{
    return (VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, device->last_slot + sizeof(VkDeviceAddress)};
}

void slot_set_up(struct device *device)
{
    const VkPushConstantRange range = whole_range(device);
    const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &range};
    if (!device->patches || !device->next.GetBufferDeviceAddress ||
        device->next.CreatePipelineLayout(device->handle, &info, NULL, &device->slot_layout) != VK_SUCCESS) {
        device->slot_layout = VK_NULL_HANDLE;
        device->patches = false;
    }
    device->trusts_clock = device->patches;
}

void slot_tear_down(struct device *device)
{
    if (device->slot_layout)
        device->next.DestroyPipelineLayout(device->handle, device->slot_layout, NULL);
    map_clear(&device->roomy_layouts, NULL);
}

void *slot_as_value(uint32_t offset)
{
    return &places[offset];
}

uint32_t slot_find(struct device *device, const struct map *map, const void *handle)
{
    const char *place = device_find(device, map, handle);
    return place ? (uint32_t)(place - places) : NO_SLOT;
}

/* Layouts that were alike stay alike, so descriptor sets stay bound as they did. One with a range for another stage is
 * left alone, as the program's pushes would no longer fit it. */
VkResult hook_CreatePipelineLayout(VkDevice handle, const VkPipelineLayoutCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkPipelineLayout *layout)
{
    struct device *device = device_of(handle);
    const VkPushConstantRange whole = whole_range(device);
    const VkPushConstantRange *own = info->pushConstantRangeCount ? info->pPushConstantRanges : NULL;
    uint32_t end = own ? own->offset + own->size : 0;
    if (!device->patches || info->pushConstantRangeCount > 1 || (own && own->stageFlags != whole.stageFlags) ||
        end > whole.size) {
        atomic_store_explicit(&device->foreign_layouts, true, memory_order_relaxed);
        return device->next.CreatePipelineLayout(handle, info, allocator, layout);
    }
    VkPipelineLayoutCreateInfo wider = *info;
    wider.pushConstantRangeCount = 1;
    wider.pPushConstantRanges = &whole;
    VkResult result = device->next.CreatePipelineLayout(handle, &wider, allocator, layout);
    pthread_mutex_lock(&device->objects_lock);
    if (result == VK_SUCCESS && end <= device->last_slot)
        map_put(&device->roomy_layouts, *layout, slot_as_value(end));
    pthread_mutex_unlock(&device->objects_lock);
    return result;
}

void hook_DestroyPipelineLayout(VkDevice handle, VkPipelineLayout layout, const VkAllocationCallbacks *allocator)
{
    struct device *device = device_of(handle);
    pthread_mutex_lock(&device->objects_lock);
    map_remove(&device->roomy_layouts, layout);
    pthread_mutex_unlock(&device->objects_lock);
    device->next.DestroyPipelineLayout(handle, layout, allocator);
}

void slot_push_held(const struct device *device, VkCommandBuffer buffer, const struct push_state *state)
{
    if (state->masks.held)
        slot_push(device, buffer, 0, (MAX_PUSH_WORDS - __builtin_clzll(state->masks.held)) * sizeof *state->values,
                  state->values);
}

void slot_restore(const struct device *device, VkCommandBuffer buffer, const struct push_state *state, uint32_t offset)
{
    uint64_t words = state->masks.owned & words_below(offset + sizeof(VkDeviceAddress)) & ~words_below(offset);
    for (; words; words &= words - 1) {
        uint32_t word = (uint32_t)__builtin_ctzll(words);
        device->next.CmdPushConstants(buffer, state->owners[word].layout, state->owners[word].stages,
                                      word * sizeof *state->values, sizeof *state->values, &state->values[word]);
    }
}

static void give_owner(struct push_state *state, struct push_owner owner)
{
    state->masks.owned |= state->masks.held;
    for (; state->masks.held; state->masks.held &= state->masks.held - 1)
        state->owners[__builtin_ctzll(state->masks.held)] = owner;
}

/* What was held back from before the device had such layouts goes first. */
void slot_note_owned_push(const struct device *device, VkCommandBuffer buffer, struct push_state *state,
                          const VkPushConstantsInfo *push)
{
    slot_push_held(device, buffer, state);
    give_owner(state, (struct push_owner){device->slot_layout, VK_SHADER_STAGE_COMPUTE_BIT});
    uint32_t end = (uint32_t)min_u64(push->offset + push->size, MAX_PUSH_BYTES);
    if (push->offset < end)
        slot_hold_push(state, push->offset, end - push->offset, push->pValues);
    give_owner(state, (struct push_owner){push->layout, push->stageFlags});
}
