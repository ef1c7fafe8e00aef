/* The engine: whatever else happens meanwhile, a request gets the logits that it gets alone. */
#include "runtime/context.h"
#include "tests/support/compare.h"
#include "tests/support/data.h"
#include "tests/support/model_files.h"

#include <infer/engine.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST = 160, PAGE = 32, CLIENTS = 24, STEMS = 3, ROUNDS = 12 };

struct client {
    struct bench *bench;
    infer_token tokens[LONGEST]; /* the prompt, and then the answer */
    uint32_t prompt, length, max_tokens;
    uint64_t number;
    float *rows;
    infer_output last;
};

struct bench {
    infer_device *device;
    infer_model *model;
    infer_engine *engine;
    uint32_t vocabulary;
    struct client clients[CLIENTS];
};

static const infer_context_options one_thread = {.size = sizeof one_thread, .threads = 1};

static struct bench *open_bench(const char *preset, infer_backend backend, uint32_t capacity, uint32_t parallel,
                                uint32_t batch)
{
    struct bench *bench = test_alloc(1, sizeof *bench);
    make_model(preset);
    bench->device = open_device(backend);
    ASSERT_OK(infer_model_load(bench->device, MODEL, NULL, &bench->model));
    infer_model_info info = INFER_MODEL_INFO_INIT;
    ASSERT_OK(infer_model_get_info(bench->model, &info));
    bench->vocabulary = info.vocabulary;
    infer_engine_options options = {sizeof options, capacity, LONGEST, parallel, batch, .context = &one_thread};
    ASSERT_OK(infer_engine_create(bench->model, NULL, &options, &bench->engine));
    return bench;
}

static void close_bench(struct bench *bench)
{
    infer_engine_free(bench->engine);
    infer_model_free(bench->model);
    close_device(bench->device);
    for (int i = 0; i < CLIENTS; i++)
        free(bench->clients[i].rows);
    free(bench);
}

static infer_engine_info info_of(const struct bench *bench)
{
    infer_engine_info info = INFER_ENGINE_INFO_INIT;
    ASSERT_OK(infer_engine_get_info(bench->engine, &info));
    return info;
}

static void on_output(void *user, const infer_output *output)
{
    struct client *client = user;
    size_t vocabulary = client->bench->vocabulary;
    ck_assert_int_eq(client->last.finish, INFER_FINISH_NONE);
    ck_assert_uint_eq(output->request, client->number);
    ASSERT_FAILS(infer_engine_step(client->bench->engine, NULL), INFER_ERROR_ARGUMENT, "must not call the engine");
    client->last = *output;
    if (output->picked.token == INFER_NO_TOKEN)
        return;
    memcpy(client->rows + (client->length - client->prompt) * vocabulary, output->logits, vocabulary * sizeof(float));
    client->tokens[client->length++] = output->picked.token;
    ck_assert_uint_eq(output->prompt_tokens + output->generated_tokens, client->length);

    double total = 0;
    float best = -INFINITY;
    for (size_t i = 0; i < vocabulary; i++) {
        total += expf(output->logits[i]);
        best = fmaxf(best, output->logits[i]);
    }
    ck_assert_float_eq(output->logits[output->likeliest[0].token], best);
    ck_assert_double_eq_tol(output->picked.logprob, output->logits[output->picked.token] - log(total), 1e-3);
}

/* The prompt begins with `shared` tokens that depend only on `stem`. */
static struct client *submit(struct bench *bench, int index, uint64_t stem, uint32_t shared, uint32_t prompt,
                             uint32_t max_tokens, uint64_t flags)
{
    struct client *client = &bench->clients[index];
    *client = (struct client){bench, .prompt = prompt, .length = prompt, .max_tokens = max_tokens,
                              .rows = test_alloc((size_t)LONGEST * bench->vocabulary, sizeof(float))};
    struct rng common = {stem}, own = {(uint64_t)(STEMS + index)};
    for (uint32_t i = 0; i < prompt; i++)
        client->tokens[i] = (infer_token)rng_below(i < shared ? &common : &own, bench->vocabulary);
    infer_sampler_options sampler = {sizeof sampler, .temperature = 2, .top_p = 1, .seed = stem};
    infer_request request = {sizeof request,
                             client->tokens,
                             prompt,
                             on_output,
                             client,
                             &sampler,
                             .max_tokens = max_tokens,
                             .likeliest = 1,
                             .flags = INFER_REQUEST_LOGITS | flags};
    ASSERT_OK(infer_engine_submit(bench->engine, &request, &client->number));
    return client;
}

