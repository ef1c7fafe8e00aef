/* infer-analyze report: the page in Chromium, and the file that it goes to. */
#include "analyzer/analysis/report/series.h"
#include "tests/programs/stage.h"
#include "tests/support/browser.h"

#include <stdlib.h>
#include <unistd.h>

#define REPORT "infer-analyze report "
#define WRITE_LOG                                                                                                      \
    "for i in 1 2 3; do printf 'Vulkan Timings:\\nMUL_MAT_VEC q4_K m=64 n=1 k=256: 1 x 6 us = 6 us\\n"                 \
    "Total time: 6 us.\\n'; done >perf.log"
#define HOSTILE "\"'></title></svg><img src=x onerror=hit=1><script>hit=1</script>&lt;%s<!--"

#define ASSERT_PAGE(expression, expected) ck_assert_str_eq(browser_evaluate(expression), expected)
#define TEXT_OF(selector) "document.querySelector('" selector "').textContent"
#define COUNT_OF(selector) "document.querySelectorAll('" selector "').length"
#define IS_SHOWN(selector) "document.querySelector('" selector "').getClientRects().length > 0"

static void open_report(const char *arguments)
{
    shell_ok(REPORT "-o page.html %s", arguments);
    browser_open("page.html");
    ck_assert(!browser_requests() && !browser_complaints());
    ASSERT_PAGE("/\\b(nan|inf)\\b/.test(document.querySelector('main').innerHTML)", "false");
}

static void check_hostile_names(void)
{
    setenv("STAGE_NAME", HOSTILE, true);
    stage("context=7 stall=1000 plan=8 runs=9 slow=900000 lose=3 runs=1 error begin");
    unsetenv("STAGE_NAME");
    open_report("trace --peak-gbps 100 --peak-gflops 1000");
    ASSERT_PAGE(TEXT_OF("h1"), HOSTILE);
    ASSERT_PAGE(TEXT_OF(".bars .name b"), HOSTILE);
    ASSERT_PAGE(TEXT_OF(".close-up .name b"), HOSTILE);
    ASSERT_HAS(browser_evaluate("document.querySelector('.bars li').title"), HOSTILE);
    ASSERT_HAS(browser_evaluate(TEXT_OF(".dot title")), HOSTILE);
    ASSERT_HAS(browser_evaluate(TEXT_OF(".fusions")), HOSTILE);
    ASSERT_HAS(browser_evaluate(TEXT_OF(".alert + .alert")), HOSTILE);
    ASSERT_PAGE("[" COUNT_OF("img, [onerror]") "," COUNT_OF("script") ", typeof hit]", "0,1,undefined");

    /* Nor would markup that did get in do anything: without the policy, this would load and run. */
    shell_ok("echo 'loaded = 1' >extra.js && sed 's|<main>|&<script src=extra.js></script><script>hit = 1</script>|' "
             "page.html >changed.html && grep -v Content-Security-Policy changed.html >unguarded.html");
    browser_open("unguarded.html");
    ASSERT_PAGE("[typeof loaded, typeof hit]", "number,number");
    ck_assert_int_eq(browser_requests(), 1);
    browser_open("changed.html");
    ASSERT_PAGE("[typeof loaded, typeof hit]", "undefined,undefined");
    ck_assert_int_gt(browser_complaints(), 0);
}

/* A run takes 8 x 1001 + 2000 ns, and 99 more before it. One of the eleven takes 900 us more. */
static void check_figures(void)
{
    open_report("trace");
    ASSERT_PAGE(TEXT_OF("main > :first-child h2"), "These figures are incomplete");
    ASSERT_HAS(browser_evaluate(TEXT_OF(".alert")), "3 runs missing");
    ASSERT_PAGE("Array.from(document.querySelectorAll('.value'), value => value.textContent)",
                "10878 tokens/s,10.1 µs,8.01 µs,511 MB/s,1.02 GFLOP/s");
    ASSERT_PAGE(TEXT_OF(".layers .mark:last-of-type title"), "layer 1: 4.00 µs\nother matmuls: 4.00 µs");
    ASSERT_HAS(browser_evaluate(TEXT_OF(".findings")), "decode: 1 run took over 1.5 times as long as like runs");
    ASSERT_PAGE(COUNT_OF("circle.slow"), "1");
    ASSERT_HAS(browser_evaluate(TEXT_OF("circle.slow")), "run a10000:9,");
    ASSERT_HAS(browser_evaluate(TEXT_OF(".run .lead")), "10.0 µs from submit to fence");
    ASSERT_PAGE("[" COUNT_OF(".dot") "," COUNT_OF(".roof") "]", "1,0");
    ASSERT_HAS(browser_evaluate(TEXT_OF(".roofline")), "infer-bench --peaks");
    open_report("trace --run 9 --peak-gbps 1.022 --peak-gflops 100");
    ASSERT_HAS(browser_evaluate(TEXT_OF(".run .lead")), "910 µs from submit to fence");
    ASSERT_HAS(browser_evaluate(TEXT_OF(".dot")), "50.0% of its memory limit");
}

