#include "tracepoints/base/support.h"

#include <search.h>
#include <stdlib.h>

bool list_grow(void *items, size_t *capacity, size_t count, size_t item_size)
{
    if (count <= *capacity)
        return true;
    size_t wanted = max_u64(count, *capacity * 2 + 4);
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = reallocarray(memory, wanted, item_size);
    if (!memory)
        return false;
    memcpy(items, &memory, sizeof memory);
    *capacity = wanted;
    return true;
}

struct pooled_string {
    uint32_t index;
    char text[];
};

static int compare_strings(const void *a, const void *b)
{
    return strcmp(a, b);
}

const char *string_pool_find(const struct string_pool *pool, const char *text)
{
    const char *const *found = tfind(text, &pool->tree, compare_strings);
    return found ? *found : NULL;
}

const char *string_pool_add(struct string_pool *pool, const char *text)
{
    const char *found = string_pool_find(pool, text);
    if (found)
        return found;
    size_t size = strlen(text) + 1;
    struct pooled_string *entry = malloc(sizeof *entry + size);
    if (!entry)
        return NULL;
    entry->index = pool->count;
    memcpy(entry->text, text, size);
    if (!tsearch(entry->text, &pool->tree, compare_strings)) {
        free(entry);
        return NULL;
    }
    pool->count++;
    return entry->text;
}

uint32_t string_pool_index(const char *pooled)
{
    uint32_t index;
    memcpy(&index, pooled - offsetof(struct pooled_string, text), sizeof index);
    return index;
}

static void free_string(void *text)
{
    free((char *)text - offsetof(struct pooled_string, text));
}

void string_pool_clear(struct string_pool *pool)
{
    tdestroy(pool->tree, free_string);
    *pool = (struct string_pool){0};
}
