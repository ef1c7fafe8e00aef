/* Loading model files: sound ones, and the ways to be damaged or unsupported. */
#include "tests/support/model_files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FORMAT = INFER_ERROR_FORMAT, UNSUPPORTED = INFER_ERROR_UNSUPPORTED, LIMIT = INFER_ERROR_LIMIT };

static infer_status try_load(const char *path, const infer_model_options *options)
{
    infer_device *device = open_device(INFER_BACKEND_CPU);
    infer_model *model;
    infer_status status = infer_model_load(device, path, options, &model);
    ck_assert((status == INFER_OK) == (model != NULL));
    infer_model_free(model);
    close_device(device);
    return status;
}

START_TEST(describes_the_model)
{
    make_model("tiny");
    infer_device *device = open_device(INFER_BACKEND_CPU);
    infer_model *model;
    infer_model_info info = INFER_MODEL_INFO_INIT;
    ASSERT_OK(infer_model_load(device, MODEL, NULL, &model));
    ASSERT_OK(infer_model_get_info(model, &info));
    ck_assert_str_eq(info.architecture, "llama");
    ck_assert_str_eq(info.file_type, "Q8_0");
    uint64_t matrices = UINT64_C(256) * (2 * 512 + 2 * (256 + 128 + 128 + 256 + 3 * 512)), norms = UINT64_C(5) * 256;
    ck_assert_uint_eq(info.parameters, matrices + norms);
    ck_assert_uint_eq(info.weight_bytes, matrices / 32 * 34 + norms * 4);
    ck_assert(info.vocabulary == 512 && info.layers == 2 && info.gpu_layers == 0 && info.trained_context == 8192);
    infer_model_free(model);
    close_device(device);
}
END_TEST

static const struct {
    const char *key;
    uint32_t number;
    int status;
    const char *text, *message;
} bad_keys[] = {
    {"general.architecture", 0, UNSUPPORTED, "gemma\033", "architecture 'gemma?' is not supported"},
    {"general.architecture", 0, FORMAT, "qwen2", "key 'qwen2.context_length' is missing"},
    {"general.alignment", 12, FORMAT, NULL, "not a multiple of 8"},
    {"general.alignment", 1 << 20, FORMAT, NULL, "but the alignment is 1048576"},
    {"llama.block_count", 0, FORMAT, "two", "has type string, where an integer is expected"},
    {"llama.block_count", UINT32_MAX, FORMAT, NULL, "must be from 1 to 1024"},
    {"llama.block_count", 3, FORMAT, NULL, "tensor 'blk.2.attn_norm.weight' is missing"},
    {"llama.block_count", 1, UNSUPPORTED, NULL, "no use for tensor 'blk.1."},
    {"llama.feed_forward_length", 64, FORMAT, NULL, "is 256 x 512, but the file's keys imply 256 x 64"},
    {"llama.attention.head_count_kv", 3, FORMAT, NULL, "3 KV heads do not divide 4 heads"},
    {"llama.attention.key_length", 640, UNSUPPORTED, NULL, "keys of 640"},
    {"llama.attention.sliding_window_pattern", 2, UNSUPPORTED, NULL, "'llama.attention.sliding_window_pattern'"},
    {"llama.expert_used_count", 2, FORMAT, NULL, "but expert_count is 0"},
    {"llama.rope.dimension_count", 66, FORMAT, NULL, "at most 64"},
    {"llama.rope.scaling.type", 0, UNSUPPORTED, "dynamic", "RoPE scaling 'dynamic'"},
    {"llama.rope.scaling.type", 0, FORMAT, "longrope", "'rope_factors_long.weight'"},
    {"split.count", 2, FORMAT, NULL, "ends in -00001-of-00002.gguf"},
    {"split.no", 1, INFER_ERROR_ARGUMENT, NULL, "name the first part"},
    {"split.tensors.count", 22, FORMAT, NULL, "the parts hold 21 tensors"},
};

