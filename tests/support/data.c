#include "tests/support/data.h"

#include "graph/code_books.h"

#include <check.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A sample of one takes the middle, so that is a type with much to decode. */
const infer_type weight_types[WEIGHT_TYPE_COUNT] = {
    INFER_TYPE_F32,   INFER_TYPE_F16,     INFER_TYPE_BF16,   INFER_TYPE_Q4_0,  INFER_TYPE_Q4_1,    INFER_TYPE_Q5_0,
    INFER_TYPE_Q5_1,  INFER_TYPE_Q6_K,    INFER_TYPE_Q2_K,   INFER_TYPE_Q3_K,  INFER_TYPE_Q4_K,    INFER_TYPE_Q5_K,
    INFER_TYPE_Q8_0,  INFER_TYPE_IQ4_NL,  INFER_TYPE_IQ4_XS, INFER_TYPE_MXFP4, INFER_TYPE_IQ2_XXS, INFER_TYPE_IQ2_XS,
    INFER_TYPE_IQ2_S, INFER_TYPE_IQ3_XXS, INFER_TYPE_IQ3_S,
};

void *test_alloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory) {
        ck_abort_msg("out of memory");
        abort();
    }
    return memory;
}

/* SplitMix64 */
uint64_t rng_next(struct rng *rng)
{
    uint64_t z = rng->state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

int64_t rng_below(struct rng *rng, int64_t limit)
{
    return (int64_t)(rng_next(rng) % (uint64_t)limit);
}

float rng_float(struct rng *rng)
{
    return (float)(rng_next(rng) >> 40) * 0x1p-23F - 1;
}

float half_value(uint16_t bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    float magnitude =
        exponent ? (float)(1024 + fraction) * (float)(1U << exponent) * 0x1p-25F : (float)fraction * 0x1p-24F;
    if (exponent == 31)
        magnitude = fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

uint16_t half_bits(float value)
{
    int sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value))
        return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
    int exponent = fabsf(value) < 0x1p-14F ? -14 : ilogbf(value);
    int bits = (exponent + 14) * 1024 + (int)rintf(ldexpf(fabsf(value), 10 - exponent));
    return (uint16_t)(sign | (bits < 0x7c00 ? bits : 0x7c00));
}

/* Each format is a function from a block's bytes and a position to the weight there. */

static int field(const uint8_t *bytes, int byte, int bit, int width)
{
    return bytes[byte] >> bit & ((1 << width) - 1);
}

static double half_at(const uint8_t *bytes, int byte)
{
    return half_value((uint16_t)(bytes[byte] | bytes[byte + 1] << 8));
}

static int signed_at(const uint8_t *bytes, int byte)
{
    return bytes[byte] < 128 ? bytes[byte] : bytes[byte] - 256;
}

/* Runs of `run` bytes, each of which holds one field of every element of a stretch before the next field. */
static int planar(const uint8_t *bytes, int run, int width, int i)
{
    int per_run = run * 8 / width;
    return field(bytes, i / per_run * run + i % run, i % per_run / run * width, width);
}

static double f32_weight(const uint8_t *b, int i)
{
    float value;
    memcpy(&value, b + i * sizeof value, sizeof value);
    return value;
}

static double f16_weight(const uint8_t *b, int i)
{
    return half_at(b, 2 * i);
}

static double bf16_weight(const uint8_t *b, int i)
{
    return f32_weight((const uint8_t[]){0, 0, b[0], b[1]}, i);
}

static double i32_weight(const uint8_t *b, int i)
{
    int32_t value;
    memcpy(&value, b + i * sizeof value, sizeof value);
    return value;
}

static double q4_0_weight(const uint8_t *b, int i)
{
    return half_at(b, 0) * (planar(b + 2, 16, 4, i) - 8);
}

static double q4_1_weight(const uint8_t *b, int i)
{
    return half_at(b, 0) * planar(b + 4, 16, 4, i) + half_at(b, 2);
}

static double q5_0_weight(const uint8_t *b, int i)
{
    return half_at(b, 0) * (planar(b + 6, 16, 4, i) + 16 * planar(b + 2, 1, 1, i) - 16);
}

static double q5_1_weight(const uint8_t *b, int i)
{
    return half_at(b, 0) * (planar(b + 8, 16, 4, i) + 16 * planar(b + 4, 1, 1, i)) + half_at(b, 2);
}

static double q8_0_weight(const uint8_t *b, int i)
{
    return half_at(b, 0) * signed_at(b, 2 + i);
}

static double q2_k_weight(const uint8_t *b, int i)
{
    return half_at(b, 80) * field(b, i / 16, 0, 4) * planar(b + 16, 32, 2, i) - half_at(b, 82) * field(b, i / 16, 4, 4);
}

