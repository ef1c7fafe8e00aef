/* What infer-analyze makes of the graphs, tokens and phases of logs. Those that name llvmpipe are llama.cpp's own. */
#include "tests/support/trace_rig.h"
#include "tracepoints/base/support.h"

#include <stdlib.h>

#define LOGS "$CHECKOUT/tests/data/perflog/"

static const json_t *analyze_output(const char *command, const char *options)
{
    shell_ok("(cd " LOGS " && %s) >x", command);
    return analyze("x %s", options);
}

static bool warns(const json_t *summary, const char *part)
{
    char *warnings = json_dumps(json_object_get(summary, "warnings"), 0);
    bool found = strstr(warnings, part);
    free(warnings);
    return found;
}

/* Null is -1. */
static long long figure_of(const json_t *object, const char *key)
{
    return json_is_null(json_object_get(object, key)) ? -1 : integer_of(object, key);
}

#define REPEATED_OPS                                                                                                   \
    "for t in q4_0 q8_0; do for n in 1 6 6; do echo Vulkan Timings:; "                                                 \
    "echo MUL_MAT $t m=64 n=8 k=32: $n x 1 us = $n us; echo Total time: $n us.; done; done"

/* Prints blocks by their numbers, and the other lines that come before the first and after the last. */
#define BLOCKS(numbers, file)                                                                                          \
    "(head -n 3 " file "; for n in " numbers "; do "                                                                   \
    "awk -v n=$n '/Timings/ { i++ } i == n && / us|Timings/' " file "; done; tail -n 3 " file ")"

static const struct {
    const char *command;
    const char *phases; /* runs and tokens */
    const char *warning;
} workloads[] = {
    /* With GGML_VK_PERF_LOGGER_FREQUENCY. */
    {"cat freq-ubatch.log", "prefill 12 192 ", "sum several graphs"},
    {"cat freq-no-flash.log", "prefill 6 24 ", "sum several graphs"},
    {"cat freq-uneven.log", "prefill 6 20 ", "sum several graphs"},
    {"cat freq-concurrent.log", "decode 24 24 ", "usually the output's matmul, which is then missing"},
    {"cat freq-concurrent-ubatch.log", "prefill 6 24 ", "sum several graphs"},
    {"cat freq-excerpt.log", "decode 200 200 ", "sum several graphs"},
    {"head -n 5 freq-excerpt.log", "decode 200 200 ", "sum several graphs"},
    {"grep -E 'Timings|GLU|m=8192' freq-excerpt.log", "decode 1 -1 ", "do not tell how many graphs"},
    {"grep -v 'n=16 k=768\\|m=768 n=16' freq-ubatch.log", "prefill 1 -1 ", "do not tell how many graphs"},
    {"sed 's/ pp64 / pp16 @ d48 /; /pp16/{h;d}; $G' freq-ubatch.log", "prefill 12 192 ", "filled its depth"},
    /* llama-bench warms up with a whole prompt, and does not time the depth. */
    {"cat depth-warmup.log", "warmup 5 80 prefill 2 32 ", "1-5=warmup,6-7=prefill"},
    {BLOCKS("2 3 4 5 6 7", "depth-warmup.log"), "warmup 4 64 prefill 2 32 ", "1-4=warmup"},
    {BLOCKS("1 2 3 4 5 6 2 3 4 5 7", "depth-warmup.log"), "warmup 9 144 prefill 2 32 ", "7-10=warmup,11=prefill"},
    {"cat depths-11669.log", "warmup 7 22 prefill 8 32 decode 8 8 ", "12-14=warmup,15-18=prefill,19=warmup"},
    {BLOCKS("4 5", "cancelled-fusion.log"), "decode 2 2 ", "1-2=decode"},
    /* llama-batched-bench. */
    {"cat batched-decode.log", "warmup 1 16 prefill 1 64 decode 4 16 ", "3-6=decode"},
    {"cat batched-no-flash.log", "warmup 1 16 prefill 2 12 decode 4 8 ", "5=prefill,6-7=decode"},
    {REPEATED_OPS, "warmup 2 -1 unknown 4 -1 ", "test-backend-ops"},
};

START_TEST(graphs_and_tokens_are_counted)
{
    const json_t *summary = analyze_output(workloads[_i].command, "");
    const json_t *phases = json_object_get(summary, "phases");
    char found[256] = "";
    for (size_t i = 0; i < json_array_size(phases); i++) {
        const json_t *phase = json_array_get(phases, i);
        snprintf(found + strlen(found), sizeof found - strlen(found), "%s %lld %lld ",
                 json_string_value(json_object_get(phase, "phase")), figure_of(phase, "runs"),
                 figure_of(phase, "tokens"));
    }
    ck_assert_str_eq(found, workloads[_i].phases);
    ck_assert_msg(warns(summary, workloads[_i].warning), "no warning has '%s'", workloads[_i].warning);
}
END_TEST

