/* What the graph builders accept, and what they say when they refuse. */
#include "base/util.h"
#include "graph/graph.h"
#include "tests/support/rig.h"

#include <math.h>
#include <string.h>

static infer_device *device;
static infer_graph *graph;

static void setup(void)
{
    device = open_device(INFER_BACKEND_CPU);
    ASSERT_OK(infer_graph_create(&graph));
}

static void teardown(void)
{
    infer_graph_free(graph);
    close_device(device);
}

static void start_over(void)
{
    infer_graph_free(graph);
    ASSERT_OK(infer_graph_create(&graph));
}

/* The graph keeps the buffer alive. */
static infer_tensor *stored(infer_type type, struct dims dims)
{
    infer_buffer *buffer = NULL;
    ASSERT_OK(infer_buffer_create(device, "blk.0.weight", type, shape_of(dims), &buffer));
    infer_tensor *tensor = infer_use_buffer(graph, buffer);
    infer_buffer_free(buffer);
    return tensor;
}

#define SHAPE(...) shape_of(DIMS(__VA_ARGS__))
#define F32(...) infer_input(graph, INFER_TYPE_F32, SHAPE(__VA_ARGS__))
#define F16(...) infer_input(graph, INFER_TYPE_F16, SHAPE(__VA_ARGS__))
#define I32(...) infer_input(graph, INFER_TYPE_I32, SHAPE(__VA_ARGS__))
#define Q8(...) stored(INFER_TYPE_Q8_0, DIMS(__VA_ARGS__))
#define STRIDES(...) ((const size_t[3]){__VA_ARGS__})

static void assert_refused(const infer_tensor *result, const char *call, infer_status status, const char *words)
{
    ck_assert_msg(!result, "%s was accepted", call);
    ck_assert_msg(infer_graph_status(graph) == status, "%s: wrong status for \"%s\"", call, infer_last_error());
    ck_assert_msg(strstr(infer_last_error(), words), "%s: \"%s\" lacks \"%s\"", call, infer_last_error(), words);
    start_over();
}

#define REFUSED(call, words) assert_refused(call, #call, INFER_ERROR_ARGUMENT, words)
#define PAST_LIMIT(call, words) assert_refused(call, #call, INFER_ERROR_LIMIT, words)

static void assert_shape(const infer_tensor *tensor, infer_shape expected)
{
    ASSERT_OK(infer_graph_status(graph));
    infer_shape shape = infer_tensor_shape(tensor);
    ck_assert_mem_eq(&shape, &expected, sizeof shape);
}

START_TEST(types_have_names_and_sizes)
{
    ck_assert_str_eq(infer_type_name(INFER_TYPE_Q4_K), "q4_K");
    ck_assert_ptr_null(infer_type_name((infer_type)4));
    ck_assert_ptr_null(infer_type_name((infer_type)-1));
    ck_assert_uint_eq(infer_type_bytes(INFER_TYPE_Q6_K, 512), 420);
    ck_assert_uint_eq(infer_type_bytes(INFER_TYPE_Q6_K, 300), 0);
    ck_assert_uint_eq(infer_type_bytes(INFER_TYPE_F32, -1), 0);
    ck_assert_uint_eq(infer_type_bytes(INFER_TYPE_F32, INT64_MAX), 0);
    ck_assert_uint_eq(infer_type_bytes((infer_type)99, 32), 0);
}

