/* The hooks of vkCmd calls. With no session, each is a look-up and a jump. */
#include "tracepoints/layer/recording.h"

static uint32_t current_label(const struct buffer *buffer)
{
    return buffer->label_depth ? buffer->labels[min_u64(buffer->label_depth, MAX_LABEL_DEPTH) - 1] : 0;
}

/* Each of these three returns what to pass the call on to. */

static inline const struct calls *note(VkCommandBuffer handle, struct command command)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_open(device, handle);
    struct command *next = buffer ? recording_next(buffer->recording) : NULL;
    if (next) {
        *next = command;
        next->kernel = is_transfer(command.kind) ? NULL : buffer->kernel;
        next->label = current_label(buffer);
        recording_add(device, buffer->recording, handle);
    }
    return &device->next;
}

static const struct calls *note_barrier(VkCommandBuffer handle)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_open(device, handle);
    if (buffer)
        recording_add_barrier(device, buffer->recording, handle);
    return &device->next;
}

/* Drawing is no step's time, and queries cannot be reset inside a render pass. */
static const struct calls *note_drawing(VkCommandBuffer handle)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_open(device, handle);
    if (buffer)
        recording_end_span(device, buffer->recording, handle);
    return &device->next;
}

static const struct kernel *kernel_of(struct device *device, struct pool *pool, VkPipeline pipeline)
{
    uint64_t changes = atomic_load_explicit(&device->pipeline_changes, memory_order_acquire);
    if (pool->pipeline_changes != changes) {
        memset(pool->bound, 0, sizeof pool->bound);
        pool->pipeline_changes = changes;
    }
    struct bound_kernel *entry = &pool->bound[hash_mix(0, (uintptr_t)pipeline) % LENGTH_OF(pool->bound)];
    if (!entry->kernel || entry->pipeline != pipeline) {
        const struct kernel *kernel = device_find(device, &device->pipelines, pipeline);
        *entry = (struct bound_kernel){pipeline, kernel ? kernel : &unknown_kernel};
    }
    return entry->kernel;
}

void hook_CmdBindPipeline(VkCommandBuffer handle, VkPipelineBindPoint point, VkPipeline pipeline)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_open(device, handle);
    if (buffer && point == VK_PIPELINE_BIND_POINT_COMPUTE)
        buffer->kernel = kernel_of(device, buffer->pool, pipeline);
    device->next.CmdBindPipeline(handle, point, pipeline);
}

#ifdef VK_EXT_shader_object
void hook_CmdBindShadersEXT(VkCommandBuffer handle, uint32_t count, const VkShaderStageFlagBits *stages,
                            const VkShaderEXT *shaders)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_open(device, handle);
    for (uint32_t i = 0; buffer && i < count; i++)
        if (stages[i] == VK_SHADER_STAGE_COMPUTE_BIT)
            buffer->kernel = &unknown_kernel;
    device->next.CmdBindShadersEXT(handle, count, stages, shaders);
}
#endif

/* ggml sets them all at once, so their size tells their layout. Another program's could be its users' data. */
void hook_CmdPushConstants(VkCommandBuffer handle, VkPipelineLayout layout, VkShaderStageFlags stages, uint32_t offset,
                           uint32_t size, const void *values)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_open(device, handle);
    if (buffer && device->ggml)
        recording_set_words(buffer->recording, values,
                            offset || size > MAX_PUSH_WORDS * sizeof(uint32_t) ? 0 : size / sizeof(uint32_t));
    device->next.CmdPushConstants(handle, layout, stages, offset, size, values);
}

void hook_CmdDispatch(VkCommandBuffer handle, uint32_t x, uint32_t y, uint32_t z)
{
    note(handle, (struct command){.kind = DISPATCH_DIRECT, .groups = {x, y, z}})->CmdDispatch(handle, x, y, z);
}

void hook_CmdDispatchBase(VkCommandBuffer handle, uint32_t base_x, uint32_t base_y, uint32_t base_z, uint32_t x,
                          uint32_t y, uint32_t z)
{
    note(handle, (struct command){.kind = DISPATCH_DIRECT, .groups = {x, y, z}})
        ->CmdDispatchBase(handle, base_x, base_y, base_z, x, y, z);
}

void hook_CmdDispatchIndirect(VkCommandBuffer handle, VkBuffer counts, VkDeviceSize offset)
{
    note(handle, (struct command){.kind = DISPATCH_INDIRECT})->CmdDispatchIndirect(handle, counts, offset);
}

void hook_CmdCopyBuffer(VkCommandBuffer handle, VkBuffer from, VkBuffer to, uint32_t count, const VkBufferCopy *regions)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < count; i++)
        bytes += regions[i].size;
    note(handle, (struct command){.kind = DISPATCH_COPY, .bytes = bytes})
        ->CmdCopyBuffer(handle, from, to, count, regions);
}

