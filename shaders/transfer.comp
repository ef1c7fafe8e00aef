// Copies between the arenas. A kernel starts sooner than the copy engine, and can follow a length.
#version 450
#define ARGS transfer_args
#include "kernel.glsl"

void main()
{
    if (only_stamps())
        return;
    uint pieces = (extent_in(args.host, 0, args.count) * args.bytes - 1) / 16 + 1;
    uint index = GROUP * THREADS + THREAD;
    if (index < pieces)
        U32x4(args.to).at[index] = ConstU32x4(args.from).at[index];
    stamp_end(GROUP == div_up(pieces, THREADS) - 1);
}
