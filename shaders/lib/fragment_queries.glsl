// How fragment_attention.glsl makes left fragments of its queries.

// Puts the `halves` that `exact` was rounded to into a left fragment, as the lane's row r.
uvec4 with_row(uvec4 left, uint r, uvec2 halves, vec4 exact)
{
    return r % 2 == 0 ? uvec4(halves, pack_halves(exact - unpack_halves(halves))) : uvec4(left.xy, halves);
}

// The place in the head of one of the strip's pieces. Past the end, the last one again.
uint key_piece(uint piece)
{
    return PADDED ? min(STRIP * KEY_PIECES + piece, KEY_SIZE / 32 - 1) : STRIP * KEY_PIECES + piece;
}

void load_queries()
{
    UNROLL for (uint r = 0; r < LANE_ROWS; r++) {
        uvec2 at = locate(lane_row(r));
        ConstF32x4 q = ConstF32x4(query_address(at.x, at.y));
        UNROLL for (uint i = 0; i < 2 * KEY_PIECES; i++) {
            bool past = PADDED && STRIP * KEY_PIECES + i / 2 >= KEY_SIZE / 32;
            vec4 quad = past ? vec4(0) : q.at[key_piece(i / 2) * 8 + 2 * PLACE + i % 2] * (SCALE * LOG2_E);
            if (QUANTISED)
                quad = quad.xzyw; // the order of key_halves()
            uvec2 halves = pack_halves(quad);
            // The shuffle moves nothing, but keeps the compiler from rounding the query again for every tile.
            UNROLL for (uint j = 0; j < 2 && STAGED; j++)
                halves[j] = floatBitsToUint(from_lane_xor(uintBitsToFloat(halves[j]), args.head.zero));
            query_fragments[r / 2][i] = with_row(query_fragments[r / 2][i], r, halves, quad);
        }
    }
}
