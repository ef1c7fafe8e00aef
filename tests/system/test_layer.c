/* The layer under tests/programs/layer/compute.c, on a real driver, with the validation layer beneath it. */
#include "tests/support/trace_rig.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BUILT "\"$(dirname \"$(command -v compute)\")\"/.."
#define WITH_LAYER                                                                                                     \
    "exec env VK_ADD_LAYER_PATH=" BUILT "/share/vulkan/explicit_layer.d VK_INSTANCE_LAYERS=VK_LAYER_INFER_trace "
/* The shim would come ahead of the sanitizer's library. */
#define ANY_LINK_ORDER "ASAN_OPTIONS=\"$ASAN_OPTIONS:verify_asan_link_order=0\" "
#define RECORD ANY_LINK_ORDER "infer-analyze record --layer -o trace"

#define BENEATH(name) "VK_ADD_LAYER_PATH=" BUILT "/tests/layers VK_INSTANCE_LAYERS=VK_LAYER_TEST_" name " "
#define ALSO(name)                                                                                                     \
    "VK_ADD_LAYER_PATH=" BUILT "/share/vulkan/explicit_layer.d:" BUILT                                                 \
    "/tests/layers VK_INSTANCE_LAYERS=VK_LAYER_INFER_trace:VK_LAYER_TEST_" name " "
#define BY_QUERIES "INFER_TIMING=query INFER_TRACE_BUDGET=100"
/* No query could be afforded, beyond the first run's. */
#define BY_CLOCK "INFER_TRACE_BUDGET=0.00001"

/* A run is written within 100 ms, but a loaded machine may hold the layer's thread back. */
enum { SETTLED_US = 500000 };

static const json_t *row_of(const json_t *summary, const char *shape)
{
    return op_of(phase_of(summary, "unknown"), "shape", shape);
}

static long long missed(const json_t *summary, const char *reason)
{
    return json_integer_value(json_object_get(json_object_get(summary, "missed"), reason));
}

static void assert_no_loss(const json_t *summary)
{
    ck_assert(json_is_true(json_object_get(summary, "complete")));
}

static void assert_units(const json_t *summary, long long runs, long long units)
{
    ck_assert_int_eq(integer_of(phase_of(summary, "unknown"), "runs"), runs);
    ck_assert_int_eq(integer_of(row_of(summary, "groups=4x2"), "dispatches"), units);
    ck_assert_int_eq(integer_of(row_of(summary, "groups=3"), "dispatches"), 2 * units);
}

/* Returns the summary, having seen that the program gives the same results with the layer as without. */
static const json_t *record(const char *settings, const char *actions)
{
    char *plain = strdup(shell_ok("compute %s", actions));
    shell_ok("%s " RECORD " -- sh -c 'exec compute %s >traced'", settings, actions);
    ck_assert_str_eq(shell_ok("cat traced"), plain);
    free(plain);
    return analyze("trace");
}

START_TEST(every_dispatch_is_counted_and_timed_once)
{
    static const char *const labels[] = {"fresh", "reused", "reset", "secondary", "split", "pipelined", "threads"};
    char actions[512];
    size_t length = (size_t)sprintf(actions, "%s", _i % 2 ? "host-reset" : "");
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++)
        length += (size_t)sprintf(actions + length, " label=%s %s=6 label=", labels[i], labels[i]);
    const json_t *all = record(_i < 2 ? BY_CLOCK : BY_QUERIES, actions);
    assert_complete(all);
    assert_adds_up(all);
    ck_assert_uint_eq(json_array_size(json_object_get(all, "warnings")), 0);
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++) {
        const json_t *part = analyze("trace --label %s", labels[i]);
        long long runs = strcmp(labels[i], "threads") == 0 ? 18 : 6;
        assert_units(part, runs, runs);
        ck_assert_int_eq(integer_of(phase_of(part, "unknown"), "timed_runs"), runs);
        ck_assert_int_eq(integer_of(row_of(part, "groups=4x2"), "timed"), runs);
        ck_assert_int_gt(integer_of(row_of(part, "groups=4x2"), "total_ns"), 0);
        ck_assert_int_eq(integer_of(row_of(part, "groups=4x2"), "overlapping"), 0);
        ck_assert_int_eq(integer_of(row_of(part, "groups=3"), "overlapping"), 2 * runs);
    }
    /* Push constants, which differed from run to run, are no part of a plan. */
    ck_assert_str_eq(
        shell_ok("babeltrace2 trace | grep 'run_timings.*\"fresh\"' | grep -o 'plan = \\w*' | sort -u | wc -l"), "1\n");
}
END_TEST

