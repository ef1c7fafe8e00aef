/* The hooks of vkCmd calls. With no session, each is a look-up and a jump. */
#include "tracepoints/layer/recording.h"

static uint32_t current_label(const struct buffer *buffer)
{
    return buffer->label_depth ? buffer->labels[min_u64(buffer->label_depth, MAX_LABEL_DEPTH) - 1] : 0;
}

/* Returns the address of its stamp, or 0. */
static inline VkDeviceAddress note(struct device *device, struct buffer *buffer, VkCommandBuffer handle,
                                   struct command command)
{
    struct command *next = recording_next(buffer->recording);
    if (!next)
        return 0;
    *next = command;
    next->label = current_label(buffer);
    return recording_add(device, buffer->recording, handle);
}

/* Each of these three returns what to pass the call on to. */

static const struct calls *note_transfer(VkCommandBuffer handle, enum dispatch_kind kind, uint64_t bytes)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_open(device, handle);
    if (buffer)
        note(device, buffer, handle, (struct command){.kind = kind, .bytes = bytes});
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

static const struct bound_kernel *bound_kernel(struct device *device, const struct buffer *buffer)
{
    struct pool *pool = buffer->pool;
    VkPipeline pipeline = buffer->pipeline;
    uint64_t changes = atomic_load_explicit(&device->pipeline_changes, memory_order_acquire);
    if (pool->pipeline_changes != changes) {
        memset(pool->bound, 0, sizeof pool->bound);
        pool->pipeline_changes = changes;
    }
    struct bound_kernel *entry = &pool->bound[hash_mix(0, (uintptr_t)pipeline) % LENGTH_OF(pool->bound)];
    if (!entry->kernel || entry->pipeline != pipeline) {
        const struct kernel *kernel = device_find(device, &device->pipelines, pipeline);
        *entry = (struct bound_kernel){pipeline, kernel ? kernel : &unknown_kernel,
                                       device_find(device, &device->patched, pipeline)};
    }
    return entry;
}

/* The slot is filled here, so that it holds no stray address even for a kind of dispatch that has no hook. */
void hook_CmdBindPipeline(VkCommandBuffer handle, VkPipelineBindPoint point, VkPipeline pipeline)
{
    struct device *device = device_of(handle);
    if (point == VK_PIPELINE_BIND_POINT_COMPUTE) {
        struct buffer *buffer = buffer_of(device, handle);
        buffer->pipeline = pipeline;
        if (!buffer->slot.filled && !slot_is_taken(&buffer->slot) && bound_kernel(device, buffer)->patched)
            slot_fill(device, handle, &buffer->slot, 0);
    }
    device->next.CmdBindPipeline(handle, point, pipeline);
}

#ifdef VK_EXT_shader_object
void hook_CmdBindShadersEXT(VkCommandBuffer handle, uint32_t count, const VkShaderStageFlagBits *stages,
                            const VkShaderEXT *shaders)
{
    struct device *device = device_of(handle);
    for (uint32_t i = 0; i < count; i++)
        if (stages[i] == VK_SHADER_STAGE_COMPUTE_BIT)
            buffer_of(device, handle)->pipeline = VK_NULL_HANDLE;
    device->next.CmdBindShadersEXT(handle, count, stages, shaders);
}
#endif

/* ggml sets them all at once, so their size tells their layout. Another program's could be its users' data. */
static inline void note_push(struct device *device, VkCommandBuffer handle, VkPushConstantsInfo push)
{
    if (push.offset + push.size > device->slot_offset || push.stageFlags != VK_SHADER_STAGE_COMPUTE_BIT)
        slot_note_push(device, &buffer_of(device, handle)->slot, push);
    struct buffer *buffer = buffer_if_open(device, handle);
    uint32_t words = push.size / sizeof(uint32_t);
    if (buffer && device->ggml)
        recording_set_words(buffer->recording, push.pValues, push.offset || words > MAX_PUSH_WORDS ? 0 : words);
}

