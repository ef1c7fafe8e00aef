/* Real LTTng sessions, read back by the analyzer. */
#include "tests/support/backends.h"
#include "tests/support/trace_model.h"
#include "tests/support/trace_rig.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define DETAIL "'infer:*'"
#define DETAIL_ONLY "infer:op_dispatch,infer:gpu_timestamp"

static const char *const groupings[] = {"shape", "op", "layer", "node", "kernel", "backend"};

/* The first is for the CPU backend, and the others need Vulkan. */
static const struct setup {
    const char *command;
    const char *timing;
    bool sampled;
} setups[] = {
    {"exec workload cpu", "host", false},
    {"INFER_TIMING=clock exec workload vulkan", "clock", false},
    {"INFER_TIMING=query INFER_TRACE_BUDGET=100 exec workload vulkan", "query", false},
    {"INFER_TIMING=query INFER_TRACE_BUDGET=0.00001 exec workload vulkan", "query", true},
    {"INFER_TIMING=clock exec workload split", "clock", false},
};

static long count_events(const char *trace, const char *pattern)
{
    return strtol(shell_ok("babeltrace2 %s | grep -c '%s' || true", trace, pattern), NULL, 10);
}

/* Every key of `ours` has the same value in `theirs`. */
static void assert_within(json_t *ours, const json_t *theirs)
{
    ck_assert_uint_gt(json_object_size(ours), 0);
    for (void *at = json_object_iter(ours); at; at = json_object_iter_next(ours, at))
        assert_json_equal(json_object_iter_value(at), json_object_get(theirs, json_object_iter_key(at)));
}

static void check_against_statistics(void)
{
    json_t *statistics = json_load_file("stats.json", 0, NULL);
    for (size_t by = 0; by < sizeof groupings / sizeof *groupings; by++) {
        const json_t *summary = analyze("info --by %s", groupings[by]);
        const json_t *phase = phase_of(summary, "decode");
        const json_t *rows = json_object_get(statistics, groupings[by]);
        assert_adds_up(summary);
        assert_within(json_object_get(statistics, "phase"), phase);
        ck_assert_uint_eq(json_array_size(rows), json_array_size(json_object_get(phase, "ops")));
        for (size_t i = 0; i < json_array_size(rows); i++)
            assert_within(json_array_get(rows, i), json_array_get(json_object_get(phase, "ops"), i));
    }
    json_decref(statistics);
}

static void check_figures(const json_t *summary, const struct setup *setup)
{
    assert_complete(summary);
    const json_t *context = json_array_get(json_object_get(summary, "contexts"), 0);
    ck_assert_str_eq(text_of(context, "model"), "toy");
    ck_assert_str_eq(text_of(context, "timing"), setup->timing);
    const json_t *decode = phase_of(summary, "decode");
    ck_assert_int_eq(integer_of(decode, "runs"), 6);
    ck_assert_int_eq(integer_of(decode, "timed_runs"), setup->sampled ? 0 : 6);
    ck_assert_int_le(integer_of(decode, "span_ns"), integer_of(decode, "submit_to_fence_ns"));
    const json_t *down = op_of(phase_of(summary, "prefill"), "role", "ffn_down");
    ck_assert_str_eq(text_of(down, "shape"), "m=64 n=5 k=96");
    ck_assert_int_eq(integer_of(down, "count"), 2);
    ck_assert_int_eq(integer_of(op_of(decode, "role", "output"), "flops"), 6L * 2 * TOY_VOCABULARY * TOY_WIDTH);
    ck_assert(json_is_true(json_object_get(op_of(decode, "role", "output"), "estimated")) == setup->sampled);
    ck_assert_int_eq(integer_of(op_of(decode, "name", "PERMUTE"), "count"), 12);
    ck_assert_int_eq(integer_of(op_of(decode, "name", "PERMUTE"), "dispatches"), 0);
    const json_t *fusion = json_find(json_object_get(summary, "fusions"), "pattern", "RMS_NORM_MUL");
    /* In a split run the first norm may stay on the CPU, away from its weight. */
    json_int_t parted = json_integer_value(json_object_get(json_object_get(fusion, "declined"), "backend"));
    ck_assert(parted == 0 || (parted == 7 && strstr(setup->command, "split")));
    ck_assert_int_eq(integer_of(fusion, "applied"), 7L * 4 - parted);
    ck_assert_int_eq(integer_of(json_object_get(fusion, "declined"), "is_output"), 7);
}

