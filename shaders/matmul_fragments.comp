// MUL_MAT and MUL_MAT_ID of quantised weights. Each lane turns its own units into fragments, and x is packed
// as fragments too, so the loop needs no shared memory and no barrier. A step of k is a unit for each PLACE.
#version 450
#define ARGS matmul_args
#include "kernel.glsl"
#include "fragments.glsl"
#include "matmul.glsl"
#include "weights.glsl"

#include "half_weights.glsl"
#include "packed.glsl"
#include "tile.glsl"

// A team takes all of the tile's columns. DEEP teams take the same rows, and the steps in turn.
layout(constant_id = 11) const uint DEEP = 1;
layout(constant_id = 12) const uint X_LAYOUT = 0;

const uint DOWN = TEAMS / DEEP;
const uint LANE_ROWS = TILE_ROWS / DOWN / 8; // of weights: 2 or 4
const uint RESULTS = LANE_ROWS / MATRICES;
const uint LEFTS = LANE_ROWS / 2;
const uint RIGHTS = TILE_COLUMNS / 8;
const uint RING = RIGHTS == 1 ? 4 : 8; // pieces of x on their way
const uint STEP_BYTES = TILE_COLUMNS * 256;
const uint BATCH = RIGHTS == 1 ? 1 : RIGHTS == 2 || DEEP > 1 ? 2 : 4; // rights that are written at once

shared vec4 depth_sums[2][LEFTS][DEEP > 1 ? THREADS : 1];

#define DEPTH (DEEP == 1 ? 0 : TEAM / DOWN)

Tile tile;
Fetched weights_now[LANE_ROWS];
Fetched weights_ahead[LANE_ROWS];
uint64_t x;
uint64_t next_x;
uvec4 x_ahead[RING];
SumFragment sums[RIGHTS][LEFTS];

// A lane has neighbouring rows of the result. With a GLU, those of the gate and of up take turns.
// A word of a packed result has every other row, and so has a lane that writes one.
const uint ROW_STRIDE = RESULT_LAYOUT != 0 && RESULTS == 2 ? 2 : 1;

uint first_lane_row()
{
    return (TEAM % DOWN * 8 + LINE) / ROW_STRIDE * ROW_STRIDE * RESULTS + LINE % ROW_STRIDE;
}

// Past the end of k, x has zeros.
uint unit_of(uint step)
{
    return min(4 * step + PLACE, args.k / 32 - 1);
}

void fetch_weights(uint step)
{
    UNROLL for (uint r = 0; r < LANE_ROWS; r++)
        weights_ahead[r] = fetch_tile_unit(tile, first_lane_row() + r / MATRICES * ROW_STRIDE, r % MATRICES == 1, unit_of(step));
}

// A piece is an octet of eight columns. Past the step's pieces come those of the next.
uvec4 fetch_x(uint piece, uint rights)
{
    uint octet = piece_in_step(X_LAYOUT, quad_position(TYPE, 0, 2 * fragment_octet(piece / rights % 4)));
    return ConstU32x4(piece < 4 * rights ? x : next_x).at[octet + piece % rights * LANES];
}

// In a wide tile of a 4-bit type, the next weights go where the first half of the present ones were.
void multiply_octet(uint turn, uint rights, uint step, uint next_step)
{
    if (turn == (rights > 4 && has_plain_nibbles(TYPE) ? 2 : 0))
        fetch_weights(next_step);
    uvec4 halves[LANE_ROWS];
    UNROLL for (uint r = 0; r < LANE_ROWS; r++)
        halves[r] = half_octet(weights_now[r], unit_of(step), fragment_octet(turn));
    UNROLL for (uint c = 0; c < rights; c++) {
        uint piece = turn * rights + c;
        uvec4 right = x_ahead[piece % RING];
        x_ahead[piece % RING] = fetch_x(piece + RING, rights);
        UNROLL for (uint l = 0; l < LEFTS; l++)
            sums[c][l] = multiply_add(uvec4(halves[2 * l].xy, halves[2 * l + 1].xy), right.xy, sums[c][l]);
        UNROLL for (uint l = 0; l < LEFTS; l++)
            sums[c][l] = multiply_add(uvec4(halves[2 * l].zw, halves[2 * l + 1].zw), right.zw, sums[c][l]);
    }
}

