/* MUL_MAT and MUL_MAT_ID. A GPU picks its kernel by type and shape, so the cases span both.
 *
 * Lavapipe takes far longer to compile a pipeline than to run a case. Cases share one where they agree in alignment,
 * in which sizes are TOKENS(), and for a mat-vec in having one column and in the threads that k needs. */
#include "base/util.h"
#include "tests/support/rig.h"
#include "tests/support/scene.h"

#include <string.h>

/* Past this many, the Vulkan backend may round the operands of a matrix as small as these to f16. */
enum { F32_COLUMNS = 8, QUANTISED_F32_COLUMNS = 4 };

/* What the usual downloads are made of. A sample of one takes the middle, whose large tiles compile soonest. */
static const infer_type common_types[] = {INFER_TYPE_Q4_K, INFER_TYPE_F16, INFER_TYPE_Q8_0, INFER_TYPE_Q6_K,
                                          INFER_TYPE_Q4_0};

static double tolerance_for(infer_type type, int64_t columns)
{
    bool rounds = columns > (block_elements(type) > 1 ? QUANTISED_F32_COLUMNS : F32_COLUMNS);
    return test_backend() == INFER_BACKEND_VULKAN && rounds ? TOLERANCE_F16 : TOLERANCE_F32;
}

static int64_t whole_blocks(infer_type type, int64_t k)
{
    return (int64_t)round_up(k, block_elements(type));
}

static void multiply(const struct operand *weights, int64_t i2, int64_t i3, const float *x, double *row)
{
    for (int64_t m = 0; m < weights->ne[1]; m++) {
        const float *w = operand_row(weights, m, i2, i3);
        double sum = 0;
        for (int64_t k = 0; k < weights->ne[0]; k++)
            sum += (double)w[k] * x[k];
        row[m] = sum;
    }
}

static void mul_mat_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    (void)params;
    multiply(in, at[2] / (in[1].ne[2] / in[0].ne[2]), at[3] / (in[1].ne[3] / in[0].ne[3]),
             operand_row(&in[1], at[1], at[2], at[3]), row);
}

struct matmul_case {
    int64_t k, m, n; /* k is rounded up to whole blocks */
    uint32_t tokens;
    enum arrangement weights, x;
    int64_t weight_batch[2], x_batch[2];
};

static void check_mul_mat(infer_type type, const struct matmul_case *cases, size_t count)
{
    for (const struct matmul_case *c = cases; c < cases + count; c++) {
        int64_t k = whole_blocks(type, c->k);
        struct rig *rig = rig_create();
        struct operand *weights =
            rig_buffer(rig, type, DIMS(k, c->m, c->weight_batch[0], c->weight_batch[1]), c->weights);
        struct operand *x = rig_input(rig, INFER_TYPE_F32, DIMS(k, c->n, c->x_batch[0], c->x_batch[1]), c->x);
        rig->tokens = c->tokens;
        rig_expect(rig, infer_mul_mat(weights->tensor, x->tensor), mul_mat_reference, NULL,
                   tolerance_for(type, x->shape.ne[1]));
        rig_free(rig);
    }
}

START_TEST(mul_mat_vec)
{
    static const struct matmul_case cases[] = {
        {.k = 1, .m = 7, .n = 1}, /* a lone sum could cancel, and have any relative error */
        {.k = 800, .m = 67, .n = TOKENS(2), .tokens = 1},
        {.k = 4096, .m = 256, .n = TOKENS(1)},
        {.k = 15648, .m = 9, .n = TOKENS(1)}, /* four passes, the last of them short */
        {.k = 333, .m = 31, .n = 1, .weights = PADDED, .x = PADDED},
        {.k = 896, .m = 130, .n = TOKENS(8), .tokens = 5, .weights = SLICED},
    };
    check_mul_mat(weight_types[_i], cases, COUNT_OF(cases));
}

START_TEST(mul_mat_few_columns)
{
    static const struct matmul_case cases[] = {
        {.k = 2048, .m = 256, .n = 2},
        {.k = 576, .m = 67, .n = 3, .x = SLICED},
        {.k = 1024, .m = 33, .n = TOKENS(4), .tokens = 3},
        {.k = 333, .m = 19, .n = 5, .weights = PADDED, .x = PADDED},
        {.k = 14336, .m = 12, .n = 8},
        {.k = 1024, .m = 512, .n = TOKENS(8), .tokens = 1},
    };
    check_mul_mat(common_types[_i], cases, COUNT_OF(cases));
}

