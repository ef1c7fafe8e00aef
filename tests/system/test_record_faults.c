/* What infer-analyze record saves and cleans up when something breaks. Each test has a daemon of its own to lose. */
#include "tests/support/private_daemon.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define RECORD "TMPDIR=$PWD exec $AS bin/infer-analyze record"
#define AWAIT(condition) "until " condition "; do sleep 0.05; done"

/* The recording's output is in ./out and ./log, and its trace in `trace`. */
static void assert_saved_a_part(int status, const char *trace, const char *cause)
{
    ck_assert_int_eq(status, 1);
    json_t *summary = json_loads(shell_ok("cat out"), 0, NULL);
    ck_assert_msg(summary, "there is no summary: %s", shell_ok("cat log"));
    assert_incomplete(summary, cause, "");
    ck_assert_int_gt(decode_runs(summary), 0);
    ck_assert_int_ge(decode_runs(analyze("%s", trace)), decode_runs(summary));
    json_decref(summary);
}

START_TEST(what_reached_the_disk_outlives_the_session)
{
    static const char *const blows[] = {
        "kill -9 $daemon",         "kill -9 $(grep -l \"(lttng-consumerd) . $daemon \" /proc/*/stat | cut -d / -f 3)",
        "kill -9 -$group",         "kill $daemon; while $AS lttng --no-sessiond list; do sleep 0.05; done",
        "$AS lttng destroy --all", "$AS lttng stop $($AS lttng list | grep -om 1 'infer-record-[-[:alnum:]]*')",
    };
    struct paused daemon = start_private_daemon("");
    struct paused recording =
        paused_start(RECORD " -o trace --format json sh -c "
                            "'bin/workload cpu 1 decode=2000 pause decode=9 >&3' 3>&1 >out 2>log");
    shell_ok(AWAIT("[ -n \"$(find trace -name 'infer_*' -size +200k)\" ]"));
    shell_ok("daemon=$(cat .lttng/lttng-sessiond.pid) group=%d; %s", daemon.pid, blows[_i]);
    int status = paused_finish(&recording);
    paused_finish(&daemon);
    assert_saved_a_part(WEXITSTATUS(status), "trace", "the session failed while it recorded");
}
END_TEST

/* TMPDIR is on that disk too. The second program of a loop writes through other buffers than the first. */
START_TEST(what_fits_on_a_full_disk_is_read)
{
    const struct shell_result *result =
        shell("unshare -m sh -c 'mount -t tmpfs -o size=1200k,mode=777 full trace && TMPDIR=trace $AS "
              "bin/infer-analyze record "
              "-o trace/t --format json sh -c \"%s bin/workload cpu 1 decode=8000\" >out 2>log;"
              "status=$?; cp -r trace copy; exit $status'",
              _i ? "bin/workload cpu 1;" : "");
    assert_saved_a_part(result->status, "copy", "the trace's disk was full");
}
END_TEST

START_TEST(a_disk_that_was_full_for_a_while_fails_the_recording)
{
    const struct shell_result *result =
        shell("unshare -m sh -c 'mount -t tmpfs -o size=1800k,mode=777 full trace && $AS bin/infer-analyze record "
              "-o trace/t --format json sh -c \"head -c 600k /dev/zero >trace/filler; bin/workload cpu 1 decode=8000;"
              "sleep 1; rm trace/filler\" >out 2>log; status=$?; cp -r trace copy; exit $status'");
    assert_saved_a_part(result->status, "copy", "the trace's disk was full");
}
END_TEST

/* As when the disk is full only between two of record's looks at it. */
START_TEST(a_trace_that_was_damaged_unseen_fails_the_recording)
{
    const struct shell_result *result =
        shell(RECORD " -o trace --format json sh -c 'bin/workload cpu 1 decode=9; rm trace/ust/pid/*/infer_0;"
                     "bin/workload cpu 1 decode=9' >out 2>log");
    assert_saved_a_part(result->status, "trace", "is missing");
}
END_TEST

START_TEST(a_killed_program_of_a_loop_loses_only_its_own_runs)
{
    struct paused daemon = start_private_daemon("");
    shell(RECORD " -o trace taskset -c \"$(taskset -pc $$ | sed 's/.*: //; s/[-,].*//')\" sh -c "
                 "'for action in 1 2 4 \"0 jam\" 8 16; do bin/workload cpu 1 decode=$action; done'");
    paused_finish(&daemon);
    ck_assert_int_eq(decode_runs(analyze("trace")), 31);
}
END_TEST

/* With no daemon to find, record starts one. The last two cases kill the guard too, as killing by command line would.
 */
START_TEST(nothing_stays_of_a_killed_recording)
{
    struct paused daemon = _i % 2 ? start_private_daemon("") : (struct paused){0};
    struct paused recording = paused_start(RECORD " -o trace bin/workload cpu 1 decode=3 pause");
    shell_ok("cat infer-record-*/.lttng/lttng-sessiond.pid >started || $AS lttng list | grep infer-record");
    if (_i >= 2)
        shell_ok("kill -9 $(grep -l '(infer-guard) . %d ' /proc/*/stat | cut -d / -f 3)", recording.pid);
    kill(recording.pid, SIGKILL);
    paused_finish(&recording);
    shell_ok(_i >= 2 ? RECORD " bin/workload cpu 1 decode=1" : AWAIT("! ls -d infer-record-*"));
    ck_assert_int_ne(shell("ls -d infer-record-*")->status, 0);
    ck_assert_int_ne(shell(daemon.pid ? "$AS lttng list | grep infer-record" : "ls /proc/$(cat started)/fd/2")->status,
                     0);
    if (daemon.pid)
        paused_finish(&daemon);
    ck_assert_int_eq(decode_runs(analyze("trace")), 3);
}
END_TEST

START_TEST(the_daemon_that_it_starts_listens_on_no_port)
{
    struct paused recording = paused_start(RECORD " bin/workload cpu 1 decode=1 pause");
    shell_ok("ls -l /proc/$(cat infer-record-*/.lttng/lttng-sessiond.pid)/fd | grep -o 'socket:.*' | tr -dc '0-9\\n' | "
             "grep . >sockets");
    ck_assert_str_eq(shell("awk '{ print $10 }' /proc/net/tcp | grep -xFf sockets")->out, "");
    ck_assert_int_eq(paused_finish(&recording), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("record's faults");
    TCase *tcase = add_folder_case(suite, "faults");
    tcase_add_checked_fixture(tcase, prepare_private_user, NULL);
    tcase_add_loop_test(tcase, what_reached_the_disk_outlives_the_session, 0, 6);
    if (may_mount()) {
        tcase_add_loop_test(tcase, what_fits_on_a_full_disk_is_read, 0, 2);
        tcase_add_test(tcase, a_disk_that_was_full_for_a_while_fails_the_recording);
    }
    tcase_add_test(tcase, a_trace_that_was_damaged_unseen_fails_the_recording);
    tcase_add_test(tcase, a_killed_program_of_a_loop_loses_only_its_own_runs);
    tcase_add_loop_test(tcase, nothing_stays_of_a_killed_recording, 0, 4);
    tcase_add_test(tcase, the_daemon_that_it_starts_listens_on_no_port);
    return suite;
}
