/* `infer-analyze diff`, on real traces whose times tests/support/script.c decides, and on real runs. */
#include "tests/support/browser.h"
#include "tests/support/diffs.h"
#include "tests/support/script.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

enum {
    LAYER_NS = NORM_NS + MUL_NS + ATTENTION_NS + OUTPUT_NS + OUTPUT_ADD_NS + UP_NS + DOWN_NS + DOWN_ADD_NS,
    RUN_NS = SCRIPT_LAYERS * LAYER_NS + IDLE_NS,
};

/* Each is a trace's name, and the arguments of `scripted` for it. */
static const char scripts[] =
    "plain\n"
    "fused    fused=1\n"
    "variant  variant=1 extra=1\n"
    "before   runs=300 seed=1 noise=0.01 spike=200\n"
    "after    runs=700 seed=2 noise=0.01 up=1.2 cold=50 all=1.005\n"
    "brief    runs=20 seed=3 noise=0.03\n"
    "cold     runs=5000 seed=4 noise=0.03 all=1.02 cold=100\n"
    "spiked   runs=200 seed=5 noise=0.03 all=0.995 spike=7\n"
    "uniform  runs=200 seed=7 noise=0.01 all=1.3\n"
    "fitful   runs=60 seed=8 noise=0.01 up=5 every=5\n"
    "lopsided all=1.025 up=3\n"
    "few      runs=5 all=2\n"
    "sampled  runs=200 seed=9 noise=0.01 up=2 sample=100\n"
    "denser   runs=200 seed=9 noise=0.01 up=2 sample=20\n"
    "long     kv=300\n"
    "slower   kv=300 up=1.5\n"
    "8        tokens=8\n"
    "32       tokens=32\n"
    "mixed    runs=20 seed=10 noise=0.01 tokens=8 mix=4 every=2\n"
    "rare     runs=20 seed=12 noise=0.01 tokens=8 mix=4 every=10\n"
    "mixed_up runs=40 seed=11 noise=0.01 tokens=8 mix=4 every=2 up=1.2\n"
    "awake    seed=13 noise=0.02 host=20000\n"
    "asleep   seed=14 noise=0.02 host=1520000\n"
    "napping  seed=15 noise=0.02 host=1520000 naps=4 all=0.8\n"
    "stalled  seed=16 noise=0.02 host=4000000 naps=100\n"
    "lagging  runs=400 seed=24 noise=0.02 host=20000 cold=250\n"
    "dozing   runs=60 seed=25 noise=0.02 host=3000000 late=30\n"
    "stirring runs=60 seed=25 noise=0.02 host=3000000 late=30 awake=45\n"
    "chilly   seed=26 noise=0.01 host=20000 cold=32 all=0.88\n"
    "jerky    runs=40 seed=27 noise=0.02 host=1500000 naps=10\n"
    "restless runs=40 seed=17 noise=0.08 up=1.4\n"
    "whole    seed=18 noise=0.01 layer=1 host=20000\n"
    "part     seed=19 noise=0.01 layer=1 host=20000 moved=3 slow=4\n"
    "thirds   runs=24 seed=20 noise=0.01 prompt=64 tokens=24 launch=300000 host=20000 layer=1\n"
    "halves   runs=16 seed=21 noise=0.01 prompt=64 tokens=32 launch=300000 host=20000 layer=1\n"
    "prompts  runs=16 seed=22 noise=0.01 prompt=32 tokens=32 host=20000 layer=1\n"
    "ahead    runs=16 seed=23 noise=0.01 prompt=32 tokens=32 host=20000 layer=1 moved=3 slow=4\n";

/* A session takes a second, so one records them all, and real runs with fusion off and on. Each process has its own
 * trace, named after the program. `record` only provides the daemon. */