START_TEST(results_have_the_documented_shapes)
{
    assert_shape(infer_input(graph, INFER_TYPE_F32, INFER_SHAPE(5, 3)), SHAPE(5, 3, 1, 1));
    assert_shape(infer_mul(F32(4), F32(8, TOKENS(3))), SHAPE(8, TOKENS(3)));
    assert_shape(infer_get_rows(Q8(64, 10), I32(OUTPUTS(3))), SHAPE(64, OUTPUTS(3)));
    assert_shape(infer_sum_rows(F32(KV(9), 2)), SHAPE(1, 2));
    assert_shape(infer_top_k(F32(9, TOKENS(2)), 4), SHAPE(4, TOKENS(2)));
    assert_shape(infer_mul_mat(F16(8, KV(7), 2), F32(8, TOKENS(3), 6, 5)), SHAPE(KV(7), TOKENS(3), 6, 5));
    assert_shape(infer_mul_mat_id(Q8(32, 7, 4), F32(32, 1, TOKENS(3)), I32(2, TOKENS(3))), SHAPE(7, 2, TOKENS(3)));
    assert_shape(infer_flash_attn(F32(8, TOKENS(3), 4), F16(8, KV(9), 2), F16(6, KV(9), 2), NULL, NULL),
                 SHAPE(6, 4, TOKENS(3)));
    assert_shape(infer_permute(F32(2, 3, TOKENS(4), 5), 1, 2, 0, 3), SHAPE(TOKENS(4), 2, 3, 5));
    assert_shape(infer_reshape(F32(12, TOKENS(4)), SHAPE(3, 4, TOKENS(4))), SHAPE(3, 4, TOKENS(4)));
}

START_TEST(views_share_their_base)
{
    infer_tensor *cache = stored(INFER_TYPE_F16, DIMS(8, 10));
    infer_tensor *rows = infer_view(cache, SHAPE(8, 6), NULL, 32);
    infer_tensor *written = infer_set_rows(rows, F32(8, 2), I32(2));
    infer_tensor *view = infer_view(written, SHAPE(2, 2, 3), STRIDES(16), 4);
    ASSERT_OK(infer_graph_status(graph));
    ck_assert_ptr_eq(view->base, cache);
    ck_assert_uint_eq(view->offset, 36);
    ck_assert_uint_eq(infer_tensor_stride(view, 2), 32);
    ck_assert_int_eq(infer_tensor_type(view), INFER_TYPE_F16);
    ck_assert_str_eq(infer_tensor_op(written), "SET_ROWS");
    ck_assert_str_eq(infer_tensor_name(cache), "blk.0.weight");
    ck_assert_ptr_eq(infer_use_buffer(graph, cache->buffer), cache);
}

START_TEST(uses_count_operand_slots)
{
    infer_tensor *x = F32(4);
    infer_tensor *square = infer_mul(x, x);
    infer_tensor *sum = infer_add(square, x);
    ck_assert_uint_eq(x->uses, 3);
    ck_assert_uint_eq(square->uses, 1);
    ck_assert_uint_eq(sum->uses, 0);
}

START_TEST(long_names_are_cut_between_characters)
{
    char name[INFER_MAX_NAME + 8] = {0};
    memset(name, 'a', sizeof name - 1);
    ck_assert_uint_eq(strlen(infer_tensor_name(infer_tensor_set_name(F32(1), name))), INFER_MAX_NAME - 1);
    name[INFER_MAX_NAME - 2] = (char)0xc3;
    name[INFER_MAX_NAME - 1] = (char)0xa9;
    ck_assert_uint_eq(strlen(infer_tensor_name(infer_tensor_set_name(F32(1), name))), INFER_MAX_NAME - 2);
}

/* Variant 0 is the plain graph; each other changes one thing. */
static uint64_t hash_of_variant(int variant)
{
    start_over();
    infer_tensor *x = variant == 1 ? F32(8, TOKENS(2)) : F32(8, 2);
    infer_graph_set_layer(graph, variant == 2);
    infer_tensor *norm = infer_rms_norm(x, variant == 3 ? 1e-6F : 1e-5F);
    infer_tensor_set_name(norm, variant == 4 ? "other" : "norm");
    infer_tensor *view =
        infer_view(variant == 5 ? x : norm, SHAPE(2, 2), STRIDES(variant == 6 ? 16 : 8), variant == 7 ? 4 : 0);
    infer_tensor_set_output(variant == 8 ? norm : view);
    ASSERT_OK(infer_graph_status(graph));
    return graph->hash;
}

