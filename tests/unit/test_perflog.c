/* infer-analyze on logs of llama.cpp, as a user runs it. */
#include "tests/support/trace_rig.h"
#include "tracepoints/base/support.h"

#include <limits.h>
#include <stdlib.h>

#define LOG "$CHECKOUT/tests/data/perflog/current.log"
#define OLD "$CHECKOUT/tests/data/perflog/old.log"

static const json_t *member(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    ck_assert_msg(value, "there is no '%s'", key);
    return value;
}

static void assert_warns(const json_t *summary, const char *part)
{
    char *warnings = json_dumps(member(summary, "warnings"), 0);
    ASSERT_HAS(warnings, part);
    free(warnings);
}

static void assert_is(const json_t *object, const char *key, const char *json)
{
    char *text = json_dumps(member(object, key), JSON_ENCODE_ANY | JSON_COMPACT);
    ck_assert_msg(strcmp(text, json) == 0, "%s is %s, not %s", key, text, json);
    free(text);
}

static double sum_of_rows(const json_t *summary)
{
    double sum = 0;
    const json_t *phases = member(summary, "phases");
    for (size_t i = 0; i < json_array_size(phases); i++) {
        const json_t *ops = member(json_array_get(phases, i), "ops");
        for (size_t j = 0; j < json_array_size(ops); j++)
            sum += (double)integer_of(json_array_get(ops, j), "total_ns");
    }
    return sum;
}

static void assert_matches_totals(const char *path)
{
    double us = strtod(shell_ok("awk '/^Total time/ { s += $3 } END { printf \"%%f\", s }' %s", path), NULL);
    const json_t *summary = analyze("%s", path);
    ck_assert_double_gt(us, 0);
    ck_assert_double_eq_tol(sum_of_rows(summary), us * 1000, us); /* 0.1% */
    assert_is(summary, "complete", "true");
}

START_TEST(a_log_gives_what_it_knows_and_no_more)
{
    assert_matches_totals(LOG);
    const json_t *summary = analyze(LOG);
    const json_t *context = json_array_get(member(summary, "contexts"), 0);
    assert_is(context, "device", "\"Example(R) GPU (GEN9)\"");
    assert_is(context, "driver", "\"exv\"");
    assert_is(context, "model", "\"llama 20M Q4_K - Medium\"");
    assert_is(context, "build", "\"0a1b2c3 (9000)\"");
    assert_is(context, "pid", "null");
    const json_t *decode = phase_of(summary, "decode");
    assert_is(decode, "runs", "2");
    assert_is(decode, "span_ns", "741099");
    assert_is(decode, "idle_ns", "null");
    assert_is(phase_of(summary, "prefill"), "tokens", "64");
    const json_t *attention = op_of(decode, "name", "FLASH_ATTN_EXT"); /* at two KV lengths */
    assert_is(attention, "count", "8");
    assert_is(attention, "total_ns", "71343");
    static const char *const unknown[] = {"p50_ns", "p99_ns", "dispatches", "layer", "kernel", "bytes"};
    for (size_t i = 0; i < LENGTH_OF(unknown); i++)
        assert_is(attention, unknown[i], "null");
    assert_is(json_find(member(summary, "fusions"), "pattern", "ROPE_VIEW_SET_ROWS"), "applied", "20");
    ck_assert_uint_eq(json_array_size(member(summary, "fusions")), 3);
    const char *text = shell_ok("infer-analyze - <" LOG);
    ASSERT_HAS(text, "decode (inferred): 2 runs");
    ASSERT_HAS(text, "the logger's own cost");
}
END_TEST

