/* What the builders share. Each fills in a draft node, and gives node_add() a rule that finishes it. */
#ifndef GRAPH_BUILDER_H
#define GRAPH_BUILDER_H

#include "graph/graph.h"

/* Checks how the operands go together, and sets the node's type and layout. Each operand has already
 * passed its row of the op table. A message need not name the op or describe the operands. */
typedef infer_status node_rule(infer_tensor *node, const void *args);

/* Returns the new node, or NULL with the error kept in the graph. A draft with operands needs no `graph`. */
infer_tensor *node_add(infer_tensor *draft, node_rule *rule, const void *args);

/* Against its row of the op table. A rule calls it for an operand that it adds. */
infer_status node_check_operand(const infer_tensor *node, int slot);

#define REFUSE(...) FAIL(INFER_ERROR_ARGUMENT, __VA_ARGS__)

/* Gives the node a checked shape and packed strides. */
infer_status node_set_dense(infer_tensor *node, infer_type type, infer_shape shape);

/* Gives the node the type, layout and memory of `source`. */
void node_set_alias(infer_tensor *node, const infer_tensor *source);

bool type_in(enum operand_types types, infer_type type);

static inline bool dim_is_fixed(const infer_tensor *tensor, int dim)
{
    return tensor->length[dim] == INFER_LENGTH_FIXED;
}

static inline bool dims_match(const infer_tensor *a, int a_dim, const infer_tensor *b, int b_dim)
{
    return a->ne[a_dim] == b->ne[b_dim] && a->length[a_dim] == b->length[b_dim];
}

/* Whether `part` fills `whole` in that dimension, as it is or repeated. */
static inline bool dim_fills(const infer_tensor *part, const infer_tensor *whole, int dim)
{
    if (dims_match(part, dim, whole, dim))
        return true;
    return dim_is_fixed(part, dim) &&
           (part->ne[dim] == 1 || (dim_is_fixed(whole, dim) && whole->ne[dim] % part->ne[dim] == 0));
}

static inline void shape_take_dim(infer_shape *shape, int dim, const infer_tensor *source, int source_dim)
{
    shape->ne[dim] = source->ne[source_dim];
    shape->length[dim] = source->length[source_dim];
}

#endif
