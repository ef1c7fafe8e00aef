/* infer-analyze's command line, formats and messages. */
#include "tests/support/trace_rig.h"
#include "tracepoints/base/plain_text.h"
#include "tracepoints/table/page.h"

#include <stdlib.h>

static const char *const groupings[] = {"shape", "op", "layer", "node", "kernel", "backend"};

/* The case's tests share one recording. The model's name is long, and full of what must stay text. */
#define TRACE "../trace"
#define MODEL "$(printf '=a\\033[2J\\377<b>|\\342\\200\\256[x](y)\\nend%0150d' 0)"

static void record_once(void)
{
    shell_ok("test -d " TRACE " || WORKLOAD_MODEL=\"%s\" infer-analyze record -o " TRACE
             " workload cpu 2 prefill=3 prefill=4 decode=5",
             MODEL);
}

static size_t widest_line(const char *text)
{
    size_t widest = 0;
    for (size_t columns = 0; *text;) {
        text += plain_text_next(text, &columns);
        if (text[-1] == '\n')
            columns = 0;
        widest = max_u64(widest, columns);
    }
    return widest;
}

START_TEST(text_fits_120_columns_and_steers_no_terminal)
{
    const char *text = shell_ok("infer-analyze summary " TRACE " --by %s", groupings[_i]);
    ck_assert_uint_le(widest_line(text), 120);
    ASSERT_HAS(text, "=a?[2J?<b>|???[x](y)?end000");
    ASSERT_HAS(text, "total compute time");
    ASSERT_HAS(text, "mean us");
    ASSERT_HAS(text, "is_output 7 (result_norm)");
}
END_TEST

START_TEST(a_table_wraps_its_text_and_keeps_all_of_it)
{
    char *text;
    size_t size;
    struct page page = {.style = &terminal_style, .out = open_memstream(&text, &size), .width = 20};
    struct table table = {0};
    table_add_column(&table, "op", false);
    table_add_column(&table, "count", true);
    table_add_cell(&table, "FUSED (ADD+RMS_NORM+MUL) \xe6\xa8\xa1\xe5\x9e\x8b\xe6\xa8\xa1\xe5\x9e\x8b");
    table_add_cell(&table, "7");
    page_table(&page, &table);
    fclose(page.out);
    ck_assert_str_eq(text, "op             count\n"
                           "FUSED              7\n"
                           "  (ADD+\n"
                           "  RMS_NORM+\n"
                           "  MUL)\n"
                           "  \xe6\xa8\xa1\xe5\x9e\x8b\xe6\xa8\xa1\xe5\x9e\x8b\n");
    free(text);
}
END_TEST

START_TEST(rows_come_in_order)
{
    const json_t *shapes = json_object_get(phase_of(analyze(TRACE), "prefill"), "ops");
    for (size_t i = 1; i < json_array_size(shapes); i++)
        ck_assert_int_ge(integer_of(json_array_get(shapes, i - 1), "total_ns"),
                         integer_of(json_array_get(shapes, i), "total_ns"));
    ck_assert(json_find(shapes, "shape", "m=64 n=3 k=96") && json_find(shapes, "shape", "m=64 n=4 k=96"));
    const json_t *nodes = json_object_get(phase_of(analyze(TRACE " --by node"), "prefill"), "ops");
    ck_assert_str_eq(text_of(json_array_get(nodes, 0), "name"), "GET_ROWS");
    for (size_t i = 1; i < json_array_size(nodes); i++) {
        ck_assert_int_lt(integer_of(json_array_get(nodes, i - 1), "node"),
                         integer_of(json_array_get(nodes, i), "node"));
        ck_assert_int_eq(integer_of(json_array_get(nodes, i), "count"), 2);
    }
    ck_assert_int_eq(integer_of(json_find(nodes, "tensor", "ffn_down"), "layer"), 0);
}
END_TEST

START_TEST(a_phase_can_be_chosen)
{
    const json_t *summary = analyze(TRACE " --phase decode --by op");
    ck_assert_uint_eq(json_array_size(json_object_get(summary, "phases")), 1);
    const json_t *fused = op_of(phase_of(summary, "decode"), "name", "RMS_NORM_MUL");
    ck_assert_str_eq(json_string_value(json_array_get(json_object_get(fused, "members"), 1)), "MUL");
    ck_assert_int_eq(integer_of(fused, "count"), 5L * 4);
    ck_assert_int_eq(integer_of(json_find(json_object_get(summary, "fusions"), "pattern", "RMS_NORM_MUL"), "applied"),
                     5L * 4);
    ASSERT_HAS(shell_ok("infer-analyze " TRACE " --phase warmup"), "no run is of the phase");
}
END_TEST

