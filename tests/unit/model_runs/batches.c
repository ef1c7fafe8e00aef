/* Batches over a paged cache: whoever shares its runs, a sequence gets the logits that it gets alone. */
#include "base/util.h"
#include "model/batch.h"
#include "tests/support/compare.h"
#include "tests/support/data.h"
#include "tests/support/model_files.h"
#include "tests/unit/model_runs/cases.h"

#include <infer/stats.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SEQUENCES = 4, OWN_PAGES = 3, LONGEST = OWN_PAGES * PAGE_TOKENS, PAGES = SEQUENCES * OWN_PAGES, TOKENS = 32 };

struct text {
    infer_token tokens[LONGEST];
    uint32_t pages[OWN_PAGES];
    uint32_t length;
    uint32_t done;
    float *expected; /* a row for each token */
};

struct bench {
    infer_device *device;
    struct batcher *batcher;
    size_t vocabulary;
    struct text texts[SEQUENCES];
    double tolerance;
};

static const infer_context_options one_thread = {.size = sizeof one_thread, .threads = 1, .statistics = true};

static infer_model *load(infer_device *device, int32_t gpu_layers)
{
    infer_model *model;
    ASSERT_OK(
        infer_model_load(device, MODEL, &(infer_model_options){sizeof(infer_model_options), gpu_layers, 0, 0}, &model));
    return model;
}

/* The texts' pages are interleaved, and run backwards. The first two texts begin alike. */
static void write_texts(struct bench *bench, infer_type cache_type)
{
    infer_device *cpu = open_device(INFER_BACKEND_CPU);
    infer_model *model = load(cpu, -1);
    infer_model_info info = INFER_MODEL_INFO_INIT;
    ASSERT_OK(infer_model_get_info(model, &info));
    bench->vocabulary = info.vocabulary;
    infer_sequence *sequence;
    infer_sequence_options options = {sizeof options, LONGEST, LONGEST, &one_thread, .cache_type = cache_type};
    ASSERT_OK(infer_sequence_create(model, &options, &sequence));
    struct rng rng = {1};
    for (uint32_t i = 0; i < SEQUENCES; i++) {
        struct text *text = &bench->texts[i];
        text->length = (uint32_t[]){LONGEST, 50, 35, 9}[i];
        for (uint32_t t = 0; t < text->length; t++)
            text->tokens[t] = (infer_token)rng_below(&rng, info.vocabulary);
        for (uint32_t page = 0; page < OWN_PAGES; page++)
            text->pages[page] = PAGES - 1 - page * SEQUENCES - i;
        if (i == 1)
            memcpy(text->tokens, bench->texts[0].tokens, PAGE_TOKENS * sizeof *text->tokens);
        ASSERT_OK(infer_sequence_truncate(sequence, 0));
        const float *logits = eval(sequence, text->tokens, text->length, INFER_LOGITS_ALL);
        text->expected = test_alloc(text->length * bench->vocabulary, sizeof *logits);
        memcpy(text->expected, logits, text->length * bench->vocabulary * sizeof *logits);
    }
    infer_sequence_free(sequence);
    infer_model_free(model);
    close_device(cpu);
}

static struct bench *open_bench(infer_backend backend, int32_t gpu_layers, infer_type cache_type)
{
    struct bench *bench = test_alloc(1, sizeof *bench);
    write_texts(bench, cache_type);
    /* A value near the middle of two steps of q8_0 may round either way. */
    bench->tolerance = cache_type == INFER_TYPE_Q8_0 ? 2 * TOLERANCE_F16 : TOLERANCE_F16;
    bench->device = open_device(backend);
    infer_model *model = load(bench->device, gpu_layers);
    struct batcher_options options = {PAGES, TOKENS, SEQUENCES, LONGEST, cache_type, &one_thread};
    ASSERT_OK(batcher_create(model, &options, &bench->batcher));
    infer_model_free(model);
    if (batcher_can_share_pages(bench->batcher)) {
        bench->texts[1].pages[0] = bench->texts[0].pages[0];
        bench->texts[1].done = PAGE_TOKENS;
    }
    return bench;
}

static void close_bench(struct bench *bench)
{
    batcher_free(bench->batcher);
    close_device(bench->device);
    for (int i = 0; i < SEQUENCES; i++)
        free(bench->texts[i].expected);
    free(bench);
}

