#include "analyzer/base/id_map.h"

#include <search.h>
#include <stdlib.h>

static int compare_ids(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

void *id_map_find(const struct id_map *map, uint64_t id)
{
    void **found = tfind(&id, &map->tree, compare_ids);
    return found ? *found : NULL;
}

void *id_map_get(struct id_map *map, uint64_t id, size_t size)
{
    void *found = id_map_find(map, id);
    if (found)
        return found;
    uint64_t *entry = calloc(1, size);
    void **slot = entry ? LIST_ADD(map->all) : NULL;
    if (slot) {
        *entry = id;
        *slot = entry;
        if (tsearch(entry, &map->tree, compare_ids))
            return entry;
        map->all.count--;
    }
    free(entry);
    return NULL;
}

void id_map_clear(struct id_map *map)
{
    tdestroy(map->tree, free);
    free(map->all.items);
    *map = (struct id_map){0};
}
