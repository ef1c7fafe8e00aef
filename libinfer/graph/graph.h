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

#endif
