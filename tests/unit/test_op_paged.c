/* Attention through a page table. */
#include "base/util.h"
#include "model/page_table.h"
#include "tests/support/rig.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_SPANS = 12, MAX_PAGES = 256, RUNS = 3 };

struct paged_case {
    int64_t size, kv_heads, group;
    uint32_t tokens, longest; /* capacities */
    struct {
        uint32_t position, count;
    } runs[RUNS][MAX_SPANS]; /* of one plan, up to the first that is empty */
    int32_t window;
    int32_t latent; /* the values are so many of the keys' elements; 0 where they have their own cache */
    bool sinks;
    bool quantised;
    bool lone;      /* the plan has no room for chunks */
    bool projected; /* a matmul takes the result, which on fragments is then written as packed halves */
};

struct paged_run {
    const struct paged_case *c;
    struct span spans[MAX_SPANS];
    uint32_t count;
    uint32_t pages[MAX_PAGES];
};

static int64_t row_in(const struct span *span, int64_t position)
{
    return (int64_t)span->pages[position / PAGE_TOKENS] * PAGE_TOKENS + position % PAGE_TOKENS;
}

static void paged_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    const struct paged_run *run = params;
    const struct paged_case *c = run->c;
    const struct span *span = run->spans;
    int64_t query = at[2];
    for (; query >= span->count; span++)
        query -= span->count;
    int64_t end = span->position + query + 1;
    const float *q = operand_row(&in[0], at[2], at[1], 0);
    int64_t value_size = c->latent ? c->latent : c->size;
    double total = c->sinks ? exp((double)in[4].values[at[1]]) : 0;
    for (int64_t position = c->window ? MAX(end - c->window, 0) : 0; position < end; position++) {
        const float *k = operand_row(&in[1], row_in(span, position), at[1] / c->group, 0);
        const float *v = operand_row(&in[c->latent ? 1 : 2], row_in(span, position), at[1] / c->group, 0);
        double score = 0;
        for (int64_t i = 0; i < c->size; i++)
            score += (double)q[i] * k[i];
        double weight = exp(score / sqrt((double)c->size));
        for (int64_t i = 0; i < value_size; i++)
            row[i] += weight * v[i];
        total += weight;
    }
    for (int64_t i = 0; i < value_size; i++)
        row[i] /= total;
}

static void projected_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    int64_t size = in[0].ne[0];
    for (int64_t head = 0; head < in[0].ne[2]; head++) {
        double attended[INFER_MAX_HEAD_SIZE] = {0};
        paged_reference(in, (int64_t[4]){0, head, at[1]}, attended, params);
        for (int64_t i = 0; i < in[4].ne[1] * size; i++)
            row[i / size] += attended[i % size] * operand_row(&in[4], i / size, 0, 0)[head * size + i % size];
    }
}

/* Gives the spans shuffled pages. Returns their tokens. */
static uint32_t deal_pages(struct paged_run *run, int index, uint32_t pages, struct rng *rng)
{
    for (uint32_t i = 0; i < pages; i++) {
        int64_t other = rng_below(rng, i + 1);
        run->pages[i] = run->pages[other];
        run->pages[other] = i;
    }
    uint32_t tokens = 0, dealt = 0;
    for (run->count = 0; run->count < MAX_SPANS && run->c->runs[index][run->count].count; run->count++) {
        struct span *span = &run->spans[run->count];
        span->position = run->c->runs[index][run->count].position;
        span->count = run->c->runs[index][run->count].count;
        span->pages = run->pages + dealt;
        dealt += (uint32_t)div_up(span->position + span->count, PAGE_TOKENS);
        tokens += span->count;
    }
    ck_assert_uint_le(dealt, pages);
    return tokens;
}

/* The rows that no span has written may hold anything. */
static void spoil_unused_rows(const struct paged_run *run, struct operand *cache, struct rng *rng)
{
    for (int64_t i = 0; i < cache->count; i++)
        cache->values[i] = NAN;
    for (const struct span *span = run->spans; span < run->spans + run->count; span++)
        for (int64_t position = 0; position < span->position + span->count; position++)
            for (int64_t i = 0; i < run->c->kv_heads * run->c->size; i++)
                operand_row(cache, row_in(span, position), i / run->c->size, 0)[i % run->c->size] =
                    half_value(half_bits(rng_float(rng)));
}