static bool step(struct bench *bench)
{
    bool more;
    ASSERT_OK(infer_engine_step(bench->engine, &more));
    return more;
}

static void drain(struct bench *bench)
{
    while (step(bench))
        continue;
    ck_assert_uint_eq(info_of(bench).used, 0);
}

/* The reference is a sequence on the CPU, which has neither pages nor company. */
static void compare_with_each_alone(const struct bench *bench)
{
    infer_device *cpu = open_device(INFER_BACKEND_CPU);
    infer_model *model;
    infer_sequence *sequence;
    ASSERT_OK(infer_model_load(cpu, MODEL, NULL, &model));
    infer_sequence_options options = {sizeof options, LONGEST, LONGEST, .context = &one_thread};
    ASSERT_OK(infer_sequence_create(model, &options, &sequence));
    size_t width = bench->vocabulary;
    for (const struct client *client = bench->clients; client < bench->clients + CLIENTS && client->rows; client++) {
        const float *rows;
        ASSERT_OK(infer_sequence_truncate(sequence, 0));
        ASSERT_OK(infer_sequence_eval(sequence, client->tokens, client->length, 0, INFER_LOGITS_ALL, &rows));
        for (size_t i = 0; i < client->length - client->prompt; i++)
            assert_close("a request's logits", client->rows + i * width, rows + (client->prompt - 1 + i) * width, width,
                         width, TOLERANCE_F16);
    }
    infer_sequence_free(sequence);
    infer_model_free(model);
    close_device(cpu);
}

static uint32_t below(struct rng *rng, uint32_t limit)
{
    return (uint32_t)rng_below(rng, limit);
}

static void check_random_traffic(struct bench *bench, int clients, bool reuses, struct rng *rng)
{
    bool cancelled[CLIENTS] = {0};
    /* Whatever the seed, these two share a page. */
    submit(bench, 0, 0, 40, 40, 60, 0);
    for (const struct client *twin = submit(bench, 1, 0, 40, 40, 60, 0); twin->length == twin->prompt;)
        step(bench);
    for (int count = 2; count < clients;) {
        uint32_t action = below(rng, 24), prompt = 1 + below(rng, 100), victim = below(rng, CLIENTS);
        if (action < 5) {
            uint32_t shared = below(rng, 2) ? prompt : below(rng, prompt);
            submit(bench, count++, below(rng, STEMS), shared, prompt, 1 + below(rng, LONGEST - prompt),
                   below(rng, 8) ? 0 : INFER_REQUEST_NO_REUSE);
        } else if (action < 7 && (int)victim < count) {
            cancelled[victim] |= !bench->clients[victim].last.finish;
            ASSERT_OK(infer_engine_cancel(bench->engine, bench->clients[victim].number));
        } else {
            step(bench);
        }
    }
    drain(bench);
    uint32_t cached = 0;
    for (int i = 0; i < clients; i++) {
        const struct client *client = &bench->clients[i];
        ck_assert_int_eq(client->last.finish, cancelled[i] ? INFER_FINISH_CANCELLED : INFER_FINISH_LENGTH);
        ck_assert(cancelled[i] || client->length == client->prompt + client->max_tokens);
        cached += client->last.cached_tokens;
    }
    ck_assert_int_eq(cached > 0, reuses);
    ck_assert_uint_gt(info_of(bench).preemptions, 0);
    compare_with_each_alone(bench);
    close_bench(bench);
}

START_TEST(company_does_not_matter)
{
    struct rng rng = {(uint64_t)_i};
    uint32_t capacity = LONGEST + PAGE * below(&rng, 4), parallel = 3 + below(&rng, 8);
    check_random_traffic(open_bench("micro", INFER_BACKEND_CPU, capacity, parallel, 1 + below(&rng, 90)), CLIENTS, true,
                         &rng);
}
END_TEST

