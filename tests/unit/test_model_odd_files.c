/* A file with one odd key, or without one key or tensor, is either refused with a message or runs. */
#include "tests/support/model_files.h"

#include <infer/engine.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_HEADER = 32 << 10, GGUF_U32 = 4, GGUF_F32 = 6 };

static const char *const presets[] = {"tiny-gemma4-moe", "tiny-qwen35moe", "tiny-deepseek2", "tiny-gemma4",
                                      "tiny-gpt-oss",    "tiny-gemma3",    "tiny-qwen35",    "tiny-phi3",
                                      "tiny-mixtral",    "tiny-qwen3moe"};

struct trial {
    infer_device *device;
    const char *bytes; /* of the sound file */
    int file;
    int refused, finished;
};

static void on_output(void *user, const infer_output *output)
{
    struct trial *trial = user;
    trial->finished += output->finish != INFER_FINISH_NONE;
}

/* The request may end in an error, as odd numbers can make every logit a NaN. */
static void run(struct trial *trial, infer_model *model)
{
    const infer_context_options context = {.size = sizeof context, .threads = 1};
    const infer_engine_options options = {sizeof options, 64, 64, 1, 2, .context = &context};
    const infer_token prompt[] = {1, 2};
    const infer_request request = {sizeof request, prompt, COUNT(prompt), on_output, trial, .max_tokens = 1};
    infer_engine *engine;
    ASSERT_OK(infer_engine_create(model, NULL, &options, &engine));
    ASSERT_OK(infer_engine_submit(engine, &request, NULL));
    ASSERT_OK(infer_engine_step(engine, NULL));
    infer_engine_free(engine);
}

static void try_with(struct trial *trial, const char *place, const void *bytes, size_t size)
{
    off_t offset = place - trial->bytes;
    ck_assert_int_eq(pwrite(trial->file, bytes, size, offset), size);
    infer_model *model;
    if (infer_model_load(trial->device, MODEL, NULL, &model) == INFER_OK) {
        run(trial, model);
    } else {
        ASSERT_HAS(infer_last_error(), MODEL ": ");
        trial->refused++;
    }
    infer_model_free(model);
    ck_assert_int_eq(pwrite(trial->file, place, size, offset), size);
}

/* The last two are the greatest finite float, and a NaN. */
static void try_numbers(struct trial *trial, const char *place)
{
    uint32_t old;
    memcpy(&old, place, sizeof old);
    const uint32_t values[] = {0, 1, 2, old - 1, old + 1, old / 2, old * 2, 1024, 1 << 20, 0x7f7fffff, UINT32_MAX};
    for (int i = 0; i < COUNT(values); i++)
        try_with(trial, place, &values[i], sizeof values[i]);
}

/* The name of a key or a tensor follows its length, and has a dot. 0 if none begins here. */
static size_t name_size(const char *place)
{
    uint64_t size;
    memcpy(&size, place - sizeof size, sizeof size);
    return size == strspn(place, "abcdefghijklmnopqrstuvwxyz0123456789_-.") && memchr(place, '.', size) ? size : 0;
}

static void ignore_log(void *user, infer_log_level level, const char *message)
{
    (void)user, (void)level, (void)message;
}

START_TEST(is_refused_or_runs)
{
    make_model(presets[_i]);
    size_t size;
    char *bytes = read_whole_file(MODEL, &size);
    struct trial trial = {open_device(INFER_BACKEND_CPU), bytes, .file = open(MODEL, O_WRONLY | O_CLOEXEC)};
    infer_set_log(ignore_log, NULL);
    for (const char *name = bytes + sizeof(uint64_t); name < bytes + MOST_HEADER; name++) {
        if (!name_size(name))
            continue;
        try_with(&trial, name, "v.", 2); /* the loader passes over such a tensor */
        const char *type = name + name_size(name);
        if (*type >= GGUF_U32 && *type <= GGUF_F32)
            try_numbers(&trial, type + sizeof(uint32_t));
    }
    ck_assert_int_gt(trial.refused, 100);
    ck_assert_int_gt(trial.finished, 20);
    close(trial.file);
    close_device(trial.device);
    free(bytes);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("model_odd_files");
    tcase_add_loop_test(add_folder_case(suite, "cpu"), is_refused_or_runs, 0, COUNT(presets));
    return suite;
}
