/* CONT, CPY, GET_ROWS, SET_ROWS, and views read through them. */
#include "base/util.h"
#include "tests/support/rig.h"

static const infer_type plain_types[] = {INFER_TYPE_F32, INFER_TYPE_F16, INFER_TYPE_I32};

static const struct copy_case {
    struct dims dims;
    enum arrangement from, to;
    uint32_t tokens;
} copy_cases[] = {
    {{{1}}, PACKED, PACKED, 0},
    {{{512, TOKENS(16)}}, PACKED, SLICED, 11},
    {{{33, 5, 3, 2}}, PADDED, PACKED, 0},
    {{{33, 5, 3, 2}}, PACKED, PADDED, 0},
    {{{64, 3, TOKENS(8)}}, SWAPPED, SWAPPED, 5},
    {{{37, TOKENS(70), 2}}, TRANSPOSED, PACKED, 67},
    {{{TOKENS(9), 13}}, SLICED, TRANSPOSED, 7},
    {{{3, 66001}}, PADDED, PACKED, 0},
};

/* Vulkan leaves the rounding of a conversion to the driver. */
static double store_tolerance(infer_type from, infer_type to)
{
    return from == INFER_TYPE_F32 && to == INFER_TYPE_F16 ? 1e-3 : TOLERANCE_EXACT;
}

static void take_row(const struct operand *from, int64_t i1, int64_t i2, int64_t i3, double *row)
{
    for (int64_t i = 0; i < from->ne[0]; i++)
        row[i] = operand_row(from, i1, i2, i3)[i];
}

static void copy_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    (void)params;
    take_row(in, at[1], at[2], at[3], row);
}

START_TEST(cont)
{
    for (const struct copy_case *c = copy_cases; c < copy_cases + COUNT_OF(copy_cases); c++) {
        struct rig *rig = rig_create();
        struct operand *x = rig_input(rig, plain_types[_i], c->dims, c->from);
        rig->tokens = c->tokens;
        rig_expect(rig, infer_cont(x->tensor), copy_reference, NULL, TOLERANCE_EXACT);
        rig_free(rig);
    }
}

START_TEST(cpy)
{
    for (const struct copy_case *c = copy_cases; c < copy_cases + COUNT_OF(copy_cases); c++) {
        struct rig *rig = rig_create();
        struct operand *x = rig_input(rig, plain_types[_i / 2], c->dims, c->from);
        struct operand *dst = rig_buffer(rig, plain_types[_i % 2], c->dims, c->to);
        rig->tokens = c->tokens;
        infer_tensor *result = infer_cpy(x->tensor, dst->tensor);
        rig_expect_stored(rig, dst, copy_reference, NULL, store_tolerance(x->type, dst->type));
        rig_expect(rig, infer_cont(result), copy_reference, NULL, store_tolerance(x->type, dst->type));
        rig_free(rig);
    }
}

static void permute_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    const int *to = params;
    int moved = 0;
    while (to[moved] != 0)
        moved++;
    for (int64_t i = 0; i < in->ne[moved]; i++) {
        const int64_t place[] = {i, at[1], at[2], at[3]};
        row[i] = operand_row(in, place[to[1]], place[to[2]], place[to[3]])[place[to[0]]];
    }
}

START_TEST(permute)
{
    for (int code = 0; code < 256; code++) {
        const int to[] = {code & 3, code >> 2 & 3, code >> 4 & 3, code >> 6};
        if ((1 << to[0] | 1 << to[1] | 1 << to[2] | 1 << to[3]) != 15)
            continue;
        struct rig *rig = rig_create();
        infer_tensor *x = rig_input(rig, INFER_TYPE_F32, DIMS(7, 5, TOKENS(4), 2), PACKED)->tensor;
        rig->tokens = 3;
        infer_tensor *view = infer_permute(x, to[0], to[1], to[2], to[3]);
        rig_expect(rig, _i ? view : infer_cont(view), permute_reference, to, TOLERANCE_EXACT);
        rig_free(rig);
    }
}

/* Of x [24, N]: elements 2 to 4 of each of the last three heads of 6. */
static void nested_view_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    (void)params;
    for (int64_t i = 0; i < 3; i++)
        row[i] = 2.0 * operand_row(in, at[2], 0, 0)[(at[1] + 1) * 6 + 2 + i];
}