/* The layer keeps the list of commands from one run to the next. */
START_TEST(a_run_has_its_own_commands_whatever_came_before)
{
    shell_ok(RECORD " -- compute split=2 fresh=1 split=1");
    ck_assert_str_eq(shell_ok("babeltrace2 trace | grep run_timings | grep -o 'plan = \\w*' | "
                              "awk '!($3 in seen) { seen[$3] = ++n } { printf \"%%d\", seen[$3] }'"),
                     "1121");
}
END_TEST

static const char *clock_of(const json_t *summary)
{
    return text_of(json_array_get(json_object_get(summary, "contexts"), 0), "timing");
}

START_TEST(what_cannot_stamp_is_timed_by_queries_and_keeps_its_constants)
{
    const json_t *summary = record(BY_CLOCK, "fresh=1 label=hard hard=3 label=");
    assert_adds_up(summary);
    const json_t *phase = phase_of(analyze("trace --label hard"), "unknown");
    ck_assert_int_eq(integer_of(phase, "timed_runs"), 3);
    ck_assert_int_eq(integer_of(phase, "unattributed_ns"), 0);
    ck_assert_int_eq(integer_of(op_of(phase, "name", "bare"), "timed"), 18);
    ck_assert_int_eq(integer_of(op_of(phase, "name", "full"), "timed"), 12);
    ck_assert_int_gt(integer_of(op_of(phase, "name", "shared"), "total_ns"), 0);
    ck_assert_int_gt(integer_of(op_of(phase, "shape", "groups=5"), "total_ns"), 0);
    ck_assert_int_eq(integer_of(op_of(phase, "shape", "groups=indirect"), "total_ns"), 0);
    /* With nobody listening, a patched shader must not take the program's constants for an address. */
    shell_ok(WITH_LAYER "compute fresh=1 hard=3 | cmp - traced");
}
END_TEST

START_TEST(a_program_is_patched_however_it_sets_up)
{
    static const char *const actions[] = {"older fresh=4", "inline=2", "unknown-link fresh=4"};
    if (_i == 1) /* Debian's validation layer takes inline code only with an extension for graphics */
        setenv("INFER_VULKAN_VALIDATE", "0", true);
    const json_t *summary = record(BY_CLOCK, actions[_i]);
    const json_t *phase = phase_of(summary, "unknown");
    ck_assert_int_eq(integer_of(phase, "runs"), 4);
    ck_assert_str_eq(clock_of(summary), _i < 2 ? "clock" : "query");
    if (_i < 2)
        ck_assert_int_eq(integer_of(phase, "timed_runs"), 4);
}
END_TEST

START_TEST(a_clock_that_is_not_that_of_the_queries_is_given_up)
{
    struct paused program = session_begin(
        "", "", WITH_LAYER "INFER_TRACE_BUDGET=100 " ALSO("shifting") "compute pause fresh=3 pause label=late fresh=3");
    paused_resume(&program);
    usleep(SETTLED_US);
    session_end(&program);
    ck_assert_int_eq(integer_of(row_of(analyze("trace --label late"), "groups=4x2"), "timed"), 3);
    ck_assert_int_lt(integer_of(row_of(analyze("trace"), "groups=4x2"), "timed"), 6);
}
END_TEST

#define WITH_SHIM WITH_LAYER ANY_LINK_ORDER "LD_PRELOAD=" BUILT "/lib/infer/libinfer-llama-shim.so "

START_TEST(ggml_has_no_markers_while_nobody_listens_unless_its_layout_is_unknown)
{
    static const char *const layouts[] = {"", "GGML_LACKS_A_FUNCTION=1", "GGML_HAS_TWO_FLAGS=1"};
    ASSERT_HAS(shell_ok(WITH_SHIM "%s compute ggml markers=2", layouts[_i]), _i ? "1111 1111 " : "0101 0101 ");
}
END_TEST

