// What fragment_attention.glsl does with each tile: the scores, the running softmax, and the weighted sum of the values.

// A score starts from 0, or from UNSEEN where its query does not see the position.
void start_scores(bool all_seen, uint first)
{
    UNROLL for (uint i = 0; i < LEFTS * 2 * CHUNKS; i++)
        scores[i % LEFTS][i / LEFTS] = SumFragment(0);
    if (all_seen)
        return;
    UNROLL for (uint r = 0; r < LANE_ROWS; r++) {
        uvec2 range = visible_range(locate(lane_row(r)).x);
        uint into_range = first + 2 * PLACE - range.x;
        UNROLL for (uint i = 0; i < 4 * CHUNKS; i++)
            scores[r / 2][i / 2][r % 2 * 2 + i % 2] = into_range + i / 2 * 8 + i % 2 < range.y - range.x ? 0 : UNSEEN;
    }
}

void multiply_keys()
{
    UNROLL for (uint p = 0; p < KEY_PIECES; p++)
        UNROLL for (uint s = 0; s < 2 * CHUNKS; s++) {
            uint piece = s / 2 * KEY_PIECES + p;
            uvec4 keys = STAGED ? staged[staged_index(piece, s % 2)] : key_halves(piece % KEY_LOADS, s % 2);
            UNROLL for (uint i = 0; i < 2 * LEFTS; i++)
                scores[i % LEFTS][s] = multiply_add(query_fragments[i % LEFTS][2 * p + i / LEFTS],
                                                    i < LEFTS ? keys.xy : keys.zw, scores[i % LEFTS][s]);
        }
}

void offer_scores()
{
    UNROLL for (uint i = 0; i < LEFTS * 2 * CHUNKS; i++)
        strip_scores[i * THREADS + THREAD] = sums_of(scores[i % LEFTS][i / LEFTS]);
}

// Each strip adds them in the same order, so that all get the very same weights.
void gather_scores()
{
    UNROLL for (uint i = 0; i < LEFTS * 2 * CHUNKS; i++) {
        uint first = i * THREADS + THREAD - STRIP * LANES;
        vec4 sum = strip_scores[first];
        UNROLL for (uint strip = 1; strip < ACROSS; strip++)
            sum += strip_scores[first + strip * LANES];
        UNROLL for (uint j = 0; j < 4; j++)
            scores[i % LEFTS][i / LEFTS][j] = sum[j];
    }
}

vec2 row_pair(SumFragment fragment, uint r)
{
    vec4 four = sums_of(fragment);
    return LANE_ROWS == 1 ? four.xy + four.zw : r % 2 == 0 ? four.xy : four.zw;
}

// Of row r, for positions 8 * s + 2 * PLACE and the next.
vec2 score_pair(uint r, uint s)
{
    return row_pair(scores[r / 2][s], r);
}

// The running softmax. A maximum that lags a little only makes weights above 1, which halves hold well.
// So most tiles need no rescaling.
void raise_tops()
{
    float highest[LANE_ROWS];
    bool outgrown = false;
    UNROLL for (uint r = 0; r < LANE_ROWS; r++) {
        highest[r] = tops[r];
        UNROLL for (uint s = 0; s < 2 * CHUNKS; s++)
            highest[r] = max(highest[r], max(score_pair(r, s).x, score_pair(r, s).y));
        outgrown = outgrown || highest[r] > tops[r] + 6;
    }
    if (STAGED && !team_any(outgrown))
        return;
    SumFragment corrections[LEFTS];
    UNROLL for (uint r = 0; r < LANE_ROWS; r++) {
        UNROLL for (uint distance = 1; distance < 4; distance *= 2)
            highest[r] = max(highest[r], from_lane_xor(highest[r], distance));
        float correction = exp2(tops[r] - highest[r]);
        tops[r] = highest[r];
        totals[r] *= correction;
        if (r % 2 == 0)
            corrections[r / 2] = SumFragment(correction);
        else
            corrections[r / 2][2] = corrections[r / 2][3] = correction;
    }
    UNROLL for (uint i = 0; i < LEFTS * 4 * VALUE_PIECES; i++)
        sums[i % LEFTS][i / LEFTS] = sums[i % LEFTS][i / LEFTS] * corrections[i % LEFTS];
}

void add_values()
{
    UNROLL for (uint c = 0; c < CHUNKS; c++) {
        uvec4 factors[LEFTS];
        UNROLL for (uint r = 0; r < LANE_ROWS; r++) {
            vec4 four = exp2(vec4(score_pair(r, 2 * c), score_pair(r, 2 * c + 1)) - tops[r]);
            totals[r] += sum_of(four);
            factors[r / 2] = with_row(factors[r / 2], r, pack_halves(four), four);
        }
        UNROLL for (uint v = 0; v < 2 * VALUE_PIECES; v++) {
            uint piece = c * VALUE_PIECES + v / 2;
            uvec4 values = STAGED ? staged[staged_index(CHUNKS * KEY_PIECES + piece, v % 2)]
                                  : transposed_values(piece % VALUE_LOADS, v % 2);
            UNROLL for (uint i = 0; i < 2 * LEFTS; i++)
                sums[i % LEFTS][2 * v + i / LEFTS] = multiply_add(
                    factors[i % LEFTS], i < LEFTS ? values.xy : values.zw, sums[i % LEFTS][2 * v + i / LEFTS]);
        }
    }
}
