/* Both timing methods on a real driver, also with the faults that other drivers are known for. The
 * faults are injected by standing between libinfer and the Vulkan loader. */
#include "base/util.h"
#include "tests/support/scene.h"
#include "tests/support/vulkan_loader.h"
#include "vulkan/clock_fit.h"

#include <stdlib.h>
#include <string.h>

enum fault { NO_FAULT, WRAPS, OTHER_EPOCH, NO_BITS, ZEROS, LOST };

enum { NARROW_BITS = 36, RUNS = 6 };

static enum fault fault;

/* With CK_FORK=no, a test would inherit the last one's. */
static void clear_fault(void)
{
    fault = NO_FAULT;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void vkGetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice device, uint32_t *count,
                                              VkQueueFamilyProperties *families)
{
    NEXT(vkGetPhysicalDeviceQueueFamilyProperties)(device, count, families);
    for (uint32_t i = 0; families && i < *count && (fault == WRAPS || fault == NO_BITS); i++)
        families[i].timestampValidBits = fault == WRAPS ? NARROW_BITS : 0;
}

VkResult vkGetQueryPoolResults(VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count, size_t size,
                               void *data, VkDeviceSize stride, VkQueryResultFlags flags)
{
    VkResult result = NEXT(vkGetQueryPoolResults)(device, pool, first, count, size, data, stride, flags);
    uint64_t *times = data;
    uint64_t middle = times[0] + (times[count - 1] - times[0]) / 2 + 1;
    for (uint32_t i = 0; i < count; i++) {
        if (fault == WRAPS)
            times[i] = (times[i] - middle) & ((UINT64_C(1) << NARROW_BITS) - 1);
        else if (fault == OTHER_EPOCH)
            times[i] += UINT64_C(11850000000);
        else if (fault == ZEROS)
            times[i] = 0;
    }
    return result;
}

