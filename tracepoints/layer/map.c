/* Open addressing, with linear probing. */
#include "tracepoints/layer/map.h"

#include <stdlib.h>

uint64_t hash_data(uint64_t hash, const void *data, size_t size)
{
    const char *bytes = data;
    uint64_t word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_mix(hash, word);
    }
    for (word = 1; size; size--)
        word = word << 8 | (unsigned char)*bytes++;
    return hash_mix(hash, word);
}

static size_t home_of(const struct map *map, const void *handle)
{
    return hash_mix(0, (uintptr_t)handle) & (map->capacity - 1);
}

/* The handle's slot, or the empty one where it would go. */
static struct map_entry *slot_of(const struct map *map, const void *handle)
{
    size_t at = home_of(map, handle);
    while (map->slots[at].handle && map->slots[at].handle != handle)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

void *map_get(const struct map *map, const void *handle)
{
    return map->count ? slot_of(map, handle)->value : NULL;
}

static bool grow(struct map *map)
{
    struct map larger = {.capacity = map->capacity ? map->capacity * 2 : 64, .count = map->count};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].handle)
            *slot_of(&larger, map->slots[i].handle) = map->slots[i];
    free(map->slots);
    *map = larger;
    return true;
}

bool map_put(struct map *map, const void *handle, void *value)
{
    if (!handle || (map->count * 2 >= map->capacity && !grow(map)))
        return false;
    struct map_entry *slot = slot_of(map, handle);
    map->count += !slot->handle;
    *slot = (struct map_entry){handle, value};
    return true;
}

void *map_remove(struct map *map, const void *handle)
{
    struct map_entry *slot = map->count ? slot_of(map, handle) : NULL;
    if (!slot || !slot->handle)
        return NULL;
    void *value = slot->value;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot - map->slots);
    /* An entry whose search passes over the hole moves into it. */
    for (size_t at = (hole + 1) & mask; map->slots[at].handle; at = (at + 1) & mask) {
        if (((at - home_of(map, map->slots[at].handle)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole] = (struct map_entry){0};
    map->count--;
    return value;
}

void map_clear(struct map *map, void (*release)(void *value))
{
    for (size_t i = 0; release && i < map->capacity; i++)
        if (map->slots[i].handle)
            release(map->slots[i].value);
    free(map->slots);
    *map = (struct map){0};
}
