/* The hooks of the calls by which a program learns that work has finished. */
#include "tracepoints/layer/reporter.h"
#include "tracepoints/layer/runs.h"

/* Takes the lock, if the call succeeded and some run is unfinished. */
static bool begin_wait(struct device *device, const char *call, VkResult result)
{
    if (reporter_check(device, call, result) != VK_SUCCESS ||
        !atomic_load_explicit(&device->live_runs, memory_order_relaxed))
        return false;
    pthread_mutex_lock(&device->lock);
    return true;
}

static void end_wait(struct device *device)
{
    runs_note_wait(device);
    pthread_mutex_unlock(&device->lock);
}

VkResult hook_WaitForFences(VkDevice handle, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.WaitForFences(handle, count, fences, all, timeout);
    if (!begin_wait(device, "vkWaitForFences", result))
        return result;
    for (uint32_t i = 0; i < count; i++)
        if (all || count == 1 || device->next.GetFenceStatus(handle, fences[i]) == VK_SUCCESS)
            queues_saw_signal(device, fences[i], 0);
    end_wait(device);
    return result;
}

VkResult hook_GetFenceStatus(VkDevice handle, VkFence fence)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.GetFenceStatus(handle, fence);
    if (!begin_wait(device, "vkGetFenceStatus", result))
        return result;
    queues_saw_signal(device, fence, 0);
    pthread_mutex_unlock(&device->lock);
    return result;
}

VkResult hook_WaitSemaphores(VkDevice handle, const VkSemaphoreWaitInfo *info, uint64_t timeout)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.WaitSemaphores(handle, info, timeout);
    if (!begin_wait(device, "vkWaitSemaphores", result))
        return result;
    /* The value that was reached may be one that a later submit signals. */
    for (uint32_t i = 0; i < info->semaphoreCount; i++) {
        uint64_t value;
        if (device->next.GetSemaphoreCounterValue(handle, info->pSemaphores[i], &value) == VK_SUCCESS)
            queues_saw_signal(device, info->pSemaphores[i], value);
    }
    end_wait(device);
    return result;
}

VkResult hook_GetSemaphoreCounterValue(VkDevice handle, VkSemaphore semaphore, uint64_t *value)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.GetSemaphoreCounterValue(handle, semaphore, value);
    if (!begin_wait(device, "vkGetSemaphoreCounterValue", result))
        return result;
    queues_saw_signal(device, semaphore, *value);
    pthread_mutex_unlock(&device->lock);
    return result;
}

VkResult hook_QueueWaitIdle(VkQueue handle)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.QueueWaitIdle(handle);
    if (!begin_wait(device, "vkQueueWaitIdle", result))
        return result;
    struct queue *queue = queue_find(device, handle);
    if (queue)
        queue_complete_all(device, queue);
    end_wait(device);
    return result;
}

VkResult hook_DeviceWaitIdle(VkDevice handle)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.DeviceWaitIdle(handle);
    if (!begin_wait(device, "vkDeviceWaitIdle", result))
        return result;
    queues_complete_all(device);
    end_wait(device);
    return result;
}
