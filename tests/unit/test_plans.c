/* Plans: barriers, scratch memory, segments, the cache, and the errors of a run. */
#include "base/util.h"
#include "runtime/context.h"
#include "tests/support/model_files.h"
#include "tests/support/scene.h"

#include <stdlib.h>
#include <string.h>

static const struct plan *plan_of(const struct scene *scene)
{
    return scene->context->latest->plan;
}

static uint32_t group_of(const struct scene *scene, const infer_tensor *node)
{
    const struct plan *plan = plan_of(scene);
    for (size_t i = 0; i < plan->step_count; i++)
        if (plan->steps[i].kind == STEP_COMPUTE && plan->steps[i].members[0]->index == node->index)
            return plan->steps[i].group;
    ck_abort_msg("node %u has no step", node->index);
}

static infer_context_info info_of(const infer_context *context)
{
    infer_context_info info = INFER_CONTEXT_INFO_INIT;
    ASSERT_OK(infer_context_get_info(context, &info));
    return info;
}

static infer_device *vulkan;

static void open_vulkan(void)
{
    vulkan = open_device(INFER_BACKEND_VULKAN);
}

static void close_vulkan(void)
{
    close_device(vulkan);
}

START_TEST(barriers_stand_only_at_conflicts)
{
    struct scene *scene = scene_create(vulkan, "off", 1, 1);
    infer_buffer *buffer;
    ASSERT_OK(infer_buffer_create(vulkan, "cache", INFER_TYPE_F32, INFER_SHAPE(64), &buffer));
    infer_tensor *x = scene_input(scene, DIMS(64), 1);
    infer_tensor *a = infer_scale(x, 2);
    infer_tensor *b = infer_scale(x, 3);
    infer_tensor *sum = infer_add(a, b);
    infer_tensor *before = infer_add(a, infer_use_buffer(scene->graph, buffer));
    infer_tensor *write = infer_cpy(x, infer_use_buffer(scene->graph, buffer));
    infer_tensor *after = infer_scale(infer_use_buffer(scene->graph, buffer), 2);
    scene_output(scene, before);
    scene_output(scene, after);
    scene_run(scene);

    uint32_t first = group_of(scene, a);
    ck_assert_uint_eq(group_of(scene, b), first);
    ck_assert_uint_eq(group_of(scene, sum), first + 1);
    ck_assert_uint_eq(group_of(scene, before), first + 1);
    ck_assert_uint_eq(group_of(scene, write), first + 2);
    ck_assert_uint_eq(group_of(scene, after), first + 3);
    size_t count;
    float *old = scene_read(scene, before, &count);
    float *new = scene_read(scene, after, &count);
    assert_close("2x, before and after the write", old, new, count, count, TOLERANCE_EXACT);
    free(old);
    free(new);
    infer_buffer_free(buffer);
    scene_free(scene);
}
END_TEST

/* Out to the CPU and back, with a transfer each way. */
START_TEST(a_split_graph_runs_in_segments)
{
    infer_device *cpu = open_device(INFER_BACKEND_CPU);
    struct scene *scenes[2] = {scene_create(vulkan, "on", 2, 3), scene_create(cpu, "on", 2, 3)};
    for (int i = 0; i < 2; i++) {
        struct scene *scene = scenes[i];
        infer_tensor *x = scene_input(scene, DIMS(64, TOKENS(4)), 1);
        for (int layer = 0; layer < 3; layer++) {
            scene->device = i == 0 && layer != 1 ? vulkan : cpu;
            x = infer_unary(infer_mul_mat(scene_buffer(scene, INFER_TYPE_Q4_0, DIMS(64, 64)), x),
                            INFER_ACTIVATION_GELU);
        }
        scene_output(scene, x);
        scene_run(scene);
    }
    const struct plan *plan = plan_of(scenes[0]);
    ck_assert_uint_eq(plan->segment_count, 3);
    ck_assert_int_eq(plan->segments[1].side, SIDE_HOST);
    ck_assert_uint_eq(plan->segments[1].step_count, 2);
    ck_assert_int_eq(plan->steps[plan->segments[1].first_step - 1].kind, STEP_DOWNLOAD);
    ck_assert_int_eq(plan->steps[plan->segments[2].first_step].kind, STEP_UPLOAD);
    assert_same_outputs("split", scenes[0], scenes[1], TOLERANCE_F32);
    scene_free(scenes[0]);
    scene_free(scenes[1]);
    infer_device_close(cpu);
}
END_TEST

