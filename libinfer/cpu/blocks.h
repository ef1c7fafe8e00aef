/* The layout of GGUF's quantised blocks. `d` is a half-precision scale, and `min` an offset or its scale. */
#ifndef CPU_BLOCKS_H
#define CPU_BLOCKS_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A block is one group of 32 weights, or eight. */
enum { GROUP = 32, SUPER = 256, SUPER_GROUPS = SUPER / GROUP };

/* X(name, TYPE, weights in a block). These have their blocks in book_blocks.h. */
#define CODE_BOOK_TYPES(X)                                                                                             \
    X(iq2_xxs, IQ2_XXS, SUPER)                                                                                         \
    X(iq2_xs, IQ2_XS, SUPER)                                                                                           \
    X(iq2_s, IQ2_S, SUPER)                                                                                             \
    X(iq3_xxs, IQ3_XXS, SUPER)                                                                                         \
    X(iq3_s, IQ3_S, SUPER)

#define QUANTISED_TYPES(X)                                                                                             \
    X(q4_0, Q4_0, GROUP)                                                                                               \
    X(q4_1, Q4_1, GROUP)                                                                                               \
    X(q5_0, Q5_0, GROUP)                                                                                               \
    X(q5_1, Q5_1, GROUP)                                                                                               \
    X(q8_0, Q8_0, GROUP)                                                                                               \
    X(iq4_nl, IQ4_NL, GROUP)                                                                                           \
    X(mxfp4, MXFP4, GROUP)                                                                                             \
    X(q2_k, Q2_K, SUPER)                                                                                               \
    X(q3_k, Q3_K, SUPER)                                                                                               \
    X(q4_k, Q4_K, SUPER)                                                                                               \
    X(q5_k, Q5_K, SUPER)                                                                                               \
    X(q6_k, Q6_K, SUPER)                                                                                               \
    X(iq4_xs, IQ4_XS, SUPER)                                                                                           \
    CODE_BOOK_TYPES(X)

/* In 16 bytes of `nibbles`, the low halves are weights 0 to 15 of a group, and the high halves the rest. */
struct q4_0 {
    uint16_t d;
    uint8_t nibbles[16];
};

struct q4_1 {
    uint16_t d, min;
    uint8_t nibbles[16];
};

struct q5_0 {
    uint16_t d;
    uint8_t fifth[4];
    uint8_t nibbles[16];
};

struct q5_1 {
    uint16_t d, min;
    uint8_t fifth[4];
    uint8_t nibbles[16];
};

struct q8_0 {
    uint16_t d;
    int8_t values[GROUP];
};

struct iq4_nl {
    uint16_t d;
    uint8_t nibbles[16];
};

struct mxfp4 {
    uint8_t exponent;
    uint8_t nibbles[16];
};

struct iq4_xs {
    uint16_t d;
    uint16_t scales_high;
    uint8_t scales_low[4];
    uint8_t nibbles[SUPER_GROUPS][16];
};

/* In the K types, byte i of a row of 32 holds bits of weight i of several groups. */
struct q2_k {
    uint8_t scales[16]; /* for 16 weights each: the scale, and above it the min */
    uint8_t low[2][GROUP];
    uint16_t d, min;
};

struct q3_k {
    uint8_t high[GROUP];
    uint8_t low[2][GROUP];
    uint8_t scales[12];
    uint16_t d;
};

struct q4_k {
    uint16_t d, min;
    uint8_t scales[12];
    uint8_t low[4][GROUP];
};

struct q5_k {
    uint16_t d, min;
    uint8_t scales[12];
    uint8_t high[GROUP];
    uint8_t low[4][GROUP];
};

struct q6_k {
    uint8_t low[4][GROUP];
    uint8_t high[2][GROUP];
    int8_t scales[16];
    uint16_t d;
};

static const int8_t iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

/* The E2M1 floats of the OCP Microscaling formats, doubled so that they are whole. */
static const int8_t mxfp4_levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

/* Half of 2^(exponent - 127). The least, which no normal float holds, becomes 0. */
static inline float mxfp4_scale(const struct mxfp4 *block)
{
    uint32_t bits = (uint32_t)block->exponent << 23;
    float power;
    memcpy(&power, &bits, sizeof power);
    return power / 2;
}

/* Four bytes at a time. The files are little-endian, and so are the hosts that we run on. */
#define EACH_BYTE(value) (UINT32_C(0x01010101) * (value))

/* Q4_K and Q5_K: eight 6-bit scales, then eight 6-bit mins. */
static inline void unpack_scales_and_mins(const uint8_t packed[12], int8_t out[16])
{
    uint32_t in[3];
    memcpy(in, packed, sizeof in);
    uint32_t words[4] = {
        in[0] & EACH_BYTE(0x3f),
        (in[2] & EACH_BYTE(0x0f)) | (in[0] >> 2 & EACH_BYTE(0x30)),
        in[1] & EACH_BYTE(0x3f),
        (in[2] >> 4 & EACH_BYTE(0x0f)) | (in[1] >> 2 & EACH_BYTE(0x30)),
    };
    memcpy(out, words, sizeof words);
}

static inline void unpack_q3_k_scales(const uint8_t packed[12], int8_t out[16])
{
    for (int i = 0; i < 16; i++) {
        int low = packed[i % 8] >> (i / 8 * 4) & 15;
        int high = packed[8 + i % 4] >> (i / 4 * 2) & 3;
        out[i] = (int8_t)((low | high << 4) - 32);
    }
}

static inline int iq4_xs_scale(const struct iq4_xs *block, int group)
{
    int low = block->scales_low[group / 2] >> (group % 2 * 4) & 15;
    int high = block->scales_high >> (group * 2) & 3;
    return (low | high << 4) - 32;
}

#endif
