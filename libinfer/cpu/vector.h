/* The inner loops, once for each instruction set. Activations stay F32 throughout. */
#ifndef CPU_VECTOR_H
#define CPU_VECTOR_H

#include "graph/types.h"

enum { TILE_ROWS = 4, TILE_COLUMNS = 3 };

/* `count` is in elements, and in whole blocks. */
struct row_ops {
    void (*decode)(const void *row, float *out, int64_t count);
    float (*dot)(const void *row, const float *x, int64_t count);
};

struct vector_ops {
    struct row_ops rows[TYPE_ID_LIMIT]; /* for every weight type */
    void (*encode_f16)(const float *x, uint16_t *out, int64_t count);
    /* sums[c][r] = the dot product of rows + r * stride and columns[c] */
    void (*tile)(const float *rows, int64_t stride, const float *const columns[TILE_COLUMNS], int64_t count,
                 float sums[TILE_COLUMNS][TILE_ROWS]);
    /* out += the sum over r of weights[r] * (rows + r * count) */
    void (*mix)(const float *rows, const float *weights, int64_t row_count, float *out, int64_t count);
};

extern const struct vector_ops vector_portable;

/* NULL on a processor that lacks AVX2, FMA or F16C. */
const struct vector_ops *vector_avx2(void);

/* The fastest that the processor has and INFER_CPU_DISABLE allows. */
const struct vector_ops *vector_in_use(void);

#endif
