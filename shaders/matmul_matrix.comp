// MUL_MAT and MUL_MAT_ID for many columns, on cooperative matrices. x comes as halves, from to_half.
// While the subgroups multiply one step of k out of shared memory, the next is on its way to registers.
#version 450
#define ARGS matmul_args
#include "kernel.glsl"
#include "matmul.glsl"
#include "matrix.glsl"
#include "weights.glsl"

#include "half_weights.glsl"
#include "tile.glsl"

// A subgroup's part of the tile, in matrices.
layout(constant_id = 11) const uint TEAM_ROWS = 4;
layout(constant_id = 12) const uint TEAM_COLUMNS = 4;
layout(constant_id = 13) const uint STEP_UNITS = 1;

const uint STEP_OCTETS = 4 * STEP_UNITS;
const uint PITCH = STEP_OCTETS + 1; // the odd octet spreads rows over the banks
shared uvec4 staged[(TILE_ROWS + TILE_COLUMNS) * PITCH];

const uint WEIGHT_LOADS = (TILE_ROWS * STEP_UNITS + THREADS - 1) / THREADS;
const uint X_LOADS = (TILE_COLUMNS * STEP_OCTETS + THREADS - 1) / THREADS;
const bool WEIGHTS_EVEN = TILE_ROWS * STEP_UNITS % THREADS == 0;
const bool X_EVEN = TILE_COLUMNS * STEP_OCTETS % THREADS == 0;

Tile tile;
uint x_offsets[X_LOADS];
Fetched weights_ahead[WEIGHT_LOADS];
uvec4 x_ahead[X_LOADS];
Sums sums[TEAM_COLUMNS * TEAM_ROWS];

// With a GLU, matrices of the gate and of up take turns down the tile.
void fetch_step(uint first_unit)
{
    uint unit = min(first_unit + THREAD % STEP_UNITS, tile.end_unit - 1);
    [[unroll]] for (uint i = 0; i < WEIGHT_LOADS; i++) {
        uint row = (THREAD + i * THREADS) / STEP_UNITS;
        if (WEIGHTS_EVEN || row < TILE_ROWS)
            weights_ahead[i] =
                fetch_tile_unit(tile, row / (MATRIX_N * MATRICES) * MATRIX_N + row % MATRIX_N,
                                row / MATRIX_N % MATRICES == 1, unit);
    }
    uint octet = THREAD % STEP_OCTETS;
    uint position = quad_position(TYPE, min(first_unit + octet / 4, tile.end_unit - 1), octet % 4 * 2);
    [[unroll]] for (uint i = 0; i < X_LOADS; i++)
        x_ahead[i] = ConstU32x4(args.x).at[x_offsets[i] + position / 8];
}

uvec4 weight_octet(Fetched f, uint index, uint octet)
{
    if (WIDE && TYPE == TYPE_F16)
        return f.words[octet];
    if (!is_quantised(TYPE))
        return uvec4(pack_halves(weight_quad(TYPE, WIDE, f, index, 2 * octet)),
                     pack_halves(weight_quad(TYPE, WIDE, f, index, 2 * octet + 1)));
    return half_octet(f, index, octet);
}

void store_step(uint first_unit)
{
    uint unit = first_unit + THREAD % STEP_UNITS;
    [[unroll]] for (uint i = 0; i < WEIGHT_LOADS; i++) {
        uint row = (THREAD + i * THREADS) / STEP_UNITS;
        if (WEIGHTS_EVEN || row < TILE_ROWS)
            [[unroll]] for (uint octet = 0; octet < 4; octet++)
                staged[row * PITCH + THREAD % STEP_UNITS * 4 + octet] = weight_octet(weights_ahead[i], unit, octet);
    }
    [[unroll]] for (uint i = 0; i < X_LOADS; i++) {
        uint column = (THREAD + i * THREADS) / STEP_OCTETS;
        if (X_EVEN || column < TILE_COLUMNS)
            staged[(TILE_ROWS + column) * PITCH + THREAD % STEP_OCTETS] = x_ahead[i];
    }
}

