/* Choosing rows, their limits, and completion; on the committed trace, whose figures are fixed. */
#include "tests/support/trace_rig.h"
#include "tracepoints/base/support.h"

#define SAMPLE "\"$CHECKOUT\"/tests/data/schema-1/trace --phase decode "
#define PEAKS_FILE                                                                                                     \
    "echo '{\"device\": \"Abacus\", \"bytes_per_second\": 2e10, \"flops_per_second\": 1e12, \"launch_ns\": 10}' "      \
    ">peaks"

static double real_of(const json_t *object, const char *key)
{
    ck_assert_msg(json_is_number(json_object_get(object, key)), "there is no number %s", key);
    return json_number_value(json_object_get(object, key));
}

static const json_t *rows_of(const json_t *summary)
{
    return json_object_get(phase_of(summary, "decode"), "ops");
}

static const struct {
    const char *key;
    const char *field;
} sorts[] = {
    {"total", "total_ns"},         {"count", "count"},
    {"mean", "mean_ns"},           {"p99", "p99_ns"},
    {"flops", "flops_per_second"}, {"bytes", "bytes_per_second"},
};

START_TEST(rows_are_sorted_downwards)
{
    const json_t *rows = rows_of(analyze(SAMPLE "--sort %s --top 9", sorts[_i].key));
    ck_assert_uint_eq(json_array_size(rows), 9);
    for (size_t i = 1; i < json_array_size(rows); i++)
        ck_assert_double_ge(real_of(json_array_get(rows, i - 1), sorts[_i].field),
                            real_of(json_array_get(rows, i), sorts[_i].field));
}
END_TEST

START_TEST(a_filter_changes_no_figure)
{
    const json_t *all = phase_of(analyze(SAMPLE), "decode");
    const json_t *some = phase_of(analyze(SAMPLE "--filter '^mul_mat q8_0 FFN_(up|down) '"), "decode");
    ck_assert_uint_eq(json_array_size(json_object_get(some, "ops")), 2);
    assert_json_equal(op_of(all, "role", "ffn_down"), op_of(some, "role", "ffn_down"));
    ck_assert_int_eq(integer_of(all, "span_ns"), integer_of(some, "span_ns"));
    ASSERT_HAS(shell_ok("infer-analyze " SAMPLE "--filter cpu_rope --by op"), "1 of ");
    ck_assert_str_eq(shell_ok("infer-analyze " SAMPLE "--by op --sort name --top 2 --format csv | cut -d, -f4"),
                     "name\n\"ADD\"\n\"FLASH_ATTN_EXT\"\n");
}
END_TEST

/* ffn_up is 96 x 64 in Q8_0: 12,288 FLOPs and 6,528 + 256 + 384 bytes. It took 477,847 ns in 300 runs. */
static const struct {
    const char *peaks;
    const char *bound;
    double limit_ns;
} limits[] = {
    {"--peak-gbps 10 --peak-gflops 100", "memory", 716.8},
    {"--peak-gbps 10 --peak-gflops 12", "arithmetic", 1024},
    {"--peak-gbps 10 --peak-gflops 100 --launch-us 0.9", "launch", 900},
    {"--peak-gbps 1 --peak-gflops 100", "memory", 7168},
    {"--peaks peaks", "memory", 358.4},
    {"--peaks peaks --peak-gflops 12", "arithmetic", 1024},
};

START_TEST(a_row_is_set_against_its_bound)
{
    const double mean = 477847 / 300.0;
    const double limit = limits[_i].limit_ns;
    shell_ok(PEAKS_FILE);
    const json_t *row = op_of(phase_of(analyze(SAMPLE "%s", limits[_i].peaks), "decode"), "role", "ffn_up");
    ck_assert_str_eq(text_of(row, "bound"), limits[_i].bound);
    ck_assert_double_eq_tol(real_of(row, "limit_ns"), limit, 1e-6);
    ck_assert_double_eq_tol(real_of(row, "limit_share"), limit / mean, 1e-9);
    ck_assert_double_eq_tol(real_of(row, "gain_per_run_ns"), limit < mean ? mean - limit : 0, 1e-6);
}
END_TEST

START_TEST(the_report_ends_with_the_three_largest_gains)
{
    shell_ok(PEAKS_FILE);
    const json_t *summary = analyze(SAMPLE "--peaks peaks");
    const json_t *gains = json_object_get(summary, "gains");
    ck_assert_uint_eq(json_array_size(gains), 3);
    const json_t *rows = rows_of(summary);
    for (size_t place = 0; place < 3; place++) {
        double gain = real_of(json_object_get(json_array_get(gains, place), "row"), "gain_per_run_ns");
        size_t larger = 0;
        for (size_t i = 0; i < json_array_size(rows); i++)
            larger += json_number_value(json_object_get(json_array_get(rows, i), "gain_per_run_ns")) > gain;
        ck_assert_uint_eq(larger, place);
    }
    ck_assert(json_is_null(json_object_get(op_of(phase_of(summary, "decode"), "name", "VIEW"), "bound")));
    ASSERT_HAS(shell_ok("infer-analyze " SAMPLE "--peaks peaks | tail -7"), "the largest gains");
    ASSERT_HAS(shell_ok("infer-analyze " SAMPLE "--peaks peaks"), "the peaks were measured on Abacus");
    ASSERT_HAS(shell_ok("infer-analyze " SAMPLE "--peaks peaks --format csv | head -1"), ",bound,limit_ns,");
}
END_TEST