/* Clicks on a header of the first table, and gives whether the known figures are in order, and ahead of the others. */
static void assert_sorts(const char *header, int sign)
{
    char script[1024];
    snprintf(script, sizeof script,
             "(() => { const table = document.querySelector('.decode table');"
             "const header = Array.from(table.rows[0].cells).find(cell => cell.textContent === '%s');"
             "header.firstChild.click();"
             "const keys = Array.from(table.tBodies[0].rows, row => row.cells[header.cellIndex].textContent)"
             "  .map(text => text === '-' ? Infinity : %d * text.replace(/^[*~<]/, ''));"
             "return [new Set(keys).size > 3, keys.every((key, i) => !i || keys[i - 1] <= key), header.ariaSort] })()",
             header, sign);
    ASSERT_PAGE(script, sign > 0 ? "true,true,ascending" : "true,true,descending");
}

static void check_tables_and_tabs(void)
{
    open_report(FIXTURE);
    ASSERT_PAGE("/incomplete/i.test(document.title + " TEXT_OF("main") ")", "false");
    assert_sorts("GFLOP/s", -1);
    assert_sorts("GFLOP/s", 1);
    assert_sorts("mean µs", -1);
    ASSERT_PAGE("[" IS_SHOWN(".decode") "," IS_SHOWN(".prefill") "]", "true,false");
    browser_evaluate("document.querySelector('#prefill').click()");
    ASSERT_PAGE("[" IS_SHOWN(".decode") "," IS_SHOWN(".prefill") "]", "false,true");
}

static void check_looks(void)
{
    ASSERT_PAGE("getComputedStyle(document.body).backgroundColor", "rgb(245, 246, 248)");
    browser_command("Emulation.setEmulatedMedia",
                    "{\"features\": [{\"name\": \"prefers-color-scheme\", \"value\": \"dark\"}]}");
    ASSERT_PAGE("getComputedStyle(document.body).backgroundColor", "rgb(14, 17, 23)");
    browser_command("Emulation.setDeviceMetricsOverride",
                    "{\"width\": 360, \"height\": 700, \"deviceScaleFactor\": 1, \"mobile\": false}");
    ASSERT_PAGE("document.documentElement.scrollWidth <= 360", "true");
    ASSERT_PAGE("document.querySelector('.prefill .tables td.n').getBoundingClientRect().right <= 360", "true");

    browser_command("Emulation.setEmulatedMedia", "{\"media\": \"print\"}");
    ASSERT_PAGE("[" IS_SHOWN(".decode") "," IS_SHOWN(".prefill") "]", "true,true");
    browser_command("Emulation.setEmulatedMedia", "{\"media\": \"screen\"}");

    /* The script only sorts. */
    shell_ok("sed \"s/script-src '[^']*'/script-src 'none'/\" page.html >still.html");
    browser_open("still.html");
    ASSERT_PAGE("[" COUNT_OF("button") "," IS_SHOWN(".decode .run .mark") "," IS_SHOWN(".decode td") "]",
                "0,true,true");
}

static void check_a_log(void)
{
    shell_ok(WRITE_LOG);
    open_report("perf.log --log-phases 1-=decode");
    ASSERT_HAS(browser_evaluate(TEXT_OF(".alert")), "logger's own cost");
    ASSERT_HAS(browser_evaluate(TEXT_OF(".bars")), "6.00 µs");
    ASSERT_HAS(browser_evaluate(TEXT_OF(".latency .lead")), "no clock");
    ASSERT_HAS(browser_evaluate(TEXT_OF(".layers .missing")), "log does not say which layer");
    ASSERT_HAS(browser_evaluate(TEXT_OF(".run .missing")), "record --layer");
}

/* One test, since Chromium takes seconds to start. */
START_TEST(the_page_works_in_chromium)
{
    browser_start();
    check_hostile_names();
    check_figures();
    check_a_log();
    check_tables_and_tabs();
    check_looks();
    browser_stop();
}
END_TEST

START_TEST(a_long_trace_makes_a_short_page_that_shows_its_slow_run)
{
    stage("context=7 plan=1 runs=17000 slow=50000 runs=13000 context=7 plan=30000 runs=1 "
          "context=7 apart=1 plan=4 runs=1");
    shell_ok(REPORT "-o page.html trace --run a1:17000");
    ck_assert_str_eq(shell_ok("grep -c 'circle class=\"slow\".*run a10000:17000,' page.html"), "1\n");
    shell_ok(REPORT "-o other.html trace --context '42*' && grep -q 'Its 26002 shortest' other.html");
    /* The close-up is of the longer piece of a layer. */
    ck_assert_str_eq(shell_ok(REPORT "-o - trace --context 'e3*' | grep -c '<li><span class=\"name\">'"), "2\n");
    ck_assert_str_eq(shell_ok("find . -name '*.html' -size +1500k"), "");
    ASSERT_HAS(shell(REPORT "-o none.html trace --run 0")->err, "--run a10000:0 or --run 420000:0");
    ASSERT_HAS(shell(REPORT "-o none.html trace --run 200000")->err, "no such run");
    ck_assert(access("none.html", F_OK) != 0);
}
END_TEST

