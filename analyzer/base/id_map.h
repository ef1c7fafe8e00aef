/* Structs that begin with a uint64_t id, found by it. */
#ifndef ANALYZER_BASE_ID_MAP_H
#define ANALYZER_BASE_ID_MAP_H

#include "tracepoints/base/support.h"

/* Makes one id of several values. */
static inline uint64_t id_mix(uint64_t id, uint64_t value)
{
    id = (id ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return id ^ id >> 32;
}

/* Zeroed, it is empty. */
struct id_map {
    void *tree;
    LIST(void *) all; /* in the order they were added */
};

/* Adds a struct of `size` bytes, zeroed but for its id, where there is none. NULL without memory. */
void *id_map_get(struct id_map *map, uint64_t id, size_t size);

/* NULL where there is none. */
void *id_map_find(const struct id_map *map, uint64_t id);

/* Frees the structs, but not what they point to. */
void id_map_clear(struct id_map *map);

#endif