START_TEST(buffers_must_be_within_reach)
{
    infer_device *cpu = open_device(INFER_BACKEND_CPU);
    struct scene *scene = scene_create(cpu, "on", 1, 1);
    scene->device = vulkan;
    infer_scale(scene_buffer(scene, INFER_TYPE_F32, DIMS(4)), 2);
    ASSERT_FAILS(infer_context_prepare(scene->context, scene->graph), INFER_ERROR_ARGUMENT, "another device");
    scene_free(scene);

    scene = scene_create(vulkan, "on", 1, 1);
    infer_tensor *there = scene_buffer(scene, INFER_TYPE_F32, DIMS(4));
    scene->device = cpu;
    infer_add(there, scene_buffer(scene, INFER_TYPE_F32, DIMS(4)));
    ASSERT_FAILS(infer_context_prepare(scene->context, scene->graph), INFER_ERROR_ARGUMENT, "two backends");
    scene_free(scene);
    infer_device_close(cpu);
}
END_TEST

START_TEST(a_graph_that_does_not_fit_leaves_the_context_usable)
{
    infer_device_options options = INFER_DEVICE_OPTIONS_INIT;
    options.backend = INFER_BACKEND_VULKAN;
    options.memory_limit = 1 << 20;
    infer_device *small;
    ASSERT_OK(infer_device_open(&options, &small));
    struct scene *scene = scene_create(small, "on", 1, 1);
    scene_output(scene, infer_scale(scene_input(scene, DIMS(64), 1), 2));
    scene_run(scene);
    infer_graph *large;
    ASSERT_OK(infer_graph_create(&large));
    infer_scale(infer_input(large, INFER_TYPE_F32, INFER_SHAPE(1 << 20)), 2);
    ASSERT_FAILS(infer_context_prepare(scene->context, large), INFER_ERROR_MEMORY, "out of device memory");
    scene_run(scene);
    infer_graph_free(large);
    scene_free(scene);
    infer_device_close(small);
}
END_TEST

START_TEST(a_long_chain_reuses_memory)
{
    enum { LINKS = 5000, WIDTH = 1024 };
    struct scene *scene = scene_create(test_device(), "on", 1, 1);
    infer_tensor *x = scene_input(scene, DIMS(WIDTH), 1);
    for (int i = 0; i < LINKS; i++)
        x = infer_scale(x, -1);
    scene_output(scene, x);
    scene_run(scene);
    size_t count;
    float *values = scene_read(scene, x, &count);
    assert_close("an even number of negations", values, scene->inputs[0].data, count, count, TOLERANCE_EXACT);
    ck_assert_uint_le(info_of(scene->context).scratch_bytes, 4 * sizeof(float) * WIDTH);
    ck_assert_uint_eq(plan_of(scene)->submit_count, test_backend() == INFER_BACKEND_VULKAN ? 3 : 1);
    free(values);
    scene_free(scene);
}
END_TEST

/* Builds x * factor anew, runs it, and checks it. */
static void run_scaling(infer_context *context, int64_t width, float factor)
{
    infer_graph *graph;
    ASSERT_OK(infer_graph_create(&graph));
    infer_tensor *x = infer_input(graph, INFER_TYPE_F32, INFER_SHAPE(width));
    infer_tensor *y = infer_tensor_set_output(infer_scale(x, factor));
    float *values = test_alloc((size_t)width, sizeof *values);
    values[width - 1] = 3;
    infer_run_options run = INFER_RUN_OPTIONS_INIT;
    run.inputs = &(infer_binding){x, values, (size_t)width * sizeof *values};
    run.input_count = 1;
    ASSERT_OK(infer_context_run(context, graph, &run));
    const void *result;
    ASSERT_OK(infer_context_map(context, y, &result));
    ck_assert_float_eq(((const float *)result)[width - 1], 3 * factor);
    free(values);
    infer_graph_free(graph);
}

START_TEST(the_cache_keeps_the_plans_in_use)
{
    infer_context_options options = INFER_CONTEXT_OPTIONS_INIT;
    options.plan_capacity = 2;
    infer_context *context;
    ASSERT_OK(infer_context_create(test_device(), &options, &context));
    /* The wide graph moves the arenas under the first plan. */
    static const struct {
        int64_t width;
        float factor;
        uint64_t built;
    } runs[] = {{8, 2, 1}, {8, 2, 1}, {2000000, 2, 2}, {8, 2, 2}, {8, 5, 3}, {8, 2, 3}, {2000000, 2, 4}};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        run_scaling(context, runs[i].width, runs[i].factor);
        ck_assert_uint_eq(info_of(context).plans_built, runs[i].built);
    }
    ck_assert_uint_eq(info_of(context).runs, COUNT_OF(runs));
    infer_context_free(context);
}
END_TEST

static bool try_to_run_again(void *user, infer_context *context, const infer_tensor *node)
{
    (void)node;
    const struct scene *scene = user;
    ASSERT_FAILS(infer_context_prepare(context, scene->graph), INFER_ERROR_ARGUMENT, "middle of a run");
    return false;
}

