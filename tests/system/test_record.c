/* infer-analyze record. */
#include "tests/support/trace_rig.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* So that a scratch folder that is left behind shows. */
#define RECORD "TMPDIR=$PWD exec infer-analyze record"

static void assert_left_nothing(void)
{
    ck_assert_str_eq(shell_ok("find . -name 'infer-record-*'"), "");
}

static long long runs_in(const char *trace)
{
    return integer_of(phase_of(analyze("%s", trace), "decode"), "runs");
}

START_TEST(it_prints_the_summary_and_keeps_nothing)
{
    const char *text = shell_ok(RECORD " -- workload cpu 1 prefill=2 decode=3");
    ASSERT_HAS(text, "decode: 3 runs");
    ASSERT_HAS(text, "(RMS_NORM+MUL)");
    ck_assert_str_eq(shell_ok("ls -A"), "");
}
END_TEST

START_TEST(json_is_alone_on_stdout_and_descendants_are_traced)
{
    const struct shell_result *result = shell(RECORD " --detail --format json -o a/b sh -c 'echo noise;"
                                                     "workload cpu 1 decode=2 & workload cpu 1 decode=3; wait'");
    ck_assert_int_eq(result->status, 0);
    ASSERT_HAS(result->err, "noise");
    json_t *summary = json_loads(result->out, 0, NULL);
    assert_json_equal(summary, analyze("a/b"));
    assert_complete(summary);
    ck_assert_uint_eq(json_array_size(json_object_get(summary, "contexts")), 2);
    ck_assert_int_eq(runs_in("a"), 5);
    shell_ok("babeltrace2 a | grep -c infer:op_dispatch");
    json_decref(summary);
}
END_TEST

START_TEST(a_failure_is_reported_with_what_was_traced)
{
    static const struct {
        const char *command;
        const char *out;
        const char *err;
    } cases[] = {
        {"-- sh -c 'workload cpu 1 decode=2 cancel; exit 7'", "cancelled, in run 2", "sh exited with status 7"},
        {"-- workload cpu 1 decode=2 crash", "was in flight", "workload was ended by signal 9"},
        {"-- true", "", "nothing was traced"},
        {"-- infer-run --version", "", "loaded libinfer, and ran no model"},
        {"-- ./absent", "", "cannot run ./absent: No such file"},
        {"-o gone sh -c 'workload cpu 1 decode=1; rm -r gone'", "", "folder was removed"},
        {"-o .. -- true", "", "is not an empty folder"},
    };
    const struct shell_result *result = shell(RECORD " %s", cases[_i].command);
    ck_assert_int_eq(result->status, 1);
    ASSERT_HAS(result->out, cases[_i].out);
    ASSERT_HAS(result->err, cases[_i].err);
    assert_left_nothing();
}
END_TEST

START_TEST(missing_tools_are_named)
{
    const struct shell_result *result = shell("a=$(command -v infer-analyze); PATH=/absent \"$a\" record true");
    ck_assert_int_eq(result->status, 1);
    ASSERT_HAS(result->err, "install lttng-tools");
}
END_TEST

static bool has_session_of(pid_t recorder)
{
    return shell("lttng --no-sessiond --mi=xml list | grep -q '>infer-record-%d-'", recorder)->status == 0;
}

