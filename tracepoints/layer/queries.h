/* Hands out timestamp queries in small blocks. Every function but queries_read() needs the device's lock. */
#ifndef TRACEPOINTS_LAYER_QUERIES_H
#define TRACEPOINTS_LAYER_QUERIES_H

#include "tracepoints/layer/device.h"

enum { BLOCK_QUERIES = 32 };

struct query_block {
    VkQueryPool pool;
    uint32_t first;
    uint32_t used;
    uint32_t references;       /* a secondary command buffer's are held by its primaries too */
    struct execution *pending; /* the execution whose results are still to be read from it, or NULL */
    struct query_block *next;  /* among the free ones */
};

/* With one reference. NULL where there are no more. */
struct query_block *queries_take(struct device *device);
void queries_release(struct device *device, struct query_block *block);

/* It asks for no wait. A result that is not there becomes FIGURE_UNKNOWN. */
void queries_read(struct device *device, const struct query_block *block, uint64_t ticks[BLOCK_QUERIES]);

/* Every block has been released before. */
void queries_clear(struct device *device);

#endif
