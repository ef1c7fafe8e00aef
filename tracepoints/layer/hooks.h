/* The device-level calls that the layer watches, and those that it makes. */
#ifndef TRACEPOINTS_LAYER_HOOKS_H
#define TRACEPOINTS_LAYER_HOOKS_H

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

/* A program may be newer than the headers, and none of its pushes may go unseen. */
#ifndef VK_VERSION_1_4
typedef struct {
    VkStructureType sType;
    const void *pNext;
    VkPipelineLayout layout;
    VkShaderStageFlags stageFlags;
    uint32_t offset;
    uint32_t size;
    const void *pValues;
} VkPushConstantsInfo;
typedef void(VKAPI_PTR *PFN_vkCmdPushConstants2)(VkCommandBuffer, const VkPushConstantsInfo *);
#endif

/* clang-format off */
#ifdef VK_EXT_shader_object
#define NEWER_HOOKS(X) X(CmdBindShadersEXT)
#else
#define NEWER_HOOKS(X)
#endif

/* Each also stands for its name with KHR after it. */
#define HOOKS(X) \
    /* pipelines.c, slot.c and kernels.c */ \
    X(CreateShaderModule) X(DestroyShaderModule) X(CreateComputePipelines) X(DestroyPipeline) \
    X(CreatePipelineLayout) X(DestroyPipelineLayout) X(SetDebugUtilsObjectNameEXT) \
    /* buffers.c */ \
    X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) X(FreeCommandBuffers) \
    X(BeginCommandBuffer) X(EndCommandBuffer) \
    /* dispatches.c and commands.c */ \
    X(CmdBindPipeline) X(CmdPushConstants) X(CmdPushConstants2) \
    X(CmdDispatch) X(CmdDispatchBase) X(CmdDispatchIndirect) \
    X(CmdCopyBuffer) X(CmdCopyBuffer2) X(CmdFillBuffer) X(CmdUpdateBuffer) \
    X(CmdPipelineBarrier) X(CmdPipelineBarrier2) X(CmdWaitEvents) X(CmdWaitEvents2) \
    X(CmdBeginRenderPass) X(CmdBeginRenderPass2) X(CmdBeginRendering) X(CmdExecuteCommands) \
    X(CmdBeginDebugUtilsLabelEXT) X(CmdEndDebugUtilsLabelEXT) NEWER_HOOKS(X) \
    /* queues.c */ \
    X(QueueSubmit) X(QueueSubmit2) X(QueueBeginDebugUtilsLabelEXT) X(QueueEndDebugUtilsLabelEXT) \
    X(WaitForFences) X(GetFenceStatus) X(WaitSemaphores) X(GetSemaphoreCounterValue) X(QueueWaitIdle) \
    X(DeviceWaitIdle) \
    /* device.c */ \
    X(AllocateMemory)

#define OWN_CALLS(X) \
    X(DestroyDevice) X(CreateQueryPool) X(DestroyQueryPool) X(GetQueryPoolResults) X(CmdResetQueryPool) \
    X(ResetQueryPool) X(CmdWriteTimestamp) X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) \
    X(BindBufferMemory) X(MapMemory) X(FreeMemory) X(GetBufferDeviceAddress) \
    X(GetPipelineExecutablePropertiesKHR) X(GetPipelineExecutableStatisticsKHR)

/* The next layer's functions, or the driver's. */
struct calls {
#define MEMBER(name) PFN_vk##name name;
    HOOKS(MEMBER) OWN_CALLS(MEMBER)
#undef MEMBER
};

#define DECLARE(name) __typeof__(*(PFN_vk##name)0) hook_##name;
HOOKS(DECLARE)
#undef DECLARE
/* clang-format on */

#endif
