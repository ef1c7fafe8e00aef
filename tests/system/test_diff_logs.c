/* `infer-analyze diff` on logs of llama.cpp. */
#include "tests/support/diffs.h"

#include <math.h>
#include <unistd.h>

#define SHARED_LOGS "../shared/data/perf-logs"

START_TEST(apportions_the_rows_of_a_log)
{
    write_unfused_log();
    write_log("on.log",
              "ADD: 5 x 6 us = 30 us\n"
              "MUL_MAT_ADD MUL_MAT_VEC f32 m=256 n=1 k=256: 3 x 21 us = 63 us\n"
              "MUL_MAT_VEC f32 m=256 n=1 k=256: 1 x 20 us = 20 us\n"
              "MUL_MAT_VEC f32 m=1024 n=1 k=256: 4 x 12 us = 48 us\n"
              "MUL_MAT_VEC f32 m=256 n=1 k=1024: 4 x 60 us = 240 us\n",
              401);
    const json_t *phase = checked_diff("off.log", "on.log", "decode", "");
    const json_t *row = row_at(phase, 0);
    ck_assert_str_eq(text_of(row, "status"), "fused");
    ck_assert_double_eq_tol(number_of(row, "before_ns"), 3 * 26000, 0.01);
    ck_assert(json_is_true(json_object_get(row, "apportioned")));
    ck_assert_uint_eq(count_flagged(phase), 1);
    ASSERT_HAS(shell_ok("infer-analyze diff --by op - on.log <off.log"), "was 3 MUL_MAT^ + 3 ADD^");
    write_log("other.log", "MUL_MAT_ADD MUL_MAT_VEC f32 m=512 n=1 k=256: 3 x 21 us = 63 us\n", 63);
    phase = checked_diff("off.log", "other.log", "decode", "");
    ck_assert_str_eq(text_of(row_of(phase, "name", "MUL_MAT_ADD"), "status"), "added"); /* it takes no stray ADDs */
    /* These thirds leave a rounding error for the other rows, which were nothing before. */
    shell_ok("for us in 1 1 2.3; do printf 'Vulkan Timings:\\nADD: 1 x %%s us\\nMUL: 1 x 0.7 us\\nGLU: 1 x 5%%s us\\n' "
             "$us $us; done >few.log && sed '/^GLU/aCPY: 1 x 1 us' few.log >more.log");
    ASSERT_HAS(shell_ok("infer-analyze diff few.log more.log --filter 'add|mul|glu' --sort total --format markdown"),
               "| 1 other row |  | 0 | 1.00 | +1.00 | - | - |");
    ck_assert_int_eq(shell("infer-analyze diff - - <off.log")->status, 2);
    ck_assert_int_eq(shell("infer-analyze diff off.log missing")->status, 1);
}
END_TEST

START_TEST(does_not_judge_one_shape_by_another_of_other_lengths)
{
    write_log("two.log", "RMS_NORM(64,4,2,1): 4 x 50 us = 200 us\nMUL_MAT_VEC f32 m=256 n=2 k=256: 4 x 20 us = 80 us\n",
              280);
    write_log("one.log", "RMS_NORM(256,1,1,1): 4 x 5 us = 20 us\nMUL_MAT_VEC f32 m=256 n=1 k=256: 4 x 20 us = 80 us\n",
              100);
    const json_t *phase = phase_of(analyze("diff two.log one.log --log-phases 1-=decode"), "decode");
    ck_assert_str_eq(text_of(row_of(phase, "name", "RMS_NORM"), "verdict"), "unlike");
    ck_assert_uint_eq(count_flagged(phase), 0);
}
END_TEST

/* A layer's rows for so many graphs of `n` tokens each. */
static void write_batches(const char *name, int graphs, int n)
{
    char rows[1024];
    snprintf(rows, sizeof rows,
             "MUL_MAT_VEC f32 m=256 n=%d k=256: %d x 8 us\nRMS_NORM_MUL RMS_NORM(256,%d,1,1): %d x 8 us\n"
             "RMS_NORM(256,%d,1,1): %d x 8 us\nMUL: %d x 8 us\n",
             n, graphs, n, graphs, n, graphs, 8 - graphs / 4);
    write_log(name, rows, 8 * (3 * graphs + 8 - graphs / 4));
}

START_TEST(finds_no_change_of_fusion_in_other_batches)
{
    write_batches("4.log", 8, 4);
    write_batches("8.log", 4, 8);
    write_batches("6.log", 5, 6);
    static const char *const pairs[] = {"4.log 8.log", "8.log 4.log", "4.log 6.log", "6.log 8.log --by op"};
    for (size_t i = 0; i < 4; i++) {
        const json_t *phase = phase_of(analyze("diff %s --log-phases 1-=prefill", pairs[i]), "prefill");
        for (size_t row = 0; row_at(phase, row); row++)
            ck_assert_str_eq(text_of(row_at(phase, row), "status"), "kept");
    }
}
END_TEST

START_TEST(gives_no_verdict_where_a_log_lacks_work)
{
    write_log("all.log",
              "MUL_MAT_VEC f32 m=256 n=1 k=256: 4 x 20 us\nMUL_MAT_ID_VEC f32 m=256 n=2 k=256 n_expert=8: 4 x 9 us\n",
              116);
    write_log("dense.log", "MUL_MAT_VEC f32 m=256 n=1 k=256: 4 x 20 us\n", 80);
    assert_verdict("all.log dense.log", "unlike", NAN, 1);
    assert_verdict("dense.log all.log", "unlike", NAN, 1);
    const json_t *diff = analyze("diff all.log dense.log");
    ck_assert_str_eq(text_of(row_of(phase_of(diff, "decode"), "name", "MUL_MAT_ID"), "verdict"), "unlike");
    assert_warns(diff, "went to the CPU");
}
END_TEST