/* With few requests at once, sliding layers keep a ring for each. Like a recurrent state, that rules out reuse. */
static const struct {
    const char *preset;
    uint32_t parallel;
    bool reuses;
} families[] = {
    {"tiny-gemma3", 6, true},   {"tiny-gemma3", 3, false}, {"tiny-gemma4", 3, false},
    {"tiny-gpt-oss", 3, false}, {"tiny-qwen35", 4, false}, {"tiny-deepseek2", 4, true},
};

START_TEST(company_does_not_matter_to_other_families)
{
    struct bench *bench = open_bench(families[_i].preset, INFER_BACKEND_CPU, LONGEST + PAGE, families[_i].parallel, 16);
    check_random_traffic(bench, 8, families[_i].reuses, &(struct rng){2});
}
END_TEST

START_TEST(company_does_not_matter_on_vulkan)
{
    struct rng rng = {(uint64_t)_i};
    check_random_traffic(open_bench("tiny", INFER_BACKEND_VULKAN, 2 * LONGEST, 8, 64), CLIENTS, true, &rng);
}
END_TEST

START_TEST(a_long_prompt_freezes_nobody)
{
    struct bench *bench = open_bench("micro", INFER_BACKEND_CPU, 4 * LONGEST, 2, 11);
    const struct client *first = submit(bench, 0, 0, 0, 3, 0, 0);
    step(bench);
    const struct client *second = submit(bench, 1, 0, 0, 100, 1, 0), *third = submit(bench, 2, 0, 0, 1, 0, 0);
    for (uint32_t steps = 1; steps <= 10; steps++) {
        ck_assert_int_eq(second->last.finish, INFER_FINISH_NONE);
        ck_assert_uint_eq(info_of(bench).waiting, steps == 1 ? 2 : 1);
        step(bench);
        ck_assert_uint_eq(first->last.generated_tokens, 1 + steps);
    }
    ck_assert_int_eq(second->last.finish, INFER_FINISH_LENGTH);
    infer_engine_free(bench->engine);
    bench->engine = NULL;
    ck_assert_int_eq(first->last.finish, INFER_FINISH_CANCELLED);
    ck_assert_int_eq(third->last.finish, INFER_FINISH_CANCELLED);
    close_bench(bench);
}
END_TEST

START_TEST(reuses_whole_pages_of_a_prefix)
{
    static const struct {
        uint32_t stem, shared, prompt, flags, cached;
    } requests[] = {
        {0, 96, 96, 0, 0},
        {0, 96, 96, 0, 64},
        {0, 63, 96, 0, 32},
        {0, 96, 97, 0, 96},
        {1, 96, 96, INFER_REQUEST_NO_REUSE, 0},
        {1, 96, 96, 0, 0},
        {0, 96, 96, INFER_REQUEST_NO_REUSE, 0},
    };
    struct bench *bench = open_bench("micro", INFER_BACKEND_CPU, 8 * LONGEST, 8, 512);
    for (int i = 0; i < COUNT(requests); i++) {
        submit(bench, i, requests[i].stem, requests[i].shared, requests[i].prompt, 2, requests[i].flags);
        if (_i) /* one after the other, and else all in one run */
            drain(bench);
    }
    drain(bench);
    for (int i = 0; i < COUNT(requests); i++)
        ck_assert_uint_eq(bench->clients[i].last.cached_tokens, requests[i].cached);
    compare_with_each_alone(bench);
    close_bench(bench);
}
END_TEST

