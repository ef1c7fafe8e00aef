// Reads weights of any type, a unit at a time. A unit is 32 weights of a row, in two runs of 16
// neighbours, and is what one 16-byte load of a 4-bit type holds. Fetching and decoding are apart,
// so that a kernel can have loads in flight while it computes.
//
// The planes of each type are those of libinfer/vulkan/planes.c, in the same order.

const uint TYPE_Q4_0 = 2, TYPE_Q4_1 = 3, TYPE_Q5_0 = 6, TYPE_Q5_1 = 7, TYPE_Q8_0 = 8, TYPE_Q2_K = 10, TYPE_Q3_K = 11,
           TYPE_Q4_K = 12, TYPE_Q5_K = 13, TYPE_Q6_K = 14, TYPE_IQ4_NL = 20, TYPE_IQ4_XS = 23;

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

bool is_quantised(uint type)
{
    return type != TYPE_F32 && type != TYPE_F16 && type != TYPE_BF16;
}

uint block_weights(uint type)
{
    return !is_quantised(type) ? 1 : type < TYPE_Q2_K || type == TYPE_IQ4_NL ? 32 : 256;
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

// Older compilers make invalid SPIR-V of `?:` between structs in push constants.
weights either(bool second, weights a, weights b)
{
    return weights(second ? b.data : a.data, second ? b.blocks : a.blocks, second ? b.first : a.first);
}

// `before` is the bytes that a block has in the planes ahead of this one.
uint64_t plane(weights w, uint before)
{
    return w.data + uint64_t(w.blocks) * before;
}

Fetched fetch_small_block(uint type, weights w, uint block)
{
    Fetched f;
    f.words[0] = ConstU32x4(w.data).at[block];
    if (type == TYPE_Q4_0 || type == TYPE_IQ4_NL) {
        f.words[2].x = uint(ConstU16(plane(w, 16)).at[block]);
    } else if (type == TYPE_Q4_1) {
        f.words[2].x = ConstU32(plane(w, 16)).at[block];
    } else if (type == TYPE_Q8_0) {
        f.words[1] = ConstU32x4(plane(w, 16)).at[block];
        f.words[2].x = uint(ConstU16(plane(w, 32)).at[block]);
    } else {
        f.words[1].x = ConstU32(plane(w, 16)).at[block];
        f.words[2].x = type == TYPE_Q5_0 ? uint(ConstU16(plane(w, 20)).at[block]) : ConstU32(plane(w, 20)).at[block];
    }
    return f;
}

Fetched fetch_large_block(uint type, weights w, uint block, uint part)
{
    Fetched f;
    uint half_block = 2 * block + part / 4;
    uint two_bits = 2 * half_block + part % 2;
    f.words[0] = ConstU32x4(w.data).at[type == TYPE_Q2_K || type == TYPE_Q3_K ? two_bits : 8 * block + part];
    if (type == TYPE_Q4_K) {
        f.words[2] = ConstU32x4(plane(w, 128)).at[block];
    } else if (type == TYPE_Q5_K) {
        f.words[1] = ConstU32x4(plane(w, 128)).at[2 * block + part % 2];
        f.words[2] = ConstU32x4(plane(w, 160)).at[block];
    } else if (type == TYPE_Q6_K) {
        f.words[1] = ConstU32x4(plane(w, 128)).at[two_bits];
        f.words[2].yz = ConstU32x2(plane(w, 192)).at[half_block];
        f.words[2].x = uint(ConstU16(plane(w, 208)).at[block]);
    } else if (type == TYPE_Q2_K) {
        f.words[2].yz = ConstU32x2(plane(w, 64)).at[half_block];
        f.words[2].x = ConstU32(plane(w, 80)).at[block];
    } else if (type == TYPE_Q3_K) {
        f.words[1] = ConstU32x4(plane(w, 64)).at[2 * block + part % 2];
        f.words[2].yz = ConstU32x2(plane(w, 96)).at[block];
        f.words[2].w = ConstU32(plane(w, 104)).at[block];
        f.words[2].x = uint(ConstU16(plane(w, 108)).at[block]);
    } else {
        f.words[2].xy = ConstU32x2(plane(w, 128)).at[block];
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

void scale_around(inout Unit unit, vec2 scale, float zero)
{
    unit.scale = scale;
    unit.offset = -zero * scale;
    unit.zero = zero;
}

// Q4_K and Q5_K pack eight 6-bit scales and eight 6-bit minima into 12 bytes.
void scale_by_six_bits(inout Unit unit, uvec4 header, uint part)
{
    uvec3 words = header.yzw >> (part & 2) * 8;
    uvec2 split = (uvec2(words.z, words.z >> 4) & 0x0f0fu) | (words.xy >> 2 & 0x3030u);
    uvec2 pairs = part < 4 ? words.xy & 0x3f3fu : split;
    vec2 factors = unpackHalf2x16(header.x);
    unit.scale = factors.x * vec2(pairs.x & 0xff, pairs.x >> 8);
    unit.offset = -factors.y * vec2(pairs.y & 0xff, pairs.y >> 8);
}

Unit decode_unit(uint type, Fetched f, uint index)
{
    uint part = index % 8;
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
