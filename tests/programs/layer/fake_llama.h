/* Stands in for libllama behind the shim: the same names, and the same layout of a batch. */
#ifndef TESTS_PROGRAMS_LAYER_FAKE_LLAMA_H
#define TESTS_PROGRAMS_LAYER_FAKE_LLAMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fake_batch {
    int32_t count;
    const void *tokens, *embeddings, *positions, *sequence_counts;
    const int32_t *const *sequences;
    const int8_t *logits;
};

struct fake_opaque_batch {
    int32_t count;
    int32_t room;
    size_t width; /* of the latest embedding */
};

struct fake_embedding {
    const float *data;
    size_t rows;
    size_t width;
};

struct fake_context {
    const char *model;
    void (*inside)(void); /* called while a batch is evaluated */
    bool warming_up;
    int32_t threads;
    int32_t result;    /* of llama_decode(), which `inside` may set */
    int32_t evaluated; /* the tokens of the latest batch */
};

#pragma GCC visibility push(default)
int32_t llama_decode(struct fake_context *context, struct fake_batch batch);
int32_t llama_process(struct fake_context *context, int type, struct fake_opaque_batch *batch);
/* Returns its argument. */
void *llama_batch_ext_init(void *context);
/* These return the new token's index, or -1 where there is no room. */
int32_t llama_batch_ext_add(struct fake_opaque_batch *batch, int32_t sequence);
int32_t llama_batch_ext_add_token(struct fake_opaque_batch *batch, int32_t sequence, int32_t token);
int32_t llama_batch_ext_add_embd(struct fake_opaque_batch *batch, int32_t sequence, struct fake_embedding embedding);
bool llama_batch_ext_set_output_logits(struct fake_opaque_batch *batch, int32_t index, bool output);
bool llama_batch_ext_set_output_embd(struct fake_opaque_batch *batch, int32_t index, bool output);
void llama_batch_ext_free(struct fake_opaque_batch *batch);
void llama_set_warmup(struct fake_context *context, bool warmup);
void llama_attach_threadpool(struct fake_context *context, void *pool, void *batch_pool);
void llama_memory_clear(int *clears, bool data);
int32_t llama_n_threads(const struct fake_context *context);
void llama_free(struct fake_context *context);
/* Sequence 0 has 40 positions, 1 has none, and there is no other. */
uint32_t llama_n_seq_max(const struct fake_context *context);
struct fake_context *llama_get_memory(struct fake_context *context);
int32_t llama_memory_seq_pos_max(struct fake_context *memory, int32_t sequence);
const char *llama_get_model(const struct fake_context *context);
int32_t llama_model_desc(const char *model, char *text, size_t size);
#pragma GCC visibility pop

#endif