START_TEST(refuses_what_it_cannot_answer)
{
    struct bench *bench = open_bench("micro", INFER_BACKEND_CPU, 40, 0, 0);
    infer_token tokens[40] = {0, 320};
    infer_request request = {sizeof request, tokens, 0, .on_output = on_output};
    ASSERT_FAILS(infer_engine_submit(bench->engine, &request, NULL), INFER_ERROR_ARGUMENT, "no tokens");
    request.prompt_count = 40;
    ASSERT_FAILS(infer_engine_submit(bench->engine, &request, NULL), INFER_ERROR_LIMIT, "has room for 40");
    request.prompt_count = 2;
    ASSERT_FAILS(infer_engine_submit(bench->engine, &request, NULL), INFER_ERROR_ARGUMENT, "token id 320");
    request.prompt_count = request.stop_count = 1;
    request.stops = (const char *[]){"\xe2\x82"};
    ASSERT_FAILS(infer_engine_submit(bench->engine, &request, NULL), INFER_ERROR_ARGUMENT, "not UTF-8");
    ck_assert(!step(bench));
    char settings[INFER_MAX_SETTINGS] = "";
    infer_context_options context = {sizeof context, .settings = memset(settings, 'x', sizeof settings - 1)};
    infer_engine *other;
    ASSERT_FAILS(infer_engine_create(bench->model, NULL,
                                     &(infer_engine_options){sizeof(infer_engine_options), .context = &context},
                                     &other),
                 INFER_ERROR_LIMIT, "settings have at most 255");
    const struct client *client = submit(bench, 0, 0, 0, 30, 1000, 0);
    drain(bench);
    ck_assert_uint_eq(client->length, 40);
    close_bench(bench);
}
END_TEST

START_TEST(one_request_fails_alone)
{
    struct bench *bench = open_bench("micro", INFER_BACKEND_CPU, LONGEST, 0, 0);
    infer_bias bans[320];
    for (int i = 0; i < COUNT(bans); i++)
        bans[i] = (infer_bias){i, -INFINITY};
    struct client doomed = {.bench = bench};
    infer_request request = {sizeof request, doomed.tokens, 1,    on_output,
                             &doomed,        NULL,          bans, .bias_count = COUNT(bans)};
    ASSERT_OK(infer_engine_submit(bench->engine, &request, NULL));
    const struct client *other = submit(bench, 0, 0, 0, 3, 2, 0);
    drain(bench);
    ck_assert_int_eq(doomed.last.finish, INFER_FINISH_ERROR);
    ck_assert_int_eq(other->last.finish, INFER_FINISH_LENGTH);
    compare_with_each_alone(bench);
    close_bench(bench);
}
END_TEST

/* A context that is in the middle of a run refuses another. */
START_TEST(a_failed_run_leaves_no_page_to_reuse)
{
    struct bench *bench = open_bench("micro", INFER_BACKEND_CPU, LONGEST, 1, 0);
    const struct client *first = submit(bench, 0, 0, 70, 70, 2, 0), *second = submit(bench, 1, 0, 70, 70, 2, 0);
    infer_context *context = info_of(bench).context;
    context->running = true;
    ASSERT_FAILS(infer_engine_step(bench->engine, NULL), INFER_ERROR_ARGUMENT, "in the middle of a run");
    context->running = false;
    drain(bench);
    ck_assert_int_eq(first->last.finish, INFER_FINISH_ERROR);
    ck_assert_int_eq(second->last.finish, INFER_FINISH_LENGTH);
    ck_assert_uint_eq(second->last.cached_tokens, 0);
    compare_with_each_alone(bench);
    close_bench(bench);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("engine");
    TCase *cpu = add_folder_case(suite, "cpu");
    const char *asked = getenv("INFER_TEST_ROUNDS");
    int rounds = asked ? (int)strtol(asked, NULL, 10) : ROUNDS;
    tcase_add_loop_test(cpu, company_does_not_matter, 0, rounds);
    add_sample(cpu, "other families", company_does_not_matter_to_other_families, COUNT(families), 2);
    tcase_add_test(cpu, a_long_prompt_freezes_nobody);
    tcase_add_loop_test(cpu, reuses_whole_pages_of_a_prefix, 0, 2);
    tcase_add_test(cpu, refuses_what_it_cannot_answer);
    tcase_add_test(cpu, one_request_fails_alone);
    tcase_add_test(cpu, a_failed_run_leaves_no_page_to_reuse);
    /* A software driver takes minutes to compile the kernels for every size of run. test_model_runs has a few. */
    if (!asked)
        report_skip("company_does_not_matter_on_vulkan", "it runs if INFER_TEST_ROUNDS is set");
    else if (vulkan_or_skip("company_does_not_matter_on_vulkan"))
        tcase_add_loop_test(add_folder_case(suite, "vulkan"), company_does_not_matter_on_vulkan, 0, rounds);
    return suite;
}