START_TEST(the_hash_sees_every_difference)
{
    enum { VARIANTS = 9 };
    uint64_t hashes[VARIANTS];
    for (int i = 0; i < VARIANTS; i++) {
        hashes[i] = hash_of_variant(i);
        ck_assert_uint_eq(hash_of_variant(i), hashes[i]);
        for (int j = 0; j < i; j++)
            ck_assert_uint_ne(hashes[i], hashes[j]);
    }
    uint64_t with_buffer[2];
    for (int i = 0; i < 2; i++) {
        start_over();
        Q8(32);
        with_buffer[i] = graph->hash;
    }
    ck_assert_uint_ne(with_buffer[0], with_buffer[1]);
}

START_TEST(the_first_error_is_kept)
{
    infer_tensor *x = infer_tensor_set_name(F32(48, TOKENS(8)), "hidden");
    infer_tensor *failed = infer_mul_mat(Q8(64, 5), x);
    ck_assert_ptr_null(infer_tensor_set_output(infer_tensor_set_name(infer_scale(failed, 2), "lost")));
    ck_assert_ptr_null(infer_soft_max(x, failed, 1)); /* must not pass for "no mask" */
    ck_assert_ptr_null(infer_top_k(x, 0));
    ck_assert_int_eq(infer_graph_create(NULL), INFER_ERROR_ARGUMENT);
    ck_assert_int_eq(infer_graph_status(graph), INFER_ERROR_ARGUMENT);
    ck_assert_str_eq(infer_last_error(), "MUL_MAT: the rows of weights and x differ in length; weights is "
                                         "'blk.0.weight' q8_0 [64, 5]; x is 'hidden' f32 [48, tokens<=8]");

    infer_context *context = NULL;
    ASSERT_OK(infer_context_create(device, NULL, &context));
    ck_assert_int_eq(infer_context_run(context, graph, NULL), INFER_ERROR_ARGUMENT);
    ck_assert_ptr_nonnull(strstr(infer_last_error(), "MUL_MAT"));
    infer_context_free(context);
}

START_TEST(bad_leaves_are_refused)
{
    REFUSED(infer_input(graph, INFER_TYPE_Q8_0, SHAPE(32)), "put q8_0 data in a buffer");
    REFUSED(infer_input(graph, INFER_TYPE_BF16, SHAPE(32)), "put bf16 data in a buffer");
    REFUSED(infer_input(graph, INFER_TYPE_F32, INFER_SHAPE(0)), "dimension 0");
    REFUSED(infer_input(graph, INFER_TYPE_F32, INFER_SHAPE(4, 0, 2)), "dimension 1");
    REFUSED(infer_input(graph, INFER_TYPE_F32, INFER_SHAPE(4, INT64_MIN)), "not positive");
    REFUSED(F32(FOLLOWING(7, 4)), "unknown length 7");
    REFUSED(infer_use_buffer(graph, NULL), "the buffer is NULL");
    assert_refused(infer_input(graph, (infer_type)5, SHAPE(1)), "type 5", INFER_ERROR_UNSUPPORTED, "no element type 5");
    ck_assert_ptr_null(infer_input(NULL, INFER_TYPE_F32, SHAPE(1)));
    ck_assert_int_eq(infer_graph_status(NULL), INFER_ERROR_ARGUMENT);
}

START_TEST(limits_hold)
{
    ck_assert_ptr_nonnull(F16(INT32_MAX));
    PAST_LIMIT(F16(65536, 32768), "elements");
    PAST_LIMIT(infer_input(graph, INFER_TYPE_F32, INFER_SHAPE(1 << 16, INT64_C(1) << 48)), "elements");
    PAST_LIMIT(F32(32768, 32768), "bytes");
    PAST_LIMIT(infer_mul_mat(F32(1, 65536), F32(1, 65536)), "MUL_MAT: the shape [65536, 65536]");
    PAST_LIMIT(infer_top_k(F32(100), INFER_MAX_TOP_K + 1), "limit of 64");
    PAST_LIMIT(infer_flash_attn(F32(577), F16(577), F16(8), NULL, NULL), "limit of 576");
    PAST_LIMIT(infer_flash_attn(F32(8), F16(8), F16(577), NULL, NULL), "limit of 576");

    infer_tensor *x = F32(1);
    for (int i = 1; i < INFER_MAX_NODES; i++)
        x = infer_transpose(x);
    ck_assert_ptr_nonnull(x);
    PAST_LIMIT(infer_transpose(x), "1048576 nodes");
}