/* A token's matmuls, and its attention over `kv` positions at 1 us for 16. */
static void write_depth(const char *name, int kv, int matmul_us, bool flash)
{
    char rows[1024];
    int length = snprintf(rows, sizeof rows, "MUL_MAT_VEC f32 m=256 n=1 k=256: 4 x %d us\n", matmul_us);
    if (flash)
        snprintf(rows + length, sizeof rows - (size_t)length,
                 "FLASH_ATTN_EXT dst(64,4,1,1),  q(64,1,4,1),  k(64,%d,4,1),  v(64,%d,4,1),  m(%d,1,1,1): 4 x %d us\n",
                 kv, kv, kv, kv / 16);
    else if (kv)
        snprintf(rows + length, sizeof rows - (size_t)length, "MUL_MAT_VEC f16 m=%d n=1 k=64 batch=4: 4 x %d us\n", kv,
                 kv / 16);
    write_log(name, rows, 4 * (matmul_us + kv / 16));
}

START_TEST(does_not_blame_a_logs_longer_cache)
{
    write_depth("short.log", 256, 20, _i);
    write_depth("deep.log", 1024, 20, _i);
    write_depth("slow.log", 1024, 30, _i);
    const json_t *diff = analyze("diff short.log deep.log");
    ck_assert_str_eq(text_of(phase_of(diff, "decode"), "verdict"), "unlike");
    ck_assert_str_eq(text_of(phase_of(analyze("diff deep.log short.log"), "decode"), "verdict"), "unlike");
    assert_warns(diff, "4 times the FLOPs");
    assert_verdict("short.log slow.log", "slower", 40.0 / 148, 3);
    /* The attention went to the CPU, where a log cannot time it. */
    write_depth("none.log", 0, 20, false);
    assert_verdict("short.log none.log", "unlike", NAN, 1);
    assert_warns(analyze("diff none.log short.log"), "before, a token has none of the attention");
}
END_TEST

/* Each word is a test of an ADD: the executions in a block, their time, and the blocks. */
static void write_op_tests(const char *name, const char *tests)
{
    shell_ok(
        "for test in %s; do IFS=, && set -- $test && for i in $(seq $3 | tr '\\n' ,); do printf 'Vulkan Timings:\\n"
        "ADD: %%d x %%d us\\nTotal time: %%d us.\\n' $1 $2 $(($1 * $2)); done; done >%s",
        tests, name);
}

START_TEST(compares_each_test_of_an_op_by_itself)
{
    const json_t *diff = analyze("diff " CASES "backend-ops-before.log " CASES "backend-ops-after.log");
    const json_t *phase = json_array_get(json_object_get(diff, "phases"), 0);
    ck_assert_uint_eq(json_array_size(json_object_get(phase, "rows")), 2);
    ck_assert_double_eq_tol(number_of(row_of(phase, "type", "q4_0"), "change_share"), 1, 0.01);
    ck_assert_str_eq(text_of(row_of(phase, "type", "q4_0"), "verdict"), "slower");
    ck_assert_str_eq(text_of(row_of(phase, "type", "q8_0"), "verdict"), "noise");
    write_op_tests("quick.log", "900,10,100 50,100,180");
    write_op_tests("slow.log", "900,10,100 50,200,90");
    write_op_tests("fewer.log", "900,10,100");
    assert_verdict("quick.log slow.log", "slower", 100.0 / 110, 3);
    assert_verdict("quick.log fewer.log", "unlike", NAN, 1);
}
END_TEST

START_TEST(credits_the_fusions_of_real_logs)
{
    const json_t *phase = checked_diff("$CHECKOUT/" SHARED_LOGS "/dense-unfused.log",
                                       "$CHECKOUT/" SHARED_LOGS "/dense.log", "decode", "--by op");
    static const struct {
        const char *name;
        int count;
    } fusions[] = {{"RMS_NORM_MUL", 65}, {"MUL_MAT_ADD", 63}, {"ROPE_VIEW_SET_ROWS", 32}};
    for (size_t i = 0; i < 3; i++) {
        const json_t *row = row_of(phase, "name", fusions[i].name);
        ck_assert_str_eq(text_of(row, "status"), "fused");
        ck_assert_double_eq_tol(number_of(row, "before_count"), 2 * fusions[i].count, 1e-6);
        ck_assert_double_lt(number_of(row, "change_ns"), -100e3);
    }
    ck_assert_ptr_null(json_find(json_object_get(phase, "rows"), "status", "removed"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("diff of logs");
    TCase *logs = add_folder_case(suite, "logs");
    tcase_add_test(logs, apportions_the_rows_of_a_log);
    tcase_add_test(logs, does_not_judge_one_shape_by_another_of_other_lengths);
    tcase_add_test(logs, finds_no_change_of_fusion_in_other_batches);
    tcase_add_test(logs, gives_no_verdict_where_a_log_lacks_work);
    tcase_add_loop_test(logs, does_not_blame_a_logs_longer_cache, 0, 2);
    tcase_add_test(logs, compares_each_test_of_an_op_by_itself);
    if (access(SHARED_LOGS, R_OK) == 0)
        tcase_add_test(logs, credits_the_fusions_of_real_logs);
    else
        report_skip("credits_the_fusions_of_real_logs", "there is no " SHARED_LOGS);
    return suite;
}
