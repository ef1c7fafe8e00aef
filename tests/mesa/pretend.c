/* A preload under which lavapipe describes itself as the Intel card in PRETEND_CARD. So libinfer chooses Intel's tiles
 * and matrices, and they are executed. Lavapipe makes larger matrices of its own 8x8x8, but only in subgroups of 8,
 * where a real B580 has 16. */
#include "vulkan/pipeline.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define NEXT(name) ((PFN_##name)dlsym(RTLD_NEXT, #name))

enum { FEWEST_LANES = 8, MOST_LANES = 32 };

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORT void vkGetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties)
{
    NEXT(vkGetPhysicalDeviceProperties)(device, properties);
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    properties->limits.maxComputeSharedMemorySize = 64 << 10;
}

EXPORT void vkGetPhysicalDeviceProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *properties)
{
    NEXT(vkGetPhysicalDeviceProperties2)(device, properties);
    VkPhysicalDeviceSubgroupSizeControlProperties *sizes = properties->pNext;
    if (sizes && sizes->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES) {
        sizes->maxSubgroupSize = MOST_LANES;
        sizes->maxComputeWorkgroupSubgroups = 64;
        sizes->requiredSubgroupSizeStages = VK_SHADER_STAGE_COMPUTE_BIT;
    }
    VkPhysicalDeviceShaderIntegerDotProductProperties *speeds = properties->pNext;
    if (speeds && speeds->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES)
        speeds->integerDotProduct4x8BitPackedSignedAccelerated = VK_TRUE;
}

static VkResult list_matrices(VkPhysicalDevice device, uint32_t *count, VkCooperativeMatrixPropertiesKHR *shapes)
{
    (void)device;
    const char *card = getenv("PRETEND_CARD");
    *count = 1;
    shapes->MSize = 8;
    shapes->NSize = card && strcmp(card, "b580") == 0 ? 16 : 8;
    shapes->KSize = 16;
    shapes->AType = shapes->BType = VK_COMPONENT_TYPE_FLOAT16_KHR;
    shapes->CType = shapes->ResultType = VK_COMPONENT_TYPE_FLOAT32_KHR;
    shapes->scope = VK_SCOPE_SUBGROUP_KHR;
    return VK_SUCCESS;
}

EXPORT PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name)
{
    if (strcmp(name, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR") == 0)
        return (PFN_vkVoidFunction)list_matrices;
    return NEXT(vkGetInstanceProcAddr)(instance, name);
}

/* A kernel that asks for wider subgroups gets the narrow ones, and is told so. */
EXPORT VkResult vkCreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                         const VkComputePipelineCreateInfo *asked, const VkAllocationCallbacks *heap,
                                         VkPipeline *pipelines)
{
    VkComputePipelineCreateInfo info = *asked;
    VkSpecializationInfo specialisation = *info.stage.pSpecializationInfo;
    uint32_t constants[KERNEL_CONSTANTS];
    specialisation.pData = memcpy(constants, specialisation.pData, sizeof constants);
    if (info.stage.pNext)
        constants[CONSTANT_LANES] = FEWEST_LANES;
    info.stage.pNext = NULL;
    info.stage.pSpecializationInfo = &specialisation;
    return NEXT(vkCreateComputePipelines)(device, cache, count, &info, heap, pipelines);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
