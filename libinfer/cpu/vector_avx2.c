/* The inner loops with AVX2, FMA and F16C.
 *
 * Each type says once how a block unpacks, by handing its groups to a sink. Inlined, that one description
 * becomes both the decoder, whose sink stores, and the dot product, whose sink multiplies.
 */
#include "cpu/vector.h"

#ifdef __x86_64__

#include "cpu/book_blocks.h"

#include <cpuid.h>
#include <immintrin.h>

#define AVX2 static __attribute__((target("avx2,fma,f16c")))
#define INLINE AVX2 inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")

enum { LANES = 8, QUARTERS = GROUP / LANES, PREFETCH_BYTES = 1024 };

struct sink {
    bool stores; /* a constant, once inlined */
    float *out;
    const float *x;
    __m256 sums[QUARTERS];
};

INLINE float sum_lanes(__m256 v)
{
    __m128 half = _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    half = _mm_add_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_add_ss(half, _mm_movehdup_ps(half)));
}

INLINE float sink_total(const struct sink *sink)
{
    const __m256 *sums = sink->sums;
    return sum_lanes(_mm256_add_ps(_mm256_add_ps(sums[0], sums[1]), _mm256_add_ps(sums[2], sums[3])));
}

INLINE void sink_put(struct sink *sink, int quarter, __m256 weights)
{
    if (sink->stores) {
        _mm256_storeu_ps(sink->out, weights);
        sink->out += LANES;
    } else {
        sink->sums[quarter] = _mm256_fmadd_ps(weights, _mm256_loadu_ps(sink->x), sink->sums[quarter]);
        sink->x += LANES;
    }
}

/* Widening puts each signed byte at the top of a word, which takes one shuffle within lanes and no sign
 * extension. The values come out 2^24 times too large, and the scales make up for it. */
#define UNWIDEN 0x1p-24F

INLINE void widen(__m256i bytes, __m256 quarters[QUARTERS])
{
    __m256i dealt = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
    __m256i picks = _mm256_setr_epi32(0x00808080, 0x01808080, 0x02808080, 0x03808080, 0x00808080, 0x01808080,
                                      0x02808080, 0x03808080);
    UNROLLED
    for (int q = 0; q < QUARTERS; q++) {
        __m256i pick = _mm256_add_epi32(picks, _mm256_set1_epi32(q << 26));
        quarters[q] = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(dealt, pick));
    }
}

/* A group whose weights are byte * scale, with a scale for each half. */
INLINE void put_scaled(struct sink *sink, __m256i bytes, __m256 first, __m256 second)
{
    __m256 quarters[QUARTERS];
    widen(bytes, quarters);
    UNROLLED
    for (int q = 0; q < QUARTERS; q += 2) {
        __m256 scale = q ? second : first;
        if (sink->stores) {
            sink_put(sink, q, _mm256_mul_ps(quarters[q], scale));
            sink_put(sink, q + 1, _mm256_mul_ps(quarters[q + 1], scale));
        } else {
            __m256 pair = _mm256_mul_ps(quarters[q], _mm256_loadu_ps(sink->x));
            pair = _mm256_fmadd_ps(quarters[q + 1], _mm256_loadu_ps(sink->x + LANES), pair);
            sink->sums[q] = _mm256_fmadd_ps(pair, scale, sink->sums[q]);
            sink->x += GROUP / 2;
        }
    }
}

/* And one whose weights are byte * scale + offset. */
INLINE void put_offset(struct sink *sink, __m256i bytes, const __m256 scales[2], const __m256 offsets[2])
{
    __m256 quarters[QUARTERS];
    widen(bytes, quarters);
    UNROLLED
    for (int q = 0; q < QUARTERS; q++)
        sink_put(sink, q, _mm256_fmadd_ps(quarters[q], scales[q / 2], offsets[q / 2]));
}

INLINE void put_uniform(struct sink *sink, __m256i bytes, __m256 scale, __m256 offset)
{
    put_offset(sink, bytes, (__m256[]){scale, scale}, (__m256[]){offset, offset});
}

