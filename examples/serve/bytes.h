#ifndef EXAMPLES_SERVE_BYTES_H
#define EXAMPLES_SERVE_BYTES_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A buffer that grows. Start from zeros, and release `data` with free(). */
struct bytes {
    char *data;
    size_t size, room;
};

/* False without memory. After it `data` is never NULL. */
static inline bool bytes_append(struct bytes *bytes, const char *data, size_t size)
{
    if (size >= bytes->room - bytes->size) {
        size_t room = 2 * (bytes->size + size) + 1;
        char *grown = realloc(bytes->data, room);
        if (!grown)
            return false;
        bytes->data = grown;
        bytes->room = room;
    }
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
    return true;
}

#endif