void multiply_step(uint team_row, uint team_column)
{
    [[unroll]] for (uint octet = 0; octet < STEP_OCTETS; octet += K_OCTETS) {
        Right w[TEAM_ROWS];
        [[unroll]] for (uint r = 0; r < TEAM_ROWS; r++)
            coopMatLoad(w[r], staged, (team_row + r * MATRIX_N) * PITCH + octet, PITCH, COLUMN_MAJOR);
        [[unroll]] for (uint c = 0; c < TEAM_COLUMNS; c++) {
            Left x;
            coopMatLoad(x, staged, (TILE_ROWS + team_column + c * MATRIX_M) * PITCH + octet, PITCH, ROW_MAJOR);
            [[unroll]] for (uint r = 0; r < TEAM_ROWS; r++)
                sums[c * TEAM_ROWS + r] = coopMatMulAdd(x, w[r], sums[c * TEAM_ROWS + r]);
        }
    }
}

// A matrix's layout is opaque, so it goes through shared memory to reach its place.
void write_matrix(Sums products, uint first_row, uint first_column)
{
    const uint QUADS = MATRIX_N / 4;
    uint staging = TEAM * MATRIX_M * QUADS;
    coopMatStore(products, staged, staging, QUADS, ROW_MAJOR);
    team_barrier();
    [[unroll]] for (uint i = 0; i < MATRIX_M * QUADS / LANES; i++) {
        uint quad = LANE + i * LANES;
        uint row = first_row + quad % QUADS * 4;
        if (first_column + quad / QUADS >= tile.columns || row >= tile.ne.x)
            continue;
        uvec3 column = tile_column(tile, first_column + quad / QUADS);
        vec4 values = uintBitsToFloat(staged[staging + quad]);
        [[unroll]] for (uint j = 0; j < 4 && MATRICES == 1; j++)
            values[j] = apply_epilogue(values[j], load_operand(min(row + j, tile.ne.x - 1), column));
        uint start = tile.part * args.m * args.n * args.ne2 * args.ne3 + result_index(0, column);
        store_quad(args.m % 4 == 0, args.dst + uint64_t(start) * 4, row, tile.ne.x, values);
    }
    team_barrier();
}

void main()
{
    if (only_stamps())
        return;
    if (!find_tile(STEP_UNITS, tile))
        return;
    [[unroll]] for (uint i = 0; i < X_LOADS; i++)
        x_offsets[i] = x_offset(tile_column(tile, (THREAD + i * THREADS) / STEP_OCTETS)) / 8;
    const uint TEAMS_DOWN = TILE_ROWS / (TEAM_ROWS * MATRIX_N);
    uint team_row = TEAM % TEAMS_DOWN * TEAM_ROWS * MATRIX_N;
    uint team_column = TEAM / TEAMS_DOWN * TEAM_COLUMNS * MATRIX_M;
    [[unroll]] for (uint i = 0; i < TEAM_COLUMNS * TEAM_ROWS; i++)
        sums[i] = Sums(0);

    if (tile.first_unit < tile.end_unit) {
        fetch_step(tile.first_unit);
        store_step(tile.first_unit);
    }
    for (uint unit = tile.first_unit; unit < tile.end_unit; unit += STEP_UNITS) {
        // After the last step this loads and stores it again, which costs less than a branch.
        // A narrow subgroup has no registers to hold it meanwhile.
        if (LANES >= 32)
            fetch_step(unit + STEP_UNITS);
        barrier();
        multiply_step(team_row, team_column);
        barrier();
        if (LANES < 32)
            fetch_step(unit + STEP_UNITS);
        store_step(unit + STEP_UNITS);
    }
    barrier();

    [[unroll]] for (uint c = 0; c < TEAM_COLUMNS; c++)
        [[unroll]] for (uint r = 0; r < TEAM_ROWS; r += MATRICES) {
            Sums products = sums[c * TEAM_ROWS + r];
            if (MATRICES == 2)
                [[unroll]] for (int i = 0; i < products.length(); i++)
                    products[i] = apply_epilogue(products[i], sums[c * TEAM_ROWS + r + MATRICES - 1][i]);
            write_matrix(products, tile.first_row + (team_row + r * MATRIX_N) / MATRICES, team_column + c * MATRIX_M);
        }
    stamp_end(GROUP == tile.groups - 1);
}
