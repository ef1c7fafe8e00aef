#ifndef GRAPH_GRAPH_H
#define GRAPH_GRAPH_H

#include "base/error.h"
#include "graph/tensor.h"

struct infer_graph {
    infer_tensor **nodes;
    size_t node_count;
    size_t node_capacity;
    int32_t layer;
    /* Of all that was done to build it: nodes, buffer ids, names, layers and output flags. It is
     * kept up to date, so that a run only reads the graph. */
    uint64_t hash;
    infer_status status;
    char error[ERROR_MAX];
};

#endif
