/* Whatever happens to tracing, the traced program goes on, with the same results. A block would meet the
 * case's time limit. */
#include "tests/support/backends.h"
#include "tests/support/trace_rig.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Root's daemon is the host's, so root has these tests run as nobody, with copies of the programs. */
static void prepare_private_user(void)
{
    char folder[256];
    ck_assert(getcwd(folder, sizeof folder));
    setenv("LTTNG_HOME", folder, true);
    setenv("AS", geteuid() ? "" : "setpriv --reuid=65534 --regid=65534 --clear-groups", true);
    shell_ok("w=$(command -v workload) && mkdir bin lib trace && cp $w bin && cp ${w%%/*}/../lib/libinfer*.0 lib &&"
             "chmod -R a+rX . && chmod a+x .. && if [ -n \"$AS\" ]; then chown -R 65534 .; fi");
}

/* It leads a process group, which holds its helpers too, and which ends with its stdin. */
static struct paused start_private_daemon(const char *wrapper)
{
    return paused_start(
        "exec %s setsid $AS sh -c 'trap echo USR1; lttng-sessiond --no-kernel --sig-parent 2>/dev/null &"
        "wait; read line; kill -9 0'",
        wrapper);
}

/* Its buffers are far smaller than what the program writes. */
static void start_private_session(void)
{
    shell_ok("$AS sh -c 'lttng --no-sessiond create private --output=\"$PWD/trace\" &&"
             "lttng enable-channel -u -s private --subbuf-size=16k --num-subbuf=4 main &&"
             "lttng enable-event -u -s private -c main infer:* && lttng start private'");
}

START_TEST(the_program_outlives_a_killed_or_frozen_daemon)
{
    struct paused daemon = start_private_daemon("");
    start_private_session();
    struct paused workload = paused_start("exec $AS bin/workload cpu 1 decode=200 pause decode=1000 layers=2 decode=1");
    shell_ok("until [ -n \"$(find trace -name 'main_*[0-9]' -size +0)\" ]; do sleep 0.05; done"); /* it was traced */
    ck_assert_int_eq(kill(-daemon.pid, _i ? SIGSTOP : SIGKILL), 0);
    int status = paused_finish(&workload);
    int newcomer = shell("LTTNG_UST_REGISTER_TIMEOUT=100 $AS bin/workload cpu 1 decode=1")->status;
    kill(-daemon.pid, SIGKILL);
    paused_finish(&daemon);
    ck_assert_int_eq(status, 0);
    ck_assert_int_eq(newcomer, 0);
}
END_TEST

START_TEST(the_program_outlives_a_full_disk)
{
    struct paused daemon =
        start_private_daemon("unshare -m sh -c 'mount -t tmpfs -o size=256k,mode=777 full trace && exec \"$@\"' -");
    start_private_session();
    struct paused workload = paused_start("exec $AS bin/workload cpu 1 spin decode=1000 layers=2 decode=1");
    shell_ok("until [ $(stat -f -c %%a /proc/%d/cwd/trace) = 0 ]; do sleep 0.05; done", daemon.pid);
    int status = paused_finish(&workload);
    paused_finish(&daemon);
    ck_assert_int_eq(status, 0);
}
END_TEST

START_TEST(record_names_a_full_disk)
{
    const struct shell_result *result = shell("unshare -m sh -c 'mount -t tmpfs -o size=64k full trace &&"
                                              "exec infer-analyze record -o trace workload cpu 1 decode=2000'");
    ck_assert_int_eq(result->status, 1);
    ASSERT_HAS(result->err, "the trace's disk is full");
}
END_TEST

START_TEST(a_recording_whose_daemon_dies_is_incomplete)
{
    shell_ok("cp $(command -v infer-analyze) bin");
    struct paused daemon = start_private_daemon("");
    const struct shell_result *result =
        shell("$AS bin/infer-analyze record --format json sh -c 'bin/workload cpu 1 decode=2 &&"
              "until [ -n \"$(find \"${INFER_RECORD_SOCKET%%/*}\" -name metadata -size +0)\" ]; do sleep 0.02; done; "
              "kill -9 -%d'",
              daemon.pid);
    paused_finish(&daemon);
    ck_assert_int_eq(result->status, 1);
    ASSERT_HAS(result->out, "\"complete\": false");
    ASSERT_HAS(result->out, "the session failed while it recorded");
}
END_TEST

