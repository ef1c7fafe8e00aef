/* Sequences: every way to reach a token's logits gives the same ones. tests/peer checks that they are right. */
#include "tests/support/compare.h"
#include "tests/support/data.h"
#include "tests/support/model_files.h"
#include "tests/unit/model_runs/cases.h"

#include <stdlib.h>
#include <string.h>

enum { VOCABULARY = 512, MICRO_VOCABULARY = 320, LENGTH = 11 };

static const char *const presets[] = {"tiny", "tiny-mixtral", "tiny-phi3", "tiny-qwen2", "tiny-qwen3", "tiny-qwen3moe"};
static const infer_token text[LENGTH] = {300, 261, 319, 277, 290, 300, 311, 264, 283, 305, 270};

static float *logits_on_cpu(const infer_token *tokens, size_t count, size_t vocabulary)
{
    infer_device *device = open_device(INFER_BACKEND_CPU);
    infer_sequence *sequence = open_sequence(device, -1, 0, 0, false);
    float *copy = test_alloc(count * vocabulary, sizeof *copy);
    memcpy(copy, eval(sequence, tokens, count, INFER_LOGITS_ALL), count * vocabulary * sizeof *copy);
    infer_sequence_free(sequence);
    close_device(device);
    return copy;
}

static void check_against_one_batch(const char *preset, infer_backend backend, int32_t gpu_layers)
{
    const size_t row = VOCABULARY;
    make_model(preset);
    float *expected = logits_on_cpu(text, LENGTH, row);
    infer_device *device = open_device(backend);
    infer_sequence *sequence = open_sequence(device, gpu_layers, LENGTH, 4, false);

    assert_close("two batches", eval(sequence, text, 7, INFER_LOGITS_LAST), expected + 6 * row, row, row,
                 TOLERANCE_F16);
    for (size_t i = 7; i < LENGTH; i++)
        assert_close("a decode", eval(sequence, text + i, 1, INFER_LOGITS_LAST), expected + i * row, row, row,
                     TOLERANCE_F16);
    ASSERT_OK(infer_sequence_truncate(sequence, 2));
    assert_close("after a cut", eval(sequence, text + 2, 3, INFER_LOGITS_ALL), expected + 2 * row, 3 * row, row,
                 TOLERANCE_F16);
    infer_sequence_free(sequence);
    close_device(device);
    free(expected);
}

START_TEST(batches_do_not_matter)
{
    check_against_one_batch(presets[_i], INFER_BACKEND_CPU, -1);
}
END_TEST

START_TEST(vulkan_agrees_with_the_cpu)
{
    check_against_one_batch(presets[_i], INFER_BACKEND_VULKAN, -1);
}
END_TEST

/* This preset's embedding is its output matrix too, so both backends need it. */
START_TEST(a_split_agrees_with_the_cpu)
{
    check_against_one_batch("tiny-qwen3", INFER_BACKEND_VULKAN, _i);
}
END_TEST

/* With one layer, a window of 4 sees what a text of those 4 tokens holds: RoPE depends only on distances. */
START_TEST(honours_a_sliding_window)
{
    const size_t row = MICRO_VOCABULARY, window = 4;
    make_model("micro");
    float *tail = logits_on_cpu(text + LENGTH - window, window, row);
    set_model_key("llama.attention.sliding_window", window, NULL);
    float *windowed = logits_on_cpu(text, LENGTH, row);
    assert_close("the last row", windowed + (LENGTH - 1) * row, tail + (window - 1) * row, row, row, TOLERANCE_F16);
    free(tail);
    free(windowed);
}
END_TEST

START_TEST(a_refusal_leaves_the_sequence_as_it_was)
{
    const size_t row = MICRO_VOCABULARY;
    make_model("micro");
    float *expected = logits_on_cpu(text, LENGTH, row);
    infer_device *device = open_device(INFER_BACKEND_CPU);
    infer_sequence *sequence = open_sequence(device, -1, 8, 2, false);
    ck_assert_ptr_null(eval(sequence, text, 3, INFER_LOGITS_NONE));

    const infer_token outside[] = {1, 1, MICRO_VOCABULARY, -1};
    const infer_phase phase = INFER_PHASE_PREFILL;
    ASSERT_FAILS(infer_sequence_eval(sequence, text, 6, phase, INFER_LOGITS_LAST, NULL), INFER_ERROR_LIMIT,
                 "6 tokens do not fit in a context of 8 that holds 3");
    ASSERT_FAILS(infer_sequence_eval(sequence, text, 3, phase, INFER_LOGITS_ALL, NULL), INFER_ERROR_LIMIT, "holds 2");
    ASSERT_FAILS(infer_sequence_eval(sequence, outside, 3, phase, 0, NULL), INFER_ERROR_ARGUMENT, "token id 320");
    ASSERT_FAILS(infer_sequence_eval(sequence, outside + 3, 1, phase, 0, NULL), INFER_ERROR_ARGUMENT, "token id -1");
    ASSERT_FAILS(infer_sequence_eval(sequence, text, 0, phase, 0, NULL), INFER_ERROR_ARGUMENT, "at least one");
    ASSERT_FAILS(infer_sequence_truncate(sequence, 4), INFER_ERROR_ARGUMENT, "cannot be cut to 4");

    assert_close("a full context", eval(sequence, text + 3, 5, INFER_LOGITS_LAST), expected + 7 * row, row, row,
                 TOLERANCE_F16);
    infer_sequence_free(sequence);
    close_device(device);
    free(expected);
}
END_TEST

START_TEST(any_lengths_need_few_plans)
{
    enum { PROMPTS = 512, DECODES = 4096, BUCKETS = 10 };
    static const infer_token zeros[PROMPTS];
    make_model("micro");
    infer_device *device = open_device(INFER_BACKEND_CPU);
    infer_sequence *sequence = open_sequence(device, -1, PROMPTS + DECODES, 0, false);
    for (size_t length = 1; length <= PROMPTS; length++) {
        ASSERT_OK(infer_sequence_truncate(sequence, 0));
        eval(sequence, zeros, length, INFER_LOGITS_LAST);
    }
    for (int i = 0; i < DECODES; i++)
        eval(sequence, zeros, 1, INFER_LOGITS_LAST);

    infer_sequence_info info = INFER_SEQUENCE_INFO_INIT;
    infer_context_info context = INFER_CONTEXT_INFO_INIT;
    ASSERT_OK(infer_sequence_get_info(sequence, &info));
    ASSERT_OK(infer_context_get_info(info.context, &context));
    ck_assert_uint_eq(context.runs, PROMPTS + DECODES);
    ck_assert_uint_eq(context.plans_built, BUCKETS);
    infer_sequence_free(sequence);
    close_device(device);
}
END_TEST

void add_sequence_cases(Suite *suite)
{
    TCase *cpu = add_folder_case(suite, "cpu.sequences");
    tcase_add_loop_test(cpu, batches_do_not_matter, 0, COUNT(presets));
    tcase_add_test(cpu, honours_a_sliding_window);
    tcase_add_test(cpu, a_refusal_leaves_the_sequence_as_it_was);
    tcase_add_test(cpu, any_lengths_need_few_plans);
    if (vulkan_or_skip("vulkan.sequences")) {
        TCase *vulkan = add_folder_case(suite, "vulkan.sequences");
        tcase_add_loop_test(vulkan, vulkan_agrees_with_the_cpu, 0, COUNT(presets));
        tcase_add_loop_test(vulkan, a_split_agrees_with_the_cpu, 0, 2);
    }
}