START_TEST(the_flag_for_markers_outlasts_the_closing_of_its_library)
{
    ASSERT_HAS(shell_ok(WITH_SHIM "compute ggml unload markers=1"), "0101 ");
}
END_TEST

START_TEST(the_one_slow_dispatch_is_named)
{
    shell_ok(
        BENEATH("slowing") "INFER_VULKAN_VALIDATE=0 SLOW_PIPELINE=triple SLOW_DISPATCH=137 SLOW_TIMES=2000 " BY_CLOCK
                           " " RECORD " -- compute fresh=200");
    const json_t *slowest = json_object_get(analyze("trace"), "slowest_runs");
    size_t place = 0;
    while (integer_of(json_array_get(slowest, place), "run") != 137)
        place++;
    ck_assert_str_eq(text_of(item_of(json_array_get(slowest, place), "steps", 0), "name"), "triple");
}
END_TEST

START_TEST(rows_tell_pipelines_labels_and_copies)
{
    const json_t *summary = record("", "fresh=1 indirect=2 copies=3");
    const json_t *indirect = row_of(summary, "groups=indirect");
    ck_assert_str_eq(text_of(indirect, "name"), "triple");
    ck_assert_str_eq(text_of(indirect, "role"), "outer/inner");
    ck_assert_int_eq(integer_of(indirect, "count"), 2);
    ck_assert(json_is_null(json_object_get(indirect, "flops")) && json_is_null(json_object_get(indirect, "bytes")));
    ck_assert_int_eq(integer_of(op_of(phase_of(summary, "unknown"), "name", "CPY"), "bytes"), 2 * 2000L);

    char hashes[2][17];
    ck_assert_int_eq(sscanf(text_of(indirect, "kernel"), "triple #%16[0-9a-f] [3]", hashes[0]), 1);
    const char *unnamed = text_of(row_of(summary, "groups=3"), "kernel");
    ck_assert_int_eq(sscanf(unnamed, "spirv_%*8[0-9a-f] #%16[0-9a-f]", hashes[1]), 1);
    ck_assert_str_eq(hashes[0], hashes[1]);
    ASSERT_HAS(unnamed, " [5]");
    const json_t *kernel = op_of(phase_of(analyze("trace --by kernel"), "unknown"), "name", unnamed);
    ck_assert_str_eq(text_of(kernel, "constants"), "FACTOR=5");

    const json_t *stalls = json_object_get(summary, "stalls");
    ck_assert_int_eq(integer_of(json_find(stalls, "kind", "pipeline"), "count"), 2);
    ck_assert_int_eq(integer_of(json_find(stalls, "kind", "allocation"), "count"), 1);
    ck_assert_int_eq(integer_of(json_find(stalls, "kind", "transfer"), "count"), 3);
    ck_assert_int_eq(integer_of(json_find(stalls, "kind", "transfer"), "bytes"), 3000);
    ASSERT_HAS(shell_ok("infer-analyze trace"), "unknown: 3 graphs");
}
END_TEST

START_TEST(a_small_budget_times_a_sample_and_spans_all)
{
    const json_t *summary = record("INFER_TIMING=query INFER_TRACE_BUDGET=0.001", "host-reset chain=20");
    const json_t *phase = phase_of(summary, "unknown");
    assert_adds_up(summary);
    ck_assert_int_eq(integer_of(phase, "runs"), 20);
    ck_assert_int_eq(integer_of(phase, "unattributed_ns"), 0);
    long long timed = integer_of(phase, "timed_runs");
    ck_assert(timed >= 1 && timed < 10);
    ck_assert_int_eq(integer_of(row_of(summary, "groups=4x2"), "count"), 2000);
    ck_assert_int_eq(integer_of(row_of(summary, "groups=4x2"), "timed"), 100 * timed);
    ck_assert_uint_eq(json_array_size(json_object_get(summary, "warnings")), 0);
}
END_TEST