START_TEST(mul_mat)
{
    static const struct matmul_case cases[] = {
        {.k = 1, .m = 1, .n = TOKENS(9)},
        {.k = 576, .m = 67, .n = TOKENS(33), .weights = SLICED},
        {.k = 333, .m = 31, .n = 9, .weights = PADDED, .x = PADDED},
        {.k = 512, .m = 256, .n = TOKENS(64), .tokens = 33},
    };
    check_mul_mat(weight_types[_i], cases, COUNT_OF(cases));
}

START_TEST(mul_mat_other_types)
{
    static const struct matmul_case cases[] = {
        {.k = 800, .m = 67, .n = TOKENS(2), .weights = SLICED},
        {.k = 576, .m = 67, .n = TOKENS(33), .weights = SLICED},
    };
    check_mul_mat(weight_types[DISTINCT_TYPE_COUNT + _i], cases, COUNT_OF(cases));
}

START_TEST(mul_mat_large)
{
    static const struct matmul_case cases[] = {
        {.k = 896, .m = 131, .n = TOKENS(256), .tokens = 130},
        {.k = 256, .m = 512, .n = TOKENS(512), .tokens = 512},
        {.k = 256, .m = 300, .n = TOKENS(512), .tokens = 1},
        {.k = 14336, .m = 40, .n = TOKENS(16), .tokens = 9}, /* few tiles and a long k, for split-K */
        {.k = 4096, .m = 256, .n = TOKENS(33)},
        {.k = 1, .m = 70001, .n = 1}, /* more rows than one dimension of a dispatch may have */
    };
    /* The last is too slow to be worth it in blocks of 256. */
    check_mul_mat(common_types[_i], cases, COUNT_OF(cases) - (block_elements(common_types[_i]) > 32));
}

START_TEST(mul_mat_batched)
{
    static const struct matmul_case cases[] = {
        {64, 33, 1, 0, PACKED, PACKED, {3, 2}, {3, 2}},
        {96, 20, TOKENS(8), 5, SWAPPED, SWAPPED, {2, 1}, {6, 2}},
        {333, 35, 33, 0, SLICED, PADDED, {2, 2}, {4, 6}},
        {256, 64, 1, 0, PACKED, PACKED, {1, 1}, {TOKENS(4), 1}},
    };
    check_mul_mat(common_types[_i], cases, COUNT_OF(cases));
}

/* Attention without the fused op: the KV length is m in the first product, and k in the second. */
START_TEST(mul_mat_over_kv)
{
    const struct dims caches[] = {DIMS(40, KV(320), 2), DIMS(KV(320), 40, 2)};
    const int64_t capacities[] = {1, 48};
    for (size_t i = 0; i < COUNT_OF(caches) * COUNT_OF(capacities); i++) {
        struct rig *rig = rig_create();
        struct dims dims = caches[i % 2];
        struct operand *cache = rig_buffer(rig, _i ? INFER_TYPE_F16 : INFER_TYPE_F32, dims, SWAPPED);
        struct operand *x = rig_input(rig, INFER_TYPE_F32, DIMS(dims.of[0], TOKENS(capacities[i / 2]), 4), SLICED);
        infer_tensor *result = infer_mul_mat(cache->tensor, x->tensor);
        rig->tokens = (uint32_t)MIN(capacities[i / 2], 35);
        for (rig->kv = 301; rig->kv > 0; rig->kv /= 16)
            rig_expect(rig, result, mul_mat_reference, NULL, tolerance_for(cache->type, capacities[i / 2]));
        rig_free(rig);
    }
}

static void last_row_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    (void)at;
    (void)params;
    for (int64_t i = 0; i < in->ne[0]; i++)
        row[i] = operand_row(in, in->ne[1] - 1, 0, 0)[i];
}

/* Past the 128 MiB that some drivers allow a storage buffer. */
START_TEST(mul_mat_huge)
{
    enum { K = 4096, M = 8300 };
    struct rig *rig = rig_create();
    struct operand *weights = rig_buffer(rig, INFER_TYPE_F32, DIMS(K, M), PACKED);
    struct operand *x = rig_input(rig, INFER_TYPE_F32, DIMS(K), PACKED);
    struct operand *id = rig_input(rig, INFER_TYPE_I32, DIMS(1), PACKED);
    id->values[0] = M - 1;
    rig_expect(rig, infer_get_rows(weights->tensor, id->tensor), last_row_reference, NULL, TOLERANCE_EXACT);
    rig_expect(rig, infer_mul_mat(weights->tensor, x->tensor), mul_mat_reference, NULL, TOLERANCE_F32);
    rig_free(rig);
}

static void mul_mat_id_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    (void)params;
    int64_t expert = (int64_t)operand_row(&in[2], at[2], 0, 0)[at[1]];
    if (expert >= 0 && expert < in->ne[2])
        multiply(in, expert, 0, operand_row(&in[1], at[1], at[2], 0), row);
}

