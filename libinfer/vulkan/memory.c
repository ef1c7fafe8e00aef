/* Device memory. Drivers allow few allocations and round them up, so ours are cut from slabs. Kernels
 * use addresses, not descriptors, so the device's limit on a bound buffer's range does not apply. */
#include "base/holes.h"
#include "base/util.h"
#include "vulkan/device.h"

#include <stdlib.h>

#define MIB (UINT64_C(1) << 20)
/* A new slab is an eighth of what is in use, within these bounds: the last one's tail is waste. */
#define SLAB_MIN (4 * MIB)
#define SLAB_MAX (128 * MIB)

struct slab {
    struct slab *next;
    bool on_host;
    VkBuffer buffer;
    VkDeviceMemory memory;
    uint32_t heap;
    uint64_t heap_bytes;
    VkDeviceAddress address;
    char *mapped;
    struct holes holes;
    size_t hole_capacity;
    size_t pieces;
};

static double in_mib(uint64_t bytes)
{
    return (double)bytes / MIB;
}

/* An integrated GPU's heaps are all the same memory, of which its driver calls only a part the device's own. */
static bool uses_every_heap(const struct vulkan_device *device)
{
    return device->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
}

void memory_survey(struct vulkan_device *device)
{
    vkGetPhysicalDeviceMemoryProperties(device->physical, &device->memory_properties);
    for (uint32_t i = 0; i < device->memory_properties.memoryHeapCount; i++) {
        const VkMemoryHeap *heap = &device->memory_properties.memoryHeaps[i];
        if (uses_every_heap(device))
            device->base.memory_total += heap->size;
        else if (heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
            device->base.memory_total = MAX(device->base.memory_total, heap->size);
    }
}

/* The host reads results and CPU steps work there, so host memory should be cached. */
static infer_status find_memory_type(const struct vulkan_device *device, const VkMemoryRequirements *needs,
                                     bool on_host, uint32_t *index)
{
    const VkMemoryPropertyFlags mappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    const VkMemoryPropertyFlags wishes[2][2] = {{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0},
                                                {mappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, mappable}};
    const VkPhysicalDeviceMemoryProperties *offered = &device->memory_properties;
    for (int wish = 0; wish < 2; wish++)
        for (*index = 0; *index < offered->memoryTypeCount; ++*index) {
            VkMemoryPropertyFlags wanted = wishes[on_host][wish];
            uint32_t heap = offered->memoryTypes[*index].heapIndex;
            bool full =
                uses_every_heap(device) && device->heap_used[heap] + needs->size > offered->memoryHeaps[heap].size;
            if (needs->memoryTypeBits >> *index & 1 &&
                (offered->memoryTypes[*index].propertyFlags & wanted) == wanted && !full)
                return INFER_OK;
        }
    return FAIL(INFER_ERROR_MEMORY, "no heap has room");
}

static void destroy_slab(struct vulkan_device *device, struct slab *slab)
{
    vkDestroyBuffer(device->handle, slab->buffer, NULL);
    vkFreeMemory(device->handle, slab->memory, NULL);
    device->heap_used[slab->heap] -= slab->heap_bytes;
    free(slab->holes.items);
    free(slab);
}

static infer_status fill_slab(struct vulkan_device *device, struct slab *slab, uint64_t size)
{
    VkBufferCreateInfo buffer_info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                      .size = size,
                                      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                               VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                               VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
    VkBuffer buffer;
    TRY(VK(vkCreateBuffer, device->handle, &buffer_info, NULL, &buffer));
    slab->buffer = buffer;
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device->handle, buffer, &needs);
    VkMemoryAllocateFlagsInfo flags = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                       .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .pNext = &flags, .allocationSize = needs.size};
    TRY(find_memory_type(device, &needs, slab->on_host, &info.memoryTypeIndex));
    VkDeviceMemory memory;
    TRY(VK(vkAllocateMemory, device->handle, &info, NULL, &memory));
    slab->memory = memory;
    slab->heap = device->memory_properties.memoryTypes[info.memoryTypeIndex].heapIndex;
    slab->heap_bytes = needs.size;
    device->heap_used[slab->heap] += needs.size;
    TRY(VK(vkBindBufferMemory, device->handle, buffer, memory, 0));
    if (slab->on_host)
        TRY(VK(vkMapMemory, device->handle, memory, 0, VK_WHOLE_SIZE, 0, (void **)&slab->mapped));
    VkBufferDeviceAddressInfo address = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer};
    slab->address = vkGetBufferDeviceAddress(device->handle, &address);

    size_t skipped = round_up(slab->address, ARENA_ALIGNMENT) - slab->address;
    TRY(ARRAY_RESERVE(slab->holes.items, slab->hole_capacity, 2));
    holes_give(&slab->holes, (struct hole){skipped, size - skipped});
    return INFER_OK;
}

