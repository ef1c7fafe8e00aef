/* The shim and the layer under tests/programs/layer/splits.c, which has libraries with llama.cpp's and ggml's names. */
#include "tests/support/trace_rig.h"

#include <string.h>

#define BUILT "\"$(dirname \"$(command -v splits)\")\"/.."
/* The shim would come ahead of the sanitizer's library. */
#define ANY_LINK_ORDER "ASAN_OPTIONS=\"$ASAN_OPTIONS:verify_asan_link_order=0\" "
#define RECORD ANY_LINK_ORDER "INFER_TRACE_BUDGET=100 infer-analyze record --layer -o trace -- "

/* The program's sizes and delays. */
enum { WIDTH = 64, VOCABULARY = 512, USED = 2, CUDA_NS = 20000000, RECORDING_NS = 2000000, SLOW_NS = 50000000 };

static size_t count_of(const json_t *object, const char *key)
{
    return json_array_size(json_object_get(object, key));
}

/* `warning` is a part of the only one, or NULL for none. */
static const json_t *record(const char *command, const char *warning)
{
    shell_ok(RECORD "%s", command);
    const json_t *summary = analyze("trace");
    ck_assert(json_is_true(json_object_get(summary, "complete")));
    ck_assert_uint_eq(count_of(summary, "warnings"), warning != NULL);
    if (warning)
        ASSERT_HAS(json_string_value(item_of(summary, "warnings", 0)), warning);
    assert_adds_up(summary);
    return summary;
}

static const json_t *context_of(const json_t *summary, size_t index)
{
    return item_of(summary, "contexts", index);
}

static const char *setting(const json_t *summary, size_t context, const char *name)
{
    return text_of(json_object_get(context_of(summary, context), "settings"), name);
}

static long long missed(const json_t *summary, const char *reason)
{
    return json_integer_value(json_object_get(json_object_get(summary, "missed"), reason));
}

static void assert_row(const json_t *row, const char *backend, long long count, long long flops)
{
    ck_assert_str_eq(text_of(row, "backend"), backend);
    ck_assert_int_eq(integer_of(row, "count"), count);
    ck_assert_int_eq(integer_of(row, "timed"), count);
    ck_assert_int_eq(integer_of(row, "flops"), count * flops);
}

static void assert_model(const json_t *phase, long long runs, const char *attention, const char *experts)
{
    ck_assert_int_eq(integer_of(phase, "runs"), runs);
    assert_row(op_of(phase, "role", "token_embd"), "cpu", runs, 0);
    assert_row(op_of(phase, "name", "RMS_NORM_MUL"), attention, runs, 4LL * WIDTH);
    assert_row(op_of(phase, "role", "attn_q"), attention, runs, 2LL * WIDTH * WIDTH);
    assert_row(op_of(phase, "role", "ffn_down_exps"), experts, runs, 2LL * WIDTH * WIDTH * USED);
    assert_row(op_of(phase, "role", "output"), experts, runs, 2LL * WIDTH * VOCABULARY);
    ck_assert_ptr_null(json_find(json_object_get(phase, "ops"), "name", "ADD"));
}

START_TEST(the_cpu_alone_gives_every_node)
{
    const json_t *summary =
        record("splits ccc decode=2 slow=ffn_moe_down-0 decode=1 kv=512 decode=1 kv=256 decode=1", NULL);
    const json_t *decode = phase_of(summary, "decode");
    ck_assert_int_eq(integer_of(decode, "tokens"), 5);
    assert_model(decode, 5, "cpu", "cpu");
    ck_assert_int_ge(integer_of(op_of(decode, "role", "ffn_down_exps"), "total_ns"), SLOW_NS);
    ck_assert_int_eq(integer_of(op_of(decode, "name", "FLASH_ATTN_EXT"), "flops"), 4LL * WIDTH * (4 * 256 + 512));
    ck_assert_int_eq(integer_of(op_of(decode, "name", "SET_ROWS"), "bytes"), 5LL * (WIDTH * (4 + 2) + 4));
    ck_assert_int_eq(integer_of(op_of(decode, "name", "VIEW"), "count"), 5);
    ck_assert_int_eq(integer_of(op_of(decode, "name", "VIEW"), "dispatches"), 0);
    ck_assert_str_eq(text_of(context_of(summary, 0), "device"), "a processor");
    ck_assert_str_eq(text_of(context_of(summary, 0), "model"), "toy");
    ck_assert_str_eq(setting(summary, 0, "gpu_layers"), "0");
    ck_assert_int_eq(integer_of(op_of(phase_of(analyze("trace --by node"), "decode"), "tensor", "Qcur-0"), "layer"), 0);
    /* The KV length is no part of a plan. */
    ck_assert_str_eq(shell_ok("babeltrace2 trace | grep run_timings | grep -o 'plan = \\w*' | sort -u | wc -l"), "1\n");
}
END_TEST