START_TEST(bad_operands_are_refused)
{
    infer_graph *other = NULL;
    ASSERT_OK(infer_graph_create(&other));
    REFUSED(infer_add(F32(4), infer_input(other, INFER_TYPE_F32, SHAPE(4))), "b belongs to another graph");
    ASSERT_OK(infer_graph_status(other));
    infer_graph_free(other);

    REFUSED(infer_add(NULL, F32(4)), "a is NULL");
    REFUSED(infer_add(F32(4), F16(4)), "b must be f32");
    REFUSED(infer_cont(Q8(32)), "x must be f32, f16 or i32");
    REFUSED(infer_mul_mat(I32(4), F32(4)), "weights must be of a weight type");
    REFUSED(infer_get_rows(F32(4, 4), F32(2)), "ids must be i32");
    REFUSED(infer_get_rows(F32(4, 4, 1, 2), I32(2)), "table has more than 3 dimensions");
    REFUSED(infer_rms_norm(infer_transpose(F32(4, 4)), 0), "x must have dense rows");
}

START_TEST(bad_views_are_refused)
{
    REFUSED(infer_reshape(F32(6, 2), SHAPE(5, 2)), "has 10 elements, and x has 12");
    REFUSED(infer_reshape(infer_transpose(F32(6, 2)), SHAPE(12)), "must be dense");
    REFUSED(infer_reshape(F32(6, TOKENS(2)), SHAPE(12)), "dimension of its own");
    REFUSED(infer_reshape(F32(6, TOKENS(2)), SHAPE(TOKENS(2), 6)), "dimension of its own");
    REFUSED(infer_reshape(Q8(32, 2), SHAPE(16, 4)), "whole blocks");

    ck_assert_ptr_nonnull(infer_view(F32(4, 4), SHAPE(2, 4), STRIDES(16), 8));
    REFUSED(infer_view(F32(4, 4), SHAPE(2, 4), STRIDES(16), 12), "reach past the 64 bytes");
    REFUSED(infer_view(F32(4, 4), SHAPE(2, KV(9)), NULL, 0), "reach past");
    REFUSED(infer_view(F32(4, 4), SHAPE(1), NULL, SIZE_MAX - 3), "reach past");
    REFUSED(infer_view(F32(4, 4), SHAPE(1, 5), STRIDES((size_t)1 << 62), 0), "larger than any tensor");
    REFUSED(infer_view(F32(4, 4), SHAPE(1, 32768, 16384), STRIDES(0xfffffffc), 0), "reach past");
    REFUSED(infer_view(F32(4, 4), SHAPE(2), NULL, 2), "offset 2 is no multiple of 4");
    REFUSED(infer_view(F32(4, 4), SHAPE(2, 2), STRIDES(10), 0), "stride 10");
    REFUSED(infer_view(Q8(64, 2), SHAPE(32), NULL, 32), "no multiple of 34");
    REFUSED(infer_view(Q8(64, 2), SHAPE(KV(64)), NULL, 0), "cannot follow a length");

    REFUSED(infer_permute(F32(2), 0, 1, 1, 3), "no permutation");
    REFUSED(infer_permute(F32(2), 0, 1, 2, 64), "no permutation");
    REFUSED(infer_permute(Q8(32, 32), 1, 0, 2, 3), "cannot move");
    REFUSED(infer_transpose(stored(INFER_TYPE_BF16, DIMS(4, 4))), "x must be f32, f16 or i32");
}

static infer_tensor *read_only(void)
{
    static const float data[4];
    infer_buffer *buffer = NULL;
    ASSERT_OK(infer_buffer_wrap(device, "mapped", INFER_TYPE_F32, SHAPE(4), data, &buffer));
    infer_tensor *tensor = infer_use_buffer(graph, buffer);
    infer_buffer_free(buffer);
    return tensor;
}

