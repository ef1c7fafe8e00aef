/* What the newer architectures ask of files and of sequences. test_model_runs checks their logits. */
#include "tests/support/compare.h"
#include "tests/support/data.h"
#include "tests/support/model_files.h"

#include <infer/stats.h>

#include <stdlib.h>
#include <string.h>

enum { VOCABULARY = 512, LENGTH = 41 };
enum { FORMAT = INFER_ERROR_FORMAT, UNSUPPORTED = INFER_ERROR_UNSUPPORTED };

static infer_sequence *open_on_cpu(uint32_t batch)
{
    infer_device *device = open_device(INFER_BACKEND_CPU);
    infer_sequence *sequence = open_sequence(device, -1, LENGTH, batch, true);
    close_device(device);
    return sequence;
}

static const float *eval_text(infer_sequence *sequence, size_t first, size_t count)
{
    infer_token tokens[LENGTH];
    for (size_t i = 0; i < count; i++)
        tokens[i] = (infer_token)(260 + (first + i) * 37 % 250);
    return eval(sequence, tokens, count, INFER_LOGITS_LAST);
}

static const char *const presets[] = {"tiny-qwen35",     "tiny-qwen35moe", "tiny-gemma3",   "tiny-gemma4",
                                      "tiny-gemma4-moe", "tiny-gpt-oss",   "tiny-deepseek2"};

/* A batch that wants no logits stops at its last write to a cache, and the last narrows to one row. */
START_TEST(small_batches_give_the_logits_of_one)
{
    make_model(presets[_i]);
    infer_sequence *whole = open_on_cpu(0), *parts = open_on_cpu(3);
    eval_text(parts, 7, 5);
    ASSERT_OK(infer_sequence_truncate(parts, 0));
    assert_close(presets[_i], eval_text(parts, 0, LENGTH), eval_text(whole, 0, LENGTH), VOCABULARY, VOCABULARY,
                 TOLERANCE_F16);
    infer_sequence_free(whole);
    infer_sequence_free(parts);
}
END_TEST

START_TEST(a_recurrent_state_is_not_wound_back)
{
    make_model("tiny-qwen35");
    infer_sequence *whole = open_on_cpu(0), *cut = open_on_cpu(0);
    eval_text(cut, 0, 6);
    ASSERT_FAILS(infer_sequence_truncate(cut, 5), UNSUPPORTED, "cannot be wound back");
    ASSERT_OK(infer_sequence_truncate(cut, 6));
    assert_close("after a refusal", eval_text(cut, 6, 1), eval_text(whole, 0, 7), VOCABULARY, VOCABULARY,
                 TOLERANCE_F16);
    infer_sequence_free(whole);
    infer_sequence_free(cut);
}
END_TEST

/* The preset has 8 heads of 32, and 384 channels of 4 taps. */
START_TEST(counts_the_work_of_a_recurrent_layer)
{
    enum { TOKENS = 5, STATE = 8 * 32 * 32, CHANNELS = 384 };
    static const struct {
        const char *name;
        int flops, floats;
    } expected[] = {
        {"SSM_CONV", 2 * 4 * CHANNELS * TOKENS, CHANNELS * (2 * TOKENS + 4 + 2 * 3) + 4},
        {"GATED_DELTA_NET", 7 * STATE * TOKENS, (CHANNELS + 2 * 8 + 8 * 32) * TOKENS + 2 * STATE},
    };
    make_model("tiny-qwen35");
    infer_sequence *sequence = open_on_cpu(0);
    infer_sequence_info info = INFER_SEQUENCE_INFO_INIT;
    ASSERT_OK(infer_sequence_get_info(sequence, &info));
    eval_text(sequence, 0, TOKENS);
    infer_stats_row row = INFER_STATS_ROW_INIT;
    for (size_t i = 0; !row.name || strcmp(row.name, expected[_i].name) != 0; i++)
        ASSERT_OK(infer_stats_get_row(info.context, INFER_PHASE_UNKNOWN, INFER_STATS_BY_SHAPE, i, &row));
    ck_assert_str_eq(row.role, "recurrent");
    ck_assert_uint_eq(row.flops, expected[_i].flops);
    ck_assert_uint_eq(row.bytes, expected[_i].floats * sizeof(float));
    infer_sequence_free(sequence);
}
END_TEST

