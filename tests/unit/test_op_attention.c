/* FLASH_ATTN_EXT. */
#include "base/util.h"
#include "tests/support/rig.h"

#include <math.h>

enum masking { NO_MASK, MASK_F32, MASK_F16 };

struct attention_case {
    int64_t size, kv_heads, group;
    int64_t queries, positions; /* capacities */
    struct {
        uint32_t tokens, kv;
    } runs[4];          /* of one plan, up to the first that is empty */
    int64_t value_size; /* 0 for `size` */
    int32_t window;
    enum masking masking;
    float scale;
    bool causal;
    bool unaligned;
    bool quantised;
    bool sinks;
};

static void attention_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    const struct attention_case *c = params;
    int64_t head = at[1];
    int64_t query = at[2];
    int64_t last = in[1].ne[1] - in[0].ne[1] + query;
    const float *q = operand_row(&in[0], query, head, 0);
    double total = c->sinks ? exp((double)in[3].values[head]) : 0;
    for (int64_t position = 0; position < in[1].ne[1]; position++) {
        if ((c->causal && position > last) || (c->window && position <= last - c->window))
            continue;
        const float *k = operand_row(&in[1], position, head / c->group, 0);
        const float *v = operand_row(&in[2], position, head / c->group, 0);
        double score = 0;
        for (int64_t i = 0; i < c->size; i++)
            score += (double)q[i] * k[i];
        score *= c->scale != 0 ? c->scale : 1 / sqrt((double)c->size);
        double weight = exp(score + (c->masking ? operand_row(&in[3], query, 0, 0)[position] : 0));
        for (int64_t i = 0; i < in[2].ne[0]; i++)
            row[i] += weight * v[i];
        total += weight;
    }
    for (int64_t i = 0; total > 0 && i < in[2].ne[0]; i++)
        row[i] /= total;
}

/* The second query sees nothing, the third nothing early on, and the others two positions in three. */
static infer_tensor *make_mask(struct rig *rig, const struct attention_case *c)
{
    if (!c->masking)
        return NULL;
    struct operand *mask = rig_input(rig, c->masking == MASK_F16 ? INFER_TYPE_F16 : INFER_TYPE_F32,
                                     DIMS(KV(c->positions), TOKENS(c->queries)), c->unaligned ? PADDED : PACKED);
    for (int64_t i = 0; i < mask->count; i++) {
        int64_t query = i / c->positions;
        if (query == 1 || (query == 2 && i % c->positions < 140) || rng_below(&rig->rng, 3) == 0)
            mask->values[i] = -INFINITY;
    }
    return mask->tensor;
}

static void check_attention(const struct attention_case *c)
{
    /* A model keeps each position's heads together, and permutes. */
    enum arrangement arrangement = c->unaligned ? PADDED : SWAPPED;
    infer_type type = c->quantised ? INFER_TYPE_Q8_0 : INFER_TYPE_F16;
    int64_t value_size = c->value_size ? c->value_size : c->size;
    struct rig *rig = rig_create();
    struct operand *q =
        rig_input(rig, INFER_TYPE_F32, DIMS(c->size, TOKENS(c->queries), c->kv_heads * c->group), arrangement);
    struct operand *k = rig_buffer(rig, type, DIMS(c->size, KV(c->positions), c->kv_heads), arrangement);
    struct operand *v = rig_buffer(rig, type, DIMS(value_size, KV(c->positions), c->kv_heads),
                                   c->value_size && !c->unaligned ? PACKED : arrangement);
    operand_scale(q, 6); /* so that a few positions stand out, and a wrong score shows */
    infer_attention_options options = {sizeof options, c->scale, c->causal, c->window, NULL};
    if (c->sinks) {
        struct operand *sinks = rig_buffer(rig, INFER_TYPE_F32, DIMS(c->kv_heads * c->group), PACKED);
        operand_scale(sinks, 6);
        options.sinks = sinks->tensor;
    }
    infer_tensor *result = infer_flash_attn(q->tensor, k->tensor, v->tensor, make_mask(rig, c), &options);
    for (size_t i = 0; i < COUNT_OF(c->runs) && c->runs[i].tokens; i++) {
        rig->tokens = c->runs[i].tokens;
        rig->kv = c->runs[i].kv;
        rig_expect(rig, result, attention_reference, c,
                   test_backend() == INFER_BACKEND_VULKAN ? TOLERANCE_F16 : TOLERANCE_F32);
    }
    rig_free(rig);
}

static const struct attention_case decode_cases[] = {
    {128, 2, 4, 1, 4352, {{1, 4100}, {1, 1}, {1, 257}, {1, 1024}}, .causal = true},
    {64, 3, 3, 1, 512, {{1, 512}, {1, 33}, {1, 2}}, .causal = true, .sinks = true},
    {96, 4, 1, 1, 2304, {{1, 2100}, {1, 100}}, .causal = true, .window = 2047},
    {64, 2, 7, 1, 1024, {{1, 777}, {1, 64}}, .causal = true, .window = 50, .sinks = true},
    {128, 1, 8, 1, 256, {{1, 255}, {1, 31}}, .causal = false},
    {128, 1, 16, 1, 1024, {{1, 1000}, {1, 17}}, .masking = MASK_F16},
    {256, 1, 4, 1, 512, {{1, 300}, {1, 5}}, .causal = true},
    {40, 2, 3, 1, 100, {{1, 99}, {1, 7}}, .masking = MASK_F32, .unaligned = true},
    {128, 2, 4, 4, 4352, {{3, 4100}, {2, 2}, {4, 129}}, .causal = true},
    {64, 1, 7, 8, 512, {{5, 400}, {8, 8}}, .causal = true, .masking = MASK_F16},
};

START_TEST(flash_attn_decode)
{
    check_attention(&decode_cases[_i]);
}