START_TEST(each_device_is_a_context)
{
    const json_t *summary = record("", "devices=3 queues=2");
    assert_complete(summary);
    ck_assert_uint_eq(json_array_size(json_object_get(summary, "contexts")), 2);
    ck_assert_int_eq(integer_of(row_of(summary, "groups=4x2"), "dispatches"), 8);
    ck_assert_int_eq(integer_of(row_of(summary, "groups=3"), "dispatches"), 16);
}
END_TEST

START_TEST(what_cannot_be_timed_is_counted)
{
    const json_t *summary = record("", "simultaneous=4");
    assert_units(summary, 1, 4);
    ck_assert_int_eq(missed(summary, "no_queries"), 12);
    ck_assert(json_is_null(json_object_get(phase_of(summary, "unknown"), "span_ns")));
}
END_TEST

START_TEST(runs_end_however_the_program_waits_and_kernels_are_bounded)
{
    shell_ok("INFER_VULKAN_VALIDATE=0 " RECORD
             " -- compute label=watched watched=6 label= label=unseen unseen=4 label= "
             "label=lone lone-secondary=2 label= label=named names=66000 fresh=1 label=");
    /* The first wait comes after two units. */
    assert_units(analyze("trace --label watched"), 5, 6);
    assert_units(analyze("trace --label unseen"), 4, 4);
    assert_units(analyze("trace --label lone"), 2, 2);
    ck_assert_str_eq(text_of(row_of(analyze("trace --label named"), "groups=4x2"), "name"), "unknown pipeline");
}
END_TEST

/* Lavapipe does not return from reading the first run's queries. */
START_TEST(work_that_is_stuck_does_not_hold_up_exit)
{
    shell("LSAN_OPTIONS=detect_leaks=0 INFER_VULKAN_VALIDATE=0 " RECORD
          " -- sh -c 'timeout -s KILL 10 compute keep fresh=1 stick exit; echo $? >status'");
    ck_assert_str_eq(shell_ok("cat status"), "0\n");
}
END_TEST

START_TEST(the_shim_follows_a_plugin_that_is_loaded_again)
{
    shell_ok(RECORD " -- plugin-host " BUILT "/tests/libplugin.so");
    const json_t *summary = analyze("trace");
    ck_assert_int_eq(integer_of(phase_of(summary, "prefill"), "tokens"), 3);
    ck_assert_int_eq(integer_of(phase_of(summary, "warmup"), "tokens"), 3);
    ck_assert_int_eq(missed(summary, "unseen_graphs"), 2);
}
END_TEST

/* The op that it prepares is not known here, so the three share their time. */
START_TEST(no_query_follows_a_dispatch_that_prepares_an_op)
{
    const json_t *summary =
        record(BY_QUERIES, _i ? "ggml name=quantize_q8_1 graphs=1 fresh=2" : "name=quantize_q8_1 graphs=1 fresh=2");
    assert_adds_up(summary);
    ck_assert_int_eq(integer_of(row_of(summary, "groups=4x2"), "count"), 3);
    ck_assert_int_eq(integer_of(row_of(summary, "groups=4x2"), "overlapping"), _i ? 2 : 0);
}
END_TEST

START_TEST(of_the_labels_of_ggml_only_an_ops_is_kept)
{
    ck_assert_str_eq(text_of(row_of(record("", "ggml labelled=2"), "groups=4x2"), "role"), "SSM_SCAN");
    const json_t *row = row_of(analyze("trace --by node"), "groups=4x2");
    ck_assert_str_eq(text_of(row, "tensor"), "mamba_out-3");
    ck_assert_int_eq(integer_of(row, "layer"), 3);
}
END_TEST

START_TEST(a_graph_of_ggml_outlasts_a_wait_and_is_written_at_exit)
{
    setenv("LSAN_OPTIONS", "detect_leaks=0", true); /* it leaves all that it made */
    const json_t *summary = record("", "ggml graphs=4 exit");
    unsetenv("LSAN_OPTIONS");
    assert_no_loss(summary);
    assert_units(summary, 4, 4);
    ck_assert_int_eq(missed(summary, "unnamed"), 8);
    ASSERT_HAS(shell_ok("infer-analyze trace"), "GGML_VK_DEBUG_MARKERS");
}
END_TEST

