/* The answers that a user reads first: the short summary, rows by label, the list of runs, and the metrics. */
#include "tests/support/trace_rig.h"
#include "tracepoints/base/support.h"

#include <stdlib.h>
#include <unistd.h>

#define RECORD "infer-analyze record -o trace --format csv >/dev/null -- "
#define SAMPLE "\"$CHECKOUT\"/tests/data/schema-1/trace"
#define PEAKS " --peak-gbps 20 --peak-gflops 50"

static long lines_of(const char *arguments)
{
    return strtol(shell_ok("infer-analyze %s >text && wc -l <text", arguments), NULL, 10);
}

static double real_of(const json_t *object, const char *key)
{
    ck_assert_msg(json_is_number(json_object_get(object, key)), "there is no number %s", key);
    return json_number_value(json_object_get(object, key));
}

START_TEST(the_text_begins_with_the_speeds_and_folds_the_lengths)
{
    shell_ok(RECORD "workload cpu 2 prefill=2 prefill=3 prefill=5 prefill=7 decode=9");
    ck_assert_int_le(lines_of("trace"), 70);
    const json_t *summary = analyze("trace");
    double printed = strtod(shell_ok("sed -nE '1s/^prefill +([0-9.]+) tokens.s.*/\\1/p' text"), NULL);
    ck_assert_double_eq_tol(printed / real_of(phase_of(summary, "prefill"), "tokens_per_second"), 1, 0.01);
    shell_ok("sed -n 2p text | grep '^decode .* tokens/s' && sed -n 4p text | grep ^findings && ! grep ' n=' text");
    /* Whichever rows are shown, they and the line for the rest hold every execution once. */
    long long executions = 0;
    const json_t *rows = json_object_get(phase_of(summary, "prefill"), "ops");
    for (size_t i = 0; i < json_array_size(rows); i++)
        executions +=
            integer_of(json_array_get(rows, i), "dispatches") ? integer_of(json_array_get(rows, i), "count") : 0;
    ck_assert_int_eq(
        strtol(shell_ok(
                   "sed -n '/^prefill:/,/^decode:/p' text | awk '/^[A-Z0-9]/ { sum += $(NF - 7) } END { print sum }'"),
               NULL, 10),
        executions);
    ck_assert_int_gt(lines_of("trace --all"), 100);
    shell_ok(
        "for how in '--by shape' '--top 999' '--filter .'; do infer-analyze trace $how | cmp - text || exit; done");
    ck_assert_int_gt(lines_of("trace --format markdown"), 100);
}
END_TEST

START_TEST(the_text_fits_whatever_the_input_and_says_what_it_leaves_out)
{
    shell_ok("STAGE_NAME=$(printf 'word %%.0s' $(seq 60)) " RECORD
             "stage $(seq -f 'context=%%g plan=4 runs=4 slow=90000 error begin' 30) </dev/null");
    shell_ok("for phase in 1 2 3 4 5; do echo 'Vulkan Timings:'; seq -f \"OP_$(printf %%0200d 0)%%g: 1 x 5 us\" 30; "
             "done >log");
    ck_assert_int_le(lines_of("log --log-phases 1=warmup,2=prefill,3=decode,4=mixed,5=unknown" PEAKS), 70);
    ck_assert_int_le(lines_of("trace " SAMPLE PEAKS), 70);
    ck_assert_int_le(lines_of("trace"), 70);
    long shown = strtol(shell_ok("grep -c 'was in flight when the trace ended' text"), NULL, 10);
    long more = strtol(shell_ok("sed -nE '/^warnings/,/^$/s/^  and ([0-9]+) more: see --all/\\1/p' text"), NULL, 10);
    ck_assert_int_gt(shown, 0);
    ck_assert_int_eq(shown + more, (long)json_array_size(json_object_get(analyze("trace"), "warnings")));
}
END_TEST