void hook_CmdCopyBuffer2(VkCommandBuffer handle, const VkCopyBufferInfo2 *info)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < info->regionCount; i++)
        bytes += info->pRegions[i].size;
    note(handle, (struct command){.kind = DISPATCH_COPY, .bytes = bytes})->CmdCopyBuffer2(handle, info);
}

_Static_assert(VK_WHOLE_SIZE == FIGURE_UNKNOWN, "the sizes of buffers are not followed");

void hook_CmdFillBuffer(VkCommandBuffer handle, VkBuffer to, VkDeviceSize offset, VkDeviceSize size, uint32_t value)
{
    note(handle, (struct command){.kind = DISPATCH_FILL, .bytes = size})
        ->CmdFillBuffer(handle, to, offset, size, value);
}

void hook_CmdUpdateBuffer(VkCommandBuffer handle, VkBuffer to, VkDeviceSize offset, VkDeviceSize size, const void *data)
{
    note(handle, (struct command){.kind = DISPATCH_COPY, .bytes = size})
        ->CmdUpdateBuffer(handle, to, offset, size, data);
}

void hook_CmdPipelineBarrier(VkCommandBuffer handle, VkPipelineStageFlags before, VkPipelineStageFlags after,
                             VkDependencyFlags flags, uint32_t memory_count, const VkMemoryBarrier *memory,
                             uint32_t buffer_count, const VkBufferMemoryBarrier *buffers, uint32_t image_count,
                             const VkImageMemoryBarrier *images)
{
    note_barrier(handle)->CmdPipelineBarrier(handle, before, after, flags, memory_count, memory, buffer_count, buffers,
                                             image_count, images);
}

void hook_CmdPipelineBarrier2(VkCommandBuffer handle, const VkDependencyInfo *info)
{
    note_barrier(handle)->CmdPipelineBarrier2(handle, info);
}

void hook_CmdWaitEvents(VkCommandBuffer handle, uint32_t count, const VkEvent *events, VkPipelineStageFlags before,
                        VkPipelineStageFlags after, uint32_t memory_count, const VkMemoryBarrier *memory,
                        uint32_t buffer_count, const VkBufferMemoryBarrier *buffers, uint32_t image_count,
                        const VkImageMemoryBarrier *images)
{
    note_barrier(handle)->CmdWaitEvents(handle, count, events, before, after, memory_count, memory, buffer_count,
                                        buffers, image_count, images);
}

void hook_CmdWaitEvents2(VkCommandBuffer handle, uint32_t count, const VkEvent *events, const VkDependencyInfo *infos)
{
    note_barrier(handle)->CmdWaitEvents2(handle, count, events, infos);
}

void hook_CmdBeginRenderPass(VkCommandBuffer handle, const VkRenderPassBeginInfo *info, VkSubpassContents contents)
{
    note_drawing(handle)->CmdBeginRenderPass(handle, info, contents);
}

void hook_CmdBeginRenderPass2(VkCommandBuffer handle, const VkRenderPassBeginInfo *info,
                              const VkSubpassBeginInfo *subpass)
{
    note_drawing(handle)->CmdBeginRenderPass2(handle, info, subpass);
}

void hook_CmdBeginRendering(VkCommandBuffer handle, const VkRenderingInfo *info)
{
    note_drawing(handle)->CmdBeginRendering(handle, info);
}

void hook_CmdExecuteCommands(VkCommandBuffer handle, uint32_t count, const VkCommandBuffer *secondaries)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_open(device, handle);
    if (buffer)
        recording_end_span(device, buffer->recording, handle);
    for (uint32_t i = 0; buffer && i < count; i++) {
        const struct buffer *secondary = device_find(device, &device->buffers, secondaries[i]);
        if (secondary && secondary->recording)
            recording_add_secondary(device, buffer->recording, secondary->recording, current_label(buffer));
        else
            buffer->recording->facts.unseen++;
    }
    device->next.CmdExecuteCommands(handle, count, secondaries);
}

void hook_CmdBeginDebugUtilsLabelEXT(VkCommandBuffer handle, const VkDebugUtilsLabelEXT *label)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_open(device, handle);
    if (buffer && buffer->label_depth < MAX_LABEL_DEPTH) {
        uint32_t outer = current_label(buffer);
        bool tells = !device->ggml || ggml_is_op_label(label->pLabelName);
        buffer->labels[buffer->label_depth] =
            tells ? recording_add_label(buffer->recording, outer, label->pLabelName) : outer;
    }
    if (buffer)
        buffer->label_depth++;
    device->next.CmdBeginDebugUtilsLabelEXT(handle, label);
}

/* A label may have begun in another command buffer. */
void hook_CmdEndDebugUtilsLabelEXT(VkCommandBuffer handle)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_open(device, handle);
    if (buffer && buffer->label_depth)
        buffer->label_depth--;
    device->next.CmdEndDebugUtilsLabelEXT(handle);
}
