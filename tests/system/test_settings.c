/* Runs under different settings are never averaged together, whether from a trace or a log. */
#include "tests/programs/stage.h"
#include "tracepoints/base/support.h"

/* With flash attention off, a run of the same plan waits 50 us more. */
#define OFF "'settings=batch=8;flash_attention=off' context=%d plan=4 request=4,2 $(yes slow=50000 | head -20) "
#define ON "'settings=batch=8;flash_attention=on' context=2 plan=4 request=4,3 runs=60 "
#define RECORD "infer-analyze record -o trace --format csv >/dev/null </dev/null -- stage " OFF ON OFF, 1, 3

enum { WALL_NS = 4 * GROUP_NS + SLACK_NS };

static const char *setting_of(const json_t *object, const char *name)
{
    return text_of(json_object_get(object, "settings"), name);
}

START_TEST(the_summary_has_a_part_for_each_set)
{
    shell_ok(RECORD);
    json_t *summary = analyze("trace");
    const json_t *off = item_of(summary, "phases", 0);
    const json_t *on = item_of(summary, "phases", 1);
    ck_assert_str_eq(setting_of(item_of(summary, "contexts", 1), "batch"), "8");
    ck_assert_str_eq(setting_of(off, "flash_attention"), "off");
    ck_assert_int_eq(integer_of(off, "submit_to_fence_ns"), 40LL * (WALL_NS + 50000));
    ck_assert_int_eq(integer_of(on, "submit_to_fence_ns"), 60LL * WALL_NS);
    ck_assert_int_eq(integer_of(item_of(off, "ops", 0), "count"), 160);
    ck_assert_int_eq(integer_of(item_of(summary, "request_totals", 0), "count"), 2);
    ck_assert_msg(!json_array_size(json_object_get(summary, "slowest_runs")), "a run is like those of its settings");
    ASSERT_HAS(shell_ok("infer-analyze trace"), "\nwith flash_attention=on\ndecode ");
    ASSERT_HAS(shell_ok("infer-analyze trace --all"), "with:   batch=8 flash_attention=on\n");
    ck_assert_str_eq(shell_ok("infer-analyze trace --format csv | sed -E 's/^[a-z]*,([a-z0-9]*),.*,/\\1 /'"),
                     "runs settings\n40 \"flash_attention=off\"\n60 \"flash_attention=on\"\n");
    ASSERT_HAS(shell_ok("infer-analyze export trace"),
               "infer_runs_total{phase=\"decode\",settings=\"batch=8;flash_attention=on\"} 60\n");
    ck_assert_int_eq(decode_runs(analyze("trace --setting 'batch=8,flash_attention=?n'")), 60);
    ck_assert_int_eq(shell("infer-analyze trace --setting on")->status, 2);
}
END_TEST

START_TEST(other_commands_take_one_set_and_say_so)
{
    static const char warning[] = "only the runs under flash_attention=off are in the figures; for the others, use "
                                  "--setting flash_attention=on";
    shell_ok(RECORD);
    ASSERT_HAS(shell("infer-analyze report trace -o page.html")->err, warning);
    ASSERT_HAS(shell_ok("cat page.html"), "<b>decode</b> 40 runs");
    ASSERT_HAS(shell_ok("infer-analyze fusions trace --format json"), warning);
    ck_assert_int_eq(shell("infer-analyze diff trace trace --fail-above 5")->status, 1);
    ck_assert_int_eq(shell("infer-analyze diff trace trace --fail-above 5 --setting flash_attention=on")->status, 0);
    json_t *diff = analyze("diff trace --before flash_attention=off --after flash_attention=on");
    ck_assert_str_eq(text_of(item_of(diff, "phases", 0), "verdict"), "faster");
    ck_assert_uint_eq(json_array_size(json_object_get(diff, "differences")), 1);
    ASSERT_HAS(shell_ok("infer-analyze diff trace --before flash_attention=off --after flash_attention=on"),
               "flash_attention: off -> on");
}
END_TEST

#define BLOCK(us) "Vulkan Timings:\nMUL_MAT_VEC q4_0 m=64 n=1 k=64: 2 x " #us " us\n"
#define TABLE "| model | size | params | backend | ngl | fa | test | t/s |\n"
#define ROW(fa) "| llama 1B Q4_0 | 0.58 GiB | 1.10 B | Vulkan | 99 | " #fa " | tg1 | 1.0 ± 0.0 |\n"
#define JSON(fa) "\"model_type\": \"llama 1B\",\n\"n_gpu_layers\": 99,\n\"flash_attn\": " #fa ",\n"
#define CSV                                                                                                            \
    "build_commit,backends,model_filename,model_type,model_size,model_n_params,n_gpu_layers,flash_attn,n_prompt,n_"    \
    "gen\n"
#define CELLS(fa) "\"abc\",\"Vulkan\",\"m.gguf\",\"llama, 1B\",\"1\",\"1\",\"99\",\"" #fa "\",\"0\",\"1\"\n"
#define START(fa)                                                                                                      \
    "ggml_vulkan: Found 1 Vulkan devices:\nmain: n_gpu_layers = 99\nllama_context: flash_attn    = " #fa "\n"

START_TEST(a_log_is_split_by_the_settings_that_it_states)
{
    static const char *const logs[] = {
        TABLE BLOCK(5) ROW(0) BLOCK(3) ROW(1) BLOCK(5) ROW(0),
        BLOCK(5) JSON(false) BLOCK(3) JSON(true) BLOCK(5) JSON(false),
        CSV BLOCK(5) CELLS(0) BLOCK(3) CELLS(1) BLOCK(5) CELLS(0),
        START(disabled) BLOCK(5) START(enabled) BLOCK(3) START(disabled) BLOCK(5),
    };
    shell_ok("cat >log <<'EOF'\n%sEOF", logs[_i]);
    json_t *summary = analyze("log --log-phases 1-=decode");
    ck_assert_str_eq(setting_of(item_of(summary, "contexts", 1), "flash_attention"), "on");
    ck_assert_str_eq(setting_of(item_of(summary, "phases", 0), "gpu_layers"), "99");
    ck_assert_int_eq(integer_of(item_of(summary, "phases", 0), "compute_ns"), 20000);
    ck_assert_int_eq(integer_of(item_of(summary, "phases", 1), "compute_ns"), 6000);
    ck_assert_int_eq(decode_runs(analyze("log --log-phases 1-=decode --setting flash_attention=on")), 1);
}
END_TEST

START_TEST(results_that_come_together_are_given_to_no_block)
{
    shell_ok("cat >log <<'EOF'\n%sEOF", BLOCK(5) BLOCK(3) TABLE ROW(0) ROW(1));
    ASSERT_HAS(shell_ok("infer-analyze log"), "does not tell which of its settings each block had");
    ck_assert(!json_object_size(json_object_get(item_of(analyze("log"), "contexts", 0), "settings")));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("settings");
    TCase *tcase = add_folder_case(suite, "settings");
    tcase_add_test(tcase, the_summary_has_a_part_for_each_set);
    tcase_add_test(tcase, other_commands_take_one_set_and_say_so);
    tcase_add_loop_test(tcase, a_log_is_split_by_the_settings_that_it_states, 0, 4);
    tcase_add_test(tcase, results_that_come_together_are_given_to_no_block);
    return suite;
}