static void record_scripts(void)
{
    shell_ok("cd \"$LTTNG_HOME\" && printf '%s' >scripts && mkdir bin && infer-analyze record -- sh -ec '"
             "unset INFER_RECORD_SOCKET; lttng create diff-$$ -o \"$PWD/all\"; trap \"lttng destroy diff-$$\" EXIT;"
             "lttng enable-channel -u --buffers-pid --subbuf-size 512K c; lttng enable-event -u -c c infer:\\* "
             "--loglevel TRACE_INFO; lttng start;"
             "while read -r name script; do ln -s \"$(command -v scripted)\" bin/$name; bin/$name $script;"
             "done <scripts; for name in off on; do ln -s \"$(command -v workload)\" bin/$name; done;"
             "INFER_FUSION=off bin/off cpu 2 prefill=8 decode=40; bin/on cpu 2 prefill=8 decode=30' >/dev/null;"
             "for name in $(ls bin); do mv all/ust/pid/$name-* $name || exit; done",
             scripts);
}

static void go_to_traces(void)
{
    ck_assert_int_eq(chdir(".."), 0);
}

/* Its share is a tenth, and a cold start, a spike and a drift each move the mean by more. */
START_TEST(puts_a_slower_kernel_first)
{
    const json_t *phase = checked_diff("before", "after", "decode", "");
    const json_t *first = row_at(phase, 0);
    ck_assert_str_eq(text_of(first, "role"), "ffn_up");
    ck_assert_str_eq(text_of(first, "verdict"), "slower");
    ck_assert_double_eq_tol(number_of(first, "change_ns"), 0.206 * SCRIPT_LAYERS * UP_NS,
                            number_of(first, "margin_ns"));
    ck_assert_double_lt(number_of(first, "margin_ns"), 0.02 * SCRIPT_LAYERS * UP_NS);
    ck_assert_uint_eq(count_flagged(phase), 1);
    ck_assert_double_gt(number_of(row_of(phase, "kind", "slow_runs"), "change_ns"), 0.1 * RUN_NS);
    ck_assert_str_eq(text_of(row_of(phase, "kind", "slow_runs"), "verdict"), "unknown");
    ck_assert_str_eq(text_of(phase, "verdict"), "slower");
    ck_assert_int_eq(gate("1 before after"), 3);
    ck_assert_int_eq(gate("1 before after --by backend --filter nothing"), 3);
    ck_assert_int_eq(gate("3 before after"), 0);
    ck_assert_int_eq(gate("0 after before"), 0);
    ck_assert_str_eq(text_of(row_at(checked_diff("after", "before", "decode", "--by node"), 0), "tensor"), "up");
}
END_TEST

START_TEST(flags_nothing_between_like_recordings)
{
    static const char *const pairs[][2] = {{"brief", "cold"}, {"cold", "spiked"}, {"spiked", "brief"}};
    for (size_t i = 0; i < 3; i++) {
        const json_t *phase = checked_diff(pairs[i][0], pairs[i][1], "decode", "");
        ck_assert_uint_eq(count_flagged(phase), 0);
        ck_assert_str_eq(text_of(phase, "verdict"), "noise");
    }
    ck_assert_int_eq(gate("0 spiked cold"), 0);
    ASSERT_HAS(shell_ok("infer-analyze diff spiked cold"), "within noise");
}
END_TEST

START_TEST(finds_what_is_not_one_steady_kernel)
{
    const json_t *phase = checked_diff("plain", "uniform", "decode", "");
    ck_assert_double_eq_tol(number_of(phase, "significant_share"), 0.3, 0.02);
    ck_assert_double_eq_tol(number_of(phase, "median_row_share"), 0.3, 0.02);
    ASSERT_HAS(shell_ok("infer-analyze diff plain uniform"), "the median row changed by +");
    ck_assert_ptr_null(strstr(shell_ok("infer-analyze diff plain lopsided"), "median row"));
    phase = checked_diff("plain", "fitful", "decode", "");
    ck_assert_str_eq(text_of(row_at(phase, 0), "role"), "ffn_up");
    ck_assert_double_eq_tol(number_of(row_at(phase, 0), "change_share"), 0.8, 0.05);
    ck_assert_uint_eq(count_flagged(phase), 1);
}
END_TEST

static void assert_credit(const json_t *row, int unfused_ns, int fused_ns)
{
    ck_assert_str_eq(text_of(row, "status"), "fused");
    ck_assert_str_eq(text_of(row, "verdict"), "faster");
    ck_assert_double_eq_tol(number_of(row, "before_ns"), SCRIPT_LAYERS * unfused_ns, 0.01);
    ck_assert_double_eq_tol(number_of(row, "after_ns"), SCRIPT_LAYERS * fused_ns, 0.01);
    ck_assert_uint_eq(json_array_size(json_object_get(row, "before")), 2);
    ck_assert(json_is_false(json_object_get(row, "apportioned")));
}