START_TEST(a_trace_with_no_times_or_no_runs_says_so)
{
    stage("context=7 clock=0 plan=2 runs=1");
    ASSERT_HAS(shell_ok(REPORT "-o - trace | grep 'class=\"missing\"'"), "timing was off");
    ASSERT_HAS(shell_ok(REPORT "-o - trace --phase prefill | grep '<li>'"), "no run is of the phase");
    ck_assert_int_eq(shell(REPORT "-o - trace | grep -wE 'nan|inf'")->status, 1);
}
END_TEST

static const struct {
    const char *command;
    const char *why;
} refusals[] = {
    {REPORT "-o old.html nothing", "cannot read nothing"},
    {"ulimit -f 8; " REPORT "-o old.html perf.log", "File too large"},
    {REPORT "-o old.html perf.log --run 1", "a log does not say"},
    {REPORT "-o perf.log ./perf.log", "is an input"},
    {REPORT "-o link.html perf.log", "is an input"},
    {REPORT "-o perf.log - <perf.log", "is an input"},
    {REPORT "-o peaks.json --peaks peaks.json trace", "is an input"},
    {REPORT "-o trace/metadata .", "a trace's own files"},
    {REPORT "-o trace/index/main_0.idx trace", "a trace's own files"},
    {REPORT "-o trace/new.html trace", "a trace's own files"},
    {REPORT "-o trace trace", "is a folder"},
    {REPORT "-o nowhere/new.html trace", "No such file"},
    {REPORT "-o - trace >/dev/full", "No space left"},
};

START_TEST(a_failure_changes_no_file)
{
    static const char list[] = "find . -type f -exec cksum {} + | sort";
    shell_ok("cp -r " FIXTURE " trace && echo old >old.html && " WRITE_LOG " && ln -s perf.log link.html && "
             "echo '{\"bytes_per_second\": 1, \"flops_per_second\": 1, \"launch_ns\": 1}' >peaks.json");
    char *before = strdup(shell_ok(list));
    const struct shell_result *result = shell("%s", refusals[_i].command);
    ck_assert_int_eq(result->status, 1);
    ASSERT_HAS(result->err, refusals[_i].why);
    ck_assert_str_eq(shell_ok(list), before);
    free(before);
}
END_TEST

START_TEST(a_file_keeps_its_mode_and_its_links)
{
    shell_ok("echo old >old.html && chmod 640 old.html && ln -s old.html link.html && umask 022 && " REPORT
             "-o link.html " FIXTURE " && " REPORT "-o new.html " FIXTURE " && cmp old.html new.html");
    ck_assert_str_eq(shell_ok("stat -c %%A old.html link.html new.html"), "-rw-r-----\nlrwxrwxrwx\n-rw-r--r--\n");
    shell_ok(REPORT "-o /dev/stdout " FIXTURE " | cmp - new.html");
}
END_TEST

START_TEST(bins_keep_every_run_and_the_slow_ones_in_any_order)
{
    enum { RUNS = 2000003, STRIDE = 700001, SLOW_EVERY = 100000 }; /* RUNS is prime, so the strides reach them all */
    static struct series series;
    for (uint64_t i = 0; i < RUNS; i++) {
        uint64_t run = (i + RUNS / 2) * STRIDE % RUNS;
        series_add(&series, (struct point){1000 * run + 5, run % SLOW_EVERY ? 100 : 9000, 0, run});
    }
    uint64_t runs = 0;
    uint64_t slow = 0;
    uint64_t used = 0;
    for (const struct bin *bin = series.bins; bin < series.bins + SERIES_BINS; bin++) {
        runs += bin->count;
        used += bin->count > 0;
        slow += bin->slowest.ns == 9000 && bin->slowest.run % SLOW_EVERY == 0 && bin->least_ns == 100;
    }
    ck_assert(runs == RUNS && used >= SERIES_BINS / 2);
    ck_assert_uint_eq(slow, RUNS / SLOW_EVERY + 1);
    series_clear(&series);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("html");
    TCase *tcase = add_daemon_case(suite, "page");
    if (browser_is_installed())
        tcase_add_test(tcase, the_page_works_in_chromium);
    else
        report_skip("the_page_works_in_chromium", "chromium is not installed");
    tcase_add_test(tcase, a_long_trace_makes_a_short_page_that_shows_its_slow_run);
    tcase_add_test(tcase, a_trace_with_no_times_or_no_runs_says_so);
    tcase = add_folder_case(suite, "file");
    tcase_add_loop_test(tcase, a_failure_changes_no_file, 0, LENGTH_OF(refusals));
    tcase_add_test(tcase, a_file_keeps_its_mode_and_its_links);
    tcase_add_test(add_case(suite, "series"), bins_keep_every_run_and_the_slow_ones_in_any_order);
    return suite;
}
