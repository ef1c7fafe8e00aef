/* Checks an op against reference arithmetic, through the public API.
 *
 * A rig holds one graph and its operands. All memory that a run must not use, between rows and past the
 * run's lengths, holds NaNs.
 */
#ifndef TESTS_SUPPORT_RIG_H
#define TESTS_SUPPORT_RIG_H

#include "tests/support/backends.h"
#include "tests/support/compare.h"
#include "tests/support/data.h"

/* A shape for tables: {{64, TOKENS(8)}}. */
struct dims {
    int64_t of[INFER_MAX_DIMS];
};

#define DIMS(...) ((struct dims){{__VA_ARGS__}})
#define FOLLOWING(length, capacity) ((int64_t)(length) << 32 | (capacity))
#define TOKENS(capacity) FOLLOWING(INFER_LENGTH_TOKENS, capacity)
#define KV(capacity) FOLLOWING(INFER_LENGTH_KV, capacity)
#define OUTPUTS(capacity) FOLLOWING(INFER_LENGTH_OUTPUTS, capacity)

infer_shape shape_of(struct dims dims);

/* How an operand lies in the tensor that holds it. All but the last have dense rows. */
enum arrangement {
    PACKED,
    SLICED,     /* whole rows, after some others */
    PADDED,     /* one block or element between rows, so that they are not aligned */
    SWAPPED,    /* dimensions 1 and 2 trade places */
    TRANSPOSED, /* dimensions 0 and 1 do */
};

struct operand {
    infer_tensor *tensor;
    infer_type type;
    int64_t ne[INFER_MAX_DIMS]; /* at the lengths of the latest run */
    float *values;              /* dense at capacity; a test may change them, if the type is F32, F16 or I32 */
    int64_t count;

    infer_shape shape;
    enum arrangement arrangement;
    void *blocks; /* what `values` were decoded from */
    infer_tensor *holder;
    infer_buffer *buffer; /* NULL for an input */
    char *image;          /* of the holder */
    size_t image_size;
    size_t offset;
};

enum { RIG_MAX_OPERANDS = 6 };

struct rig {
    struct rng rng;
    infer_graph *graph;
    infer_context *context;
    struct operand operands[RIG_MAX_OPERANDS];
    size_t operand_count;
    /* For the next run. One that is 0 means the capacity. */
    uint32_t tokens, kv, outputs;
};

/* On test_device(). */
struct rig *rig_create(void);
void rig_free(struct rig *rig);

/* Operands with random values; those of I32 are small. */
struct operand *rig_input(struct rig *rig, infer_type type, struct dims dims, enum arrangement arrangement);
struct operand *rig_buffer(struct rig *rig, infer_type type, struct dims dims, enum arrangement arrangement);

/* An index past a dimension's capacity wraps around, as in an operand that repeats. */
float *operand_row(const struct operand *operand, int64_t i1, int64_t i2, int64_t i3);
void operand_scale(struct operand *operand, float factor);

/* Computes row `at` (dimensions 1 to 3) of a result from the rig's operands, in the order they were made. */
typedef void reference_fn(const struct operand *in, const int64_t at[INFER_MAX_DIMS], double *row, const void *params);

/* Both run the graph. The first checks `result`; the second, that the buffer operand `dst` holds the
 * reference's values, and that no other byte of its buffer has changed. */
void rig_expect(struct rig *rig, infer_tensor *result, reference_fn *reference, const void *params, double tolerance);
void rig_expect_stored(struct rig *rig, struct operand *dst, reference_fn *reference, const void *params,
                       double tolerance);

#endif