void hook_CmdPushConstants(VkCommandBuffer handle, VkPipelineLayout layout, VkShaderStageFlags stages, uint32_t offset,
                           uint32_t size, const void *values)
{
    struct device *device = device_of(handle);
    note_push(device, handle, (VkPushConstantsInfo){0, NULL, layout, stages, offset, size, values});
    device->next.CmdPushConstants(handle, layout, stages, offset, size, values);
}

void hook_CmdPushConstants2(VkCommandBuffer handle, const VkPushConstantsInfo *info)
{
    struct device *device = device_of(handle);
    note_push(device, handle, *info);
    device->next.CmdPushConstants2(handle, info);
}

/* `has_first` is false where workgroup 0, which would stamp, is not among those dispatched.
 * Returns the slot where the program's own values must be put back after the dispatch, or else NULL. */
static struct slot *begin_dispatch(struct device *device, VkCommandBuffer handle, enum dispatch_kind kind,
                                   const uint32_t groups[3], bool has_first)
{
    struct buffer *buffer = buffer_of(device, handle);
    const struct bound_kernel *bound = bound_kernel(device, buffer);
    VkDeviceAddress stamp = 0;
    if (buffer->open) {
        bool stamps = bound->patched && has_first && atomic_load_explicit(&device->trusts_clock, memory_order_relaxed);
        stamp = note(device, buffer, handle,
                     (struct command){bound->kernel, .groups = {groups[0], groups[1], groups[2]}, .kind = kind,
                                      .stamps = stamps});
    }
    bool taken = slot_is_taken(&buffer->slot);
    if (bound->patched && (buffer->open || taken))
        slot_fill(device, handle, &buffer->slot, stamp);
    return bound->patched && taken ? &buffer->slot : NULL;
}

static void end_dispatch(const struct device *device, VkCommandBuffer handle, struct slot *slot)
{
    if (slot)
        slot_restore(device, handle, slot);
}

void hook_CmdDispatch(VkCommandBuffer handle, uint32_t x, uint32_t y, uint32_t z)
{
    struct device *device = device_of(handle);
    if (!atomic_load_explicit(&device->open_recordings, memory_order_relaxed) &&
        !atomic_load_explicit(&device->slot_contested, memory_order_relaxed)) {
        device->next.CmdDispatch(handle, x, y, z);
        return;
    }
    struct slot *slot = begin_dispatch(device, handle, DISPATCH_DIRECT, (uint32_t[]){x, y, z}, x && y && z);
    device->next.CmdDispatch(handle, x, y, z);
    end_dispatch(device, handle, slot);
}

void hook_CmdDispatchBase(VkCommandBuffer handle, uint32_t base_x, uint32_t base_y, uint32_t base_z, uint32_t x,
                          uint32_t y, uint32_t z)
{
    struct device *device = device_of(handle);
    bool has_first = x && y && z && !(base_x | base_y | base_z);
    struct slot *slot = begin_dispatch(device, handle, DISPATCH_DIRECT, (uint32_t[]){x, y, z}, has_first);
    device->next.CmdDispatchBase(handle, base_x, base_y, base_z, x, y, z);
    end_dispatch(device, handle, slot);
}

void hook_CmdDispatchIndirect(VkCommandBuffer handle, VkBuffer counts, VkDeviceSize offset)
{
    struct device *device = device_of(handle);
    struct slot *slot = begin_dispatch(device, handle, DISPATCH_INDIRECT, (uint32_t[3]){0}, true);
    device->next.CmdDispatchIndirect(handle, counts, offset);
    end_dispatch(device, handle, slot);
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
        if (secondary->recording)
            recording_add_secondary(device, buffer->recording, secondary->recording, current_label(buffer));
        else
            buffer->recording->facts.unseen++;
    }
    buffer_of(device, handle)->slot = (struct slot){0}; /* they leave all push constants undefined */
    device->next.CmdExecuteCommands(handle, count, secondaries);
}

/* ggml's labels were turned on for the layer, so the driver is spared them. */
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
