/* `infer-analyze fusions`, on real traces and on a log. */
#include "tests/support/script.h"
#include "tests/support/trace_model.h"
#include "tests/support/trace_rig.h"

#include <string.h>

static json_t *find(const json_t *phase, const char *table, const char *name)
{
    json_t *row = json_find(json_object_get(phase, table), "name", name);
    ck_assert_msg(row, "the %s have no '%s'", table, name);
    return row;
}

static const char *name_at(const json_t *phase, const char *table, size_t index)
{
    return text_of(json_array_get(json_object_get(phase, table), index), "name");
}

/* Ten runs on a device, ten on a CPU that is 100 times as quick, and ten on the device that were not timed. */
static void check_unlike_decodes(void)
{
    const json_t *norm = find(phase_of(analyze("fusions trace"), "decode"), "patterns", "RMS_NORM_MUL");
    ck_assert_int_gt(integer_of(norm, "estimated_saved_ns"), 20LL * SCRIPT_LAYERS * NORM_MUL_NS);
    const char *text = shell_ok("infer-analyze fusions trace --phase decode --format markdown");
    ASSERT_HAS(text, "of a run's 219 us");
    ASSERT_HAS(text, "| RMS_NORM_MUL (RMS_NORM+MUL) | 4 | 9.09 |");
}

START_TEST(sums_patterns_and_chains)
{
    const long long count = 10LL * SCRIPT_LAYERS;
    const long long row_bytes = 3LL * SCRIPT_WIDTH * sizeof(float);
    shell_ok("infer-analyze record -o trace -- sh -c 'for script in \"tokens=3 extra=1\" seed=1 \"cpu=1 all=0.01\" "
             "untimed=1; do scripted runs=10 fused=1 $script || exit; done'");
    check_unlike_decodes();
    const json_t *phase = phase_of(analyze("fusions trace"), "prefill");
    const json_t *norm = find(phase, "patterns", "RMS_NORM_MUL");
    ck_assert_int_eq(integer_of(norm, "count"), count);
    ck_assert_int_eq(integer_of(norm, "total_ns"), count * 3 * NORM_MUL_NS);
    ck_assert_int_eq(integer_of(norm, "barriers_saved"), count);
    ck_assert_int_eq(integer_of(norm, "bytes_saved"), count * 2 * row_bytes); /* one write and one read */
    ck_assert_int_gt(integer_of(norm, "estimated_saved_ns"), count * 3 * NORM_MUL_NS * 0.99);
    ck_assert_str_eq(name_at(phase, "patterns", 0), "MUL_MAT_ADD");

    /* The residual is read again later, so only one read of it could be saved. */
    const json_t *chain = find(phase, "chains", "MUL_MAT_ADD ffn_down -> RMS_NORM_MUL");
    ck_assert_int_eq(integer_of(chain, "count"), count - 10);
    ck_assert_int_eq(integer_of(chain, "total_ns"), (count - 10) * 3 * (DOWN_FUSED_NS + NORM_MUL_NS));
    ck_assert_int_eq(integer_of(chain, "bytes_saved"), (count - 10) * row_bytes);
    ck_assert_int_eq(integer_of(chain, "estimated_saved_ns"), (count - 10) * 3 * NORM_MUL_NS); /* all of the lesser */
    ck_assert_str_eq(text_of(chain, "tensor"), "ffn_sum");
    ck_assert_str_eq(name_at(phase, "chains", 0), "MUL_MAT_ADD ffn_down -> RMS_NORM_MUL");
    chain = find(phase, "chains", "MUL_MAT ffn_up -> MUL_MAT_ADD ffn_down");
    ck_assert(json_is_true(json_object_get(chain, "hard")));
    ck_assert_int_eq(integer_of(chain, "bytes_saved"), count * 2 * 4 * row_bytes);

    phase = phase_of(analyze("fusions trace --sort bytes --top 1"), "prefill");
    ck_assert_uint_eq(json_array_size(json_object_get(phase, "chains")), 1);
    ck_assert_str_eq(name_at(phase, "chains", 0), "MUL_MAT ffn_up -> MUL_MAT_ADD ffn_down");
    phase = phase_of(analyze("fusions trace --filter scale"), "prefill");
    ck_assert_uint_eq(json_array_size(json_object_get(phase, "patterns")), 0);
    ck_assert_str_eq(name_at(phase, "chains", 0), "MUL_MAT_ADD ffn_down -> SCALE");
}
END_TEST

START_TEST(explains_real_refusals)
{
    shell_ok("infer-analyze record -o trace -- workload cpu 2 prefill=8 decode=5");
    const json_t *report = analyze("fusions trace");
    const json_t *phase = phase_of(report, "decode");
    ck_assert_int_eq(integer_of(find(phase, "patterns", "RMS_NORM_MUL"), "count"), 20);
    ck_assert_int_eq(integer_of(find(phase_of(report, "prefill"), "patterns", "RMS_NORM_MUL"), "bytes_saved"),
                     4LL * 2 * 8 * TOY_WIDTH * sizeof(float));
    const json_t *refusal = find(phase, "refusals", "RMS_NORM_MUL");
    ck_assert_str_eq(text_of(refusal, "reason"), "is_output");
    ck_assert_str_eq(text_of(refusal, "tensor"), "result_norm");
    ck_assert_int_eq(integer_of(refusal, "count"), 5);
    /* What was declined has a pattern, and is no chain. */
    const json_t *chains = json_object_get(phase, "chains");
    ck_assert_uint_gt(json_array_size(chains), 0);
    for (size_t i = 0; i < json_array_size(chains); i++)
        ck_assert_ptr_null(strstr(name_at(phase, "chains", i), "RMS_NORM -> MUL"));

    ASSERT_HAS(shell_ok("infer-analyze fusions trace"), "that intermediate is an output");
    ASSERT_HAS(shell_ok("infer-analyze fusions trace --format markdown"), "| RMS_NORM_MUL (RMS_NORM+MUL) | 4 |");
    const char *csv = shell_ok("infer-analyze fusions trace --format csv --phase decode");
    ASSERT_HAS(csv, "phase,runs,complete,kind,name,members,reason,tensor,");
    ASSERT_HAS(csv, "\ndecode,5,true,refusal,\"RMS_NORM_MUL\",\"\",\"is_output\",\"result_norm\",,5,");
    ck_assert_ptr_null(strstr(csv, "prefill"));
}
END_TEST

START_TEST(leaves_blank_what_a_log_cannot_tell)
{
    shell_ok("printf 'Vulkan Timings:\\nRMS_NORM_MUL RMS_NORM(64,1,1,1): 3 x 2 us = 6 us\\nTotal time: 6 us.\\n' >log");
    const json_t *phase = json_array_get(json_object_get(analyze("fusions log"), "phases"), 0);
    const json_t *norm = find(phase, "patterns", "RMS_NORM_MUL");
    ck_assert_int_eq(integer_of(norm, "count"), 3);
    ck_assert_int_eq(integer_of(norm, "total_ns"), 6000);
    ck_assert(json_is_null(json_object_get(norm, "bytes_saved")));
    ck_assert(json_is_null(json_object_get(phase, "chains")));
    ASSERT_HAS(shell_ok("infer-analyze fusions log"), "the input does not have the graph");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("fusions");
    TCase *traces = add_daemon_case(suite, "traces");
    tcase_add_test(traces, sums_patterns_and_chains);
    tcase_add_test(traces, explains_real_refusals);
    tcase_add_test(add_folder_case(suite, "logs"), leaves_blank_what_a_log_cannot_tell);
    return suite;
}
