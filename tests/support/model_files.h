/* Making and damaging a model file. For tests in a folder of their own: see add_folder_case(). */
#ifndef TESTS_SUPPORT_MODEL_FILES_H
#define TESTS_SUPPORT_MODEL_FILES_H

#include "tests/support/backends.h"
#include "tests/support/trace_rig.h"

#include <infer/model.h>

#define MODEL "model.gguf"
#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

#define ASSERT_FAILS(call, status, words)                                                                              \
    do {                                                                                                               \
        ck_assert_int_eq(call, status);                                                                                \
        ASSERT_HAS(infer_last_error(), words);                                                                         \
    } while (0)

/* Writes MODEL from one of infer-mkmodel's presets. The rest change that file. */
void make_model(const char *preset);

/* Overwrites bytes, `offset` past the start of the first `landmark`. */
void patch_model(const char *landmark, size_t offset, const void *data, size_t size);

/* Adds the key, or replaces it. It is a string if `text` is set, and else an integer. */
void set_model_key(const char *key, uint32_t number, const char *text);

/* A sequence of MODEL, on one thread. It alone keeps the model alive. */
infer_sequence *open_sequence(infer_device *device, int32_t gpu_layers, uint32_t capacity, uint32_t batch,
                              bool statistics);
const float *eval(infer_sequence *sequence, const infer_token *tokens, size_t count, infer_logits wanted);

/* The caller frees the contents, which have a terminator. */
char *read_whole_file(const char *path, size_t *size);

#endif
