/* FLOPs, bytes and labels of real runs, against values worked out from doc/figures.md. */
#include "tests/support/backends.h"

#include <infer/stats.h>

#include <string.h>

/* Capacities are far above the run's lengths, so that padding would show. */
enum { TOKEN_CAPACITY = 16, KV_CAPACITY = 64, KV = 10 };

static infer_device *device;
static infer_graph *graph;

static void open_cpu(void)
{
    device = open_device(INFER_BACKEND_CPU);
}

static void close_cpu(void)
{
    close_device(device);
}

static infer_tensor *named(const char *name, infer_type type, infer_shape shape)
{
    infer_buffer *buffer;
    ASSERT_OK(infer_buffer_create(device, name, type, shape, &buffer));
    infer_tensor *tensor = infer_use_buffer(graph, buffer);
    infer_buffer_free(buffer);
    return tensor;
}

/* A view of a buffer, so that a run needs no inputs. Dimension `dim` follows `length`. */
static infer_tensor *following(infer_type type, infer_shape shape, int dim, infer_length length)
{
    shape.ne[dim] = length == INFER_LENGTH_KV ? KV_CAPACITY : TOKEN_CAPACITY;
    infer_tensor *whole = named("x", type, shape);
    shape.length[dim] = length;
    return infer_view(whole, shape, NULL, 0);
}

static infer_tensor *rows(int64_t width)
{
    return following(INFER_TYPE_F32, INFER_SHAPE(width), 1, INFER_LENGTH_TOKENS);
}

static infer_tensor *ids(void)
{
    return following(INFER_TYPE_I32, INFER_SHAPE(1), 0, INFER_LENGTH_TOKENS);
}

static infer_tensor *matmul(void)
{
    return infer_mul_mat(named("blk.12.ffn_down.weight", INFER_TYPE_Q4_K, INFER_SHAPE(512, 6)), rows(512));
}

static infer_tensor *experts(void)
{
    infer_tensor *weights = named("blk.0.ffn_up_exps.weight", INFER_TYPE_Q8_0, INFER_SHAPE(64, 5, 4));
    return infer_mul_mat_id(weights, following(INFER_TYPE_F32, INFER_SHAPE(64, 1), 2, INFER_LENGTH_TOKENS),
                            following(INFER_TYPE_I32, INFER_SHAPE(2), 1, INFER_LENGTH_TOKENS));
}

static infer_tensor *attend(bool causal, int32_t window, infer_tensor *mask)
{
    infer_attention_options options = INFER_ATTENTION_OPTIONS_INIT;
    options.causal = causal;
    options.window = window;
    return infer_flash_attn(following(INFER_TYPE_F32, INFER_SHAPE(32, 0, 4), 1, INFER_LENGTH_TOKENS),
                            following(INFER_TYPE_F16, INFER_SHAPE(32, 0, 2), 1, INFER_LENGTH_KV),
                            following(INFER_TYPE_F16, INFER_SHAPE(32, 0, 2), 1, INFER_LENGTH_KV), mask, &options);
}

static infer_tensor *causal(void)
{
    return attend(true, 0, NULL);
}

static infer_tensor *windowed(void)
{
    return attend(true, 4, NULL);
}

static infer_tensor *masked(void)
{
    infer_shape shape = {{KV_CAPACITY, TOKEN_CAPACITY}, {INFER_LENGTH_KV, INFER_LENGTH_TOKENS}};
    return attend(false, 0,
                  infer_view(named("mask", INFER_TYPE_F32, INFER_SHAPE(KV_CAPACITY, TOKEN_CAPACITY)), shape, NULL, 0));
}

static infer_tensor *fused_norm(void)
{
    return infer_mul(infer_rms_norm(rows(100), 1e-5F), named("w", INFER_TYPE_F32, INFER_SHAPE(100)));
}

static infer_tensor *gather(void)
{
    return infer_get_rows(named("token_embd.weight", INFER_TYPE_Q8_0, INFER_SHAPE(64, 1000)), ids());
}

static infer_tensor *scatter(void)
{
    infer_tensor *cache = infer_set_rows(named("cache", INFER_TYPE_F16, INFER_SHAPE(64, 1000)), rows(64), ids());
    return infer_cont(infer_view(cache, INFER_SHAPE(1), NULL, 0));
}

