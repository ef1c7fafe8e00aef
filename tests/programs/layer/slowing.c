/* A layer that makes one dispatch last long, by doing its work many times. It lies beneath the one under test.
 *
 * SLOW_PIPELINE is the start of a pipeline's name, SLOW_DISPATCH counts such pipelines' dispatches from 0, and
 * SLOW_TIMES says how often to repeat that one.
 *
 * It also aborts where a shader of ggml's could store its stamp anywhere but in a place of its own, so that a lost
 * device cannot be due to that. It expects a session, and one command buffer to be recorded at a time. */
#include "small_layer.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CHOSEN = 64, MAX_STAMP_BUFFERS = 512 };

static uint64_t chosen[MAX_CHOSEN];
static size_t chosen_count;
static bool bound_is_chosen;

static struct stamp_buffer {
    VkBuffer handle;
    VkDeviceSize size; /* 0 once it is destroyed */
    VkDeviceAddress address;
} stamp_buffers[MAX_STAMP_BUFFERS];
static size_t stamp_buffer_count;

/* The end of the latest push, where the layer above puts a stamp's address. */
static struct slot {
    VkCommandBuffer buffer;
    VkPipelineLayout layout;
    uint32_t offset;
    VkDeviceAddress address;
} slot;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "the slowing layer expected %s\n", what);
    abort();
}

static const char *setting(const char *name)
{
    const char *text = getenv(name);
    require(text, name);
    return text;
}

static VkResult name_object(VkDevice device, const VkDebugUtilsObjectNameInfoEXT *info)
{
    (void)device;
    const char *start = setting("SLOW_PIPELINE");
    if (chosen_count < MAX_CHOSEN && strncmp(info->pObjectName, start, strlen(start)) == 0)
        chosen[chosen_count++] = info->objectHandle;
    return VK_SUCCESS;
}

/* All of ggml's buffers can be copied to. */
static VkResult create_buffer(VkDevice device, const VkBufferCreateInfo *info, const VkAllocationCallbacks *allocator,
                              VkBuffer *buffer)
{
    VkResult result = NEXT(vkCreateBuffer)(device, info, allocator, buffer);
    if (result == VK_SUCCESS && !(info->usage & VK_BUFFER_USAGE_TRANSFER_DST_BIT) &&
        stamp_buffer_count < MAX_STAMP_BUFFERS)
        stamp_buffers[stamp_buffer_count++] = (struct stamp_buffer){*buffer, info->size, 0};
    return result;
}

static void destroy_buffer(VkDevice device, VkBuffer buffer, const VkAllocationCallbacks *allocator)
{
    for (size_t i = 0; i < stamp_buffer_count; i++)
        if (stamp_buffers[i].handle == buffer)
            stamp_buffers[i].size = 0;
    NEXT(vkDestroyBuffer)(device, buffer, allocator);
}

static bool is_in_a_stamp_buffer(VkDeviceAddress address)
{
    for (struct stamp_buffer *at = stamp_buffers; at < stamp_buffers + stamp_buffer_count; at++) {
        const VkBufferDeviceAddressInfo info = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, NULL, at->handle};
        if (at->size && !at->address)
            at->address = NEXT(vkGetBufferDeviceAddress)(the_device, &info);
        if (address >= at->address && address + sizeof(uint64_t) <= at->address + at->size)
            return address % sizeof(uint64_t) == 0;
    }
    return false;
}

static void bind(VkCommandBuffer buffer, VkPipelineBindPoint point, VkPipeline pipeline)
{
    static PFN_vkCmdBindPipeline next;
    next = next ? next : NEXT(vkCmdBindPipeline);
    bound_is_chosen = false;
    for (size_t i = 0; i < chosen_count; i++)
        bound_is_chosen |= chosen[i] == (uint64_t)pipeline;
    next(buffer, point, pipeline);
}

static void push(VkCommandBuffer buffer, VkPipelineLayout layout, VkShaderStageFlags stages, uint32_t offset,
                 uint32_t size, const void *values)
{
    static PFN_vkCmdPushConstants next;
    next = next ? next : NEXT(vkCmdPushConstants);
    require(size >= sizeof slot.address, "an address in each push");
    slot = (struct slot){buffer, layout, offset + size - sizeof slot.address, 0};
    memcpy(&slot.address, (const char *)values + size - sizeof slot.address, sizeof slot.address);
    next(buffer, layout, stages, offset, size, values);
}

static void dispatch(VkCommandBuffer buffer, uint32_t x, uint32_t y, uint32_t z)
{
    static PFN_vkCmdDispatch next;
    static long seen;
    next = next ? next : NEXT(vkCmdDispatch);
    require(slot.buffer == buffer, "an address for each dispatch");
    require(!slot.address || is_in_a_stamp_buffer(slot.address), "an address within a buffer of stamps");
    slot.buffer = VK_NULL_HANDLE;
    next(buffer, x, y, z);
    if (!bound_is_chosen || seen++ != strtol(setting("SLOW_DISPATCH"), NULL, 10))
        return;
    /* A slow kernel starts only once, so the repeats must not stamp. */
    NEXT(vkCmdPushConstants)
    (buffer, slot.layout, VK_SHADER_STAGE_COMPUTE_BIT, slot.offset, sizeof(uint64_t), &(uint64_t){0});
    const VkPipelineStageFlags compute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    PFN_vkCmdPipelineBarrier barrier = NEXT(vkCmdPipelineBarrier);
    for (long i = strtol(setting("SLOW_TIMES"), NULL, 10); i > 0; i--) {
        barrier(buffer, compute, compute, 0, 0, NULL, 0, NULL, 0, NULL);
        next(buffer, x, y, z);
    }
}

const struct hook hooks[] = {{"vkSetDebugUtilsObjectNameEXT", (PFN_vkVoidFunction)name_object},
                             {"vkCreateBuffer", (PFN_vkVoidFunction)create_buffer},
                             {"vkDestroyBuffer", (PFN_vkVoidFunction)destroy_buffer},
                             {"vkCmdBindPipeline", (PFN_vkVoidFunction)bind},
                             {"vkCmdPushConstants", (PFN_vkVoidFunction)push},
                             {"vkCmdDispatch", (PFN_vkVoidFunction)dispatch},
                             {0}};
