/* Hands out timestamp queries, and places for shaders' stamps, in small blocks. */
#include "tracepoints/layer/device.h"

#include <stdlib.h>

/* Some drivers cannot read a pool of over 4,096 queries. All pools together have a million. */
enum { POOL_QUERIES = 2048, POOL_BLOCKS = POOL_QUERIES / BLOCK_QUERIES };

struct block_pool {
    VkBuffer buffer;
    VkDeviceMemory memory;
    struct block blocks[POOL_BLOCKS];
};

/* Shaders store straight into the host's memory, so nothing has to be copied back. UINT32_MAX for none. */
static uint32_t memory_type(const struct device *device, uint32_t allowed)
{
    const VkMemoryPropertyFlags needed = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    uint32_t found = UINT32_MAX;
    for (uint32_t type = 0; type < device->memory.memoryTypeCount; type++) {
        VkMemoryPropertyFlags flags = device->memory.memoryTypes[type].propertyFlags;
        if (!(allowed >> type & 1) || (flags & needed) != needed)
            continue;
        if (flags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT)
            return type;
        found = found == UINT32_MAX ? type : found;
    }
    return found;
}

/* On failure, the blocks have only queries. */
static void add_stamps(struct device *device, struct block_pool *pool)
{
    const struct calls *next = &device->next;
    const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                     .size = sizeof(uint64_t) * POOL_BLOCKS * BLOCK_STAMPS,
                                     .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                              VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
    VkBuffer buffer;
    if (next->CreateBuffer(device->handle, &info, NULL, &buffer) != VK_SUCCESS)
        return;
    pool->buffer = buffer;
    VkMemoryRequirements needs;
    next->GetBufferMemoryRequirements(device->handle, buffer, &needs);
    const VkMemoryAllocateFlagsInfo flags = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                             .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo wanted = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size,
                                         memory_type(device, needs.memoryTypeBits)};
    VkDeviceMemory memory;
    if (wanted.memoryTypeIndex == UINT32_MAX ||
        next->AllocateMemory(device->handle, &wanted, NULL, &memory) != VK_SUCCESS)
        return;
    pool->memory = memory;
    void *mapped;
    if (next->BindBufferMemory(device->handle, buffer, memory, 0) != VK_SUCCESS ||
        next->MapMemory(device->handle, memory, 0, VK_WHOLE_SIZE, 0, &mapped) != VK_SUCCESS)
        return;
    VkDeviceAddress address = next->GetBufferDeviceAddress(
        device->handle, &(VkBufferDeviceAddressInfo){VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, NULL, buffer});
    for (size_t i = 0; i < POOL_BLOCKS; i++) {
        pool->blocks[i].stamps = (uint64_t *)mapped + i * BLOCK_STAMPS;
        pool->blocks[i].address = address + i * BLOCK_STAMPS * sizeof(uint64_t);
    }
}

static void add_pool(struct device *device)
{
    const VkQueryPoolCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
        .queryType = VK_QUERY_TYPE_TIMESTAMP,
        .queryCount = POOL_QUERIES,
    };
    struct block_pool *pool = device->block_pool_count < MAX_BLOCK_POOLS ? calloc(1, sizeof *pool) : NULL;
    VkQueryPool queries;
    if (!pool || device->next.CreateQueryPool(device->handle, &info, NULL, &queries) != VK_SUCCESS) {
        free(pool);
        return;
    }
    device->block_pools[device->block_pool_count++] = pool;
    for (uint32_t i = 0; i < POOL_BLOCKS; i++) {
        pool->blocks[i] = (struct block){.pool = queries, .first = i * BLOCK_QUERIES, .next = device->free_blocks};
        device->free_blocks = &pool->blocks[i];
    }
    if (device->patches)
        add_stamps(device, pool);
}

struct block *blocks_take(struct device *device)
{
    if (!device->free_blocks)
        add_pool(device);
    struct block *block = device->free_blocks;
    if (block) {
        device->free_blocks = block->next;
        block->queries_used = block->stamps_used = 0;
        block->references = 1;
        prefetch(block->next, sizeof *block);
        prefetch(block->stamps, BLOCK_STAMPS / 2 * sizeof *block->stamps);
    }
    return block;
}

void blocks_release(struct device *device, struct block *block)
{
    if (--block->references)
        return;
    block->next = device->free_blocks;
    device->free_blocks = block;
}

void blocks_reset(struct device *device, struct block *block)
{
    if (device->host_reset && block->queries_used)
        device->next.ResetQueryPool(device->handle, block->pool, block->first, block->queries_used);
    if (block->stamps_used)
        memset(block->stamps, 0xff, block->stamps_used * sizeof *block->stamps);
}

void blocks_read(struct device *device, const struct block *block, uint64_t ticks[BLOCK_TICKS])
{
    struct {
        uint64_t value;
        uint64_t available;
    } results[BLOCK_QUERIES];
    uint32_t count = block->queries_used;
    if (block->stamps_used)
        memcpy(ticks + BLOCK_QUERIES, block->stamps, block->stamps_used * sizeof *ticks);
    if (!count)
        return;
    memset(results, 0, count * sizeof *results);
    VkResult result = device->next.GetQueryPoolResults(device->handle, block->pool, block->first, count, sizeof results,
                                                       results, sizeof *results,
                                                       VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WITH_AVAILABILITY_BIT);
    for (uint32_t i = 0; i < count; i++)
        ticks[i] = result >= VK_SUCCESS && results[i].available ? results[i].value : FIGURE_UNKNOWN;
}

void blocks_clear(struct device *device)
{
    for (size_t i = 0; i < device->block_pool_count; i++) {
        struct block_pool *pool = device->block_pools[i];
        device->next.DestroyQueryPool(device->handle, pool->blocks->pool, NULL);
        device->next.DestroyBuffer(device->handle, pool->buffer, NULL);
        device->next.FreeMemory(device->handle, pool->memory, NULL);
        free(pool);
    }
}