VkResult vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits, VkFence fence)
{
    return fault == LOST ? VK_ERROR_DEVICE_LOST : NEXT(vkQueueSubmit)(queue, count, submits, fence);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* A heavy matmul, and then an op on four of its results. */
static struct scene *heavy_then_trivial(infer_device *device, const char *timing, const char *budget)
{
    infer_device_info info = INFER_DEVICE_INFO_INIT;
    ASSERT_OK(infer_device_get_info(device, &info));
    setenv("INFER_TIMING", timing, true);
    setenv("INFER_TRACE_BUDGET", budget, true);
    struct scene *scene = scene_create(device, "on", 1, 1);
    infer_tensor *weights = scene_buffer(scene, INFER_TYPE_Q8_0, DIMS(2048, info.software ? 1024 : 65536));
    infer_tensor *product = infer_mul_mat(weights, scene_input(scene, DIMS(2048, 8), 1));
    scene_output(scene, infer_scale(infer_view(product, INFER_SHAPE(4), NULL, 0), 2));
    scene->run.phase = INFER_PHASE_WARMUP;
    scene_run(scene);
    scene->run.phase = INFER_PHASE_DECODE;
    for (int i = 0; i < RUNS; i++)
        scene_run(scene);
    return scene;
}

static infer_stats_row row_of(const struct scene *scene, infer_phase phase, const char *name)
{
    size_t count;
    ASSERT_OK(infer_stats_count_rows(scene->context, phase, INFER_STATS_BY_OP, &count));
    for (size_t i = 0; i < count; i++) {
        infer_stats_row row = INFER_STATS_ROW_INIT;
        ASSERT_OK(infer_stats_get_row(scene->context, phase, INFER_STATS_BY_OP, i, &row));
        if (strcmp(row.name, name) == 0)
            return row;
    }
    ck_abort_msg("there is no row %s", name);
}

static infer_timing timing_of(const struct scene *scene)
{
    infer_context_info info = INFER_CONTEXT_INFO_INIT;
    ASSERT_OK(infer_context_get_info(scene->context, &info));
    return info.timing;
}

/* These are orders of magnitude, and inequalities that hold at any speed. */
static void assert_times_are_true(const struct scene *scene)
{
    infer_stats_phase phase = INFER_STATS_PHASE_INIT;
    ASSERT_OK(infer_stats_get_phase(scene->context, INFER_PHASE_DECODE, &phase));
    ck_assert_uint_eq(phase.timed_runs, RUNS);
    ck_assert_uint_eq(phase.unattributed_ns, 0);
    ck_assert_uint_eq(phase.compute_ns + phase.idle_ns, phase.span_ns);
    ck_assert_uint_le(phase.span_ns, phase.submit_to_fence_ns + phase.submit_to_fence_ns / 100);
    ck_assert_uint_gt(row_of(scene, INFER_PHASE_DECODE, "MUL_MAT").p50_ns,
                      5 * row_of(scene, INFER_PHASE_DECODE, "SCALE").p50_ns);
}

static const struct {
    const char *timing;
    enum fault fault;
} usable[] = {
    {"clock", NO_FAULT}, {"query", NO_FAULT}, {"query", WRAPS}, {"query", OTHER_EPOCH}, {"clock", OTHER_EPOCH},
};

START_TEST(the_heavy_step_is_billed)
{
    fault = usable[_i].fault;
    infer_device *device = open_device(INFER_BACKEND_VULKAN);
    struct scene *scene = heavy_then_trivial(device, usable[_i].timing, "100");
    if (strcmp(infer_timing_name(timing_of(scene)), usable[_i].timing) != 0)
        report_skip("the_heavy_step_is_billed, by the clock", "the device has no usable clock now");
    assert_times_are_true(scene);
    scene_free(scene);
    close_device(device);
}
END_TEST

START_TEST(uploads_share_their_time_by_bytes)
{
    setenv("INFER_TIMING", "clock", true);
    setenv("INFER_TRACE_BUDGET", "100", true);
    infer_device *device = open_device(INFER_BACKEND_VULKAN);
    struct scene *scene = scene_create(device, "on", 1, 1);
    infer_tensor *large = scene_input(scene, DIMS(4096, 3), 1);
    scene_output(scene, infer_add(large, scene_input(scene, DIMS(4096), 1)));
    scene->run.phase = INFER_PHASE_DECODE;
    for (int i = 0; i < RUNS; i++)
        scene_run(scene);

    infer_stats_row rows[2] = {INFER_STATS_ROW_INIT, INFER_STATS_ROW_INIT};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        ASSERT_OK(infer_stats_get_row(scene->context, INFER_PHASE_DECODE, INFER_STATS_BY_NODE, i, &rows[i]));
        ck_assert_str_eq(rows[i].name, "UPLOAD");
        ck_assert(rows[i].timed == RUNS && rows[i].total_ns > 0 && rows[i].approximate);
    }
    ck_assert_double_eq_tol((double)rows[0].total_ns, 3.0 * (double)rows[1].total_ns, 3 * RUNS); /* for rounding */
    ck_assert_uint_eq(row_of(scene, INFER_PHASE_DECODE, "DOWNLOAD").timed, RUNS);
    scene_free(scene);
    close_device(device);
}
END_TEST

START_TEST(a_broken_timer_gives_counts_and_no_times)
{
    fault = _i ? ZEROS : NO_BITS;
    infer_device *device = open_device(INFER_BACKEND_VULKAN);
    struct scene *scene = heavy_then_trivial(device, "auto", "100");
    ck_assert_int_eq(timing_of(scene), _i ? INFER_TIMING_QUERY : INFER_TIMING_OFF);
    infer_stats_row row = row_of(scene, INFER_PHASE_DECODE, "MUL_MAT");
    ck_assert_uint_eq(row.count, RUNS);
    ck_assert_uint_eq(row.timed, 0);
    ck_assert_uint_eq(row.total_ns, INFER_STATS_UNKNOWN);
    scene_free(scene);
    close_device(device);
}
END_TEST