START_TEST(splits_on_the_cpu_and_on_gpus_are_one_run)
{
    static const char *const commands[] = {"splits cvc decode=4", "splits cvw decode=4"};
    const json_t *summary = record(commands[_i], NULL);
    const json_t *decode = phase_of(summary, "decode");
    ck_assert_uint_eq(count_of(summary, "contexts"), 1);
    assert_model(decode, 4, "vulkan", _i ? "vulkan" : "cpu");
    ck_assert_int_eq(integer_of(op_of(decode, "name", "UPLOAD"), "bytes"), 4LL * WIDTH * 4 * (1 + _i));
    assert_row(op_of(decode, "name", "LAUNCH"), "vulkan", 4LL * (1 + _i), 0);
    ck_assert_int_ge(integer_of(op_of(decode, "name", "LAUNCH"), "total_ns"), 4LL * RECORDING_NS);
    ck_assert_int_eq(integer_of(op_of(phase_of(analyze("trace --by kernel"), "decode"), "name", "launch"), "count"),
                     4LL * (1 + _i));
    if (!_i)
        assert_row(op_of(decode, "name", "DOWNLOAD"), "vulkan", 4, 0);
    ck_assert_str_eq(text_of(context_of(summary, 0), "backend"), "vulkan");
    const char *timeline = shell_ok("infer-analyze export --format perfetto trace");
    ck_assert(strstr(timeline, "MUL_MAT attn_q") && !strstr(timeline, "LAUNCH"));
    ck_assert_str_eq(setting(summary, 0, "gpu_layers"), "1");
    ck_assert_str_eq(setting(summary, 0, "cpu_expert_layers"), _i ? "0" : "1");
}
END_TEST

/* In the second case the program waits for CUDA only after its call has returned. */
START_TEST(a_backend_that_cannot_be_seen_into_gives_the_time_of_its_splits)
{
    const json_t *summary = record(_i ? "splits cgg decode=3" : "splits cgb decode=3", "tells only their time");
    const json_t *decode = phase_of(summary, "decode");
    const json_t *attention = op_of(decode, "shape", "nodes=45");
    ck_assert_int_eq(integer_of(decode, "tokens"), 3);
    ck_assert_str_eq(text_of(attention, "name"), "SPLIT");
    ck_assert_str_eq(text_of(attention, "backend"), "cuda");
    ck_assert(json_is_null(json_object_get(attention, "flops")));
    ck_assert_int_ge(integer_of(attention, "total_ns"), 3LL * CUDA_NS);
    const json_t *rest = op_of(decode, "role", "ffn_down_exps");
    assert_row(rest, _i ? "cuda" : "blas", 3, 2LL * WIDTH * (WIDTH * USED + VOCABULARY));
    ck_assert_int_ge(integer_of(rest, "total_ns"), 3LL * CUDA_NS * _i);
    ck_assert_int_eq(missed(summary, "opaque_splits"), 6);
    ck_assert_str_eq(text_of(rest, "name"), "SPLIT");
    ck_assert_ptr_null(json_find(json_object_get(summary, "fusions"), "pattern", "SPLIT"));
    ck_assert_str_eq(text_of(context_of(summary, 0), "device"), "a card");
}
END_TEST

START_TEST(an_unknown_layout_of_tensors_is_not_read)
{
    const json_t *summary = record("splits-odd cvc decode=3", "lays out its tensors");
    const json_t *decode = phase_of(summary, "decode");
    ck_assert_int_eq(integer_of(decode, "tokens"), 3);
    ck_assert_int_eq(integer_of(op_of(decode, "name", "SPLIT"), "count"), 6);
    ck_assert_int_eq(integer_of(op_of(decode, "role", "FLASH_ATTN_EXT"), "count"), 3);
    ck_assert_int_eq(missed(summary, "unknown_layout"), 6);
    ck_assert_ptr_null(json_object_get(json_object_get(context_of(summary, 0), "settings"), "gpu_layers"));
}
END_TEST

START_TEST(other_settings_are_another_context)
{
    const json_t *summary = record("splits ccc decode=1 threads=2 decode=2 plain decode=3 kv=512 decode=1", NULL);
    static const char *const expected[][2] = {{"4", "on"}, {"2", "on"}, {"2", "off"}};
    ck_assert_uint_eq(count_of(summary, "contexts"), 3);
    for (size_t i = 0; i < 3; i++) {
        long long runs = integer_of(context_of(summary, i), "runs");
        ck_assert_str_eq(setting(summary, i, "threads"), expected[runs / 2][0]);
        ck_assert_str_eq(setting(summary, i, "flash_attention"), expected[runs / 2][1]);
        ck_assert_str_eq(setting(summary, i, "cache_k"), "f16");
        ck_assert_str_eq(setting(summary, i, "ggml"), "0.0.fake");
    }
    const json_t *decode = phase_of(analyze("trace --setting flash_attention=off"), "decode");
    ck_assert_str_eq(text_of(op_of(decode, "role", "kq"), "shape"), "m=KV n=1 k=64");
    ck_assert_str_eq(text_of(op_of(decode, "role", "kqv"), "shape"), "m=64 n=1 k=KV");
    ck_assert_int_eq(integer_of(op_of(decode, "role", "kqv"), "flops"), 2LL * WIDTH * (3 * 256 + 512));
}
END_TEST

