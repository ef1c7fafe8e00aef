/* A layer that makes one dispatch last long, by doing its work many times. It lies beneath the one under test.
 *
 * SLOW_PIPELINE is the start of a pipeline's name, SLOW_DISPATCH counts such pipelines' dispatches from 0, and
 * SLOW_TIMES says how often to repeat that one. */
#include "small_layer.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CHOSEN = 64 };

static uint64_t chosen[MAX_CHOSEN];
static size_t chosen_count;
static bool bound_is_chosen;
static VkPipelineLayout last_layout; /* of the latest push, which is that of the stamp's address */
static uint32_t last_offset;

static const char *setting(const char *name)
{
    const char *text = getenv(name);
    if (!text)
        abort();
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
    last_layout = layout;
    last_offset = offset;
    next(buffer, layout, stages, offset, size, values);
}

static void dispatch(VkCommandBuffer buffer, uint32_t x, uint32_t y, uint32_t z)
{
    static PFN_vkCmdDispatch next;
    static long seen;
    next = next ? next : NEXT(vkCmdDispatch);
    next(buffer, x, y, z);
    if (!bound_is_chosen || seen++ != strtol(setting("SLOW_DISPATCH"), NULL, 10))
        return;
    /* A slow kernel starts only once, so the repeats must not stamp. */
    push(buffer, last_layout, VK_SHADER_STAGE_COMPUTE_BIT, last_offset, sizeof(uint64_t), &(uint64_t){0});
    const VkPipelineStageFlags compute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    PFN_vkCmdPipelineBarrier barrier = NEXT(vkCmdPipelineBarrier);
    for (long i = strtol(setting("SLOW_TIMES"), NULL, 10); i > 0; i--) {
        barrier(buffer, compute, compute, 0, 0, NULL, 0, NULL, 0, NULL);
        next(buffer, x, y, z);
    }
}

const struct hook hooks[] = {{"vkSetDebugUtilsObjectNameEXT", (PFN_vkVoidFunction)name_object},
                             {"vkCmdBindPipeline", (PFN_vkVoidFunction)bind},
                             {"vkCmdPushConstants", (PFN_vkVoidFunction)push},
                             {"vkCmdDispatch", (PFN_vkVoidFunction)dispatch},
                             {0}};