START_TEST(nested_views)
{
    struct rig *rig = rig_create();
    infer_tensor *x = infer_scale(rig_input(rig, INFER_TYPE_F32, DIMS(24, TOKENS(8)), PACKED)->tensor, 2);
    const size_t strides[] = {6 * sizeof(float), 24 * sizeof(float), 0};
    x = infer_reshape(x, shape_of(DIMS(6, 4, TOKENS(8))));
    x = infer_view(x, shape_of(DIMS(6, 3, TOKENS(8))), strides, strides[0]);
    x = infer_cont(infer_view(x, shape_of(DIMS(3, 3, TOKENS(8))), strides, 2 * sizeof(float)));
    for (rig->tokens = 8; rig->tokens > 0; rig->tokens /= 2)
        rig_expect(rig, x, nested_view_reference, NULL, TOLERANCE_EXACT);
    rig_free(rig);
}

static void get_rows_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    (void)params;
    int64_t id = (int64_t)operand_row(&in[1], at[2], 0, 0)[at[1]];
    if (id >= 0 && id < in->ne[1])
        take_row(in, id, at[2], 0, row);
}

/* Every fifth id is out of range. */
static void spoil_ids(struct operand *ids, int64_t rows)
{
    const float wild[] = {(float)rows, -1, 0x1p30F, -0x1p31F};
    for (int64_t i = 2; i < ids->count; i += 5)
        ids->values[i] = wild[i / 5 % COUNT_OF(wild)];
}

static void check_get_rows(struct rig *rig, struct operand *table, struct dims id_dims, enum arrangement arrangement,
                           int64_t rows)
{
    struct operand *ids = rig_input(rig, INFER_TYPE_I32, id_dims, arrangement);
    for (int64_t i = 0; i < ids->count; i++)
        ids->values[i] = (float)(i ? rng_below(&rig->rng, rows) : rows - 1);
    spoil_ids(ids, rows);
    /* Tight, because nothing is summed: a decoder that is off by one step anywhere must show. */
    rig_expect(rig, infer_get_rows(table->tensor, ids->tensor), get_rows_reference, NULL, 1e-6);
    rig_free(rig);
}

START_TEST(get_rows)
{
    infer_type type = weight_types[_i];
    int64_t block = block_elements(type);
    struct rig *rig = rig_create();
    rig->tokens = 23;
    check_get_rows(rig, rig_buffer(rig, type, DIMS(1024, 50), PACKED), DIMS(TOKENS(32)), PACKED, 50);
    for (enum arrangement arrangement = SLICED; arrangement <= SWAPPED; arrangement++) {
        rig = rig_create();
        struct operand *table = rig_buffer(rig, type, DIMS(block * (block > 1 ? 3 : 77), 9, 3), arrangement);
        check_get_rows(rig, table, DIMS(7, 3), arrangement == PADDED ? TRANSPOSED : PADDED, 9);
    }
}

START_TEST(get_rows_of_activations)
{
    /* The rows that are wanted as outputs: a row past the run's tokens is out of range too. */
    struct rig *rig = rig_create();
    rig->tokens = 11;
    rig->outputs = 4;
    check_get_rows(rig, rig_input(rig, INFER_TYPE_F32, DIMS(576, TOKENS(16)), PACKED), DIMS(OUTPUTS(8)), PACKED, 11);
    /* The weights of the chosen experts. */
    rig = rig_create();
    rig->tokens = 5;
    check_get_rows(rig, rig_input(rig, INFER_TYPE_F32, DIMS(1, 128, TOKENS(8)), PACKED), DIMS(8, TOKENS(8)), PACKED,
                   128);
}

static void set_rows_reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    (void)params;
    take_row(&in[2], at[1], at[2], 0, row);
    for (int64_t i = 0; i < in[1].ne[0]; i++)
        if ((int64_t)in[1].values[i] == at[1])
            take_row(in, i, at[2], 0, row);
}