START_TEST(refuses_a_key_by_name)
{
    make_model("tiny");
    set_model_key(bad_keys[_i].key, bad_keys[_i].number, bad_keys[_i].text);
    ASSERT_FAILS(try_load(MODEL, NULL), bad_keys[_i].status, bad_keys[_i].message);
}
END_TEST

static void count_warning(void *count, infer_log_level level, const char *message)
{
    *(int *)count += level == INFER_LOG_WARNING && strstr(message, "has no effect");
}

static const struct {
    const char *key;
    float value;
    int warnings;
} yarn_factors[] = {
    {"llama.rope.scaling.yarn_attn_factor", 1, 0},     {"llama.rope.scaling.yarn_attn_factor", 1.2079F, 0},
    {"llama.rope.scaling.yarn_attn_factor", 0.88F, 1}, {"llama.rope.scaling.yarn_ext_factor", -1, 0},
    {"llama.rope.scaling.yarn_ext_factor", 1, 0},      {"llama.rope.scaling.yarn_ext_factor", 0.5F, 1},
};

static void set_float_key(const char *key, float value)
{
    const struct {
        uint32_t kind;
        float value;
    } typed = {6, value};
    set_model_key(key, 0, NULL);
    patch_model(key, strlen(key), &typed, sizeof typed);
}

START_TEST(takes_the_yarn_factors)
{
    make_model("micro");
    set_model_key("llama.rope.scaling.type", 0, "yarn");
    set_float_key("llama.rope.scaling.factor", 8);
    set_float_key(yarn_factors[_i].key, yarn_factors[_i].value);
    infer_device *device = open_device(INFER_BACKEND_CPU);
    int warnings = 0;
    infer_set_log(count_warning, &warnings);
    infer_model *model;
    ASSERT_OK(infer_model_load(device, MODEL, NULL, &model));
    ck_assert_int_eq(warnings, yarn_factors[_i].warnings);
    infer_model_free(model);
    close_device(device);
}
END_TEST

/* A matrix's name is followed by its rank, two dimensions, its type and its offset. */
#define MATRIX "blk.0.attn_q.weight"
enum { RANK = sizeof MATRIX - 1, ROW = RANK + 4, TYPE = ROW + 16, OFFSET = TYPE + 4 };

static const struct {
    const char *landmark;
    size_t offset;
    uint64_t value;
    unsigned size;
    int status;
    const char *message;
} bad_bytes[] = {
    {"GGUF", 0, 'X', 1, FORMAT, "not a GGUF file"},
    {"GGUF", 4, 1, 4, UNSUPPORTED, "version 1"},
    {"GGUF", 4, 3 << 24, 4, UNSUPPORTED, "big-endian"},
    {"GGUF", 8, UINT64_C(1) << 60, 8, LIMIT, "claims 1152921504606846976 tensors"},
    {"GGUF", 16, UINT64_MAX, 8, LIMIT, "keys; the limit is"},
    {"GGUF", 16, 60000, 8, FORMAT, "no room for 60000 keys"},
    {"GGUF", 24, UINT64_MAX, 8, FORMAT, "truncated"},
    {"general.name", 12, 99, 4, FORMAT, "unknown value type 99"},
    {"ggml.tokens", 19, UINT64_C(1) << 61, 8, FORMAT, "values of key 'tokenizer.ggml.tokens'"},
    {"bos_token_id", 0, 'e', 1, FORMAT, "key 'tokenizer.ggml.eos_token_id' appears twice"},
    {"attn_k.weight", 5, 'v', 1, FORMAT, "tensor 'blk.0.attn_v.weight' appears twice"},
    {MATRIX, RANK, 5, 4, FORMAT, "5 dimensions"},
    {MATRIX, ROW, UINT64_C(1) << 63, 8, FORMAT, "impossible dimension"},
    {MATRIX, ROW, 31, 8, FORMAT, "not whole blocks of q8_0"},
    {MATRIX, TYPE, 19, 4, UNSUPPORTED, "'" MATRIX "' has type 19 (iq1_s)"},
    {MATRIX, OFFSET, 0, 8, FORMAT, "overlap"},
    {MATRIX, OFFSET, UINT64_MAX - 31, 8, FORMAT, "'" MATRIX "' does not fit"},
    {"output_norm.weight", 30, INFER_TYPE_F16, 4, UNSUPPORTED, "must have f32"},
};