START_TEST(credits_each_fusion_with_its_own_members)
{
    const json_t *phase = checked_diff("plain", "fused", "decode", "");
    assert_credit(row_of(phase, "name", "RMS_NORM_MUL"), NORM_NS + MUL_NS, NORM_MUL_NS);
    assert_credit(row_of(phase, "role", "attn_output"), OUTPUT_NS + OUTPUT_ADD_NS, OUTPUT_FUSED_NS);
    assert_credit(row_of(phase, "role", "ffn_down"), DOWN_NS + DOWN_ADD_NS, DOWN_FUSED_NS);
    ck_assert_uint_eq(count_flagged(phase), 3);
    static const char *const groupings[] = {"--by op", "--by layer", "--by node", "--by kernel", "--by backend"};
    for (size_t i = 0; i < 5; i++)
        checked_diff("fused", "plain", "decode", groupings[i]);
    const json_t *undone = row_at(phase_of(analyze("diff fused plain --by op"), "decode"), 0);
    ck_assert_str_eq(text_of(undone, "name"), "MUL_MAT_ADD");
    ck_assert_str_eq(text_of(undone, "status"), "unfused");
    ASSERT_HAS(shell_ok("infer-analyze diff plain fused --by op"), "RMS_NORM_MUL; was 4 RMS_NORM + 4 MUL");
}
END_TEST

START_TEST(credits_the_fusion_of_real_runs)
{
    const json_t *phase = checked_diff("off", "on", "decode", "");
    const json_t *row = row_of(phase, "name", "RMS_NORM_MUL");
    ck_assert_str_eq(text_of(phase, "matched_by"), "nodes");
    ck_assert_str_eq(text_of(row, "status"), "fused");
    ck_assert_double_eq(number_of(row, "before_count"), 8);
    ck_assert_double_eq(number_of(row, "after_count"), 4);
    ck_assert_double_eq(number_of(row_of(phase, "name", "RMS_NORM"), "before_count"), 1); /* it is an output */
    ck_assert_ptr_null(json_find(json_object_get(phase, "rows"), "status", "removed"));
    ck_assert_ptr_null(json_find(json_object_get(phase, "rows"), "status", "added"));
}
END_TEST

START_TEST(compares_detail_events_alone)
{
    session_trace("infer:op_dispatch,infer:gpu_timestamp", "INFER_FUSION=off exec workload cpu 2 pause decode=10");
    shell_ok("infer-analyze record -o on -- workload cpu 2 decode=10");
    const json_t *phase = phase_of(analyze("diff trace on --by op"), "decode");
    ck_assert_str_eq(text_of(phase, "matched_by"), "counts");
    ck_assert_double_eq_tol(number_of(row_of(phase, "name", "RMS_NORM_MUL"), "before_count"), 8, 1e-6);
    ck_assert_double_eq_tol(number_of(phase, "before_ns"),
                            number_of(phase_of(analyze("trace"), "decode"), "compute_ns") / 10, 0.01);
    assert_verdict("trace trace", "unknown", NAN, 1); /* a sleep between tokens would go unseen */
}
END_TEST

