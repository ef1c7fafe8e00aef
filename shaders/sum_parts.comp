// Finishes a matmul whose k was split: x holds the parts, each laid out like the result.
#version 450
#define ARGS matmul_args
#include "kernel.glsl"
#include "matmul.glsl"

void main()
{
    if (only_stamps())
        return;
    uvec4 ne = result_extents();
    uint quads = div_up(ne.x, 4);
    uint total = quads * ne.y * ne.z * ne.w;
    uint index = GROUP * THREADS + THREAD;
    if (index < total) {
        uvec3 column = unflatten(index / quads, ne);
        uint row = index % quads * 4;
        bool wide = args.m % 4 == 0;
        uint start = result_index(0, column);
        vec4 sums = vec4(0);
        for (uint part = 0; part < args.share; part++)
            sums += load_quad(wide, args.x + uint64_t(part * args.m * args.n * args.ne2 * args.ne3 + start) * 4, row,
                              ne.x);
        [[unroll]] for (uint j = 0; j < 4; j++)
            sums[j] = apply_epilogue(sums[j], load_operand(min(row + j, ne.x - 1), column));
        store_quad(wide, args.dst + uint64_t(start) * 4, row, ne.x, sums);
    }
    stamp_end(GROUP == div_up(total, THREADS) - 1);
}