static double q3_k_weight(const uint8_t *b, int i)
{
    int scale = planar(b + 96, 8, 4, i / 16) + 16 * planar(b + 104, 4, 2, i / 16) - 32;
    return half_at(b, 108) * scale * (planar(b + 32, 32, 2, i) - (planar(b, 32, 1, i) ? 0 : 4));
}

/* `which` is 0 for a group's scale, and 1 for its min. */
static int six_bits(const uint8_t *b, int group, int which)
{
    if (group < 4)
        return field(b, 4 + 4 * which + group, 0, 6);
    return field(b, 8 + group, 4 * which, 4) + 16 * field(b, 4 * which + group, 6, 2);
}

static double scaled_less_min(const uint8_t *b, int i, int q)
{
    return half_at(b, 0) * six_bits(b, i / 32, 0) * q - half_at(b, 2) * six_bits(b, i / 32, 1);
}

static double q4_k_weight(const uint8_t *b, int i)
{
    return scaled_less_min(b, i, planar(b + 16, 32, 4, i));
}

static double q5_k_weight(const uint8_t *b, int i)
{
    return scaled_less_min(b, i, planar(b + 48, 32, 4, i) + 16 * planar(b + 16, 32, 1, i));
}

static double q6_k_weight(const uint8_t *b, int i)
{
    return half_at(b, 208) * signed_at(b, 192 + i / 16) * (planar(b, 64, 4, i) + 16 * planar(b + 128, 32, 2, i) - 32);
}

static const int levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

static double iq4_nl_weight(const uint8_t *b, int i)
{
    return half_at(b, 0) * levels[planar(b + 2, 16, 4, i)];
}

static double iq4_xs_weight(const uint8_t *b, int i)
{
    int scale = planar(b + 4, 1, 4, i / 32) + 16 * planar(b + 2, 1, 2, i / 32) - 32;
    return half_at(b, 0) * scale * levels[planar(b + 8, 16, 4, i)];
}

static double mxfp4_weight(const uint8_t *b, int i)
{
    int bits = planar(b + 1, 16, 4, i);
    int exponent = bits >> 1 & 3;
    double magnitude = exponent ? ldexp(1 + 0.5 * (bits & 1), exponent - 1) : 0.5 * (bits & 1);
    return ldexp(bits & 8 ? -magnitude : magnitude, b[0] - 127);
}

static int bits_at(const uint8_t *bytes, int first, int width)
{
    int value = 0;
    for (int bit = 0; bit < width; bit++)
        value |= field(bytes, (first + bit) / 8, (first + bit) % 8, 1) << bit;
    return value;
}

/* Of seven stored signs from bit `first` on, and an eighth that is their parity. */
static int sign_of_seven(const uint8_t *bytes, int first, int i)
{
    return i % 8 < 7 ? bits_at(bytes, first + i % 8, 1) : __builtin_parity((unsigned)bits_at(bytes, first, 7));
}

static double from_book(const uint8_t *b, infer_type type, int place, int negative, int scale)
{
    return half_at(b, 0) * (2 * scale + 1) * code_book_of(type).magnitudes[place] * (negative ? -1 : 1);
}

static double iq2_xxs_weight(const uint8_t *b, int i)
{
    int group = 16 + i / 32 * 64;
    return from_book(b, INFER_TYPE_IQ2_XXS, 8 * bits_at(b, group + i % 32 / 8 * 8, 8) + i % 8,
                     sign_of_seven(b, group + 32 + i % 32 / 8 * 7, i), bits_at(b, group + 60, 4)) /
           8;
}

static double iq2_xs_weight(const uint8_t *b, int i)
{
    int octet = 16 + i / 8 * 16;
    return from_book(b, INFER_TYPE_IQ2_XS, 8 * bits_at(b, octet, 9) + i % 8, sign_of_seven(b, octet + 9, i),
                     planar(b + 66, 1, 4, i / 16)) /
           8;
}

static double iq2_s_weight(const uint8_t *b, int i)
{
    int entry = b[2 + i / 8] + 256 * planar(b + 66, 1, 2, i / 8);
    return from_book(b, INFER_TYPE_IQ2_S, 8 * entry + i % 8, bits_at(b + 34, i, 1), planar(b + 74, 1, 4, i / 16)) / 8;
}

static double iq3_xxs_weight(const uint8_t *b, int i)
{
    int group = i / 32 * 32;
    return from_book(b, INFER_TYPE_IQ3_XXS, 4 * b[2 + i / 4] + i % 4, sign_of_seven(b + 66, group + i % 32 / 8 * 7, i),
                     bits_at(b + 66, group + 28, 4)) /
           4;
}

static double iq3_s_weight(const uint8_t *b, int i)
{
    int entry = b[2 + i / 4] + 256 * bits_at(b + 66, i / 4, 1);
    return from_book(b, INFER_TYPE_IQ3_S, 4 * entry + i % 4, bits_at(b + 74, i, 1), planar(b + 106, 1, 4, i / 32));
}

