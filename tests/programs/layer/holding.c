/* A layer that holds a queue's work back until the program waits, so that the GPU never waits for the
 * host in between. It is for llama-bench, which submits from one thread and has enabled timeline semaphores. */
#include "small_layer.h"

static VkSemaphore gate;
static uint64_t closings;
static VkQueue held;

/* A semaphore's wait holds all later work of its queue too. */
static VkResult close_gate(VkQueue queue)
{
    const VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &type};
    VkResult result = gate ? VK_SUCCESS : NEXT(vkCreateSemaphore)(the_device, &info, NULL, &gate);
    if (result != VK_SUCCESS)
        return result;
    held = queue;
    closings++;
    const VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkTimelineSemaphoreSubmitInfo value = {.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                                 .waitSemaphoreValueCount = 1,
                                                 .pWaitSemaphoreValues = &closings};
    const VkSubmitInfo wait = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .pNext = &value,
                               .waitSemaphoreCount = 1,
                               .pWaitSemaphores = &gate,
                               .pWaitDstStageMask = &stages};
    return NEXT(vkQueueSubmit)(queue, 1, &wait, VK_NULL_HANDLE);
}

static VkResult open_gate(void)
{
    if (!held)
        return VK_SUCCESS;
    held = NULL;
    const VkSemaphoreSignalInfo info = {
        .sType = VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, .semaphore = gate, .value = closings};
    return NEXT(vkSignalSemaphore)(the_device, &info);
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches, VkFence fence)
{
    VkResult result = queue == held ? VK_SUCCESS : close_gate(queue);
    return result == VK_SUCCESS ? NEXT(vkQueueSubmit)(queue, count, batches, fence) : result;
}

static VkResult wait_for_fences(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout)
{
    VkResult result = open_gate();
    return result == VK_SUCCESS ? NEXT(vkWaitForFences)(device, count, fences, all, timeout) : result;
}

static VkResult get_fence_status(VkDevice device, VkFence fence)
{
    VkResult result = open_gate();
    return result == VK_SUCCESS ? NEXT(vkGetFenceStatus)(device, fence) : result;
}

static VkResult wait_semaphores(VkDevice device, const VkSemaphoreWaitInfo *info, uint64_t timeout)
{
    VkResult result = open_gate();
    return result == VK_SUCCESS ? NEXT(vkWaitSemaphores)(device, info, timeout) : result;
}

const struct hook hooks[] = {
    {"vkQueueSubmit", (PFN_vkVoidFunction)submit},
    {"vkWaitForFences", (PFN_vkVoidFunction)wait_for_fences},
    {"vkGetFenceStatus", (PFN_vkVoidFunction)get_fence_status},
    {"vkWaitSemaphores", (PFN_vkVoidFunction)wait_semaphores},
    {0},
};
