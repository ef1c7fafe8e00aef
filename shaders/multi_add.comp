// A chain of ADDs over matrices, summed in the chain's order.
#version 450
#define ARGS multi_add_args
#include "kernel.glsl"

layout(constant_id = 2) const bool WIDE = false;
layout(constant_id = 3) const uint TERMS = 3;
// The terms' row strides, for which the push constants have no room.
layout(constant_id = 4) const uint NB_0 = 0;
layout(constant_id = 5) const uint NB_1 = 0;
layout(constant_id = 6) const uint NB_2 = 0;
layout(constant_id = 7) const uint NB_3 = 0;
layout(constant_id = 8) const uint NB_4 = 0;
layout(constant_id = 9) const uint NB_5 = 0;
layout(constant_id = 10) const uint NB_6 = 0;
layout(constant_id = 11) const uint NB_7 = 0;
layout(constant_id = 12) const uint NB_8 = 0;

void main()
{
    if (only_stamps())
        return;
    uint nb[MULTI_ADD_TERMS] = {NB_0, NB_1, NB_2, NB_3, NB_4, NB_5, NB_6, NB_7, NB_8};
    uint count = extent(0, args.ne[0]);
    uint quads = div_up(count, 4);
    uint total = quads * extent(1, args.ne[1]);
    uint index = GROUP * THREADS + THREAD;
    if (index < total) {
        uint row = index / quads;
        uint column = index % quads * 4;
        vec4 sum = vec4(0);
        [[unroll]] for (uint term = 0; term < TERMS; term++)
            sum += load_quad(WIDE, args.terms[term] + uint64_t(row * nb[term]) * 4, column, count);
        store_quad(WIDE, args.dst + uint64_t(row * args.ne[0]) * 4, column, count, sum);
    }
    stamp_end(GROUP == div_up(total, THREADS) - 1);
}