// The tile's first 8 * `rights` columns.
void multiply(uint rights)
{
    uint steps = div_up(div_up(args.k, 128), DEEP);
    uint own_piece = 4 * LINE + piece_in_step(X_LAYOUT, quad_position(TYPE, PLACE, 0));
    x = args.x + uint64_t(tile.across * steps * DEEP + DEPTH) * STEP_BYTES + 16 * own_piece;
    UNROLL for (uint i = 0; i < RING; i++)
        x_ahead[i] = fetch_x(i, rights);
    fetch_weights(DEPTH);
    for (uint step = DEPTH; steps > 0; steps--) {
        UNROLL for (uint r = 0; r < LANE_ROWS; r++)
            weights_now[r] = weights_ahead[r];
        // The last step fetches itself again, which costs less than a branch.
        uint advance = steps > 1 ? DEEP : 0;
        next_x = x + advance * STEP_BYTES;
#if COOPERATIVE_MATRIX
        // NVIDIA's compiler will not unroll a loop this large.
        multiply_octet(0, rights, step, step + advance);
        multiply_octet(1, rights, step, step + advance);
        multiply_octet(2, rights, step, step + advance);
        multiply_octet(3, rights, step, step + advance);
#else
        UNROLL for (uint turn = 0; turn < 4; turn++)
            multiply_octet(turn, rights, step, step + advance);
#endif
        step += advance;
        x = next_x;
    }
}

// The sums of right `c` over all depths. They are whole in the team that will write them.
void join_depths(uint c, out vec4 totals[LEFTS])
{
    UNROLL for (uint l = 0; l < LEFTS; l++) {
        totals[l] = sums_of(sums[c][l]);
        if (DEEP > 1)
            depth_sums[c % 2][l][THREAD] = totals[l];
    }
    if (DEEP == 1)
        return;
    barrier();
    if (DEPTH == c % DEEP)
        UNROLL for (uint i = LEFTS; i < DEEP * LEFTS; i++)
            totals[i % LEFTS] += depth_sums[c % 2][i % LEFTS][(THREAD + i / LEFTS * DOWN * LANES) % THREADS];
}

// The result has whole quads. Only a GLU's is ever packed.
void store_rows(uint at, vec4 values)
{
    if (RESULT_LAYOUT != 0 && RESULTS == 2)
        U32(args.dst).at[at] = saturated_halves(values.xyxy).x;
    else if (RESULT_LAYOUT != 0)
        F16(args.dst).at[at] = unpackFloat2x16(saturated_halves(values.xxxx).x).x;
    else if (RESULTS == 4)
        F32x4(args.dst).at[at / 4] = values;
    else if (RESULTS == 2)
        U32x2(args.dst).at[at / 2] = floatBitsToUint(values.xy);
    else
        F32(args.dst).at[at] = values.x;
}

// Writes the first BATCH of the sums, as the columns from `first`. All their operands are asked for at once.
void write_batch(uint first)
{
    uint row = tile.first_row + first_lane_row();
    uint places[2 * BATCH];
    vec4 operands[2 * BATCH];
    UNROLL for (uint i = 0; i < 2 * BATCH; i++) {
        uvec3 column = tile_column(tile, first + i / 2 * 8 + 2 * PLACE + i % 2);
        places[i] = RESULT_LAYOUT == 0 ? result_index(row, column)
                    : RESULTS == 2     ? packed_word(row, column.x, args.m)
                                       : 2 * packed_word(row, column.x, args.m) + row / 2 % 2;
        UNROLL for (uint r = 0; r < RESULTS; r++)
            operands[i][r] = load_operand(min(row, args.m - RESULTS) + r, column);
    }
    UNROLL for (uint c = 0; c < BATCH; c++) {
        vec4 totals[LEFTS];
        join_depths(c, totals);
        UNROLL for (uint side = 0; side < 2; side++) {
            vec4 values;
            UNROLL for (uint r = 0; r < RESULTS; r++) {
                vec4 pair = totals[r * MATRICES / 2];
                values[r] = MATRICES == 2 ? apply_epilogue(pair[side], pair[2 + side])
                                          : apply_epilogue(pair[r % 2 * 2 + side], operands[2 * c + side][r]);
            }
            if (DEPTH == c % DEEP && first + 8 * c + 2 * PLACE + side < tile.columns && row < args.m)
                store_rows(places[2 * c + side], values);
        }
    }
}

void main()
{
    if (only_stamps())
        return;
    if (!find_tile(1, tile))
        return;
    UNROLL for (uint i = 0; i < RIGHTS * LEFTS; i++)
        sums[i / LEFTS][i % LEFTS] = SumFragment(0);
    // Few experts fill a wide tile, so narrower ones have loops of their own.
    const bool NARROWER = BY_EXPERT && RIGHTS == 8;
    if (tile.exists) {
        if (NARROWER && tile.columns <= 16)
            multiply(2);
        else if (NARROWER && tile.columns <= 32)
            multiply(4);
        else if (NARROWER && tile.columns <= 48)
            multiply(6);
        else
            multiply(RIGHTS);
    }
    // The sums move up, since an index that varies would push them out of the registers.
    [[dont_unroll]] for (uint first = 0; first < tile.columns; first += 8 * BATCH) {
        write_batch(first);
        UNROLL for (uint i = 0; i < (RIGHTS - BATCH) * LEFTS; i++)
            sums[i / LEFTS][i % LEFTS] = sums[i / LEFTS + BATCH][i % LEFTS];
    }
    stamp_end(GROUP == tile.groups - 1);
}
