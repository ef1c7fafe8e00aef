#include "graph/types.h"

static const struct type_info types[TYPE_ID_LIMIT] = {
    [INFER_TYPE_F32] = {"f32", 1, 4},         [INFER_TYPE_F16] = {"f16", 1, 2},
    [INFER_TYPE_BF16] = {"bf16", 1, 2},       [INFER_TYPE_I32] = {"i32", 1, 4},
    [INFER_TYPE_Q4_0] = {"q4_0", 32, 18},     [INFER_TYPE_Q4_1] = {"q4_1", 32, 20},
    [INFER_TYPE_Q5_0] = {"q5_0", 32, 22},     [INFER_TYPE_Q5_1] = {"q5_1", 32, 24},
    [INFER_TYPE_Q8_0] = {"q8_0", 32, 34},     [INFER_TYPE_Q2_K] = {"q2_K", 256, 84},
    [INFER_TYPE_Q3_K] = {"q3_K", 256, 110},   [INFER_TYPE_Q4_K] = {"q4_K", 256, 144},
    [INFER_TYPE_Q5_K] = {"q5_K", 256, 176},   [INFER_TYPE_Q6_K] = {"q6_K", 256, 210},
    [INFER_TYPE_IQ4_NL] = {"iq4_nl", 32, 18}, [INFER_TYPE_IQ4_XS] = {"iq4_xs", 256, 136},
};

const struct type_info *type_info(infer_type type)
{
    return (unsigned)type < TYPE_ID_LIMIT && types[type].name ? &types[type] : NULL;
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
