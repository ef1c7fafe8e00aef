#include "tests/support/model_files.h"

#include "tests/support/data.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { KEY_COUNT_AT = 16, FIRST_KEY_AT = 24, ALIGNMENT = 32, KIND_U32 = 4, KIND_STRING = 8 };

void make_model(const char *preset)
{
    shell_ok("infer-mkmodel %s " MODEL, preset);
}

infer_sequence *open_sequence(infer_device *device, int32_t gpu_layers, uint32_t capacity, uint32_t batch,
                              bool statistics)
{
    infer_model_options load = {sizeof load, gpu_layers, NULL, NULL};
    infer_context_options context = {.size = sizeof context, .threads = 1, .statistics = statistics};
    infer_sequence_options options = {sizeof options, capacity, batch, &context, .cache_type = INFER_TYPE_F16};
    infer_model *model;
    infer_sequence *sequence;
    ASSERT_OK(infer_model_load(device, MODEL, &load, &model));
    ASSERT_OK(infer_sequence_create(model, &options, &sequence));
    infer_model_free(model);
    return sequence;
}

const float *eval(infer_sequence *sequence, const infer_token *tokens, size_t count, infer_logits wanted)
{
    const float *logits;
    ASSERT_OK(infer_sequence_eval(sequence, tokens, count, INFER_PHASE_UNKNOWN, wanted, &logits));
    return logits;
}

char *read_whole_file(const char *path, size_t *size)
{
    struct stat info = {0};
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file && stat(path, &info) == 0, "cannot open %s", path);
    char *data = test_alloc(info.st_size + 1, 1);
    *size = fread(data, 1, info.st_size, file);
    fclose(file);
    return data;
}

void patch_model(const char *landmark, size_t offset, const void *data, size_t size)
{
    size_t file_size;
    char *bytes = read_whole_file(MODEL, &file_size);
    const char *found = memmem(bytes, file_size, landmark, strlen(landmark));
    ck_assert_msg(found, "the model has no '%s'", landmark);
    FILE *file = fopen(MODEL, "r+b");
    ck_assert(file && fseek(file, (long)(found - bytes + offset), SEEK_SET) == 0 && fwrite(data, size, 1, file));
    fclose(file);
    free(bytes);
}

static void write_string(FILE *file, const char *text)
{
    fwrite(&(uint64_t){strlen(text)}, sizeof(uint64_t), 1, file);
    fputs(text, file);
}

static void write_key(FILE *file, const char *key, uint32_t number, const char *text)
{
    write_string(file, key);
    fwrite(&(uint32_t){text ? KIND_STRING : KIND_U32}, sizeof(uint32_t), 1, file);
    if (text)
        write_string(file, text);
    else
        fwrite(&number, sizeof number, 1, file);
}

/* An old key of that name is renamed. A second new key keeps the weights aligned. */
void set_model_key(const char *key, uint32_t number, const char *text)
{
    size_t size;
    char *bytes = read_whole_file(MODEL, &size);
    char *old = memmem(bytes, size, key, strlen(key));
    if (old)
        *old = '#';
    bytes[KEY_COUNT_AT] += 2;

    FILE *file = fopen(MODEL, "wb");
    ck_assert_ptr_nonnull(file);
    fwrite(bytes, FIRST_KEY_AT, 1, file);
    write_key(file, key, number, text);
    char padding[2 * ALIGNMENT];
    int added = (int)ftell(file) - FIRST_KEY_AT + 16; /* with the second key, less its name */
    snprintf(padding, sizeof padding, "%0*zu", 2 * ALIGNMENT - 1 - (added - 1) % ALIGNMENT, size);
    write_key(file, padding, 0, NULL);
    fwrite(bytes + FIRST_KEY_AT, size - FIRST_KEY_AT, 1, file);
    ck_assert_int_eq(fclose(file), 0);
    free(bytes);
}
