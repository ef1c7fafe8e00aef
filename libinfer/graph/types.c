#include "graph/types.h"

static const bool supported[TYPE_ID_LIMIT] = {
    [INFER_TYPE_F32] = true,     [INFER_TYPE_F16] = true,    [INFER_TYPE_BF16] = true,   [INFER_TYPE_I32] = true,
    [INFER_TYPE_Q4_0] = true,    [INFER_TYPE_Q4_1] = true,   [INFER_TYPE_Q5_0] = true,   [INFER_TYPE_Q5_1] = true,
    [INFER_TYPE_Q8_0] = true,    [INFER_TYPE_Q2_K] = true,   [INFER_TYPE_Q3_K] = true,   [INFER_TYPE_Q4_K] = true,
    [INFER_TYPE_Q5_K] = true,    [INFER_TYPE_Q6_K] = true,   [INFER_TYPE_IQ4_NL] = true, [INFER_TYPE_IQ4_XS] = true,
    [INFER_TYPE_IQ2_XXS] = true, [INFER_TYPE_IQ2_XS] = true, [INFER_TYPE_IQ2_S] = true,  [INFER_TYPE_IQ3_XXS] = true,
    [INFER_TYPE_IQ3_S] = true,   [INFER_TYPE_MXFP4] = true,
};

const struct type_info *type_info(infer_type type)
{
    return (unsigned)type < TYPE_ID_LIMIT && supported[type] ? &ggml_types[type] : NULL;
}

const char *infer_type_name(infer_type type)
{
    const struct type_info *info = type_info(type);
    return info ? info->name : NULL;
}

size_t infer_type_bytes(infer_type type, int64_t count)
{
    const struct type_info *info = type_info(type);
    size_t bytes;
    if (!info || count < 0 || count % info->block ||
        __builtin_mul_overflow(count / info->block, info->block_bytes, &bytes))
        return 0;
    return bytes;
}