START_TEST(shows_what_else_changed_in_every_format)
{
    shell_ok("cp -r variant 'new|*'");
    const json_t *diff = analyze("diff plain new*");
    const json_t *phase = phase_of(diff, "decode");
    ck_assert_str_eq(text_of(row_at(phase, 0), "status"), "added");
    ck_assert_double_eq(number_of(row_at(phase, 0), "change_ns"), EXTRA_NS);
    ck_assert_uint_eq(json_array_size(json_object_get(diff, "differences")), 1);
    const char *text = shell_ok("infer-analyze diff new* plain");
    ASSERT_HAS(text, "build: two -> one");
    ASSERT_HAS(text, "SCALE f32 256x1; removed");
    text = shell_ok("infer-analyze diff plain new* --format markdown --filter mul_mat --sort total --top 1");
    ASSERT_HAS(text, "new\\|\\*");
    ASSERT_HAS(text, "| MUL_MAT f32 ffn_down m=256 n=1 k=1024 | 4 | 240 | 240 | 0 |");
    ASSERT_HAS(text, "| 8 other rows |  | 245 | 252 | +7.00 |");
    ASSERT_HAS(shell_ok("infer-analyze diff plain variant --format markdown"), "k=256; kernel plain -\\> tiled");
    text = shell_ok("infer-analyze diff plain new* --format csv --top 1");
    ASSERT_HAS(text, "phase,before_runs,after_runs,complete,name,");
    ASSERT_HAS(text, "\ndecode,100,100,true,\"SCALE\",");
    ASSERT_HAS(text, ",\"'=1+1\",");
    phase = phase_of(analyze("diff plain new* --sort name"), "decode");
    ck_assert_str_eq(text_of(row_at(phase, 0), "name"), "ADD");
    ck_assert_str_eq(text_of(row_at(phase_of(analyze("diff plain new* --sort count"), "decode"), 0), "name"), "ADD");
}
END_TEST

START_TEST(does_not_judge_few_runs)
{
    const json_t *phase = checked_diff("plain", "few", "decode", "");
    ck_assert_str_eq(text_of(phase, "verdict"), "unknown");
    ck_assert_uint_eq(count_rows(phase, "unknown"), json_array_size(json_object_get(phase, "rows")));
    ck_assert(json_is_null(json_object_get(row_at(phase, 0), "margin_ns")));
    ck_assert_int_eq(gate("1 plain few"), 1);
    /* Each run has a span, but only two tell about the steps. */
    phase = checked_diff("plain", "sampled", "decode", "");
    ck_assert_str_eq(text_of(phase, "verdict"), "slower");
    ck_assert_str_eq(text_of(row_of(phase, "role", "ffn_up"), "verdict"), "unknown");
    assert_warns(analyze("diff plain sampled"), "only 2 of 200 runs after were timed");
    ck_assert_str_eq(text_of(row_at(checked_diff("plain", "denser", "decode", ""), 0), "verdict"), "slower");
}
END_TEST

START_TEST(does_not_blame_longer_runs)
{
    const json_t *phase = checked_diff("plain", "long", "decode", "");
    ck_assert_str_eq(text_of(row_of(phase, "name", "FLASH_ATTN_EXT"), "verdict"), "unlike");
    assert_warns(analyze("diff plain long"), "KV length of 100 before and 300 after");
    ck_assert_int_eq(gate("1 plain long"), 0);
    ck_assert_int_eq(gate("4 plain slower"), 3);
    ck_assert_int_eq(gate("6 plain slower"), 0);

    phase = checked_diff("8", "32", "prefill", "");
    ck_assert_str_eq(text_of(phase, "verdict"), "unlike");
    ck_assert_str_eq(text_of(row_of(phase, "role", "ffn_up"), "status"), "kept");
    ck_assert(json_is_null(json_object_get(phase, "significant_share")));
    assert_warns(analyze("diff 8 32"), "8 tokens each before and 32 after");
    ck_assert_int_eq(gate("1 8 32"), 1);
    ASSERT_HAS(shell_ok("infer-analyze diff 8 32"), "+299.9%: not like for like");
    ASSERT_HAS(shell("mkdir both && cp -r plain 8 both && infer-analyze diff both plain --fail-above 1")->err,
               "cannot judge prefill: plain has no such run");
    ASSERT_HAS(shell("infer-analyze diff plain 8")->err, "no phase to compare: plain has decode, and 8 has prefill");
}
END_TEST

START_TEST(compares_each_length_with_its_like)
{
    const json_t *phase = checked_diff("mixed", "mixed_up", "prefill", "");
    ck_assert_str_eq(text_of(row_at(phase, 0), "shape"), "m=1024 n=32 k=256");
    ck_assert_str_eq(text_of(row_at(phase, 1), "shape"), "m=1024 n=8 k=256");
    ck_assert_uint_eq(count_flagged(phase), 2);
    /* Another mix of lengths is no change, and two runs of one length are too few. */
    phase = checked_diff("rare", "mixed", "prefill", "");
    ck_assert_uint_eq(count_flagged(phase), 0);
    ck_assert_str_eq(text_of(phase, "verdict"), "unlike");
    ck_assert_str_eq(text_of(row_of(phase, "shape", "m=1024 n=32 k=256"), "verdict"), "unknown");
}
END_TEST