static void check_detail_only(const json_t *full)
{
    const json_t *summary = analyze("only");
    assert_complete(summary);
    json_t *ours = json_object_get(phase_of(summary, "prefill"), "ops");
    json_t *theirs = json_object_get(phase_of(full, "prefill"), "ops");
    for (size_t i = 0; i < json_array_size(ours); i++) { /* with no span, shares are of the steps' time */
        json_object_del(json_array_get(ours, i), "share");
        json_object_del(json_array_get(theirs, i), "share");
    }
    assert_json_equal(ours, theirs);
    ck_assert_int_eq(decode_runs(summary), 6);
}

/* Each session measures the time of day for itself. */
static const json_t *without_dates(const json_t *summary)
{
    const json_t *runs = json_object_get(summary, "slowest_runs");
    for (size_t i = 0; i < json_array_size(runs); i++)
        json_object_del(json_array_get(runs, i), "started");
    return summary;
}

/* Channels of one session would land in one trace, so each level has a session of its own. */
START_TEST(every_level_and_the_statistics_agree)
{
    static const char *const levels[][2] = {{"info", ALWAYS_ON}, {"detail", DETAIL}, {"only", DETAIL_ONLY}};
    struct paused workload =
        paused_start("INFER_FUSION=rms_norm_mul %s 2 pause prefill=5 decode=6 stats=stats.json", setups[_i].command);
    for (size_t i = 0; i < 3; i++)
        session_add(&workload, levels[i][0], levels[i][1]);
    int status = paused_finish(&workload);
    shell_ok("for level in info detail only; do lttng destroy $SESSION-$level; done");
    ck_assert_int_eq(status, 0);

    const json_t *summary = analyze("info");
    check_figures(summary, &setups[_i]);
    check_against_statistics();
    assert_json_equal(without_dates(summary), without_dates(analyze("detail")));
    assert_json_equal(json_object_get(summary, "phases"), json_object_get(analyze("info detail info"), "phases"));
    check_detail_only(summary);
    ck_assert_int_eq(count_events("info", "infer:op_dispatch"), 0);
    long long fused = integer_of(op_of(phase_of(summary, "prefill"), "name", "RMS_NORM_MUL"), "count");
    ck_assert_int_eq(count_events("info", "fusion_decision.*\"RMS_NORM_MUL\", applied = 1"), fused);
    ck_assert_int_eq(count_events("detail", "op_dispatch.*name = \"RMS_NORM_MUL\""), 7 * fused);
    ck_assert_int_eq(count_events("detail", "gpu_timestamp.*name = \"RMS_NORM_MUL\""),
                     (setups[_i].sampled ? 1 : 7) * fused);
}
END_TEST

START_TEST(a_split_run_shows_both_backends_and_its_transfers)
{
    session_trace(ALWAYS_ON, "exec workload split 1 pause prefill=3");
    const json_t *phase = phase_of(analyze("trace"), "prefill");
    ck_assert_str_eq(text_of(op_of(phase, "name", "GET_ROWS"), "backend"), "cpu");
    ck_assert_str_eq(text_of(op_of(phase, "role", "ffn_down"), "backend"), "vulkan");
    const json_t *download = op_of(phase, "shape", "50x3");
    ck_assert_str_eq(text_of(download, "name"), "DOWNLOAD");
    ck_assert_int_eq(integer_of(download, "bytes"), TOY_VOCABULARY * 3L * 4);
    ck_assert_int_gt(integer_of(op_of(phase, "name", "UPLOAD"), "bytes"), 0);
}
END_TEST

START_TEST(with_timing_off_runs_are_counted_and_times_are_null)
{
    session_trace(DETAIL, "INFER_TIMING=off exec workload cpu 1 pause decode=3");
    const json_t *summary = analyze("trace");
    assert_complete(summary);
    const json_t *phase = phase_of(summary, "decode");
    const json_t *row = op_of(phase, "role", "output");
    ck_assert(json_is_null(json_object_get(phase, "span_ns")));
    ck_assert(json_is_null(json_object_get(row, "total_ns")) && json_is_null(json_object_get(row, "p50_ns")));
    ck_assert_int_eq(integer_of(row, "flops"), 3L * 2 * TOY_VOCABULARY * TOY_WIDTH);
}
END_TEST

