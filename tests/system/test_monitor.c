/* `infer-analyze monitor` at work: its metrics, its captures, its page and its port. */
#include "tests/support/browser.h"
#include "tests/support/monitor_rig.h"

#include <arpa/inet.h>
#include <glib.h>
#include <poll.h>
#include <unistd.h>

#define HOSTILE "<img src=x onerror=alert(1)>\"}\\\n'&amp;"
#define HOSTILE_PLAIN "<img src=x onerror=alert(1)>\"}\\?'&amp;"
#define HOSTILE_LABEL "model=\"<img src=x onerror=alert(1)>\\\"}\\\\?'&amp;\""
#define PROMTOOL "PATH=$PATH:$CHECKOUT/.deps/promtool promtool"

static bool has_promtool;

static void save_metrics(const char *path)
{
    ck_assert(g_file_set_contents(path, monitor_get("/metrics"), -1, NULL));
}

START_TEST(the_metrics_and_the_history_have_every_run)
{
    /* It starts a daemon too. Its collector is down: a port that is ours, where nothing listens. */
    struct sockaddr_in closed = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int held = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert(held >= 0 && bind(held, (struct sockaddr *)&closed, sizeof closed) == 0 &&
              getsockname(held, (struct sockaddr *)&closed, &(socklen_t){sizeof closed}) == 0);
    g_autofree char *options = g_strdup_printf("--otlp http://127.0.0.1:%d", ntohs(closed.sin_port));
    monitor_start(options);
    setenv("STAGE_NAME", HOSTILE, true);
    shell_ok("$AS bin/stage context=1 plan=4 request=20,5 request=8,3 runs=5 stall=1000 error &&"
             "$AS bin/workload cpu 2 prefill=4 decode=9");
    ck_assert_double_eq(monitor_await("infer_requests_total{" HOSTILE_LABEL, 2), 2);
    ck_assert_double_eq(monitor_await("infer_tokens_total{model=\"toy\",program=\"workload\"", 13), 13);
    ck_assert_double_eq(monitor_metric("infer_time_to_first_token_seconds_count{" HOSTILE_LABEL), 2);
    ck_assert_double_eq(monitor_await("infer_inter_token_latency_seconds_count{" HOSTILE_LABEL, 6), 6);
    ck_assert_double_eq(monitor_metric("infer_errors_total{" HOSTILE_LABEL), 1);
    ck_assert_double_eq(monitor_metric("infer_stall_seconds_total{" HOSTILE_LABEL), 1e-6);
    ck_assert_double_eq(monitor_metric("infer_trace_complete"), 1);
    ck_assert_double_eq(monitor_await("infer_otlp_spans_total{result=\"dropped\"}", 8), 8);
    /* A child that it forks could wait for ever for a lock that a second thread held. */
    ck_assert_str_eq(shell_ok("ls /proc/%d/task | wc -l", monitor_pid()), "1\n");
    save_metrics("before");
    shell_ok("grep -q 'le=\"0.004\"' before && grep -q 'le=\"0.00425\"' before");

    shell_ok("$AS bin/workload cpu 3 decode=7");
    ck_assert_double_eq(monitor_await("infer_runs_total", 22), 22);
    save_metrics("after");
    ck_assert_str_eq(
        shell_ok("awk '/^#|^infer_monitor_lag/ { next } { value = $NF; $NF = \"\" }"
                 "NR == FNR { now[$0] = value; next } !($0 in now) || now[$0] + 0 < value + 0' after before"),
        "");
    if (has_promtool)
        shell_ok(PROMTOOL " check metrics <after");
    double flops = monitor_metric("infer_op_flops_total{model=\"toy\"");

    shell_ok("$AS bin/workload cpu 1 context=late decode=2"); /* in no chunk before the stop */
    monitor_stop(SIGTERM);
    ck_assert_int_eq(decode_runs(analyze("watch")), 23);
    assert_complete(analyze("watch --model toy"));
    ck_assert_double_eq(strtod(shell_ok("infer-analyze export watch --model toy |"
                                        "awk '/^infer_op_flops_total/ { sum += $NF } END { printf \"%%.0f\", sum }'"),
                               NULL),
                        flops);
    ck_assert_int_ne(shell("$AS lttng --no-sessiond list")->status, 0);
    ck_assert_str_eq(shell_ok("find watch/lttng watch/definitions -mindepth 1"), "");
}
END_TEST

