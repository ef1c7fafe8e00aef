// Turns quantised weights into halves, two at a time. NVIDIA's compiler folds no shifts or masks, so each one counts.

// The bits of `mask`, less `zero`. A byte under the exponent 0x64 reads as 1024 plus itself. Under 0x54, its upper
// nibble reads as 64 plus itself. As no constant, the exponent shares the mask's instruction.
f16vec2 masked_halves(uint word, uint mask, float zero)
{
    bool upper = mask == 0xf0;
    uint exponents = (upper ? 0x54005400u : 0x64006400u) + args.head.zero;
    precise f16vec2 codes = unpackFloat2x16(word & mask * 0x10001u | exponents) - f16vec2((upper ? 64 : 1024) + zero);
    return codes;
}

// Octet `octet` (0 to 3) of unit number `index`. Each quad comes out in the order 0 2 1 3, and x must follow.
uvec4 half_octet(Fetched f, uint index, uint octet)
{
    uint run = octet / 2;
    Unit unit = decode_unit(TYPE, f, index);
    f16vec2 factors = f16vec2(unit.scale[run], unit.zero == 0 ? -unit.offset[run] : 0);
    if (TYPE == TYPE_Q4_K || TYPE == TYPE_Q5_K)
        factors = masked_halves(six_bit_fields(f.words[2], index % 8) >> 8 * run, 0x3f, 0) *
                  unpackFloat2x16(f.words[2].x);

    uvec4 codes = has_plain_nibbles(TYPE) ? f.words[0] : unit.codes[run];
    uint mask = has_plain_nibbles(TYPE) ? 0xf << 4 * run : 0xff;
    uvec4 halves;
    [[unroll]] for (uint i = 0; i < 4; i++)
        halves[i] = packFloat2x16(
            fma(masked_halves(codes[octet % 2 * 2 + i / 2] >> i % 2 * 8, mask, unit.zero), factors.xx, -factors.yy));
    return halves;
}
