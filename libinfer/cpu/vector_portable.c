/* The inner loops in plain C. */
#include "base/util.h"
#include "cpu/book_blocks.h"
#include "cpu/half.h"
#include "cpu/vector.h"

static int nibble(const uint8_t nibbles[16], int i)
{
    return nibbles[i % 16] >> (i / 16 * 4) & 15;
}

static int five_bits(const uint8_t nibbles[16], const uint8_t fifth[4], int i)
{
    return nibble(nibbles, i) | (fifth[i / 8] >> (i % 8) & 1) << 4;
}

static void q4_0_block(const struct q4_0 *block, float *out)
{
    float d = f16_to_float(block->d);
    for (int i = 0; i < GROUP; i++)
        out[i] = d * (float)(nibble(block->nibbles, i) - 8);
}

static void q4_1_block(const struct q4_1 *block, float *out)
{
    float d = f16_to_float(block->d);
    float min = f16_to_float(block->min);
    for (int i = 0; i < GROUP; i++)
        out[i] = d * (float)nibble(block->nibbles, i) + min;
}

static void q5_0_block(const struct q5_0 *block, float *out)
{
    float d = f16_to_float(block->d);
    for (int i = 0; i < GROUP; i++)
        out[i] = d * (float)(five_bits(block->nibbles, block->fifth, i) - 16);
}

static void q5_1_block(const struct q5_1 *block, float *out)
{
    float d = f16_to_float(block->d);
    float min = f16_to_float(block->min);
    for (int i = 0; i < GROUP; i++)
        out[i] = d * (float)five_bits(block->nibbles, block->fifth, i) + min;
}

static void q8_0_block(const struct q8_0 *block, float *out)
{
    float d = f16_to_float(block->d);
    for (int i = 0; i < GROUP; i++)
        out[i] = d * (float)block->values[i];
}

static void iq4_group(const uint8_t nibbles[16], float scale, float *out)
{
    for (int i = 0; i < GROUP; i++)
        out[i] = scale * (float)iq4_levels[nibble(nibbles, i)];
}

static void iq4_nl_block(const struct iq4_nl *block, float *out)
{
    iq4_group(block->nibbles, f16_to_float(block->d), out);
}

static void iq4_xs_block(const struct iq4_xs *block, float *out)
{
    for (int g = 0; g < SUPER_GROUPS; g++, out += GROUP)
        iq4_group(block->nibbles[g], f16_to_float(block->d) * (float)iq4_xs_scale(block, g), out);
}

static void mxfp4_block(const struct mxfp4 *block, float *out)
{
    for (int i = 0; i < GROUP; i++)
        out[i] = mxfp4_scale(block) * (float)mxfp4_levels[nibble(block->nibbles, i)];
}

static void put_book_group(struct book_group group, float d, float *out)
{
    for (int i = 0; i < GROUP; i++) {
        float magnitude = d * group.scales[i / 16] * (float)(uint8_t)(group.magnitudes[i / 8] >> i % 8 * 8);
        out[i] = group.signs >> i & 1 ? -magnitude : magnitude;
    }
}

