/* A layer under which timestamp queries count from another epoch than shaders' clocks do. */
#include "small_layer.h"

static VkResult read_queries(VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count, size_t size,
                             void *results, VkDeviceSize stride, VkQueryResultFlags flags)
{
    VkResult result = NEXT(vkGetQueryPoolResults)(device, pool, first, count, size, results, stride, flags);
    for (uint32_t i = 0; i < count; i++)
        ((uint64_t *)results)[i * stride / sizeof(uint64_t)] -= UINT64_C(1) << 27;
    return result;
}

const struct hook hooks[] = {{"vkGetQueryPoolResults", (PFN_vkVoidFunction)read_queries}, {0}};