/* As whisper.cpp, and as Ollama. */
START_TEST(a_graph_without_a_batch_is_a_run)
{
    shell_ok("touch toy.bin");
    const json_t *summary =
        record(_i ? "splits ccc bare=3 --model ./toy.bin" : "splits cvc scheduled=3 -m none", "any warm-up");
    const json_t *decode = phase_of(summary, "decode");
    ck_assert_pstr_eq(json_string_value(json_object_get(context_of(summary, 0), "model")), _i ? "toy.bin" : NULL);
    ck_assert(json_is_true(json_object_get(decode, "inferred")));
    ck_assert_int_eq(integer_of(decode, "tokens"), 3);
    assert_model(decode, 3, _i ? "cpu" : "vulkan", "cpu");
}
END_TEST

START_TEST(a_batch_that_is_aborted_or_crashes_is_named)
{
    shell(RECORD "splits ccc decode=1 abort=Qcur-0 decode=2 crash=Qcur-0 decode=1");
    const json_t *summary = analyze("trace");
    ck_assert_int_eq(integer_of(phase_of(summary, "decode"), "runs"), 2);
    ck_assert_str_eq(text_of(item_of(summary, "errors", 0), "status"), "aborted");
    ck_assert_int_eq(integer_of(item_of(summary, "errors", 0), "run"), 1);
    ck_assert_int_eq(integer_of(context_of(summary, 0), "in_flight"), 3);
}
END_TEST

START_TEST(a_forked_child_has_its_own_context)
{
    const json_t *summary = record("splits ccc decode=2 fork decode=3", NULL);
    ck_assert_uint_eq(count_of(summary, "contexts"), 2);
    assert_model(phase_of(summary, "decode"), 8, "cpu", "cpu");
}
END_TEST

START_TEST(a_session_comes_and_goes)
{
    struct paused program = session_begin("", "",
                                          ANY_LINK_ORDER "LD_PRELOAD=" BUILT "/lib/infer/libinfer-llama-shim.so exec "
                                                         "splits ccc decode=2 pause decode=3 pause decode=4 pause "
                                                         "kv=512 decode=5");
    paused_resume(&program);
    shell_ok("lttng stop $SESSION");
    paused_resume(&program);
    shell_ok("lttng start $SESSION");
    session_end(&program);
    const json_t *summary = analyze("trace");
    assert_complete(summary);
    assert_model(phase_of(summary, "decode"), 8, "cpu", "cpu");
    /* Neither session's first run knows the gap before it. */
    ck_assert_str_eq(shell_ok("babeltrace2 trace | grep -c 'gap_ns = 18446744073709551615'"), "2\n");
}
END_TEST

START_TEST(without_its_library_the_shim_only_says_so)
{
    shell_ok("cp " BUILT "/lib/infer/libinfer-llama-shim.so .");
    const struct shell_result *result = shell(ANY_LINK_ORDER "LD_PRELOAD=./libinfer-llama-shim.so splits ccc decode=2");
    ck_assert_int_eq(result->status, 0);
    ASSERT_HAS(result->err, "nothing is traced: ./libVkLayer_infer_trace.so");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("splits");
    TCase *tcase = add_daemon_case(suite, "splits");
    tcase_add_test(tcase, the_cpu_alone_gives_every_node);
    tcase_add_loop_test(tcase, splits_on_the_cpu_and_on_gpus_are_one_run, 0, 2);
    tcase_add_loop_test(tcase, a_backend_that_cannot_be_seen_into_gives_the_time_of_its_splits, 0, 2);
    tcase_add_test(tcase, an_unknown_layout_of_tensors_is_not_read);
    tcase_add_test(tcase, other_settings_are_another_context);
    tcase_add_loop_test(tcase, a_graph_without_a_batch_is_a_run, 0, 2);
    tcase_add_test(tcase, a_batch_that_is_aborted_or_crashes_is_named);
    tcase_add_test(tcase, a_forked_child_has_its_own_context);
    tcase_add_test(tcase, a_session_comes_and_goes);
    tcase_add_test(tcase, without_its_library_the_shim_only_says_so);
    return suite;
}
