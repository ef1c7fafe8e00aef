#include "examples/mkmodel/writer.h"

#include "examples/common/cli.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ALIGNMENT = 32, Q8_BLOCK = 32, GGUF_VERSION = 3 };

#define PUT(section, type, value) put_bytes(section, &(type){value}, sizeof(type))

void put_bytes(struct section *section, const void *data, size_t size)
{
    if (size == 0)
        return;
    if (section->size + size > section->capacity) {
        char *grown = realloc(section->data, 2 * (section->size + size));
        section->failed |= !grown;
        if (!grown)
            return;
        section->data = grown;
        section->capacity = 2 * (section->size + size);
    }
    memcpy(section->data + section->size, data, size);
    section->size += size;
}

void put_string(struct section *section, const char *text)
{
    PUT(section, uint64_t, strlen(text));
    put_bytes(section, text, strlen(text));
}

static void pad(struct section *section)
{
    static const char zeros[ALIGNMENT];
    put_bytes(section, zeros, -section->size % ALIGNMENT);
}

static struct section *begin_key(struct writer *writer, const char *name, enum value_type type)
{
    writer->keys.entries++;
    put_string(&writer->keys, name);
    PUT(&writer->keys, uint32_t, type);
    return &writer->keys;
}

void key_u32(struct writer *writer, const char *name, uint32_t value)
{
    PUT(begin_key(writer, name, VALUE_U32), uint32_t, value);
}

void key_f32(struct writer *writer, const char *name, float value)
{
    PUT(begin_key(writer, name, VALUE_F32), float, value);
}

void key_bool(struct writer *writer, const char *name, bool value)
{
    PUT(begin_key(writer, name, VALUE_BOOL), bool, value);
}

void key_string(struct writer *writer, const char *name, const char *value)
{
    put_string(begin_key(writer, name, VALUE_STRING), value);
}

void key_array(struct writer *writer, const char *name, enum value_type type, uint64_t count)
{
    PUT(begin_key(writer, name, VALUE_ARRAY), uint32_t, type);
    PUT(&writer->keys, uint64_t, count);
}

void begin_tensor(struct writer *writer, const char *name, infer_type type, infer_shape shape)
{
    uint32_t dims = 1;
    while (dims < INFER_MAX_DIMS && shape.ne[dims])
        dims++;
    pad(&writer->weights);
    writer->table.entries++;
    put_string(&writer->table, name);
    PUT(&writer->table, uint32_t, dims);
    put_bytes(&writer->table, shape.ne, dims * sizeof *shape.ne);
    PUT(&writer->table, uint32_t, type);
    PUT(&writer->table, uint64_t, writer->weights.size);
}

/* For values that F16 can hold. */
static uint16_t to_half(float value)
{
    int exponent = fabsf(value) < 0x1p-14F ? -14 : ilogbf(value);
    long magnitude = ((exponent + 14L) << 10) + lrintf(ldexpf(fabsf(value), 10 - exponent));
    return (uint16_t)(magnitude | (value < 0 ? 0x8000 : 0));
}

static void put_q8_block(struct section *section, const float *values)
{
    float largest = 1e-6F;
    for (int i = 0; i < Q8_BLOCK; i++)
        largest = fmaxf(largest, fabsf(values[i]));
    PUT(section, uint16_t, to_half(largest / INT8_MAX));
    for (int i = 0; i < Q8_BLOCK; i++)
        PUT(section, int8_t, (int8_t)lrintf(values[i] / largest * INT8_MAX));
}

void put_row(struct writer *writer, infer_type type, const float *values, int64_t count)
{
    if (type == INFER_TYPE_F32)
        put_bytes(&writer->weights, values, count * sizeof *values);
    for (int64_t i = 0; type == INFER_TYPE_F16 && i < count; i++)
        PUT(&writer->weights, uint16_t, to_half(values[i]));
    for (int64_t i = 0; type == INFER_TYPE_Q8_0 && i < count; i += Q8_BLOCK)
        put_q8_block(&writer->weights, values + i);
}

static bool write_file(const char *path, const char *mode, const struct section *header, const struct section *weights)
{
    FILE *file = fopen(path, mode);
    if (!file)
        return false;
    bool written = fwrite(header->data, header->size, 1, file) && fwrite(weights->data, weights->size, 1, file);
    return fclose(file) == 0 && written;
}

static bool replace_file(const char *path, const struct section *header, const struct section *weights)
{
    struct stat info;
    if (lstat(path, &info) == 0 && !S_ISREG(info.st_mode)) /* a device or a link is not ours to replace */
        return write_file(path, "wb", header, weights) || fail("%s: %s", path, strerror(errno));
    char *partial;
    if (asprintf(&partial, "%s.%d.part", path, getpid()) < 0)
        return fail("out of memory");
    bool success = write_file(partial, "wbx", header, weights) && rename(partial, path) == 0;
    if (!success) {
        note("%s: %s", path, strerror(errno));
        unlink(partial);
    }
    free(partial);
    return success;
}

bool writer_save(struct writer *writer, const char *path)
{
    struct section header = {0};
    put_bytes(&header, "GGUF", 4);
    PUT(&header, uint32_t, GGUF_VERSION);
    PUT(&header, uint64_t, writer->table.entries);
    PUT(&header, uint64_t, writer->keys.entries);
    put_bytes(&header, writer->keys.data, writer->keys.size);
    put_bytes(&header, writer->table.data, writer->table.size);
    pad(&header);
    pad(&writer->weights);

    bool failed = header.failed || writer->keys.failed || writer->table.failed || writer->weights.failed;
    bool success = failed ? fail("out of memory") : replace_file(path, &header, &writer->weights);
    free(header.data);
    free(writer->keys.data);
    free(writer->table.data);
    free(writer->weights.data);
    return success;
}
