/* The LTTng recipes, snapshot and doctor. */
#include "tests/support/private_daemon.h"

#include <lttng/ust-version.h>
#include <string.h>
#include <time.h>

/* So that a temporary folder that is left behind shows. */
#define ANALYZE "TMPDIR=$PWD exec infer-analyze"
#define RECIPE(name) "\"$CHECKOUT/examples/lttng/" name ".sh\""

static void assert_fails(const char *arguments, const char *message)
{
    const struct shell_result *result = shell(ANALYZE " %s", arguments);
    ck_assert_int_eq(result->status, 1);
    ASSERT_HAS(result->err, message);
    ck_assert_str_eq(result->out, "");
}

START_TEST(a_snapshot_has_the_last_moments_of_a_running_program)
{
    struct paused workload = paused_start("exec workload cpu 1 pause decode=20000 pause decode=1 crash");
    assert_fails("snapshot $SESSION", "has no session");
    assert_fails("snapshot $SESSION", "sudo infer-analyze snapshot");
    shell_ok(
        "SUBBUF_SIZE=128k " RECIPE("flight-recorder") " \"$PWD/unused\" &&"
                                                      "lttng track -u -s $SESSION --vpid=%s && lttng clear $SESSION",
        workload.line);
    paused_resume(&workload);
    json_t *summary = analyze("snapshot $SESSION -o kept");
    long long runs = integer_of(phase_of(summary, "decode"), "runs");
    ck_assert_int_gt(runs, 500);
    ck_assert_str_eq(text_of(item_of(summary, "contexts", 0), "model"), "toy");
    assert_json_equal(summary, analyze("kept"));
    ck_assert_int_eq(integer_of(item_of(analyze("runs kept --run 19999"), "runs", 0), "run"), 19999);
    paused_finish(&workload);
    ASSERT_HAS(shell_ok(ANALYZE " snapshot $SESSION"), ":20001 ");
    ck_assert_str_eq(shell("TMPDIR=$PWD infer-analyze snapshot $SESSION | true")->err, "");
    ck_assert_str_eq(shell_ok("ls"), "kept\n");
    shell_ok("lttng destroy $SESSION && lttng create $SESSION --output=\"$PWD/unused\"");
    assert_fails("snapshot $SESSION", "is no flight recorder");
}
END_TEST

START_TEST(the_always_on_recipe_can_be_read_while_it_runs)
{
    struct paused workload = paused_start("exec workload cpu 1 pause decode=400 pause");
    shell_ok(RECIPE("always-on") " \"$PWD/trace\" && lttng track -u -s $SESSION --vpid=%s", workload.line);
    paused_resume(&workload);
    shell_ok("lttng stop $SESSION && lttng start $SESSION");
    ck_assert_int_eq(decode_runs(analyze("trace/ust/pid/*-%s-*", workload.line)), 400);
    shell_ok("lttng destroy --no-wait $SESSION");
    paused_finish(&workload);
}
END_TEST

/* Only the daemon sees the step. Snapshots from before and after it must still count a run once. */
START_TEST(a_snapshot_follows_a_step_of_the_clock)
{
    shell_ok("cp \"$(dirname \"$(command -v workload)\")/stepped-clock.so\" " RECIPE("flight-recorder") " .");
    struct paused daemon = start_private_daemon("env LD_PRELOAD=$PWD/stepped-clock.so CLOCK_STEPPED=$PWD/stepped");
    shell_ok("$AS sh -c 'unset SESSION; ./flight-recorder.sh \"$PWD/unused\" && bin/workload cpu 1 decode=5 &&"
             "bin/infer-analyze snapshot -o before && touch stepped && bin/infer-analyze snapshot -o after'");
    paused_finish(&daemon);
    long tomorrow = (long)time(NULL) + 80000;
    ck_assert_int_eq(decode_runs(analyze("before --until @%ld", tomorrow)), 5);
    ck_assert_int_eq(decode_runs(analyze("after --since @%ld", tomorrow)), 5);
    ck_assert_int_eq(decode_runs(analyze("before after")), 5);
}
END_TEST

