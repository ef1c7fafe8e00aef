/* Follows the program's command pools and command buffers. Resets need no hook: nothing can be done with a command
 * buffer that was reset but to begin it, or free it. */
#include "tracepoints/layer/runs.h"

#include <stdlib.h>

struct buffer *buffer_find(struct device *device, VkCommandBuffer handle)
{
    struct buffer *buffer = device_find(device, &device->buffers, handle);
    atomic_store_explicit(recent_buffer(device, handle), buffer, memory_order_release);
    return buffer;
}

VkResult hook_CreateCommandPool(VkDevice handle, const VkCommandPoolCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkCommandPool *created)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.CreateCommandPool(handle, info, allocator, created);
    if (result != VK_SUCCESS)
        return result;
    struct pool *pool = calloc(1, sizeof *pool);
    if (pool && info->queueFamilyIndex < MAX_FAMILIES && !(info->flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT))
        pool->stamp_bits = device->stamp_bits[info->queueFamilyIndex];
    pthread_mutex_lock(&device->objects_lock);
    bool kept = pool && map_put(&device->pools, *created, pool);
    pthread_mutex_unlock(&device->objects_lock);
    if (kept)
        return result;
    free(pool);
    device->next.DestroyCommandPool(handle, *created, allocator);
    return VK_ERROR_OUT_OF_HOST_MEMORY;
}

/* With the objects' lock. False without memory. */
static bool add_buffer(struct device *device, struct pool *pool, VkCommandBuffer handle, bool secondary)
{
    if (!device->spare_buffers)
        device->spare_buffers = calloc(1, sizeof *device->spare_buffers);
    struct buffer *buffer = device->spare_buffers;
    struct buffer **slot = buffer ? LIST_ADD(pool->buffers) : NULL;
    if (!slot || !map_put(&device->buffers, handle, buffer)) {
        pool->buffers.count -= slot != NULL;
        return false;
    }
    device->spare_buffers = buffer->next;
    buffer->handle = handle;
    buffer->pool = pool;
    buffer->place = pool->buffers.count - 1;
    buffer->secondary = secondary;
    *slot = buffer;
    return true;
}

/* A patched shader needs its slot filled, so no command buffer may go unfollowed. */
VkResult hook_AllocateCommandBuffers(VkDevice handle, const VkCommandBufferAllocateInfo *info, VkCommandBuffer *buffers)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.AllocateCommandBuffers(handle, info, buffers);
    if (result != VK_SUCCESS)
        return result;
    pthread_mutex_lock(&device->objects_lock);
    struct pool *pool = map_get(&device->pools, info->commandPool);
    bool kept = true;
    for (uint32_t i = 0; kept && i < info->commandBufferCount; i++)
        kept = add_buffer(device, pool, buffers[i], info->level == VK_COMMAND_BUFFER_LEVEL_SECONDARY);
    pthread_mutex_unlock(&device->objects_lock);
    if (kept)
        return result;
    hook_FreeCommandBuffers(handle, info->commandPool, info->commandBufferCount, buffers);
    for (uint32_t i = 0; i < info->commandBufferCount; i++)
        buffers[i] = VK_NULL_HANDLE;
    return VK_ERROR_OUT_OF_HOST_MEMORY;
}

static void set_open(struct device *device, struct buffer *buffer, bool open)
{
    if (open && !buffer->open)
        atomic_fetch_add_explicit(&device->open_recordings, 1, memory_order_relaxed);
    if (!open && buffer->open)
        atomic_fetch_sub_explicit(&device->open_recordings, 1, memory_order_relaxed);
    buffer->open = open;
}

/* With the device's lock. The program may only do this to a buffer that has finished. */
static void drop_recording(struct device *device, struct buffer *buffer)
{
    struct recording *recording = buffer->recording;
    set_open(device, buffer, false);
    buffer->recording = NULL;
    if (!recording)
        return;
    runs_note_reuse(device, recording);
    recording_release(device, recording);
}

static void free_buffer(struct device *device, VkCommandBuffer handle)
{
    pthread_mutex_lock(&device->objects_lock);
    struct buffer *buffer = map_remove(&device->buffers, handle);
    pthread_mutex_unlock(&device->objects_lock);
    if (!buffer)
        return;
    buffer->handle = NULL;
    struct buffer *last = buffer->pool->buffers.items[--buffer->pool->buffers.count];
    buffer->pool->buffers.items[last->place = buffer->place] = last;
    pthread_mutex_lock(&device->lock);
    drop_recording(device, buffer);
    pthread_mutex_unlock(&device->lock);
    pthread_mutex_lock(&device->objects_lock);
    buffer->next = device->spare_buffers;
    device->spare_buffers = buffer;
    pthread_mutex_unlock(&device->objects_lock);
}

void hook_FreeCommandBuffers(VkDevice handle, VkCommandPool pool, uint32_t count, const VkCommandBuffer *buffers)
{
    struct device *device = device_of(handle);
    for (uint32_t i = 0; i < count; i++)
        free_buffer(device, buffers[i]);
    device->next.FreeCommandBuffers(handle, pool, count, buffers);
}

static void free_pool(struct device *device, struct pool *pool)
{
    for (size_t i = pool->buffers.count; i-- > 0;)
        free_buffer(device, pool->buffers.items[i]->handle);
    free(pool->buffers.items);
    free(pool);
}

void hook_DestroyCommandPool(VkDevice handle, VkCommandPool destroyed, const VkAllocationCallbacks *allocator)
{
    struct device *device = device_of(handle);
    pthread_mutex_lock(&device->objects_lock);
    struct pool *pool = map_remove(&device->pools, destroyed);
    pthread_mutex_unlock(&device->objects_lock);
    if (pool)
        free_pool(device, pool);
    device->next.DestroyCommandPool(handle, destroyed, allocator);
}

void buffers_clear(struct device *device)
{
    for (size_t i = 0; i < device->pools.capacity; i++)
        if (device->pools.slots[i].handle)
            free_pool(device, device->pools.slots[i].value);
    map_clear(&device->pools, NULL);
    map_clear(&device->buffers, NULL);
    for (struct buffer *buffer; (buffer = device->spare_buffers);) {
        device->spare_buffers = buffer->next;
        free(buffer);
    }
}

VkResult hook_BeginCommandBuffer(VkCommandBuffer handle, const VkCommandBufferBeginInfo *info)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.BeginCommandBuffer(handle, info);
    struct buffer *buffer = buffer_of(device, handle);
    bool listening = result == VK_SUCCESS && anyone_listens();
    buffer->push.masks = (struct push_masks){0};
    buffer->pipeline = VK_NULL_HANDLE;
    buffer->traced_words = 0;
    if (!listening && !buffer->recording)
        return result;
    pthread_mutex_lock(&device->lock);
    drop_recording(device, buffer);
    if (listening) {
        bool shared = info->flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
        buffer->recording = recording_create(device, buffer->pool->stamp_bits, shared, buffer->secondary);
        runs_note_recording(device, buffer->recording);
    }
    pthread_mutex_unlock(&device->lock);
    set_open(device, buffer, buffer->recording);
    buffer->label_depth = 0;
    return result;
}

VkResult hook_EndCommandBuffer(VkCommandBuffer handle)
{
    struct device *device = device_of(handle);
    struct buffer *buffer = buffer_if_open(device, handle);
    if (buffer) {
        recording_end_span(device, buffer->recording, handle);
        set_open(device, buffer, false);
    }
    return device->next.EndCommandBuffer(handle);
}
