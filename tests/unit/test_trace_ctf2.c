/* A committed trace in CTF 2, from LTTng 2.16. Babeltrace 2.1 reads it, and an older one must refuse it well. */
#include "tests/support/trace_rig.h"
#include "tracepoints/base/support.h"

enum { DECODE_RUNS = 60, RUNS_IN_A_PACKET = 14 };

#define OLDER "\"$CHECKOUT\"/tests/data/schema-1/trace"

static void copy_sample(void)
{
    shell_ok("cp -r \"$CHECKOUT\"/tests/data/ctf-2 x && chmod -R u+w x");
}

static bool readable_or_refused(const char *test)
{
    if (babeltrace_reads_ctf2())
        return true;
    report_skip(test, "CTF 2 needs babeltrace 2.1; only the refusal was checked");
    const struct shell_result *result = shell("infer-analyze x");
    ck_assert_int_eq(result->status, 1);
    ASSERT_HAS(result->err, "x/metadata: it is CTF 2, which needs babeltrace 2.1");
    ASSERT_HAS(result->err, "--trace-format=ctf-1.8");
    assert_incomplete(analyze("x " OLDER), "x/metadata", "CTF 2");
    return false;
}

START_TEST(it_reads_alone_and_beside_the_older_format)
{
    if (!readable_or_refused("reading CTF 2"))
        return;
    const json_t *summary = analyze("x");
    assert_complete(summary);
    assert_adds_up(summary);
    ck_assert_int_eq(decode_runs(summary), DECODE_RUNS);
    ck_assert_str_eq(text_of(item_of(summary, "contexts", 0), "host"), "example");
    ck_assert_int_eq(decode_runs(analyze("x --label second")), DECODE_RUNS / 2);
    ck_assert_int_eq(decode_runs(analyze("x --since -1m")), DECODE_RUNS); /* this needs the clock's offset */
    const json_t *both = analyze("x " OLDER);
    ck_assert(json_is_true(json_object_get(both, "complete")));
    ck_assert_int_eq(decode_runs(both), DECODE_RUNS + decode_runs(analyze(OLDER)));
}
END_TEST

START_TEST(damage_costs_only_its_own_packets)
{
    shell_ok("cp -r x y && truncate -s -100 x/metadata && printf '\\0' | dd of=y/main_0 bs=1 conv=notrunc seek=12288");
    if (!readable_or_refused("mending CTF 2"))
        return;
    const json_t *cut = analyze("x");
    assert_incomplete(cut, "x/metadata", "cut short");
    ck_assert_int_eq(decode_runs(cut), DECODE_RUNS);
    const json_t *poked = analyze("y");
    assert_incomplete(poked, "y/main_0", "4096 bytes left out");
    ck_assert(decode_runs(poked) < DECODE_RUNS && decode_runs(poked) >= DECODE_RUNS - RUNS_IN_A_PACKET);
}
END_TEST

START_TEST(no_page_is_written_into_it)
{
    ck_assert_int_ne(shell("infer-analyze report -o x/page.html " OLDER)->status, 0);
    shell_ok("test ! -e x/page.html && infer-analyze report -o page.html " OLDER);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("CTF 2");
    TCase *tcase = add_folder_case(suite, "ctf2");
    tcase_add_checked_fixture(tcase, copy_sample, NULL);
    tcase_add_test(tcase, it_reads_alone_and_beside_the_older_format);
    tcase_add_test(tcase, damage_costs_only_its_own_packets);
    tcase_add_test(tcase, no_page_is_written_into_it);
    return suite;
}
