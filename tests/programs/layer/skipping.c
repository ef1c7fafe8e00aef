/* A layer under which nothing is executed, so that a program's work on the host can be counted with no GPU. */
#include "small_layer.h"

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches, VkFence fence)
{
    static PFN_vkQueueSubmit next;
    next = next ? next : NEXT(vkQueueSubmit);
    for (uint32_t i = 0; i < count; i++) {
        VkSubmitInfo empty = batches[i];
        empty.commandBufferCount = 0;
        VkResult result = next(queue, 1, &empty, VK_NULL_HANDLE);
        if (result != VK_SUCCESS)
            return result;
    }
    return next(queue, 0, NULL, fence);
}

const struct hook hooks[] = {{"vkQueueSubmit", (PFN_vkVoidFunction)submit}, {0}};
