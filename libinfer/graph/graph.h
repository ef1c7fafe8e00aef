#ifndef GRAPH_GRAPH_H
#define GRAPH_GRAPH_H

#include "base/error.h"
#include "graph/tensor.h"

struct infer_graph {
    infer_tensor **nodes;
    size_t node_count;
    size_t node_capacity;
    void *buffer_nodes; /* a tsearch() tree: each buffer has one node, so equal memory means equal `base` */
    int32_t layer;
    /* Of all that was done to build it: nodes, buffer ids, names, layers and output flags. It is
     * kept up to date, so that a run only reads the graph. */
    uint64_t hash;
    infer_status status;
    char error[ERROR_MAX];
};

/* Makes `status` and this thread's latest message the graph's error. */
void graph_keep_error(infer_graph *graph, infer_status status);

/* A leaf of any type that has no data, for a graph that is built only to be checked. */
infer_tensor *graph_stand_in(infer_graph *graph, infer_type type, infer_shape shape);

/* Takes away all nodes but the first `count`. */
void graph_truncate(infer_graph *graph, size_t count);

#endif