static infer_tensor *rope(void)
{
    infer_rope_options options = INFER_ROPE_OPTIONS_INIT;
    options.dims = 8;
    return infer_rope(following(INFER_TYPE_F32, INFER_SHAPE(16, 2), 2, INFER_LENGTH_TOKENS), ids(), NULL, &options);
}

static infer_tensor *square(void)
{
    infer_tensor *x = rows(10);
    return infer_mul(x, x);
}

static infer_tensor *glu(void)
{
    return infer_glu(rows(10), rows(10), INFER_ACTIVATION_SILU);
}

static infer_tensor *soft_max(void)
{
    return infer_soft_max(rows(10), NULL, 1);
}

/* clang-format off */
static const struct example {
    infer_tensor *(*build)(void);
    uint32_t tokens;
    int flops, bytes;
    const char *name, *type, *role, *shape;
    const char *bound;
} examples[] = {
    /* Q4_K has 144 bytes to 256 weights, and Q8_0 34 to 32. */
    {matmul, 3, 2 * 6 * 3 * 512, 12 * 144 + 512 * 3 * 4 + 6 * 3 * 4, "MUL_MAT", "q4_K", "ffn_down", .shape = "m=6 n=3 k=512"},
    {experts, 1, 2 * 5 * 64 * 2, 2 * 10 * 34 + 64 * 4 + 2 * 4 + 5 * 2 * 4,
     "MUL_MAT_ID", "q8_0", "ffn_up_exps", .shape = "m=5 n=1 k=64 experts=2/4"},
    {experts, 3, 2 * 5 * 64 * 2 * 3, 4 * 10 * 34 + 3 * (64 * 4 + 2 * 4 + 5 * 2 * 4),
     "MUL_MAT_ID", "q8_0", "ffn_up_exps", "m=5 n=3 k=64 experts=2/4", .bound = "bytes"},
    /* The three queries see 8, 9 and 10 positions; through the window, 4 each and 6 in all. */
    {causal, 3, 2 * 64 * 4 * 27, 2 * 32 * 3 * 4 * 4 + 2 * 32 * 10 * 2 * 2, "FLASH_ATTN_EXT", "f16", "", .shape = "d=32 n=3 heads=4/2"},
    {windowed, 3, 2 * 64 * 4 * 12, 2 * 32 * 3 * 4 * 4 + 2 * 32 * 6 * 2 * 2,
     "FLASH_ATTN_EXT", "f16", "sliding", .shape = "d=32 n=3 heads=4/2 window=4"},
    {windowed, 10, 2 * 64 * 4 * (1 + 2 + 3 + 7 * 4), 2 * 32 * 10 * 4 * 4 + 2 * 32 * 10 * 2 * 2,
     "FLASH_ATTN_EXT", "f16", "sliding", .shape = "d=32 n=10 heads=4/2 window=4"},
    {masked, 3, 2 * 64 * 4 * 30, 2 * 32 * 3 * 4 * 4 + 2 * 32 * 10 * 2 * 2 + 30 * 4,
     "FLASH_ATTN_EXT", "f16", "", "d=32 n=3 heads=4/2", .bound = "flops"},
    /* The norm's result never reaches memory. */
    {fused_norm, 3, (3 + 1) * 300, (300 + 100 + 300) * 4, "RMS_NORM_MUL", "f32", "", .shape = "100x3"},
    {gather, 3, 0, 6 * 34 + 3 * 4 + 64 * 3 * 4, "GET_ROWS", "q8_0", "token_embd", .shape = "64x3"},
    {scatter, 1, 0, 64 * 4 + 4 + 64 * 2, "SET_ROWS", "f16", "", .shape = "64x1"},
    {rope, 3, 3 * 8 * 2 * 3, 2 * 96 * 4 + 3 * 4, "ROPE", "f32", "", .shape = "16x2x3"},
    {square, 3, 30, 2 * 30 * 4, "MUL", "f32", "", .shape = "10x3"},
    {glu, 3, 4 * 30, 3 * 30 * 4, "GLU", "f32", "SILU", .shape = "10x3"},
    {soft_max, 3, 5 * 30, 2 * 30 * 4, "SOFT_MAX", "f32", "", .shape = "10x3"},
};
/* clang-format on */