static const struct attention_case prefill_cases[] = {
    {128, 1, 4, 256, 512, {{200, 200}, {130, 333}, {1, 1}}, .causal = true},
    {64, 2, 3, 64, 256, {{64, 64}, {33, 256}, {9, 70}}, .causal = true, .sinks = true},
    {96, 2, 1, 256, 512, {{200, 450}, {40, 40}}, .causal = true, .window = 70},
    {64, 1, 7, 32, 256, {{17, 201}}, .causal = false},
    {128, 1, 8, 16, 4352, {{9, 4100}, {16, 16}}, .causal = true, .sinks = true},
    {64, 1, 16, 32, 256, {{20, 190}}, .masking = MASK_F16},
    {256, 1, 3, 64, 128, {{35, 100}}, .causal = true},
    {40, 2, 4, 64, 256, {{37, 222}}, .causal = true, .masking = MASK_F32},
    {128, 2, 1, 64, 300, {{50, 300}}, .causal = true, .window = 1},
};

START_TEST(flash_attn_prefill)
{
    check_attention(&prefill_cases[_i]);
}

static const struct attention_case unusual_cases[] = {
    {1, 1, 1, 1, 1, {{1, 1}}, .causal = true},
    {33, 2, 3, 20, 170, {{19, 163}, {1, 5}}, .masking = MASK_F16, .unaligned = true},
    {64, 2, 2, 40, 100, {{35, 90}}, .causal = true, .unaligned = true},
    {192, 1, 2, 16, 100, {{11, 75}}, .causal = true, .value_size = 128},
    {64, 2, 4, 1, 100, {{1, 75}}, .causal = true, .value_size = 81},
    {64, 1, 2, 32, 64, {{30, 7}}, .causal = true},                  /* the first queries see nothing */
    {64, 1, 40, 2, 64, {{2, 50}}, .causal = true, .scale = -0.05F}, /* a group larger than any tile */
    {64, 2, 2, 32, 256, {{30, 200}, {1, 77}}, .causal = true, .value_size = 32, .quantised = true},
};

START_TEST(flash_attn_unusual)
{
    check_attention(&unusual_cases[_i]);
}

static const struct attention_case wide_cases[] = {
    {256, 2, 2, 256, 512, {{200, 200}, {70, 333}}, .causal = true, .window = 100},
    {256, 2, 8, 1, 1024, {{1, 1000}, {1, 3}}, .causal = true, .quantised = true},
    {512, 2, 8, 1, 512, {{1, 500}, {1, 1}}, .causal = true},
    {576, 1, 20, 1, 512, {{1, 300}, {1, 17}}, .causal = true, .value_size = 512},
    {512, 1, 4, 64, 256, {{50, 190}}, .causal = true, .quantised = true, .sinks = true},
    {576, 1, 5, 32, 256, {{21, 100}}, .causal = true, .value_size = 512},
    {576, 1, 2, 4, 128, {{3, 70}}, .masking = MASK_F16, .unaligned = true},
};

START_TEST(flash_attn_wide)
{
    check_attention(&wide_cases[_i]);
}

/* Scores near 200, whose exponentials overflow F32 unless the largest is taken off first. */
START_TEST(flash_attn_large_scores)
{
    const struct attention_case c = {.size = 64, .kv_heads = 1, .group = 2, .causal = true, .scale = 0.125F};
    struct rig *rig = rig_create();
    struct operand *q = rig_input(rig, INFER_TYPE_F32, DIMS(64, _i ? 40 : 1, 2), PACKED);
    struct operand *k = rig_buffer(rig, INFER_TYPE_F16, DIMS(64, 300), PACKED);
    struct operand *v = rig_buffer(rig, INFER_TYPE_F16, DIMS(64, 300), PACKED);
    for (int64_t i = 0; i < q->count; i++)
        q->values[i] = i % 64 ? half_value(half_bits(4 * q->values[i])) : 40;
    for (int64_t i = 0; i < k->count; i += 64)
        k->values[i] = 40;
    infer_attention_options options = {sizeof options, c.scale, c.causal, 0, NULL};
    rig_expect(rig, infer_flash_attn(q->tensor, k->tensor, v->tensor, NULL, &options), attention_reference, &c,
               TOLERANCE_F16);
    rig_free(rig);
}

/* Each kind of workgroup that the fragment kernel has: of eight rows, of two to a lane, and of four. */
static const struct attention_case fragment_cases[] = {
    {64, 2, 3, 2, 256, {{2, 150}, {1, 1}}, .causal = true, .window = 120, .value_size = 32, .sinks = true},
    {32, 2, 3, 64, 128, {{33, 100}, {30, 7}}, .causal = true, .sinks = true},
    {32, 1, 4, 256, 8448, {{20, 70}}, .causal = true, .window = 50},
};

START_TEST(flash_attn_shapes)
{
    check_attention(&fragment_cases[_i]);
}

Suite *test_suite(void)
{
    Suite *suite = suite_in_one_process("attention op");
    add_on_each_backend(suite, "flash_attn_decode", flash_attn_decode, COUNT_OF(decode_cases));
    add_on_each_backend(suite, "flash_attn_prefill", flash_attn_prefill, COUNT_OF(prefill_cases));
    add_on_each_backend(suite, "flash_attn_unusual", flash_attn_unusual, COUNT_OF(unusual_cases));
    add_sample_on_each_backend(suite, "flash_attn_wide", flash_attn_wide, COUNT_OF(wide_cases), 1);
    add_on_each_backend(suite, "flash_attn_large_scores", flash_attn_large_scores, 2);
    add_on_fragments(suite, "flash_attn_shapes", flash_attn_shapes, COUNT_OF(fragment_cases), COUNT_OF(fragment_cases));
    return suite;
}
