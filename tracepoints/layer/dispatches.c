/* The hooks of dispatches, and of the binds and pushes that lead up to them.
 *
 * A program may make millions a second. So with no session the common three only test and jump, and leave the rest to a
 * function that is not inlined: they then have no registers to save. */
#include "tracepoints/layer/buffers.h"

static inline struct bound_kernel *cached_kernel(const struct buffer *buffer)
{
    return &buffer->pool->bound[cache_place(buffer->pipeline, LENGTH_OF(buffer->pool->bound))];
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
    struct bound_kernel *entry = cached_kernel(buffer);
    if (!entry->kernel || entry->pipeline != pipeline) {
        const struct kernel *kernel = device_find(device, &device->pipelines, pipeline);
        *entry = (struct bound_kernel){pipeline, kernel ? kernel : &unknown_kernel,
                                       device_find(device, &device->patched, pipeline)};
    }
    return entry;
}

/* The slot is filled here, so that it holds no stray address even for a kind of dispatch that has no hook. */
OUT_OF_LINE void bind(VkCommandBuffer handle, VkPipelineBindPoint point, VkPipeline pipeline, struct device *device)
{
    if (point == VK_PIPELINE_BIND_POINT_COMPUTE) {
        struct buffer *buffer = buffer_of(device, handle);
        buffer->pipeline = pipeline;
        if (!buffer->slot.filled && !slot_is_taken(&buffer->slot) && bound_kernel(device, buffer)->patched)
            slot_fill(device, handle, &buffer->slot, 0);
    }
    device->next.CmdBindPipeline(handle, point, pipeline);
}

void hook_CmdBindPipeline(VkCommandBuffer handle, VkPipelineBindPoint point, VkPipeline pipeline)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_recent(device, handle);
    if (buffer && point == VK_PIPELINE_BIND_POINT_COMPUTE && (buffer->slot.filled || !device->patches)) {
        buffer->pipeline = pipeline;
        device->next.CmdBindPipeline(handle, point, pipeline);
    } else {
        bind(handle, point, pipeline, device);
    }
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

static inline bool disturbs_slot(const struct device *device, VkShaderStageFlags stages, uint32_t end)
{
    return end > device->slot_offset || stages != VK_SHADER_STAGE_COMPUTE_BIT;
}

/* ggml sets them all at once, so their size tells their layout. Another program's could be its users' data. */
static inline void keep_words(struct device *device, VkCommandBuffer handle, uint32_t offset, uint32_t size,
                              const void *values)
{
    struct buffer *buffer = device->ggml ? buffer_if_open(device, handle) : NULL;
    uint32_t words = size / sizeof(uint32_t);
    if (buffer)
        recording_set_words(buffer->recording, values, offset || words > MAX_PUSH_WORDS ? 0 : words);
}

OUT_OF_LINE void push(VkCommandBuffer handle, VkPipelineLayout layout, VkShaderStageFlags stages, uint32_t offset,
                      uint32_t size, const void *values)
{
    struct device *device = device_of(handle);
    device->next.CmdPushConstants(handle, layout, stages, offset, size, values);
    if (disturbs_slot(device, stages, offset + size))
        slot_note_push(device, &buffer_of(device, handle)->slot,
                       (VkPushConstantsInfo){0, NULL, layout, stages, offset, size, values});
    keep_words(device, handle, offset, size, values);
}

void hook_CmdPushConstants(VkCommandBuffer handle, VkPipelineLayout layout, VkShaderStageFlags stages, uint32_t offset,
                           uint32_t size, const void *values)
{
    const struct device *device = device_of(handle);
    bool passes = !follows_any_buffer(device) && !disturbs_slot(device, stages, offset + size);
    (passes ? device->next.CmdPushConstants : push)(handle, layout, stages, offset, size, values);
}

void hook_CmdPushConstants2(VkCommandBuffer handle, const VkPushConstantsInfo *info)
{
    struct device *device = device_of(handle);
    if (disturbs_slot(device, info->stageFlags, info->offset + info->size))
        slot_note_push(device, &buffer_of(device, handle)->slot, *info);
    keep_words(device, handle, info->offset, info->size, info->pValues);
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
        stamp = buffer_add(
            device, buffer, handle,
            (struct command){bound->kernel, .size = {groups[0], groups[1], groups[2]}, .kind = kind, .stamps = stamps});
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

/* Does what begin_dispatch() would, for the usual dispatch of a session. False for any other. */
static inline bool begin_steady_dispatch(struct device *device, VkCommandBuffer handle, uint32_t x, uint32_t y,
                                         uint32_t z)
{
    struct buffer *buffer = buffer_if_recent(device, handle);
    if (!buffer || !buffer->open || !recording_is_steady(buffer->recording) || !x || !y || !z ||
        slot_is_taken(&buffer->slot))
        return false;
    const struct bound_kernel *bound = cached_kernel(buffer);
    if (bound->pipeline != buffer->pipeline || !bound->patched ||
        buffer->pool->pipeline_changes != device->pipeline_changes)
        return false;
    struct recording *recording = buffer->recording;
    struct command *command = &recording->script->commands.items[recording->script->commands.count];
    *command = (struct command){bound->kernel,  .size = {x, y, z},       .label = buffer_label(buffer),
                                .end = NO_TICK, .kind = DISPATCH_DIRECT, .overlaps = !recording->state.after_barrier,
                                .stamps = true};
    recording->facts.hash = hash_mix(recording->facts.hash, (uintptr_t)bound->kernel + x);
    VkDeviceAddress stamp = recording_take_stamp(recording, command);
    recording_commit(recording, command);
    slot_fill(device, handle, &buffer->slot, stamp);
    return true;
}

OUT_OF_LINE void dispatch(VkCommandBuffer handle, uint32_t x, uint32_t y, uint32_t z, struct device *device)
{
    struct slot *slot = NULL;
    if (!begin_steady_dispatch(device, handle, x, y, z))
        slot = begin_dispatch(device, handle, DISPATCH_DIRECT, (uint32_t[]){x, y, z}, x && y && z);
    device->next.CmdDispatch(handle, x, y, z);
    end_dispatch(device, handle, slot);
}

void hook_CmdDispatch(VkCommandBuffer handle, uint32_t x, uint32_t y, uint32_t z)
{
    struct device *device = device_of(handle);
    if (follows_any_buffer(device) || atomic_load_explicit(&device->slot_contested, memory_order_relaxed))
        dispatch(handle, x, y, z, device);
    else
        device->next.CmdDispatch(handle, x, y, z);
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