/* The first session keeps the events enabled, so only LTTng's word can tell of the second. */
START_TEST(a_second_session_is_told_everything_again)
{
    struct paused workload = session_begin("", "", "exec workload cpu 1 decode=5 pause decode=3 pause decode=2 pause");
    paused_resume(&workload);
    session_add(&workload, "late", ALWAYS_ON);
    paused_resume(&workload);
    shell_ok("lttng destroy $SESSION-late && lttng destroy $SESSION");
    paused_finish(&workload);
    assert_complete(analyze("trace"));
    ck_assert_int_eq(decode_runs(analyze("trace")), 5);
    const json_t *late = analyze("late");
    assert_complete(late);
    ck_assert_int_eq(decode_runs(late), 2);
    ck_assert_str_eq(text_of(json_array_get(json_object_get(late, "contexts"), 0), "model"), "toy");
    ck_assert_int_gt(count_events("late", "infer:fusion_decision"), 0);
}
END_TEST

START_TEST(an_idle_program_writes_its_last_runs_detail)
{
    struct paused workload = paused_start("exec workload cpu 1 pause decode=1 pause");
    session_create(&workload, "--snapshot", "");
    session_start(DETAIL_ONLY);
    paused_resume(&workload);
    shell_ok("for try in $(seq 300); do lttng snapshot record -s $SESSION >/dev/null;"
             "infer-analyze trace --format json | grep -q '\"complete\": true' && exit; rm -r trace; sleep 0.1; done; "
             "exit 1");
    session_destroy();
    ck_assert_int_eq(decode_runs(analyze("trace")), 1);
    paused_finish(&workload);
}
END_TEST

/* So that it writes to one CPU's buffer. */
static void pin(const struct paused *workload)
{
    shell_ok("taskset -p -c $(taskset -p -c $$ | sed 's/.*: //; s/[-,].*//') %s", workload->line);
}

START_TEST(a_wrapped_snapshot_stands_alone)
{
    struct paused workload = paused_start("exec workload cpu 2 pause decode=12000 pause");
    pin(&workload);
    session_create(&workload, "--snapshot", "--subbuf-size=256k --num-subbuf=4");
    session_start(ALWAYS_ON);
    paused_resume(&workload);
    shell_ok("lttng snapshot record -s $SESSION && lttng snapshot record -s $SESSION");
    session_destroy();
    paused_finish(&workload);
    const json_t *summary = analyze("trace");
    const json_t *phase = phase_of(summary, "decode");
    ck_assert_int_eq(integer_of(json_object_get(summary, "loss"), "undefined_runs"), 0);
    ck_assert(integer_of(phase, "runs") > 1000 && integer_of(phase, "runs") < 12000);
    ck_assert_int_eq(integer_of(op_of(phase, "role", "output"), "count"), integer_of(phase, "runs"));
    ck_assert_str_eq(text_of(json_array_get(json_object_get(summary, "contexts"), 0), "model"), "toy");
}
END_TEST

START_TEST(a_rotation_chunk_decodes_the_runs_ahead_of_the_definition)
{
    struct paused workload = session_begin("", "", "exec workload cpu 2 pause decode=1 pause decode=900 pause");
    paused_resume(&workload);
    shell_ok("lttng rotate $SESSION");
    paused_resume(&workload);
    session_destroy();
    paused_finish(&workload);
    const json_t *summary = analyze("trace/archives/*-1");
    assert_complete(summary);
    ck_assert_int_eq(decode_runs(summary), 900);
    ck_assert_int_eq(decode_runs(analyze("trace")), 901);
}
END_TEST

START_TEST(runs_that_lttng_does_not_know_it_missed_are_counted)
{
    struct paused workload = session_begin("", "", "exec workload cpu 1 pause decode=2 pause decode=7 pause decode=3");
    paused_resume(&workload);
    shell_ok("lttng stop $SESSION");
    paused_resume(&workload);
    shell_ok("lttng start $SESSION");
    session_end(&workload);
    const json_t *summary = analyze("trace");
    ck_assert_int_eq(decode_runs(summary), 5);
    ck_assert_int_eq(integer_of(json_object_get(summary, "loss"), "runs"), 7);
    ck_assert(json_is_false(json_object_get(summary, "complete")));
    ASSERT_HAS(shell_ok("infer-analyze trace"), "7 runs missing");
    ASSERT_HAS(shell_ok("infer-analyze trace --format markdown"), "7 runs missing");
    ASSERT_HAS(shell("infer-analyze trace --format csv")->err, "7 runs missing");
}
END_TEST

