#include "analyzer/input/perflog/ggml.h"

#include <stdlib.h>

struct word {
    const char *text;
    size_t length;
};

/* For a table of names, or of structs that begin with one. */
static int compare_word(const void *key, const void *item)
{
    const struct word *word = key;
    const char *name = *(const char *const *)item;
    int order = strncmp(word->text, name, word->length);
    return order ? order : -(name[word->length] != '\0');
}

/* The tables are in strcmp()'s order. The key has parentheses of its own, as bsearch() may be a macro. */
#define FIND(table, text, length)                                                                                      \
    bsearch((&(struct word){text, length}), table, LENGTH_OF(table), sizeof *(table), compare_word)

bool ggml_is_op(const char *word, size_t length)
{
    // clang-format off
    static const char *const ops[] = {
        "ABS", "ACC", "ADD", "ADD1", "ADD_ID", "ARANGE", "ARGMAX", "ARGSORT", "CEIL", "CLAMP", "CONCAT", "CONT",
        "CONV_2D", "CONV_2D_DW", "CONV_3D", "CONV_TRANSPOSE_1D", "CONV_TRANSPOSE_2D", "COS", "COUNT_EQUAL", "CPY",
        "CROSS_ENTROPY_LOSS", "CROSS_ENTROPY_LOSS_BACK", "CUMSUM", "DIAG", "DIAG_MASK_INF", "DIAG_MASK_ZERO", "DIV",
        "DUP", "ELU", "EXP", "EXPM1", "FILL", "FLASH_ATTN_BACK", "FLASH_ATTN_EXT", "FLOOR", "GATED_DELTA_NET",
        "GATED_LINEAR_ATTN", "GELU", "GELU_ERF", "GELU_QUICK", "GET_ROWS", "GET_ROWS_BACK", "GLU", "GROUP_NORM",
        "HARDSIGMOID", "HARDSWISH", "IM2COL", "IM2COL_3D", "IM2COL_BACK", "L2_NORM", "LEAKY_RELU", "LOG", "MEAN", "MUL",
        "MUL_MAT", "MUL_MAT_ID", "MUL_MAT_ID_VEC", "MUL_MAT_VEC", "NEG", "NORM", "OPT_STEP_ADAMW", "OPT_STEP_SGD",
        "OUT_PROD", "PAD", "PAD_REFLECT_1D", "PERMUTE", "POOL_1D", "POOL_2D", "POOL_2D_BACK", "RELU", "REPEAT",
        "REPEAT_BACK", "RESHAPE", "RMS_NORM", "RMS_NORM_BACK", "ROLL", "ROPE", "ROPE_BACK", "ROUND", "RWKV_WKV6",
        "RWKV_WKV7", "SCALE", "SET", "SET_ROWS", "SGN", "SIGMOID", "SILU", "SILU_BACK", "SIN", "SOFTPLUS", "SOFT_MAX",
        "SOFT_MAX_BACK", "SOLVE_TRI", "SQR", "SQRT", "SSM_CONV", "SSM_SCAN", "STEP", "SUB", "SUM", "SUM_ROWS", "TANH",
        "TIMESTEP_EMBEDDING", "TOP_K", "TRANSPOSE", "TRI", "TRUNC", "UNARY", "UPSCALE", "VIEW", "XIELU",
    };
    // clang-format on
    return FIND(ops, word, length);
}

const char *ggml_fusion_members(const char *word, size_t length)
{
    static const struct fusion {
        const char *name;
        const char *members;
    } fusions[] = {
        {"MULTI_ADD", "ADD+ADD"}, /* or more; the line does not say */
        {"MUL_MAT_ADD", "MUL_MAT+ADD"},
        {"MUL_MAT_ADD_ADD", "MUL_MAT+ADD+ADD"},
        {"MUL_MAT_ID_ADD_ID", "MUL_MAT_ID+ADD_ID"},
        {"MUL_MAT_ID_ADD_ID_MUL", "MUL_MAT_ID+ADD_ID+MUL"},
        {"MUL_MAT_ID_MUL", "MUL_MAT_ID+MUL"},
        {"RMS_NORM_MUL", "RMS_NORM+MUL"},
        {"RMS_NORM_MUL_ROPE", "RMS_NORM+MUL+ROPE"},
        {"RMS_NORM_MUL_ROPE_VIEW_SET_ROWS", "RMS_NORM+MUL+ROPE+SET_ROWS"},
        {"ROPE_VIEW_SET_ROWS", "ROPE+SET_ROWS"},
        {"SSM_CONV_BIAS_SILU", "SSM_CONV+ADD+SILU"},
        {"SSM_CONV_SILU", "SSM_CONV+SILU"},
        {"TOPK_MOE_EARLY_SOFTMAX", "SOFT_MAX+ARGSORT+GET_ROWS"},
        {"TOPK_MOE_EARLY_SOFTMAX_NORM", "SOFT_MAX+ARGSORT+GET_ROWS+SUM_ROWS+CLAMP+DIV"},
        {"TOPK_MOE_LATE_SOFTMAX", "ARGSORT+GET_ROWS+SOFT_MAX"},
        {"TOPK_MOE_SIGMOID_NORM_BIAS", "SIGMOID+ADD+ARGSORT+GET_ROWS+SUM_ROWS+CLAMP+DIV"},
    };
    const struct fusion *fusion = FIND(fusions, word, length);
    return fusion ? fusion->members : NULL;
}

uint64_t ggml_bytes(const char *type, uint64_t elements)
{
    static const struct type {
        const char *name;
        uint32_t block;
        uint32_t block_bytes;
    } types[] = {
        {"bf16", 1, 2},     {"f16", 1, 2},        {"f32", 1, 4},        {"iq1_m", 256, 56},  {"iq1_s", 256, 50},
        {"iq2_s", 256, 82}, {"iq2_xs", 256, 74},  {"iq2_xxs", 256, 66}, {"iq3_s", 256, 110}, {"iq3_xxs", 256, 98},
        {"iq4_nl", 32, 18}, {"iq4_xs", 256, 136}, {"mxfp4", 32, 17},    {"nvfp4", 64, 36},   {"q1_0", 128, 18},
        {"q2_K", 256, 84},  {"q3_K", 256, 110},   {"q4_0", 32, 18},     {"q4_1", 32, 20},    {"q4_K", 256, 144},
        {"q5_0", 32, 22},   {"q5_1", 32, 24},     {"q5_K", 256, 176},   {"q6_K", 256, 210},  {"q8_0", 32, 34},
        {"tq1_0", 256, 54}, {"tq2_0", 256, 66},
    };
    const struct type *found = FIND(types, type, strlen(type));
    return found && elements != FIGURE_UNKNOWN ? figure_mul(elements / found->block, found->block_bytes)
                                               : FIGURE_UNKNOWN;
}