static infer_tensor *copy_within(size_t to)
{
    infer_tensor *x = F32(8);
    return infer_cpy(infer_view(x, SHAPE(4), NULL, 0), infer_view(x, SHAPE(4), NULL, to * sizeof(float)));
}

START_TEST(bad_writes_are_refused)
{
    ck_assert_ptr_nonnull(copy_within(4));
    REFUSED(copy_within(3), "x and dst overlap");
    REFUSED(infer_cpy(F32(4), F32(2, 2)), "shapes of x and dst differ");
    REFUSED(infer_cpy(F32(32), Q8(32)), "dst must be f32 or f16");
    REFUSED(infer_cpy(F32(2), infer_view(read_only(), SHAPE(2), NULL, 0)), "read-only buffer 'mapped'");
    REFUSED(infer_cpy(F32(4, 2), infer_view(F32(8), SHAPE(4, 2), STRIDES(12), 0)), "elements overlap");
    REFUSED(infer_cpy(F32(1, 2, 2), infer_view(F32(8), SHAPE(1, 2, 2), STRIDES(8, 8), 0)), "elements overlap");

    REFUSED(infer_set_rows(read_only(), F32(4), I32(1)), "read-only");
    REFUSED(infer_set_rows(I32(32, 4), F32(32), I32(1)), "dst must be f32, f16 or q8_0");
    REFUSED(infer_set_rows(F16(4, 9), F32(5, 2), I32(2)), "dimensions 0 and 2");
    REFUSED(infer_set_rows(F16(4, 9), F32(4, TOKENS(2)), I32(2)), "one element for each row");
    infer_tensor *cache = stored(INFER_TYPE_F32, DIMS(4, 9));
    REFUSED(infer_set_rows(cache, infer_view(infer_use_buffer(graph, cache->buffer), SHAPE(4), NULL, 16), I32(1)),
            "overlap in 'blk.0.weight'");
}

START_TEST(bad_row_ops_are_refused)
{
    REFUSED(infer_add(F32(6), F32(4)), "neither operand repeats");
    REFUSED(infer_add(F32(6, 1), F32(1, 6)), "neither operand repeats");
    REFUSED(infer_mul(F32(4, TOKENS(4)), F32(4, 2)), "neither operand repeats");
    REFUSED(infer_mul(F32(4, TOKENS(4)), F32(4, KV(4))), "neither operand repeats");
    REFUSED(infer_div(F32(1), F32(4)), "b does not repeat");
    REFUSED(infer_scale(F32(4), NAN), "the scale is nan");
    REFUSED(infer_unary(F32(4), (infer_activation)5), "no activation 5");
    REFUSED(infer_glu(F32(4), F32(1), INFER_ACTIVATION_SILU), "gate and up differ");
    REFUSED(infer_rms_norm(F32(4), -1), "epsilon is -1");
    REFUSED(infer_soft_max(F32(4), F32(2), 1), "rows of mask and x differ");
    REFUSED(infer_soft_max(F32(4, 3), F16(4, 2), 1), "mask does not repeat");
    REFUSED(infer_top_k(F32(4), 5), "k is 5");
    REFUSED(infer_top_k(F32(KV(4)), 1), "cannot follow a length");
    REFUSED(infer_get_rows(F32(4, 4, 2), I32(2, 3)), "must match dimension 1 of ids");
}

START_TEST(bad_products_are_refused)
{
    REFUSED(infer_mul_mat(F32(KV(4)), F32(4)), "differ in length");
    REFUSED(infer_mul_mat(F32(4, 1, 2), F32(4, 1, 3)), "dimension 2 of weights");
    REFUSED(infer_mul_mat(F32(4, 1, 1, 2), F32(4)), "dimension 3 of weights");
    REFUSED(infer_mul_mat_id(Q8(32, 4, 2), F32(64), I32(1)), "differ in length");
    REFUSED(infer_mul_mat_id(Q8(32, 4, 2), F32(32, 2), I32(4)), "must be 1, or match");
    REFUSED(infer_mul_mat_id(Q8(32, 4, 2), F32(32, 1, 3), I32(2, 4)), "must match dimension 1 of ids");
    REFUSED(infer_mul_mat_id(Q8(32, 4, 2), F32(32), I32(KV(2))), "only the dimension of the tokens");
}

