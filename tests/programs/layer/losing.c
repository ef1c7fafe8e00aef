/* A layer that says that the device was lost, at the third wait for a fence. */
#include "small_layer.h"

static VkResult wait_for_fences(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout)
{
    static int waits;
    VkResult result = NEXT(vkWaitForFences)(device, count, fences, all, timeout);
    return ++waits == 3 ? VK_ERROR_DEVICE_LOST : result;
}

const struct hook hooks[] = {{"vkWaitForFences", (PFN_vkVoidFunction)wait_for_fences}, {0}};