#define CSV_ROW                                                                                                        \
    "\"Vulkan\",\"m.gguf\",\"llama 1B Q4_0\",\"9\",\"9\",\"0\",\"16\",\"0\",\"64\",\"2026-01-02T03:04:05Z\"\n"

/* The result of depth-warmup.log in llama-bench's other formats, and how many of its blocks then are warm-up. */
static const struct {
    const char *result;
    long long warm_ups;
} results[] = {
    {"\"model_type\": \"llama 1B Q4_0\",\n  \"n_prompt\": 16,\n  \"n_gen\": 0,\n  \"n_depth\": 64,\n}", 5},
    {"{\"model_type\": \"llama 1B Q4_0\", \"n_batch\": 8, \"n_prompt\": 16, \"n_gen\": 0, \"n_depth\": 64}", 5},
    {"n_prompt,n_gen,n_depth,test_time\n" CSV_ROW, 5},
    {"(n_prompt, n_gen, n_depth, test_time) VALUES ('Vulkan', 'm.gguf', 'llama 1B Q4_0', '9', '9', '0', '16', '0', "
     "'64', '2026-01-02T03:04:05Z');",
     5},
    {"embeddings,n_prompt,n_gen,test_time\n" CSV_ROW, 1},
};

START_TEST(a_result_of_llama_bench_is_read_in_any_format)
{
    setenv("RESULT", results[_i].result, true);
    const json_t *summary = analyze_output("grep -v '^|' depth-warmup.log; echo \"$RESULT\"", "");
    const json_t *context = json_array_get(json_object_get(summary, "contexts"), 0);
    ck_assert_int_eq(integer_of(phase_of(summary, "warmup"), "runs"), results[_i].warm_ups);
    ck_assert_pstr_eq(json_string_value(json_object_get(context, "model")), "llama 1B Q4_0");
}
END_TEST

static const struct {
    const char *command, *phase, *pattern;
    long long applied;
    const char *plain; /* the op that the others were */
    long long plain_count;
} cancellations[] = {
    {"cat cancelled-fusion.log", "prefill", "TOPK_MOE_EARLY_SOFTMAX_NORM", 1, "SOFT_MAX", 3},
    {"cat cancelled-fusion.log", "decode", "TOPK_MOE_EARLY_SOFTMAX_NORM", 8, "GET_ROWS", 4},
    {"sed 's/^TOPK.*SOFT_MAX:/TOPK_MOE_LATE_SOFTMAX ARGSORT:/; s/^ARGSORT/SOFT_MAX/' cancelled-fusion.log", "prefill",
     "TOPK_MOE_LATE_SOFTMAX", 1, "ARGSORT", 3},
    {"sed 's/^TOPK.*SOFT_MAX/&, CONT/; s/^ARGSORT/&, CONT/' cancelled-fusion.log", "prefill",
     "TOPK_MOE_EARLY_SOFTMAX_NORM", 1, "ARGSORT, CONT", 3},
    {"sed 's/^SET_ROWS: 4 x [0-9.]* us = 18791.1/SET_ROWS: 5 x 3758.22 us = 18791.1/' cancelled-fusion.log", "prefill",
     "ROPE_VIEW_SET_ROWS", 3, "ROPE", 5},
};

START_TEST(a_cancelled_fusion_is_not_counted)
{
    char options[32];
    snprintf(options, sizeof options, "--phase %s", cancellations[_i].phase);
    const json_t *summary = analyze_output(cancellations[_i].command, options);
    const json_t *fusion = json_find(json_object_get(summary, "fusions"), "pattern", cancellations[_i].pattern);
    ck_assert_int_eq(integer_of(fusion, "applied"), cancellations[_i].applied);
    const json_t *plain = op_of(phase_of(summary, cancellations[_i].phase), "name", cancellations[_i].plain);
    ck_assert_int_eq(integer_of(plain, "count"), cancellations[_i].plain_count);
    ck_assert(!warns(summary, "concurrent") == (_i != 3));
}
END_TEST

