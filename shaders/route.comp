// Expert routing from the router's logits, a token to a workgroup.
#version 450
#define ARGS row_args
#include "kernel.glsl"
#include "route.glsl"
#include "row.glsl"

void main()
{
    if (only_stamps())
        return;
    Row row;
    if (!find_row(row))
        return;
    float scores[EACH];
    [[unroll]] for (uint e = 0; e < EACH; e++)
        scores[e] = ConstF32(row.x).at[min(THREAD + e * THREADS, EXPERTS - 1)] * args.scale;
    uint64_t offset = uint64_t(row.dense * args.k) * 4;
    route(scores, args.k, args.ids + offset, args.dst + offset);
    stamp_end(GROUP == row.groups - 1);
}
