/* The ops for runs that hold many sequences, and the layouts of their data. They are not public, since the kernels
 * trust a page table. */
#ifndef GRAPH_SERVING_H
#define GRAPH_SERVING_H

#include "shaders/serving.h"

#include <infer/graph.h>

#define WORDS_OF(type) ((uint32_t)(sizeof(type) / sizeof(int32_t)))

/* What a plan must know of the tables that it will be given. */
struct table_limits {
    int32_t slices;       /* the room for them */
    int32_t spare_slices; /* those of them beyond one for each sequence */
    int32_t chunks;       /* the most in use: up to MAX_CHUNKS */
    int32_t longest;      /* sequence */
};

/* As infer_flash_attn(), with `causal`, but each query reads the rows of k and v that `table` names. It is dense I32:
 * MAX_CHUNKS of struct chunk_entry, `limits->slices` of struct slice_entry, and then the sequences' lists of pages.
 * Each query is in one chunk or has slices of its own. Unused entries are zero, and come last. */
infer_tensor *paged_attention(infer_tensor *q, infer_tensor *k, infer_tensor *v, infer_tensor *table,
                              const struct table_limits *limits, const infer_attention_options *options);

/* logits [V, N] with dense rows; `draws` is dense I32, a struct draw for each row. The result is I32, a
 * struct candidates for each row. A NaN counts as minus infinity. */
infer_tensor *pick_candidates(infer_tensor *logits, infer_tensor *draws);

#endif