/* The consumer looks only once a second, so the buffers are sure to fill. */
START_TEST(discarded_events_are_counted)
{
    struct paused workload = session_begin("", "--subbuf-size=16k --num-subbuf=2 --read-timer=1000000",
                                           "exec workload cpu 1 pause decode=3000");
    session_end(&workload);
    const json_t *summary = analyze("trace");
    ck_assert_int_gt(integer_of(json_object_get(summary, "loss"), "events"), 0);
    ck_assert(json_is_false(json_object_get(summary, "complete")));
    assert_adds_up(summary);
}
END_TEST

/* The idle CPU's stream ends at the chunk's start, which is no loss either. */
START_TEST(a_lone_chunk_has_none_of_an_earlier_ones_loss)
{
    struct paused workload = session_begin("", "--subbuf-size=16k --num-subbuf=2 --read-timer=200000",
                                           "exec workload cpu 1 pause decode=3000 pause decode=2 pause");
    pin(&workload);
    paused_resume(&workload);
    shell_ok("lttng stop $SESSION && lttng start $SESSION && lttng rotate $SESSION && sleep 0.05");
    paused_resume(&workload);
    shell_ok("lttng rotate $SESSION");
    session_end(&workload);
    ck_assert_int_gt(integer_of(json_object_get(analyze("trace/archives/*-0"), "loss"), "events"), 0);
    const json_t *summary = analyze("trace/archives/*-1");
    assert_complete(summary);
    ck_assert_int_eq(decode_runs(summary), 2);
}
END_TEST

/* Short runs leave their timings to the next one. The last has none to leave them to. */
START_TEST(a_session_that_attaches_gets_every_short_run_and_no_stall)
{
    enum { RUNS = 50 };
    if (_i)
        setenv("LSAN_OPTIONS", "detect_leaks=0", true); /* the workload exits with its device open */
    struct paused workload = session_begin(
        "", "", "INFER_TIMING=clock exec workload vulkan 0 decode=3 pause decode=%d label=next decode=%d %s", RUNS,
        RUNS, _i ? "exit" : "pause");
    unsetenv("LSAN_OPTIONS");
    if (_i) {
        session_end(&workload);
    } else {
        paused_resume(&workload);
        shell_ok("for i in $(seq 100); do sleep 0.1; lttng rotate $SESSION; "
                 "[ $(babeltrace2 trace/archives | grep -c run_timings) -ge %d ] && exit; done; false",
                 2 * RUNS);
        session_destroy();
        paused_finish(&workload);
    }
    const json_t *summary = analyze("trace");
    assert_complete(summary);
    assert_adds_up(summary);
    ck_assert_int_eq(integer_of(phase_of(summary, "decode"), "timed_runs"), 2L * RUNS);
    ck_assert_int_eq(decode_runs(analyze("trace --label next")), RUNS);
    ck_assert_int_eq(count_events("trace", "infer:run_begin"), 2L * RUNS);
    ck_assert_int_eq(count_events("trace", "infer:stall\\|duration_ns = 0,"), 0);
}
END_TEST

START_TEST(a_cleared_session_is_told_everything_again)
{
    struct paused workload = session_begin("", "", "exec workload cpu 1 pause decode=5 pause decode=2");
    paused_resume(&workload);
    shell_ok("lttng clear $SESSION");
    session_end(&workload);
    const json_t *summary = analyze("trace");
    ck_assert_int_eq(decode_runs(summary), 2);
    ck_assert_str_eq(text_of(json_array_get(json_object_get(summary, "contexts"), 0), "model"), "toy");
}
END_TEST

/* A newer LTTng would mend the buffer within seconds. */
#define NO_WATCHDOG "$(lttng --version | grep -q ' 2\\.1[34]\\.' || echo --watchdog-timer=0)"

/* LTTng withholds the packet that was being written, and counts no loss. */
START_TEST(a_writer_that_is_killed_in_an_event_leaves_an_incomplete_trace)
{
    struct paused workload = session_begin(_i ? "--snapshot" : "",
                                           _i ? "--subbuf-size=256k " NO_WATCHDOG : "--buffers-pid --subbuf-size=256k",
                                           "exec workload cpu 1 pause decode=1500 pause jam");
    pin(&workload);
    paused_resume(&workload);
    usleep(50000);
    ck_assert(WIFSIGNALED(paused_finish(&workload)));
    shell_ok(_i ? "sleep 1 && lttng snapshot record -s $SESSION && lttng destroy --no-wait $SESSION"
                : "lttng destroy $SESSION");
    const json_t *summary = analyze("trace");
    assert_incomplete(summary, "/main_", "its newest events are missing");
    ck_assert_int_lt(decode_runs(summary), 1500);
}
END_TEST