START_TEST(sessions_come_and_go_while_it_runs)
{
    enum { SESSIONS = 4 };
    struct paused workload = paused_start("exec workload cpu 1 spin");
    for (int i = 0; i < SESSIONS; i++) {
        session_create(&workload, "", i % 2 ? "--buffers-pid --subbuf-size=256k" : "");
        session_start(i % 3 ? ALWAYS_ON : "'infer:*'");
        shell_ok("lttng stop --no-wait $SESSION && lttng start $SESSION &&"
                 "until [ -n \"$(find trace -name 'main_*[0-9]' -size +200k)\" ]; do sleep 0.02; done");
        session_destroy();
        const json_t *summary = analyze("trace --by op");
        ck_assert_int_gt(decode_runs(summary), 0);
        shell_ok("rm -r trace");
    }
    ck_assert_int_eq(paused_finish(&workload), 0);
}
END_TEST

/* At the detail level, so that the flusher has a thread when it forks. */
START_TEST(a_forked_child_is_traced_as_a_process_of_its_own)
{
    struct paused daemon = start_private_daemon("");
    shell_ok(
        "$AS sh -c 'lttng --no-sessiond create private --output=\"$PWD/trace\" &&"
        "lttng enable-channel -u -s private --buffers-pid --subbuf-size=256k main &&"
        "lttng enable-event -u -s private -c main infer:* && lttng start private &&"
        "ASAN_OPTIONS=detect_leaks=0 bin/workload cpu 1 decode=1 fork=2 fork=4 decode=8 && lttng destroy private'");
    paused_finish(&daemon);
    const json_t *summary = analyze("trace");
    assert_complete(summary);
    ck_assert_int_eq(decode_runs(summary), 15);
    ck_assert_str_eq(shell_ok("find trace -name metadata | wc -l"), "3\n");
}
END_TEST

START_TEST(the_library_is_loaded_and_unloaded_again_and_again)
{
    const json_t *summary =
        analyze("record --detail --format json sh -c 'reload $(dirname $(command -v reload))/plugin.so 20'");
    assert_complete(summary);
    ck_assert_int_eq(decode_runs(summary), 20);
    ck_assert_uint_eq(json_array_size(json_object_get(summary, "contexts")), 20);
}
END_TEST

START_TEST(logits_are_the_same_bits_with_tracing_on_and_off)
{
    setenv("RUN",
           _i ? "infer-run -m m.gguf --tokens 1,5,9 -n 1 --backend vulkan --logits"
              : "infer-run -m m.gguf --tokens 1,5,9 -n 1 --backend cpu --logits",
           true);
    shell_ok("infer-mkmodel micro m.gguf && INFER_TIMING=off $RUN off && test -s off &&"
             "infer-analyze record -o trace $RUN on &&"
             "INFER_TIMING=query INFER_PERF_LOGGER=1 infer-analyze record --detail $RUN detail &&"
             "cmp off on && cmp off detail");
    assert_adds_up(analyze("trace"));
}
END_TEST

static bool may_mount(void)
{
    bool allowed = system("unshare -m mount -t tmpfs probe /tmp 2>/dev/null") == 0;
    if (!allowed)
        report_skip("a full disk", "it needs root's right to mount");
    return allowed;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("the traced program");
    TCase *tcase = add_folder_case(suite, "private daemon");
    tcase_add_checked_fixture(tcase, prepare_private_user, NULL);
    tcase_add_loop_test(tcase, the_program_outlives_a_killed_or_frozen_daemon, 0, 2);
    if (may_mount()) {
        tcase_add_test(tcase, the_program_outlives_a_full_disk);
        tcase_add_test(tcase, record_names_a_full_disk);
    }
    tcase_add_test(tcase, a_recording_whose_daemon_dies_is_incomplete);
    tcase_add_test(tcase, a_forked_child_is_traced_as_a_process_of_its_own);
    tcase = add_daemon_case(suite, "shared daemon");
    tcase_add_test(tcase, sessions_come_and_go_while_it_runs);
    tcase_add_test(tcase, the_library_is_loaded_and_unloaded_again_and_again);
    tcase_add_loop_test(tcase, logits_are_the_same_bits_with_tracing_on_and_off, 0,
                        vulkan_or_skip("logits on Vulkan") ? 2 : 1);
    return suite;
}