#define DEFINE_BOOK_BLOCK(name, TYPE, weights)                                                                         \
    static void name##_block(const struct name *block, float *out)                                                     \
    {                                                                                                                  \
        const uint8_t *book = code_book_of(INFER_TYPE_##TYPE).magnitudes;                                              \
        for (int g = 0; g < SUPER_GROUPS; g++, out += GROUP)                                                           \
            put_book_group(name##_group(block, book, g), f16_to_float(block->d), out);                                 \
    }
CODE_BOOK_TYPES(DEFINE_BOOK_BLOCK)

static void q2_k_block(const struct q2_k *block, float *out)
{
    float d = f16_to_float(block->d);
    float min = f16_to_float(block->min);
    for (int g = 0; g < SUPER_GROUPS; g++)
        for (int i = 0; i < GROUP; i++) {
            int scales = block->scales[g * 2 + i / 16];
            int q = block->low[g / 4][i] >> (g % 4 * 2) & 3;
            *out++ = d * (float)((scales & 15) * q) - min * (float)(scales >> 4);
        }
}

static void q3_k_block(const struct q3_k *block, float *out)
{
    int8_t scales[16];
    unpack_q3_k_scales(block->scales, scales);
    float d = f16_to_float(block->d);
    for (int g = 0; g < SUPER_GROUPS; g++)
        for (int i = 0; i < GROUP; i++) {
            int q = (block->low[g / 4][i] >> (g % 4 * 2) & 3) | (block->high[i] >> g & 1) << 2;
            int scaled = scales[g * 2 + i / 16] * (q - 4);
            *out++ = d * (float)scaled;
        }
}

static void q4_k_block(const struct q4_k *block, float *out)
{
    int8_t scales[16];
    unpack_scales_and_mins(block->scales, scales);
    for (int g = 0; g < SUPER_GROUPS; g++) {
        float scale = f16_to_float(block->d) * (float)scales[g];
        float min = f16_to_float(block->min) * (float)scales[SUPER_GROUPS + g];
        for (int i = 0; i < GROUP; i++)
            *out++ = scale * (float)(block->low[g / 2][i] >> (g % 2 * 4) & 15) - min;
    }
}

static void q5_k_block(const struct q5_k *block, float *out)
{
    int8_t scales[16];
    unpack_scales_and_mins(block->scales, scales);
    for (int g = 0; g < SUPER_GROUPS; g++) {
        float scale = f16_to_float(block->d) * (float)scales[g];
        float min = f16_to_float(block->min) * (float)scales[SUPER_GROUPS + g];
        for (int i = 0; i < GROUP; i++) {
            int q = (block->low[g / 2][i] >> (g % 2 * 4) & 15) | (block->high[i] >> g & 1) << 4;
            *out++ = scale * (float)q - min;
        }
    }
}

static void q6_k_block(const struct q6_k *block, float *out)
{
    float d = f16_to_float(block->d);
    for (int g = 0; g < SUPER_GROUPS; g++)
        for (int i = 0; i < GROUP; i++) {
            int low = block->low[g / 4 * 2 + g % 2][i] >> (g % 4 / 2 * 4) & 15;
            int high = block->high[g / 4][i] >> (g % 4 * 2) & 3;
            int scaled = block->scales[g * 2 + i / 16] * ((low | high << 4) - 32);
            *out++ = d * (float)scaled;
        }
}

static void decode_f32(const void *row, float *out, int64_t count)
{
    memcpy(out, row, (size_t)count * sizeof *out);
}

static void decode_f16(const void *row, float *out, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        out[i] = f16_to_float(((const uint16_t *)row)[i]);
}

static void decode_bf16(const void *row, float *out, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        out[i] = bf16_to_float(((const uint16_t *)row)[i]);
}

/* Independent sums, which a compiler may keep in one vector. */
static float dot_f32(const void *row, const float *x, int64_t count)
{
    enum { LANES = 8 };
    const float *weights = row;
    float lanes[LANES] = {0};
    float sum = 0;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += weights[i + lane] * x[i + lane];
    for (; i < count; i++)
        sum += weights[i] * x[i];
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

static float dot_decoded(infer_type type, const char *row, const float *x, int64_t count)
{
    size_t part_bytes = infer_type_bytes(type, SUPER);
    float sum = 0;
    for (int64_t done = 0; done < count; done += SUPER, row += part_bytes) {
        float weights[SUPER];
        int64_t part = MIN(count - done, SUPER);
        vector_portable.rows[type].decode(row, weights, part);
        sum += dot_f32(weights, x + done, part);
    }
    return sum;
}

#define DEFINE_DECODE(name, TYPE, weights)                                                                             \
    static void decode_##name(const void *row, float *out, int64_t count)                                              \
    {                                                                                                                  \
        for (const struct name *block = row; count > 0; count -= (weights), out += (weights))                          \
            name##_block(block++, out);                                                                                \
    }
QUANTISED_TYPES(DEFINE_DECODE)

#define DEFINE_DOT(name, TYPE, weights)                                                                                \
    static float dot_##name(const void *row, const float *x, int64_t count)                                            \
    {                                                                                                                  \
        return dot_decoded(INFER_TYPE_##TYPE, row, x, count);                                                          \
    }
QUANTISED_TYPES(DEFINE_DOT)
DEFINE_DOT(f16, F16, 1)
DEFINE_DOT(bf16, BF16, 1)

static void encode_f16(const float *x, uint16_t *out, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        out[i] = f16_from_float(x[i]);
}

static void tile(const float *rows, int64_t stride, const float *const columns[TILE_COLUMNS], int64_t count,
                 float sums[TILE_COLUMNS][TILE_ROWS])
{
    for (int c = 0; c < TILE_COLUMNS; c++)
        for (int r = 0; r < TILE_ROWS; r++)
            sums[c][r] = dot_f32(rows + r * stride, columns[c], count);
}

static void mix(const float *rows, const float *weights, int64_t row_count, float *out, int64_t count)
{
    for (int64_t r = 0; r < row_count; r++)
        for (int64_t i = 0; i < count; i++)
            out[i] += weights[r] * rows[r * count + i];
}

#define ROW_OPS(name, TYPE, weights) [INFER_TYPE_##TYPE] = {decode_##name, dot_##name},

const struct vector_ops vector_portable = {
    .rows = {ROW_OPS(f32, F32, 1) ROW_OPS(f16, F16, 1) ROW_OPS(bf16, BF16, 1) QUANTISED_TYPES(ROW_OPS)},
    .encode_f16 = encode_f16,
    .tile = tile,
    .mix = mix,
};
