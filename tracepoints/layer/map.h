/* From Vulkan handles to what the layer knows of them. Zeroed, a map is empty. The caller locks. */
#ifndef TRACEPOINTS_LAYER_MAP_H
#define TRACEPOINTS_LAYER_MAP_H

#include "tracepoints/base/support.h"

struct map_entry {
    const void *handle; /* NULL in an empty slot */
    void *value;
};

struct map {
    struct map_entry *slots;
    size_t capacity; /* 0, or a power of two */
    size_t count;
};

uint64_t hash_data(uint64_t hash, const void *data, size_t size);

/* A hash may stand for a handle. */
static inline const void *map_key(uint64_t hash)
{
    return (const void *)(uintptr_t)(hash | 1); /* NOLINT(performance-no-int-to-ptr) */
}

/* Both return NULL for a handle that is not there. */
void *map_get(const struct map *map, const void *handle);
void *map_remove(struct map *map, const void *handle);

/* False without memory. */
bool map_put(struct map *map, const void *handle, void *value);

/* `release`, unless NULL, gets each value. */
void map_clear(struct map *map, void (*release)(void *value));

#endif
