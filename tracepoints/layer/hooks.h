/* The device-level calls that the layer watches, and those that it makes. */
#ifndef TRACEPOINTS_LAYER_HOOKS_H
#define TRACEPOINTS_LAYER_HOOKS_H

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

/* clang-format off */
#ifdef VK_EXT_shader_object
#define NEWER_HOOKS(X) X(CmdBindShadersEXT)
#else
#define NEWER_HOOKS(X)
#endif

/* Each also stands for its name with KHR after it. */
#define HOOKS(X) \
    /* kernels.c */ \
    X(CreateShaderModule) X(DestroyShaderModule) X(CreateComputePipelines) X(DestroyPipeline) \
    X(SetDebugUtilsObjectNameEXT) \
    /* buffers.c */ \
    X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) X(FreeCommandBuffers) \
    X(BeginCommandBuffer) X(EndCommandBuffer) \
    /* commands.c */ \
    X(CmdBindPipeline) X(CmdPushConstants) X(CmdDispatch) X(CmdDispatchBase) X(CmdDispatchIndirect) \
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
    X(ResetQueryPool) X(CmdWriteTimestamp)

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
