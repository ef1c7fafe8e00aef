// Reads weights of any type, a unit at a time. A unit is 32 weights of a row, in two runs of 16
// neighbours, and is what one 16-byte load of a 4-bit type holds. Fetching and decoding are apart,
// so that a kernel can have loads in flight while it computes.
//
// The planes of each type are those of libinfer/vulkan/planes.c, in the same order.

const uint TYPE_Q4_0 = 2, TYPE_Q4_1 = 3, TYPE_Q5_0 = 6, TYPE_Q5_1 = 7, TYPE_Q2_K = 10, TYPE_Q3_K = 11,
           TYPE_Q4_K = 12, TYPE_Q5_K = 13, TYPE_Q6_K = 14, TYPE_IQ2_XXS = 16, TYPE_IQ2_XS = 17, TYPE_IQ3_XXS = 18,
           TYPE_IQ4_NL = 20, TYPE_IQ3_S = 21, TYPE_IQ2_S = 22, TYPE_IQ4_XS = 23, TYPE_MXFP4 = 39;

// Only the words that a type fills take registers.
struct Fetched {
    uvec4 words[8];
};

// Weight i of run r is scale[r] * (byte i of codes[r]) + offset[r].
struct Unit {
    uvec4 codes[2];
    vec2 scale;
    vec2 offset;
    float zero; // the code that means 0, in a type that has one: offset is then -zero * scale
};

// Whose codes are just the nibbles of words[0]: the lower ones for the first run, and the upper for the second.
bool has_plain_nibbles(uint type)
{
    return type == TYPE_Q4_0 || type == TYPE_Q4_1 || type == TYPE_Q4_K;
}

bool is_quantised(uint type)
{
    return type != TYPE_F32 && type != TYPE_F16 && type != TYPE_BF16;
}

uint block_weights(uint type)
{
    return !is_quantised(type) ? 1 : type < TYPE_Q2_K || type == TYPE_IQ4_NL || type == TYPE_MXFP4 ? 32 : 256;
}

// Where in its row quad `quad` (0 to 7) of a unit begins.
uint quad_position(uint type, uint unit, uint quad)
{
    uint run = quad / 4;
    uint within = quad % 4 * 4;
    if (type == TYPE_Q4_K || type == TYPE_Q5_K)
        return unit / 2 * 64 + unit % 2 * 16 + run * 32 + within;
    if (type == TYPE_Q2_K || type == TYPE_Q3_K || type == TYPE_Q6_K)
        return unit / 4 * 128 + unit % 4 * 16 + run * 64 + within;
    return unit * 32 + run * 16 + within;
}

// The other way: which of the first four units has `position`, and in which run.
uvec2 run_at(uint type, uint position)
{
    if (type == TYPE_Q4_K || type == TYPE_Q5_K)
        return uvec2(position / 64 * 2 + position / 16 % 2, position / 32 % 2);
    if (type == TYPE_Q2_K || type == TYPE_Q3_K || type == TYPE_Q6_K)
        return uvec2(position / 16 % 4, position / 64);
    return uvec2(position / 32, position / 16 % 2);
}

// Older compilers make invalid SPIR-V of `?:` between structs in push constants.
weights either(bool second, weights a, weights b)
{
    return weights(second ? b.data : a.data, second ? b.blocks : a.blocks, second ? b.first : a.first);
}

// Where a block's field of `size` bytes lies, and `within` that. `before` is the bytes that a block has in the planes
// ahead of this one. A tensor is under 4 GiB.
uint64_t field(weights w, uint block, uint before, uint size, uint within)
{
    return w.data + uint64_t(w.blocks) * before + uint64_t(block * size + within);
}

#define FETCH_2(before) uint(ConstU16(field(w, block, before, 2, 0)).at[0])
#define FETCH_4(before) ConstU32(field(w, block, before, 4, 0)).at[0]
// Piece `index` of a field.
#define FETCH_8(before, size, index) ConstU32x2(field(w, block, before, size, 8 * (index))).at[0]
#define FETCH_16(before, size, index) ConstU32x4(field(w, block, before, size, 16 * (index))).at[0]

