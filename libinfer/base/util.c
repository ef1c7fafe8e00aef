#include "base/util.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SIZED_MAX = 4096 };

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

infer_status array_reserve(void *items, size_t *capacity, size_t count, size_t item_size)
{
    if (count <= *capacity)
        return INFER_OK;
    size_t wanted = MAX(count, *capacity * 2 + 8);
    char *memory;
    memcpy(&memory, items, sizeof memory);
    memory = reallocarray(memory, wanted, item_size);
    if (!memory)
        return FAIL_NO_MEMORY();
    memset(memory + *capacity * item_size, 0, (wanted - *capacity) * item_size);
    memcpy(items, &memory, sizeof memory);
    *capacity = wanted;
    return INFER_OK;
}

static infer_status declared_size(const void *sized, size_t *size)
{
    memcpy(size, sized, sizeof *size);
    if (*size < sizeof *size || *size > SIZED_MAX)
        return FAIL(INFER_ERROR_ARGUMENT, "a struct claims to be %zu bytes: start it from its _INIT macro", *size);
    return INFER_OK;
}

infer_status sized_read(void *ours, size_t size, const void *theirs)
{
    if (!theirs)
        return INFER_OK;
    size_t their_size;
    TRY(declared_size(theirs, &their_size));
    for (size_t i = size; i < their_size; i++)
        if (((const char *)theirs)[i])
            return FAIL(INFER_ERROR_UNSUPPORTED, "an option is set that libinfer %s does not have", infer_version());
    memcpy((char *)ours + sizeof size, (const char *)theirs + sizeof size, MIN(size, their_size) - sizeof size);
    return INFER_OK;
}

infer_status sized_write(void *theirs, const void *ours, size_t size)
{
    if (!theirs)
        return FAIL(INFER_ERROR_ARGUMENT, "the struct to fill is NULL");
    size_t their_size;
    TRY(declared_size(theirs, &their_size));
    memset((char *)theirs + sizeof size, 0, their_size - sizeof size);
    memcpy((char *)theirs + sizeof size, (const char *)ours + sizeof size, MIN(size, their_size) - sizeof size);
    return INFER_OK;
}

uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ bytes[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return hash;
}
