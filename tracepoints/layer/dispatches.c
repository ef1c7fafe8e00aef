/* The hooks of dispatches, and of the binds and pushes that lead up to them.
 *
 * A program may make millions a second. So the common three leave all but their usual work to a function that is not
 * inlined: they then have few registers to save. */
#include "tracepoints/layer/buffers.h"

static inline struct bound_kernel *cached_kernel(const struct buffer *buffer)
{
    return &buffer->pool->bound[cache_place(buffer->pipeline, LENGTH_OF(buffer->pool->bound))];
}

/* Two pipelines in use often hash to one place. The one that is put out moves next door, so neither needs the lock. */
OUT_OF_LINE const struct bound_kernel *find_bound_kernel(struct device *device, const struct buffer *buffer)
{
    struct pool *pool = buffer->pool;
    VkPipeline pipeline = buffer->pipeline;
    uint64_t changes = atomic_load_explicit(&device->pipeline_changes, memory_order_acquire);
    if (pool->pipeline_changes != changes) {
        memset(pool->bound, 0, sizeof pool->bound);
        pool->pipeline_changes = changes;
    }
    struct bound_kernel *entry = cached_kernel(buffer);
    struct bound_kernel *neighbour = &pool->bound[(entry - pool->bound) ^ 1];
    if (entry->kernel) {
        const struct bound_kernel put_out = *entry;
        *entry = *neighbour;
        *neighbour = put_out;
    }
    if (!entry->kernel || entry->pipeline != pipeline) {
        const struct kernel *kernel = device_find(device, &device->pipelines, pipeline);
        kernel = kernel ? kernel : &unknown_kernel;
        *entry = (struct bound_kernel){pipeline, kernel, kernel->op_continues,
                                       slot_find(device, &device->patched, pipeline)};
    }
    return entry;
}

static inline const struct bound_kernel *bound_kernel(struct device *device, const struct buffer *buffer)
{
    const struct bound_kernel *entry = cached_kernel(buffer);
    bool fresh = entry->kernel && entry->pipeline == buffer->pipeline &&
                 buffer->pool->pipeline_changes == device->pipeline_changes;
    return fresh ? entry : find_bound_kernel(device, buffer);
}

