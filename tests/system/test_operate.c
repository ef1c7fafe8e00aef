/* The operator's commands, on real sessions: runs and export. */
#include "tests/programs/stage.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* So that a scratch folder that is left behind shows. */
#define ANALYZE "TMPDIR=$PWD exec infer-analyze"

enum { PAUSE_US = 200000 };

static char checkout[PATH_MAX];

static void assert_fails(int status, const char *arguments, const char *message)
{
    const struct shell_result *result = shell(ANALYZE " %s", arguments);
    ck_assert_int_eq(result->status, status);
    ASSERT_HAS(result->err, message);
    ck_assert_str_eq(result->out, "");
}

/* Runs 0 to 20, with a pause before run 11. Run 21 is cancelled, and the program dies in run 22. */
static void trace_an_incident(void)
{
    struct paused workload =
        session_begin("", "--buffers-pid --subbuf-size=256k",
                      "exec workload cpu 1 pause prefill=4 decode=10 pause label=late decode=1 label=next decode=9 "
                      "cancel label=fatal crash");
    paused_resume(&workload);
    usleep(PAUSE_US);
    ck_assert(WIFSIGNALED(paused_finish(&workload)));
    session_destroy();
}

static void check_listing(time_t before)
{
    const json_t *listing = analyze("runs trace");
    ck_assert_uint_eq(json_array_size(json_object_get(listing, "runs")), 21);
    for (size_t i = 0; i < 21; i++) {
        const json_t *run = item_of(listing, "runs", i);
        struct tm started = {0};
        ck_assert_int_eq(integer_of(run, "run"), i);
        ck_assert(strptime(text_of(run, "started"), "%Y-%m-%dT%T", &started));
        ck_assert(timegm(&started) >= before - 2 && timegm(&started) <= time(NULL) + 2);
        ck_assert_int_eq(integer_of(run, "time_ns"), integer_of(run, "stalls_ns") + integer_of(run, "host_gap_ns") +
                                                         integer_of(run, "steps_ns") + integer_of(run, "idle_ns") +
                                                         integer_of(run, "submit_and_wait_ns"));
    }
    ck_assert_int_gt(integer_of(item_of(listing, "runs", 0), "stalls_ns"), 0);
    ck_assert_str_eq(shell_ok("infer-analyze runs trace --format csv | wc -l"), "22\n");
    ASSERT_HAS(shell_ok("infer-analyze runs trace --format markdown"), "| decode |");
}

static void check_opened_run(const char *context)
{
    const json_t *run = item_of(analyze("runs trace --run %.6s:11", context), "runs", 0);
    ck_assert_int_ge(integer_of(run, "host_gap_ns"), PAUSE_US * 1000LL);
    long long sum = 0;
    for (size_t i = 0; i < json_array_size(json_object_get(run, "steps")); i++) {
        sum += integer_of(item_of(run, "steps", i), "time_ns");
        ck_assert_int_ge(integer_of(item_of(run, "steps", i), "median_ns"), 0);
    }
    ck_assert_double_eq_tol((double)sum, (double)integer_of(run, "steps_ns"), (double)sum / 1e5);
    ASSERT_HAS(shell_ok("infer-analyze runs trace --run 11"), "RMS_NORM_MUL");
    ASSERT_HAS(shell_ok("infer-analyze runs trace --run 11 --format csv"), "\"RMS_NORM_MUL\"");
    ASSERT_HAS(shell_ok("infer-analyze runs trace --run 22"), "in flight when the program or the trace ended");
    assert_fails(1, "runs trace --run 99", "no such run");
}

START_TEST(an_incident_is_explained_run_by_run)
{
    time_t before = time(NULL);
    trace_an_incident();
    const json_t *summary = analyze("trace");
    const json_t *paused = json_find(json_object_get(summary, "slowest_runs"), "cause", "host_gap");
    ck_assert(paused && integer_of(paused, "excess_ns") > PAUSE_US * 500LL);
    ck_assert_int_eq(integer_of(item_of(summary, "unfinished_runs", 0), "run"), 21);
    ck_assert_str_eq(text_of(item_of(summary, "unfinished_runs", 0), "status"), "cancelled");
    ck_assert_int_eq(integer_of(item_of(summary, "unfinished_runs", 1), "run"), 22);
    ck_assert_str_eq(text_of(paused, "label"), "late");
    ck_assert_str_eq(text_of(item_of(summary, "unfinished_runs", 1), "label"), "fatal");
    const char *text = shell_ok("infer-analyze trace");
    ck_assert(strstr(text, "host gap +") && strstr(text, " late ") && strstr(text, " fatal "));
    check_listing(before);
    check_opened_run(text_of(paused, "context"));
}
END_TEST

START_TEST(a_run_with_no_median_is_not_slowed_by_a_trifle)
{
    stage("context=7 plan=4 stall=10 slow=1000000000");
    ck_assert_int_eq(integer_of(item_of(analyze("runs trace"), "runs", 0), "stalls_ns"), 10);
    ck_assert(!strstr(shell_ok("infer-analyze runs trace"), "traced stalls"));
}
END_TEST