START_TEST(counts_the_time_between_tokens)
{
    double awake = RUN_NS + 20000;
    double asleep = RUN_NS + 1520000;
    assert_verdict("awake asleep", "slower", asleep / awake - 1, 3);
    assert_verdict("asleep awake", "faster", awake / asleep - 1, 0);
    assert_verdict("awake napping", "slower", (asleep - 0.2 * RUN_NS) / awake - 1, 3); /* with faster kernels */
    const json_t *phase = checked_diff("awake", "asleep", "decode", "");
    ck_assert_uint_eq(count_flagged(phase), 0);
    ck_assert_double_eq_tol(number_of(json_object_get(phase, "after"), "unit_host_ns"), 1520000, 60000);
    /* One stall is no verdict on the speed, but nor is it noise when it takes most of the time. */
    assert_verdict("awake stalled", "unknown", NAN, 1);
    assert_verdict("awake lagging", "unknown", NAN, 1);
    assert_verdict("awake dozing", "slower", (RUN_NS + 1500000) / awake - 1, 3);
    assert_verdict("awake stirring", "slower", (RUN_NS + 1450000) / awake - 1, 3);
}
END_TEST

START_TEST(does_not_pass_a_slowdown_that_is_too_uneven_to_judge)
{
    assert_verdict("awake chilly", "unknown", NAN, 1); /* its last runs are faster, and all of them slower */
    ck_assert_int_ne(gate("5 awake jerky"), 0);        /* it is short, and takes four times as long */
    shell_ok("mkdir even uneven && cp -r awake 8 even && cp -r stalled 8 uneven");
    ck_assert_int_eq(gate("5 even uneven"), 1);
    ck_assert_int_eq(gate("5 uneven even"), 0);
}
END_TEST

START_TEST(gives_no_percentage_that_its_interval_swallows)
{
    const json_t *phase = checked_diff("brief", "restless", "decode", "");
    ck_assert_str_eq(text_of(row_at(phase, 0), "verdict"), "slower");
    ck_assert_str_eq(text_of(phase, "verdict"), "noise");
    shell_ok(
        "infer-analyze diff brief restless | grep -E 'per token [0-9]+ us -> [0-9]+ us, [+]- [0-9.]+%%: within noise'");
}
END_TEST

START_TEST(follows_work_to_the_cpu_and_back)
{
    double whole = RUN_NS + 20000;
    double part = (LAYER_NS + IDLE_NS) * 13 + 20000;
    assert_verdict("whole part", "slower", part / whole - 1, 3);
    assert_verdict("part whole", "faster", whole / part - 1, 0);
    for (int back = 0; back < 2; back++) {
        const json_t *diff = analyze(back ? "diff part whole" : "diff whole part");
        ck_assert_uint_eq(count_flagged(phase_of(diff, "decode")), 0);
        ck_assert_str_eq(text_of(row_of(phase_of(diff, "decode"), "role", "ffn_up"), "verdict"), "unlike");
        assert_warns(diff, back ? "before, a token has only 25% of" : "after, a token has only 25% of");
    }
    ck_assert_ptr_null(strstr(shell_ok("infer-analyze diff whole part"), "no difference is recorded"));
    /* What the CPU does ahead of a prompt's first submit cannot be told from a pause. */
    assert_verdict("prompts ahead", "unlike", NAN, 1);
    assert_verdict("ahead prompts", "unlike", NAN, 1);
}
END_TEST

START_TEST(compares_a_prompt_however_it_is_split)
{
    ck_assert_str_eq(text_of(checked_diff("thirds", "halves", "prefill", ""), "verdict"), "faster");
    ck_assert_int_eq(gate("5 thirds halves"), 0);
    ck_assert_int_eq(gate("5 halves thirds"), 3);
    assert_verdict(CASES "split-prompt-before.log " CASES "split-prompt-after.log", "faster", -0.3, 0);
    assert_verdict(CASES "split-prompt-after.log " CASES "split-prompt-before.log", "slower", 0.43, 3);
    ck_assert_int_eq(gate("5 thirds prompts"), 1);
}
END_TEST

