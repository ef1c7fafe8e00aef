/* A copy of what the trace needs from a graph of ggml's, which is gone by the time that its run is written. */
#ifndef TRACEPOINTS_LAYER_GGML_GRAPH_H
#define TRACEPOINTS_LAYER_GGML_GRAPH_H

#include "tracepoints/layer/map.h"
#include "tracepoints/layer/plans.h"

#include <stdatomic.h>

enum { TENSOR_NAME_BYTES = 64 };

enum tensor_kind {
    TENSOR_OPERAND, /* no node of this graph: weights, an input, or the result of another split */
    TENSOR_VIEW,
    TENSOR_COMPUTED,
    TENSOR_SKIPPED, /* it is empty, or in a branch that was not chosen */
};

/* It has no padding, so that it can be hashed. Its texts are ggml's own constants. */
struct tensor {
    const char *op;
    const char *activation; /* of UNARY and GLU; for any other, the op again */
    const struct type_info *type;
    struct shape shape;
    uint32_t sources[DESC_SOURCES]; /* earlier tensors, or NO_NODE */
    uint32_t reach;                 /* of ROPE */
    enum tensor_kind kind;
    char name[TENSOR_NAME_BYTES];
};

/* It does not change once it is made. */
struct graph {
    atomic_uint references;
    uint32_t node_count; /* as ggml counts them */
    uint32_t computed;
    uint32_t runs; /* but for this, which only the thread that computes it uses */
    uint64_t hash;
    LIST(struct tensor) tensors;
    LIST(const void *) addresses; /* where ggml had each, which tells the same tensor in another split */
};

static inline bool tensor_is(const struct tensor *tensor, const char *op)
{
    return strcmp(tensor->op, op) == 0;
}

/* What a tensor's name tells. */
struct tensor_name {
    const char *text; /* without what the scheduler adds to a copy on another backend */
    size_t length;
    size_t role_length; /* without the layer; 0 where ggml only numbered the tensor */
    int32_t layer;      /* or -1 */
    bool is_copy;
    bool is_weights;
};

struct tensor_name tensor_name_read(const char *name);

/* Adds the graphs of a run to its description. Zeroed but for `desc`, it is ready. */
struct graph_nodes {
    struct plan_desc *desc;
    struct map known; /* from addresses to nodes, plus 1 */
    const struct graph *graph;
    LIST(uint32_t) numbers; /* the node of each of its tensors */
    size_t next_view;
};

/* Makes it the current graph. False without memory. */
bool graph_add_nodes(struct graph_nodes *nodes, const struct graph *graph);
void graph_nodes_clear(struct graph_nodes *nodes);

/* Adds a step for each view before that tensor, unless it has one. False without memory. */
bool graph_add_views(struct graph_nodes *nodes, size_t end);

/* The step computes the tensors from `first` to before `end`, of which at least one is computed. */
void graph_describe_step(const struct graph_nodes *nodes, struct step *step, size_t first, size_t end);

/* Consecutive commands, and the tensors that they compute. */
struct match {
    uint32_t first_command, end_command;
    uint32_t main; /* the command that names the kernel */
    uint32_t first_tensor, end_tensor;
};

struct matches {
    struct match *items;
    size_t count;
    size_t capacity;
};

/* Adds the matches that could be made, in order. None crosses a span. False without memory. */
bool graph_match(const struct graph *graph, const struct dispatch *dispatches, size_t count, struct matches *matches);

/* Marks every dimension that is the KV length, in a description whose nodes came from graphs. */
void graph_mark_kv(struct plan_desc *desc, uint32_t kv);

#endif
