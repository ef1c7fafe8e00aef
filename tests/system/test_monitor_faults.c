/* `infer-analyze monitor` when it, its daemon, its disk or a traced program fails. */
#include "tests/support/monitor_rig.h"

#include <glib.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#define DECODES "infer_run_duration_seconds_count"

static long long finish_paced(struct paused *paced)
{
    long long runs = paced_tell(paced, "rest");
    ck_assert_int_eq(paused_finish(paced), 0);
    return runs;
}

/* The history has each run, or says that it was lost. Returns how many were. */
static long long assert_accounted(long long runs)
{
    const json_t *summary = analyze("watch");
    long long lost = integer_of(json_object_get(summary, "loss"), "runs");
    ck_assert_int_eq(decode_runs(summary) + lost, runs);
    return lost;
}

/* Returns once runs that are made from now on show. */
static void await_more_runs(void)
{
    monitor_await("infer_monitor_chunks_total", monitor_metric("infer_monitor_chunks_total") + 1);
    monitor_await(DECODES, monitor_metric(DECODES) + 1);
}

/* The slow program defines its plan only once. The kills come before, in and after commits. */
START_TEST(the_history_has_every_run_once_after_kills)
{
    struct paused daemon = start_private_daemon("");
    monitor_start("--interval 1s");
    struct paused slow = paused_start("exec $AS bin/paced 1 10");
    struct paused fast = paused_start("exec $AS bin/paced 2 500");
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int kills = 0; kills < 8; kills++) {
        g_usleep((gulong)g_rand_int_range(random, 0, 2500000));
        monitor_stop(SIGKILL);
        monitor_start("--interval 1s");
    }
    long long runs = finish_paced(&slow) + finish_paced(&fast);
    monitor_stop(SIGTERM);
    ck_assert_int_eq(assert_accounted(runs), 0);
    assert_complete(analyze("watch"));
    ck_assert_int_eq(decode_runs(analyze("watch --model toy")), runs);
    paused_finish(&daemon);
}
END_TEST

START_TEST(with_no_monitor_the_session_stops_at_its_bound)
{
    struct paused daemon = start_private_daemon("");
    monitor_start("--keep-size 16M");
    struct paused paced = paused_start("exec $AS bin/paced 10 2000");
    monitor_await(DECODES, 1);
    monitor_stop(SIGKILL);
    shell_ok("until $AS lttng list | grep -q 'infer-monitor.*inactive'; do sleep 0.2; done");
    ck_assert_int_ge(strtol(shell_ok("du -sm watch/lttng"), NULL, 10), 4);
    monitor_start("--keep-size 16M");
    shell_ok("until $AS lttng list | grep -q 'infer-monitor.*-2 .active'; do sleep 0.2; done");
    await_more_runs();
    ck_assert_double_eq(monitor_metric("infer_monitor_outages_total"), 1);
    long long runs = finish_paced(&paced);
    monitor_stop(SIGTERM);
    ck_assert_int_gt(assert_accounted(runs), 0);
    assert_incomplete(analyze("watch"), "the session stopped", "no monitor ran");
    paused_finish(&daemon);
}
END_TEST

START_TEST(it_goes_on_after_its_daemon_is_killed)
{
    monitor_start("");
    struct paused paced = paused_start("exec $AS bin/paced 1 200");
    monitor_await(DECODES, 1);
    /* A frozen daemon holds up neither the program nor a scrape. */
    shell_ok("kill -STOP $(cat watch/lttng/*/daemon.pid)");
    for (long long before = paced_tell(&paced, ""); paced_tell(&paced, "") < before + 500;)
        g_usleep(50000);
    ck_assert_double_gt(monitor_metric("infer_monitor_lag_seconds"), 2);
    shell_ok("kill -KILL $(cat watch/lttng/*/daemon.pid)");
    monitor_await("infer_trace_lost_total{what=\"runs\"}", 1);
    ck_assert_double_eq(monitor_metric("infer_monitor_outages_total"), 1);
    long long runs = finish_paced(&paced);
    monitor_stop(SIGTERM);
    ck_assert_int_gt(assert_accounted(runs), 0);
}
END_TEST

