#include "tests/fake_server/library.h"

#include <stddef.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

int32_t llama_decode(const int32_t *context, struct llama_batch batch)
{
    return *context;
}

void *llama_get_memory(void *context)
{
    return context;
}

bool llama_memory_seq_rm(void *memory, int32_t sequence, int32_t from, int32_t to)
{
    return true;
}

void llama_memory_seq_cp(void *memory, int32_t source, int32_t target, int32_t from, int32_t to)
{
}

void *llama_sampler_chain_init(bool no_perf)
{
    static char chains[64];
    static size_t count;
    return &chains[count++ % sizeof chains];
}

void llama_sampler_accept(void *sampler, int32_t token)
{
}

bool llama_set_sampler(void *context, int32_t sequence, void *sampler)
{
    return true;
}

int32_t llama_tokenize(void *vocabulary, void *text, int32_t length, void *tokens, int32_t room, bool special,
                       bool parse)
{
    return length;
}

int32_t llama_detokenize(void *vocabulary, void *tokens, int32_t length, void *text, int32_t room, bool special,
                         bool parse)
{
    return length;
}

/* NOLINTEND(misc-unused-parameters) */