START_TEST(refuses_a_damaged_header)
{
    make_model("micro");
    patch_model(bad_bytes[_i].landmark, bad_bytes[_i].offset, &bad_bytes[_i].value, bad_bytes[_i].size);
    ASSERT_FAILS(try_load(MODEL, NULL), bad_bytes[_i].status, bad_bytes[_i].message);
}
END_TEST

START_TEST(refuses_a_file_cut_anywhere)
{
    make_model("micro");
    size_t size;
    free(read_whole_file(MODEL, &size));
    for (off_t length = (off_t)size - 1; length >= 4; length -= length < 1000 ? 1 : 37) {
        ck_assert_int_eq(truncate(MODEL, length), 0);
        ASSERT_FAILS(try_load(MODEL, NULL), FORMAT, MODEL ": the file is truncated");
    }
}
END_TEST

START_TEST(refuses_what_is_no_model_file)
{
    shell_ok("mkfifo pipe && touch empty");
    ASSERT_FAILS(try_load("absent", NULL), INFER_ERROR_IO, "absent: No such file");
    ASSERT_FAILS(try_load("pipe", NULL), INFER_ERROR_IO, "not a regular file");
    ASSERT_FAILS(try_load("empty", NULL), FORMAT, "the file is empty");
}
END_TEST

START_TEST(checks_the_parts_of_a_split_model)
{
    const char *first = "m-00001-of-00002.gguf";
    make_model("micro");
    set_model_key("split.count", 2, NULL);
    shell_ok("cp " MODEL " %s", first);
    ASSERT_FAILS(try_load(first, NULL), INFER_ERROR_IO, "m-00002-of-00002.gguf: No such file");
    shell_ok("ln -s " MODEL " m-00002-of-00002.gguf");
    ASSERT_FAILS(try_load(first, NULL), FORMAT, "says that it is part 1 of 2");
    set_model_key("split.no", 1, NULL);
    ASSERT_FAILS(try_load(first, NULL), FORMAT, "is in two parts");
}
END_TEST

struct progress {
    uint64_t done, total, stop_after;
};

static bool follow(void *user, uint64_t done, uint64_t total)
{
    struct progress *progress = user;
    ck_assert(done > progress->done && done <= total);
    *progress = (struct progress){done, total, progress->stop_after};
    return done <= progress->stop_after;
}

START_TEST(reports_progress_and_can_be_stopped)
{
    make_model("tiny");
    struct progress progress = {.stop_after = UINT64_MAX};
    infer_model_options options = {sizeof options, -1, follow, &progress};
    ASSERT_OK(try_load(MODEL, &options));
    ck_assert(progress.total > 0 && progress.done == progress.total);
    progress = (struct progress){.stop_after = progress.total / 2};
    ck_assert_int_eq(try_load(MODEL, &options), INFER_ERROR_CANCELLED);
    ck_assert_uint_lt(progress.done, progress.total);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("model_load");
    TCase *tcase = add_folder_case(suite, "load");
    tcase_add_test(tcase, describes_the_model);
    tcase_add_loop_test(tcase, refuses_a_key_by_name, 0, COUNT(bad_keys));
    tcase_add_loop_test(tcase, refuses_a_damaged_header, 0, COUNT(bad_bytes));
    tcase_add_loop_test(tcase, takes_the_yarn_factors, 0, COUNT(yarn_factors));
    tcase_add_test(tcase, refuses_a_file_cut_anywhere);
    tcase_add_test(tcase, refuses_what_is_no_model_file);
    tcase_add_test(tcase, checks_the_parts_of_a_split_model);
    tcase_add_test(tcase, reports_progress_and_can_be_stopped);
    return suite;
}
