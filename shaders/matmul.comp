// MUL_MAT and MUL_MAT_ID for many columns, on any device: 64 x 64 tiles in F32, 8 x 8 to a thread.
#version 450
#define ARGS matmul_args
#include "kernel.glsl"
#include "matmul.glsl"
#include "weights.glsl"

#include "tile.glsl"

// One unit of each row and column, quad by quad.
shared vec4 weight_quads[8][TILE_ROWS];
shared vec4 x_quads[8][TILE_COLUMNS];

void main()
{
    if (only_stamps())
        return;
    Tile tile;
    if (!find_tile(1, tile))
        return;
    uint k = extent(4, args.k);
    uint64_t x = args.x + uint64_t(x_offset(tile_column(tile, THREAD))) * 4;
    // A thread has every eighth row and column, so with a GLU its upper four rows are those of up.
    uint row = THREAD % 8;
    uint column = THREAD / 8;
    const uint RESULT_ROWS = TILE_ROWS / MATRICES;

    float sums[8][8];
    [[unroll]] for (uint i = 0; i < 64; i++)
        sums[i / 8][i % 8] = 0;
    for (uint unit = tile.first_unit; unit < tile.end_unit; unit++) {
        Fetched f = fetch_tile_unit(tile, THREAD % RESULT_ROWS, THREAD >= RESULT_ROWS, unit);
        [[unroll]] for (uint quad = 0; quad < 8; quad++) {
            weight_quads[quad][THREAD] = weight_quad(TYPE, WIDE, f, unit, quad);
            x_quads[quad][THREAD] = load_quad(WIDE, x, quad_position(TYPE, unit, quad), k);
        }
        barrier();
        [[dont_unroll]] for (uint quad = 0; quad < 8; quad++) {
            vec4 w[8];
            [[unroll]] for (uint r = 0; r < 8; r++)
                w[r] = weight_quads[quad][row + 8 * r];
            [[unroll]] for (uint c = 0; c < 8; c++) {
                vec4 values = x_quads[quad][column + 8 * c];
                [[unroll]] for (uint r = 0; r < 8; r++)
                    sums[c][r] += dot(w[r], values);
            }
        }
        barrier();
    }

    [[unroll]] for (uint c = 0; c < 8; c++) {
        uvec3 at = tile_column(tile, column + 8 * c);
        [[unroll]] for (uint r = 0; r < 8 / MATRICES; r++) {
            uint result_row = tile.first_row + row + 8 * r;
            if (column + 8 * c < tile.columns && result_row < tile.ne.x) {
                float operand = MATRICES == 2 ? sums[c][r % 4 + 4] : load_operand(result_row, at);
                F32(args.dst).at[result_index(result_row, at)] = apply_epilogue(sums[c][r], operand);
            }
        }
    }
    stamp_end(GROUP == tile.groups - 1);
}