static infer_status add_slab(struct vulkan_device *device, bool on_host, uint64_t size)
{
    struct slab *slab = calloc(1, sizeof *slab);
    if (!slab)
        return FAIL_NO_MEMORY();
    slab->on_host = on_host;
    infer_status status = fill_slab(device, slab, size);
    if (status != INFER_OK) {
        destroy_slab(device, slab);
        return status;
    }
    slab->next = device->slabs;
    device->slabs = slab;
    return INFER_OK;
}

static bool take_from_slabs(struct vulkan_device *device, bool on_host, size_t size, struct memory *memory)
{
    for (struct slab *slab = device->slabs; slab; slab = slab->next) {
        size_t offset;
        /* Room for the hole that this piece will leave, so that releasing cannot fail. */
        if (slab->on_host != on_host || ARRAY_RESERVE(slab->holes.items, slab->hole_capacity, slab->pieces + 2) ||
            !holes_take(&slab->holes, size, &offset))
            continue;
        slab->pieces++;
        *memory = (struct memory){on_host ? slab->mapped + offset : NULL, slab->address + offset, size, slab};
        device->base.memory_used += on_host ? 0 : size;
        return true;
    }
    return false;
}

static infer_status take(struct vulkan_device *device, bool on_host, size_t size, struct memory *memory)
{
    uint64_t used = device->base.memory_used;
    uint64_t limit = device->base.memory_limit ? MIN(device->base.memory_limit, device->base.memory_total)
                                               : device->base.memory_total;
    /* A software driver's heap size is a formality: its memory is the host's. */
    if (device->base.software)
        limit = device->base.memory_limit ? device->base.memory_limit : UINT64_MAX;
    uint64_t least = size + ARENA_ALIGNMENT;
    if (least > device->largest_allocation)
        return FAIL(INFER_ERROR_MEMORY, "%.1f MiB are wanted in one piece, and %s allows %.1f MiB", in_mib(size),
                    device->base.name, in_mib(device->largest_allocation));
    if (!on_host && used + size > limit)
        return FAIL(INFER_ERROR_MEMORY,
                    "out of device memory: %.1f MiB more are wanted, and %.1f of %.1f MiB are in use", in_mib(size),
                    in_mib(used), in_mib(limit));
    if (take_from_slabs(device, on_host, size, memory))
        return INFER_OK;

    uint64_t roomy = on_host ? SLAB_MIN : MIN(MAX(used / 8, SLAB_MIN), SLAB_MAX);
    /* A piece that would leave a large tail gets a slab of its own. */
    if (8 * least > roomy || add_slab(device, on_host, roomy) != INFER_OK) {
        infer_status status = add_slab(device, on_host, least);
        if (status != INFER_OK)
            return FAIL(status, "%s: %.1f MiB more are wanted, and this program holds %.1f of %s's %.1f MiB",
                        infer_last_error(), in_mib(size), in_mib(used), device->base.name,
                        in_mib(device->base.memory_total));
    }
    return take_from_slabs(device, on_host, size, memory) ? INFER_OK : FAIL_NO_MEMORY();
}

static void record_zeroing(VkCommandBuffer commands, void *user)
{
    const struct memory *memory = user;
    vkCmdFillBuffer(commands, memory_buffer(memory), memory_offset(memory), memory->size, 0);
}

infer_status memory_allocate(infer_device *base, enum memory_use use, size_t size, struct memory *memory)
{
    struct vulkan_device *device = vulkan_device_of(base);
    pthread_mutex_lock(&device->memory_lock);
    infer_status status = take(device, use == MEMORY_HOST_ARENA, round_up(size, ARENA_ALIGNMENT), memory);
    pthread_mutex_unlock(&device->memory_lock);
    if (status != INFER_OK || use != MEMORY_BUFFER)
        return status;

    pthread_mutex_lock(&device->errand_lock);
    status = errand_run(device, record_zeroing, memory);
    pthread_mutex_unlock(&device->errand_lock);
    if (status != INFER_OK)
        memory_release(base, memory);
    return status;
}

void memory_release(infer_device *base, struct memory *memory)
{
    struct vulkan_device *device = vulkan_device_of(base);
    struct slab *slab = memory->handle;
    if (!slab)
        return;
    pthread_mutex_lock(&device->memory_lock);
    holes_give(&slab->holes, (struct hole){memory_offset(memory), memory->size});
    base->memory_used -= slab->on_host ? 0 : memory->size;
    if (!--slab->pieces) {
        struct slab **link = &device->slabs;
        while (*link != slab)
            link = &(*link)->next;
        *link = slab->next;
        destroy_slab(device, slab);
    }
    pthread_mutex_unlock(&device->memory_lock);
    *memory = (struct memory){0};
}

VkBuffer memory_buffer(const struct memory *memory)
{
    return ((const struct slab *)memory->handle)->buffer;
}

VkDeviceSize memory_offset(const struct memory *memory)
{
    return memory->address - ((const struct slab *)memory->handle)->address;
}