START_TEST(findings_are_ranked_by_the_time_at_stake)
{
    shell_ok(RECORD "stage context=1 plan=400 runs=10 slow=3000000 </dev/null");
    /* Each of the 11 runs has 400 steps of 1,001 ns, and waits 2 us for its fence. The last waits 3 ms more. */
    const char *text = shell_ok("infer-analyze trace | sed -n 4,6p");
    ASSERT_HAS(text, "  4.40 ms  decode: 59% of the time goes to name name name m=8 k=8\n  3.02 ms  decode: 41% of the "
                     "time goes to starting runs and waiting for them to end\n");
    ASSERT_HAS(text, " ms  decode: 1 run took over 1.5 times as long as like runs\n");
}
END_TEST

START_TEST(idleness_is_no_slow_run_and_no_part_of_the_speed)
{
    struct paused workload = paused_start("exec infer-analyze record -o trace -- workload cpu 1 label=a prefill=4 "
                                          "decode=9 pause label=b decode=9 pause decode=9 pause");
    usleep(1500000);
    paused_resume(&workload);
    usleep(500000);
    paused_resume(&workload);
    ck_assert_int_eq(paused_finish(&workload), 0);
    const json_t *summary = analyze("trace");
    ck_assert_int_eq(integer_of(item_of(summary, "slowest_runs", 0), "run"), 19);
    const json_t *decode = phase_of(summary, "decode");
    double waited_ns = 27 / real_of(decode, "tokens_per_second") * 1e9 - real_of(decode, "submit_to_fence_ns");
    ck_assert_double_ge(waited_ns, 500e6);
    ck_assert_double_le(waited_ns, real_of(decode, "between_runs_ns") - 1500e6);
}
END_TEST

START_TEST(a_huge_run_is_among_the_slowest)
{
    shell_ok(RECORD "stage context=1 plan=4 tokens=16 runs=9 tokens=4000 slow=900000 </dev/null");
    ck_assert_int_eq(integer_of(item_of(analyze("trace"), "slowest_runs", 0), "tokens"), 4000);
    ASSERT_HAS(shell_ok("infer-analyze trace"), "a long run, of 4000 tokens");
}
END_TEST

#define ODD_LABEL "=1+\"<b>|\\"

static void record_labels(void)
{
    shell_ok(RECORD "stage context=1 plan=4 runs=2 label='" ODD_LABEL
                    "' tokens=3 runs=5 label=b slow=7000 slow=9000 label='" ODD_LABEL "' runs=1 </dev/null");
}

START_TEST(rows_can_be_labels)
{
    record_labels();
    const json_t *summary = analyze("trace --by label");
    assert_adds_up(summary);
    ck_assert_uint_eq(json_array_size(json_object_get(phase_of(summary, "decode"), "ops")), 3);
    const json_t *row = op_of(phase_of(summary, "decode"), "name", "b");
    const json_t *alone = phase_of(analyze("trace --label b"), "decode");
    ck_assert_int_eq(integer_of(row, "total_ns"), integer_of(alone, "compute_ns"));
    ck_assert_double_eq_tol(real_of(row, "tokens_per_second"), real_of(alone, "tokens_per_second"), 1e-3);
    ck_assert_int_eq(integer_of(op_of(phase_of(summary, "decode"), "name", ODD_LABEL), "label_tokens"), 18);
    ck_assert_int_eq(integer_of(op_of(phase_of(summary, "decode"), "name", "(no label)"), "label_runs"), 2);
    ASSERT_HAS(shell_ok("infer-analyze trace --by label"), "\n" ODD_LABEL " ");
    ASSERT_HAS(shell_ok("infer-analyze trace --by label --format markdown"), "| =1+\"\\<b\\>\\|\\\\ |");
    ASSERT_HAS(shell_ok("infer-analyze trace --by label --format csv"), ",\"'=1+\"\"<b>|\\\",");
    ASSERT_HAS(shell("infer-analyze diff trace trace --by label")->err, "kernel or backend, not 'label'");
}
END_TEST