START_TEST(bad_runs_name_their_cause)
{
    struct scene *scene = scene_create(test_device(), "on", 1, 2);
    infer_context *context = scene->context;
    ASSERT_FAILS(infer_context_run(context, scene->graph, NULL), INFER_ERROR_ARGUMENT, "empty");
    infer_tensor *x = infer_tensor_set_name(scene_input(scene, DIMS(4, TOKENS(3)), 1), "x");
    ASSERT_FAILS(infer_context_run(context, scene->graph, NULL), INFER_ERROR_ARGUMENT, "no ops");
    infer_tensor *middle = infer_scale(x, 2);
    infer_tensor *y = scene_output(scene, infer_scale(middle, 2));
    float values[8];
    ASSERT_FAILS(infer_context_read(context, y, values, sizeof values), INFER_ERROR_ARGUMENT, "no finished run");

    infer_run_options run = scene->run;
    run.tokens = 4;
    ASSERT_FAILS(infer_context_run(context, scene->graph, &run), INFER_ERROR_LIMIT, "from 1 to 3");
    run.tokens = 3;
    ASSERT_FAILS(infer_context_run(context, scene->graph, &run), INFER_ERROR_ARGUMENT, "'x' has 48 bytes");
    run = scene->run;
    run.input_count = 0;
    ASSERT_FAILS(infer_context_run(context, scene->graph, &run), INFER_ERROR_ARGUMENT, "no data for input 'x'");
    run.size = 0;
    ASSERT_FAILS(infer_context_run(context, scene->graph, &run), INFER_ERROR_ARGUMENT, "_INIT");
    run = scene->run;
    run.eval_callback = try_to_run_again;
    run.eval_user = scene;
    ASSERT_FAILS(infer_context_run(context, scene->graph, &run), INFER_ERROR_CANCELLED, "stopped the run");

    scene_run(scene);
    ASSERT_OK(infer_context_read(context, y, values, sizeof values));
    ASSERT_FAILS(infer_context_read(context, y, values, 4), INFER_ERROR_ARGUMENT, "32 bytes");
    ASSERT_FAILS(infer_context_read(context, middle, values, sizeof values), INFER_ERROR_ARGUMENT, "not flagged");
    infer_tensor_set_output(middle);
    ASSERT_FAILS(infer_context_read(context, middle, values, sizeof values), INFER_ERROR_ARGUMENT, "has changed");
    scene_free(scene);
}
END_TEST

static void count_warning(void *user, infer_log_level level, const char *message)
{
    *(int *)user += level == INFER_LOG_WARNING && strstr(message, "INFER_") && strstr(message, "nonsense");
}

START_TEST(a_bad_variable_warns_and_a_bad_option_fails)
{
    int warnings = 0;
    infer_device *cpu = open_device(INFER_BACKEND_CPU);
    infer_set_log(count_warning, &warnings);
    setenv("INFER_FUSION", "RMS_NORM_MUL,nonsense", true);
    setenv("INFER_TIMING", "nonsense", true);
    setenv("INFER_TRACE_BUDGET", "5nonsense", true);
    infer_context *context;
    ASSERT_OK(infer_context_create(cpu, NULL, &context));
    ck_assert_int_eq(warnings, 3);
    ck_assert_uint_eq(context->settings.fusions, FUSION_SET_ALL);
    ck_assert_double_eq(context->settings.trace_budget, 0.01);
    infer_context_free(context);

    infer_context_options options = INFER_CONTEXT_OPTIONS_INIT;
    options.fusion = "RMS_NORM";
    ASSERT_FAILS(infer_context_create(cpu, &options, &context), INFER_ERROR_ARGUMENT, "MULTI_ADD");
    infer_set_log(NULL, NULL);
    infer_device_close(cpu);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("plans");
    if (vulkan_or_skip("vulkan.layout")) {
        TCase *tcase = add_case(suite, "vulkan.layout");
        tcase_set_tags(tcase, "vulkan");
        tcase_add_checked_fixture(tcase, open_vulkan, close_vulkan);
        tcase_add_test(tcase, barriers_stand_only_at_conflicts);
        tcase_add_test(tcase, a_split_graph_runs_in_segments);
        tcase_add_test(tcase, buffers_must_be_within_reach);
        tcase_add_test(tcase, a_graph_that_does_not_fit_leaves_the_context_usable);
    }
    add_on_each_backend(suite, "chain", a_long_chain_reuses_memory, 1);
    add_on_each_backend(suite, "cache", the_cache_keeps_the_plans_in_use, 1);
    add_on_each_backend(suite, "errors", bad_runs_name_their_cause, 1);
    tcase_add_test(add_case(suite, "settings"), a_bad_variable_warns_and_a_bad_option_fails);
    return suite;
}
