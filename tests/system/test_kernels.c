/* What compilers made of the kernels, from the writers to the reports. */
#include "tests/programs/stage.h"

#include <string.h>

START_TEST(variants_give_their_largest_figures_and_a_spill_is_a_finding)
{
    stage("context=1 kernel=0,ROWS=4,WIDE=1 plan=4 runs=2 context=2 kernel=7,ROWS=4,WIDE=0 plan=4 runs=2");
    const json_t *row = op_of(phase_of(analyze("trace --by kernel"), "decode"), "name", "name");
    ck_assert_int_eq(integer_of(row, "registers"), 64);
    ck_assert_int_eq(integer_of(row, "spills"), 7);
    ck_assert_int_eq(integer_of(row, "shared_bytes"), 1024);
    ck_assert(json_is_null(json_object_get(row, "subgroup_size")));
    ck_assert_str_eq(text_of(row, "constants"), "ROWS=4");
    ASSERT_HAS(shell_ok("infer-analyze trace --by kernel | tr -s ' '"), "name 64 7 1024 - ROWS=4\n");
    ASSERT_HAS(shell_ok("infer-analyze trace"), "kernels that spill registers, above all name (7 spills)");
}
END_TEST

START_TEST(a_late_session_learns_of_libinfers_kernels)
{
    struct paused program = session_begin("", "", "exec workload vulkan 1 decode=2 pause decode=2");
    session_end(&program);
    const json_t *rows = json_object_get(phase_of(analyze("trace --by kernel"), "decode"), "ops");
    ck_assert_uint_gt(json_array_size(rows), 1);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (strcmp(text_of(json_array_get(rows, i), "backend"), "vulkan") == 0)
            ASSERT_HAS(text_of(json_array_get(rows, i), "constants"), "LANES=");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("kernels");
    TCase *tcase = add_daemon_case(suite, "kernels");
    tcase_add_test(tcase, variants_give_their_largest_figures_and_a_spill_is_a_finding);
    tcase_add_test(tcase, a_late_session_learns_of_libinfers_kernels);
    return suite;
}