/* The figures are of two executions. -1 is unknown, and a '<' marks the bounds of FLOPs and bytes. */
static const struct {
    const char *logged, *name, *members, *type, *shape;
    long long flops, bytes;
    const char *bounds;
} names[] = {
    {"MUL_MAT_VEC q8_0 m=64 n=1 k=32", "MUL_MAT", "[\"MUL_MAT\"]", "q8_0", "m=64 n=1 k=32", 8192, 5120, "  "},
    {"MUL_MAT_ADD MUL_MAT_VEC f16 m=64 n=1 k=32", "MUL_MAT_ADD", "[\"MUL_MAT\",\"ADD\"]", "f16", "m=64 n=1 k=32", 8320,
     9472, "  "},
    {"MUL_MAT f16 m=4 n=16 k=8 batch=2", "MUL_MAT", NULL, "f16", "m=4 n=16 k=8 batch=2", 4096, 3328, " <"},
    {"MUL_MAT_VEC m=64 k=32", "MUL_MAT", NULL, NULL, "m=64 n=1 k=32", 8192, -1, "  "},
    {"MUL_MAT_ID f32 m=4 n=2 k=8 n_expert=6 batch=5", "MUL_MAT_ID", NULL, "f32", "m=4 n=5 k=8 experts=2/6", 1280, 2496,
     " <"},
    {"MUL_MAT_ID_VEC m=4 k=8", "MUL_MAT_ID", NULL, NULL, "m=4 k=8", -1, -1, "  "},
    {"FLASH_ATTN_EXT dst(4,6,3,1),  q(8,3,6,1),  k(8,256,2,1),  v(4,256,2,1),  m(256,3,1,1)", "FLASH_ATTN_EXT", NULL,
     NULL, "d=8/4 n=3 heads=6/2", 221184, -1, "< "},
    {"RMS_NORM_MUL RMS_NORM(8,3,1,1)", "RMS_NORM_MUL", "[\"RMS_NORM\",\"MUL\"]", "f32", "8x3", 192, 448, "  "},
    {"ROPE_VIEW_SET_ROWS ROPE", "ROPE_VIEW_SET_ROWS", "[\"ROPE\",\"SET_ROWS\"]", NULL, NULL, -1, -1, "  "},
    {"TOPK_MOE_LATE_SOFTMAX ARGSORT", "TOPK_MOE_LATE_SOFTMAX", "[\"ARGSORT\",\"GET_ROWS\",\"SOFT_MAX\"]", NULL, NULL,
     -1, -1, "  "},
    {"SOFT_MAX_VIEW_SCALE SOFT_MAX", "SOFT_MAX_VIEW_SCALE", "[\"SOFT_MAX\",\"SCALE\"]", NULL, NULL, -1, -1, "  "},
    {"CONV_2D M=Cout=2, K=Cin*KW*KH=9, N=N*OW*OH=5", "CONV_2D", NULL, NULL, "m=2 n=5 k=9", 360, -1, "  "},
    {"TOP_K K=4 (100,2,1,1)", "TOP_K", NULL, NULL, "100x2 k=4", 0, -1, "  "},
    {"MUL_MAT_VEC f32 m=4 n=1 k=8, RMS_NORM_MUL RMS_NORM(8,1,1,1), CPY", "MUL_MAT, RMS_NORM_MUL, CPY", "[]", NULL,
     "f32 m=4 n=1 k=8, f32 8", 192, -1, "  "},
};

static void assert_text(const json_t *row, const char *key, const char *text)
{
    ck_assert_pstr_eq(json_string_value(member(row, key)), text);
}

static void assert_figure(const json_t *row, const char *key, long long figure)
{
    ck_assert_int_eq(json_is_null(member(row, key)) ? -1 : integer_of(row, key), figure);
}

static const json_t *only_row(const json_t *summary)
{
    const json_t *ops = member(json_array_get(member(summary, "phases"), 0), "ops");
    ck_assert_uint_eq(json_array_size(ops), 1);
    return json_array_get(ops, 0);
}

START_TEST(rows_are_labelled_and_costed_like_a_trace)
{
    shell_ok("printf 'Vulkan Timings:\\n%s: 2 x 1.5e+06 us\\n' >x", names[_i].logged);
    const json_t *summary = analyze("x");
    const json_t *row = only_row(summary);
    assert_text(row, "name", names[_i].name);
    assert_text(row, "type", names[_i].type);
    assert_text(row, "shape", names[_i].shape);
    if (names[_i].members)
        assert_is(row, "members", names[_i].members);
    assert_figure(row, "total_ns", 3000000000);
    assert_is(json_array_get(member(summary, "phases"), 0), "runs", "1");
    assert_figure(row, "flops", names[_i].flops);
    assert_figure(row, "bytes", names[_i].bytes);
    ck_assert_int_eq(json_is_true(member(row, "flops_bound")), names[_i].bounds[0] == '<');
    ck_assert_int_eq(json_is_true(member(row, "bytes_bound")), names[_i].bounds[1] == '<');
}
END_TEST

