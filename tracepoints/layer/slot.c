#include "tracepoints/layer/slot.h"

static VkPushConstantRange whole_range(const struct device *device)
{
    return (VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, device->slot_offset + sizeof(VkDeviceAddress)};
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
        end > whole.size)
        return device->next.CreatePipelineLayout(handle, info, allocator, layout);
    VkPipelineLayoutCreateInfo wider = *info;
    wider.pushConstantRangeCount = 1;
    wider.pPushConstantRanges = &whole;
    VkResult result = device->next.CreatePipelineLayout(handle, &wider, allocator, layout);
    pthread_mutex_lock(&device->objects_lock);
    if (result == VK_SUCCESS && end <= device->slot_offset)
        map_put(&device->roomy_layouts, *layout, device);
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

void slot_restore(const struct device *device, VkCommandBuffer buffer, struct slot *slot)
{
    for (uint32_t i = 0; i < LENGTH_OF(slot->words); i++) {
        const struct displaced_word *word = &slot->words[i];
        if (word->layout)
            device->next.CmdPushConstants(buffer, word->layout, word->stages,
                                          device->slot_offset + i * sizeof word->value, sizeof word->value,
                                          &word->value);
    }
    slot->filled = false;
}

void slot_note_push(struct device *device, struct slot *slot, VkPushConstantsInfo push)
{
    slot->filled = false;
    for (uint32_t i = 0; device->patches && i < LENGTH_OF(slot->words); i++) {
        struct displaced_word *word = &slot->words[i];
        uint32_t offset = device->slot_offset + i * sizeof word->value;
        if (offset < push.offset || offset >= push.offset + push.size)
            continue;
        *word = (struct displaced_word){push.layout, push.stageFlags, 0};
        memcpy(&word->value, (const char *)push.pValues + (offset - push.offset), sizeof word->value);
        atomic_store_explicit(&device->slot_contested, true, memory_order_relaxed);
    }
}
