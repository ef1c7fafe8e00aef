/* 16-bit floats, in portable C. */
#ifndef CPU_HALF_H
#define CPU_HALF_H

#include <stdint.h>
#include <string.h>

static inline float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float bf16_to_float(uint16_t value)
{
    return float_from_bits((uint32_t)value << 16);
}

static inline float f16_to_float(uint16_t value)
{
    uint32_t sign = (uint32_t)(value & 0x8000) << 16;
    uint32_t magnitude = value & 0x7fff;
    if (magnitude < 0x0400) /* subnormal */
        return float_from_bits(sign | bits_of_float((float)magnitude * 0x1p-24F));
    uint32_t rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
    return float_from_bits(sign | ((magnitude << 13) + (rebias << 23)));
}

/* Rounds to the nearest, and a tie to even. */
static inline uint16_t f16_from_float(float value)
{
    uint32_t sign = bits_of_float(value) >> 16 & 0x8000;
    uint32_t magnitude = bits_of_float(value) & 0x7fffffff;
    if (magnitude > 0x7f800000)
        return (uint16_t)(sign | 0x7e00);
    if (magnitude >= bits_of_float(65520.0F))
        return (uint16_t)(sign | 0x7c00);
    if (magnitude < bits_of_float(0x1p-14F)) /* floats from 0.5 up are spaced as subnormal halves are */
        return (uint16_t)(sign | (bits_of_float(float_from_bits(magnitude) + 0.5F) - bits_of_float(0.5F)));
    magnitude += 0xfff + (magnitude >> 13 & 1);
    return (uint16_t)(sign | (magnitude - ((127 - 15) << 23)) >> 13);
}

#endif