INLINE __m256 splat_f16(uint16_t value, float factor)
{
    return _mm256_mul_ps(_mm256_cvtph_ps(_mm_set1_epi16((short)value)), _mm256_set1_ps(factor));
}

INLINE __m256i load_group(const void *bytes)
{
    return _mm256_loadu_si256(bytes);
}

/* Bits [from, from + width) of each byte, moved to begin at bit `to`. */
INLINE __m256i field(__m256i bytes, int from, int width, int to)
{
    __m256i moved = from >= to ? _mm256_srli_epi16(bytes, from - to) : _mm256_slli_epi16(bytes, to - from);
    return _mm256_and_si256(moved, _mm256_set1_epi8((char)(((1 << width) - 1) << to)));
}

INLINE __m256i less(__m256i bytes, char amount)
{
    return _mm256_sub_epi8(bytes, _mm256_set1_epi8(amount));
}

INLINE __m256i load_nibbles(const uint8_t nibbles[16])
{
    __m256i twice = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)nibbles));
    return field(_mm256_srlv_epi64(twice, _mm256_setr_epi64x(0, 0, 4, 4)), 0, 4, 0);
}

/* Byte i is -1 where bit i is set, and else 0. */
INLINE __m256i spread_bits(uint32_t bits)
{
    const int64_t each = 0x0101010101010101;
    __m256i spread =
        _mm256_shuffle_epi8(_mm256_set1_epi32((int32_t)bits), _mm256_setr_epi64x(0, each, 2 * each, 3 * each));
    __m256i own_bit = _mm256_set1_epi64x((int64_t)UINT64_C(0x8040201008040201));
    return _mm256_cmpeq_epi8(_mm256_and_si256(spread, own_bit), own_bit);
}

INLINE __m256i load_five_bits(const uint8_t nibbles[16], const uint8_t fifth[4])
{
    return _mm256_or_si256(load_nibbles(nibbles), field(spread_bits(word_at(fifth)), 4, 1, 4));
}

INLINE __m256i look_up(const int8_t levels[16], const uint8_t nibbles[16])
{
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)levels)),
                               load_nibbles(nibbles));
}

/* Eight small scales times the block's own. */
INLINE void expand_scales(const int8_t *small, __m256 factor, float *out)
{
    __m256 scales = _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)small)));
    _mm256_storeu_ps(out, _mm256_mul_ps(scales, factor));
    __asm__("" : "+m"(*(float(*)[LANES])out)); /* a broadcast from memory is a load; from a register, shuffles */
}

INLINE void expand_16_scales(const int8_t small[16], __m256 factor, float out[16])
{
    expand_scales(small, factor, out);
    expand_scales(small + LANES, factor, out + LANES);
}

INLINE void q4_0_block(const struct q4_0 *block, struct sink *sink)
{
    __m256 d = splat_f16(block->d, UNWIDEN);
    put_scaled(sink, less(load_nibbles(block->nibbles), 8), d, d);
}

INLINE void q4_1_block(const struct q4_1 *block, struct sink *sink)
{
    put_uniform(sink, load_nibbles(block->nibbles), splat_f16(block->d, UNWIDEN), splat_f16(block->min, 1));
}

INLINE void q5_0_block(const struct q5_0 *block, struct sink *sink)
{
    __m256 d = splat_f16(block->d, UNWIDEN);
    put_scaled(sink, less(load_five_bits(block->nibbles, block->fifth), 16), d, d);
}

INLINE void q5_1_block(const struct q5_1 *block, struct sink *sink)
{
    put_uniform(sink, load_five_bits(block->nibbles, block->fifth), splat_f16(block->d, UNWIDEN),
                splat_f16(block->min, 1));
}

INLINE void q8_0_block(const struct q8_0 *block, struct sink *sink)
{
    __m256 d = splat_f16(block->d, UNWIDEN);
    put_scaled(sink, load_group(block->values), d, d);
}

INLINE void iq4_nl_block(const struct iq4_nl *block, struct sink *sink)
{
    __m256 d = splat_f16(block->d, UNWIDEN);
    put_scaled(sink, look_up(iq4_levels, block->nibbles), d, d);
}

