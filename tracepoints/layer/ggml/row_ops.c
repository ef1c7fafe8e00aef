/* Decodes the ops that work on elements and rows. `w` is the push constants, by 32-bit word, and the comment above a
 * decoder lists them in order. */
#include "tracepoints/layer/ggml/layouts.h"

/* Most begin with a count of elements; then, for each operand and the result, four sizes and four strides. */
enum { FIRST = 1, SECOND = 9, THIRD = 17, BINARY_WORDS = 29 };

/* The words of ROPE. Its longest layout has one more ahead of the cache's stride. */
enum { ROPE_ROWS = 1, ROPE_ROTATED = 2, ROPE_CACHE_STRIDE = 17, ROPE_SHAPE = 18, ROPE_LONGEST = 30 };

static struct shape shape_at(const uint32_t *w)
{
    return SHAPE(w[0], w[1], w[2], w[3]);
}

static bool count_fits(const uint32_t *w, size_t operand)
{
    return w[0] && w[0] == elements_of(shape_at(w + operand));
}

static const struct type_info *type_or(const struct decoding *decoding, size_t place, const struct type_info *other)
{
    return decoding->types[place] ? decoding->types[place] : other;
}

/* One operand, and a result of the same type. */
static bool add_simple(struct decoding *decoding, const char *op, struct shape operand, struct shape result)
{
    struct step *step = decoding->step;
    const struct type_info *type = decoding->types[0];
    if (!type || !elements_of(operand))
        return false;
    uint32_t node = step_op(step, op, type, result, step_input(step, type, operand), NO_NODE);
    if (decoding->layout->variant)
        step_node(step, node)->variant = decoding->layout->variant;
    return true;
}

static bool decode_binary(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    struct step *step = decoding->step;
    if (!decoding->types[2] || !count_fits(w, THIRD))
        return false;
    uint32_t first = step_input(step, decoding->types[0], shape_at(w + FIRST));
    uint32_t second = step_input(step, decoding->types[1], shape_at(w + SECOND));
    step_op(step, decoding->layout->op, decoding->types[2], shape_at(w + THIRD), first, second);
    return true;
}

/* The result's shape. Constant 0 counts the operands. */
static bool decode_multi_add(struct decoding *decoding)
{
    struct step *step = decoding->step;
    struct shape shape = shape_at(decoding->w);
    uint32_t operands = decoding->main->kernel->constants[0];
    if (decoding->types[0] != ggml_f32 || operands < 2 || operands > DESC_MAX_MEMBERS || !elements_of(shape))
        return false;
    uint32_t sum = step_input(step, ggml_f32, shape);
    for (uint32_t i = 1; i < operands; i++)
        sum = step_op(step, "ADD", ggml_f32, shape, sum, step_input(step, ggml_f32, shape));
    step->fusion = operands > 2 ? "MULTI_ADD" : NULL;
    return true;
}

/* For "16" or "32"; otherwise NULL. */
static const struct type_info *type_of_width(const char *bits)
{
    static const struct type_info widths[] = {{"16-bit", 1, 2}, {"32-bit", 1, 4}};
    return strcmp(bits, "16") == 0 ? &widths[0] : strcmp(bits, "32") == 0 ? &widths[1] : NULL;
}

/* The name gives both types, or only the bits of an element that is not converted. */
static bool decode_copy(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    struct step *step = decoding->step;
    const struct type_info *either = type_of_width(decoding->rest);
    if (!type_or(decoding, 1, either) || !count_fits(w, FIRST) || !count_fits(w, SECOND))
        return false;
    uint32_t source = step_input(step, type_or(decoding, 0, either), shape_at(w + FIRST));
    step_op(step, "CPY", type_or(decoding, 1, either), shape_at(w + SECOND), source, NO_NODE);
    return true;
}

/* The short layout has only the count of elements. */
static bool decode_unary(struct decoding *decoding)
{
    bool flat = decoding->main->word_count < SECOND;
    struct shape shape = flat ? SHAPE(decoding->w[0], 1, 1, 1) : shape_at(decoding->w + FIRST);
    return (flat || count_fits(decoding->w, FIRST)) && add_simple(decoding, decoding->layout->op, shape, shape);
}