static const struct {
    const char *options;
    int status;
    const char *says;
} mistakes[] = {
    {"--sort change", 2, "--sort takes total, count, name, mean, p99, flops or bytes, not 'change'"},
    {"--top 0", 2, "--top takes a number from 1"},
    {"--filter '('", 2, "--filter takes a regular expression"},
    {"--peak-gbps 4800", 2, "give both"},
    {"--peak-gbps 4.8TB --peak-gflops 1", 2, "--peak-gbps takes a number above 0"},
    {"--peak-gbps 1 --peak-gflops 1 --launch-us 1e300", 2, "--launch-us takes a number above 0"},
    {"--fail-above 5", 2, "--fail-above is an option of diff"},
    {"--peaks absent", 1, "cannot read absent"},
    {"--peaks <(echo '| device |')", 1, "is not the output of `infer-bench --peaks -o json`"},
    {"--peaks <(echo '[]')", 1, "has no \"bytes_per_second\""},
};

START_TEST(a_mistake_is_named)
{
    FILE *script = fopen("script", "w");
    fprintf(script, "infer-analyze %s %s\n", SAMPLE, mistakes[_i].options);
    fclose(script);
    const struct shell_result *result = shell("bash script");
    ck_assert_int_eq(result->status, mistakes[_i].status);
    ASSERT_HAS(result->err, mistakes[_i].says);
}
END_TEST

static const char *const ways_to_save[] = {
    "printf '\\357\\273\\277'; cat peaks",
    "printf '\\377\\376'; iconv -t UTF-16LE peaks",
    "printf '\\376\\377'; iconv -t UTF-16BE peaks",
    "sed 's/Abacus/Abac\\xfas/; s/$/\\r/' peaks",
};

START_TEST(peaks_are_read_however_they_were_saved)
{
    shell_ok(PEAKS_FILE "; { %s; } >saved", ways_to_save[_i]);
    assert_json_equal(json_object_get(analyze(SAMPLE "--peaks saved"), "gains"),
                      json_object_get(analyze(SAMPLE "--peaks peaks"), "gains"));
}
END_TEST

/* The op has 128 FLOPs and 320 bytes. */
static const struct {
    const char *us;
    const char *peaks;
    const char *bound;
} causes[] = {
    {"30000", "--peak-gbps 1000 --launch-us 5", NULL},
    {"100", "--peak-gbps 1000 --launch-us 5", NULL},
    {"20", "--peak-gbps 1000 --launch-us 5", "launch"},
    {"30000", "--peak-gbps 1000", NULL},
    {"10", "--peak-gbps 1", "memory"},
};

START_TEST(a_limit_bounds_a_row_only_if_it_explains_its_time)
{
    shell_ok("printf 'Vulkan Timings:\\nMUL_MAT_VEC f32 m=8 n=1 k=8: 1 x %s us\\n' >log", causes[_i].us);
    const json_t *row = item_of(phase_of(analyze("log --peak-gflops 1000 %s", causes[_i].peaks), "decode"), "ops", 0);
    ck_assert_pstr_eq(json_string_value(json_object_get(row, "bound")), causes[_i].bound);
    ck_assert_double_gt(real_of(row, "gain_per_run_ns"), 0);
    ASSERT_HAS(shell_ok("infer-analyze log --peak-gflops 1000 %s | tail -1", causes[_i].peaks),
               causes[_i].bound ? causes[_i].bound : " none ");
}
END_TEST

START_TEST(each_command_has_its_own_help)
{
    shell_ok("for command in $(infer-analyze --help | sed -nE 's/^  ([a-z]+)  .*/\\1/p'); do "
             "infer-analyze $command --help >$command && grep -q \"^Usage: infer-analyze $command \" $command && "
             "grep -q '^Example: .*infer-analyze' $command || exit; done");
    ck_assert_str_eq(shell_ok("grep -l -e --fail-above *"), "diff\n");
    ck_assert_str_eq(shell_ok("grep -l -e '--sort .*excess' *"), "requests\nruns\n");
}
END_TEST

START_TEST(the_gains_say_what_has_no_bound)
{
    ASSERT_HAS(shell_ok("printf 'Vulkan Timings:\\nADD: 1 x 30 us\\nMUL_MAT_VEC f32 m=8 n=1 k=8: 1 x 10 us\\n' | "
                        "infer-analyze - --peak-gbps 1 --peak-gflops 1"),
               "75% of decode is in rows with no known bound");
}
END_TEST

START_TEST(a_late_command_is_not_taken_for_an_input)
{
    ASSERT_HAS(shell("infer-analyze --format json diff a b")->err, "the command comes before the options");
}
END_TEST

START_TEST(completion_offers_what_each_command_takes)
{
    shell_ok("\"$CHECKOUT\"/tests/system/check_completion.sh");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rows");
    TCase *tcase = add_folder_case(suite, "rows");
    tcase_add_loop_test(tcase, rows_are_sorted_downwards, 0, LENGTH_OF(sorts));
    tcase_add_test(tcase, a_filter_changes_no_figure);
    tcase_add_loop_test(tcase, a_row_is_set_against_its_bound, 0, LENGTH_OF(limits));
    tcase_add_test(tcase, the_report_ends_with_the_three_largest_gains);
    tcase_add_loop_test(tcase, a_mistake_is_named, 0, LENGTH_OF(mistakes));
    tcase_add_loop_test(tcase, peaks_are_read_however_they_were_saved, 0, LENGTH_OF(ways_to_save));
    tcase_add_loop_test(tcase, a_limit_bounds_a_row_only_if_it_explains_its_time, 0, LENGTH_OF(causes));
    tcase_add_test(tcase, each_command_has_its_own_help);
    tcase_add_test(tcase, the_gains_say_what_has_no_bound);
    tcase_add_test(tcase, a_late_command_is_not_taken_for_an_input);
    tcase_add_test(tcase, completion_offers_what_each_command_takes);
    return suite;
}