START_TEST(a_cards_readings_are_metrics)
{
    struct paused daemon = start_private_daemon("");
    shell_ok("cp \"$(dirname \"$(command -v stage)\")\"/nvml/* lib");
    setenv("LD_LIBRARY_PATH", "lib", true);
    setenv("NVML_NAME", "Card", true);
    setenv("NVML_REASONS", "4", true);
    monitor_start("");
    ck_assert_double_eq(monitor_await("infer_gpu_power_watts{device=\"Card\",bus=", 1), 250);
    ck_assert_double_eq(monitor_metric("infer_gpu_throttled{device=\"Card\""), 1);
    ASSERT_HAS(monitor_get("/"), "250 W");
    save_metrics("metrics");
    if (has_promtool)
        shell_ok(PROMTOOL " check metrics <metrics");
    monitor_stop(SIGTERM);
    paused_finish(&daemon);
}
END_TEST

START_TEST(past_its_limit_further_sources_share_their_series)
{
    struct paused daemon = start_private_daemon("");
    monitor_start("--max-sources 2");
    shell_ok("$AS bin/workload cpu 1 decode=1 $(seq -f 'context=m%%g decode=1' 40)");
    monitor_await("infer_runs_total", 41);
    ck_assert_double_eq(monitor_metric("infer_runs_total{model=\"(other)\""), 39);
    save_metrics("metrics");
    ck_assert_str_eq(shell_ok("grep -o 'model=\"[^\"]*\"' metrics | sort -u | wc -l"), "3\n");
    monitor_stop(SIGINT);
    ck_assert_ptr_null(strstr(shell_ok("$AS lttng --no-sessiond list"), "infer-monitor"));
    paused_finish(&daemon);
}
END_TEST

static void look_at_page(struct paused *paced)
{
    browser_start();
    browser_open(monitor_url());
    ASSERT_HAS(browser_evaluate("document.querySelector('.part').textContent"), HOSTILE_PLAIN);
    ASSERT_HAS(browser_evaluate("document.querySelector('.captures tbody').textContent"), HOSTILE_PLAIN);
    ck_assert_str_eq(browser_evaluate("document.images.length"), "0");
    ck_assert_str_eq(browser_evaluate("document.querySelector('path.trend').getBBox().width > 0"), "true");
    ASSERT_HAS(browser_evaluate("document.querySelector('.ops').textContent"), "MUL_MAT");
    paced_tell(paced, "lost");
    browser_evaluate(
        "new Promise(done => setInterval(() => document.body.textContent.includes('device-lost') && done(), 100))");
    ck_assert_int_eq(browser_requests(), 0);
    ck_assert_int_eq(browser_complaints(), 0);
    g_autofree char *report = g_strdup(browser_evaluate("[...document.querySelectorAll('.captures a')].pop().href"));
    browser_open(report);
    ASSERT_HAS(browser_evaluate("document.querySelector('.delays').textContent"), "submit and wait +200");
    browser_stop();
}

