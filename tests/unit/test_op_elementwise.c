/* ADD, MUL, DIV, SCALE, UNARY and GLU. */
#include "base/util.h"
#include "graph/model_ops.h"
#include "tests/support/rig.h"

#include <math.h>

static const struct binary_case {
    struct dims a, b;
    enum arrangement a_arrangement, b_arrangement;
    uint32_t tokens;
} binary_cases[] = {
    {{{1}}, {{1}}, PACKED, PACKED, 0},
    {{{4096, TOKENS(8)}}, {{4096, TOKENS(8)}}, PACKED, PACKED, 5},
    {{{577, TOKENS(64)}}, {{577}}, PACKED, PACKED, 37},
    {{{64, 6, TOKENS(4)}}, {{1, 6, TOKENS(4)}}, PACKED, PACKED, 3},
    {{{35, 6, 4, 3}}, {{7, 3, 2, 1}}, PACKED, PADDED, 0},
    {{{33, 5, 3, 2}}, {{33, 5, 3, 2}}, TRANSPOSED, SWAPPED, 0},
    {{{33, 5, 3, 2}}, {{33, 1, 3, 2}}, PADDED, TRANSPOSED, 0},
    {{{128, 4, 3}}, {{128, 4, 3}}, PADDED, SLICED, 0},
    {{{TOKENS(40), 7}}, {{TOKENS(40)}}, PACKED, PACKED, 19},
    {{{TOKENS(40), 7}}, {{1}}, TRANSPOSED, PACKED, 19},
    {{{3, 70001}}, {{3}}, PACKED, PACKED, 0}, /* more rows than one dimension of a dispatch may have */
    {{{300007}}, {{300007}}, PACKED, PACKED, 0},
};

static void binary_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    char symbol = *(const char *)params;
    const float *a = operand_row(&in[0], at[1], at[2], at[3]);
    const float *b = operand_row(&in[1], at[1], at[2], at[3]);
    for (int64_t i = 0; i < in[0].ne[0]; i++) {
        double other = b[i % in[1].ne[0]];
        row[i] = symbol == '+' ? a[i] + other : symbol == '*' ? a[i] * other : a[i] / other;
    }
}

static void check_binary(infer_tensor *(*build)(infer_tensor *, infer_tensor *), char symbol, bool reversed)
{
    for (const struct binary_case *c = binary_cases; c < binary_cases + COUNT_OF(binary_cases); c++) {
        struct rig *rig = rig_create();
        struct operand *a = rig_input(rig, INFER_TYPE_F32, c->a, c->a_arrangement);
        struct operand *b = rig_input(rig, INFER_TYPE_F32, c->b, c->b_arrangement);
        for (int64_t i = 0; i < b->count; i++)
            b->values[i] += copysignf(0.25F, b->values[i]);
        rig->tokens = c->tokens;
        infer_tensor *result = reversed ? build(b->tensor, a->tensor) : build(a->tensor, b->tensor);
        rig_expect(rig, result, binary_reference, &symbol, TOLERANCE_F32);
        rig_free(rig);
    }
}

START_TEST(add)
{
    check_binary(infer_add, '+', _i);
}

START_TEST(mul)
{
    check_binary(infer_mul, '*', _i);
}

START_TEST(divide)
{
    check_binary(infer_div, '/', false);
}

static const struct unary_case {
    struct dims dims;
    enum arrangement arrangement;
    uint32_t tokens;
    float size;
} unary_cases[] = {
    {{{1}}, PACKED, 0, 1},
    {{{1536, TOKENS(16)}}, PACKED, 11, 4},
    {{{1024, TOKENS(4)}}, SLICED, 3, 0.01F},
    {{{131, 3, 2, 2}}, PADDED, 0, 4},
    {{{17, TOKENS(9), 3}}, TRANSPOSED, 7, 4},
    {{{20, 3, TOKENS(9)}}, SWAPPED, 2, 300}, /* a careless exp() or tanh() overflows */
    {{{2, 70001}}, PACKED, 0, 4},
};

static struct rig *unary_rig(const struct unary_case *c)
{
    struct rig *rig = rig_create();
    operand_scale(rig_input(rig, INFER_TYPE_F32, c->dims, c->arrangement), c->size);
    rig->tokens = c->tokens;
    return rig;
}

