// The part of weights.glsl for the IQ2 and IQ3 types. A unit is one of their groups of 32 weights. Their code book lies
// behind the planes, with a byte for each magnitude.
//
// A unit's words[0] has its indices in x and y, its signs in z and its indices' high bits in w. words[2] has the block's
// scale in x and the unit's in y, and words[3] the book's address.

bool has_code_book(uint type)
{
    return type >= TYPE_IQ2_XXS && type <= TYPE_IQ2_S && type != TYPE_IQ4_NL;
}

#define FETCH_WORD(before, size, index) ConstU32(field(w, block, before, size, 4 * (index))).at[0]

Fetched fetch_by_code_book(uint type, weights w, uint block, uint part)
{
    Fetched f;
    if (type == TYPE_IQ2_S) {
        f.words[0].xzw = uvec3(FETCH_WORD(0, 32, part), FETCH_WORD(32, 32, part), FETCH_WORD(64, 8, part / 4));
        f.words[2].y = FETCH_WORD(72, 8, part / 4);
    } else {
        f.words[0].xy = FETCH_8(0, 64, part);
    }
    if (type == TYPE_IQ2_XS)
        f.words[2].y = FETCH_WORD(64, 8, part / 4);
    if (type == TYPE_IQ3_XXS || type == TYPE_IQ3_S)
        f.words[0].z = FETCH_WORD(64, 32, part);
    if (type == TYPE_IQ3_S) {
        f.words[0].w = FETCH_WORD(96, 8, part / 4);
        f.words[2].y = FETCH_4(104);
    }
    uint before_scale = type == TYPE_IQ2_XXS ? 64 : type == TYPE_IQ2_XS ? 72 : type == TYPE_IQ2_S ? 80
                      : type == TYPE_IQ3_XXS ? 96 : 108;
    f.words[2].x = FETCH_2(before_scale);
    f.words[3].xy = unpackUint2x32(field(w, 0, before_scale + 2, 0, 15) & ~uint64_t(15));
    return f;
}

uvec2 octet_magnitudes(uint type, Fetched f, uint part, uint octet)
{
    uint64_t book = packUint2x32(f.words[3].xy);
    uint pair = f.words[0][octet / 2] >> octet % 2 * 16;
    uint high = type == TYPE_IQ2_S || type == TYPE_IQ3_S ? f.words[0].w >> part % 4 * 8 + 2 * octet & 3 : 0;
    if (type == TYPE_IQ3_XXS || type == TYPE_IQ3_S)
        return uvec2(ConstU32(book).at[pair & 0xff | (high & 1) << 8], ConstU32(book).at[pair >> 8 & 0xff | high / 2 << 8]);
    return ConstU32x2(book).at[type == TYPE_IQ2_XS ? pair & 0x1ff : f.words[0].x >> 8 * octet & 0xff | high << 8];
}

// In the low byte. Where only seven are stored, the eighth makes their number even.
uint octet_signs(uint type, Fetched f, uint octet)
{
    if (type == TYPE_IQ2_S || type == TYPE_IQ3_S)
        return f.words[0].z >> 8 * octet;
    uint seven = 0x7f & (type == TYPE_IQ2_XS ? f.words[0][octet / 2] >> octet % 2 * 16 + 9
                                             : f.words[0][type == TYPE_IQ2_XXS ? 1 : 2] >> 7 * octet);
    return seven | bitCount(seven) << 7;
}

Unit decode_by_code_book(uint type, Fetched f, uint part)
{
    Unit unit;
    [[unroll]] for (uint octet = 0; octet < 4; octet++) {
        uint signs = octet_signs(type, f, octet);
        uvec2 negative = (uvec2(signs, signs >> 4) & 0xfu) * 0x00204081u & 0x01010101u;
        uvec2 magnitudes = octet_magnitudes(type, f, part, octet);
        [[unroll]] for (uint i = 0; i < 2; i++)
            unit.codes[octet / 2][octet % 2 * 2 + i] = signed_codes(magnitudes[i], negative[i]);
    }
    uvec2 scales = type == TYPE_IQ2_XXS   ? f.words[0].yy >> 28
                   : type == TYPE_IQ3_XXS ? f.words[0].zz >> 28
                   : type == TYPE_IQ3_S   ? f.words[2].yy >> 4 * part
                                          : f.words[2].yy >> part % 4 * 8 + uvec2(0, 4);
    float factor = type == TYPE_IQ3_S ? 1 : type == TYPE_IQ3_XXS ? 0.25 : 0.125;
    scale_around(unit, unpackHalf2x16(f.words[2].x).x * factor * vec2(2 * (scales & 0xfu) + 1), 128);
    return unit;
}