static const struct {
    const char *preset, *key;
    uint32_t number;
    int status;
    const char *message;
} bad_keys[] = {
    {"tiny-qwen35", "qwen35.ssm.inner_size", 64, FORMAT, "ssm.inner_size is not"},
    {"tiny-qwen35", "qwen35.ssm.dt_b_c_rms", 1, UNSUPPORTED, "'qwen35.ssm.dt_b_c_rms'"},
    {"tiny-qwen35", "qwen35.full_attention_interval", 3, UNSUPPORTED, "no layer with attention"},
    {"tiny-qwen35", "qwen35.rope.dimension_count", 64, UNSUPPORTED, "dimension_sections"},
    {"tiny-qwen35", "qwen35.nextn_predict_layers", 2, FORMAT, "leaves no other layer"},
    {"tiny-qwen35moe", "qwen35moe.expert_group_count", 2, UNSUPPORTED, "groups are not supported"},
    {"tiny-gemma4", "gemma4.attention.shared_kv_layers", 3, FORMAT, "leaves layer 1 no cache"},
    {"tiny-gemma4", "gemma4.block_count", 3, FORMAT, "has 4 elements, but there are 3 layers"},
    {"tiny-gemma4", "gemma4.attention.key_length_swa", 32, FORMAT, "'blk.0.attn_q.weight' is 256 x 256"},
    {"tiny-deepseek2", "deepseek2.attention.key_length_mla", 32, FORMAT, "must exceed rope.dimension_count"},
    {"tiny-deepseek2", "deepseek2.leading_dense_block_count", 2, FORMAT, "'blk.1.ffn_gate.weight' is missing"},
    {"tiny", "llama.final_logit_softcapping", 30, UNSUPPORTED, "'llama.final_logit_softcapping'"},
};

START_TEST(refuses_a_key_by_name)
{
    make_model(bad_keys[_i].preset);
    set_model_key(bad_keys[_i].key, bad_keys[_i].number, NULL);
    infer_device *device = open_device(INFER_BACKEND_CPU);
    infer_model *model;
    ASSERT_FAILS(infer_model_load(device, MODEL, NULL, &model), bad_keys[_i].status, bad_keys[_i].message);
    close_device(device);
}
END_TEST

START_TEST(refuses_experts_without_their_biases)
{
    make_model("tiny-gpt-oss");
    patch_model("blk.1.ffn_up_exps.bias", 0, "x", 1);
    infer_device *device = open_device(INFER_BACKEND_CPU);
    infer_model *model;
    ASSERT_FAILS(infer_model_load(device, MODEL, NULL, &model), FORMAT, "'blk.1.ffn_up_exps.bias' is missing");
    close_device(device);
}
END_TEST

static void keep_warning(void *text, infer_log_level level, const char *message)
{
    if (level == INFER_LOG_WARNING)
        *(char **)text = strdup(message);
}

START_TEST(passes_over_what_is_not_for_text)
{
    make_model(_i ? "tiny" : "tiny-qwen35moe");
    if (_i)
        patch_model("output_norm.weight", 50, "v.", 2); /* the next name is "output.weight" */
    else
        set_model_key("qwen35moe.nextn_predict_layers", 1, NULL);
    infer_device *device = open_device(INFER_BACKEND_CPU);
    char *warning = NULL;
    infer_set_log(keep_warning, &warning);
    infer_model *model;
    infer_model_info info = INFER_MODEL_INFO_INIT;
    ASSERT_OK(infer_model_load(device, MODEL, NULL, &model));
    ASSERT_OK(infer_model_get_info(model, &info));
    ck_assert_uint_eq(info.layers, 2);
    ck_assert_ptr_nonnull(warning);
    ASSERT_HAS(warning, _i ? "1 of the file's tensors" : "19 of the file's tensors");
    free(warning);
    infer_model_free(model);
    close_device(device);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("model_architectures");
    TCase *cpu = add_folder_case(suite, "cpu");
    tcase_add_loop_test(cpu, small_batches_give_the_logits_of_one, 0, COUNT(presets));
    tcase_add_test(cpu, a_recurrent_state_is_not_wound_back);
    tcase_add_loop_test(cpu, counts_the_work_of_a_recurrent_layer, 0, 2);
    tcase_add_loop_test(cpu, refuses_a_key_by_name, 0, COUNT(bad_keys));
    tcase_add_test(cpu, refuses_experts_without_their_biases);
    tcase_add_loop_test(cpu, passes_over_what_is_not_for_text, 0, 2);
    return suite;
}
