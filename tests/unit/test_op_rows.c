/* RMS_NORM, SOFT_MAX, SUM_ROWS, TOP_K and ROPE. */
#include "base/util.h"
#include "tests/support/rig.h"

#include <math.h>

static const struct row_case {
    struct dims dims;
    enum arrangement arrangement;
    uint32_t tokens, kv;
} row_cases[] = {
    {{{1, 3}}, PACKED, 0, 0},
    {{{7, 3, 2, 2}}, PADDED, 0, 0},
    {{{128, 5, TOKENS(8)}}, SWAPPED, 3, 0},
    {{{576, TOKENS(64)}}, SLICED, 37, 0},
    {{{4096, TOKENS(2)}}, PACKED, 1, 0},
    {{{20011, 2}}, PACKED, 0, 0},
    {{{KV(300), TOKENS(8), 3}}, PACKED, 5, 131},
    {{{4, 66001}}, PACKED, 0, 0}, /* more rows than one dimension of a dispatch may have */
};

static struct rig *row_rig(const struct row_case *c, float size)
{
    struct rig *rig = rig_create();
    operand_scale(rig_input(rig, INFER_TYPE_F32, c->dims, c->arrangement), size);
    rig->tokens = c->tokens;
    rig->kv = c->kv;
    return rig;
}

static void rms_norm_reference(const struct operand *in, const int64_t at[4], double *row, const void *epsilon)
{
    const float *x = operand_row(in, at[1], at[2], at[3]);
    double mean = 0;
    for (int64_t i = 0; i < in->ne[0]; i++)
        mean += (double)x[i] * x[i] / (double)in->ne[0];
    for (int64_t i = 0; i < in->ne[0]; i++)
        row[i] = x[i] / sqrt(mean + *(const float *)epsilon);
}

START_TEST(rms_norm)
{
    const float epsilon = 1e-5F;
    const float sizes[] = {3000, 0.003F}; /* squares past f16's range; and small enough for epsilon to matter */
    for (size_t i = 0; i < COUNT_OF(row_cases); i++) {
        struct rig *rig = row_rig(&row_cases[i], sizes[_i]);
        rig_expect(rig, infer_rms_norm(rig->operands[0].tensor, epsilon), rms_norm_reference, &epsilon, TOLERANCE_F32);
        rig_free(rig);
    }
}

static void sum_rows_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    (void)params;
    for (int64_t i = 0; i < in->ne[0]; i++)
        *row += operand_row(in, at[1], at[2], at[3])[i];
}

START_TEST(sum_rows)
{
    for (size_t i = 0; i < COUNT_OF(row_cases); i++) {
        struct rig *rig = row_rig(&row_cases[i], 1);
        rig_expect(rig, infer_sum_rows(rig->operands[0].tensor), sum_rows_reference, NULL, TOLERANCE_F32);
        rig_free(rig);
    }
}

static void soft_max_reference(const struct operand *in, const int64_t at[4], double *row, const void *scale)
{
    const float *x = operand_row(in, at[1], at[2], at[3]);
    const float *mask = in[1].tensor ? operand_row(&in[1], at[1], at[2], at[3]) : NULL;
    double sum = 0;
    for (int64_t i = 0; i < in->ne[0]; i++) {
        row[i] = exp((double)x[i] * *(const float *)scale + (mask ? mask[i] : 0));
        sum += row[i];
    }
    for (int64_t i = 0; sum > 0 && i < in->ne[0]; i++)
        row[i] /= sum;
}

START_TEST(soft_max)
{
    const float scales[] = {0.5F, -30}; /* the second overflows unless the largest is taken off first */
    for (size_t i = 0; i < COUNT_OF(row_cases); i++) {
        struct rig *rig = row_rig(&row_cases[i], 4);
        rig_expect(rig, infer_soft_max(rig->operands[0].tensor, NULL, scales[_i]), soft_max_reference, &scales[_i],
                   TOLERANCE_F32);
        rig_free(rig);
    }
}

START_TEST(soft_max_masked)
{
    const float scale = 0.7F;
    for (size_t i = 0; i < COUNT_OF(row_cases); i++) {
        struct rig *rig = row_rig(&row_cases[i], 4);
        struct dims dims = DIMS(row_cases[i].dims.of[0], row_cases[i].dims.of[1]);
        struct operand *mask = rig_input(rig, _i ? INFER_TYPE_F16 : INFER_TYPE_F32, dims, i % 2 ? PADDED : PACKED);
        for (int64_t e = 0; e < mask->count; e++)
            if (e / mask->ne[0] == 1 || e % 3 == 1) /* all of the second row, and a third of the others */
                mask->values[e] = -INFINITY;
        rig_expect(rig, infer_soft_max(rig->operands[0].tensor, mask->tensor, scale), soft_max_reference, &scale,
                   TOLERANCE_F32);
        rig_free(rig);
    }
}

static void top_k_reference(const struct operand *in, const int64_t at[4], double *row, const void *k)
{
    const float *x = operand_row(in, at[1], at[2], at[3]);
    for (int64_t i = 0; i < in->ne[0]; i++) {
        int32_t ahead = 0;
        for (int64_t j = 0; j < in->ne[0]; j++)
            ahead += x[j] > x[i] || (x[j] == x[i] && j < i);
        if (ahead < *(const int32_t *)k)
            row[ahead] = (double)i;
    }
}