START_TEST(a_batch_is_one_run_with_its_time_on_the_cpu)
{
    const json_t *summary = record("", "ggml prompts=3");
    const json_t *prefill = phase_of(summary, "prefill");
    assert_adds_up(summary);
    ck_assert_int_eq(integer_of(prefill, "runs"), 3);
    ck_assert_int_eq(integer_of(prefill, "tokens"), 15);
    ck_assert_int_eq(integer_of(op_of(prefill, "shape", "groups=4x2"), "count"), 6);
    ck_assert_int_ge(integer_of(prefill, "submit_to_fence_ns") - integer_of(prefill, "span_ns"), 300000000);
}
END_TEST

START_TEST(a_lost_device_names_its_run)
{
    const struct shell_result *result =
        shell("VK_ADD_LAYER_PATH=" BUILT "/tests/layers " RECORD " -- compute losing fresh=5");
    ck_assert_int_eq(result->status, 1);
    ASSERT_HAS(result->out, "device, in run 2: the device was lost (vkWaitForFences)");
    assert_units(analyze("trace"), 2, 2);
}
END_TEST

START_TEST(libinfer_is_not_counted_twice)
{
    shell_ok(RECORD " -- workload vulkan 1 decode=2");
    const json_t *summary = analyze("trace");
    ck_assert_uint_eq(json_array_size(json_object_get(summary, "contexts")), 1);
    ck_assert_uint_eq(json_array_size(json_object_get(summary, "phases")), 1);
    ck_assert_int_eq(decode_runs(summary), 2);
}
END_TEST

START_TEST(record_keeps_the_environment_and_doctor_finds_the_layer)
{
    const char *out = shell("VK_LAYER_PATH=/own VK_INSTANCE_LAYERS=VK_LAYER_own " RECORD " -- env")->out;
    ASSERT_HAS(out, "/share/vulkan/explicit_layer.d:/own\n");
    ASSERT_HAS(out, "VK_INSTANCE_LAYERS=VK_LAYER_INFER_trace:VK_LAYER_own\n");
    ASSERT_HAS(out, "GGML_VK_DEBUG_MARKERS=1\n");
    ASSERT_HAS(out, "/libinfer-llama-shim.so\n");
    /* Copies of it, first with no layer, and then with one that lacks its provider. */
    shell_ok("mkdir bin lib && cp " BUILT "/bin/infer-analyze bin");
    const struct shell_result *result = shell("bin/infer-analyze record --layer -- true");
    ck_assert_int_eq(result->status, 1);
    ASSERT_HAS(result->err, "VkLayer_infer_trace.json is missing");
    shell_ok("cp -r " BUILT "/share . && cp -r " BUILT "/lib/infer lib");
    static const char doctor[] = "PATH=/usr/bin:/bin bin/infer-analyze doctor | grep '^Vulkan layer'";
    if (!strstr(shell("ldd lib/infer/libVk*")->out, "libinfer-trace.so.0 => /"))
        ASSERT_HAS(shell_ok(doctor), " FAILED ");
    shell_ok("cp " BUILT "/lib/libinfer-trace.so.0 lib");
    ASSERT_HAS(shell_ok(doctor), " ok ");
}
END_TEST

START_TEST(a_session_comes_and_goes)
{
    struct paused program =
        session_begin("", "",
                      WITH_LAYER "compute host-reset keep fresh=2 pause kept=3 fresh=4 keep kept=2 pause "
                                 "kept=2 kept-secondary=2 fresh=2 pause kept=1 pause");
    paused_resume(&program);
    usleep(SETTLED_US);
    shell_ok("lttng stop $SESSION");
    paused_resume(&program);
    shell_ok("lttng start $SESSION");
    paused_resume(&program);
    usleep(SETTLED_US);
    session_destroy();
    ck_assert_int_eq(paused_finish(&program), 0);
    const json_t *summary = analyze("trace");
    assert_no_loss(summary);
    assert_units(summary, 7, 7);
    ck_assert_int_eq(missed(summary, "recorded_earlier"), 3);
}
END_TEST

