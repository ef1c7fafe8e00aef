/* ggml's element types, for libinfer, the layer and the log reader. */
#ifndef TRACEPOINTS_GGML_TYPES_H
#define TRACEPOINTS_GGML_TYPES_H

#include <stdint.h>

/* GGUF files hold these numbers, so ggml never changes them. */
enum { GGML_F32 = 0, GGML_F16 = 1, GGML_I32 = 26, GGML_I64 = 27, GGML_TYPE_LIMIT = 43 };

struct type_info {
    const char *name; /* NULL for a number that ggml has retired */
    uint32_t block;   /* elements in a block; 1 unless quantised */
    uint32_t block_bytes;
};

extern const struct type_info ggml_types[GGML_TYPE_LIMIT];

/* The type that `*text` begins with, in any case, or NULL. Moves past it, and past an underscore after it. */
const struct type_info *ggml_take_type(const char **text);

#endif