void scale_around(inout Unit unit, vec2 scale, float zero)
{
    unit.scale = scale;
    unit.offset = -zero * scale;
    unit.zero = zero;
}

// Each byte is 128 plus its magnitude, or minus that where its byte of `negative` is 1.
uint signed_codes(uint magnitudes, uint negative)
{
    return magnitudes + 0x80808080u - negative ^ negative * 0xff;
}

#include "code_books.glsl"

Fetched fetch_small_block(uint type, weights w, uint block)
{
    Fetched f;
    f.words[0] = FETCH_16(0, 16, 0);
    if (type == TYPE_Q4_0 || type == TYPE_IQ4_NL) {
        f.words[2].x = FETCH_2(16);
    } else if (type == TYPE_MXFP4) {
        // Not every device can load a byte.
        f.words[2].xy = uvec2(ConstU16(field(w, block & ~1u, 16, 1, 0)).at[0], block % 2 * 8);
    } else if (type == TYPE_Q4_1) {
        f.words[2].x = FETCH_4(16);
    } else if (type == TYPE_Q8_0) {
        f.words[1] = FETCH_16(16, 16, 0);
        f.words[2].x = FETCH_2(32);
    } else {
        f.words[1].x = FETCH_4(16);
        f.words[2].x = type == TYPE_Q5_0 ? FETCH_2(20) : FETCH_4(20);
    }
    return f;
}

Fetched fetch_large_block(uint type, weights w, uint block, uint part)
{
    Fetched f;
    uint two_bits = part / 4 * 2 + part % 2;
    f.words[0] = type == TYPE_Q2_K || type == TYPE_Q3_K ? FETCH_16(0, 64, two_bits) : FETCH_16(0, 128, part);
    if (type == TYPE_Q4_K) {
        f.words[2] = FETCH_16(128, 16, 0);
    } else if (type == TYPE_Q5_K) {
        f.words[1] = FETCH_16(128, 32, part % 2);
        f.words[2] = FETCH_16(160, 16, 0);
    } else if (type == TYPE_Q6_K) {
        f.words[1] = FETCH_16(128, 64, two_bits);
        f.words[2].yz = FETCH_8(192, 16, part / 4);
        f.words[2].x = FETCH_2(208);
    } else if (type == TYPE_Q2_K) {
        f.words[2].yz = FETCH_8(64, 16, part / 4);
        f.words[2].x = FETCH_4(80);
    } else if (type == TYPE_Q3_K) {
        f.words[1] = FETCH_16(64, 32, part % 2);
        f.words[2].yz = FETCH_8(96, 8, 0);
        f.words[2].w = FETCH_4(104);
        f.words[2].x = FETCH_2(108);
    } else {
        f.words[2].xy = FETCH_8(128, 8, 0);
    }
    return f;
}

// Rows that are not `wide` (aligned, and in whole units) are widened to F32 one element at a time.
Fetched fetch_floats(uint type, bool wide, weights w, uint row, uint unit, uint count)
{
    Fetched f;
    [[unroll]] for (uint i = 0; i < 8; i++) {
        if (wide && type == TYPE_F32)
            f.words[i] = ConstU32x4(w.data).at[row / 4 + 8 * unit + i];
        else if (wide && i < 4)
            f.words[i] = ConstU32x4(w.data).at[row / 8 + 4 * unit + i];
        [[unroll]] for (uint j = 0; j < 4 && !wide; j++) {
            uint k = 32 * unit + 4 * i + j;
            f.words[i][j] = k < count ? floatBitsToUint(load(type, w.data, row + min(k, count - 1))) : 0;
        }
    }
    return f;
}

// `row` is the row's offset, in the type's blocks; `count`, its length.
Fetched fetch_unit(uint type, bool wide, weights w, uint row, uint unit, uint count)
{
    if (!is_quantised(type))
        return fetch_floats(type, wide, w, row, unit, count);
    if (block_weights(type) == 32)
        return fetch_small_block(type, w, w.first + row + unit);
    if (has_code_book(type))
        return fetch_by_code_book(type, w, w.first + row + unit / 8, unit % 8);
    return fetch_large_block(type, w, w.first + row + unit / 8, unit % 8);
}