START_TEST(a_signal_ends_the_command_its_descendants_and_the_session)
{
    static const struct {
        int number;
        const char *command;
    } cases[] = {
        {SIGINT, "workload cpu 1 decode=4 pause"},
        {SIGTERM, "sh -c 'workload cpu 1 decode=4 pause; true'"},
        {SIGHUP, "sh -c 'setsid workload cpu 1 decode=4 pause; true'"},
        {SIGUSR2, "sh -c '(workload cpu 1 decode=4 pause; true); true'"},
        {SIGINT, "sh -c 'workload cpu 1 decode=4 pause <&3 & wait' 3<&0"}, /* a background job ignores it */
    };
    struct paused recording = paused_start(RECORD " -o trace -- %s 2>log", cases[_i].command);
    ck_assert(has_session_of(recording.pid));
    kill(recording.pid, cases[_i].number);
    siginfo_t ended;
    waitid(P_PID, (id_t)recording.pid, &ended, WEXITED | WNOWAIT); /* before its stdin closes */
    ck_assert_int_ne(shell("ls /proc/%s/fd/0", recording.line)->status, 0);
    int status = paused_finish(&recording);
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) == 1);
    ASSERT_HAS(shell_ok("cat log"), "was ended by signal");
    ck_assert(!has_session_of(recording.pid));
    ck_assert_int_eq(runs_in("trace"), 4);
    assert_left_nothing();
}
END_TEST

START_TEST(a_traced_descendant_that_outlives_the_command_is_waited_for)
{
    struct paused recording =
        paused_start(RECORD " -o trace sh -c 'setsid workload cpu 1 decode=10 pause decode=10 <&3 &"
                            "until [ -e traced ]; do sleep 0.05; done' 3<&0 2>log");
    shell_ok("touch traced; until grep -q 'waiting for workload' log; do sleep 0.05; done");
    ck_assert_int_eq(paused_finish(&recording), 0);
    ck_assert_int_eq(runs_in("trace"), 20);
}
END_TEST

START_TEST(an_untraced_descendant_is_named_and_left)
{
    const struct shell_result *result = shell(RECORD " sh -c 'workload cpu 1 decode=1; sleep 60 & echo $! >pid'");
    ck_assert_int_eq(result->status, 0);
    ASSERT_HAS(result->err, "warning: sh left sleep (pid");
    shell_ok("kill $(cat pid)");
}
END_TEST

START_TEST(a_loop_of_short_programs_reuses_buffers)
{
    const json_t *summary =
        analyze("record -o trace --format json sh -c 'for i in $(seq 12); do workload cpu 1 decode=$i; done'");
    assert_complete(summary);
    ck_assert_uint_eq(json_array_size(json_object_get(summary, "contexts")), 12);
    ck_assert_int_eq(decode_runs(summary), 78);
    ck_assert_int_lt(strtol(shell_ok("find trace -name metadata | wc -l"), NULL, 10), 5);
}
END_TEST

START_TEST(a_child_that_forks_without_exec_is_traced)
{
    shell_ok("ASAN_OPTIONS=detect_leaks=0 " RECORD " -o trace workload cpu 1 decode=1 fork=2 fork=4 fork=8");
    assert_complete(analyze("trace"));
    ck_assert_int_eq(runs_in("trace"), 15);
}
END_TEST

/* All run at once, so that each has buffers of its own, whose folder and metadata bear its name. */
START_TEST(any_name_of_a_program_or_folder_will_do)
{
    static const char *const names[] = {"a\"b", "back\\", "x\n};\ny", "._hidden", "%s *", "\xff\xfe", "ééééééééé"};
    int count = sizeof names / sizeof *names;
    if (shell("lttng --version | grep -q ' 2\\.1[34]\\.'")->status != 0) {
        report_skip("names that are not UTF-8", "this LTTng gives such a process no buffers of its own");
        count -= 2;
    }
    shell_ok("mkdir names");
    for (int i = 0; i < count; i++)
        shell_ok("ln -s $(command -v workload) 'names/%s'", names[i]);
    shell_ok(RECORD " -o 'it \"is\" a:b#?%%20' sh -c 'for name in names/* names/._*; do"
                    "(until [ $(wc -l <pids) = %d ]; do sleep 0.05; done) | \"$name\" cpu 1 decode=1 pause >>pids & "
                    "done; wait' 3>pids",
             count);
    const json_t *summary = analyze("it*");
    assert_complete(summary);
    ck_assert_int_eq(decode_runs(summary), count);
    ck_assert(json_find(json_object_get(summary, "contexts"), "program", names[0]));
}
END_TEST

