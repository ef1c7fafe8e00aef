/* Compute graphs. Building one computes nothing: a context runs it, in the order it was built.
 *
 * A builder that fails returns NULL, and so does every builder that is given that NULL. The graph
 * keeps its first error, so check once, with infer_graph_status() or by running it.
 *
 * Operands and results are F32 with any strides, unless an op says otherwise. "Dense rows" means
 * that the elements of dimension 0 are adjacent. Two dimensions match when their capacities and
 * their lengths are the same. An index that is out of range reads zeros and writes nothing.
 */
#ifndef INFER_GRAPH_H
#define INFER_GRAPH_H

#include <infer/device.h>

/* One thread builds a graph. While nobody changes it, any number of contexts may run it. */
typedef struct infer_graph infer_graph;
/* Belongs to its graph. */
typedef struct infer_tensor infer_tensor;

#define INFER_MAX_NODES (1 << 20)
#define INFER_MAX_NAME 64        /* bytes, with the terminator; longer names are cut */
#define INFER_MAX_HEAD_SIZE 576  /* in attention */
#define INFER_MAX_ROPE_SIZE 1024 /* the same, in RoPE */
#define INFER_MAX_TOP_K 64

INFER_API infer_status infer_graph_create(infer_graph **graph);
INFER_API void infer_graph_free(infer_graph *graph);

/* The first error in building; infer_last_error() then has its message again. */
INFER_API infer_status infer_graph_status(const infer_graph *graph);

/* Reports group the tensors made from here on under this model layer; -1 means none. */
INFER_API void infer_graph_set_layer(infer_graph *graph, int32_t layer);

/* A dense F32, F16 or I32 tensor whose data each run supplies. */
INFER_API infer_tensor *infer_input(infer_graph *graph, infer_type type, infer_shape shape);

/* The buffer as a tensor. Ops that use it run on the buffer's backend. */
INFER_API infer_tensor *infer_use_buffer(infer_graph *graph, infer_buffer *buffer);

/* Both return their argument. Only outputs can be read after a run. */
INFER_API infer_tensor *infer_tensor_set_name(infer_tensor *tensor, const char *name);
INFER_API infer_tensor *infer_tensor_set_output(infer_tensor *tensor);

INFER_API const char *infer_tensor_name(const infer_tensor *tensor);
INFER_API const char *infer_tensor_op(const infer_tensor *tensor); /* ggml's name, such as "MUL_MAT" */
INFER_API infer_type infer_tensor_type(const infer_tensor *tensor);
INFER_API infer_shape infer_tensor_shape(const infer_tensor *tensor);
/* Bytes between neighbours in `dim`; between blocks, for dimension 0 of a quantised type. */
INFER_API size_t infer_tensor_stride(const infer_tensor *tensor, int dim);

/* Views share their source's memory and cost no dispatch. They keep quantised blocks whole. */

/* `x` must be dense. A dimension that follows a length must stay a dimension of its own. */
INFER_API infer_tensor *infer_reshape(infer_tensor *x, infer_shape shape);
/* Dense rows, starting `offset` bytes into `x`. strides[i] is the bytes between neighbours in
 * dimension i + 1; NULL, or a stride of 0, packs that dimension after the one before it. */
INFER_API infer_tensor *infer_view(infer_tensor *x, infer_shape shape, const size_t strides[3], size_t offset);
/* Dimension i of `x` becomes dimension to_i of the result. */
INFER_API infer_tensor *infer_permute(infer_tensor *x, int to_0, int to_1, int to_2, int to_3);
INFER_API infer_tensor *infer_transpose(infer_tensor *x);

/* A dense copy of an F32, F16 or I32 tensor. */
INFER_API infer_tensor *infer_cont(infer_tensor *x);
/* Writes `x` into `dst`, whose shape matches, converting between F32 and F16. The two must not
 * overlap. Returns a view of `dst`. */
INFER_API infer_tensor *infer_cpy(infer_tensor *x, infer_tensor *dst);

/* table [C, R, B or 1] of any weight type with dense rows, ids I32 [N, B] -> [C, N, B]. */
INFER_API infer_tensor *infer_get_rows(infer_tensor *table, infer_tensor *ids);
/* Row i of x [C, N, B] goes to row ids[i] of dst [C, R, B], which is F32, F16 or Q8_0; ids is
 * I32 [N], with no value twice. `x` and `dst` have dense rows. Returns a view of `dst`. */
INFER_API infer_tensor *infer_set_rows(infer_tensor *dst, infer_tensor *x, infer_tensor *ids);

/* Each dimension of `b` matches that of `a`, or is fixed and repeats to fill it: it is 1, or
 * divides a fixed one. ADD and MUL take their operands in either order. */
INFER_API infer_tensor *infer_add(infer_tensor *a, infer_tensor *b);
INFER_API infer_tensor *infer_mul(infer_tensor *a, infer_tensor *b);
INFER_API infer_tensor *infer_div(infer_tensor *a, infer_tensor *b);
INFER_API infer_tensor *infer_scale(infer_tensor *x, float factor);

