// How fragment_attention.glsl writes out a workgroup's sums.

// Into the result or, where there are several splits, into part `part`.
void write_share(bool whole, uint part, uint row, uint quad, vec4 sum, float top, float total)
{
    if (whole)
        write_quad(row, quad, sum, total);
    else
        write_part(part, row, quad, sum, top, total);
}

void join_teams(bool whole, uint part, uint rows)
{
    barrier();
    for (uint i = THREAD; i < rows * ROW_QUADS; i += THREADS) {
        uint start = i / ROW_QUADS * PART_QUADS;
        float top = NO_TOP;
        UNROLL for (uint depth = 0; depth < DEEP; depth++)
            top = max(top, uintBitsToFloat(staged[depth * ROWS * PART_QUADS + start + ROW_QUADS].x));
        vec4 sum = vec4(0);
        float total = 0;
        UNROLL for (uint depth = 0; depth < DEEP; depth++) {
            vec2 scale = uintBitsToFloat(staged[depth * ROWS * PART_QUADS + start + ROW_QUADS].xy);
            sum += exp2(scale.x - top) * uintBitsToFloat(staged[depth * ROWS * PART_QUADS + start + i % ROW_QUADS]);
            total += exp2(scale.x - top) * scale.y;
        }
        write_share(whole, part, i / ROW_QUADS, i % ROW_QUADS, sum, top, total);
    }
}

void write_sums(bool whole, uint part, uint rows)
{
    UNROLL for (uint r = 0; r < LANE_ROWS; r++) {
        UNROLL for (uint distance = 1; distance < 4; distance *= 2)
            totals[r] += from_lane_xor(totals[r], distance);
        uint start = (DEPTH * ROWS + LINE) * PART_QUADS;
        if (!STAGED && PLACE == 0 && STRIP == 0)
            staged[start + ROW_QUADS].xy = floatBitsToUint(vec2(tops[r], totals[r]));
        if (lane_row(r) < rows)
            UNROLL for (uint i = 0; i < 2 * VALUE_PIECES; i++) {
                vec4 sum;
                UNROLL for (uint j = 0; j < 4; j++)
                    sum[j] = row_pair(sums[r / 2][i / 2 * 4 + j], r)[i % 2];
                uint quad = (STRIP * VALUE_PIECES + i / 2) * 8 + 2 * PLACE + i % 2;
                if (STAGED)
                    write_share(whole, part, lane_row(r), quad, sum, tops[r], totals[r]);
                else
                    staged[start + quad] = floatBitsToUint(sum);
            }
    }
    if (!STAGED)
        join_teams(whole, part, rows);
}
