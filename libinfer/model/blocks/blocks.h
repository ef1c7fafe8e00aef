/* The blocks that architectures are written in. N is the number of tokens.
 *
 * A graph runs in the order it was built, and a barrier falls wherever a node needs one made since the last. So
 * independent nodes are made side by side, and the fusions look for these very forms. As with any builder, a failure
 * is kept in the graph, and gives NULL from there on. */
#ifndef MODEL_BLOCKS_BLOCKS_H
#define MODEL_BLOCKS_BLOCKS_H

#include "base/error.h"
#include "base/util.h"
#include "graph/model_ops.h"
#include "model/forward.h"

/* q [size, heads, N], k [size, KV heads, N], v [size * KV heads, N] */
struct heads {
    infer_tensor *q, *k, *v;
};

struct builder {
    const infer_model *model;
    const struct config *config;
    const struct cache *cache;
    const struct forward_shape *shape;
    struct forward *forward;
    infer_graph *graph;
    bool surveying; /* there are no buffers yet: it notes which are needed, and makes stand-ins */

    const struct layer_config *layer; /* NULL before the first and after the last */
    uint32_t index;                   /* of that layer */
    enum processor processor;
    infer_tensor *stream;       /* [width, N]: the residual stream */
    infer_tensor *layer_inputs; /* [size, layers, N], where each layer has an input of its own */
    infer_tensor *positions;
    infer_tensor *cache_rows[ATTENTION_KINDS];
    struct heads cached[ATTENTION_KINDS]; /* the latest caches of each kind, with this run's tokens */
    size_t cache_nodes;                   /* how many nodes it takes to bring every cache up to date */
};

static inline infer_tensor *named(const char *name, infer_tensor *tensor)
{
    return infer_tensor_set_name(tensor, name);
}

/* tensors.c. Within a layer, a name is what follows "blk.N.". */

bool has_tensor(const struct builder *b, const char *name);
/* Both fail unless the file has it in that shape. A vector is F32. */
infer_tensor *vector(struct builder *b, const char *name, int64_t length);
infer_tensor *matrix(struct builder *b, const char *name, int64_t columns, int64_t rows, int64_t count);
/* [length, N]: each token's row of a table that stays in the file. A graph may have one such. */
infer_tensor *rows_from_file(struct builder *b, const char *name, int64_t length);
/* The file may have it, though nothing reads it. */
void pass_over(struct builder *b, const char *name);
infer_tensor *use_cache(struct builder *b, enum cache_part part);
/* Returns the node. A run that wants no logits ends with the last such. */
infer_tensor *updates_cache(struct builder *b, infer_tensor *node);

/* basics.c */

/* [size * count, N] <-> [size, count, N] */
infer_tensor *split_heads(const char *name, infer_tensor *x, int64_t size);
infer_tensor *join_heads(const char *name, infer_tensor *x);
/* [size, count, N] -> [size, N] */
infer_tensor *head_of(const char *name, infer_tensor *x, int64_t head);
/* Some elements of each row. */
infer_tensor *row_part(const char *name, infer_tensor *x, int64_t first, int64_t count);
/* Some rows of each matrix. */
infer_tensor *matrix_rows(const char *name, infer_tensor *matrices, int64_t first, int64_t count);

/* These three use the tensors NAME.weight and, if the file has it, NAME.bias. */
infer_tensor *normalize(struct builder *b, const char *name, infer_tensor *x);
infer_tensor *multiply(struct builder *b, const char *name, infer_tensor *x, int64_t rows);
infer_tensor *add_bias(struct builder *b, const char *name, infer_tensor *x);
/* multiply(), and then add_bias(). */
infer_tensor *project(struct builder *b, const char *name, infer_tensor *x, int64_t rows);

void add_to_stream(struct builder *b, const char *name, infer_tensor *branch);
/* In the last layer, the rows of `x` whose logits are wanted; elsewhere all of it. */
infer_tensor *only_outputs(struct builder *b, const char *name, infer_tensor *x);
/* The same for the stream too. Each layer calls it once, when its tokens have been mixed. */
infer_tensor *narrow_to_outputs(struct builder *b, infer_tensor *x);

/* attention.c */

enum head_part { QUERIES, KEYS, VALUES, HEAD_PARTS };

/* -> [size * heads, N], by the part's own matrix or its rows of a joined one, and without a bias */
infer_tensor *multiply_part(struct builder *b, enum head_part part, infer_tensor *x, int64_t query_size);
struct heads project_heads(struct builder *b, infer_tensor *x, int64_t query_size);
struct heads normalize_heads(struct builder *b, struct heads heads);
infer_tensor *rotate(struct builder *b, const char *name, infer_tensor *x);
struct heads rotate_heads(struct builder *b, struct heads heads);
/* Caches what keys and values it is given -> [size, heads, N]. `scale` is 0 for the usual one. */
infer_tensor *attend(struct builder *b, struct heads heads, float scale, infer_tensor *sinks);
/* -> [width, N], narrowed to the outputs */
infer_tensor *project_attended(struct builder *b, infer_tensor *x);

/* feed_forward.c */

struct routing {
    infer_tensor *ids;    /* [used, N] */
    infer_tensor *shares; /* [1, used, N] */
};

/* `suffix` ends the names of its three matrices. */
infer_tensor *feed_forward(struct builder *b, const char *suffix, infer_tensor *x, int64_t width,
                           infer_activation activation);
/* The best by `scores`, with their shares of `weights` times `scale`; both are [experts, N]. */
struct routing choose_experts(struct builder *b, infer_tensor *scores, infer_tensor *weights, bool normalized,
                              float scale);
infer_tensor *router_logits(struct builder *b, infer_tensor *x);
/* By a softmax of the logits times `scale`. The shares add up to 1. */
struct routing route(struct builder *b, infer_tensor *logits, float scale);
/* The chosen experts' networks, with their biases if they have any, summed by their shares -> [width, N] */
infer_tensor *mix_experts(struct builder *b, infer_tensor *x, struct routing routing, infer_activation activation);
/* Llama's feed-forward, or Mixtral's in a model with experts. */
infer_tensor *swiglu_or_experts(struct builder *b, infer_tensor *x);

/* A name of a tensor, put together. It lives until the end of the statement. */
struct tensor_name {
    char text[INFER_MAX_NAME];
};

struct tensor_name name_join(const char *first, const char *second);
#define JOIN(first, second) (name_join(first, second).text)

#endif
