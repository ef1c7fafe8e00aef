/* The hooks of copies, barriers, labels and secondary command buffers. With no session, most are a look-up and a jump.
 */
#include "tracepoints/layer/buffers.h"

/* Each of these three returns what to pass the call on to. */

static const struct calls *note_transfer(VkCommandBuffer handle, enum dispatch_kind kind, uint64_t bytes)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_open(device, handle);
    if (buffer)
        buffer_add(device, buffer, handle, (struct command){.kind = kind, .size = {(uint32_t)bytes, bytes >> 32}});
    return &device->next;
}

static inline const struct calls *note_barrier(VkCommandBuffer handle)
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

void hook_CmdCopyBuffer(VkCommandBuffer handle, VkBuffer from, VkBuffer to, uint32_t count, const VkBufferCopy *regions)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < count; i++)
        bytes += regions[i].size;
    note_transfer(handle, DISPATCH_COPY, bytes)->CmdCopyBuffer(handle, from, to, count, regions);
}

void hook_CmdCopyBuffer2(VkCommandBuffer handle, const VkCopyBufferInfo2 *info)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < info->regionCount; i++)
        bytes += info->pRegions[i].size;
    note_transfer(handle, DISPATCH_COPY, bytes)->CmdCopyBuffer2(handle, info);
}

_Static_assert(VK_WHOLE_SIZE == FIGURE_UNKNOWN, "the sizes of buffers are not followed");

void hook_CmdFillBuffer(VkCommandBuffer handle, VkBuffer to, VkDeviceSize offset, VkDeviceSize size, uint32_t value)
{
    note_transfer(handle, DISPATCH_FILL, size)->CmdFillBuffer(handle, to, offset, size, value);
}

void hook_CmdUpdateBuffer(VkCommandBuffer handle, VkBuffer to, VkDeviceSize offset, VkDeviceSize size, const void *data)
{
    note_transfer(handle, DISPATCH_COPY, size)->CmdUpdateBuffer(handle, to, offset, size, data);
}

OUT_OF_LINE void barrier(VkCommandBuffer handle, VkPipelineStageFlags before, VkPipelineStageFlags after,
                         VkDependencyFlags flags, uint32_t memory_count, const VkMemoryBarrier *memory,
                         uint32_t buffer_count, const VkBufferMemoryBarrier *buffers, uint32_t image_count,
                         const VkImageMemoryBarrier *images)
{
    note_barrier(handle)->CmdPipelineBarrier(handle, before, after, flags, memory_count, memory, buffer_count, buffers,
                                             image_count, images);
}

/* ggml has one for most dispatches. Where shaders stamp it needs no query, and so no call but the driver's. */
void hook_CmdPipelineBarrier(VkCommandBuffer handle, VkPipelineStageFlags before, VkPipelineStageFlags after,
                             VkDependencyFlags flags, uint32_t memory_count, const VkMemoryBarrier *memory,
                             uint32_t buffer_count, const VkBufferMemoryBarrier *buffers, uint32_t image_count,
                             const VkImageMemoryBarrier *images)
{
    struct device *device = device_of(handle);
    PFN_vkCmdPipelineBarrier next = device->next.CmdPipelineBarrier;
    if (follows_any_buffer(device)) {
        const struct buffer *buffer = buffer_if_recent(device, handle);
        if (buffer && buffer->open && device->patches)
            recording_add_barrier(device, buffer->recording, handle);
        else
            next = barrier;
    }
    next(handle, before, after, flags, memory_count, memory, buffer_count, buffers, image_count, images);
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
        if (secondary->recording)
            recording_add_secondary(device, buffer->recording, secondary->recording, buffer_label(buffer));
        else
            buffer->recording->facts.unseen++;
    }
    buffer_of(device, handle)->push.masks = (struct push_masks){0}; /* they leave all push constants undefined */
    device->next.CmdExecuteCommands(handle, count, secondaries);
}

/* ggml's labels were turned on for the layer, so the driver is spared them. */
void hook_CmdBeginDebugUtilsLabelEXT(VkCommandBuffer handle, const VkDebugUtilsLabelEXT *label)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_open(device, handle);
    if (buffer && buffer->label_depth < MAX_LABEL_DEPTH) {
        uint32_t outer = buffer_label(buffer);
        bool tells = !device->ggml || ggml_is_op_label(label->pLabelName);
        buffer->labels[buffer->label_depth] =
            tells ? recording_add_label(buffer->recording, outer, label->pLabelName) : outer;
    }
    if (buffer)
        buffer->label_depth++;
    if (!device->ggml)
        device->next.CmdBeginDebugUtilsLabelEXT(handle, label);
}

/* A label may have begun in another command buffer. */
void hook_CmdEndDebugUtilsLabelEXT(VkCommandBuffer handle)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_open(device, handle);
    if (buffer && buffer->label_depth)
        buffer->label_depth--;
    if (!device->ggml)
        device->next.CmdEndDebugUtilsLabelEXT(handle);
}
