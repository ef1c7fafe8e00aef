// Rounds a matmul's activations to halves, in the layout of packed.glsl. A workgroup takes eight columns of a few
// steps, and m counts the steps.
#version 450
#define ARGS matmul_args
#include "kernel.glsl"
#include "matmul.glsl"
#include "weights.glsl"

#include "packed.glsl"
#include "tile.glsl"

layout(constant_id = 11) const uint STEPS = 1;

const uint RIGHTS = TILE_COLUMNS / 8;

void main()
{
    if (only_stamps())
        return;
    Tile tile;
    tile.ne = result_extents();
    uint stretches = div_up(args.m, STEPS);
    uint right = GROUP / stretches % RIGHTS;
    if (!find_columns(GROUP / stretches / RIGHTS, tile) || 8 * right >= tile.columns)
        return;
    uint lane = THREAD % 32;
    uint octet = THREAD / 32;
    uint64_t x = args.x + uint64_t(x_offset(tile_column(tile, 8 * right + lane / 4))) * 4;
    vec4 quads[STEPS][2];
    [[unroll]] for (uint i = 0; i < 2 * STEPS; i++) {
        uint unit = 4 * (GROUP % stretches * STEPS + i / 2) + lane % 4;
        uint position = quad_position(TYPE, unit, 2 * fragment_octet(octet) + i % 2);
        quads[i / 2][i % 2] = 32 * unit < args.k ? load_quad(WIDE, x, position, args.k) : vec4(0);
    }
    [[unroll]] for (uint i = 0; i < STEPS; i++) {
        uint step = GROUP % stretches * STEPS + i;
        if (step < args.m)
            U32x4(args.dst).at[(((tile.across * args.m + step) * 4 + octet) * RIGHTS + right) * 32 + lane] =
                uvec4(saturated_halves(quads[i][0].xzyw), saturated_halves(quads[i][1].xzyw));
    }
}
