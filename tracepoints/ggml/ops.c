/* As of ggml 0.27. Both tables are in strcmp()'s order. */
#include "tracepoints/ggml/ops.h"

#include <stdlib.h>

/* With the unary ops, and the _VEC forms that the Vulkan logger prints. */
// clang-format off
static const char *const ops[] = {
    "ABS", "ACC", "ADD", "ADD1", "ADD_ID", "ADD_REL_POS", "ARANGE", "ARGMAX", "ARGSORT", "CEIL", "CLAMP", "COL2IM_1D",
    "CONCAT", "CONT", "CONV_2D", "CONV_2D_DW", "CONV_3D", "CONV_TRANSPOSE_1D", "CONV_TRANSPOSE_2D", "COS",
    "COUNT_EQUAL", "CPY", "CROSS_ENTROPY_LOSS", "CROSS_ENTROPY_LOSS_BACK", "CUMSUM", "CUSTOM", "DIAG", "DIAG_MASK_INF",
    "DIAG_MASK_ZERO", "DIV", "DSV4_HC_COMB", "DSV4_HC_POST", "DSV4_HC_PRE", "DUP", "ELU", "EXP", "EXPM1", "FILL",
    "FLASH_ATTN_BACK", "FLASH_ATTN_EXT", "FLOOR", "GATED_DELTA_NET", "GATED_LINEAR_ATTN", "GELU", "GELU_ERF",
    "GELU_QUICK", "GET_REL_POS", "GET_ROWS", "GET_ROWS_BACK", "GLU", "GROUP_NORM", "HARDSIGMOID", "HARDSWISH", "IM2COL",
    "IM2COL_3D", "IM2COL_BACK", "L2_NORM", "LEAKY_RELU", "LIGHTNING_INDEXER", "LOG", "MAP_CUSTOM1", "MAP_CUSTOM2",
    "MAP_CUSTOM3", "MEAN", "MUL", "MUL_MAT", "MUL_MAT_ID", "MUL_MAT_ID_VEC", "MUL_MAT_VEC", "NEG", "NORM",
    "OPT_STEP_ADAMW", "OPT_STEP_SGD", "OUT_PROD", "PAD", "PAD_REFLECT_1D", "PERMUTE", "POOL_1D", "POOL_2D",
    "POOL_2D_BACK", "RELU", "REPEAT", "REPEAT_BACK", "RESHAPE", "RMS_NORM", "RMS_NORM_BACK", "ROLL", "ROPE",
    "ROPE_BACK", "ROUND", "RWKV_WKV6", "RWKV_WKV7", "SCALE", "SET", "SET_ROWS", "SGN", "SIGMOID", "SILU", "SILU_BACK",
    "SIN", "SOFTPLUS", "SOFT_MAX", "SOFT_MAX_BACK", "SOLVE_TRI", "SQR", "SQRT", "SSM_CONV", "SSM_SCAN", "STEP", "SUB",
    "SUM", "SUM_ROWS", "TANH", "TIMESTEP_EMBEDDING", "TOP_K", "TRANSPOSE", "TRI", "TRUNC", "UNARY", "UPSCALE", "VIEW",
    "WIN_PART", "WIN_UNPART", "XIELU",
};
// clang-format on

static const struct fusion {
    const char *name;
    const char *members;
} fusions[] = {
    {"GELU_MUL", "GELU+MUL"},
    {"HC_POST_GATE", "SCALE+SIGMOID+SCALE+DSV4_HC_POST"},
    {"MULTI_ADD", "ADD+ADD"}, /* or more */
    {"MUL_MAT_ADD", "MUL_MAT+ADD"},
    {"MUL_MAT_ADD_ADD", "MUL_MAT+ADD+ADD"},
    {"MUL_MAT_ID_ADD_ID", "MUL_MAT_ID+ADD_ID"},
    {"MUL_MAT_ID_ADD_ID_MUL", "MUL_MAT_ID+ADD_ID+MUL"},
    {"MUL_MAT_ID_MUL", "MUL_MAT_ID+MUL"},
    {"RMS_NORM_MUL", "RMS_NORM+MUL"},
    {"RMS_NORM_MUL_ADD", "RMS_NORM+MUL+ADD"},
    {"RMS_NORM_MUL_ADD_MUL", "RMS_NORM+MUL+ADD+MUL"},
    {"RMS_NORM_MUL_ROPE", "RMS_NORM+MUL+ROPE"},
    {"RMS_NORM_MUL_ROPE_VIEW_SET_ROWS", "RMS_NORM+MUL+ROPE+SET_ROWS"},
    {"RMS_NORM_VIEW_SET_ROWS", "RMS_NORM+SET_ROWS"},
    {"ROPE_VIEW_SET_ROWS", "ROPE+SET_ROWS"},
    {"SIGMOID_MUL", "SIGMOID+MUL"},
    {"SILU_MUL", "SILU+MUL"},
    {"SNAKE", "MUL+SIN+SQR+MUL+ADD"},
    {"SOFTPLUS_MUL", "SOFTPLUS+MUL"},
    {"SSM_CONV_BIAS_SILU", "SSM_CONV+ADD+SILU"},
    {"SSM_CONV_SILU", "SSM_CONV+SILU"},
    {"TOPK_MOE_EARLY_SOFTMAX", "SOFT_MAX+ARGSORT+GET_ROWS"},
    {"TOPK_MOE_EARLY_SOFTMAX_NORM", "SOFT_MAX+ARGSORT+GET_ROWS+SUM_ROWS+CLAMP+DIV"},
    {"TOPK_MOE_LATE_SOFTMAX", "ARGSORT+GET_ROWS+SOFT_MAX"},
    {"TOPK_MOE_SIGMOID_NORM_BIAS", "SIGMOID+ADD+ARGSORT+GET_ROWS+SUM_ROWS+CLAMP+DIV"},
    {"TOPK_MOE_SQRT_SOFTPLUS_NORM_BIAS", "SOFTPLUS+SQRT+ADD+ARGSORT+GET_ROWS+SUM_ROWS+CLAMP+DIV"},
    {"TOPK_QSA", "GET_ROWS+CONT+CPY+ADD+TOP_K"},
};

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

bool ggml_is_op(const char *word, size_t length)
{
    const struct word key = {word, length};
    return bsearch(&key, ops, LENGTH_OF(ops), sizeof *ops, compare_word);
}

const char *ggml_fusion_members(const char *word, size_t length)
{
    const struct word key = {word, length};
    const struct fusion *fusion = bsearch(&key, fusions, LENGTH_OF(fusions), sizeof *fusions, compare_word);
    return fusion ? fusion->members : NULL;
}

const char *ggml_fusion_name(const char *members)
{
    for (size_t i = 0; i < LENGTH_OF(fusions); i++)
        if (strcmp(fusions[i].members, members) == 0)
            return fusions[i].name;
    return NULL;
}