START_TEST(slow_steps_leaves_the_current_session_alone)
{
    struct paused busy = paused_start("exec workload cpu 1 spin");
    session_create(&busy, "", "");
    ASSERT_HAS(shell_ok("TMPDIR=$PWD DURATION=0.5 " RECIPE("slow-steps") " %s 0 | tail -n 1", busy.line),
               "infer:gpu_timestamp");
    paused_finish(&busy);
    shell_ok("lttng destroy | grep $SESSION && ! ls -d tmp.*");
}
END_TEST

START_TEST(doctor_passes_a_working_host)
{
    const char *text = shell_ok("INFER_TIMING=off " ANALYZE " doctor");
    ASSERT_HAS(text, "it answers");
    ASSERT_HAS(text, "device timing");
    ASSERT_HAS(text, "INFER_TIMING is off");
    ck_assert_str_eq(shell_ok("ls"), "");
}
END_TEST

/* PATH has only a daemon and a pkg-config that claim these minor versions. A `tracer` of 0 leaves pkg-config out. */
static const struct shell_result *ask_doctor_about(int daemon, int tracer)
{
    shell_ok("printf '#!/bin/sh\\necho 2.%d.0' >lttng-sessiond && chmod +x lttng-sessiond", daemon);
    if (tracer)
        shell_ok("printf '#!/bin/sh\\necho 2.%d.0' >pkg-config && chmod +x pkg-config", tracer);
    return shell("a=$(command -v infer-analyze); VK_DRIVER_FILES=/absent VK_ICD_FILENAMES=/absent PATH=$PWD \"$a\" "
                 "doctor >out; s=$?; tr -s ' \\n' ' ' <out; exit $s");
}

START_TEST(doctor_says_how_to_mend_a_broken_one)
{
    const struct shell_result *result = ask_doctor_about(LTTNG_UST_MINOR_VERSION, 0);
    ck_assert_int_eq(result->status, 1);
    ASSERT_HAS(result->out, "it is not on PATH. To mend: install lttng-tools");
    ASSERT_HAS(result->out, "lttng-sessiond ok");
    ASSERT_HAS(result->out, "vulkan: none");
    ASSERT_HAS(result->err, "1 of the checks failed");
}
END_TEST

START_TEST(doctor_wants_the_daemon_of_the_tracers_version)
{
    shell_ok("ln -s $(command -v pkg-config) .");
    const struct shell_result *result = ask_doctor_about(LTTNG_UST_MINOR_VERSION + (_i ? 1 : -1), 0);
    ASSERT_HAS(result->out, "lttng-sessiond FAILED");
    ASSERT_HAS(result->out, "must share a minor version");
    ASSERT_HAS(result->err, "2 of the checks failed");
}
END_TEST

START_TEST(doctor_does_not_fail_a_host_whose_lttng_changed_after_the_build)
{
    int other = LTTNG_UST_MINOR_VERSION == 14 ? 13 : 14;
    const struct shell_result *result = ask_doctor_about(other, _i ? other : 0);
    ASSERT_HAS(result->out, _i ? "lttng-sessiond ok" : "lttng-sessiond note");
    ASSERT_HAS(result->err, "1 of the checks failed");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("recipes");
    TCase *tcase = add_daemon_case(suite, "recipes");
    tcase_add_test(tcase, a_snapshot_has_the_last_moments_of_a_running_program);
    tcase_add_test(tcase, the_always_on_recipe_can_be_read_while_it_runs);
    tcase_add_test(tcase, slow_steps_leaves_the_current_session_alone);
    tcase_add_test(tcase, doctor_passes_a_working_host);
    tcase_add_test(tcase, doctor_says_how_to_mend_a_broken_one);
    tcase_add_loop_test(tcase, doctor_wants_the_daemon_of_the_tracers_version, 0, 2);
    tcase_add_loop_test(tcase, doctor_does_not_fail_a_host_whose_lttng_changed_after_the_build, 0, 2);
    tcase = add_folder_case(suite, "private daemon");
    tcase_add_checked_fixture(tcase, prepare_private_user, NULL);
    tcase_add_test(tcase, a_snapshot_follows_a_step_of_the_clock);
    return suite;
}