START_TEST(runs_with_no_definition_are_counted_as_such)
{
    session_trace(ALWAYS_ON " --exclude=infer:plan", "exec workload cpu 1 pause decode=4");
    const json_t *summary = analyze("trace");
    ck_assert_int_eq(integer_of(json_object_get(summary, "loss"), "undefined_runs"), 4);
    ck_assert_uint_eq(json_array_size(json_object_get(summary, "phases")), 0);
}
END_TEST

START_TEST(a_filter_picks_steps_by_their_fields)
{
    session_trace(DETAIL_ONLY " --filter='layer == 1 && name == \"MUL_MAT\"'", "exec workload cpu 3 pause decode=2");
    const json_t *summary = analyze("trace --by op");
    ck_assert_uint_eq(json_array_size(json_object_get(phase_of(summary, "decode"), "ops")), 1);
    ck_assert_int_eq(integer_of(op_of(phase_of(summary, "decode"), "name", "MUL_MAT"), "timed"), 2L * 7);
    ck_assert_int_eq(integer_of(json_object_get(summary, "loss"), "partial_runs"), 2);
}
END_TEST

START_TEST(a_large_plan_travels_in_chunks_through_the_smallest_buffers)
{
    struct paused workload =
        session_begin("", "--subbuf-size=4k --num-subbuf=256", "exec workload cpu 80 pause decode=2");
    session_end(&workload);
    const json_t *summary = analyze("trace --by layer");
    assert_complete(summary);
    assert_adds_up(summary);
    ck_assert_uint_eq(json_array_size(json_object_get(phase_of(summary, "decode"), "ops")), 80 + 1);
    ck_assert_int_gt(count_events("trace", "infer:run_timings"), 2);
}
END_TEST

START_TEST(a_trace_with_nothing_of_ours_is_explained)
{
    session_trace(_i ? "'lttng_ust_statedump:*'" : "'infer:nothing'", "exec workload cpu 1 pause decode=1");
    const struct shell_result *result = shell("infer-analyze trace");
    ck_assert_int_eq(result->status, 1);
    ASSERT_HAS(result->err, _i ? "not a trace of infer" : "the trace is empty");
    ASSERT_HAS(result->err, "lttng enable-event -u 'infer:*'");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("trace sessions");
    TCase *tcase = add_daemon_case(suite, "sessions");
    bool vulkan = vulkan_or_skip("sessions on Vulkan");
    tcase_add_loop_test(tcase, every_level_and_the_statistics_agree, 0, vulkan ? sizeof setups / sizeof *setups : 1);
    if (vulkan) {
        tcase_add_test(tcase, a_split_run_shows_both_backends_and_its_transfers);
        tcase_add_loop_test(tcase, a_session_that_attaches_gets_every_short_run_and_no_stall, 0, 2);
    }
    tcase_add_test(tcase, with_timing_off_runs_are_counted_and_times_are_null);
    tcase_add_test(tcase, a_second_session_is_told_everything_again);
    tcase_add_test(tcase, an_idle_program_writes_its_last_runs_detail);
    tcase_add_test(tcase, a_wrapped_snapshot_stands_alone);
    tcase_add_test(tcase, a_rotation_chunk_decodes_the_runs_ahead_of_the_definition);
    tcase_add_test(tcase, runs_that_lttng_does_not_know_it_missed_are_counted);
    tcase_add_test(tcase, discarded_events_are_counted);
    tcase_add_test(tcase, a_lone_chunk_has_none_of_an_earlier_ones_loss);
    tcase_add_test(tcase, a_cleared_session_is_told_everything_again);
    if (sysconf(_SC_NPROCESSORS_CONF) > 1)
        tcase_add_loop_test(tcase, a_writer_that_is_killed_in_an_event_leaves_an_incomplete_trace, 0, 2);
    else
        report_skip("a killed writer", "it shows only beside a second CPU's stream");
    tcase_add_test(tcase, runs_with_no_definition_are_counted_as_such);
    tcase_add_test(tcase, a_filter_picks_steps_by_their_fields);
    tcase_add_test(tcase, a_large_plan_travels_in_chunks_through_the_smallest_buffers);
    tcase_add_loop_test(tcase, a_trace_with_nothing_of_ours_is_explained, 0, 2);
    return suite;
}