/* Between two dispatches, ggml and the driver empty the nearest cache. So what the next will need is fetched early. */
void hook_CmdBindPipeline(VkCommandBuffer handle, VkPipelineBindPoint point, VkPipeline pipeline)
{
    struct device *device = device_of(handle);
    if (point == VK_PIPELINE_BIND_POINT_COMPUTE) {
        struct buffer *buffer = buffer_of(device, handle);
        buffer->pipeline = pipeline;
        __builtin_prefetch(&cached_kernel(buffer)->pipeline);
        __builtin_prefetch(&cached_kernel(buffer)->slot);
        if (buffer->open) {
            __builtin_prefetch(buffer->recording->script);
            __builtin_prefetch(buffer->recording->state.block);
        }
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

static inline bool can_hold_push(const struct device *device, uint32_t end)
{
    return !atomic_load_explicit(&device->foreign_layouts, memory_order_relaxed) && end <= MAX_PUSH_BYTES;
}

/* Only ggml's are kept for the trace. It sets them all at once, so their size tells their layout. Another program's
 * could be its users' data. */
static inline uint8_t count_traced_words(const struct device *device, uint32_t offset, uint32_t size)
{
    return device->ggml && !offset && size <= MAX_PUSH_BYTES ? (uint8_t)(size / sizeof(uint32_t)) : 0;
}

/* Returns whether it is held back. */
OUT_OF_LINE bool note_push(struct device *device, VkCommandBuffer handle, const VkPushConstantsInfo *push)
{
    struct buffer *buffer = buffer_of(device, handle);
    bool holds = can_hold_push(device, push->offset + push->size);
    buffer->traced_words = count_traced_words(device, push->offset, push->size);
    if (holds)
        slot_hold_push(&buffer->push, push->offset, push->size, push->pValues);
    else if (device->patches)
        slot_note_owned_push(device, handle, &buffer->push, push);
    else
        memcpy(buffer->push.values, push->pValues, buffer->traced_words * sizeof(uint32_t));
    return holds;
}

void hook_CmdPushConstants(VkCommandBuffer handle, VkPipelineLayout layout, VkShaderStageFlags stages, uint32_t offset,
                           uint32_t size, const void *values)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_recent(device, handle);
    if (buffer && !offset && can_hold_push(device, size)) {
        buffer->traced_words = count_traced_words(device, 0, size);
        slot_hold_push(&buffer->push, 0, size, values);
    } else if (!note_push(device, handle, &(VkPushConstantsInfo){0, NULL, layout, stages, offset, size, values})) {
        device->next.CmdPushConstants(handle, layout, stages, offset, size, values);
    }
}

void hook_CmdPushConstants2(VkCommandBuffer handle, const VkPushConstantsInfo *info)
{
    struct device *device = device_of(handle);
    if (!note_push(device, handle, info))
        device->next.CmdPushConstants2(handle, info);
}

/* `has_first` is false where workgroup 0, which would stamp, is not among those dispatched. Returns the address of the
 * stamp, or 0. */
OUT_OF_LINE VkDeviceAddress add_dispatch(struct device *device, struct buffer *buffer, enum dispatch_kind kind,
                                         const uint32_t groups[3], bool has_first)
{
    const struct bound_kernel *bound = bound_kernel(device, buffer);
    bool stamps =
        bound->slot != NO_SLOT && has_first && atomic_load_explicit(&device->trusts_clock, memory_order_relaxed);
    return buffer_add(
        device, buffer, buffer->handle,
        (struct command){bound->kernel, .size = {groups[0], groups[1], groups[2]}, .kind = kind, .stamps = stamps});
}

/* The same, sooner, for the usual dispatch of a session. */
static inline VkDeviceAddress add_direct_dispatch(struct device *device, struct buffer *buffer,
                                                  const struct bound_kernel *bound, uint32_t x, uint32_t y, uint32_t z)
{
    struct recording *recording = buffer->recording;
    if (!recording_is_steady(recording) || !x || !y || !z || bound->slot == NO_SLOT)
        return add_dispatch(device, buffer, DISPATCH_DIRECT, (uint32_t[]){x, y, z}, x && y && z);
    struct command *command = &recording->script->commands.items[recording->script->commands.count];
    *command = (struct command){bound->kernel,  .size = {x, y, z},       .label = buffer_label(buffer),
                                .end = NO_TICK, .kind = DISPATCH_DIRECT, .overlaps = !recording_begins_group(recording),
                                .stamps = true};
    recording->facts.hash = hash_mix(recording->facts.hash, (uintptr_t)bound->kernel + x);
    VkDeviceAddress stamp = recording_take_stamp(recording, command);
    recording_keep_words(recording, command, buffer->push.values, buffer->traced_words);
    recording_commit(recording, command, bound->op_continues);
    return stamp;
}

void hook_CmdDispatch(VkCommandBuffer handle, uint32_t x, uint32_t y, uint32_t z)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_of(device, handle);
    const struct bound_kernel *bound = bound_kernel(device, buffer);
    uint32_t slot = bound->slot;
    VkDeviceAddress stamp = buffer->open ? add_direct_dispatch(device, buffer, bound, x, y, z) : 0;
    slot_before_dispatch(device, handle, &buffer->push, slot, stamp);
    device->next.CmdDispatch(handle, x, y, z);
    slot_after_dispatch(device, handle, &buffer->push, slot);
}

/* Returns its slot. */
static uint32_t begin_dispatch(struct device *device, VkCommandBuffer handle, enum dispatch_kind kind,
                               const uint32_t groups[3], bool has_first)
{
    struct buffer *buffer = buffer_of(device, handle);
    VkDeviceAddress stamp = buffer->open ? add_dispatch(device, buffer, kind, groups, has_first) : 0;
    uint32_t slot = bound_kernel(device, buffer)->slot;
    slot_before_dispatch(device, handle, &buffer->push, slot, stamp);
    return slot;
}

void hook_CmdDispatchBase(VkCommandBuffer handle, uint32_t base_x, uint32_t base_y, uint32_t base_z, uint32_t x,
                          uint32_t y, uint32_t z)
{
    struct device *device = device_of(handle);
    bool has_first = x && y && z && !(base_x | base_y | base_z);
    uint32_t slot = begin_dispatch(device, handle, DISPATCH_DIRECT, (uint32_t[]){x, y, z}, has_first);
    device->next.CmdDispatchBase(handle, base_x, base_y, base_z, x, y, z);
    slot_after_dispatch(device, handle, &buffer_of(device, handle)->push, slot);
}

void hook_CmdDispatchIndirect(VkCommandBuffer handle, VkBuffer counts, VkDeviceSize offset)
{
    struct device *device = device_of(handle);
    uint32_t slot = begin_dispatch(device, handle, DISPATCH_INDIRECT, (uint32_t[3]){0}, true);
    device->next.CmdDispatchIndirect(handle, counts, offset);
    slot_after_dispatch(device, handle, &buffer_of(device, handle)->push, slot);
}