static const struct format {
    int elements;
    size_t bytes;
    double (*weight)(const uint8_t *block, int i);
    size_t halves_at;
    float largest[2]; /* the most that each of the one or two halves there is multiplied by */
} formats[] = {
    [INFER_TYPE_F32] = {1, 4, f32_weight, 0, {0}},
    [INFER_TYPE_F16] = {1, 2, f16_weight, 0, {0}},
    [INFER_TYPE_BF16] = {1, 2, bf16_weight, 0, {0}},
    [INFER_TYPE_I32] = {1, 4, i32_weight, 0, {0}},
    [INFER_TYPE_Q4_0] = {32, 18, q4_0_weight, 0, {8}},
    [INFER_TYPE_Q4_1] = {32, 20, q4_1_weight, 0, {15, 2}},
    [INFER_TYPE_Q5_0] = {32, 22, q5_0_weight, 0, {16}},
    [INFER_TYPE_Q5_1] = {32, 24, q5_1_weight, 0, {31, 2}},
    [INFER_TYPE_Q8_0] = {32, 34, q8_0_weight, 0, {128}},
    [INFER_TYPE_Q2_K] = {256, 84, q2_k_weight, 80, {15 * 3, 15 * 2}},
    [INFER_TYPE_Q3_K] = {256, 110, q3_k_weight, 108, {32 * 4}},
    [INFER_TYPE_Q4_K] = {256, 144, q4_k_weight, 0, {63 * 15, 63 * 2}},
    [INFER_TYPE_Q5_K] = {256, 176, q5_k_weight, 0, {63 * 31, 63 * 2}},
    [INFER_TYPE_Q6_K] = {256, 210, q6_k_weight, 208, {128 * 32}},
    [INFER_TYPE_IQ4_NL] = {32, 18, iq4_nl_weight, 0, {127}},
    [INFER_TYPE_IQ4_XS] = {256, 136, iq4_xs_weight, 0, {32 * 127}},
    [INFER_TYPE_IQ2_XXS] = {256, 66, iq2_xxs_weight, 0, {4 * 43}},
    [INFER_TYPE_IQ2_XS] = {256, 74, iq2_xs_weight, 0, {4 * 43}},
    [INFER_TYPE_IQ2_S] = {256, 82, iq2_s_weight, 0, {4 * 43}},
    [INFER_TYPE_IQ3_XXS] = {256, 98, iq3_xxs_weight, 0, {8 * 62}},
    [INFER_TYPE_IQ3_S] = {256, 110, iq3_s_weight, 0, {31 * 15}},
    [INFER_TYPE_MXFP4] = {32, 17, mxfp4_weight, 0, {0}},
};

int64_t block_elements(infer_type type)
{
    return formats[type].elements;
}

size_t block_bytes(infer_type type)
{
    return formats[type].bytes;
}

static void random_block(struct rng *rng, const struct format *format, uint8_t *block)
{
    for (size_t i = 0; i < format->bytes; i++)
        block[i] = (uint8_t)rng_next(rng);
    if (format == &formats[INFER_TYPE_MXFP4])
        block[0] = 124 - block[0] % 8;
    /* Some scales come out subnormal, as they do in real files. */
    for (size_t i = 0; i < 2 && format->largest[i] > 0; i++) {
        uint16_t half = half_bits(rng_float(rng) / format->largest[i]);
        memcpy(block + format->halves_at + i * sizeof half, &half, sizeof half);
    }
}

void random_elements(struct rng *rng, infer_type type, void *data, int64_t count)
{
    const struct format *format = &formats[type];
    for (uint8_t *block = data; count > 0; count -= format->elements, block += format->bytes) {
        float value = rng_float(rng);
        if (type == INFER_TYPE_F32 || type == INFER_TYPE_F16)
            encode_elements(type, &value, block, 1);
        else if (type == INFER_TYPE_BF16)
            memcpy(block, (const char *)&value + format->bytes, format->bytes);
        else
            random_block(rng, format, block);
    }
}

void decode_elements(infer_type type, const void *data, float *values, int64_t count)
{
    const struct format *format = &formats[type];
    for (const uint8_t *block = data; count > 0; count -= format->elements, block += format->bytes)
        for (int i = 0; i < format->elements; i++)
            *values++ = (float)format->weight(block, i);
}

void encode_elements(infer_type type, const float *values, void *data, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        if (type == INFER_TYPE_F16)
            memcpy((uint16_t *)data + i, &(uint16_t){half_bits(values[i])}, sizeof(uint16_t));
        else if (type == INFER_TYPE_I32)
            memcpy((int32_t *)data + i, &(int32_t){(int32_t)values[i]}, sizeof(int32_t));
        else
            memcpy((float *)data + i, &values[i], sizeof(float));
    }
}