static infer_context *start(infer_tensor *(*build)(void))
{
    infer_context_options options = INFER_CONTEXT_OPTIONS_INIT;
    options.statistics = true;
    options.fusion = "on";
    infer_context *context;
    ASSERT_OK(infer_context_create(device, &options, &context));
    ASSERT_OK(infer_graph_create(&graph));
    infer_tensor_set_output(build());
    return context;
}

static void run(infer_context *context, uint32_t tokens, uint32_t kv)
{
    infer_run_options options = INFER_RUN_OPTIONS_INIT;
    options.tokens = tokens;
    options.kv = kv;
    ASSERT_OK(infer_context_run(context, graph, &options));
}

/* Returns how many rows have the name, and gives the first. */
static int find_rows(infer_context *context, const char *name, infer_stats_row *first)
{
    size_t count;
    int found = 0;
    ASSERT_OK(infer_stats_count_rows(context, INFER_PHASE_UNKNOWN, INFER_STATS_BY_SHAPE, &count));
    for (size_t i = 0; i < count; i++) {
        infer_stats_row row = INFER_STATS_ROW_INIT;
        ASSERT_OK(infer_stats_get_row(context, INFER_PHASE_UNKNOWN, INFER_STATS_BY_SHAPE, i, &row));
        if (strcmp(row.name, name) == 0 && !found++)
            *first = row;
    }
    return found;
}

START_TEST(a_step_costs_what_the_formulas_say)
{
    const struct example *example = &examples[_i];
    infer_context *context = start(example->build);
    run(context, example->tokens, KV);
    infer_stats_row row = INFER_STATS_ROW_INIT;
    ck_assert_int_eq(find_rows(context, example->name, &row), 1);
    ck_assert_int_eq(row.flops, example->flops);
    ck_assert_int_eq(row.bytes, example->bytes);
    ck_assert_str_eq(row.type, example->type);
    ck_assert_str_eq(row.role, example->role);
    ck_assert_str_eq(row.shape, example->shape);
    ck_assert_pstr_eq(row.flops_bound ? "flops" : row.bytes_bound ? "bytes" : NULL, example->bound);
    infer_graph_free(graph);
    infer_context_free(context);
}
END_TEST

START_TEST(tokens_split_a_row_and_the_kv_length_does_not)
{
    infer_context *context = start(causal);
    run(context, 1, 5);
    run(context, 1, 7);
    infer_stats_row row = INFER_STATS_ROW_INIT;
    ck_assert_int_eq(find_rows(context, "FLASH_ATTN_EXT", &row), 1);
    ck_assert_uint_eq(row.count, 2);
    ck_assert_uint_eq(row.flops, UINT64_C(2) * 64 * 4 * (5 + 7));
    run(context, 2, 7);
    ck_assert_int_eq(find_rows(context, "FLASH_ATTN_EXT", &row), 2);
    infer_graph_free(graph);
    infer_context_free(context);
}
END_TEST

static infer_tensor *three_attentions(void)
{
    infer_tensor_set_output(causal());
    infer_tensor_set_output(windowed());
    return causal();
}

START_TEST(like_steps_share_their_cost_and_unlike_ones_do_not)
{
    infer_context *context = start(three_attentions);
    run(context, 1, 5);
    run(context, 1, 7);
    uint64_t flops = 0;
    for (size_t i = 0;; i++) {
        infer_stats_row row = INFER_STATS_ROW_INIT;
        if (infer_stats_get_row(context, INFER_PHASE_UNKNOWN, INFER_STATS_BY_OP, i, &row) != INFER_OK)
            break;
        flops += row.flops;
    }
    ck_assert_uint_eq(flops, UINT64_C(2) * 64 * 4 * (2 * (5 + 7) + 4 + 4));
    infer_graph_free(graph);
    infer_context_free(context);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("trace cost");
    TCase *tcase = add_case(suite, "cost");
    tcase_add_checked_fixture(tcase, open_cpu, close_cpu);
    tcase_add_loop_test(tcase, a_step_costs_what_the_formulas_say, 0, sizeof examples / sizeof *examples);
    tcase_add_test(tcase, tokens_split_a_row_and_the_kv_length_does_not);
    tcase_add_test(tcase, like_steps_share_their_cost_and_unlike_ones_do_not);
    return suite;
}
