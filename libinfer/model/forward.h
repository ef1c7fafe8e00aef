/* The forward pass, as a graph. */
#ifndef MODEL_FORWARD_H
#define MODEL_FORWARD_H

#include "graph/model_ops.h"
#include "model/cache.h"
#include "model/gather.h"
#include "model/page_table.h"

/* What makes a pass one of many sequences. */
struct paging {
    struct page_table table;
    infer_buffer *logits; /* F32 [vocabulary, at least `outputs`]; keeps the whole rows on the device */
};

/* The runs that one graph serves, at any position. */
struct forward_shape {
    uint32_t tokens;             /* the most, N */
    uint32_t outputs;            /* the most rows of logits, R; may be 0 */
    bool all_rows;               /* every token has a row, so there are none to pick */
    const struct paging *paging; /* NULL for one sequence, whose positions are the cache's rows */
};

/* The tensors are I32 but for the logits, and NULL where the shape has no use for them. */
struct forward {
    infer_graph *graph;
    infer_tensor *tokens;      /* [N] */
    infer_tensor *places;      /* [N, 1 to 3]: the positions; with paging, their rows; with rings, their rows there */
    infer_tensor *output_rows; /* [R]: the tokens whose logits are wanted */
    infer_tensor *table;       /* as paged_attention() has it */
    infer_tensor *ring_table;  /* the same, for sliding layers that have rings */
    infer_tensor *spans;       /* as gated_delta_net() has them, one for each token or slot at most */
    infer_tensor *draws;       /* as pick_candidates() has them */
    infer_tensor *result;      /* the logits, or with paging their candidates */
    struct page_table rings;   /* the layout of `ring_table` */
    struct gather *gather;     /* gives a further input, if there is one */
};

/* The layout of a graph's `ring_table`. It has no words if the cache has no rings. */
struct page_table forward_rings(const struct config *config, const struct cache *cache, uint32_t tokens);

/* Plans are made for powers of two of tokens: bucket i takes up to 2^i. */
enum { BUCKETS = 15 };

_Static_assert(1 << (BUCKETS - 1) == INFER_MAX_BATCH, "every batch has a bucket");

static inline int bucket_of(uint32_t tokens)
{
    int bucket = 0;
    while (1U << bucket < tokens)
        bucket++;
    return bucket;
}

/* Keeps the bindings that have a tensor, and returns how many those are. */
static inline size_t drop_unused_bindings(infer_binding *bindings, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (bindings[i].input)
            bindings[kept++] = bindings[i];
    return kept;
}

/* On failure there is nothing to free. */
infer_status forward_build(const infer_model *model, const struct cache *cache, const struct forward_shape *shape,
                           struct forward *forward);

void forward_release(struct forward *forward);

/* Builds the graph once, with no buffers. That checks every tensor that it uses, and marks it in the model's weights.
 */
infer_status forward_survey(infer_model *model);

#endif