START_TEST(top_k)
{
    static const struct {
        struct row_case rows;
        int32_t k;
    } cases[] = {
        {{{{1, 2}}, PACKED, 0, 0}, 1},           {{{{8, TOKENS(64)}}, PACKED, 37, 0}, 2},
        {{{{128, TOKENS(8)}}, SLICED, 5, 0}, 8}, {{{{60, 3, 2, 2}}, PADDED, 0, 0}, 60},
        {{{{257, 2, 3}}, SWAPPED, 0, 0}, 64},    {{{{3001, 2}}, PACKED, 0, 0}, 40},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig *rig = row_rig(&cases[i].rows, 4);
        struct operand *x = &rig->operands[0];
        for (int64_t e = 0; _i && e < x->count; e++) /* many ties, some of them at minus infinity */
            x->values[e] = x->values[e] < -2 ? -INFINITY : floorf(x->values[e]);
        rig_expect(rig, infer_top_k(x->tensor, cases[i].k), top_k_reference, &cases[i].k, TOLERANCE_EXACT);
        rig_free(rig);
    }
}

static void rope_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    const infer_rope_options *options = params;
    const float *x = operand_row(in, at[1], at[2], 0);
    int64_t dims = options->dims ? options->dims : in->ne[0];
    for (int64_t i = dims; i < in->ne[0]; i++)
        row[i] = x[i];
    for (int64_t pair = 0; pair < dims / 2; pair++) {
        double angle = (double)in[1].values[at[2]] * options->position_scale *
                       pow(options->base, -2.0 * (double)pair / (double)dims) / (in[2].tensor ? in[2].values[pair] : 1);
        int64_t a = options->pairing == INFER_ROPE_ADJACENT ? 2 * pair : pair;
        int64_t b = options->pairing == INFER_ROPE_ADJACENT ? 2 * pair + 1 : pair + dims / 2;
        row[a] = options->magnitude * (x[a] * cos(angle) - x[b] * sin(angle));
        row[b] = options->magnitude * (x[a] * sin(angle) + x[b] * cos(angle));
    }
}

static const struct rope_case {
    struct row_case rows;
    int32_t dims;
    float base, position_scale, magnitude;
    bool divisors;
    int64_t last_position;
} rope_cases[] = {
    {{{{2, 1, 1}}, PACKED, 0, 0}, 0, 10000, 1, 1, false, 5},
    {{{{64, 9, TOKENS(64)}}, PACKED, 37, 0}, 0, 10000, 1, 1, false, 200},
    {{{{128, 8, TOKENS(1)}}, SLICED, 1, 0}, 0, 500000, 1, 1, true, 200},
    {{{{96, 3, TOKENS(8)}}, PADDED, 5, 0}, 0, 10000, 0.25F, 1.19F, true, 800},
    {{{{80, 5, 7}}, SWAPPED, 0, 0}, 30, 10000, 1, 1.19F, false, 200},
    {{{{600, 2, 3}}, PACKED, 0, 0}, 0, 1000000, 1, 1, false, 200},
    {{{{128, 4, TOKENS(16)}}, PACKED, 13, 0}, 0, 500000, 1, 1, true, 32000},
};

START_TEST(rope)
{
    for (const struct rope_case *c = rope_cases; c < rope_cases + COUNT_OF(rope_cases); c++) {
        struct rig *rig = row_rig(&c->rows, 1);
        struct operand *positions = rig_input(rig, INFER_TYPE_I32, DIMS(c->rows.dims.of[2]), PACKED);
        for (int64_t i = 0; i < positions->count; i++)
            positions->values[i] = (float)(c->last_position - rng_below(&rig->rng, c->last_position));
        int64_t pairs = (c->dims ? c->dims : c->rows.dims.of[0]) / 2;
        struct operand *divisors = c->divisors ? rig_buffer(rig, INFER_TYPE_F32, DIMS(pairs), PACKED) : NULL;
        for (int64_t i = 0; divisors && i < pairs; i++)
            divisors->values[i] = 4.5F + 3.5F * divisors->values[i];

        infer_rope_options options = {sizeof options, (infer_rope_pairing)_i, c->dims,
                                      c->base,        c->position_scale,      c->magnitude};
        infer_tensor *result =
            infer_rope(rig->operands[0].tensor, positions->tensor, divisors ? divisors->tensor : NULL, &options);
        /* An angle in F32 is only so exact, and a GPU has nothing wider. */
        bool coarse = test_backend() == INFER_BACKEND_VULKAN && c->last_position > 1000;
        rig_expect(rig, result, rope_reference, &options, coarse ? TOLERANCE_F16 : TOLERANCE_F32);
        rig_free(rig);
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_in_one_process("row ops");
    add_on_each_backend(suite, "rms_norm", rms_norm, 2);
    add_on_each_backend(suite, "sum_rows", sum_rows, 1);
    add_on_each_backend(suite, "soft_max", soft_max, 2);
    add_on_each_backend(suite, "soft_max_masked", soft_max_masked, 2);
    add_on_each_backend(suite, "top_k", top_k, 2);
    add_on_each_backend(suite, "rope", rope, 2);
    return suite;
}
