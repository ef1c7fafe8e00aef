/* What SentencePiece and BPE share: join neighbours, best pair first, in O(n log n). */
#ifndef MODEL_TOKENIZER_MERGE_H
#define MODEL_TOKENIZER_MERGE_H

#include "model/heap.h"

#include <infer/model.h>

enum { NO_SYMBOL = -1 };

struct join {
    infer_token token; /* INFER_NO_TOKEN if the pair stays apart */
    float cost;        /* the lowest goes first; on a tie, the leftmost */
};

struct symbol {
    uint32_t start, size; /* bytes of the text */
    infer_token token;
    int32_t previous, next;
    struct join join; /* with the next symbol */
};

typedef struct join join_fn(const void *user, const struct symbol *left, const struct symbol *right);

/* Start from zeros. It may serve any number of texts, with `count` set to 0 between them. */
struct merger {
    struct symbol *symbols;
    size_t count, capacity;
    struct heap queue;
    size_t queue_capacity;
};

/* Appends a symbol for the text's next `size` bytes. */
infer_status merger_add(struct merger *merger, size_t size, infer_token token);

/* Afterwards the symbols that are left are linked by `next`, from symbol 0. There must be one. */
infer_status merger_run(struct merger *merger, join_fn *find_join, const void *user);

void merger_release(struct merger *merger);

#endif