INLINE void iq4_xs_block(const struct iq4_xs *block, struct sink *sink)
{
    __m256 d = splat_f16(block->d, UNWIDEN);
    UNROLLED
    for (int g = 0; g < SUPER_GROUPS; g++) {
        __m256 scale = _mm256_mul_ps(d, _mm256_set1_ps((float)iq4_xs_scale(block, g)));
        put_scaled(sink, look_up(iq4_levels, block->nibbles[g]), scale, scale);
    }
}

INLINE void mxfp4_block(const struct mxfp4 *block, struct sink *sink)
{
    __m256 scale = _mm256_set1_ps(mxfp4_scale(block) * UNWIDEN);
    put_scaled(sink, look_up(mxfp4_levels, block->nibbles), scale, scale);
}

INLINE void put_book_group(struct sink *sink, struct book_group group, float d)
{
    const int64_t *octets = (const int64_t *)group.magnitudes;
    __m256i negative = spread_bits(group.signs);
    __m256i flipped = _mm256_xor_si256(_mm256_setr_epi64x(octets[0], octets[1], octets[2], octets[3]), negative);
    put_scaled(sink, _mm256_sub_epi8(flipped, negative), _mm256_set1_ps(d * group.scales[0]),
               _mm256_set1_ps(d * group.scales[1]));
}

#define DEFINE_BOOK_BLOCK(name, TYPE, weights)                                                                         \
    INLINE void name##_block(const struct name *block, struct sink *sink)                                              \
    {                                                                                                                  \
        const uint8_t *book = code_book_of(INFER_TYPE_##TYPE).magnitudes;                                              \
        for (int g = 0; g < SUPER_GROUPS; g++)                                                                         \
            put_book_group(sink, name##_group(block, book, g), _cvtsh_ss(block->d) * UNWIDEN);                         \
    }
CODE_BOOK_TYPES(DEFINE_BOOK_BLOCK)

INLINE void q2_k_block(const struct q2_k *block, struct sink *sink)
{
    int8_t small[2][16];
    float scales[16];
    float mins[16];
    _mm256_storeu_si256((void *)small, load_nibbles(block->scales));
    expand_16_scales(small[0], splat_f16(block->d, UNWIDEN), scales);
    expand_16_scales(small[1], splat_f16(block->min, -1), mins);
    UNROLLED
    for (int g = 0, s = 0; g < SUPER_GROUPS; g++, s += 2)
        put_offset(sink, field(load_group(block->low[g / 4]), g % 4 * 2, 2, 0),
                   (__m256[]){_mm256_set1_ps(scales[s]), _mm256_set1_ps(scales[s + 1])},
                   (__m256[]){_mm256_set1_ps(mins[s]), _mm256_set1_ps(mins[s + 1])});
}

INLINE void q3_k_block(const struct q3_k *block, struct sink *sink)
{
    int8_t small[16];
    float scales[16];
    unpack_q3_k_scales(block->scales, small);
    expand_16_scales(small, splat_f16(block->d, UNWIDEN), scales);
    UNROLLED
    for (int g = 0, s = 0; g < SUPER_GROUPS; g++, s += 2) {
        __m256i q = _mm256_or_si256(field(load_group(block->low[g / 4]), g % 4 * 2, 2, 0),
                                    field(load_group(block->high), g, 1, 2));
        put_scaled(sink, less(q, 4), _mm256_set1_ps(scales[s]), _mm256_set1_ps(scales[s + 1]));
    }
}

INLINE void expand_scales_and_mins(const uint8_t packed[12], uint16_t d, uint16_t min, float out[16])
{
    int8_t small[16];
    unpack_scales_and_mins(packed, small);
    expand_scales(small, splat_f16(d, UNWIDEN), out);
    expand_scales(small + SUPER_GROUPS, splat_f16(min, -1), out + SUPER_GROUPS);
}

INLINE void q4_k_block(const struct q4_k *block, struct sink *sink)
{
    float scales[16];
    expand_scales_and_mins(block->scales, block->d, block->min, scales);
    UNROLLED
    for (int g = 0; g < SUPER_GROUPS; g++)
        put_uniform(sink, field(load_group(block->low[g / 2]), g % 2 * 4, 4, 0), _mm256_set1_ps(scales[g]),
                    _mm256_set1_ps(scales[SUPER_GROUPS + g]));
}

INLINE void q5_k_block(const struct q5_k *block, struct sink *sink)
{
    float scales[16];
    expand_scales_and_mins(block->scales, block->d, block->min, scales);
    UNROLLED
    for (int g = 0; g < SUPER_GROUPS; g++) {
        __m256i q = _mm256_or_si256(field(load_group(block->low[g / 2]), g % 2 * 4, 4, 0),
                                    field(load_group(block->high), g, 1, 4));
        put_uniform(sink, q, _mm256_set1_ps(scales[g]), _mm256_set1_ps(scales[SUPER_GROUPS + g]));
    }
}

INLINE void q6_k_block(const struct q6_k *block, struct sink *sink)
{
    float scales[16];
    expand_16_scales(block->scales, splat_f16(block->d, UNWIDEN), scales);
    UNROLLED
    for (int g = 0, s = 0; g < SUPER_GROUPS; g++, s += 2) {
        __m256i q = _mm256_or_si256(field(load_group(block->low[g / 4 * 2 + g % 2]), g % 4 / 2 * 4, 4, 0),
                                    field(load_group(block->high[g / 4]), g % 4 * 2, 2, 4));
        put_scaled(sink, less(q, 32), _mm256_set1_ps(scales[s]), _mm256_set1_ps(scales[s + 1]));
    }
}

/* The float types, as blocks of one group. A row may end inside one. */
struct f32 {
    float values[QUARTERS][LANES];
};

struct f16 {
    uint16_t values[QUARTERS][LANES];
};

struct bf16 {
    uint16_t values[QUARTERS][LANES];
};

INLINE void f32_block(const struct f32 *block, struct sink *sink)
{
    UNROLLED
    for (int q = 0; q < QUARTERS; q++)
        sink_put(sink, q, _mm256_loadu_ps(block->values[q]));
}

INLINE void f16_block(const struct f16 *block, struct sink *sink)
{
    UNROLLED
    for (int q = 0; q < QUARTERS; q++)
        sink_put(sink, q, _mm256_cvtph_ps(_mm_loadu_si128((const void *)block->values[q])));
}

INLINE void bf16_block(const struct bf16 *block, struct sink *sink)
{
    UNROLLED
    for (int q = 0; q < QUARTERS; q++) {
        __m256i words = _mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)block->values[q]));
        sink_put(sink, q, _mm256_castsi256_ps(_mm256_slli_epi32(words, 16)));
    }
}

