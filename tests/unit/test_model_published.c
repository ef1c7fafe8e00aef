/* What published files have, and infer-mkmodel's lack. */
#include "plan/backend.h"
#include "tests/support/model_files.h"

#include <infer/engine.h>

#include <stdlib.h>
#include <string.h>

enum { KIND_I32 = 5, KIND_BOOL = 7, KIND_ARRAY = 9, MOST_BYTES = 32 };

#define GENERATE "infer-run -m " MODEL " --backend cpu -t 1 --tokens 300,301,302 -n 4 2>/dev/null"

/* It takes the place of a string that is as long. */
static void set_array(const char *key, uint32_t kind, const void *items, uint64_t count)
{
    size_t size = count * (kind == KIND_BOOL ? 1 : sizeof(int32_t));
    char filler[MOST_BYTES] = "";
    set_model_key(key, 0, memset(filler, 'x', size + sizeof kind));
    const uint32_t head[] = {KIND_ARRAY, kind, (uint32_t)count, 0};
    patch_model(key, strlen(key), head, sizeof head);
    patch_model(key, strlen(key) + sizeof head, items, size);
}

static infer_status load(infer_model **model)
{
    infer_device *device = open_device(INFER_BACKEND_CPU);
    infer_status status = infer_model_load(device, MODEL, NULL, model);
    close_device(device);
    return status;
}

START_TEST(a_list_of_recurrent_layers_overrides_the_interval)
{
    make_model("tiny-qwen35");
    char *before = strdup(shell_ok(GENERATE));
    set_model_key("qwen35.full_attention_interval", 4, NULL);
    set_array("qwen35.attention.recurrent_layers", KIND_BOOL, (bool[]){true, false}, 2);
    ck_assert_str_eq(shell_ok(GENERATE), before);
    set_array("qwen35.attention.recurrent_layers", KIND_BOOL, (bool[]){true, true}, 2);
    ASSERT_FAILS(load(&(infer_model *){NULL}), INFER_ERROR_UNSUPPORTED, "recurrent_layers leaves no layer");
    free(before);
}
END_TEST

START_TEST(yarn_truncate_changes_nothing)
{
    make_model("tiny-gpt-oss");
    char *before = strdup(shell_ok(GENERATE));
    set_model_key("gpt-oss.rope.scaling.yarn_truncate", 0, NULL);
    ck_assert_str_eq(shell_ok(GENERATE), before);
    free(before);
}
END_TEST

START_TEST(refuses_rotated_weights)
{
    make_model("micro");
    set_model_key("prism.hadamard.version", 1, NULL);
    ASSERT_FAILS(load(&(infer_model *){NULL}), INFER_ERROR_UNSUPPORTED, "'prism.hadamard.version'");
}
END_TEST

static void keep_token(void *token, const infer_output *output)
{
    *(infer_token *)token = output->picked.token;
}

static infer_token engines_first_token(void)
{
    infer_model *model;
    infer_tokenizer *tokenizer;
    infer_engine *engine;
    infer_token token = INFER_NO_TOKEN;
    const infer_token prompt[] = {300, 301, 302};
    const infer_context_options context = {.size = sizeof context, .threads = 1};
    const infer_engine_options options = {sizeof options, 64, 64, 1, 4, .context = &context};
    const infer_request request = {sizeof request, prompt, COUNT(prompt), keep_token, &token, .max_tokens = 1};
    ASSERT_OK(load(&model));
    ASSERT_OK(infer_tokenizer_load(MODEL, &tokenizer));
    ASSERT_OK(infer_engine_create(model, tokenizer, &options, &engine));
    ASSERT_OK(infer_engine_submit(engine, &request, NULL));
    ASSERT_OK(infer_engine_step(engine, NULL));
    ck_assert_int_ne(token, INFER_NO_TOKEN);
    infer_engine_free(engine);
    infer_tokenizer_free(tokenizer);
    infer_model_free(model);
    return token;
}

START_TEST(a_suppressed_token_is_not_generated)
{
    make_model("micro");
    infer_token likeliest = engines_first_token();
    char *before = strdup(shell_ok(GENERATE));
    set_array("tokenizer.ggml.suppress_tokens", KIND_I32, (int32_t[]){-1, likeliest, 1 << 20}, 3);
    ck_assert_int_ne(engines_first_token(), likeliest);
    ck_assert_str_ne(shell_ok(GENERATE), before);
    free(before);
}
END_TEST

static bool keep_total(void *user, uint64_t done, uint64_t total)
{
    (void)done;
    *(uint64_t *)user = total;
    return true;
}

/* In Gemma 4's small models that table has more elements than a tensor may. The preset's has 512 rows of 1,024. */
START_TEST(the_table_of_layer_inputs_stays_in_the_file)
{
    make_model("tiny-gemma4");
    uint64_t loaded = 0;
    infer_model_options options = INFER_MODEL_OPTIONS_INIT;
    options.progress = keep_total;
    options.progress_user = &loaded;
    infer_device *device = open_device(INFER_BACKEND_CPU);
    infer_model *model;
    infer_model_info info = INFER_MODEL_INFO_INIT;
    ASSERT_OK(infer_model_load(device, MODEL, &options, &model));
    ASSERT_OK(infer_model_get_info(model, &info));
    ck_assert_uint_ge(info.weight_bytes - loaded, infer_type_bytes(INFER_TYPE_Q8_0, 1024) * 512);
    infer_model_free(model);
    close_device(device);
}
END_TEST

/* Qwen3.5-27B's states take 2.4 GB for 16 sequences. The preset's take 37,376 bytes each, and a token 512. */
START_TEST(the_default_cache_leaves_room_for_recurrent_states)
{
    enum { PARALLEL = 16, STATE = 37376, TOKEN = 512, TOKENS = 64 };
    make_model("tiny-qwen35");
    infer_device *device = open_device(INFER_BACKEND_CPU);
    infer_model *model;
    ASSERT_OK(infer_model_load(device, MODEL, NULL, &model));
    device->memory_total = device->memory_used + (uint64_t)(PARALLEL * STATE + 2 * TOKENS * TOKEN);
    infer_engine_options options = INFER_ENGINE_OPTIONS_INIT;
    options.parallel = PARALLEL;
    infer_engine *engine;
    infer_engine_info info = INFER_ENGINE_INFO_INIT;
    ASSERT_OK(infer_engine_create(model, NULL, &options, &engine));
    ASSERT_OK(infer_engine_get_info(engine, &info));
    ck_assert_uint_eq(info.capacity, TOKENS);
    infer_engine_free(engine);
    infer_model_free(model);
    close_device(device);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("model_published");
    TCase *cpu = add_folder_case(suite, "cpu");
    tcase_add_test(cpu, a_list_of_recurrent_layers_overrides_the_interval);
    tcase_add_test(cpu, yarn_truncate_changes_nothing);
    tcase_add_test(cpu, refuses_rotated_weights);
    tcase_add_test(cpu, a_suppressed_token_is_not_generated);
    tcase_add_test(cpu, the_table_of_layer_inputs_stays_in_the_file);
    tcase_add_test(cpu, the_default_cache_leaves_room_for_recurrent_states);
    return suite;
}