START_TEST(an_unknown_op_keeps_its_time_and_is_pointed_out)
{
    shell_ok("printf 'Vulkan Timings:\\nFANCY_FUSION NEW_OP rank=3: 2 x 4 us = 8 us\\nTotal time: 8 us.' >x");
    const json_t *summary = analyze("x");
    assert_is(summary, "complete", "true");
    assert_warns(summary, "x, line 2: 'FANCY_FUSION NEW_OP rank=3' has an unknown op");
    assert_is(phase_of(summary, "unknown"), "tokens", "null");
    assert_is(only_row(summary), "members", "[\"NEW_OP\",\"?\"]");
    assert_is(only_row(summary), "shape", "\"rank=3\"");
    assert_is(only_row(summary), "total_ns", "8000");
}
END_TEST

/* Each filters the clean file. */
static const char *const disguises[] = {
    "sed 's/$/\\r/'",
    "tr '\\n' '\\r'",
    "(printf '\\357\\273\\277'; cat)",
    "(printf '\\377\\376'; sed 's/$/\\r/' | iconv -f UTF-8 -t UTF-16LE)",
    "(printf '\\376\\377'; iconv -f UTF-8 -t UTF-16BE)",
    "iconv -f UTF-8 -t UTF-16LE",
    "iconv -f UTF-8 -t UTF-32",
    "(echo 'My MUL_MAT is slow:'; echo '```text'; cat; echo '```')",
    "sed 's/^/> > /'",
    "sed 's/_/\\\\_/g'",
    "tr '\\n' ' '",
    "sed 's/.*/\"&\"/'",
    "sed 's/^/\\t/; s/ /\\xc2\\xa0/g; G'",
    "sed 's/.*/\\x1b[31m&\\x1b[0m/'",
    "awk '{ printf \"Jan 31 14:05:%02d GPU_HOST llama-server[%d]: %s\\n\", NR, NR * 7, $0 }'",
    "awk '{ printf \"llama-1  | 2030-01-31T14:05:%02d.5Z LOG MY_APP %s\\n\", NR, $0 }'",
    "sed 's/.*/{\"log\":\"&\\\\n\",\"stream\":\"stderr\"}/'",
    "sed -E '/ us/s/([0-9])\\.([0-9])/\\1,\\2/g'",
    "sed 's/^---/ THE token&/; s/^GLU/srv  update_slots: all slots are idle\\n&/'",
    "awk '/ us$|GFLOPS/ { printf \"%s \", $0; next } 1'",
    "grep -v 'Vulkan Timings'",
    "(head -c 200000 /dev/zero | tr '\\0' x; echo; cat)",
};

START_TEST(a_disguised_log_reads_like_the_clean_one)
{
    shell_ok("(%s) <" LOG " >x && ! cmp -s x " LOG, disguises[_i]);
    assert_json_equal(analyze("x"), analyze(LOG));
    if (strstr(disguises[_i], "grep"))
        return; /* with no totals, only the headings part the blocks */
    shell_ok("(%s) <" OLD " >x", disguises[_i]);
    assert_json_equal(analyze("x"), analyze(OLD));
}
END_TEST

START_TEST(older_builds_are_read)
{
    const json_t *summary = analyze(OLD);
    const json_t *decode = phase_of(summary, "decode");
    assert_is(summary, "complete", "true");
    assert_is(phase_of(summary, "prefill"), "tokens", "64");
    assert_is(decode, "runs", "2");
    assert_is(op_of(decode, "name", "ADD"), "total_ns", "48296");
    assert_warns(summary, "does not print a matmul's batch");
    shell_ok("sed '/^MUL_MAT/s/$/ (12.5 GFLOPS\\/s)/' " OLD " >rated; sed 's/ us$/ ms/' " OLD " >ms");
    assert_json_equal(analyze("rated"), summary);
    assert_json_equal(member(analyze("ms"), "phases"), member(summary, "phases"));
    assert_warns(analyze("ms"), "read as microseconds");
}
END_TEST

