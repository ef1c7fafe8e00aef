/* The CPU kernels, and what they are given. */
#ifndef CPU_KERNELS_H
#define CPU_KERNELS_H

#include "cpu/pool.h"
#include "cpu/vector.h"
#include "graph/tensor.h"

/* A tensor at the run's lengths. `data` is NULL for an operand that is absent. */
struct array {
    char *data;
    infer_type type;
    int64_t ne[INFER_MAX_DIMS];
    size_t nb[INFER_MAX_DIMS];
};

struct task {
    struct pool *pool;
    const struct vector_ops *vector;
    enum op op;
    union op_params params;
    struct array out;
    struct array src[MAX_SRC];
    void *scratch;
};

/* A row's place in dimensions 1 to 3. */
struct place {
    int64_t i1, i2, i3;
};

static inline int64_t array_rows(const struct array *array)
{
    return array->ne[1] * array->ne[2] * array->ne[3];
}

static inline struct place place_of(const struct array *array, int64_t row)
{
    int64_t matrix = row / array->ne[1];
    return (struct place){row % array->ne[1], matrix % array->ne[2], matrix / array->ne[2]};
}

static inline void *row_at(const struct array *array, int64_t i1, int64_t i2, int64_t i3)
{
    return array->data + i1 * array->nb[1] + i2 * array->nb[2] + i3 * array->nb[3];
}

static inline void *row_of(const struct array *array, struct place at)
{
    return row_at(array, at.i1, at.i2, at.i3);
}

/* For an operand that repeats to fill another. */
static inline void *repeated_row_of(const struct array *array, struct place at)
{
    return row_at(array, at.i1 % array->ne[1], at.i2 % array->ne[2], at.i3 % array->ne[3]);
}

static inline int32_t index_at(const struct array *ids, int64_t i0, int64_t i1)
{
    return *(const int32_t *)(ids->data + i0 * ids->nb[0] + i1 * ids->nb[1]);
}

/* Shares `count` items among the threads, unless that would cost more than doing them. `cost` is about
 * how many elements one item touches. */
void task_split(const struct task *task, int64_t count, int64_t cost, pool_fn *fn, const void *context);

/* Calls `fn` for each row of `shape`. */
typedef void row_fn(const struct task *task, struct place at);
void task_each_row(const struct task *task, const struct array *shape, int64_t cost_per_element, row_fn *fn);

/* out = a `op` b, for one row of `count` elements, which `b` fills by repeating. `out` may be `a`. */
void binary_row(enum op op, float *out, const float *a, size_t a_stride, const struct array *b, struct place at,
                int64_t count);

enum { ACTIVATION_COST = 16 };

float activate(infer_activation activation, float x);

typedef void kernel_fn(const struct task *task);

kernel_fn cpu_copy;
kernel_fn cpu_concat;
kernel_fn cpu_get_rows;
kernel_fn cpu_set_rows;
kernel_fn cpu_binary;
kernel_fn cpu_scale;
kernel_fn cpu_activate;
kernel_fn cpu_rms_norm;
kernel_fn cpu_rms_norm_mul; /* src: x, the other factor, [the norm, where that is written too] */
kernel_fn cpu_soft_max;
kernel_fn cpu_sum_rows;
kernel_fn cpu_top_k;
kernel_fn cpu_mul_mat;
kernel_fn cpu_mul_mat_id;
kernel_fn cpu_rope;
kernel_fn cpu_flash_attn;
kernel_fn cpu_paged_attn;
kernel_fn cpu_candidates;
kernel_fn cpu_causal_conv;
kernel_fn cpu_gated_delta_net;

size_t cpu_mul_mat_id_scratch(const infer_tensor *node);

#endif