typedef enum infer_activation {
    INFER_ACTIVATION_SILU = 0,
    INFER_ACTIVATION_GELU = 1, /* the tanh form */
    INFER_ACTIVATION_SIGMOID = 2,
    INFER_ACTIVATION_TANH = 3,
    /* Of gpt-oss: g * sigmoid(1.702 g), where g is at most 7. In infer_glu(), `up` is kept within 7 too, and 1 added.
     */
    INFER_ACTIVATION_SWIGLU_OAI = 4,
} infer_activation;

INFER_API const char *infer_activation_name(infer_activation activation);
INFER_API infer_tensor *infer_unary(infer_tensor *x, infer_activation activation);
/* activation(gate) * up, for matching shapes. */
INFER_API infer_tensor *infer_glu(infer_tensor *gate, infer_tensor *up, infer_activation activation);

/* These work along dimension 0, and need dense rows. */

/* x / sqrt(mean(x * x) + epsilon) */
INFER_API infer_tensor *infer_rms_norm(infer_tensor *x, float epsilon);
/* softmax(x * scale + mask). `mask` may be NULL; it is F32 or F16 with dense rows that match, and
 * repeats like `b` in infer_add(). A row that is masked entirely gives zeros. */
INFER_API infer_tensor *infer_soft_max(infer_tensor *x, infer_tensor *mask, float scale);
/* [C, ...] -> [1, ...] */
INFER_API infer_tensor *infer_sum_rows(infer_tensor *x);
/* [C, ...] -> I32 [k, ...]: where the k largest are, largest first, the lower index on a tie. */
INFER_API infer_tensor *infer_top_k(infer_tensor *x, int32_t k);

/* weights [K, M, B2, B3] of any weight type, x [K, N, B2 * r2, B3 * r3] -> [M, N, B2 * r2, B3 * r3].
 * Each matrix of `weights` serves r2 (r3) neighbouring matrices of `x`. Both have dense rows. */
INFER_API infer_tensor *infer_mul_mat(infer_tensor *weights, infer_tensor *x);
/* experts [K, M, E], x [K, 1 or U, N], ids I32 [U, N] -> [M, U, N]: slot u of token n is multiplied
 * by expert ids[u, n]. All three have dense rows. Only N may follow a length. */
INFER_API infer_tensor *infer_mul_mat_id(infer_tensor *experts, infer_tensor *x, infer_tensor *ids);

typedef enum infer_rope_pairing {
    INFER_ROPE_ADJACENT = 0, /* element 2i turns with 2i + 1, as in Llama files */
    INFER_ROPE_HALVES = 1,   /* element i turns with i + dims / 2, as in NeoX, Qwen and Phi */
} infer_rope_pairing;

INFER_API const char *infer_rope_pairing_name(infer_rope_pairing pairing);

typedef struct infer_rope_options {
    size_t size;
    infer_rope_pairing pairing;
    int32_t dims; /* the leading elements of a head that turn, an even number; 0 for all */
    float base;
    float position_scale;
    float magnitude; /* multiplies the elements that turn */
} infer_rope_options;

#define INFER_ROPE_OPTIONS_INIT                                                                                        \
    {                                                                                                                  \
        sizeof(infer_rope_options), INFER_ROPE_ADJACENT, 0, 10000.0F, 1.0F, 1.0F                                       \
    }

/* x [D, H, N] with dense rows and a fixed, even D; positions dense I32 [N]; divisors NULL or dense
 * F32 [dims / 2]. Pair i turns by position * position_scale * base^(-2i / dims) / divisors[i]. */
INFER_API infer_tensor *infer_rope(infer_tensor *x, infer_tensor *positions, infer_tensor *divisors,
                                   const infer_rope_options *options);

typedef struct infer_attention_options {
    size_t size;
    float scale;    /* 0 for 1 / sqrt(D) */
    bool causal;    /* query n of N sees the positions up to KV - N + n */
    int32_t window; /* with `causal`: it sees only the last so many of those; 0 for all */
    /* NULL, or dense F32 [H]: for each head a further score, whose share of the softmax goes to no value. */
    infer_tensor *sinks;
} infer_attention_options;

#define INFER_ATTENTION_OPTIONS_INIT                                                                                   \
    {                                                                                                                  \
        sizeof(infer_attention_options), 0.0F, false, 0, NULL                                                          \
    }

/* q [D, N, H], k [D, KV, G], v [Dv, KV, G] -> [Dv, H, N], where G divides H. `k` and `v` are both F16,
 * or both Q8_0 with no offset into their buffers. `mask` is NULL, or F32 or F16 [KV, N], and is added
 * to the scores. All have dense rows. Only N and KV may follow a length. A query that sees nothing
 * gives zeros. */
INFER_API infer_tensor *infer_flash_attn(infer_tensor *q, infer_tensor *k, infer_tensor *v, infer_tensor *mask,
                                         const infer_attention_options *options);

#endif