/* At this rate the plan's definition is written only once, chunks before the stall. */
START_TEST(a_stall_is_captured_with_what_it_takes_to_read_it)
{
    struct paused daemon = start_private_daemon("");
    monitor_start("");
    setenv("WORKLOAD_MODEL", HOSTILE, true);
    struct paused paced = paused_start("exec $AS bin/paced 1 25");
    monitor_await("infer_runs_total", 1);
    monitor_await("infer_monitor_chunks_total", monitor_metric("infer_monitor_chunks_total") + 2);
    ck_assert_double_eq(monitor_metric("infer_monitor_captures_total"), 0);
    long long slow = paced_tell(&paced, "stall") + 1;
    while (!strstr(monitor_get("/"), "href=\"captures/"))
        g_usleep(100000);
    ck_assert_double_eq(monitor_metric("infer_monitor_captures_total{kind=\"slow-run\"}"), 1);
    assert_complete(analyze("watch/captures/*"));
    const json_t *runs = analyze("runs watch/captures/* --sort time --top 1");
    ck_assert_int_eq(integer_of(item_of(runs, "runs", 0), "run"), slow);
    shell_ok("babeltrace2 watch/captures/* | grep -q 'infer:plan: .*words = '");
    ck_assert_ptr_null(
        strstr(shell_ok("babeltrace2 watch/captures/*/2*T* | grep -o ' infer:[a-z_]*' | sort -u"), "plan"));
    if (browser_is_installed())
        look_at_page(&paced);
    paused_finish(&paced);
    monitor_stop(SIGTERM);
    paused_finish(&daemon);
}
END_TEST

/* The device is lost in the chunk after the stall's, or on a loaded host later. */
START_TEST(a_worse_incident_right_after_has_its_own_capture)
{
    monitor_start("");
    struct paused paced = paused_start("exec $AS bin/paced 1 50");
    monitor_await("infer_runs_total", 20);
    paced_tell(&paced, "stall");
    shell_ok("until ls watch/captures/*/capture.json; do sleep 0.05; done");
    paced_tell(&paced, "lost");
    monitor_await("infer_monitor_captures_total{kind=\"device-lost\"}", 1);
    paused_finish(&paced);
    monitor_stop(SIGTERM);
    shell_ok("grep -q slow-run watch/captures/*/capture.json && grep -q device-lost watch/captures/*/capture.json");
}
END_TEST

START_TEST(a_run_that_hangs_shows_until_its_program_is_gone)
{
    monitor_start("");
    struct paused stage = paused_start("STAGE_NAME=stage exec $AS bin/stage context=$$ plan=4 runs=2 begin pause");
    fputc('\n', stage.to);
    fflush(stage.to);
    monitor_await("infer_unfinished_run_seconds{model=\"stage\"", 1);
    paused_finish(&stage);
    while (monitor_metric("infer_unfinished_run_seconds") > 0)
        g_usleep(100000);
    monitor_stop(SIGTERM);
}
END_TEST

static void assert_refused(const char *status, const char *request)
{
    const char *answer = monitor_ask(request);
    ck_assert_msg(strlen(answer) > 12 && g_str_has_prefix(answer + 9, status), "%.100s gave: %.200s", request, answer);
}

START_TEST(its_port_refuses_what_it_does_not_serve)
{
    shell_ok("$AS mkdir -p relay outside watch/captures/1 watch/captures/3 && echo secret | tee outside/report.html "
             "watch/report.html >watch/captures/1/report.html && ln -s ../../outside watch/captures/2 &&"
             "ln -s ../../../outside/report.html watch/captures/3");
    monitor_start("--relay relay");
    int slow = monitor_connect();
    ck_assert_str_eq(monitor_get("/captures/1"), "secret\n");
    static const char *const paths[] = {
        "/history.db",      "/captures/",        "/captures/..", "/captures/../../outside",
        "/captures/%2e%2e", "/captures/1/../..", "/captures/2",  "/captures/3"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *request = g_strdup_printf("GET %s HTTP/1.0\r\n\r\n", paths[i]);
        assert_refused("404", request);
    }
    g_autofree char *filler = g_strnfill(20000, 'a');
    g_autofree char *long_address = g_strdup_printf("GET /%s HTTP/1.0\r\n\r\n", filler);
    g_autofree char *long_header = g_strdup_printf("GET / HTTP/1.0\r\nA: %s\r\n\r\n", filler);
    assert_refused("414", long_address);
    assert_refused("431", long_header);
    assert_refused("405", "POST /metrics HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000000\r\n\r\n");
    assert_refused("400", "GET / HTTP/1.1\r\nHost: a\r\nContent-Length: many\r\n\r\n");
    ck_assert_ptr_null(strstr(monitor_ask("\x16\x03\x01 nonsense\r\n\r\n"), " 200 "));
    /* A byte now and then does not keep a connection. */
    while (poll(&(struct pollfd){slow, POLLIN, 0}, 1, 200) == 0)
        send(slow, "G", 1, MSG_NOSIGNAL);
    ck_assert_int_le(read(slow, filler, 1), 0);
    close(slow);

    g_autofree char *address = g_strndup(monitor_url() + strlen("http://"), strlen(monitor_url()) - strlen("http:///"));
    ASSERT_HAS(shell("$AS bin/infer-analyze monitor --dir other --listen %s", address)->err, "--listen names another");
    ASSERT_HAS(shell("$AS bin/infer-analyze monitor --dir watch")->err, "in use by another monitor");
    monitor_stop(SIGTERM);
}
END_TEST