static const struct {
    const char *command;
    const char *line;
    const char *says;
    int runs; /* of decode */
    int lost;
} damages[] = {
    {"head -n 53 " LOG, "line 53:", "block 5 is cut short", 1, 1},
    {"head -n -2 " OLD, "line 22:", "block 3 is cut short", 1, 1},
    {"tail -n +42 " LOG, "line 6:", "its start is missing", 1, 1},
    {"sed -n 49,53p " LOG, "line 5:", "block 1 is cut short", 1, 0},
    {"sed '51s/4 x/41 x/' " LOG, "line 51:", "cannot read 'GLU: 41 x 3.563 us = 14.252 us'", 2, 0},
    {"sed '51s/3.563/1,003.563/' " LOG, "line 51:", "cannot read", 2, 0},
    {"sed '51s/.*/.../' " LOG, "line 58:", "14.3 us less than its total", 2, 0},
    {"sed '58s/368/268/' " LOG, "line 58:", "100 us more than its total", 1, 1},
};

START_TEST(damage_is_named_by_its_line)
{
    shell_ok("%s >x", damages[_i].command);
    const json_t *summary = analyze("x");
    assert_incomplete(summary, damages[_i].line, damages[_i].says);
    ck_assert_int_eq(decode_runs(summary), damages[_i].runs);
    ck_assert_int_eq(integer_of(member(summary, "loss"), "runs"), damages[_i].lost);
}
END_TEST

#define WARMING "echo 'common_init_from_params: warming up the model with an empty run'; "

static const struct {
    const char *command;
    const char *phases;
} inferences[] = {
    {"cat " LOG, "1=warmup,2=prefill,3=warmup,4-5=decode;"},
    {"sed -n 14,58p " LOG, "1=prefill,2=warmup,3-4=decode;"},
    {"sed -n 37,58p " LOG, "1-2=decode;"},
    {"sed -n '1p; 37,58p' " LOG, "1=warmup,2=decode;"},
    {WARMING "sed -n '3,24p; 48,58p' " LOG, "1=warmup,2=prefill,3=decode;"},
    {"sed -n '37,58{s/q(64,1,8,1)/q(64,1,8,4)/;p}' " LOG, "1-2=decode;"},
    {"sed -n '15,16p; 39p' " LOG " | sed 's/ = .*//'", "1=mixed;"},
};

START_TEST(phases_are_inferred)
{
    shell_ok("(%s) >x", inferences[_i].command);
    char wanted[128];
    snprintf(wanted, sizeof wanted, "inferred, by block: %s", inferences[_i].phases);
    assert_warns(analyze("x"), wanted);
}
END_TEST

START_TEST(phases_can_be_overridden)
{
    const json_t *summary = analyze(LOG " --log-phases 1-=mixed,3-=decode,1=prefill");
    assert_is(phase_of(summary, "decode"), "runs", "3");
    assert_is(phase_of(summary, "decode"), "inferred", "false");
    assert_is(phase_of(summary, "prefill"), "span_ns", "3549961");
    assert_is(phase_of(summary, "mixed"), "span_ns", "1201530");
    summary = analyze(LOG " --log-phases 3=decode,9=warmup --phase decode");
    ck_assert_uint_eq(json_array_size(member(summary, "phases")), 1);
    assert_is(phase_of(summary, "decode"), "inferred", "true");
    assert_warns(summary, "beyond the log's last");
    const json_t *blocks = member(analyze("runs " LOG " --log-phases 3=decode"), "blocks");
    ck_assert_uint_eq(json_array_size(blocks), 5);
    assert_is(json_array_get(blocks, 2), "line", "27");
    assert_is(json_array_get(blocks, 2), "inferred", "false");
    assert_is(json_array_get(blocks, 2), "time_ns", "738900");
}
END_TEST

START_TEST(a_block_may_sum_several_graphs)
{
    shell_ok("sed -n 38,46p " LOG " | sed 's/ = .*//' | "
             "awk 'match($0, /: [0-9]+ x/) { sub(/: [0-9]+ x/, \": \" substr($0, RSTART + 2) * 10 \" x\") } 1' >x");
    const json_t *summary = analyze("x");
    assert_is(phase_of(summary, "decode"), "runs", "10");
    assert_is(phase_of(summary, "decode"), "tokens", "10");
    assert_is(phase_of(summary, "decode"), "span_p50_ns", "null");
    assert_warns(summary, "GGML_VK_PERF_LOGGER_FREQUENCY");
    ck_assert_ptr_null(strstr(shell_ok("infer-analyze export x"), "_bucket"));
}
END_TEST

START_TEST(the_blocks_of_a_split_graph_are_not_tokens)
{
    shell_ok("sed -n '38,46p; 49,54p; 56,57p' " LOG " | sed 's/ = .*//' >x");
    const json_t *summary = analyze("x");
    assert_is(phase_of(summary, "decode"), "tokens", "null");
    assert_warns(summary, "not one token");
}
END_TEST