/* The activation of the first operand, times the second. The layout's op is the fusion's name. */
static bool decode_unary_mul(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    struct step *step = decoding->step;
    struct shape shape = shape_at(w + FIRST);
    if (!count_fits(w, FIRST) || !count_fits(w, THIRD) || !add_simple(decoding, "UNARY", shape, shape))
        return false;
    const struct type_info *type = decoding->types[0];
    step_op(step, "MUL", type, shape, step->members[0], step_input(step, type, shape_at(w + SECOND)));
    step->fusion = decoding->layout->op;
    return true;
}

/* A row's length, and the second dimension. The rest are not given, but there is a workgroup for each row. */
static bool decode_norm(struct decoding *decoding)
{
    const uint32_t *groups = decoding->main->groups;
    struct shape shape = SHAPE(decoding->w[0], decoding->w[1], 1, 1);
    return (uint64_t)groups[0] * groups[1] * groups[2] < 2 * (uint64_t)decoding->w[1] &&
           add_simple(decoding, decoding->layout->op, shape, shape);
}

struct rope {
    uint32_t rows;
    uint32_t rotated;
    bool stores; /* its result into the cache */
    const uint32_t *sizes;
};

static struct rope read_rope(const struct dispatch *main, size_t first)
{
    const uint32_t *w = main->words + first;
    const uint32_t *later = w + (main->word_count - first == ROPE_LONGEST);
    return (struct rope){w[ROPE_ROWS], w[ROPE_ROTATED], later[ROPE_CACHE_STRIDE], later + ROPE_SHAPE};
}

static void add_rope(struct step *step, struct rope rope, const struct type_info *type, struct shape shape,
                     uint32_t operand)
{
    uint32_t positions = step_input(step, ggml_i32, SHAPE(shape.size[2], 1, 1, 1));
    uint32_t rotated = step_op(step, "ROPE", rope.stores ? ggml_f32 : type, shape, operand, positions);
    step_node(step, rotated)->reach = rope.rotated;
    if (rope.stores)
        step_op(step, "SET_ROWS", type, shape, rotated, step_input(step, ggml_i32, SHAPE(2, shape.size[2], 1, 1)));
}

static bool decode_rope(struct decoding *decoding)
{
    struct rope rope = read_rope(decoding->main, 0);
    uint64_t rows = (uint64_t)rope.sizes[1] * rope.sizes[2];
    if (!decoding->types[0] || !rows || rope.rows % rows || rope.rotated > rope.sizes[0])
        return false;
    struct shape shape = SHAPE(rope.sizes[0], rope.sizes[1], rope.sizes[2], (uint32_t)(rope.rows / rows));
    uint32_t operand = step_input(decoding->step, decoding->types[0], shape);
    add_rope(decoding->step, rope, type_or(decoding, 1, decoding->types[0]), shape, operand);
    return true;
}

/* The layout's op is the last that is fused with it. A ROPE's words follow its own. */
static bool decode_rms_norm(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    struct step *step = decoding->step;
    struct shape shape = shape_at(w + FIRST);
    bool has_rope = decoding->main->word_count > BINARY_WORDS;
    if (decoding->types[0] != ggml_f32 || !count_fits(w, FIRST) ||
        (has_rope && w[BINARY_WORDS + ROPE_ROTATED] > w[FIRST]))
        return false;
    uint32_t result = step_op(step, "RMS_NORM", ggml_f32, shape, step_input(step, ggml_f32, shape), NO_NODE);
    if (decoding->layout->op)
        result = step_op(step, "MUL", ggml_f32, shape, result, step_input(step, ggml_f32, shape_at(w + SECOND)));
    if (decoding->layout->op && strcmp(decoding->layout->op, "ADD") == 0)
        step_op(step, "ADD", ggml_f32, shape, result, step_input(step, ggml_f32, shape));
    if (has_rope)
        add_rope(step, read_rope(decoding->main, BINARY_WORDS), type_or(decoding, 1, ggml_f32), shape, result);
    return true;
}

