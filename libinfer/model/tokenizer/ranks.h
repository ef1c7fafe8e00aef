/* A BPE tokenizer's merges: which pairs of tokens join, and in what order. */
#ifndef MODEL_TOKENIZER_RANKS_H
#define MODEL_TOKENIZER_RANKS_H

#include "model/tokenizer/merge.h"
#include "model/tokenizer/vocab.h"

struct ranks {
    struct merge *merges; /* a hash table; release it with free() */
    size_t mask;
    uint64_t seed;
};

infer_status ranks_read(struct ranks *ranks, const struct vocab *vocab, const struct gguf *gguf);

/* `user` is the ranks. */
join_fn ranks_find_join;

#endif