/* No label comes to end the last graph, and a copy follows it. */
START_TEST(the_last_graph_is_written_while_the_program_idles)
{
    struct paused program = session_begin("", "", WITH_LAYER "compute ggml graphs=1 pause graphs=2 copies=1 pause");
    paused_resume(&program);
    usleep(SETTLED_US);
    session_destroy();
    ck_assert_int_eq(paused_finish(&program), 0);
    const json_t *summary = analyze("trace");
    assert_no_loss(summary);
    assert_units(summary, 2, 2);
    ck_assert_int_eq(integer_of(json_find(json_object_get(summary, "stalls"), "kind", "transfer"), "count"), 1);
}
END_TEST

START_TEST(a_command_that_leaves_vulkan_idle_is_told_so)
{
    const struct shell_result *result = shell(RECORD " infer-run --version");
    ck_assert_int_eq(result->status, 1);
    ASSERT_HAS(result->err, "gave no work to a Vulkan device");
}
END_TEST

START_TEST(a_run_that_hangs_is_in_flight)
{
    struct paused program = paused_start(WITH_LAYER "compute pause fresh=2 pause hang");
    session_create(&program, "", "");
    session_start("'infer:*'");
    for (int pauses = 0; pauses < 2; pauses++) {
        paused_resume(&program);
        usleep(SETTLED_US);
    }
    session_destroy();
    ck_assert_int_eq(paused_finish(&program), 0);
    const json_t *summary = analyze("trace");
    assert_units(summary, 2, 2);
    ck_assert_int_eq(integer_of(json_array_get(json_object_get(summary, "contexts"), 0), "in_flight"), 2);
    const json_t *hung = json_array_get(json_object_get(summary, "unfinished_runs"), 0);
    ck_assert(json_is_null(json_object_get(hung, "kv")));
    ck_assert_str_eq(shell_ok("babeltrace2 trace | grep -c 'infer:op_dispatch.*name = \"triple\"'"), "2\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("layer");
    TCase *clock = add_daemon_case(suite, "clock");
    TCase *tcase = add_daemon_case(suite, "layer");
    tcase_add_loop_test(tcase, every_dispatch_is_counted_and_timed_once, 0, 4);
    tcase_add_test(tcase, a_run_has_its_own_commands_whatever_came_before);
    tcase_add_test(clock, what_cannot_stamp_is_timed_by_queries_and_keeps_its_constants);
    tcase_add_loop_test(clock, a_program_is_patched_however_it_sets_up, 0, 3);
    tcase_add_test(clock, a_clock_that_is_not_that_of_the_queries_is_given_up);
    tcase_add_loop_test(clock, ggml_has_no_markers_while_nobody_listens_unless_its_layout_is_unknown, 0, 3);
    tcase_add_test(clock, the_flag_for_markers_outlasts_the_closing_of_its_library);
    tcase_add_test(clock, the_one_slow_dispatch_is_named);
    tcase_add_test(tcase, rows_tell_pipelines_labels_and_copies);
    tcase_add_test(tcase, of_the_labels_of_ggml_only_an_ops_is_kept);
    tcase_add_test(tcase, a_small_budget_times_a_sample_and_spans_all);
    tcase_add_test(tcase, each_device_is_a_context);
    tcase_add_test(tcase, what_cannot_be_timed_is_counted);
    tcase_add_test(tcase, runs_end_however_the_program_waits_and_kernels_are_bounded);
    tcase_add_test(tcase, work_that_is_stuck_does_not_hold_up_exit);
    tcase_add_test(tcase, a_batch_is_one_run_with_its_time_on_the_cpu);
    tcase_add_test(tcase, the_shim_follows_a_plugin_that_is_loaded_again);
    tcase_add_loop_test(tcase, no_query_follows_a_dispatch_that_prepares_an_op, 0, 2);
    tcase_add_test(tcase, a_graph_of_ggml_outlasts_a_wait_and_is_written_at_exit);
    tcase_add_test(tcase, a_lost_device_names_its_run);
    tcase_add_test(tcase, libinfer_is_not_counted_twice);
    tcase_add_test(tcase, record_keeps_the_environment_and_doctor_finds_the_layer);
    tcase_add_test(tcase, a_session_comes_and_goes);
    tcase_add_test(tcase, the_last_graph_is_written_while_the_program_idles);
    tcase_add_test(tcase, a_run_that_hangs_is_in_flight);
    tcase_add_test(tcase, a_command_that_leaves_vulkan_idle_is_told_so);
    return suite;
}