START_TEST(the_layers_phases_are_inferred_without_its_shim)
{
    setenv("STAGE_NAME", "VK_LAYER_INFER_trace 1.0", true);
    stage("context=7 plan=4 label=shim runs=1 label=bare tokens=0 runs=1");
    unsetenv("STAGE_NAME");
    ck_assert(json_is_false(json_object_get(phase_of(analyze("trace --label shim"), "decode"), "inferred")));
    ck_assert(json_is_true(json_object_get(phase_of(analyze("trace --label bare"), "decode"), "inferred")));
    ASSERT_HAS(shell_ok("infer-analyze trace --label bare"), "decode: any warm-up is among its runs");
    ck_assert_ptr_null(strstr(shell_ok("infer-analyze trace --label shim"), "warm-up is among"));
}
END_TEST

static long long sample_of(const char *series)
{
    return strtoll(shell_ok("grep -F '%s' metrics | sed 's/.* //' | grep .", series), NULL, 10);
}

START_TEST(metrics_agree_with_the_summary)
{
    session_trace(ALWAYS_ON, "exec workload cpu 2 pause prefill=4 decode=9");
    const json_t *row = op_of(phase_of(analyze("trace --by op"), "decode"), "name", "MUL_MAT");
    shell_ok("infer-analyze export --format openmetrics --by op trace >metrics");
    ck_assert_int_eq(sample_of("infer_runs_total{phase=\"decode\"}"), 9);
    ck_assert_int_eq(sample_of("infer_run_duration_seconds_bucket{phase=\"decode\",le=\"50.0\"}"), 9);
    ck_assert_int_eq(sample_of("infer_run_duration_seconds_bucket{phase=\"decode\",le=\"1e-06\"}"), 0);
    ck_assert_int_eq(sample_of("infer_op_flops_total{phase=\"decode\",op=\"MUL_MAT\","), integer_of(row, "flops"));
    ck_assert_int_eq(sample_of("infer_op_duration_seconds_count{phase=\"decode\",op=\"MUL_MAT\","),
                     integer_of(row, "count"));
    ck_assert_str_eq(shell_ok("tail -n 2 metrics"), "infer_trace_complete 1\n# EOF\n");
}
END_TEST

/* Detail events hold names as plain strings, so one can be swapped for a hostile one of the same length. */
START_TEST(promtool_accepts_the_metrics_whatever_the_names)
{
    static const char *const groupings[] = {"shape", "op", "layer", "node", "kernel", "backend", "label"};
    session_trace("infer:op_dispatch,infer:gpu_timestamp", "exec workload cpu 1 pause decode=2");
    shell_ok("find trace -name 'main_*' ! -name '*.idx' | LC_ALL=C xargs sed -i 's/MUL_MAT/\"}\\\\\\n1\\xff,/g'");
    ASSERT_HAS(shell_ok("infer-analyze export trace"), "op=\"\\\"}\\\\?1?,\"");
    for (size_t i = 0; i < sizeof groupings / sizeof *groupings; i++) {
        shell_ok("infer-analyze export trace --format prometheus --by %s >metrics && promtool check metrics <metrics",
                 groupings[i]);
        ck_assert_str_eq(shell_ok("grep -v '^#' metrics | sed 's/ [^ ]*$//' | sort | uniq -d"), "");
    }
}
END_TEST

START_TEST(misuse_is_named)
{
    assert_fails(2, "runs --run 1x .", "--run takes");
    assert_fails(2, "--run 1 .", "option of runs");
    assert_fails(2, "export --format csv .", "takes openmetrics");
    assert_fails(2, "top --count 0", "--count takes");
    assert_fails(2, "top firefox", "process ids");
    assert_fails(2, "snapshot a b", "one session");
    assert_fails(2, "doctor now", "no operand");
    assert_fails(1, "top 2147483647", "there is no process");
}
END_TEST

static bool find_promtool(void)
{
    char *path = NULL;
    if (asprintf(&path, "%s:%s/.deps/promtool", getenv("PATH"), checkout) < 0)
        return false;
    setenv("PATH", path, true);
    free(path);
    return system("command -v promtool >/dev/null") == 0;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("operate");
    if (!getcwd(checkout, sizeof checkout))
        abort();
    TCase *tcase = add_daemon_case(suite, "operate");
    tcase_add_test(tcase, an_incident_is_explained_run_by_run);
    tcase_add_test(tcase, a_run_with_no_median_is_not_slowed_by_a_trifle);
    tcase_add_test(tcase, the_layers_phases_are_inferred_without_its_shim);
    tcase_add_test(tcase, metrics_agree_with_the_summary);
    if (find_promtool())
        tcase_add_test(tcase, promtool_accepts_the_metrics_whatever_the_names);
    else
        report_skip("promtool's check of the metrics", "promtool is not installed; `make setup` fetches it");
    tcase_add_test(tcase, misuse_is_named);
    return suite;
}
