/* The header of a GGUF file: its keys and its table of tensors. Everything points into the caller's bytes. */
#ifndef MODEL_GGUF_H
#define MODEL_GGUF_H

#include <infer/core.h>

#include <string.h>

enum { GGUF_MAX_KEYS = 1 << 16, GGUF_MAX_TENSORS = 1 << 16, GGUF_MAX_NAME = 1024 };

/* Bytes with no terminator. */
struct text {
    const char *data;
    size_t size;
};

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline bool text_equal(struct text a, struct text b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static inline bool text_is(struct text text, const char *string)
{
    return text_equal(text, text_of(string));
}

/* Takes the prefix off, if it is there. */
static inline bool text_strip(struct text *text, const char *prefix)
{
    size_t size = strlen(prefix);
    if (text->size < size || memcmp(text->data, prefix, size) != 0)
        return false;
    *text = (struct text){text->data + size, text->size - size};
    return true;
}

/* An order to sort and search by. */
int text_compare(struct text a, struct text b);

/* A file's text made fit for a message: cut short, with no control characters. */
struct shown {
    char string[128];
};

struct shown text_show(struct text text);
#define SHOW(text) (text_show(text).string) /* lives until the end of the statement */

enum gguf_kind {
    GGUF_U8,
    GGUF_I8,
    GGUF_U16,
    GGUF_I16,
    GGUF_U32,
    GGUF_I32,
    GGUF_F32,
    GGUF_BOOL,
    GGUF_STRING,
    GGUF_ARRAY,
    GGUF_U64,
    GGUF_I64,
    GGUF_F64,
    GGUF_KIND_COUNT,
};

struct gguf_key {
    struct text name;
    enum gguf_kind kind; /* of the elements, in an array */
    bool is_array;
    size_t count;
    const uint8_t *data; /* not aligned */
};

struct gguf_tensor {
    struct text name;
    uint32_t type;
    uint64_t ne[INFER_MAX_DIMS];
    uint64_t offset;
    /* gguf_locate_tensors() fills these. */
    const uint8_t *data;
    size_t size;
};

struct gguf {
    const uint8_t *data;
    size_t size;
    size_t header_size;
    struct gguf_key *keys; /* by name */
    size_t key_count;
    struct gguf_tensor *tensors; /* by name */
    size_t tensor_count;
};

/* Call gguf_release() whether it fails or not. */
infer_status gguf_parse(struct gguf *gguf, const void *data, size_t size);
void gguf_release(struct gguf *gguf);

/* Checks that each tensor has a type that we know, and bytes of its own within the file. */
infer_status gguf_locate_tensors(struct gguf *gguf);

/* NULL if there is none. */
const struct gguf_key *gguf_find_key(const struct gguf *gguf, const char *name);
const struct gguf_tensor *gguf_find_tensor(const struct gguf *gguf, const char *name);

/* Each leaves its result alone if the key is absent, and fails if it has another type or is out of range. */
infer_status gguf_get_uint(const struct gguf *gguf, const char *name, uint32_t min, uint32_t max, uint32_t *value);
infer_status gguf_get_float(const struct gguf *gguf, const char *name, bool is_signed, float *value); /* finite */
infer_status gguf_get_bool(const struct gguf *gguf, const char *name, bool *value);
infer_status gguf_get_text(const struct gguf *gguf, const char *name, struct text *value);
infer_status gguf_get_array(const struct gguf *gguf, const char *name, enum gguf_kind kind,
                            const struct gguf_key **array);

/* One element of an array of integers or bools, or with index 0 a lone one. */
infer_status gguf_uint_at(const struct gguf_key *key, size_t index, uint32_t min, uint32_t max, uint32_t *value);

/* Steps through an array of strings, from its `data` on. */
struct text gguf_next_text(const uint8_t **position);

#endif