// Bit i of `bits` becomes bit 4 of byte i.
uvec4 spread_fifth_bits(uint bits)
{
    return (uvec4(bits, bits >> 4, bits >> 8, bits >> 12) & 0xfu) * 0x02040810u & 0x10101010u;
}

// IQ4's sixteen levels, plus 128.
uvec4 look_up_levels(uvec4 nibbles)
{
    const uvec4 levels = uvec4(0x3f2d1801, 0x766a5d4f, 0xa6998d81, 0xf1d9c5b5);
    uvec4 codes = uvec4(0);
    [[unroll]] for (uint shift = 0; shift < 32; shift += 8) {
        uvec4 index = nibbles >> shift;
        bvec4 odd_word = notEqual(index & 4u, uvec4(0));
        uvec4 word = mix(mix(levels.xxxx, levels.yyyy, odd_word), mix(levels.zzzz, levels.wwww, odd_word),
                         notEqual(index & 8u, uvec4(0)));
        codes |= (word >> (index & 3u) * 8 & 0xffu) << shift;
    }
    return codes;
}

// MXFP4's eight E2M1 floats of each word, doubled and without their signs: 0 1 2 3 4 6 8 12. Each still fits its nibble.
uvec4 mxfp4_magnitudes(uvec4 words)
{
    uvec4 past_four = words & (words >> 2 & 0x11111111u) * 3;
    return (words & 0x77777777u) + past_four + (past_four & past_four << 1 & 0x22222222u);
}

// Q4_K and Q5_K pack eight 6-bit scales and eight 6-bit minima into 12 bytes. This gives a unit's two scales and two
// minima, each in the low six bits of a byte. The first four of each lie whole. The others have their top two bits
// above those, and the rest in the last word.
uint six_bit_fields(uvec4 header, uint part)
{
    uint shift = (part & 2) * 8;
    uvec2 whole = header.yz >> shift + (part & 4) / 2;
    uint mask = part < 4 ? ~0u : 0x30303030u;
    return (bitfieldInsert(whole.x, whole.y, 16, 16) & mask) |
           (bitfieldInsert(header.w >> shift, header.w >> shift + 4, 16, 16) & ~mask);
}

void scale_by_six_bits(inout Unit unit, uvec4 header, uint part)
{
    uint fields = six_bit_fields(header, part) & 0x3f3f3f3fu;
    vec2 factors = unpackHalf2x16(header.x);
    unit.scale = factors.x * vec2(fields & 0xff, fields >> 8 & 0xff);
    unit.offset = -factors.y * vec2(fields >> 16 & 0xff, fields >> 24);
}

