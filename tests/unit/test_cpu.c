/* What only the CPU backend has: its thread pool, its choice of instructions, and its f16 conversions. */
#include "base/util.h"
#include "cpu/pool.h"
#include "cpu/vector.h"
#include "tests/support/backends.h"
#include "tests/support/data.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_ITEMS = 300 };

/* Plain ints, so that ThreadSanitizer sees any missing ordering between loops. */
static void count_visits(const void *context, int64_t begin, int64_t end)
{
    int *visits = *(int *const *)context;
    for (int64_t i = begin; i < end; i++)
        visits[i]++;
}

START_TEST(every_item_runs_once)
{
    const uint32_t threads[] = {1, 2, 5, 64};
    struct pool *pool = NULL;
    ASSERT_OK(pool_create(threads[_i], &pool));
    struct rng rng = {_i};
    int *visits = test_alloc(MAX_ITEMS, sizeof *visits);
    for (int round = 0; round < 3000; round++) {
        int64_t count = rng_below(&rng, MAX_ITEMS);
        pool_run(pool, count, 1 + rng_below(&rng, 40), count_visits, &visits);
        for (int64_t i = 0; i < MAX_ITEMS; i++)
            if (visits[i] != (i < count))
                ck_abort_msg("round %d: item %d of %d ran %d times", round, (int)i, (int)count, visits[i]);
        memset(visits, 0, MAX_ITEMS * sizeof *visits);
        if (round % 100 == 0)
            usleep(2000); /* lets the workers fall asleep */
    }
    free(visits);
    pool_free(pool);
}

struct meeting {
    pthread_barrier_t barrier;
    pthread_t caller;
    bool finished[4];
};

static void meet(const void *context, int64_t begin, int64_t end)
{
    struct meeting *meeting = *(struct meeting *const *)context;
    pthread_barrier_wait(&meeting->barrier);
    if (!pthread_equal(pthread_self(), meeting->caller))
        usleep(5000); /* so that the caller has to sleep too */
    meeting->finished[begin] = end == begin + 1;
}

/* It would hang if a sleeping thread missed its wake-up. */
START_TEST(sleepers_wake_and_work_at_once)
{
    struct meeting *meeting = test_alloc(1, sizeof *meeting);
    const int threads = COUNT_OF(meeting->finished);
    struct pool *pool = NULL;
    ASSERT_OK(pool_create(threads, &pool));
    meeting->caller = pthread_self();
    pthread_barrier_init(&meeting->barrier, NULL, threads);
    for (int round = 0; round < 10; round++) {
        memset(meeting->finished, 0, sizeof meeting->finished);
        pool_run(pool, threads, 1, meet, &meeting);
        for (int i = 0; i < threads; i++)
            ck_assert(meeting->finished[i]);
        usleep(5000);
    }
    pool_free(pool);
    pthread_barrier_destroy(&meeting->barrier);
    free(meeting);
}

START_TEST(too_many_threads_are_refused)
{
    infer_device *device = open_device(INFER_BACKEND_CPU);
    infer_context_options options = INFER_CONTEXT_OPTIONS_INIT;
    infer_context *context = NULL;
    options.threads = POOL_MAX_THREADS + 1;
    ck_assert_int_eq(infer_context_create(device, &options, &context), INFER_ERROR_LIMIT);
    ck_assert_ptr_nonnull(strstr(infer_last_error(), "1025 threads"));
    close_device(device);
}

START_TEST(the_feature_says_what_is_used)
{
    setenv("INFER_CPU_DISABLE", _i ? "avx2" : "", true);
    infer_device *device = open_device(INFER_BACKEND_CPU);
    infer_feature_info feature = INFER_FEATURE_INFO_INIT;
    ASSERT_OK(infer_device_get_feature(device, 0, &feature));
    ck_assert_str_eq(feature.name, "avx2");
    ck_assert_int_eq(feature.in_use, !_i && vector_avx2());
    ck_assert_int_eq(strstr(feature.detail, "INFER_CPU_DISABLE") != NULL, _i);
    close_device(device);
}

static void assert_encodes(const struct vector_ops *vector, float value)
{
    float values[9]; /* a whole vector, and one element left over */
    uint16_t halves[COUNT_OF(values)];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = value;
    vector->encode_f16(values, halves, COUNT_OF(values));
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (isnan(value) ? !isnan(half_value(halves[i])) : halves[i] != half_bits(value))
            ck_abort_msg("%a became %#x, not %#x", value, halves[i], half_bits(value));
}

START_TEST(every_half_converts_both_ways)
{
    const struct vector_ops *vector = _i ? vector_avx2() : &vector_portable;
    static uint16_t halves[UINT16_MAX + 1];
    static float values[UINT16_MAX + 1];
    for (size_t i = 0; i < COUNT_OF(halves); i++)
        halves[i] = (uint16_t)i;
    vector->rows[INFER_TYPE_F16].decode(halves, values, COUNT_OF(halves));
    for (size_t i = 0; i < COUNT_OF(halves); i++) {
        float expected = half_value(halves[i]);
        if (isnan(expected) ? !isnan(values[i]) : values[i] != expected)
            ck_abort_msg("%#zx became %a, not %a", i, values[i], expected);
        float tie = (expected + half_value((uint16_t)(i + 1))) / 2;
        const float near[] = {expected, tie, nextafterf(tie, 0), nextafterf(tie, tie * 2)};
        for (size_t n = 0; n < COUNT_OF(near); n++)
            assert_encodes(vector, near[n]);
    }
    const float extremes[] = {65519.996F, 65520, -1e30F, 1e-30F};
    for (size_t n = 0; n < COUNT_OF(extremes); n++)
        assert_encodes(vector, extremes[n]);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("cpu backend");
    TCase *pool = add_case(suite, "pool");
    tcase_add_loop_test(pool, every_item_runs_once, 0, 4);
    tcase_add_test(pool, sleepers_wake_and_work_at_once);
    tcase_add_test(pool, too_many_threads_are_refused);
    TCase *vector = add_case(suite, "vector");
    tcase_add_loop_test(vector, the_feature_says_what_is_used, 0, 2);
    tcase_add_loop_test(vector, every_half_converts_both_ways, 0, vector_avx2() ? 2 : 1);
    if (!vector_avx2())
        report_skip("the AVX2 inner loops", "this processor lacks them");
    return suite;
}