#define PAGE_HAS(expression, part) ASSERT_HAS(browser_evaluate(expression), part)
#define WIDTHS(selector) "[...document.querySelectorAll('" selector "')].map(bar => bar.getBoundingClientRect().width)"

START_TEST(draws_both_sides)
{
    shell_ok("cp -r after '<img src=x>' && infer-analyze diff before '<img src=x>' --format html >page.html");
    browser_start();
    browser_open("page.html");
    ck_assert(!browser_requests() && !browser_complaints());
    PAGE_HAS("document.querySelector('h1').textContent + document.images.length", "before → <img src=x>0");
    PAGE_HAS("/\\b(nan|inf)\\b/.test(document.querySelector('main').innerHTML)", "false");
    PAGE_HAS("document.querySelector('.tiles').textContent", "% slower");
    PAGE_HAS("document.querySelector('.rows li[title]').textContent", "ffn_up");
    PAGE_HAS("(" WIDTHS(".rows rect.after") "[0] / " WIDTHS(".rows rect.before") "[0]).toFixed(1)", "1.2");
    PAGE_HAS("document.querySelector('tbody tr:last-child').textContent", "whole run");
    browser_stop();
}
END_TEST

START_TEST(sets_a_trace_against_a_log)
{
    write_unfused_log();
    const json_t *phase = checked_diff("off.log", "fused", "decode", "");
    ck_assert_str_eq(text_of(phase, "matched_by"), "counts");
    ck_assert_double_eq_tol(number_of(row_of(phase, "role", "ffn_down"), "before_ns"), 4 * 66000, 0.01);
    ck_assert_double_eq_tol(number_of(row_of(phase, "role", "ffn_up"), "change_ns"), 0, 0.01);
    ck_assert_str_eq(text_of(row_of(phase, "name", "RMS_NORM_MUL"), "status"), "added");
    ck_assert_str_eq(text_of(row_of(phase, "kind", "idle"), "verdict"), "unknown");
    const char *text = shell_ok("infer-analyze diff off.log fused");
    ASSERT_HAS(text, "idle; not measured before");
    ASSERT_HAS(text, "before does not name its device");
    ASSERT_HAS(text, "a log and a trace are timed differently");
    assert_verdict("off.log fused", "unlike", NAN, 1);
    phase = checked_diff("fused", "off.log", "decode", "--by op");
    ck_assert_double_eq_tol(number_of(row_of(phase, "name", "MUL_MAT_ADD"), "after_ns"), 368000, 0.01);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("diff");
    TCase *traces = add_folder_case(suite, "traces");
    tcase_add_unchecked_fixture(traces, record_scripts, NULL);
    tcase_add_checked_fixture(traces, go_to_traces, NULL);
    tcase_add_test(traces, puts_a_slower_kernel_first);
    tcase_add_test(traces, flags_nothing_between_like_recordings);
    tcase_add_test(traces, finds_what_is_not_one_steady_kernel);
    tcase_add_test(traces, credits_each_fusion_with_its_own_members);
    tcase_add_test(traces, credits_the_fusion_of_real_runs);
    tcase_add_test(traces, shows_what_else_changed_in_every_format);
    tcase_add_test(traces, does_not_judge_few_runs);
    tcase_add_test(traces, does_not_blame_longer_runs);
    tcase_add_test(traces, compares_each_length_with_its_like);
    tcase_add_test(traces, sets_a_trace_against_a_log);
    tcase_add_test(traces, counts_the_time_between_tokens);
    tcase_add_test(traces, does_not_pass_a_slowdown_that_is_too_uneven_to_judge);
    tcase_add_test(traces, gives_no_percentage_that_its_interval_swallows);
    tcase_add_test(traces, follows_work_to_the_cpu_and_back);
    tcase_add_test(traces, compares_a_prompt_however_it_is_split);
    if (browser_is_installed())
        tcase_add_test(traces, draws_both_sides);
    else
        report_skip("draws_both_sides", "Chromium is not installed");
    tcase_add_test(add_daemon_case(suite, "detail"), compares_detail_events_alone);
    return suite;
}
