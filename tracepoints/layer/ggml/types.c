#include "tracepoints/layer/ggml/layouts.h"

#include <strings.h>

/* By ggml's numbers, which GGUF files hold and which therefore stay. */
static const struct desc_type types[] = {
    [0] = {"f32", 1, 4},         [1] = {"f16", 1, 2},         [2] = {"q4_0", 32, 18},     [3] = {"q4_1", 32, 20},
    [6] = {"q5_0", 32, 22},      [7] = {"q5_1", 32, 24},      [8] = {"q8_0", 32, 34},     [9] = {"q8_1", 32, 36},
    [10] = {"q2_K", 256, 84},    [11] = {"q3_K", 256, 110},   [12] = {"q4_K", 256, 144},  [13] = {"q5_K", 256, 176},
    [14] = {"q6_K", 256, 210},   [16] = {"iq2_xxs", 256, 66}, [17] = {"iq2_xs", 256, 74}, [18] = {"iq3_xxs", 256, 98},
    [19] = {"iq1_s", 256, 50},   [20] = {"iq4_nl", 32, 18},   [21] = {"iq3_s", 256, 110}, [22] = {"iq2_s", 256, 82},
    [23] = {"iq4_xs", 256, 136}, [26] = {"i32", 1, 4},        [27] = {"i64", 1, 8},       [29] = {"iq1_m", 256, 56},
    [30] = {"bf16", 1, 2},       [39] = {"mxfp4", 32, 17},    [40] = {"nvfp4", 64, 36},   [41] = {"q1_0", 128, 18},
    [34] = {"tq1_0", 256, 54},   [35] = {"tq2_0", 256, 66},   [42] = {"q2_0", 64, 18},
};

const struct desc_type *const ggml_f32 = &types[0], *const ggml_f16 = &types[1], *const ggml_i32 = &types[26],
                              *const ggml_i64 = &types[27];

const struct desc_type *ggml_take_type(const char **name)
{
    for (const struct desc_type *type = types; type < types + LENGTH_OF(types); type++) {
        size_t length = type->name ? strlen(type->name) : 0;
        if (length && strncasecmp(*name, type->name, length) == 0 && (!(*name)[length] || (*name)[length] == '_')) {
            *name += length + ((*name)[length] == '_');
            return type;
        }
    }
    return NULL;
}

const struct desc_type *ggml_type_of_width(const char *bits)
{
    static const struct desc_type widths[] = {{"16-bit", 1, 2}, {"32-bit", 1, 4}};
    if (strcmp(bits, "16") == 0)
        return &widths[0];
    return strcmp(bits, "32") == 0 ? &widths[1] : NULL;
}

const struct desc_type *ggml_type_numbered(uint32_t id)
{
    return id < LENGTH_OF(types) && types[id].name ? &types[id] : NULL;
}
