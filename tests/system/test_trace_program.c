/* Whatever happens to tracing, the traced program goes on, with the same results. A block would meet the
 * case's time limit. */
#include "tests/support/backends.h"
#include "tests/support/private_daemon.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static const json_t *trace_each_process(const char *actions)
{
    struct paused daemon = start_private_daemon("");
    shell_ok("$AS sh -c 'lttng --no-sessiond create private --output=\"$PWD/trace\" &&"
             "lttng enable-channel -u -s private --buffers-pid --subbuf-size=256k main &&"
             "lttng enable-event -u -s private -c main infer:* && lttng start private &&"
             "ASAN_OPTIONS=detect_leaks=0 bin/workload cpu 1 %s && lttng destroy private'",
             actions);
    paused_finish(&daemon);
    const json_t *summary = analyze("trace");
    assert_complete(summary);
    return summary;
}

/* At the detail level, so that the flusher has a thread when it forks. One child exits without a run. */
START_TEST(a_forked_child_is_traced_as_a_process_of_its_own)
{
    ck_assert_int_eq(decode_runs(trace_each_process("decode=1 fork=2 fork=0 fork=4 decode=8")), 15);
    ck_assert_str_eq(shell_ok("grep -rl toy trace | xargs dirname | sort -u | wc -l"), "3\n");
}
END_TEST

START_TEST(a_child_that_only_execs_does_not_register)
{
    ck_assert_int_eq(decode_runs(trace_each_process("decode=1 exec=3 decode=2")), 3);
    ck_assert_str_eq(shell_ok("find trace -name metadata | wc -l"), "1\n");
}
END_TEST

/* The two ways that doc/recording.md calls safe. */
START_TEST(a_program_that_closes_all_descriptors_keeps_its_own)
{
    static const char *const commands[] = {
        "workload cpu 1 detach close=from context=toy",
        "env LD_PRELOAD=liblttng-ust-fd.so.1 workload cpu 1 close=each",
    };
    struct paused workload = session_begin(
        "", "", "ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0 exec %s pause decode=3", commands[_i]);
    session_end(&workload);
    ck_assert_int_eq(decode_runs(analyze("trace")), 3);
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

Suite *test_suite(void)
{
    Suite *suite = suite_create("the traced program");
    TCase *tcase = add_folder_case(suite, "private daemon");
    tcase_add_checked_fixture(tcase, prepare_private_user, NULL);
    tcase_add_loop_test(tcase, the_program_outlives_a_killed_or_frozen_daemon, 0, 2);
    if (may_mount())
        tcase_add_test(tcase, the_program_outlives_a_full_disk);
    tcase_add_test(tcase, a_forked_child_is_traced_as_a_process_of_its_own);
    tcase_add_test(tcase, a_child_that_only_execs_does_not_register);
    tcase = add_daemon_case(suite, "shared daemon");
    tcase_add_test(tcase, sessions_come_and_go_while_it_runs);
    tcase_add_loop_test(tcase, a_program_that_closes_all_descriptors_keeps_its_own, 0, 2);
    tcase_add_test(tcase, the_library_is_loaded_and_unloaded_again_and_again);
    tcase_add_loop_test(tcase, logits_are_the_same_bits_with_tracing_on_and_off, 0,
                        vulkan_or_skip("logits on Vulkan") ? 2 : 1);
    return suite;
}
