/* Structs that begin with a uint64_t id, found by it. */
#ifndef ANALYZER_READ_ID_MAP_H
#define ANALYZER_READ_ID_MAP_H

#include "tracepoints/profile/support.h"

/* Zeroed, it is empty. */
struct id_map {
    void *tree;
    LIST(void *) all; /* in the order they were added */
};

/* Adds a struct of `size` bytes, zeroed but for its id, where there is none. NULL without memory. */
void *id_map_get(struct id_map *map, uint64_t id, size_t size);

/* Frees the structs, but not what they point to. */
void id_map_clear(struct id_map *map);

#endif