/* Runs so many tokens of each text, and checks the logits. A negative count wants none. */
static void step(struct bench *bench, const int counts[SEQUENCES])
{
    struct span spans[SEQUENCES];
    const float *expected[SEQUENCES];
    uint32_t count = 0, outputs = 0;
    for (int i = 0; i < SEQUENCES; i++) {
        struct text *text = &bench->texts[i];
        if (!counts[i])
            continue;
        spans[count++] =
            (struct span){text->tokens + text->done, (uint32_t)abs(counts[i]), text->done, text->pages, counts[i] > 0,
                          .slot = SEQUENCES - 1 - i};
        text->done += (uint32_t)abs(counts[i]);
        if (counts[i] > 0)
            expected[outputs++] = text->expected + (text->done - 1) * bench->vocabulary;
    }
    const struct candidates *rows;
    ASSERT_OK(batcher_run(bench->batcher, spans, count, INFER_PHASE_MIXED, &rows));
    float *logits = test_alloc(bench->vocabulary, sizeof *logits);
    for (uint32_t row = 0; row < outputs; row++) {
        ASSERT_OK(batcher_read_logits(bench->batcher, row, logits));
        assert_close("a row", logits, expected[row], bench->vocabulary, bench->vocabulary, bench->tolerance);
        ck_assert_float_eq(logits[rows[row].tokens[0]], rows[row].logits[0]);
    }
    ASSERT_FAILS(batcher_read_logits(bench->batcher, outputs, logits), INFER_ERROR_ARGUMENT, "no row");
    free(logits);
}

static const struct {
    const char *preset;
    infer_type cache_type;
    int32_t gpu_layers;
} models[] = {
    {"tiny-qwen3moe", INFER_TYPE_F16, -1},  {"tiny", INFER_TYPE_Q8_0, -1},       {"tiny", INFER_TYPE_F16, 1},
    {"tiny", INFER_TYPE_F16, -1},           {"tiny-qwen3", INFER_TYPE_Q8_0, -1}, {"tiny-gemma3", INFER_TYPE_F16, -1},
    {"tiny-phi3", INFER_TYPE_F16, -1},      {"tiny-gemma4", INFER_TYPE_F16, -1}, {"tiny-gpt-oss", INFER_TYPE_Q8_0, -1},
    {"tiny-deepseek2", INFER_TYPE_F16, -1}, {"tiny-qwen35", INFER_TYPE_F16, -1},
};

/* The runs keep to a few sizes, since a software driver compiles kernels for each. */
static void check_schedule(infer_backend backend, int model)
{
    static const int schedule[][SEQUENCES] = {
        {-20, 0, -11, -1}, {12, 5, 14, 1}, {27, 1, -1, 1}, {1, 1, 1, 1}, {1, 0, 1, 1}, {0, 1, 0, 0}, {30, -2, 0, 0},
    };
    make_model(models[model].preset);
    struct bench *bench = open_bench(backend, models[model].gpu_layers, models[model].cache_type);
    for (size_t i = 0; i < COUNT_OF(schedule); i++)
        step(bench, schedule[i]);
    close_bench(bench);
}

START_TEST(company_does_not_matter)
{
    check_schedule(INFER_BACKEND_CPU, _i);
}

START_TEST(company_does_not_matter_on_vulkan)
{
    check_schedule(INFER_BACKEND_VULKAN, _i);
}

static uint64_t plans_built(const struct bench *bench)
{
    infer_context_info info = INFER_CONTEXT_INFO_INIT;
    ASSERT_OK(infer_context_get_info(batcher_context(bench->batcher), &info));
    return info.plans_built;
}

/* Odd rounds have a sliding window. */
START_TEST(no_schedule_builds_a_plan_after_preparing)
{
    make_model("micro");
    if (_i % 2)
        set_model_key("llama.attention.sliding_window", 21, NULL);
    struct bench *bench = open_bench(INFER_BACKEND_CPU, -1, INFER_TYPE_F16);
    ASSERT_OK(batcher_prepare(bench->batcher));
    ck_assert_uint_eq(plans_built(bench), 3 + 5 + 6);
    step(bench, (int[SEQUENCES]){PAGE_TOKENS});
    struct rng rng = {(uint64_t)_i};
    while (bench->texts[0].done < LONGEST) {
        int counts[SEQUENCES];
        uint32_t total = 0;
        for (int i = 0; i < SEQUENCES; i++) {
            uint32_t wish = (uint32_t)rng_below(&rng, rng_below(&rng, 3) ? 2 : TOKENS / SEQUENCES + 1);
            uint32_t count = MIN(wish, bench->texts[i].length - bench->texts[i].done);
            counts[i] = rng_below(&rng, 4) ? (int)count : -(int)count;
            total += count;
        }
        if (total)
            step(bench, counts);
    }
    ck_assert_uint_eq(plans_built(bench), 3 + 5 + 6);
    close_bench(bench);
}