START_TEST(markdown_and_csv_keep_names_as_text)
{
    const char *markdown = shell_ok("infer-analyze " TRACE " --format markdown");
    ASSERT_HAS(markdown, "=a?\\[2J?\\<b\\>\\|???\\[x\\](y)?end");
    ASSERT_HAS(markdown, "\n| RMS_NORM_MUL f32 64x1 (RMS_NORM+MUL) | 20 | ");
    const char *csv = shell_ok("infer-analyze " TRACE " --format csv --by node");
    ASSERT_HAS(csv, "phase,runs,complete,name,members,backend,");
    ASSERT_HAS(csv, "\ndecode,5,true,\"RMS_NORM_MUL\",\"RMS_NORM+MUL\",\"cpu\",");
    ASSERT_HAS(csv, ",\"'=\"\"logits\"\"\",");
    ck_assert_str_eq(shell_ok("infer-analyze " TRACE " --format csv | awk -F, '{ print NF }' | sort -u | wc -l"),
                     "1\n");
}
END_TEST

static const struct {
    const char *before;
    const char *arguments;
    int status;
    const char *says;
} complaints[] = {
    {"", "", 2, "name a trace folder"},
    {"", "--by colour x", 2, "--by takes shape, op, layer, node, kernel, backend or label, not 'colour'"},
    {"", "--phase x x", 2, "--phase takes"},
    {"", "--format", 2, "--format needs a value"},
    {"", "--frobnicate x", 2, "unknown option --frobnicate"},
    {"", "--detail x", 2, "an option of record"},
    {"", "record", 2, "needs a command"},
    {"", "absent", 1, "cannot read absent: No such file"},
    {"touch x;", "x", 1, "x is a file"},
    {"mkdir x;", "x", 1, "x holds no trace"},
    {"mkdir x; touch x/metadata;", "x", 1, "`lttng stop`"},
    {"mkdir x; echo hello >x/metadata;", "x", 1, "no CTF trace"},
    {"cp -r " TRACE " x; truncate -s 1000 $(find x -name metadata);", "x", 1, "metadata is cut short"},
    {"", TRACE " >/dev/full", 1, "cannot write the output"},
};

START_TEST(bad_input_gets_its_cause_named)
{
    const struct shell_result *result = shell("%s infer-analyze %s", complaints[_i].before, complaints[_i].arguments);
    ASSERT_HAS(result->err, complaints[_i].says);
    ck_assert_int_eq(result->status, complaints[_i].status);
    ck_assert_str_eq(result->out, "");
}
END_TEST

START_TEST(an_unreadable_trace_does_not_hide_a_good_one)
{
    shell_ok("cp -r " TRACE " x && mkdir x/other && touch x/other/metadata");
    const json_t *summary = analyze("x");
    ck_assert(json_is_false(json_object_get(summary, "complete")));
    ASSERT_HAS(json_string_value(json_array_get(json_object_get(summary, "warnings"), 0)), "x/other");
    ck_assert_int_eq(integer_of(phase_of(summary, "decode"), "runs"), 5);
}
END_TEST

START_TEST(help_and_version_go_to_stdout)
{
    ASSERT_HAS(shell_ok("infer-analyze --help"), "Usage: infer-analyze");
    ASSERT_HAS(shell_ok("infer-analyze record -h"), "--detail");
    ASSERT_HAS(shell_ok("infer-analyze --version"), "infer-analyze ");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("analyzer");
    TCase *tcase = add_folder_case(suite, "analyzer");
    tcase_add_checked_fixture(tcase, record_once, NULL);
    tcase_add_loop_test(tcase, text_fits_120_columns_and_steers_no_terminal, 0, LENGTH_OF(groupings));
    tcase_add_test(tcase, a_table_wraps_its_text_and_keeps_all_of_it);
    tcase_add_test(tcase, rows_come_in_order);
    tcase_add_test(tcase, a_phase_can_be_chosen);
    tcase_add_test(tcase, markdown_and_csv_keep_names_as_text);
    tcase_add_loop_test(tcase, bad_input_gets_its_cause_named, 0, LENGTH_OF(complaints));
    tcase_add_test(tcase, an_unreadable_trace_does_not_hide_a_good_one);
    tcase_add_test(tcase, help_and_version_go_to_stdout);
    return suite;
}