/* The first has not yet written anything, and the second names the folder in another way. */
START_TEST(a_folder_serves_one_recording)
{
    struct paused first = paused_start(RECORD " -o trace sh -c 'echo; read line; workload cpu 1 decode=1' 2>log");
    shell_ok("ln -s trace link");
    const struct shell_result *second = shell(RECORD " -o link workload cpu 1 decode=2");
    ck_assert_int_eq(second->status, 1);
    ASSERT_HAS(second->err, "in use by another recording");
    ck_assert_int_eq(paused_finish(&first), 0);
    ck_assert_int_eq(runs_in("trace"), 1);
}
END_TEST

START_TEST(other_programs_and_sessions_are_left_alone)
{
    struct paused other = paused_start("exec workload cpu 1 pause decode=10 pause decode=1");
    session_create(&other, "", "");
    session_start("'infer:*'");
    struct paused recording = paused_start(RECORD " -o ours -- workload cpu 1 decode=2 pause 2>log");
    paused_resume(&other);
    shell_ok("workload cpu 1 decode=20");
    ck_assert_int_eq(paused_finish(&recording), 0);
    ck_assert_int_eq(runs_in("ours"), 2);
    ck_assert_str_eq(shell_ok("find ours -name metadata | wc -l"), "1\n");
    paused_finish(&other);
    shell_ok("lttng destroy | grep $SESSION"); /* it is still the current session */
    ck_assert_int_eq(runs_in("trace"), 11);
}
END_TEST

/* As root both use one daemon, which the first may have started. */
START_TEST(a_recording_outlives_the_one_that_began_before_it)
{
    struct paused first = paused_start(RECORD " -o first -- workload cpu 1 decode=1 pause 2>log");
    struct paused second = paused_start(RECORD " -o second -- workload cpu 1 pause decode=2 2>/dev/null");
    ck_assert_int_eq(paused_finish(&first), 0);
    ck_assert_int_eq(paused_finish(&second), 0);
    ck_assert_int_eq(runs_in("first"), 1);
    ck_assert_int_eq(runs_in("second"), 2);
    shell_ok("pid=$(sed -n 's/.*lttng-sessiond (pid \\([0-9]*\\)) stays.*/\\1/p' log);"
             "if [ -n \"$pid\" ] && ! lttng --mi xml list | grep -q '<session>'; then kill $pid;"
             "for i in $(seq 100); do test -e /proc/$pid/fd/0 || break; sleep 0.1; done; fi");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("record");
    TCase *alone = add_folder_case(suite, "alone");
    tcase_add_test(alone, it_prints_the_summary_and_keeps_nothing);
    tcase_add_test(alone, json_is_alone_on_stdout_and_descendants_are_traced);
    tcase_add_test(alone, missing_tools_are_named);
    TCase *shared = add_daemon_case(suite, "with a daemon");
    tcase_add_loop_test(shared, a_failure_is_reported_with_what_was_traced, 0, 7);
    tcase_add_loop_test(shared, a_signal_ends_the_command_its_descendants_and_the_session, 0, 5);
    tcase_add_test(shared, a_traced_descendant_that_outlives_the_command_is_waited_for);
    tcase_add_test(shared, an_untraced_descendant_is_named_and_left);
    tcase_add_test(shared, a_loop_of_short_programs_reuses_buffers);
    tcase_add_test(shared, a_child_that_forks_without_exec_is_traced);
    tcase_add_test(shared, any_name_of_a_program_or_folder_will_do);
    tcase_add_test(shared, a_folder_serves_one_recording);
    tcase_add_test(shared, other_programs_and_sessions_are_left_alone);
    tcase_add_test(add_folder_case(suite, "two at once"), a_recording_outlives_the_one_that_began_before_it);
    return suite;
}