/* Two runs have the same sizes, and differ only in whose tokens they hold. The model has one layer, two heads of 16
 * elements and one KV head. */
START_TEST(attention_costs_the_positions_attended)
{
    make_model("micro");
    if (_i)
        set_model_key("llama.attention.sliding_window", 4, NULL);
    struct bench *bench = open_bench(INFER_BACKEND_CPU, -1, INFER_TYPE_F16);
    step(bench, (int[SEQUENCES]){6, 0, 1, 1});
    step(bench, (int[SEQUENCES]){1, 0, 3, 4});
    uint64_t pairs = _i ? (18 + 1 + 1) + (4 + 9 + 13) : (21 + 1 + 1) + (7 + 9 + 14);
    uint64_t positions = _i ? (6 + 1 + 1) + (4 + 4 + 5) : (6 + 1 + 1) + (7 + 4 + 5);
    infer_stats_row row = INFER_STATS_ROW_INIT;
    size_t index = 0;
    do
        ASSERT_OK(
            infer_stats_get_row(batcher_context(bench->batcher), INFER_PHASE_MIXED, INFER_STATS_BY_OP, index++, &row));
    while (strcmp(row.name, "FLASH_ATTN_EXT") != 0);
    ck_assert_uint_eq(row.flops, pairs * 2 * (16 + 16) * 2);
    ck_assert_uint_eq(row.bytes, positions * (16 + 16) * sizeof(uint16_t) + sizeof(float) * 16 * 2 * (16 + 16));
    ck_assert(!row.flops_bound);
    close_bench(bench);
}

START_TEST(refuses_spans_that_would_leave_the_cache)
{
    make_model("micro");
    struct bench *bench = open_bench(INFER_BACKEND_CPU, -1, INFER_TYPE_F16);
    const struct text *text = &bench->texts[0];
    const struct span good = {text->tokens, 20, 0, text->pages, true, .slot = 0};
    struct span spans[] = {good, good};
    const struct candidates *rows;
    ASSERT_FAILS(batcher_run(bench->batcher, spans, 2, 0, &rows), INFER_ERROR_LIMIT, "40 tokens");
    ASSERT_FAILS(batcher_run(bench->batcher, spans, 0, 0, &rows), INFER_ERROR_LIMIT, "0 spans");
    spans[0].position = LONGEST - 19;
    ASSERT_FAILS(batcher_run(bench->batcher, spans, 1, 0, &rows), INFER_ERROR_LIMIT, "a context of 96");
    spans[1].pages = (uint32_t[]){PAGES};
    ASSERT_FAILS(batcher_run(bench->batcher, spans + 1, 1, 0, &rows), INFER_ERROR_ARGUMENT, "no page 12");
    step(bench, (int[SEQUENCES]){20});
    close_bench(bench);
}

