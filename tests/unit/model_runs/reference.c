/* Both backends against llama.cpp 9222's logits, for a seeded model of each architecture.
 * `make reference-logits` writes those, for the presets that tests/peer/make_cases.py lists. */
#include "cpu/half.h"
#include "tests/support/compare.h"
#include "tests/support/data.h"
#include "tests/support/model_files.h"
#include "tests/unit/model_runs/cases.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TOKENS = 64 };

struct prompt {
    infer_token tokens[MAX_TOKENS];
    size_t count;
};

static char *read_reference(const char *name, const char *suffix, size_t *size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tests/data/reference-logits/%s%s", getenv("CHECKOUT"), name, suffix);
    return read_whole_file(path, size);
}

static float *read_logits(const char *preset, size_t count)
{
    size_t size;
    uint16_t *halves = (uint16_t *)read_reference(preset, ".f16", &size);
    ck_assert_uint_eq(size, count * sizeof *halves);
    float *logits = test_alloc(count, sizeof *logits);
    for (size_t i = 0; i < count; i++)
        logits[i] = f16_to_float(halves[i]);
    free(halves);
    return logits;
}

static void check_model(infer_device *device, const char *preset, const char *hash, const struct prompt *prompt)
{
    const char *made = shell_ok("infer-mkmodel %s " MODEL " && sha256sum " MODEL, preset);
    ck_assert_msg(strncmp(made, hash, strlen(hash)) == 0,
                  "infer-mkmodel's %s is not the model that the logits were kept for: run `make reference-logits`",
                  preset);

    infer_context_options context = {.size = sizeof context, .threads = 1};
    infer_sequence_options options = {sizeof options, MAX_TOKENS, MAX_TOKENS, &context, .cache_type = INFER_TYPE_F16};
    infer_model_info info = INFER_MODEL_INFO_INIT;
    infer_model *model;
    infer_sequence *sequence;
    ASSERT_OK(infer_model_load(device, MODEL, NULL, &model));
    ASSERT_OK(infer_model_get_info(model, &info));
    ASSERT_OK(infer_sequence_create(model, &options, &sequence));
    float *expected = read_logits(preset, prompt->count * info.vocabulary);

    for (int decode = 0; decode < 2; decode++) {
        ASSERT_OK(infer_sequence_truncate(sequence, 0));
        size_t batch = decode ? 1 : prompt->count;
        for (size_t at = 0; at < prompt->count; at += batch) {
            const float *logits =
                eval(sequence, prompt->tokens + at, batch, decode ? INFER_LOGITS_LAST : INFER_LOGITS_ALL);
            char what[128];
            snprintf(what, sizeof what, "%s, %s at token %zu", preset, decode ? "decode" : "prefill", at);
            assert_close(what, logits, expected + at * info.vocabulary, batch * info.vocabulary, info.vocabulary,
                         TOLERANCE_F16);
        }
    }
    free(expected);
    infer_sequence_free(sequence);
    infer_model_free(model);
}

START_TEST(gives_the_logits_of_llama_cpp)
{
    size_t size, models = 0;
    char *list = read_reference("models", ".txt", &size), *rest = list, *ids = strsep(&rest, "\n");
    struct prompt prompt = {0};
    while (ids && prompt.count < MAX_TOKENS)
        prompt.tokens[prompt.count++] = (infer_token)strtol(strsep(&ids, " "), NULL, 10);

    infer_device *device = open_device(_i);
    for (; rest && *rest; models++) {
        const char *preset = strsep(&rest, " "), *hash = strsep(&rest, "\n");
        ck_assert_ptr_nonnull(hash);
        check_model(device, preset, hash, &prompt);
    }
    ck_assert_uint_gt(models, 0);
    close_device(device);
    free(list);
}
END_TEST

void add_reference_cases(Suite *suite)
{
    tcase_add_loop_test(add_folder_case(suite, "cpu.reference"), gives_the_logits_of_llama_cpp, INFER_BACKEND_CPU,
                        INFER_BACKEND_CPU + 1);
    if (vulkan_or_skip("vulkan.reference"))
        tcase_add_loop_test(add_folder_case(suite, "vulkan.reference"), gives_the_logits_of_llama_cpp,
                            INFER_BACKEND_VULKAN, INFER_BACKEND_VULKAN + 1);
}