/* A mat-vec streams its weights from memory, faster than the hardware's prefetcher brings them. */
INLINE void prefetch_ahead(const void *block, size_t size)
{
    for (size_t line = 0; line < size; line += 64)
        _mm_prefetch((const char *)block + PREFETCH_BYTES + line, _MM_HINT_T0);
}

#define WEIGHT_TYPES(X) X(f32, F32, GROUP) X(f16, F16, GROUP) X(bf16, BF16, GROUP) QUANTISED_TYPES(X)

#define DEFINE_ROW_OPS(name, TYPE, weights)                                                                            \
    AVX2 void decode_##name(const void *row, float *out, int64_t count)                                                \
    {                                                                                                                  \
        struct sink sink = {.stores = true};                                                                           \
        const struct name *block = row;                                                                                \
        for (sink.out = out; count >= (weights); count -= (weights))                                                   \
            name##_block(block++, &sink);                                                                              \
        if (count)                                                                                                     \
            vector_portable.rows[INFER_TYPE_##TYPE].decode(block, sink.out, count);                                    \
    }                                                                                                                  \
    AVX2 float dot_##name(const void *row, const float *x, int64_t count)                                              \
    {                                                                                                                  \
        struct sink sink = {.x = x};                                                                                   \
        const struct name *block = row;                                                                                \
        for (; count >= (weights); count -= (weights)) {                                                               \
            prefetch_ahead(block, sizeof *block);                                                                      \
            name##_block(block++, &sink);                                                                              \
        }                                                                                                              \
        float sum = sink_total(&sink);                                                                                 \
        return count ? sum + vector_portable.rows[INFER_TYPE_##TYPE].dot(block, sink.x, count) : sum;                  \
    }
WEIGHT_TYPES(DEFINE_ROW_OPS)

AVX2 void encode_f16(const float *x, uint16_t *out, int64_t count)
{
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        _mm_storeu_si128((void *)(out + i), _mm256_cvtps_ph(_mm256_loadu_ps(x + i), _MM_FROUND_TO_NEAREST_INT));
    for (; i < count; i++)
        out[i] = _cvtss_sh(x[i], _MM_FROUND_TO_NEAREST_INT);
}

/* Twelve sums, three columns and one row take all sixteen registers. */
AVX2 void tile(const float *rows, int64_t stride, const float *const columns[TILE_COLUMNS], int64_t count,
               float sums[TILE_COLUMNS][TILE_ROWS])
{
    __m256 lanes[TILE_COLUMNS][TILE_ROWS] = {0};
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        __m256 x[TILE_COLUMNS];
        UNROLLED
        for (int c = 0; c < TILE_COLUMNS; c++)
            x[c] = _mm256_loadu_ps(columns[c] + i);
        UNROLLED
        for (int r = 0; r < TILE_ROWS; r++) {
            __m256 row = _mm256_loadu_ps(rows + r * stride + i);
            __asm__("" : "+x"(row)); /* one load, not one folded into each multiply */
            UNROLLED
            for (int c = 0; c < TILE_COLUMNS; c++)
                lanes[c][r] = _mm256_fmadd_ps(row, x[c], lanes[c][r]);
        }
    }
    UNROLLED
    for (int c = 0; c < TILE_COLUMNS; c++) {
        __m256 four =
            _mm256_hadd_ps(_mm256_hadd_ps(lanes[c][0], lanes[c][1]), _mm256_hadd_ps(lanes[c][2], lanes[c][3]));
        _mm_storeu_ps(sums[c], _mm_add_ps(_mm256_castps256_ps128(four), _mm256_extractf128_ps(four, 1)));
    }
    for (; i < count; i++)
        for (int c = 0; c < TILE_COLUMNS; c++)
            for (int r = 0; r < TILE_ROWS; r++)
                sums[c][r] += rows[r * stride + i] * columns[c][i];
}

INLINE void mix_vectors(const float *rows, const float *weights, int64_t row_count, int64_t stride, float *out,
                        int64_t vectors)
{
    __m256 sums[QUARTERS];
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        sums[v] = _mm256_loadu_ps(out + v * LANES);
    for (int64_t r = 0; r < row_count; r++) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            sums[v] =
                _mm256_fmadd_ps(_mm256_set1_ps(weights[r]), _mm256_loadu_ps(rows + r * stride + v * LANES), sums[v]);
    }
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        _mm256_storeu_ps(out + v * LANES, sums[v]);
}

AVX2 void mix(const float *rows, const float *weights, int64_t row_count, float *out, int64_t count)
{
    int64_t i = 0;
    for (; i + GROUP <= count; i += GROUP)
        mix_vectors(rows + i, weights, row_count, count, out + i, QUARTERS);
    for (; i + LANES <= count; i += LANES)
        mix_vectors(rows + i, weights, row_count, count, out + i, 1);
    for (; i < count; i++)
        for (int64_t r = 0; r < row_count; r++)
            out[i] += weights[r] * rows[r * count + i];
}

#define ROW_OPS(name, TYPE, weights) [INFER_TYPE_##TYPE] = {decode_##name, dot_##name},

const struct vector_ops *vector_avx2(void)
{
    static const struct vector_ops ops = {{WEIGHT_TYPES(ROW_OPS)}, encode_f16, tile, mix};
    unsigned leaf[4];
    bool f16c = __get_cpuid(1, &leaf[0], &leaf[1], &leaf[2], &leaf[3]) && (leaf[2] & bit_F16C);
    return f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &ops : NULL;
}

#else

const struct vector_ops *vector_avx2(void)
{
    return NULL;
}

#endif