START_TEST(tokens_are_not_taken_for_experts)
{
    const json_t *summary = analyze(LOGS "experts-n-is-tokens.log");
    const json_t *row = op_of(phase_of(summary, "prefill"), "shape", "m=512 n=256 k=1024");
    ck_assert_int_eq(figure_of(row, "flops"), -1);
    ck_assert_int_eq(figure_of(row, "bytes"), -1);
    ck_assert(warns(summary, "in place of the experts used"));
    summary = analyze_output("sed '/MUL_MAT_ID/s/ n=256/ n=4/' experts-n-is-tokens.log", "");
    row = op_of(phase_of(summary, "prefill"), "shape", "m=512 n=256 k=1024 experts=4");
    ck_assert_int_eq(figure_of(row, "flops"), 48LL * 2 * 512 * 1024 * 4 * 256);
}
END_TEST

#define SUMMARY "printf '%s\\n' '=== GGML Perf Summary ===' "

/* The figures are those of MUL_MAT's first row. */
static const struct {
    const char *command;
    const char *backend, *shape;
    long long count, ns, span_ns;
} tables[] = {
    {"cat fork-summary.log", "cpu", NULL, 435, 912400000, 933055000},
    {"tr '\\n' ' ' <fork-summary.log", "cpu", NULL, 435, 912400000, 933055000},
    {"cat fork-nodes.log", "cpu", "1024x5", 6, 36541000, 51177000},
    {"sed 's/•/-/; s/$/\\r/' fork-nodes.log fork-nodes.log", "cpu", "1024x5", 12, 73082000, 102354000},
    {SUMMARY "'Op : Runs  Total us  Avg us' 'MUL_MAT : 3  100  33.33' '[CPU  ] : 3  100  33.33' "
             "'UNARY : 2  10  5.00' '[NPU] : 2  10  5.00' '  -> SILU : 2  10  5.00'",
     NULL, NULL, 3, 100000, 110000},
    {SUMMARY "'  MUL_MAT  CPU  4  0  10  2.50' '  MUL_MAT  OPU  3  12  100  33.33'", "opu", NULL, 3, 100000, 110000},
    {"printf '%s\\n' '=== GGML Detailed Op Perf Aggregated By Shape (1.250 ms total) ===' '--- OP GROUP: MUL_MAT ---' "
     "'CPU  MUL_MAT  f32  2  0  1.000  0.500  [64,5,1,1]' '  src0  q4_K  [32,64,1,1]' "
     "'NPU  UNARY(SILU)  f32  1  1  0.250  0.250  [64,5,1,1]'",
     "cpu", "64x5", 2, 1000000, 1250000},
};

START_TEST(the_tables_of_a_fork_are_read)
{
    const json_t *summary = analyze_output(tables[_i].command, "");
    const json_t *phase = phase_of(summary, "unknown");
    const json_t *row = op_of(phase, "name", "MUL_MAT");
    ck_assert_pstr_eq(json_string_value(json_object_get(row, "backend")), tables[_i].backend);
    ck_assert_pstr_eq(json_string_value(json_object_get(row, "shape")), tables[_i].shape);
    ck_assert_int_eq(integer_of(row, "count"), tables[_i].count);
    ck_assert_int_eq(integer_of(row, "total_ns"), tables[_i].ns);
    ck_assert_int_eq(integer_of(phase, "span_ns"), tables[_i].span_ns);
    ck_assert(json_is_true(json_object_get(summary, "complete")) && !warns(summary, "logger's own cost"));
}
END_TEST

START_TEST(damage_to_those_tables_is_named)
{
    assert_incomplete(analyze_output("head -n -1 fork-nodes.log", ""), "line 1:", "570 us less than its total");
    assert_incomplete(analyze_output("sed s/435/43/ fork-summary.log", ""), "line 5:", "cannot read 'MUL_MAT");
    assert_incomplete(analyze_output("head -c -9 fork-summary.log", ""), "line 9:", "cannot read 'UNARY");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("perflog workloads");
    TCase *tcase = add_folder_case(suite, "workloads");
    tcase_add_loop_test(tcase, graphs_and_tokens_are_counted, 0, LENGTH_OF(workloads));
    tcase_add_loop_test(tcase, a_result_of_llama_bench_is_read_in_any_format, 0, LENGTH_OF(results));
    tcase_add_loop_test(tcase, a_cancelled_fusion_is_not_counted, 0, LENGTH_OF(cancellations));
    tcase_add_test(tcase, tokens_are_not_taken_for_experts);
    tcase_add_loop_test(tcase, the_tables_of_a_fork_are_read, 0, LENGTH_OF(tables));
    tcase_add_test(tcase, damage_to_those_tables_is_named);
    return suite;
}