/* The window is 16 and a batch 8, so that a ring has 32 rows. One of the model's two layers slides. */
static void check_rings(infer_backend backend)
{
    enum { BATCH = 8, RING = 32, ROW_BYTES = 2 * 2 * 128 * 2 };
    make_model("tiny-gemma3");
    struct bench bench = {0};
    write_texts(&bench, INFER_TYPE_F16);
    const struct text *text = &bench.texts[0];
    bench.device = open_device(backend);
    infer_model *model = load(bench.device, -1);
    infer_sequence *sequence;
    infer_sequence_options options = {sizeof options, LONGEST, BATCH, &one_thread, .cache_type = INFER_TYPE_F16};
    ASSERT_OK(infer_sequence_create(model, &options, &sequence));
    infer_sequence_info info = INFER_SEQUENCE_INFO_INIT;
    ASSERT_OK(infer_sequence_get_info(sequence, &info));
    ck_assert_uint_eq(info.cache_bytes, (uint64_t)ROW_BYTES * (LONGEST + RING));

    /* Once 88 tokens have run, the ring begins at 56, which is the first that a token at 71 sees. */
    static const struct {
        uint32_t from, to;
        bool refused;
    } steps[] = {{0, 88, false},  {70, 0, true},  {71, 72, false}, {70, 0, true},
                 {72, 96, false}, {0, 24, false}, {1, 2, false}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        uint32_t from = steps[i].from, to = steps[i].to;
        if (steps[i].refused) {
            ASSERT_FAILS(infer_sequence_truncate(sequence, from), INFER_ERROR_UNSUPPORTED, "tokens before 56");
            continue;
        }
        ASSERT_OK(infer_sequence_truncate(sequence, from));
        const float *logits = eval(sequence, text->tokens + from, to - from, INFER_LOGITS_LAST);
        assert_close("a row", logits, text->expected + (to - 1) * bench.vocabulary, bench.vocabulary, bench.vocabulary,
                     TOLERANCE_F16);
    }
    infer_sequence_free(sequence);
    infer_model_free(model);
    close_device(bench.device);
    for (int i = 0; i < SEQUENCES; i++)
        free(bench.texts[i].expected);
}

START_TEST(a_ring_is_right_or_refuses)
{
    check_rings(_i ? INFER_BACKEND_VULKAN : INFER_BACKEND_CPU);
}

START_TEST(q8_0_is_close_and_takes_about_half)
{
    make_model("tiny");
    struct bench exact = {0}, small = {0};
    write_texts(&exact, INFER_TYPE_F16);
    write_texts(&small, INFER_TYPE_Q8_0);
    size_t count = LONGEST * exact.vocabulary;
    assert_close("q8_0", small.texts[0].expected, exact.texts[0].expected, count, exact.vocabulary, 0.02);
    ck_assert(memcmp(small.texts[0].expected, exact.texts[0].expected, count * sizeof(float)) != 0);
    for (int i = 0; i < SEQUENCES; i++) {
        free(exact.texts[i].expected);
        free(small.texts[i].expected);
    }
    infer_device *cpu = open_device(INFER_BACKEND_CPU);
    infer_model *model = load(cpu, -1);
    ck_assert_uint_eq(cache_token_bytes(model, INFER_TYPE_Q8_0) * 64, cache_token_bytes(model, INFER_TYPE_F16) * 34);
    infer_model_free(model);
    close_device(cpu);
}

START_TEST(refuses_a_type_that_the_cache_cannot_have)
{
    make_model("micro");
    infer_device *cpu = open_device(INFER_BACKEND_CPU);
    infer_model *model = load(cpu, -1);
    infer_sequence *sequence;
    infer_sequence_options options = {.size = sizeof options, .cache_type = INFER_TYPE_Q8_0};
    ASSERT_FAILS(infer_sequence_create(model, &options, &sequence), INFER_ERROR_UNSUPPORTED, "keys have 16");
    options.cache_type = INFER_TYPE_Q4_0;
    ASSERT_FAILS(infer_sequence_create(model, &options, &sequence), INFER_ERROR_UNSUPPORTED, "type is q4_0");
    infer_model_free(model);
    close_device(cpu);
}

void add_batch_cases(Suite *suite)
{
    TCase *cpu = add_folder_case(suite, "cpu.batches");
    tcase_add_loop_test(cpu, company_does_not_matter, 0, COUNT(models));
    tcase_add_loop_test(cpu, no_schedule_builds_a_plan_after_preparing, 0, 4);
    tcase_add_loop_test(cpu, attention_costs_the_positions_attended, 0, 2);
    tcase_add_test(cpu, refuses_spans_that_would_leave_the_cache);
    tcase_add_test(cpu, a_ring_is_right_or_refuses);
    tcase_add_test(cpu, q8_0_is_close_and_takes_about_half);
    tcase_add_test(cpu, refuses_a_type_that_the_cache_cannot_have);
    if (vulkan_or_skip("vulkan.batches")) {
        TCase *vulkan = add_folder_case(suite, "vulkan.batches");
        add_sample(vulkan, "company_does_not_matter", company_does_not_matter_on_vulkan, COUNT(models), 1);
        tcase_add_loop_test(vulkan, a_ring_is_right_or_refuses, 1, 2);
    }
}
