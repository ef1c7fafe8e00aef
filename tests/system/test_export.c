/* Tables and stacks add up to the summary's figures. `make check-exports` has pprof and pandas read them. */
#include "analyzer/base/sql.h"
#include "tests/programs/stage.h"

#define NAME "a;b \"c\" '); DROP TABLE runs; --"

static struct sql sql;

static long long value_of(const char *text)
{
    long long sum = SQL(&sql, text, "");
    ck_assert_msg(!sql.failure, "%s", sql.failure);
    return sum;
}

START_TEST(tables_have_the_summarys_figures)
{
    shell_ok("infer-analyze export --format sqlite -o trace.db " FIXTURE);
    ck_assert(sql_open(&sql, "trace.db", SQLITE_OPEN_READONLY));
    const json_t *decode = phase_of(analyze(FIXTURE), "decode");
    ck_assert_int_eq(value_of("SELECT count(*) FROM runs WHERE phase = 'decode'"), integer_of(decode, "runs"));
    ck_assert_int_eq(value_of("SELECT sum(span_ns) FROM runs WHERE phase = 'decode'"), integer_of(decode, "span_ns"));
    ck_assert_int_eq(
        value_of("SELECT sum(steps.time_ns) FROM steps JOIN runs USING (context, run) WHERE phase = 'decode'"),
        integer_of(decode, "compute_ns"));
    ck_assert_int_eq(value_of("SELECT count(*) FROM runs WHERE unixepoch(started) = started_ns / 1000000000"),
                     value_of("SELECT sum(runs) FROM contexts"));
    sql_close(&sql);
}
END_TEST

START_TEST(the_documented_queries_run_and_names_stay_text)
{
    setenv("STAGE_NAME", NAME, true);
    stage("context=1 plan=4 request=20,5 request=8,3 runs=5 lose=1 runs=1");
    shell_ok("infer-analyze export --format sqlite -o - trace >trace.db");
    ck_assert(sql_open(&sql, "trace.db", SQLITE_OPEN_READONLY));
    g_auto(GStrv) queries = g_strsplit(shell_ok("grep ^SELECT \"$CHECKOUT/doc/formats.md\" | head -c -1"), "\n", 0);
    ck_assert_uint_ge(g_strv_length(queries), 3);
    for (char **query = queries; *query; query++) {
        g_autoptr(sqlite3_stmt) rows = sql_query(&sql, *query, "");
        ck_assert_msg(sql_next(&sql, rows) && sqlite3_column_double(rows, sqlite3_column_count(rows) - 1) > 0, "%s",
                      *query);
    }
    ck_assert_int_eq(SQL(&sql, "SELECT count(*) FROM steps WHERE name = ?", "t", NAME), 24);
    ck_assert_int_eq(value_of("SELECT sum(generated_tokens) FROM requests"), 8);
    ck_assert_int_eq(value_of("SELECT count(*) FROM warnings WHERE warning LIKE '1 run missing%'"), 1);
    sql_close(&sql);
    ASSERT_HAS(shell_ok("infer-analyze export --format folded trace"),
               "a:b \"c\" '): DROP TABLE runs: --;decode;layer 0;");
}
END_TEST

static long long folded_sum(const char *input)
{
    return strtoll(shell_ok("infer-analyze export --format folded --phase decode %s | awk '{ sum += $NF } END { printf "
                            "\"%%.0f\", sum }'",
                            input),
                   NULL, 10);
}

START_TEST(stacks_add_up_to_what_the_user_waited)
{
    const json_t *decode = phase_of(analyze(FIXTURE), "decode");
    double seconds =
        (double)integer_of(decode, "tokens") / json_real_value(json_object_get(decode, "tokens_per_second"));
    ck_assert_double_eq_tol((double)folded_sum(FIXTURE), seconds * 1e9, 1);
    const char *log = "\"$CHECKOUT/tests/data/perflog/current.log\"";
    ck_assert_int_eq(folded_sum(log), integer_of(phase_of(analyze("%s", log), "decode"), "span_ns"));
    /* The first field is the empty string that a profile's strings begin with. */
    ck_assert_str_eq(
        shell_ok("infer-analyze export --format pprof -o - " FIXTURE " | head -c 8 | od -An -c | tr -d ' '"),
        "2\\02004time\n");
}
END_TEST

START_TEST(a_failed_export_leaves_its_file_as_it_was)
{
    static const char *const cases[][2] = {
        {"--format sqlite \"$CHECKOUT/tests/data/perflog/current.log\"", "no single runs"},
        {"--format pprof --model none " FIXTURE, "no run is in the selection"},
        {"--format prometheus missing", "cannot read missing"},
    };
    const struct shell_result *result =
        shell("echo old >file; TMPDIR=$PWD infer-analyze export -o file %s", cases[_i][0]);
    ck_assert_int_eq(result->status, 1);
    ASSERT_HAS(result->err, cases[_i][1]);
    ck_assert_str_eq(shell_ok("cat file; find . -name 'infer-*'"), "old\n");
    ck_assert_int_eq(shell("infer-analyze export --format sqlite " FIXTURE)->status, 2);
    shell_ok("infer-analyze export -o file " FIXTURE " && infer-analyze export " FIXTURE " | cmp - file");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("export");
    TCase *tcase = add_folder_case(suite, "files");
    tcase_add_test(tcase, tables_have_the_summarys_figures);
    tcase_add_test(tcase, stacks_add_up_to_what_the_user_waited);
    tcase_add_loop_test(tcase, a_failed_export_leaves_its_file_as_it_was, 0, 3);
    tcase_add_test(add_daemon_case(suite, "staged"), the_documented_queries_run_and_names_stay_text);
    return suite;
}
