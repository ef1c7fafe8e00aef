/* Command buffers, and the one queue that a device's contexts share. */
#include "base/util.h"
#include "vulkan/device.h"

/* A thread that sleeps on a fence wakes tens of microseconds late, which shows in a 2 ms token. So it
 * polls from this long before the expected end until this long after. */
#define POLL_WINDOW_NS UINT64_C(1000000)

infer_status commands_create_pool(struct vulkan_device *device, VkCommandPool *pool, VkFence *fence)
{
    VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                         .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                         .queueFamilyIndex = device->queue_family};
    VkFenceCreateInfo fence_info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    TRY(VK(vkCreateCommandPool, device->handle, &pool_info, NULL, pool));
    return VK(vkCreateFence, device->handle, &fence_info, NULL, fence);
}

infer_status commands_allocate(struct vulkan_device *device, VkCommandPool pool, VkCommandBuffer *commands)
{
    VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandPool = pool,
                                        .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                        .commandBufferCount = 1};
    return VK(vkAllocateCommandBuffers, device->handle, &info, commands);
}

infer_status commands_begin(VkCommandBuffer commands)
{
    VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    return VK(vkBeginCommandBuffer, commands, &info);
}

static void barrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkAccessFlags writes, VkPipelineStageFlags to,
                    VkAccessFlags accesses)
{
    VkMemoryBarrier memory = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = writes, .dstAccessMask = accesses};
    vkCmdPipelineBarrier(commands, from, to, 0, 1, &memory, 0, NULL, 0, NULL);
}

void commands_barrier(VkCommandBuffer commands)
{
    barrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
            VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
}

void commands_host_barrier(VkCommandBuffer commands)
{
    barrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
            VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_HOST_BIT,
            VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT);
}

static void full_barrier(VkCommandBuffer commands)
{
    barrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_ACCESS_MEMORY_WRITE_BIT,
            VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT,
            VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT);
}

infer_status queue_set_up(struct vulkan_device *device)
{
    vkGetDeviceQueue(device->handle, device->queue_family, 0, &device->queue);
    TRY(commands_create_pool(device, &device->errand_pool, &device->errand_fence));
    return commands_allocate(device, device->errand_pool, &device->errand_commands);
}

void queue_tear_down(struct vulkan_device *device)
{
    vkDestroyFence(device->handle, device->errand_fence, NULL);
    vkDestroyCommandPool(device->handle, device->errand_pool, NULL);
}

/* One call for each command buffer, since a driver's timeout counts from the call's batch. The lock
 * is held throughout, so that no other context's work lands inside a run and is billed to it. */
infer_status queue_submit(struct vulkan_device *device, const VkCommandBuffer *commands, size_t count, VkFence fence)
{
    infer_status status = INFER_OK;
    pthread_mutex_lock(&device->queue_lock);
    for (size_t i = 0; i < count && status == INFER_OK; i++) {
        VkSubmitInfo info = {
            .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands[i]};
        status = VK(vkQueueSubmit, device->queue, 1, &info, i + 1 == count ? fence : VK_NULL_HANDLE);
    }
    /* The caller may free what the earlier ones use. */
    if (status != INFER_OK)
        vkQueueWaitIdle(device->queue);
    pthread_mutex_unlock(&device->queue_lock);
    return status;
}

infer_status queue_wait(struct vulkan_device *device, VkFence fence, uint64_t expected_ns)
{
    VkResult result = VK_TIMEOUT;
    /* A software driver needs the core that polling would take. */
    if (expected_ns && !device->base.software) {
        uint64_t deadline = now_ns() + expected_ns + POLL_WINDOW_NS;
        if (expected_ns > 2 * POLL_WINDOW_NS)
            result = vkWaitForFences(device->handle, 1, &fence, VK_TRUE, expected_ns - 2 * POLL_WINDOW_NS);
        while (result > VK_SUCCESS && now_ns() < deadline)
            result = vkGetFenceStatus(device->handle, fence);
    }
    while (result > VK_SUCCESS)
        result = vkWaitForFences(device->handle, 1, &fence, VK_TRUE, UINT64_MAX);
    TRY(vulkan_check("vkWaitForFences", result));
    return VK(vkResetFences, device->handle, 1, &fence);
}

infer_status errand_run(struct vulkan_device *device, errand_fn *record, void *user)
{
    VkCommandBuffer commands = device->errand_commands;
    TRY(commands_begin(commands));
    full_barrier(commands);
    record(commands, user);
    full_barrier(commands);
    TRY(VK(vkEndCommandBuffer, commands));
    TRY(queue_submit(device, &commands, 1, device->errand_fence));
    return queue_wait(device, device->errand_fence, 0);
}
