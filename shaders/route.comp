// Expert routing from the router's logits, a token to a workgroup of one team.
#version 450
#define ARGS row_args
#include "kernel.glsl"
#include "row.glsl"
#include "route.glsl"

void main()
{
    if (only_stamps())
        return;
    Row row;
    if (!find_row(row))
        return;
    float scores[EACH];
    [[unroll]] for (uint e = 0; e < EACH; e++)
        scores[e] = ConstF32(row.x).at[own_expert(e)];
    float biases[EACH];
    load_biases(row_address(args.mask, uvec3(0), 4), biases);
    uint64_t offset = uint64_t(row.dense * args.k) * 4;
    route(scores, biases, args.k, args.ids + offset, args.dst + offset);
    stamp_end(GROUP == row.groups - 1);
}
