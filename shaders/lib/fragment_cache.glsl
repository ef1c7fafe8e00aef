// How fragment_attention.glsl reads the cache. A lane fetches its part of each piece as it is stored, and makes halves
// of it only when it is needed, so that nothing waits for the loads. In Q8_0 a piece is a block.

const uint PIECE_STRIDE = QUANTISED ? 1 : 32;

// The row of the position `offset` into the 16 from `first`. Positions past the end read the last one again: memory past
// it may hold anything.
uint piece_row(uint first, uint offset, uint end)
{
    return cache_row(min(first + offset, end - 1), min(first, end - 1));
}

// `start` is the block at which the strip begins. Where scales are fetched together, each piece keeps a word of two.
uint fetch_scale(uint64_t data, uint blocks, uint start, uint piece)
{
    uint64_t scales = data + uint64_t(16 * blocks + start) * 2;
    if (SCALE_RUN == 1)
        return uint(ConstU16(scales).at[piece]);
    if (SCALE_RUN == 2)
        return ConstU32(scales).at[piece / 2];
    uvec2 four = ConstU32x2(scales).at[piece / 4];
    return four[piece / 2 % 2];
}

// The scales of two fetches, as a pair of halves.
uint pair_scales(uint low, uint high, uint load)
{
    bool upper = SCALE_RUN > 1 && load % 2 == 1;
    return upper ? bitfieldInsert(high, low >> 16, 0, 16) : bitfieldInsert(low, high, 16, 16);
}

void fetch_keys(uint first, uint end)
{
    UNROLL for (uint i = 0; i < 2 * KEY_LOADS; i++) {
        uint piece = min(FELLOW * KEY_LOADS + i / 2, CHUNKS * KEY_PIECES - 1);
        uint row = piece_row(first + 16 * (piece / KEY_PIECES), i % 2 * 8 + LINE, end);
        uint start = row * args.k_nb[0] + kv_head * args.k_nb[1] + key_piece(0) * PIECE_STRIDE;
        uint at = key_piece(piece % KEY_PIECES) - key_piece(0);
#if !BASIC
        if (QUANTISED) {
            ConstU32x2 codes = ConstU32x2(args.k + uint64_t(2 * (PLACE / 2 * args.k_blocks + start) + PLACE % 2) * 8);
            keys_ahead[i / 2][i % 2].xyz = uvec3(codes.at[2 * at], fetch_scale(args.k, args.k_blocks, start, at));
        } else
#endif
            keys_ahead[i / 2][i % 2] = ConstU32x4(args.k + uint64_t(start + 8 * PLACE) * 2).at[4 * at];
    }
}

void fetch_values(uint first, uint end)
{
    UNROLL for (uint i = 0; i < 2 * VALUE_LOADS; i++) {
        uint piece = min(FELLOW * VALUE_LOADS + i / 2, CHUNKS * VALUE_PIECES - 1);
        uvec2 pair[2];
        UNROLL for (uint j = 0; j < 2; j++) {
            uint row = piece_row(first + 16 * (piece / VALUE_PIECES), i % 2 * 8 + 2 * PLACE + j, end);
            uint start = row * args.v_nb[0] + kv_head * args.v_nb[1] + STRIP * VALUE_PIECES * PIECE_STRIDE;
#if !BASIC
            if (QUANTISED) {
                ConstU32 codes = ConstU32(args.v + uint64_t(4 * (LINE / 4 * args.v_blocks + start) + LINE % 4) * 4);
                pair[j] = uvec2(codes.at[piece % VALUE_PIECES * 4],
                                fetch_scale(args.v, args.v_blocks, start, piece % VALUE_PIECES));
            } else
#endif
                pair[j] = ConstU32x2(args.v + uint64_t(start + 4 * LINE) * 2).at[piece % VALUE_PIECES * 8];
        }
        values_ahead[i / 2][i % 2] = uvec4(pair[0], pair[1]);
    }
}

// Bytes 0 and 2 of `codes`, times the two halves of `scales`. From 1024 a half counts in ones, so a code plus 128 can be
// put in its low bits.
uint scale_codes(uint codes, uint scales)
{
    precise f16vec2 values = unpackFloat2x16(codes & 0x00ff00ff ^ 0x64806480) - float16_t(1152);
    precise f16vec2 scaled = values * unpackFloat2x16(scales);
    return packFloat2x16(scaled);
}

// In Q8_0 each four come as elements 0, 2, 1 and 3.
uvec4 key_halves(uint load, uint side)
{
    uvec4 keys = keys_ahead[load][side];
#if !BASIC
    uint scales = pair_scales(keys.z, keys.z, load);
    if (QUANTISED)
        keys = uvec4(scale_codes(keys.x, scales), scale_codes(keys.x >> 8, scales), scale_codes(keys.y, scales),
                     scale_codes(keys.y >> 8, scales));
#endif
    return keys;
}

// The lane has four elements of four positions. This gives two of the elements, each as a right fragment.
uvec4 transposed_values(uint load, uint side)
{
    uint word = BASIC == 0 && QUANTISED ? 0 : side;
    uvec2 even = uvec2(values_ahead[load][0][word], values_ahead[load][1][word]);
    uvec2 odd = uvec2(values_ahead[load][0][2 + word], values_ahead[load][1][2 + word]);
    uvec4 paired = uvec4(bitfieldInsert(even, odd, 16, 16), bitfieldInsert(odd, even >> 16, 0, 16));
#if !BASIC
    uvec2 codes = side == 0 ? paired.xy : paired.zw;
    uvec2 scales = uvec2(pair_scales(values_ahead[load][0].y, values_ahead[load][0].w, load),
                         pair_scales(values_ahead[load][1].y, values_ahead[load][1].w, load));
    if (QUANTISED)
        paired = uvec4(scale_codes(codes.x, scales.x), scale_codes(codes.y, scales.y),
                       scale_codes(codes.x >> 8, scales.x), scale_codes(codes.y >> 8, scales.y));
#endif
    return paired;
}

uint staged_index(uint piece, uint side)
{
    return STRIP * STRIP_SIZE + (2 * piece + side) * LANES + LANE;
}

void stage_keys()
{
    UNROLL for (uint i = 0; i < 2 * KEY_LOADS; i++)
        if (CHUNKS * KEY_PIECES % DOWN == 0 || FELLOW * KEY_LOADS + i / 2 < CHUNKS * KEY_PIECES)
            staged[staged_index(FELLOW * KEY_LOADS + i / 2, i % 2)] = key_halves(i / 2, i % 2);
}

void stage_values()
{
    UNROLL for (uint i = 0; i < 2 * VALUE_LOADS; i++)
        if (CHUNKS * VALUE_PIECES % DOWN == 0 || FELLOW * VALUE_LOADS + i / 2 < CHUNKS * VALUE_PIECES)
            staged[staged_index(CHUNKS * KEY_PIECES + FELLOW * VALUE_LOADS + i / 2, i % 2)] =
                transposed_values(i / 2, i % 2);
}
