/* The table of ops, and each op's operands and parameters. */
#ifndef GRAPH_OPS_H
#define GRAPH_OPS_H

#include "graph/serving.h"

/* The comments give src[] in order; [brackets] mark an operand that may be NULL. */
enum op {
    OP_INPUT,
    OP_BUFFER,
    OP_RESHAPE,         /* x */
    OP_VIEW,            /* x */
    OP_PERMUTE,         /* x */
    OP_TRANSPOSE,       /* x */
    OP_CONT,            /* x */
    OP_CPY,             /* x, dst */
    OP_CONCAT,          /* a, b */
    OP_GET_ROWS,        /* table, ids */
    OP_SET_ROWS,        /* x, ids, dst */
    OP_ADD,             /* a, b: the builder swaps them so that only b repeats */
    OP_MUL,             /* likewise */
    OP_DIV,             /* a, b */
    OP_SCALE,           /* x */
    OP_UNARY,           /* x */
    OP_GLU,             /* gate, up */
    OP_RMS_NORM,        /* x */
    OP_SOFT_MAX,        /* x, [mask] */
    OP_SUM_ROWS,        /* x */
    OP_TOP_K,           /* x */
    OP_MUL_MAT,         /* weights, x */
    OP_MUL_MAT_ID,      /* experts, x, ids */
    OP_ROPE,            /* x, positions, [divisors] */
    OP_FLASH_ATTN_EXT,  /* q, k, v, [mask], [sinks] */
    OP_PAGED_ATTN,      /* q, k, v, table, [sinks] */
    OP_CANDIDATES,      /* logits, draws */
    OP_SSM_CONV,        /* x, taps, tails, spans */
    OP_GATED_DELTA_NET, /* enum delta_operand */
    OP_COUNT
};

/* In both recurrent ops, readers of a trace take the third operand for the state. */
enum delta_operand { DELTA_QKV, DELTA_ALPHA, DELTA_STATES, DELTA_BETA, DELTA_BIAS, DELTA_RATE, DELTA_SPANS };

enum op_class {
    OP_CLASS_LEAF,     /* its data comes from outside */
    OP_CLASS_VIEW,     /* computes nothing */
    OP_CLASS_COMPUTE,  /* writes dense memory of its own */
    OP_CLASS_IN_PLACE, /* writes into its last operand, and is a view of it */
};

enum { MAX_SRC = 8 };

enum operand_layout { LAYOUT_ANY, LAYOUT_DENSE_ROWS, LAYOUT_DENSE };
enum operand_types {
    TYPES_F32,
    TYPES_I32,
    TYPES_CACHE,
    TYPES_FLOAT,
    TYPES_STORED,
    TYPES_PLAIN,
    TYPES_WEIGHT,
    TYPES_ANY
};

/* What an op asks of one operand, whatever the others are. */
struct operand_info {
    const char *role; /* its name in <infer/graph.h>; NULL past the last operand */
    enum operand_types types;
    enum operand_layout layout;
    int dims; /* the most it may have; 0 for all */
    bool optional;
};

struct op_info {
    const char *name;
    enum op_class class;
    struct operand_info operands[MAX_SRC];
};

const struct op_info *op_info(enum op op);

static inline bool op_is_attention(enum op op)
{
    return op == OP_FLASH_ATTN_EXT || op == OP_PAGED_ATTN;
}

/* Defaults are already resolved. */
union op_params {
    float scale;                 /* SCALE, SOFT_MAX */
    float epsilon;               /* RMS_NORM, GATED_DELTA_NET */
    infer_activation activation; /* UNARY, GLU */
    struct rope_params {
        infer_rope_pairing pairing;
        int32_t dims;
        float base;
        float position_scale;
        float magnitude;
    } rope;
    struct attention_params {
        float scale;
        int32_t causal;
        int32_t window;
        struct table_limits table; /* PAGED_ATTN only */
    } attention;
};

#endif