/* The result's elements, the operand's row, and the result's. */
static bool decode_glu(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    return w[2] && w[0] % w[2] == 0 && (w[1] == w[2] || w[1] == 2 * (uint64_t)w[2]) &&
           add_simple(decoding, "GLU", SHAPE(w[2], w[0] / w[2], 2, 1), SHAPE(w[2], w[0] / w[2], 1, 1));
}

/* The name gives the table's type, and then the result's unless that is f16. */
static bool decode_get_rows(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    struct step *step = decoding->step;
    const struct type_info *type = decoding->types[0];
    if (!type || w[FIRST] != w[THIRD] || w[THIRD + 1] != w[SECOND])
        return false;
    uint32_t table = step_input(step, type, shape_at(w + FIRST));
    uint32_t ids = step_input(step, ggml_i32, shape_at(w + SECOND));
    step_op(step, "GET_ROWS", type_or(decoding, 1, type == ggml_i32 ? type : ggml_f16), shape_at(w + THIRD), table,
            ids);
    return true;
}

/* The name gives the destination's type and the indices'. Newer builds put the rows' first. */
static bool decode_set_rows(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    struct step *step = decoding->step;
    const struct type_info *const *last_two = decoding->types + (decoding->types[2] != NULL);
    if ((last_two[1] != ggml_i32 && last_two[1] != ggml_i64) || !count_fits(w, FIRST))
        return false;
    uint32_t rows = step_input(step, decoding->types[2] ? decoding->types[0] : ggml_f32, shape_at(w + FIRST));
    uint32_t ids = step_input(step, last_two[1], shape_at(w + SECOND));
    step_op(step, "SET_ROWS", last_two[0], shape_at(w + FIRST), rows, ids);
    return true;
}

/* A row's length, the mask's rows or 0, three sizes, the mask's heads and batch; word 15 counts the rows. */
static bool decode_soft_max(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    struct step *step = decoding->step;
    uint64_t rows = (uint64_t)w[3] * w[4];
    if (decoding->types[0] != ggml_f32 || w[0] != w[2] || !rows || w[15] % rows)
        return false;
    struct shape shape = SHAPE(w[2], w[3], w[4], (uint32_t)(w[15] / rows));
    uint32_t operand = step_input(step, ggml_f32, shape);
    uint32_t mask = w[1] ? step_input(step, type_or(decoding, 1, ggml_f32), SHAPE(w[2], w[3], w[5], w[6])) : NO_NODE;
    step_op(step, "SOFT_MAX", ggml_f32, shape, operand, mask);
    return true;
}

/* Three sizes. There is a workgroup for each row, unless the kernel is doing a SUM. A MEAN shows only by its label. */
static bool decode_sum_rows(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    const uint32_t *groups = decoding->main->groups;
    const char *label = decoding->main->label;
    uint64_t workgroups = (uint64_t)groups[0] * groups[1] * groups[2];
    uint64_t rows = (uint64_t)w[1] * w[2];
    return workgroups >= rows && workgroups / 2 < rows && (!*label || starts_with(label, "SUM_ROWS")) &&
           add_simple(decoding, "SUM_ROWS", SHAPE(w[0], w[1], w[2], 1), SHAPE(1, w[1], w[2], 1));
}

/* A row's length, two words on its padding, and the rows. */
static bool decode_argsort(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    struct step *step = decoding->step;
    struct shape shape = SHAPE(w[0], w[3], 1, 1);
    if (decoding->types[0] != ggml_f32 || w[1] < w[0] || !elements_of(shape))
        return false;
    step_op(step, "ARGSORT", ggml_i32, shape, step_input(step, ggml_f32, shape), NO_NODE);
    decoding->graph->experts = w[0];
    return true;
}

