/* The forward pass, as a graph. */
#ifndef MODEL_FORWARD_H
#define MODEL_FORWARD_H

#include "model/cache.h"

struct forward {
    infer_graph *graph;
    infer_tensor *tokens;    /* I32 [N] */
    infer_tensor *positions; /* I32 [N] */
    infer_tensor *last_row;  /* I32 [1], holding N - 1; NULL unless one row is picked out of several */
    infer_tensor *logits;    /* NULL if none are wanted */
};

/* For runs of up to `max_tokens`, at any position. On failure there is nothing to free. */
infer_status forward_build(const infer_model *model, const struct cache *cache, uint32_t max_tokens,
                           infer_logits wanted, struct forward *forward);

#endif
