/* Builds a GGUF file in memory. A failure to allocate shows when it is saved. */
#ifndef EXAMPLES_MKMODEL_WRITER_H
#define EXAMPLES_MKMODEL_WRITER_H

#include <infer/core.h>

enum value_type { VALUE_U32 = 4, VALUE_I32 = 5, VALUE_F32 = 6, VALUE_BOOL = 7, VALUE_STRING = 8, VALUE_ARRAY = 9 };

struct section {
    char *data;
    size_t size, capacity;
    uint64_t entries;
    bool failed;
};

struct writer {
    struct section keys, table, weights;
};

void put_bytes(struct section *section, const void *data, size_t size);
void put_string(struct section *section, const char *text);

void key_u32(struct writer *writer, const char *name, uint32_t value);
void key_f32(struct writer *writer, const char *name, float value);
void key_bool(struct writer *writer, const char *name, bool value);
void key_string(struct writer *writer, const char *name, const char *value);
/* Put the elements into `keys` next. */
void key_array(struct writer *writer, const char *name, enum value_type type, uint64_t count);

/* Call put_row() for each row next. `type` is F32, F16 or Q8_0. */
void begin_tensor(struct writer *writer, const char *name, infer_type type, infer_shape shape);
void put_row(struct writer *writer, infer_type type, const float *values, int64_t count);

/* Releases the writer too. A file that is there is replaced only by a whole one. */
bool writer_save(struct writer *writer, const char *path);

#endif
