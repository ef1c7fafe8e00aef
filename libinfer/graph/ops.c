#include "graph/ops.h"

#include "base/util.h"

/* clang-format off */
static const struct op_info ops[OP_COUNT] = {
    [OP_INPUT]          = {"INPUT", OP_CLASS_LEAF, {{0}}},
    [OP_BUFFER]         = {"BUFFER", OP_CLASS_LEAF, {{0}}},
    [OP_RESHAPE]        = {"RESHAPE", OP_CLASS_VIEW, {{"x", TYPES_ANY, .layout = LAYOUT_DENSE}}},
    [OP_VIEW]           = {"VIEW", OP_CLASS_VIEW, {{"x", .types = TYPES_ANY}}},
    [OP_PERMUTE]        = {"PERMUTE", OP_CLASS_VIEW, {{"x", .types = TYPES_ANY}}},
    [OP_TRANSPOSE]      = {"TRANSPOSE", OP_CLASS_VIEW, {{"x", .types = TYPES_PLAIN}}},
    [OP_CONT]           = {"CONT", OP_CLASS_COMPUTE, {{"x", .types = TYPES_PLAIN}}},
    [OP_CPY]            = {"CPY", OP_CLASS_IN_PLACE, {{"x", .types = TYPES_FLOAT}, {"dst", .types = TYPES_FLOAT}}},
    [OP_CONCAT]         = {"CONCAT", OP_CLASS_COMPUTE, {{.role = "a"}, {.role = "b"}}},
    [OP_GET_ROWS]       = {"GET_ROWS", OP_CLASS_COMPUTE, {{"table", TYPES_WEIGHT, LAYOUT_DENSE_ROWS, .dims = 3},
                                                          {"ids", TYPES_I32, .dims = 2}}},
    [OP_SET_ROWS]       = {"SET_ROWS", OP_CLASS_IN_PLACE, {{"x", TYPES_F32, LAYOUT_DENSE_ROWS, .dims = 3},
                                                           {"ids", TYPES_I32, .dims = 1},
                                                           {"dst", TYPES_STORED, LAYOUT_DENSE_ROWS, .dims = 3}}},
    [OP_ADD]            = {"ADD", OP_CLASS_COMPUTE, {{.role = "a"}, {.role = "b"}}},
    [OP_MUL]            = {"MUL", OP_CLASS_COMPUTE, {{.role = "a"}, {.role = "b"}}},
    [OP_DIV]            = {"DIV", OP_CLASS_COMPUTE, {{.role = "a"}, {.role = "b"}}},
    [OP_SCALE]          = {"SCALE", OP_CLASS_COMPUTE, {{.role = "x"}}},
    [OP_UNARY]          = {"UNARY", OP_CLASS_COMPUTE, {{.role = "x"}}},
    [OP_GLU]            = {"GLU", OP_CLASS_COMPUTE, {{.role = "gate"}, {.role = "up"}}},
    [OP_RMS_NORM]       = {"RMS_NORM", OP_CLASS_COMPUTE, {{"x", .layout = LAYOUT_DENSE_ROWS}}},
    [OP_SOFT_MAX]       = {"SOFT_MAX", OP_CLASS_COMPUTE, {{"x", .layout = LAYOUT_DENSE_ROWS},
                                                          {"mask", TYPES_FLOAT, LAYOUT_DENSE_ROWS, .optional = true}}},
    [OP_SUM_ROWS]       = {"SUM_ROWS", OP_CLASS_COMPUTE, {{"x", .layout = LAYOUT_DENSE_ROWS}}},
    [OP_TOP_K]          = {"TOP_K", OP_CLASS_COMPUTE, {{"x", .layout = LAYOUT_DENSE_ROWS}}},
    [OP_MUL_MAT]        = {"MUL_MAT", OP_CLASS_COMPUTE, {{"weights", TYPES_WEIGHT, .layout = LAYOUT_DENSE_ROWS},
                                                         {"x", .layout = LAYOUT_DENSE_ROWS}}},
    [OP_MUL_MAT_ID]     = {"MUL_MAT_ID", OP_CLASS_COMPUTE, {{"experts", TYPES_WEIGHT, LAYOUT_DENSE_ROWS, .dims = 3},
                                                            {"x", TYPES_F32, LAYOUT_DENSE_ROWS, .dims = 3},
                                                            {"ids", TYPES_I32, LAYOUT_DENSE_ROWS, .dims = 2}}},
    [OP_ROPE]           = {"ROPE", OP_CLASS_COMPUTE, {{"x", TYPES_F32, LAYOUT_DENSE_ROWS, .dims = 3},
                                                      {"positions", TYPES_I32, LAYOUT_DENSE, .dims = 1},
                                                      {"divisors", TYPES_F32, LAYOUT_DENSE, 1, true}}},
    [OP_FLASH_ATTN_EXT] = {"FLASH_ATTN_EXT", OP_CLASS_COMPUTE, {{"q", TYPES_F32, LAYOUT_DENSE_ROWS, .dims = 3},
                                                                {"k", TYPES_CACHE, LAYOUT_DENSE_ROWS, .dims = 3},
                                                                {"v", TYPES_CACHE, LAYOUT_DENSE_ROWS, .dims = 3},
                                                                {"mask", TYPES_FLOAT, LAYOUT_DENSE_ROWS, 2, true},
                                                                {"sinks", TYPES_F32, LAYOUT_DENSE, 1, true}}},
    /* It has the same name, so that reports and comparisons treat all attention alike. */
    [OP_PAGED_ATTN]     = {"FLASH_ATTN_EXT", OP_CLASS_COMPUTE, {{"q", TYPES_F32, LAYOUT_DENSE_ROWS, .dims = 3},
                                                                {"k", TYPES_CACHE, LAYOUT_DENSE_ROWS, .dims = 3},
                                                                {"v", TYPES_CACHE, LAYOUT_DENSE_ROWS, .dims = 3},
                                                                {"table", TYPES_I32, LAYOUT_DENSE, .dims = 1},
                                                                {"sinks", TYPES_F32, LAYOUT_DENSE, 1, true}}},
    [OP_CANDIDATES]     = {"CANDIDATES", OP_CLASS_COMPUTE, {{"logits", TYPES_F32, LAYOUT_DENSE_ROWS, .dims = 2},
                                                            {"draws", TYPES_I32, LAYOUT_DENSE, .dims = 2}}},
    [OP_SSM_CONV]       = {"SSM_CONV", OP_CLASS_COMPUTE, {{"x", TYPES_F32, LAYOUT_DENSE, .dims = 2},
                                                          {"taps", TYPES_F32, LAYOUT_DENSE, .dims = 2},
                                                          {"tails", TYPES_F32, LAYOUT_DENSE, .dims = 2},
                                                          {"spans", TYPES_I32, LAYOUT_DENSE, .dims = 2}}},
    [OP_GATED_DELTA_NET] = {"GATED_DELTA_NET", OP_CLASS_COMPUTE, {{"qkv", TYPES_F32, LAYOUT_DENSE, .dims = 2},
                                                                  {"alpha", TYPES_F32, LAYOUT_DENSE, .dims = 2},
                                                                  {"states", TYPES_F32, LAYOUT_DENSE, .dims = 2},
                                                                  {"beta", TYPES_F32, LAYOUT_DENSE, .dims = 2},
                                                                  {"bias", TYPES_F32, LAYOUT_DENSE, .dims = 1},
                                                                  {"rate", TYPES_F32, LAYOUT_DENSE, .dims = 1},
                                                                  {"spans", TYPES_I32, LAYOUT_DENSE, .dims = 2}}},
};
/* clang-format on */

const struct op_info *op_info(enum op op)
{
    return &ops[op];
}

const char *infer_activation_name(infer_activation activation)
{
    static const char *const names[] = {
        [INFER_ACTIVATION_SILU] = "SILU",
        [INFER_ACTIVATION_GELU] = "GELU",
        [INFER_ACTIVATION_SIGMOID] = "SIGMOID",
        [INFER_ACTIVATION_TANH] = "TANH",
        [INFER_ACTIVATION_SWIGLU_OAI] = "SWIGLU_OAI",
    };
    return NAME_OF(names, activation);
}

const char *infer_rope_pairing_name(infer_rope_pairing pairing)
{
    static const char *const names[] = {[INFER_ROPE_ADJACENT] = "adjacent", [INFER_ROPE_HALVES] = "halves"};
    return NAME_OF(names, pairing);
}
