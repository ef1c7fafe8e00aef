/* Stands in for libllama behind the shim: the same names, and the same layout of a batch. */
#ifndef TESTS_LAYER_FAKE_LLAMA_H
#define TESTS_LAYER_FAKE_LLAMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fake_batch {
    int32_t count;
    const void *tokens, *embeddings, *positions, *sequence_counts;
    const int32_t *const *sequences;
    const int8_t *logits;
};

struct fake_context {
    const char *model;
    void (*inside)(void); /* called while a batch is evaluated */
    bool warming_up;
};

#pragma GCC visibility push(default)
/* Returns the batch's count. */
int32_t llama_decode(struct fake_context *context, struct fake_batch batch);
void llama_set_warmup(struct fake_context *context, bool warmup);
const char *llama_get_model(const struct fake_context *context);
int32_t llama_model_desc(const char *model, char *text, size_t size);
#pragma GCC visibility pop

#endif