/* The tokens, the experts, those used, two bounds, the gate, whether there is a bias, and whether it normalises. */
static bool decode_router(struct decoding *decoding)
{
    enum { GATE_SOFTMAX };
    const uint32_t *w = decoding->w;
    struct step *step = decoding->step;
    if (!w[0] || !w[2] || w[2] > w[1])
        return false;
    decoding->graph->experts = w[1];
    if (w[5] != GATE_SOFTMAX || w[6])
        return false;
    struct shape all = SHAPE(w[1], w[0], 1, 1);
    struct shape used = SHAPE(w[2], w[0], 1, 1);
    uint32_t probabilities = step_op(step, "SOFT_MAX", ggml_f32, all, step_input(step, ggml_f32, all), NO_NODE);
    uint32_t ids = step_op(step, "TOP_K", ggml_i32, used, probabilities, NO_NODE);
    step->written = 1U << 1;
    uint32_t weights = step_op(step, "GET_ROWS", ggml_f32, used, probabilities, ids);
    if (w[7])
        step_op(step, "DIV", ggml_f32, used, weights,
                step_op(step, "SUM_ROWS", ggml_f32, SHAPE(1, w[0], 1, 1), weights, NO_NODE));
    step->fusion = w[7] ? "TOPK_MOE_EARLY_SOFTMAX_NORM" : "TOPK_MOE_EARLY_SOFTMAX";
    return true;
}

const struct layout row_op_layouts[] = {
    {"add_rms_", {116}, decode_binary, .op = "ADD"},
    {"add_", {116}, decode_binary, .op = "ADD"},
    {"sub_", {116}, decode_binary, .op = "SUB"},
    {"mul_", {116}, decode_binary, .op = "MUL"},
    {"div_", {116}, decode_binary, .op = "DIV"},
    {"multi_add_rms_", {212}, .decode = decode_multi_add},
    {"multi_add_", {212}, .decode = decode_multi_add},
    {"cpy_", {128, 120}, .decode = decode_copy},
    {"contig_cpy_", {128, 120}, .decode = decode_copy},
    {"scale_", {128, 120}, decode_unary, .op = "SCALE"},
    {"clamp_", {128, 120}, decode_unary, .op = "CLAMP"},
    {"silu_", {24, 120}, decode_unary, "UNARY", "SILU"},
    {"gelu_", {24, 120}, decode_unary, "UNARY", "GELU"},
    {"relu_", {24, 120}, decode_unary, "UNARY", "RELU"},
    {"tanh_", {24, 120}, decode_unary, "UNARY", "TANH"},
    {"sigmoid_", {24, 120}, decode_unary, "UNARY", "SIGMOID"},
    {"norm_", {24}, decode_norm, .op = "NORM"},
    {"rms_norm_mul_rope_", {232, 236, 224}, decode_rms_norm, .op = "ROPE"},
    {"rms_norm_mul_partials_", {116}, decode_rms_norm, .op = "MUL"},
    {"rms_norm_mul_", {116}, decode_rms_norm, .op = "MUL"},
    {"rms_norm_partials_", {116}, .decode = decode_rms_norm},
    {"rms_norm_", {116}, .decode = decode_rms_norm},
    {"rope_norm_", {116, 120, 108}, .decode = decode_rope},
    {"rope_neox_", {116, 120, 108}, .decode = decode_rope},
    {"rope_multi_", {116, 120, 108}, .decode = decode_rope},
    {"swiglu_", {64, 108, 24}, decode_glu, "GLU", "SILU"},
    {"geglu_", {64, 108, 24}, decode_glu, "GLU", "GELU"},
    {"swiglu_oai_", {64, 108}, decode_glu, "GLU", "SWIGLU_OAI"},
    {"get_rows_", {116}, .decode = decode_get_rows},
    {"set_rows_", {116}, .decode = decode_set_rows},
    {"soft_max_", {68}, .decode = decode_soft_max},
    {"sum_rows_", {60}, .decode = decode_sum_rows},
    {"argsort_", {36}, .decode = decode_argsort},
    {"topk_moe_", {40}, .decode = decode_router},
    {"cpy_transpose_", {120}, .decode = decode_copy},
    {"cpy_transpose_02_", {120}, .decode = decode_copy},
    {"norm_", {120}, decode_unary, .op = "NORM"},
    {"silu_mul_", {116}, decode_unary_mul, "SILU_MUL", "SILU"},
    {"gelu_mul_", {116}, decode_unary_mul, "GELU_MUL", "GELU"},
    {"sigmoid_mul_", {116}, decode_unary_mul, "SIGMOID_MUL", "SIGMOID"},
    {"rms_norm_mul_add_", {116}, decode_rms_norm, .op = "ADD"},
    {"rms_norm_mul_add_partials_", {116}, decode_rms_norm, .op = "ADD"},
    {0},
};