static void scale_reference(const struct operand *in, const int64_t at[4], double *row, const void *factor)
{
    for (int64_t i = 0; i < in->ne[0]; i++)
        row[i] = (double)operand_row(in, at[1], at[2], at[3])[i] * *(const float *)factor;
}

START_TEST(scale)
{
    const float factor = -0.37F;
    for (size_t i = 0; i < COUNT_OF(unary_cases); i++) {
        struct rig *rig = unary_rig(&unary_cases[i]);
        rig_expect(rig, infer_scale(rig->operands[0].tensor, factor), scale_reference, &factor, TOLERANCE_F32);
        rig_free(rig);
    }
}

static double activated(infer_activation activation, double x)
{
    const double values[] = {
        [INFER_ACTIVATION_SILU] = x / (1 + exp(-x)),
        [INFER_ACTIVATION_GELU] = x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))),
        [INFER_ACTIVATION_SIGMOID] = 1 / (1 + exp(-x)),
        [INFER_ACTIVATION_TANH] = tanh(x),
        [INFER_ACTIVATION_SWIGLU_OAI] = fmin(x, 7) / (1 + exp(-1.702 * fmin(x, 7))),
    };
    return values[activation];
}

static void unary_reference(const struct operand *in, const int64_t at[4], double *row, const void *activation)
{
    for (int64_t i = 0; i < in->ne[0]; i++)
        row[i] = activated(*(const infer_activation *)activation, operand_row(in, at[1], at[2], at[3])[i]);
}

START_TEST(unary)
{
    infer_activation activation = (infer_activation)_i;
    for (size_t i = 0; i < COUNT_OF(unary_cases); i++) {
        struct rig *rig = unary_rig(&unary_cases[i]);
        rig_expect(rig, infer_unary(rig->operands[0].tensor, activation), unary_reference, &activation, TOLERANCE_F32);
        rig_free(rig);
    }
}

static void glu_reference(const struct operand *in, const int64_t at[4], double *row, const void *activation)
{
    unary_reference(in, at, row, activation);
    for (int64_t i = 0; i < in->ne[0]; i++) {
        double up = operand_row(&in[1], at[1], at[2], at[3])[i];
        row[i] *= *(const infer_activation *)activation == INFER_ACTIVATION_SWIGLU_OAI ? fmin(fmax(up, -7), 7) + 1 : up;
    }
}

START_TEST(glu)
{
    infer_activation activation = (infer_activation)_i;
    for (size_t i = 0; i < COUNT_OF(unary_cases); i++) {
        struct rig *rig = unary_rig(&unary_cases[i]);
        struct operand *up = rig_input(rig, INFER_TYPE_F32, unary_cases[i].dims, i % 3 ? PACKED : TRANSPOSED);
        operand_scale(up, 20); /* past gpt-oss's clamp */
        rig_expect(rig, infer_glu(rig->operands[0].tensor, up->tensor, activation), glu_reference, &activation,
                   TOLERANCE_F32);
        rig_free(rig);
    }
}

static void concat_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    (void)params;
    for (const struct operand *part = in; part < in + 2; part++)
        for (int64_t i = 0; i < part->ne[0]; i++)
            *row++ = operand_row(part, at[1], at[2], at[3])[i];
}

START_TEST(concatenate)
{
    struct rig *rig = rig_create();
    struct operand *a = rig_input(rig, INFER_TYPE_F32, DIMS(_i ? 7 : 64, 3, TOKENS(8)), _i ? TRANSPOSED : SWAPPED);
    struct operand *b = rig_input(rig, INFER_TYPE_F32, DIMS(_i ? 2 : 32, 3, TOKENS(8)), _i ? PADDED : PACKED);
    rig->tokens = 5;
    rig_expect(rig, concat(a->tensor, b->tensor), concat_reference, NULL, TOLERANCE_EXACT);
    rig_free(rig);
}

Suite *test_suite(void)
{
    Suite *suite = suite_in_one_process("elementwise ops");
    add_on_each_backend(suite, "add", add, 2);
    add_on_each_backend(suite, "mul", mul, 2);
    add_on_each_backend(suite, "div", divide, 1);
    add_on_each_backend(suite, "scale", scale, 1);
    add_on_each_backend(suite, "unary", unary, INFER_ACTIVATION_SWIGLU_OAI + 1);
    add_on_each_backend(suite, "glu", glu, INFER_ACTIVATION_SWIGLU_OAI + 1);
    add_on_each_backend(suite, "concat", concatenate, 2);
    return suite;
}