START_TEST(misuse_is_named)
{
    static const char *const cases[][2] = {
        {"", "--dir DIR"},
        {"--dir d d", "no operand"},
        {"--dir d --listen 9464", "such as 127.0.0.1:9464"},
        {"--dir d --keep-size 1000", "16M or more"},
        {"--dir d --keep-size 1GG", "16M or more"},
        {"--dir d --interval 1.5s", "whole seconds"},
        {"--dir d --interval 2d", "at most 1d"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const struct shell_result *result = shell("infer-analyze monitor %s", cases[i][0]);
        ck_assert_int_eq(result->status, 2);
        ASSERT_HAS(result->err, cases[i][1]);
    }
    ASSERT_HAS(shell("infer-analyze monitor --dir d --keep-size 1.5GiB --relay absent")->err, "cannot read absent");
}
END_TEST

START_TEST(a_trigger_can_filter_on_the_duration_of_a_run)
{
    struct paused daemon = start_private_daemon("");
    shell_ok("$AS sh -c 'lttng create flight --snapshot --output=\"$PWD/trace\" && lttng enable-event -u \"infer:*\" &&"
             "lttng start && lttng add-trigger --condition event-rule-matches --type user --name infer:run_timings "
             "--filter \"duration_ns > 100000000\" --action snapshot-session flight'");
    struct paused paced = paused_start("exec $AS bin/paced 1 100");
    while (paced_tell(&paced, "") < 20)
        g_usleep(50000);
    ck_assert_str_eq(shell_ok("ls trace"), "");
    paced_tell(&paced, "stall");
    shell_ok("until ls trace | grep -q .; do sleep 0.05; done");
    paused_finish(&paced);
    paused_finish(&daemon);
}
END_TEST

START_TEST(the_alerts_fire_when_they_should)
{
    shell_ok(PROMTOOL " test rules \"$CHECKOUT/tests/data/alerts-test.yml\"");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("monitor");
    has_promtool = system("PATH=$PATH:.deps/promtool; command -v promtool >/dev/null") == 0;
    TCase *tcase = add_monitor_case(suite, "metrics");
    tcase_add_test(tcase, the_metrics_and_the_history_have_every_run);
    tcase_add_test(tcase, a_cards_readings_are_metrics);
    tcase_add_test(tcase, past_its_limit_further_sources_share_their_series);
    if (has_promtool)
        tcase_add_test(tcase, the_alerts_fire_when_they_should);
    else
        report_skip("promtool's check of the monitor's metrics and alerts", "promtool is not installed");
    tcase = add_monitor_case(suite, "captures");
    tcase_add_test(tcase, a_stall_is_captured_with_what_it_takes_to_read_it);
    tcase_add_test(tcase, a_worse_incident_right_after_has_its_own_capture);
    tcase_add_test(tcase, a_run_that_hangs_shows_until_its_program_is_gone);
    if (!browser_is_installed())
        report_skip("the monitor's page in a browser", "chromium is not installed");
    tcase_add_test(tcase, a_trigger_can_filter_on_the_duration_of_a_run);
    tcase = add_monitor_case(suite, "port");
    tcase_add_test(tcase, its_port_refuses_what_it_does_not_serve);
    tcase_add_test(tcase, misuse_is_named);
    return suite;
}
