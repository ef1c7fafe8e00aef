/* The blocks of the types that have a code book, and how each gives a group of 32 weights. */
#ifndef CPU_BOOK_BLOCKS_H
#define CPU_BOOK_BLOCKS_H

#include "cpu/blocks.h"
#include "graph/code_books.h"

struct iq2_xxs {
    uint16_t d;
    struct {
        uint8_t indices[4];
        uint8_t signs_and_scale[4];
    } groups[SUPER_GROUPS];
};

struct iq2_xs {
    uint16_t d;
    uint16_t octets[SUPER_GROUPS][4]; /* an index of nine bits, and above it seven signs */
    uint8_t scales[SUPER_GROUPS];
};

struct iq2_s {
    uint16_t d;
    uint8_t indices[SUPER_GROUPS][4];
    uint8_t signs[SUPER_GROUPS][4];
    uint8_t high[SUPER_GROUPS]; /* two more bits of each index */
    uint8_t scales[SUPER_GROUPS];
};

struct iq3_xxs {
    uint16_t d;
    uint8_t indices[SUPER_GROUPS][8];
    uint8_t signs_and_scale[SUPER_GROUPS][4];
};

struct iq3_s {
    uint16_t d;
    uint8_t indices[SUPER_GROUPS][8];
    uint8_t high[SUPER_GROUPS]; /* one more bit of each index */
    uint8_t signs[SUPER_GROUPS][4];
    uint8_t scales[SUPER_GROUPS / 2];
};

/* Weight i is d * scales[i / 16] * (byte i of the magnitudes), and negative if `signs` has bit i. */
struct book_group {
    uint64_t magnitudes[4];
    uint32_t signs;
    float scales[2];
};

static inline uint32_t word_at(const uint8_t bytes[4])
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline uint64_t two_quads(const uint8_t *book, size_t first, size_t second)
{
    return word_at(book + 4 * first) | (uint64_t)word_at(book + 4 * second) << 32;
}

static inline uint64_t octet_at(const uint8_t *book, size_t index)
{
    return two_quads(book, 2 * index, 2 * index + 1);
}

/* Where only seven signs are stored, the eighth makes their number even. */
static inline uint32_t eight_signs(uint32_t bits)
{
    return (bits & 0x7f) | (uint32_t)__builtin_parity(bits & 0x7f) << 7;
}

static inline float odd_scale(uint32_t nibble, float factor)
{
    return (float)(2 * (nibble & 15) + 1) * factor;
}

/* Of the XXS types: four times seven signs, and a scale. */
static inline struct book_group signs_and_scale(uint32_t word, float factor)
{
    struct book_group group = {.scales = {odd_scale(word >> 28, factor), odd_scale(word >> 28, factor)}};
    for (int i = 0; i < 4; i++)
        group.signs |= eight_signs(word >> 7 * i) << 8 * i;
    return group;
}

static inline struct book_group two_scales(uint8_t nibbles)
{
    return (struct book_group){.scales = {odd_scale(nibbles, 0.125F), odd_scale(nibbles >> 4, 0.125F)}};
}

static inline struct book_group iq2_xxs_group(const struct iq2_xxs *block, const uint8_t *book, int g)
{
    struct book_group group = signs_and_scale(word_at(block->groups[g].signs_and_scale), 0.125F);
    for (int i = 0; i < 4; i++)
        group.magnitudes[i] = octet_at(book, block->groups[g].indices[i]);
    return group;
}

static inline struct book_group iq2_xs_group(const struct iq2_xs *block, const uint8_t *book, int g)
{
    struct book_group group = two_scales(block->scales[g]);
    for (int i = 0; i < 4; i++) {
        group.magnitudes[i] = octet_at(book, block->octets[g][i] & 511);
        group.signs |= eight_signs(block->octets[g][i] >> 9) << 8 * i;
    }
    return group;
}

static inline struct book_group iq2_s_group(const struct iq2_s *block, const uint8_t *book, int g)
{
    struct book_group group = two_scales(block->scales[g]);
    group.signs = word_at(block->signs[g]);
    for (int i = 0; i < 4; i++)
        group.magnitudes[i] = octet_at(book, block->indices[g][i] | (block->high[g] >> 2 * i & 3) << 8);
    return group;
}

static inline struct book_group iq3_xxs_group(const struct iq3_xxs *block, const uint8_t *book, int g)
{
    struct book_group group = signs_and_scale(word_at(block->signs_and_scale[g]), 0.25F);
    for (int i = 0; i < 8; i += 2)
        group.magnitudes[i / 2] = two_quads(book, block->indices[g][i], block->indices[g][i + 1]);
    return group;
}

static inline struct book_group iq3_s_group(const struct iq3_s *block, const uint8_t *book, int g)
{
    float scale = odd_scale(block->scales[g / 2] >> g % 2 * 4, 1);
    struct book_group group = {.signs = word_at(block->signs[g]), .scales = {scale, scale}};
    for (int i = 0; i < 8; i += 2)
        group.magnitudes[i / 2] = two_quads(book, block->indices[g][i] | (block->high[g] >> i & 1) << 8,
                                            block->indices[g][i + 1] | (block->high[g] >> i & 2) << 7);
    return group;
}

#endif