enum routing {
    EVEN,
    SKEWED, /* most slots go to one expert, even those of one token; the first expert gets none */
    WILD,   /* a third of the ids are out of range */
};

struct expert_case {
    int64_t k, m, experts, used;
    int64_t inputs; /* for each token: 1 or `used` */
    int64_t capacity;
    uint32_t tokens;
    enum routing routing;
    enum arrangement arrangement;
};

static void draw_routes(struct rng *rng, struct operand *ids, const struct expert_case *c)
{
    const int64_t wild[] = {-1, c->experts, 1 << 30};
    for (int64_t i = 0; i < ids->count; i++) {
        int64_t expert = rng_below(rng, c->experts);
        if (c->routing == SKEWED && (expert == 0 || rng_below(rng, 10) < 7))
            expert = c->experts - 1;
        if (c->routing == WILD && i % 3 == 1)
            expert = wild[i / 3 % COUNT_OF(wild)];
        ids->values[i] = (float)expert;
    }
}

static void check_mul_mat_id(infer_type type, const struct expert_case *cases, size_t count)
{
    for (const struct expert_case *c = cases; c < cases + count; c++) {
        int64_t k = whole_blocks(type, c->k);
        struct rig *rig = rig_create();
        struct operand *experts = rig_buffer(rig, type, DIMS(k, c->m, c->experts), c->arrangement);
        struct operand *x = rig_input(rig, INFER_TYPE_F32, DIMS(k, c->inputs, TOKENS(c->capacity)), c->arrangement);
        struct operand *ids = rig_input(rig, INFER_TYPE_I32, DIMS(c->used, TOKENS(c->capacity)), c->arrangement);
        infer_tensor *result = infer_mul_mat_id(experts->tensor, x->tensor, ids->tensor);
        /* Twice, as nothing of one run's routing may stay behind in the plan. */
        for (uint32_t run = 0; run < 2; run++) {
            draw_routes(&rig->rng, ids, c);
            rig->tokens = (uint32_t)div_up(c->tokens, 1 + run * 3);
            rig_expect(rig, result, mul_mat_id_reference, NULL, tolerance_for(type, c->capacity));
        }
        rig_free(rig);
    }
}

START_TEST(mul_mat_id)
{
    static const struct expert_case cases[] = {
        {512, 67, 8, 2, 1, 1, 1, EVEN, PACKED},
        {333, 35, 5, 3, 3, 4, 3, WILD, PADDED},
        {256, 35, 5, 2, 2, 32, 21, WILD, SLICED},
    };
    check_mul_mat_id(weight_types[_i], cases, COUNT_OF(cases));
}

START_TEST(mul_mat_id_large)
{
    static const struct expert_case cases[] = {
        {768, 256, 8, 8, 8, 1, 1, SKEWED, PACKED},    {2048, 24, 16, 4, 1, 4, 3, SKEWED, PACKED},
        {256, 16, 128, 8, 1, 256, 200, EVEN, PACKED}, {256, 130, 8, 2, 2, 256, 200, SKEWED, PACKED},
        {576, 20, 3, 2, 1, 16, 9, EVEN, SWAPPED},
    };
    check_mul_mat_id(common_types[_i], cases, COUNT_OF(cases));
}

/* Rows in whole quads, as the fragment kernels need: narrow and wide tiles, with k shared among teams and whole. */
START_TEST(mul_mat_whole_quads)
{
    static const struct matmul_case cases[] = {
        {.k = 1056, .m = 36, .n = TOKENS(8), .tokens = 5, .x = PADDED},
        {.k = 96, .m = 132, .n = TOKENS(128), .tokens = 77, .weights = SLICED},
    };
    static const struct expert_case by_expert[] = {{256, 20, 3, 2, 2, 64, 50, WILD, SLICED}};
    infer_type type = weight_types[_i]; /* a sample of one takes Q4_K */
    check_mul_mat(type, cases, COUNT_OF(cases));
    check_mul_mat_id(type, by_expert, COUNT_OF(by_expert));
}