START_TEST(set_rows)
{
    static const struct {
        struct copy_case x;
        int64_t dst_rows;
    } cases[] = {
        {{{{1024, TOKENS(1)}}, PACKED, PACKED, 1}, 64},   {{{{192, TOKENS(32)}}, SLICED, SLICED, 21}, 64},
        {{{{64, TOKENS(8), 3}}, SWAPPED, PACKED, 5}, 16}, {{{{33, 19, 2}}, PADDED, PADDED, 0}, 32},
        {{{{1, 19, 2}}, PACKED, SWAPPED, 0}, 32},         {{{{40, TOKENS(8)}}, PACKED, PACKED, 8}, KV(64)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct copy_case *c = &cases[i].x;
        struct rig *rig = rig_create();
        struct operand *x = rig_input(rig, INFER_TYPE_F32, c->dims, c->from);
        struct operand *ids = rig_input(rig, INFER_TYPE_I32, DIMS(c->dims.of[1]), i % 2 ? PADDED : PACKED);
        struct operand *dst =
            rig_buffer(rig, plain_types[_i], DIMS(c->dims.of[0], cases[i].dst_rows, c->dims.of[2]), c->to);
        for (int64_t n = 0; n < ids->count; n++)
            ids->values[n] = (float)((7 * n + 3) % dst->ne[1]); /* distinct, as 7 is prime to the rows */
        spoil_ids(ids, dst->ne[1]);
        rig->tokens = c->tokens;
        rig->kv = 30;
        infer_tensor *result = infer_set_rows(dst->tensor, x->tensor, ids->tensor);
        rig_expect_stored(rig, dst, set_rows_reference, NULL, store_tolerance(x->type, dst->type));
        rig_expect(rig, infer_cont(result), set_rows_reference, NULL, store_tolerance(x->type, dst->type));
        rig_free(rig);
    }
}

/* Odd rounds turn the rows first, which fuses with the store. At position 0 that changes nothing. */
START_TEST(set_rows_q8_0)
{
    enum { HEAD = 64, HEADS = 3, ROWS = 16, CAPACITY = 8 };
    struct rig *rig = rig_create();
    struct operand *x = rig_input(rig, INFER_TYPE_F32, DIMS((int64_t)HEAD * HEADS, TOKENS(CAPACITY)), PACKED);
    struct operand *ids = rig_input(rig, INFER_TYPE_I32, DIMS(TOKENS(CAPACITY)), PACKED);
    struct operand *dst = rig_buffer(rig, INFER_TYPE_Q8_0, DIMS((int64_t)HEAD * HEADS, ROWS), _i / 2 ? SLICED : PADDED);
    struct operand *every = rig_input(rig, INFER_TYPE_I32, DIMS(ROWS), PACKED);
    struct operand *positions = rig_input(rig, INFER_TYPE_I32, DIMS(TOKENS(CAPACITY)), PACKED);
    operand_scale(positions, 0);
    for (int64_t i = 0; i < ROWS; i++)
        every->values[i] = (float)i;
    for (int64_t n = 0; n < CAPACITY; n++)
        ids->values[n] = (float)((7 * n + 3) % ROWS);
    spoil_ids(ids, ROWS);
    for (int64_t i = 0; i < x->count; i++)
        x->values[i] *= (float[]){1, 0, 3, 0.1F}[i / 32 % 4]; /* each block has its own scale */
    infer_tensor *rows = x->tensor;
    if (_i % 2) {
        rows = infer_reshape(rows, shape_of(DIMS(HEAD, HEADS, TOKENS(CAPACITY))));
        rows = infer_reshape(infer_rope(rows, positions->tensor, NULL, NULL), x->shape);
    }
    rig->tokens = 7;
    rig_expect(rig, infer_get_rows(infer_set_rows(dst->tensor, rows, ids->tensor), every->tensor), set_rows_reference,
               NULL, 5e-3);
    rig_free(rig);
}

Suite *test_suite(void)
{
    Suite *suite = suite_in_one_process("copy ops");
    add_on_each_backend(suite, "cont", cont, COUNT_OF(plain_types));
    add_on_each_backend(suite, "cpy", cpy, 4);
    add_on_each_backend(suite, "permute", permute, 2);
    add_on_each_backend(suite, "view", nested_views, 1);
    add_on_each_backend(suite, "get_rows", get_rows, WEIGHT_TYPE_COUNT);
    add_on_each_backend(suite, "get_rows_of_activations", get_rows_of_activations, 1);
    add_on_each_backend(suite, "set_rows", set_rows, 2);
    add_on_each_backend(suite, "set_rows_q8_0", set_rows_q8_0, 4);
    return suite;
}
