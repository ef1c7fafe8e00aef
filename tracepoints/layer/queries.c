#include "tracepoints/layer/queries.h"

#include <stdlib.h>

/* Some drivers cannot read a pool of over 4,096. In all, there are a million. */
enum { POOL_QUERIES = 2048, MAX_POOLS = 512 };

static void add_pool(struct device *device)
{
    const VkQueryPoolCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
        .queryType = VK_QUERY_TYPE_TIMESTAMP,
        .queryCount = POOL_QUERIES,
    };
    VkQueryPool *pool = device->query_pools.count < MAX_POOLS ? LIST_ADD(device->query_pools) : NULL;
    if (!pool)
        return;
    if (device->next.CreateQueryPool(device->handle, &info, NULL, pool) != VK_SUCCESS) {
        device->query_pools.count--;
        return;
    }
    for (uint32_t first = 0; first < POOL_QUERIES; first += BLOCK_QUERIES) {
        struct query_block *block = malloc(sizeof *block);
        if (!block)
            return;
        *block = (struct query_block){.pool = *pool, .first = first, .next = device->free_blocks};
        device->free_blocks = block;
    }
}

struct query_block *queries_take(struct device *device)
{
    if (!device->free_blocks)
        add_pool(device);
    struct query_block *block = device->free_blocks;
    if (block) {
        device->free_blocks = block->next;
        block->used = 0;
        block->references = 1;
    }
    return block;
}

void queries_release(struct device *device, struct query_block *block)
{
    if (--block->references)
        return;
    block->next = device->free_blocks;
    device->free_blocks = block;
}

void queries_read(struct device *device, const struct query_block *block, uint64_t ticks[BLOCK_QUERIES])
{
    struct {
        uint64_t value;
        uint64_t available;
    } results[BLOCK_QUERIES] = {0};
    VkResult result = device->next.GetQueryPoolResults(device->handle, block->pool, block->first, block->used,
                                                       sizeof results, results, sizeof *results,
                                                       VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WITH_AVAILABILITY_BIT);
    for (uint32_t i = 0; i < BLOCK_QUERIES; i++)
        ticks[i] = result >= VK_SUCCESS && results[i].available ? results[i].value : FIGURE_UNKNOWN;
}

void queries_clear(struct device *device)
{
    for (struct query_block *block; (block = device->free_blocks);) {
        device->free_blocks = block->next;
        free(block);
    }
    for (size_t i = 0; i < device->query_pools.count; i++)
        device->next.DestroyQueryPool(device->handle, device->query_pools.items[i], NULL);
    free(device->query_pools.items);
}
