/* Buffers keep what is written to them, however a backend stores it. */
#include "base/util.h"
#include "graph/code_books.h"
#include "tests/support/backends.h"
#include "tests/support/data.h"
#include "tracepoints/base/support.h"

#include <stdlib.h>
#include <string.h>

static void assert_holds(const infer_buffer *buffer, const char *expected, size_t offset, size_t size)
{
    char *got = test_alloc(size, 1);
    memset(got, 0x55, size);
    ASSERT_OK(infer_buffer_read(buffer, offset, got, size));
    ck_assert_msg(memcmp(got, expected + offset, size) == 0, "%zu bytes at %zu differ from those written", size,
                  offset);
    free(got);
}

START_TEST(round_trip_in_parts)
{
    infer_type type = _i < WEIGHT_TYPE_COUNT ? weight_types[_i] : INFER_TYPE_I32;
    const int64_t blocks = INT64_C(7) * 11 * 3;
    size_t unit = block_bytes(type);
    ck_assert_uint_eq(infer_type_bytes(type, blocks * block_elements(type)), blocks * unit);
    infer_buffer *buffer = NULL;
    ASSERT_OK(infer_buffer_create(test_device(), "parts", type, INFER_SHAPE(7 * block_elements(type), 11, 3), &buffer));
    char *mirror = test_alloc(blocks, unit);
    assert_holds(buffer, mirror, 0, blocks * unit);

    struct rng rng = {_i};
    for (int round = 0; round < 20; round++) {
        int64_t first = rng_below(&rng, blocks);
        int64_t count = 1 + rng_below(&rng, round % 2 ? blocks - first : 1);
        random_elements(&rng, type, mirror + first * unit, count * block_elements(type));
        ASSERT_OK(infer_buffer_write(buffer, first * unit, mirror + first * unit, count * unit));
        first = rng_below(&rng, blocks);
        assert_holds(buffer, mirror, first * unit, (1 + rng_below(&rng, blocks - first)) * unit);
    }
    assert_holds(buffer, mirror, 0, blocks * unit);
    free(mirror);
    infer_buffer_free(buffer);
}

/* Larger than a staging buffer, in blocks that do not divide one. */
START_TEST(round_trip_large)
{
    const size_t size = infer_type_bytes(INFER_TYPE_Q6_K, INT64_C(4096) * 21001);
    infer_buffer *buffer = NULL;
    ASSERT_OK(infer_buffer_create(test_device(), "large", INFER_TYPE_Q6_K, INFER_SHAPE(4096, 21001), &buffer));
    uint64_t *data = test_alloc(size, 1);
    struct rng rng = {1};
    for (size_t i = 0; i < size / sizeof *data; i++)
        data[i] = rng_next(&rng);
    ASSERT_OK(infer_buffer_write(buffer, 0, data, size));
    assert_holds(buffer, (const char *)data, 0, size);
    free(data);
    infer_buffer_free(buffer);
}

START_TEST(reused_memory_is_zeroed)
{
    enum { COUNT = 5000 };
    static char zeros[COUNT * sizeof(float)];
    static char ones[sizeof zeros];
    memset(ones, 0xff, sizeof ones);
    infer_buffer *neighbour = NULL; /* keeps a backend from giving the memory back to the system */
    ASSERT_OK(infer_buffer_create(test_device(), "neighbour", INFER_TYPE_F32, INFER_SHAPE(1), &neighbour));
    for (int round = 0; round < 3; round++) {
        infer_buffer *buffer = NULL;
        ASSERT_OK(infer_buffer_create(test_device(), "reused", INFER_TYPE_F32, INFER_SHAPE(COUNT), &buffer));
        assert_holds(buffer, zeros, 0, sizeof zeros);
        ASSERT_OK(infer_buffer_write(buffer, 0, ones, sizeof ones));
        infer_buffer_free(buffer);
    }
    infer_buffer_free(neighbour);
}

START_TEST(bad_ranges_are_refused)
{
    static const struct {
        size_t offset, size;
    } ranges[] = {{0, 35}, {1, 34}, {34, 68}, {102, 34}, {SIZE_MAX / 34 * 34, 68}};
    char data[68];
    const char zeros[sizeof data] = {0};
    memset(data, 1, sizeof data);
    infer_buffer *buffer = NULL;
    ASSERT_OK(infer_buffer_create(test_device(), "two blocks", INFER_TYPE_Q8_0, INFER_SHAPE(64), &buffer));
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        ck_assert_int_eq(infer_buffer_write(buffer, ranges[i].offset, data, ranges[i].size), INFER_ERROR_ARGUMENT);
        ck_assert_ptr_nonnull(strstr(infer_last_error(), "two blocks"));
        ck_assert_int_eq(infer_buffer_read(buffer, ranges[i].offset, data, ranges[i].size), INFER_ERROR_ARGUMENT);
    }
    assert_holds(buffer, zeros, 0, sizeof zeros);
    infer_buffer_free(buffer);
}

/* The tests' own decoders share the books. The hash was taken of ggml's tables. */
START_TEST(the_code_books_are_those_of_the_format)
{
    uint64_t hash = 0;
    for (infer_type type = INFER_TYPE_IQ2_XXS; type <= INFER_TYPE_IQ2_S; type++)
        for (size_t i = 0; i < code_book_of(type).size; i++)
            hash = hash_mix(hash, code_book_of(type).magnitudes[i]);
    ck_assert_uint_eq(hash, 0x6d172cf8dfba156d);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_in_one_process("buffers");
    add_on_each_backend(suite, "round_trip", round_trip_in_parts, WEIGHT_TYPE_COUNT + 1);
    add_on_each_backend(suite, "round_trip_large", round_trip_large, 1);
    add_on_each_backend(suite, "zeroed", reused_memory_is_zeroed, 1);
    add_on_each_backend(suite, "bad_ranges", bad_ranges_are_refused, 1);
    tcase_add_test(add_case(suite, "code_books"), the_code_books_are_those_of_the_format);
    return suite;
}