START_TEST(a_lost_device_fails_the_run)
{
    infer_device *device = open_device(INFER_BACKEND_VULKAN);
    struct scene *scene = heavy_then_trivial(device, "auto", "100");
    fault = LOST;
    ck_assert_int_eq(infer_context_run(scene->context, scene->graph, &scene->run), INFER_ERROR_DEVICE);
    ck_assert_ptr_nonnull(strstr(infer_last_error(), "the device was lost"));
    ck_assert_uint_eq(row_of(scene, INFER_PHASE_DECODE, "MUL_MAT").count, RUNS);
    assert_times_are_true(scene);
    scene_free(scene);
    close_device(device);
}
END_TEST

START_TEST(a_small_budget_times_only_a_plans_first_run)
{
    infer_device *device = open_device(INFER_BACKEND_VULKAN);
    struct scene *scene = heavy_then_trivial(device, "query", "0.0000001");
    ck_assert_uint_eq(row_of(scene, INFER_PHASE_WARMUP, "MUL_MAT").timed, 1);
    ck_assert_uint_eq(row_of(scene, INFER_PHASE_DECODE, "MUL_MAT").timed, 0);
    infer_stats_phase phase = INFER_STATS_PHASE_INIT;
    ASSERT_OK(infer_stats_get_phase(scene->context, INFER_PHASE_DECODE, &phase));
    ck_assert_uint_eq(phase.runs, RUNS);
    ck_assert(phase.span_ns > 0 && phase.span_ns != INFER_STATS_UNKNOWN);
    scene_free(scene);
    close_device(device);
}
END_TEST

enum { ROUNDS = 4, PER_ROUND = 8 };

/* A 100 MHz clock, read every 4 us in rounds that are 3 ms apart. */
static void make_samples(struct clock_sample *samples)
{
    for (size_t i = 0; i < (size_t)ROUNDS * PER_ROUND; i++) {
        uint64_t ns = i / PER_ROUND * 3000000 + i % PER_ROUND * 4000;
        samples[i] = (struct clock_sample){777 + (ns + 1500) / 10, (double)ns, (double)ns + 4000};
    }
}

START_TEST(the_fit_finds_the_unit_and_rejects_a_bad_clock)
{
    struct clock_sample samples[ROUNDS * PER_ROUND];
    double unit = 0;
    make_samples(samples);
    samples[0].before_ns -= 5e8; /* a pipeline compiled on first use */
    ck_assert_ptr_null(clock_fit_samples(samples, ROUNDS, PER_ROUND, &unit));
    ck_assert_double_eq_tol(unit, 10, 0.001);

    samples[PER_ROUND].ticks += 50000;
    ck_assert_ptr_nonnull(strstr(clock_fit_samples(samples, ROUNDS, PER_ROUND, &unit), "keep pace"));
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        samples[i].ticks = 5;
    ck_assert_ptr_nonnull(strstr(clock_fit_samples(samples, ROUNDS, PER_ROUND, &unit), "does not advance"));
    make_samples(samples);
    for (size_t i = 0; i < PER_ROUND; i++)
        samples[i].after_ns += 1e6;
    ck_assert_ptr_nonnull(strstr(clock_fit_samples(samples, ROUNDS, PER_ROUND, &unit), "too busy"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("timing");
    tcase_add_test(add_case(suite, "fit"), the_fit_finds_the_unit_and_rejects_a_bad_clock);
    if (vulkan_or_skip("vulkan.timing")) {
        TCase *tcase = add_case(suite, "vulkan.timing");
        tcase_set_tags(tcase, "vulkan");
        tcase_add_checked_fixture(tcase, clear_fault, NULL);
        tcase_add_test(tcase, uploads_share_their_time_by_bytes);
        tcase_add_loop_test(tcase, the_heavy_step_is_billed, 0, COUNT_OF(usable));
        tcase_add_loop_test(tcase, a_broken_timer_gives_counts_and_no_times, 0, 2);
        tcase_add_test(tcase, a_lost_device_fails_the_run);
        tcase_add_test(tcase, a_small_budget_times_only_a_plans_first_run);
    }
    return suite;
}
