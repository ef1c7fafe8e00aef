/* A graph's node, and questions about its layout. */
#ifndef GRAPH_TENSOR_H
#define GRAPH_TENSOR_H

#include "graph/buffer.h"
#include "graph/ops.h"
#include "graph/types.h"

enum { LENGTH_COUNT = INFER_LENGTH_OUTPUTS + 1 };

/* Kernels index with 32 bits. */
#define TENSOR_MAX_ELEMENTS INT64_C(0x7fffffff)
#define TENSOR_MAX_BYTES UINT64_C(0xffffffff)

struct infer_tensor {
    infer_graph *graph; /* NULL in a plan's copy */
    uint32_t index;     /* its place in the graph; operands come earlier */
    enum op op;
    infer_type type;
    int64_t ne[INFER_MAX_DIMS]; /* capacities, each at least 1 */
    infer_length length[INFER_MAX_DIMS];
    size_t nb[INFER_MAX_DIMS]; /* strides in bytes, multiples of the type's block_bytes */
    infer_tensor *src[MAX_SRC];
    infer_tensor *base;   /* the leaf or computed node that owns the memory: itself, unless a view */
    size_t offset;        /* bytes into base */
    infer_buffer *buffer; /* OP_BUFFER only. The graph holds a reference; a plan does not. */
    union op_params params;
    uint32_t uses; /* how many src[] slots name it */
    int32_t layer;
    bool is_output;
    char name[INFER_MAX_NAME];
};

/* What the queries of a run with a page table see. No length tells that, so it is traced beside them. */
struct attended {
    uint64_t pairs;        /* of a query and a position */
    uint64_t window_pairs; /* the same in a layer with a sliding window */
    uint32_t window_kv;    /* the positions that such a layer reads */
};

/* A run's lengths, by infer_length. */
struct lengths {
    uint32_t of[LENGTH_COUNT];
    struct attended attended;
};

/* How much of a dimension a run computes. */
static inline int64_t tensor_extent(const infer_tensor *tensor, int dim, const struct lengths *lengths)
{
    return tensor->length[dim] == INFER_LENGTH_FIXED ? tensor->ne[dim] : lengths->of[tensor->length[dim]];
}

static inline enum op_class tensor_class(const infer_tensor *tensor)
{
    return op_info(tensor->op)->class;
}

/* These go by capacity. */
int64_t tensor_elements(const infer_tensor *tensor);
size_t tensor_span(const infer_tensor *tensor); /* bytes from its first element to the end of its last */
bool tensor_is_dense(const infer_tensor *tensor);
bool tensor_has_dense_rows(const infer_tensor *tensor);
bool tensor_same_shape(const infer_tensor *a, const infer_tensor *b);

/* For messages: 'name' q4_K [256, tokens<=8]. Returns `text`. */
enum { TENSOR_TEXT_MAX = 224 };
const char *tensor_describe(const infer_tensor *tensor, char text[TENSOR_TEXT_MAX]);

/* Turns trailing zeros into ones, and checks the type, whole blocks and the size limits. */
infer_status shape_check(infer_type type, infer_shape *shape);

#endif