#define ROPE(...) (&(infer_rope_options){.size = sizeof(infer_rope_options), __VA_ARGS__})
#define ATTENTION(...) (&(infer_attention_options){.size = sizeof(infer_attention_options), __VA_ARGS__})

START_TEST(bad_attention_is_refused)
{
    REFUSED(infer_rope(F32(7), I32(1), NULL, NULL), "fixed and even");
    REFUSED(infer_rope(F32(8, 2, 3), I32(2), NULL, NULL), "positions must match");
    REFUSED(infer_rope(F32(8), I32(1), F32(8), NULL), "divisors must have 4 elements");
    REFUSED(infer_rope(F32(8), I32(1), NULL, ROPE(.base = 1, .dims = 10)), "dims is 10");
    REFUSED(infer_rope(F32(8), I32(1), NULL, ROPE(.base = 1, .dims = 3)), "dims is 3");
    REFUSED(infer_rope(F32(8), I32(1), NULL, ROPE(.base = 0)), "base is 0");
    REFUSED(infer_rope(F32(8), I32(1), NULL, ROPE(.base = 1, .magnitude = INFINITY)), "must be finite");
    REFUSED(infer_rope(F32(8), I32(1), NULL, ROPE(.base = 1, .pairing = (infer_rope_pairing)2)), "no pairing 2");
    REFUSED(infer_rope(F32(8), I32(1), NULL, &(infer_rope_options){0}), "_INIT macro");

    REFUSED(infer_flash_attn(F32(8), F32(8), F16(8), NULL, NULL), "k must be f16");
    REFUSED(infer_flash_attn(F32(32), Q8(32), F16(32), NULL, NULL), "the types of k and v differ");
    REFUSED(infer_flash_attn(F32(32), Q8(32), infer_view(Q8(64), INFER_SHAPE(32), NULL, 34), NULL, NULL),
            "begin where their buffers do");
    REFUSED(infer_flash_attn(F32(8), F16(4), F16(8), NULL, NULL), "head sizes");
    REFUSED(infer_flash_attn(F32(8), F16(8, KV(4)), F16(8, 4), NULL, NULL), "k and v must match");
    REFUSED(infer_flash_attn(F32(8, 1, 3), F16(8, 1, 2), F16(8, 1, 2), NULL, NULL), "must divide");
    REFUSED(infer_flash_attn(F32(8, 1, TOKENS(2)), F16(8), F16(8), NULL, NULL), "only dimension 1");
    REFUSED(infer_flash_attn(F32(8, 2), F16(8, 4), F16(8, 4), F16(4), NULL), "a row for each query");
    REFUSED(infer_flash_attn(F32(8), F16(8), F16(8), NULL, ATTENTION(.window = 4)), "needs `causal`");
    REFUSED(infer_flash_attn(F32(8), F16(8), F16(8), NULL, ATTENTION(.scale = NAN)), "the scale is");
}

Suite *test_suite(void)
{
    const TTest *const tests[] = {
        types_have_names_and_sizes,
        results_have_the_documented_shapes,
        views_share_their_base,
        uses_count_operand_slots,
        long_names_are_cut_between_characters,
        the_hash_sees_every_difference,
        the_first_error_is_kept,
        bad_leaves_are_refused,
        limits_hold,
        bad_operands_are_refused,
        bad_views_are_refused,
        bad_writes_are_refused,
        bad_row_ops_are_refused,
        bad_products_are_refused,
        bad_attention_is_refused,
    };
    Suite *suite = suite_create("graph");
    TCase *tcase = add_case(suite, "builders");
    tcase_add_checked_fixture(tcase, setup, teardown);
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        tcase_add_test(tcase, tests[i]);
    return suite;
}