START_TEST(runs_can_be_sorted_and_cut)
{
    record_labels();
    ck_assert_str_eq(shell_ok("infer-analyze runs trace --sort time --top 2 | awk '{ print $1, $5 }'"),
                     "context:run label\na10000:8 b\na10000:7 b\n");
    ck_assert_str_eq(shell_ok("infer-analyze runs trace --sort excess --top 1 --format csv | cut -d, -f3"), "run\n8\n");
    ck_assert_str_eq(shell_ok("infer-analyze runs trace --top 2 --format csv | cut -d, -f3"), "run\n0\n1\n");
    shell_ok("printf 'Vulkan Timings:\\nADD: 1 x %%s us\\n' 3 9 5 >log");
    ck_assert_str_eq(shell_ok("infer-analyze runs log --sort time --top 2 --format csv | cut -d, -f3"),
                     "block\n2\n3\n");
}
END_TEST

/* The ids of contexts 1 and 257 differ only in their fourteenth digit. */
START_TEST(names_tell_the_contexts_apart)
{
    shell_ok(RECORD "stage $(seq -f 'context=%%g plan=1 runs=1' 257) </dev/null");
    ck_assert_str_eq(shell_ok("infer-analyze runs trace | awk 'NR > 1 { print $1 }' | sort -u | wc -l"), "257\n");
    ck_assert_str_eq(shell_ok("infer-analyze runs trace --run a1000000000001:0 | grep -c '^run 0 of'"), "1\n");
    ASSERT_HAS(shell_ok("infer-analyze export --format perfetto trace | grep a1000000000001:"), "a1000000000001:0");
}
END_TEST

/* The script takes the parser's module, and prints each sample. */
#define PARSE                                                                                                          \
    "/usr/bin/python3 -c 'import importlib, sys; [print(s.name, s.labels, s.value) for family in "                     \
    "importlib.import_module(sys.argv[1]).text_string_to_metric_families(sys.stdin.read()) for s in family.samples]' " \
    "prometheus_client"

START_TEST(both_formats_of_metrics_parse_to_the_same_samples)
{
    static const char *const inputs[] = {"trace --by label", "trace --by node", SAMPLE, "log"};
    record_labels();
    shell_ok("printf 'Vulkan Timings:\\nADD: 2 x 3 us\\n' >log");
    for (size_t i = 0; i < LENGTH_OF(inputs); i++) {
        shell_ok("infer-analyze export %s >new && infer-analyze export --format prometheus %s >old", inputs[i],
                 inputs[i]);
        shell_ok("grep -v '^#' old >samples && grep -v '^#' new | cmp - samples && grep -x '# TYPE infer_runs_total "
                 "counter' old");
        shell_ok(PARSE ".openmetrics.parser <new >parsed && test $(wc -l <parsed) = $(wc -l <samples)");
        if (!i)
            ASSERT_HAS(shell_ok(PARSE ".parser <old >parsed-old && cat parsed"), "'label': '=1+\"<b>|\\\\'");
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("answers");
    TCase *tcase = add_folder_case(suite, "answers");
    tcase_add_test(tcase, the_text_begins_with_the_speeds_and_folds_the_lengths);
    tcase_add_test(tcase, the_text_fits_whatever_the_input_and_says_what_it_leaves_out);
    tcase_add_test(tcase, findings_are_ranked_by_the_time_at_stake);
    tcase_add_test(tcase, idleness_is_no_slow_run_and_no_part_of_the_speed);
    tcase_add_test(tcase, a_huge_run_is_among_the_slowest);
    tcase_add_test(tcase, rows_can_be_labels);
    tcase_add_test(tcase, runs_can_be_sorted_and_cut);
    tcase_add_test(tcase, names_tell_the_contexts_apart);
    if (system("/usr/bin/python3 -c 'import prometheus_client' 2>/dev/null") == 0)
        tcase_add_test(tcase, both_formats_of_metrics_parse_to_the_same_samples);
    else
        report_skip("parsing the metrics", "python3-prometheus-client is not installed");
    return suite;
}
