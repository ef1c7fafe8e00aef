/* Errors, logging, versions and element types: what every other header builds on.
 *
 * Conventions of the whole API:
 *  - Handles are opaque. Every *_free and *_close function accepts NULL.
 *  - Option and info structs begin with their size and only grow. Start from their *_INIT macro;
 *    a NULL options pointer means the defaults.
 *  - Nothing exits or aborts. A call that fails returns a status, and infer_last_error() says why.
 */
#ifndef INFER_CORE_H
#define INFER_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define INFER_API extern "C" __attribute__((visibility("default")))
#else
#define INFER_API __attribute__((visibility("default")))
#endif

typedef enum infer_status {
    INFER_OK = 0,
    INFER_ERROR_ARGUMENT = 1,    /* the call makes no sense: shapes, types, NULL handles */
    INFER_ERROR_MEMORY = 2,      /* host or device memory ran out */
    INFER_ERROR_IO = 3,          /* a file could not be opened, read or written */
    INFER_ERROR_FORMAT = 4,      /* a file is damaged or contradicts itself */
    INFER_ERROR_UNSUPPORTED = 5, /* valid, but not something this version or device can do */
    INFER_ERROR_LIMIT = 6,       /* past a documented limit, such as the context length */
    INFER_ERROR_DEVICE = 7,      /* no usable device, or the driver failed */
    INFER_ERROR_CANCELLED = 8,   /* a callback asked to stop */
} infer_status;

INFER_API const char *infer_status_name(infer_status status);

/* The message of this thread's latest failure. It stays valid until the thread's next one. */
INFER_API const char *infer_last_error(void);

/* "MAJOR.MINOR.PATCH" of the library that is loaded. */
INFER_API const char *infer_version(void);

typedef enum infer_log_level {
    INFER_LOG_WARNING = 1,
    INFER_LOG_INFO = 2,
} infer_log_level;

/* `message` has no final newline. The function may be called from any thread. */
typedef void infer_log_fn(void *user, infer_log_level level, const char *message);

/* Replaces the default, which prints warnings on stderr. NULL brings the default back. */
INFER_API void infer_set_log(infer_log_fn *fn, void *user);

/* The values are GGUF's type ids. */
typedef enum infer_type {
    INFER_TYPE_F32 = 0,
    INFER_TYPE_F16 = 1,
    INFER_TYPE_Q4_0 = 2,
    INFER_TYPE_Q4_1 = 3,
    INFER_TYPE_Q5_0 = 6,
    INFER_TYPE_Q5_1 = 7,
    INFER_TYPE_Q8_0 = 8,
    INFER_TYPE_Q2_K = 10,
    INFER_TYPE_Q3_K = 11,
    INFER_TYPE_Q4_K = 12,
    INFER_TYPE_Q5_K = 13,
    INFER_TYPE_Q6_K = 14,
    INFER_TYPE_IQ2_XXS = 16,
    INFER_TYPE_IQ2_XS = 17,
    INFER_TYPE_IQ3_XXS = 18,
    INFER_TYPE_IQ4_NL = 20,
    INFER_TYPE_IQ3_S = 21,
    INFER_TYPE_IQ2_S = 22,
    INFER_TYPE_IQ4_XS = 23,
    INFER_TYPE_I32 = 26,
    INFER_TYPE_BF16 = 30,
    INFER_TYPE_MXFP4 = 39,
} infer_type;

/* ggml's spelling, such as "q4_K"; NULL for a type that this version does not have. */
INFER_API const char *infer_type_name(infer_type type);

/* The bytes that `count` elements take; 0 for an unknown type or a part of a block. */
INFER_API size_t infer_type_bytes(infer_type type, int64_t count);

#define INFER_MAX_DIMS 4

/* A dimension is either fixed, or follows one of the lengths that each run supplies. */
typedef enum infer_length {
    INFER_LENGTH_FIXED = 0,
    INFER_LENGTH_TOKENS = 1,  /* the tokens in the run */
    INFER_LENGTH_KV = 2,      /* the cached positions, the run's own included */
    INFER_LENGTH_OUTPUTS = 3, /* the tokens whose results are wanted */
} infer_length;

/* ne[0] varies fastest, as in GGUF. Trailing zeros count as ones. Where a dimension follows a
 * length, ne is its capacity: memory is laid out for that, and only the run's part is computed. */
typedef struct infer_shape {
    int64_t ne[INFER_MAX_DIMS];
    infer_length length[INFER_MAX_DIMS];
} infer_shape;

#define INFER_SHAPE(...) ((infer_shape){.ne = {__VA_ARGS__}})

#endif