/* A norm that weights of two orders read, and a GLU that those of a third read. With `floats`, both are outputs too. */
static struct scene *run_feed_forward(infer_device *device, int64_t capacity, bool floats)
{
    enum { WIDTH = 256, HIDDEN = 128 };
    struct scene *scene = scene_create(device, "on", 1, (uint32_t)(capacity - capacity / 3));
    infer_tensor *x = infer_rms_norm(scene_input(scene, DIMS(WIDTH, TOKENS(capacity)), 1), 1e-5F);
    x = infer_mul(x, scene_buffer(scene, INFER_TYPE_F32, DIMS(WIDTH)));
    scene_output(scene, infer_mul_mat(scene_buffer(scene, INFER_TYPE_Q6_K, DIMS(WIDTH, 8)), x));
    infer_tensor *gate = infer_mul_mat(scene_buffer(scene, INFER_TYPE_Q4_K, DIMS(WIDTH, HIDDEN)), x);
    infer_tensor *up = infer_mul_mat(scene_buffer(scene, INFER_TYPE_Q4_K, DIMS(WIDTH, HIDDEN)), x);
    infer_tensor *hidden = infer_glu(gate, up, INFER_ACTIVATION_SILU);
    scene_output(scene, infer_mul_mat(scene_buffer(scene, INFER_TYPE_Q4_0, DIMS(HIDDEN, 8)), hidden));
    if (floats) {
        infer_tensor_set_output(x);
        infer_tensor_set_output(hidden);
    }
    scene_run(scene);
    return scene;
}

/* Returns the dispatches of the matmuls that ran on fragments. */
static uint64_t fragment_dispatches(const struct scene *scene)
{
    uint64_t dispatches = 0;
    infer_stats_row row = INFER_STATS_ROW_INIT;
    for (size_t i = 0;
         infer_stats_get_row(scene->context, INFER_PHASE_UNKNOWN, INFER_STATS_BY_KERNEL, i, &row) == INFER_OK; i++)
        dispatches += strstr(row.kernel, "matmul_fragments") ? row.dispatches : 0;
    return dispatches;
}

START_TEST(mul_mat_takes_packed_results)
{
    static const int64_t capacities[] = {8, 16, 128, 32};
    infer_device *cpu = open_device(INFER_BACKEND_CPU);
    struct scene *expected = run_feed_forward(cpu, capacities[_i], false);
    for (int floats = 0; floats < 2; floats++) {
        struct scene *got = run_feed_forward(test_device(), capacities[_i], floats);
        assert_same_outputs("a feed-forward block", got, expected, TOLERANCE_F16);
        if (fragment_dispatches(got))
            ck_assert_uint_eq(fragment_dispatches(got), floats ? 6 : 3);
        else
            report_skip("mul_mat_takes_packed_results", "the device has no fragments");
        scene_free(got);
    }
    scene_free(expected);
    close_device(cpu);
}

/* Each activation lies just under a half, so truncating it would lose nine times what rounding does. */
START_TEST(mul_mat_rounds_to_nearest)
{
    struct rig *rig = rig_create();
    struct operand *weights = rig_buffer(rig, INFER_TYPE_F16, DIMS(64, 32), PACKED);
    struct operand *x = rig_input(rig, INFER_TYPE_F32, DIMS(64, TOKENS(16)), PACKED);
    for (int64_t i = 0; i < x->count; i++)
        x->values[i] = 1 + 0.9F / 1024;
    rig_expect(rig, infer_mul_mat(weights->tensor, x->tensor), mul_mat_reference, NULL, 0.2 / 1024);
    rig_free(rig);
}

Suite *test_suite(void)
{
    Suite *suite = suite_in_one_process("matmul ops");
    add_on_each_backend(suite, "mul_mat_vec", mul_mat_vec, DISTINCT_TYPE_COUNT);
    add_on_each_backend(suite, "mul_mat_few_columns", mul_mat_few_columns, COUNT_OF(common_types));
    add_on_each_backend(suite, "mul_mat", mul_mat, DISTINCT_TYPE_COUNT);
    add_on_each_backend(suite, "mul_mat_other_types", mul_mat_other_types, WEIGHT_TYPE_COUNT - DISTINCT_TYPE_COUNT);
    add_on_each_backend(suite, "mul_mat_large", mul_mat_large, COUNT_OF(common_types));
    add_on_each_backend(suite, "mul_mat_batched", mul_mat_batched, COUNT_OF(common_types));
    add_on_each_backend(suite, "mul_mat_over_kv", mul_mat_over_kv, 2);
    add_on_each_backend(suite, "mul_mat_huge", mul_mat_huge, 1);
    add_on_each_backend(suite, "mul_mat_id", mul_mat_id, DISTINCT_TYPE_COUNT);
    add_on_each_backend(suite, "mul_mat_id_large", mul_mat_id_large, COUNT_OF(common_types));
    add_on_each_backend(suite, "mul_mat_rounds_to_nearest", mul_mat_rounds_to_nearest, 1);
    add_on_fragments(suite, "mul_mat_whole_quads", mul_mat_whole_quads, WEIGHT_TYPE_COUNT, 1);
    add_on_fragments(suite, "mul_mat_takes_packed_results", mul_mat_takes_packed_results, 4, 1);
    return suite;
}
