// The dispatches that frame a run.
#version 450
#define ARGS mark_args
#include "kernel.glsl"

void main()
{
    uint64_t collected = args.mode == MARK_COLLECT ? args.host + ConstU32(args.head.run).at[0] : args.head.run;
    if (IS_STAMPER) {
        stamp(collected, 0);
        return;
    }
    uint index = GROUP * THREADS + THREAD;
    if (args.mode == MARK_BEGIN && index == 0)
        U32x4(args.head.run).at[0] = U32x4(args.host).at[0];
    if (args.mode == MARK_COLLECT && index < args.count) {
        uint pair = 1 + args.first + index;
        U32x4(collected).at[pair] = U32x4(args.head.run).at[pair];
        U32x4(args.head.run).at[pair] = uvec4(0);
    }
}