static void check_paged(const struct paged_case *c)
{
    uint32_t pages = c->longest / PAGE_TOKENS + 24;
    struct page_table layout = table_of_pages(c->tokens, MAX_SPANS, (uint32_t)c->kv_heads, c->longest);
    layout.limits.chunks = c->lone ? 0 : layout.limits.chunks;
    infer_type type = c->quantised ? INFER_TYPE_Q8_0 : INFER_TYPE_F16;
    struct rig *rig = rig_create();
    struct operand *q =
        rig_input(rig, INFER_TYPE_F32, DIMS(c->size, TOKENS(c->tokens), c->kv_heads * c->group), SWAPPED);
    struct operand *k = rig_buffer(rig, type, DIMS(c->size, (int64_t)pages * PAGE_TOKENS, c->kv_heads), SWAPPED);
    struct operand *v = rig_buffer(rig, type, DIMS(c->size, (int64_t)pages * PAGE_TOKENS, c->kv_heads), SWAPPED);
    struct operand *table = rig_input(rig, INFER_TYPE_I32, DIMS(layout.words), PACKED);
    operand_scale(q, 6); /* so that a few positions stand out, and a wrong score shows */
    infer_attention_options options = {sizeof options, 0, true, c->window, NULL};
    if (c->sinks) {
        struct operand *sinks = rig_buffer(rig, INFER_TYPE_F32, DIMS(c->kv_heads * c->group), PACKED);
        operand_scale(sinks, 6);
        options.sinks = sinks->tensor;
    }
    infer_tensor *values = v->tensor;
    if (c->latent)
        values =
            infer_view(k->tensor, INFER_SHAPE(c->latent, k->ne[1]), (size_t[3]){infer_tensor_stride(k->tensor, 1)}, 0);
    infer_tensor *result = paged_attention(q->tensor, k->tensor, values, table->tensor, &layout.limits, &options);
    if (c->projected) {
        int64_t width = c->size * c->kv_heads * c->group;
        result = infer_reshape(result, shape_of(DIMS(width, TOKENS(c->tokens))));
        result = infer_mul_mat(rig_buffer(rig, INFER_TYPE_Q4_K, DIMS(width, 16), PACKED)->tensor, result);
    }

    uint32_t *words = test_alloc((size_t)table->count, sizeof *words);
    struct paged_run run = {.c = c};
    for (int i = 0; i < RUNS && c->runs[i][0].count; i++) {
        rig->tokens = deal_pages(&run, i, pages, &rig->rng);
        page_table_write(&layout, run.spans, run.count, words);
        for (int64_t word = 0; word < table->count; word++)
            table->values[word] = (float)words[word];
        if (!c->quantised) {
            spoil_unused_rows(&run, k, &rig->rng);
            spoil_unused_rows(&run, v, &rig->rng);
        }
        rig_expect(rig, result, c->projected ? projected_reference : paged_reference, &run,
                   test_backend() == INFER_BACKEND_VULKAN ? TOLERANCE_F16 : TOLERANCE_F32);
    }
    free(words);
    rig_free(rig);
}

/* clang-format off */
#define DECODES {{{700, 1}, {0, 1}, {31, 1}, {32, 1}}, {{127, 1}}, {{200, 1}, {128, 1}}}
#define MIXED {{{300, 1}, {45, 40}, {0, 1}, {0, 19}, {64, 2}}, {{5, 1}, {9, 1}}, {{250, 64}}}
#define MANY_CHUNKS {{{0, 33}, {1, 33}, {2, 33}, {3, 33}, {4, 33}, {5, 33}, {6, 33}, {7, 2}, {70, 1}}, {{100, 256}}}

static const struct paged_case cases[] = {
    {256, 1, 2, 64, 320, MIXED, .quantised = true},
    {64, 1, 1, 2, 64, {{{62, 2}}, {{3, 1}, {63, 1}}}, .window = 0},
    {128, 2, 4, 4, 704, DECODES, .lone = true},
    {64, 2, 3, 64, 320, MIXED, .window = 70, .sinks = true},
    {128, 2, 4, 256, 384, MANY_CHUNKS, .window = 0},
    {128, 8, 4, 4, 704, DECODES, .lone = true, .quantised = true},
    {128, 1, 8, 256, 384, MANY_CHUNKS, .quantised = true},
    {96, 3, 1, 4, 704, DECODES, .lone = true, .window = 333},
    {96, 1, 7, 64, 320, MIXED, .quantised = true, .window = 1},
    {64, 1, 12, 4, 704, DECODES, .lone = true},
    {256, 1, 2, 64, 320, MIXED, .window = 0},
    {64, 2, 2, 64, 320, MIXED, .quantised = true},
    {36, 2, 3, 64, 320, MIXED, .window = 0},
    {128, 1, 4, 1, 4128, {{{4100, 1}}, {{0, 1}}}, .lone = true},
    {128, 1, 4, 4, 4128, {{{4100, 3}, {40, 1}}}, .window = 0},
    {128, 2, 4, 256, 384, MANY_CHUNKS, .projected = true},
    {576, 1, 20, 64, 320, MIXED, .latent = 512},
    {576, 1, 20, 64, 320, MIXED, .latent = 512, .quantised = true},
    {512, 2, 4, 64, 320, MIXED, .quantised = true},
};

/* Small, since a software driver emulates the fragments slowly. */
static const struct paged_case fragment_cases[] = {
    {32, 2, 3, 32, 160, {{{140, 1}, {45, 20}, {0, 3}}}, .window = 70},
    {64, 1, 4, 32, 160, {{{140, 1}, {45, 20}, {0, 3}}}, .quantised = true, .projected = true},
    {160, 1, 3, 32, 160, {{{40, 1}, {10, 12}}}, .latent = 128, .sinks = true},
    {160, 1, 3, 32, 160, {{{40, 1}, {10, 12}}}, .latent = 128, .quantised = true},
};
/* clang-format on */

START_TEST(paged_attn)
{
    check_paged(&cases[_i]);
}

START_TEST(paged_attn_shapes)
{
    check_paged(&fragment_cases[_i]);
}

START_TEST(counts_what_is_attended)
{
    const struct span spans[] = {{.position = 9, .count = 1}, {.position = 2, .count = 3}};
    struct attended attended = count_attended(spans, COUNT_OF(spans), 4);
    ck_assert_uint_eq(attended.pairs, 10 + 3 + 4 + 5);
    ck_assert_uint_eq(attended.window_pairs, 4 + 3 + 4 + 4);
    ck_assert_uint_eq(attended.window_kv, 4 + 5);
}

Suite *test_suite(void)
{
    Suite *suite = suite_in_one_process("paged attention");
    add_sample_on_each_backend(suite, "paged_attn", paged_attn, COUNT_OF(cases), 2);
    add_on_fragments(suite, "paged_attn_shapes", paged_attn_shapes, COUNT_OF(fragment_cases), COUNT_OF(fragment_cases));
    tcase_add_test(add_case(suite, "cpu"), counts_what_is_attended);
    return suite;
}
