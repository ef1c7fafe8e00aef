/* Stands in for the part of libllama that llama-server calls for a request. */
#ifndef TESTS_FAKE_SERVER_LIBRARY_H
#define TESTS_FAKE_SERVER_LIBRARY_H

#include <stdbool.h>
#include <stdint.h>

struct llama_batch {
    int32_t count;
    const int32_t *tokens, *embeddings, *positions, *sequence_counts;
    const int32_t *const *sequences;
    const int8_t *logits;
};

/* A context is the result of its next batch, and is its own memory. */
#pragma GCC visibility push(default)
int32_t llama_decode(const int32_t *context, struct llama_batch batch);
void *llama_get_memory(void *context);
bool llama_memory_seq_rm(void *memory, int32_t sequence, int32_t from, int32_t to);
void llama_memory_seq_cp(void *memory, int32_t source, int32_t target, int32_t from, int32_t to);
void *llama_sampler_chain_init(bool no_perf);
void llama_sampler_accept(void *sampler, int32_t token);
bool llama_set_sampler(void *context, int32_t sequence, void *sampler);
/* Each returns the length that it is given. */
int32_t llama_tokenize(void *vocabulary, void *text, int32_t length, void *tokens, int32_t room, bool special,
                       bool parse);
int32_t llama_detokenize(void *vocabulary, void *tokens, int32_t length, void *text, int32_t room, bool special,
                         bool parse);
#pragma GCC visibility pop

#endif