START_TEST(several_logs_are_summed_once_each)
{
    shell_ok("cp " LOG " x");
    ck_assert_int_eq(decode_runs(analyze("x ./x " LOG)), 4);
}
END_TEST

static const struct {
    const char *command;
    int status;
    const char *says;
} refusals[] = {
    {"echo hello | infer-analyze -", 1, "GGML_VK_PERF_LOGGER=1"},
    {"echo Vulkan Timings: | infer-analyze -", 1, "stdin, line 1: block 1 is cut short"},
    {"gzip <" LOG " >x; infer-analyze x", 1, "x is compressed"},
    {"echo GGUF >x; infer-analyze x", 1, "x is a model"},
    {"infer-analyze . " LOG, 1, "cannot be summed"},
    {"infer-analyze --since +1s " LOG, 1, "a log has no dates"},
    {"infer-analyze --by layer " LOG, 1, "a log names no layer"},
    {"infer-analyze runs --run 2 " LOG, 1, "--log-phases 2=unknown"},
    {"infer-analyze --log-phases 0=decode " LOG, 2, "counted from 1"},
    {"infer-analyze --log-phases 3-2=decode " LOG, 2, "--log-phases takes"},
    {"infer-analyze --log-phases 1=decoder " LOG, 2, "--log-phases takes"},
    {"infer-analyze --log-phases 1=decode, " LOG, 2, "--log-phases takes"},
    {"infer-analyze dif a b --fail-above 1", 2, "did you mean 'diff'?"},
    {"seq 10001 | sed 's/.*/RMS_NORM(&,1,1,1): 1 x 1 us/' | infer-analyze -", 1,
     "line 10001: a block has over 10000 rows"},
};

START_TEST(what_a_log_cannot_do_is_refused_with_the_reason)
{
    const struct shell_result *result = shell("%s", refusals[_i].command);
    ASSERT_HAS(result->err, refusals[_i].says);
    ck_assert_int_eq(result->status, refusals[_i].status);
    ck_assert_str_eq(result->out, "");
}
END_TEST

static char real_logs[PATH_MAX];

START_TEST(real_logs_add_up_to_their_totals)
{
    static const char *const files[] = {"dense", "dense-unfused", "moe-concurrent"};
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "'%s/%s.log'", real_logs, files[_i]);
    assert_matches_totals(path);
    const json_t *summary = analyze("%s", path);
    ck_assert_uint_eq(json_array_size(member(summary, "warnings")), _i == 2 ? 3 : 2); /* the last is concurrent */
    assert_warns(summary, "1=warmup,2=prefill,3=warmup,4-11=decode");                 /* llama-bench -p 512 -n 8 -r 1 */
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("perflog");
    TCase *tcase = add_folder_case(suite, "logs");
    tcase_add_test(tcase, a_log_gives_what_it_knows_and_no_more);
    tcase_add_loop_test(tcase, rows_are_labelled_and_costed_like_a_trace, 0, LENGTH_OF(names));
    tcase_add_test(tcase, an_unknown_op_keeps_its_time_and_is_pointed_out);
    tcase_add_loop_test(tcase, a_disguised_log_reads_like_the_clean_one, 0, LENGTH_OF(disguises));
    tcase_add_test(tcase, older_builds_are_read);
    tcase_add_loop_test(tcase, damage_is_named_by_its_line, 0, LENGTH_OF(damages));
    tcase_add_loop_test(tcase, phases_are_inferred, 0, LENGTH_OF(inferences));
    tcase_add_test(tcase, phases_can_be_overridden);
    tcase_add_test(tcase, a_block_may_sum_several_graphs);
    tcase_add_test(tcase, the_blocks_of_a_split_graph_are_not_tokens);
    tcase_add_test(tcase, several_logs_are_summed_once_each);
    tcase_add_loop_test(tcase, what_a_log_cannot_do_is_refused_with_the_reason, 0, LENGTH_OF(refusals));
    if (realpath("../shared/data/perf-logs", real_logs))
        tcase_add_loop_test(tcase, real_logs_add_up_to_their_totals, 0, 3);
    else
        report_skip("real_logs_add_up_to_their_totals", "there is no ../shared/data/perf-logs");
    return suite;
}