/* The monitor and its daemon see the step. */
START_TEST(dates_follow_a_step_of_the_clock)
{
    shell_ok("cp \"$(dirname \"$(command -v workload)\")/stepped-clock.so\" .");
    g_autofree char *user = g_strdup(getenv("AS"));
    g_autofree char *stepping = g_strconcat(user,
                                            " env LD_PRELOAD=./stepped-clock.so CLOCK_STEPPED=stepped "
                                            "ASAN_OPTIONS=verify_asan_link_order=0",
                                            NULL);
    setenv("AS", stepping, true);
    monitor_start("");
    struct paused paced = paused_start("exec %s bin/paced 1 200", user);
    monitor_await(DECODES, 1);
    shell_ok("touch stepped");
    monitor_await("infer_monitor_outages_total", 1);
    monitor_await("infer_monitor_chunks_total", monitor_metric("infer_monitor_chunks_total") + 3);
    await_more_runs();
    long long runs = finish_paced(&paced);
    monitor_stop(SIGTERM);
    assert_accounted(runs);
    ck_assert_int_gt(decode_runs(analyze("watch --since @%ld", (long)time(NULL) + 80000)), 0);
}
END_TEST

START_TEST(it_goes_on_after_a_full_disk)
{
    ck_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    shell_ok("mkdir watch && mount -t tmpfs -o size=16m,mode=777 small watch");
    struct paused daemon = start_private_daemon("");
    monitor_start("--interval 1s");
    struct paused paced = paused_start("exec $AS bin/paced 1 200");
    monitor_await(DECODES, 1);
    struct paused filler =
        paused_start("echo; until timeout 0.05 head -c 1 >/dev/null; do cat /dev/zero; done >>watch/filler 2>&-");
    monitor_await("infer_monitor_failed_commits_total", 1);
    monitor_await("infer_monitor_outages_total", 1);
    paused_finish(&filler);
    shell_ok("rm watch/filler");
    monitor_await("infer_trace_lost_total{what=\"runs\"}", 1);
    await_more_runs();
    long long runs = finish_paced(&paced);
    monitor_stop(SIGTERM);
    ck_assert_int_gt(assert_accounted(runs), 0);
    paused_finish(&daemon);
}
END_TEST

START_TEST(a_program_that_is_killed_in_an_event_jams_nothing)
{
    struct paused daemon = start_private_daemon("");
    monitor_start("");
    shell("for action in 1 2 '0 jam' 4 8; do $AS bin/workload cpu 1 cpu=0 decode=$action; done");
    ck_assert_double_eq(monitor_await(DECODES, 15), 15);
    ck_assert_double_eq(monitor_metric("infer_monitor_outages_total"), 0);
    monitor_stop(SIGTERM);
    paused_finish(&daemon);
}
END_TEST

/* It must not go on with no port, or with no spans. A service manager starts it again. */
START_TEST(it_fails_when_a_helper_is_killed)
{
    static const char *const helpers[] = {"infer-http", "infer-otlp"};
    shell_ok("$AS mkdir relay");
    monitor_start("--relay relay --otlp http://127.0.0.1:1"); /* no request comes, so nothing is sent */
    shell_ok("until for pid in $(cat /proc/%d/task/*/children); do grep -qx %s /proc/$pid/comm && kill -9 $pid; done;"
             "grep -q 'has ended' monitor.log; do sleep 0.1; done",
             monitor_pid(), helpers[_i]);
    ck_assert_int_eq(WEXITSTATUS(monitor_wait()), 1);
    g_autofree char *said = g_strdup_printf("the process %s has ended: Killed", helpers[_i]);
    ASSERT_HAS(shell_ok("cat monitor.log"), said);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("monitor faults");
    tcase_add_test(add_monitor_case(suite, "kills"), the_history_has_every_run_once_after_kills);
    tcase_add_test(add_monitor_case(suite, "bound"), with_no_monitor_the_session_stops_at_its_bound);
    tcase_add_test(add_monitor_case(suite, "daemon"), it_goes_on_after_its_daemon_is_killed);
    tcase_add_test(add_monitor_case(suite, "jam"), a_program_that_is_killed_in_an_event_jams_nothing);
    tcase_add_test(add_monitor_case(suite, "clock"), dates_follow_a_step_of_the_clock);
    tcase_add_loop_test(add_monitor_case(suite, "helpers"), it_fails_when_a_helper_is_killed, 0, 2);
    if (may_mount())
        tcase_add_test(add_monitor_case(suite, "disk"), it_goes_on_after_a_full_disk);
    return suite;
}
