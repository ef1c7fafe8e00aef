/* Hands out timestamp queries in small blocks. */
#include "tracepoints/layer/device.h"

#include <stdlib.h>

/* Some drivers cannot read a pool of over 4,096. All pools together have a million. */
enum { POOL_QUERIES = 2048, POOL_BLOCKS = POOL_QUERIES / BLOCK_QUERIES };

static void add_pool(struct device *device)
{
    const VkQueryPoolCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
        .queryType = VK_QUERY_TYPE_TIMESTAMP,
        .queryCount = POOL_QUERIES,
    };
    struct query_block *blocks =
        device->query_pool_count < MAX_QUERY_POOLS ? calloc(POOL_BLOCKS, sizeof *blocks) : NULL;
    VkQueryPool pool;
    if (!blocks || device->next.CreateQueryPool(device->handle, &info, NULL, &pool) != VK_SUCCESS) {
        free(blocks);
        return;
    }
    device->query_pools[device->query_pool_count++] = blocks;
    for (uint32_t i = 0; i < POOL_BLOCKS; i++) {
        blocks[i] = (struct query_block){.pool = pool, .first = i * BLOCK_QUERIES, .next = device->free_blocks};
        device->free_blocks = &blocks[i];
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
    for (size_t i = 0; i < device->query_pool_count; i++) {
        device->next.DestroyQueryPool(device->handle, device->query_pools[i]->pool, NULL);
        free(device->query_pools[i]);
    }
}