Unit decode_unit(uint type, Fetched f, uint index)
{
    uint part = index % 8;
    if (has_code_book(type))
        return decode_by_code_book(type, f, part);
    uint byte_shift = part % 4 * 8;
    uvec4 header = f.words[2];
    vec2 factors = unpackHalf2x16(header.x);
    Unit unit;
    unit.codes[0] = f.words[0] & 0x0f0f0f0fu;
    unit.codes[1] = f.words[0] >> 4 & 0x0f0f0f0fu;
    unit.scale = factors.xx;
    unit.offset = factors.yy;
    unit.zero = 0;

    if (type == TYPE_Q5_0 || type == TYPE_Q5_1) {
        unit.codes[0] |= spread_fifth_bits(f.words[1].x);
        unit.codes[1] |= spread_fifth_bits(f.words[1].x >> 16);
    } else if (type == TYPE_IQ4_NL || type == TYPE_IQ4_XS) {
        unit.codes[0] = look_up_levels(unit.codes[0]);
        unit.codes[1] = look_up_levels(unit.codes[1]);
    } else if (type == TYPE_Q2_K || type == TYPE_Q3_K) {
        unit.codes[0] = f.words[0] >> (part & 2) & 0x03030303u;
        unit.codes[1] = f.words[0] >> (part & 2) + 4 & 0x03030303u;
    }

    if (type == TYPE_Q4_0) {
        scale_around(unit, factors.xx, 8);
    } else if (type == TYPE_Q5_0) {
        scale_around(unit, factors.xx, 16);
    } else if (type == TYPE_Q8_0) {
        unit.codes[0] = f.words[0] ^ 0x80808080u;
        unit.codes[1] = f.words[1] ^ 0x80808080u;
        scale_around(unit, factors.xx, 128);
    } else if (type == TYPE_IQ4_NL) {
        scale_around(unit, factors.xx, 128);
    } else if (type == TYPE_MXFP4) {
        uvec4 magnitudes = mxfp4_magnitudes(f.words[0]);
        [[unroll]] for (uint i = 0; i < 8; i++)
            unit.codes[i / 4][i % 4] = signed_codes(magnitudes[i % 4] >> i / 4 * 4 & 0x0f0f0f0fu,
                                                    f.words[0][i % 4] >> i / 4 * 4 + 3 & 0x01010101u);
        scale_around(unit, vec2(uintBitsToFloat((header.x >> header.y & 0xff) << 23) / 2), 128);
    } else if (type == TYPE_IQ4_XS) {
        uint scale = (header.y >> 4 * part & 0xf) | (header.x >> 16 + 2 * part & 3) << 4;
        scale_around(unit, factors.xx * (float(scale) - 32), 128);
    } else if (type == TYPE_Q2_K) {
        uvec2 scales = header.yz >> byte_shift;
        unit.scale = factors.x * vec2(scales & 0xfu);
        unit.offset = -factors.y * vec2(scales >> 4 & 0xfu);
    } else if (type == TYPE_Q3_K) {
        uvec4 third = f.words[1] >> (part & 4) + (part >> 1 & 1);
        unit.codes[0] |= third << 2 & 0x04040404u;
        unit.codes[1] |= third & 0x04040404u;
        uint shift = byte_shift + (part & 4);
        uvec2 scales = (header.yz >> shift & 0xfu) | (header.ww >> uvec2(shift, shift + 2) & 3u) << 4;
        scale_around(unit, factors.x * (vec2(scales) - 32), 4);
    } else if (type == TYPE_Q4_K) {
        scale_by_six_bits(unit, header, part);
    } else if (type == TYPE_Q5_K) {
        uvec4 fifth = f.words[1] >> (part & 6);
        unit.codes[0] |= fifth << 4 & 0x10101010u;
        unit.codes[1] |= fifth << 3 & 0x10101010u;
        scale_by_six_bits(unit, header, part);
    } else if (type == TYPE_Q6_K) {
        uvec4 high = f.words[1] >> (part & 2);
        unit.codes[0] |= high << 4 & 0x30303030u;
        unit.codes[1] |= high & 0x30303030u;
        scale_around(unit, factors.x * vec2(ivec2(header.yz << 24 - byte_shift) >> 24), 32);
    }
    return unit;
}

vec4 code_quad(Unit unit, uint quad)
{
    uint word = unit.codes[quad / 4][quad % 4];
    return vec4(word & 0xff, word >> 8 & 0xff, word >> 16 & 0xff, word >> 24);
}

// Quad `quad` of unit number `index`, as floats.
vec4 weight_quad(uint type, bool wide, Fetched f, uint index, uint quad)
{
    if (is_quantised(type)) {
        Unit unit = decode_unit(type, f, index);
        return code_quad(unit, quad) * unit.scale[quad / 4] + unit.offset[quad / 4];
    }
    if (!wide || type == TYPE_F32)
        return uintBitsToFloat(f.words[quad]);
    uvec2 words = quad % 2 == 0 ? f.words[quad / 2].xy : f.words[quad / 2].zw;
    if (type == TYPE_F16)
        return unpack_halves(words);
    return uintBitsToFloat(uvec4(words.x << 16, words.x & 0xffff0000u, words.y << 16, words.y & 0xffff0000u));
}
