// Rounds a matmul's activations to halves, once for all the tiles that will read them.
#version 450
#define ARGS to_half_args
#include "kernel.glsl"

layout(constant_id = 2) const bool WIDE = true;
layout(constant_id = 3) const bool SWAPPED = false; // each quad in the order 0 2 1 3

uvec2 convert(uint64_t row, uint index, uint count)
{
    vec4 quad = load_quad(WIDE, row, index, count);
    return saturated_halves(SWAPPED ? quad.xzyw : quad);
}

void main()
{
    if (only_stamps())
        return;
    uvec4 ne = extents(args.ne);
    uint octets = div_up(args.ne[0], 32) * 4;
    uint total = octets * ne.y * ne.z * ne.w;
    uint index = GROUP * THREADS + THREAD;
    if (index < total) {
        uvec3 i = unflatten(index / octets, ne);
        uint octet = index % octets;
        uint64_t row = row_address(args.x, i, 4);
        U32x4(args.dst).at[dense_row(i, args.ne) * octets + octet] =
            uvec4(convert(row, 8 * octet, ne.x), convert(row, 8 * octet + 4, ne.x));
    }
    stamp_end(GROUP == div_up(total, THREADS) - 1);
}
