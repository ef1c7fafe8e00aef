// Counts the lanes that hold what fragments.glsl expects of them.
#version 450
#define ARGS peak_args
#include "kernel.glsl"
#include "fragments.glsl"

// Each element is its own index.
shared float16_t halves[256];
shared float floats[128];

void main()
{
    if (only_stamps())
        return;
    for (uint i = THREAD; i < 256; i += THREADS) {
        halves[i] = float16_t(i);
        if (i < 128)
            floats[i] = float(i);
    }
    barrier();
    bool expected = true;
#if COOPERATIVE_MATRIX
    LeftFragment left;
    RightFragment right;
    SumFragment sums;
    coopMatLoad(left, halves, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(right, halves, 0, 16, gl_CooperativeMatrixLayoutColumnMajor);
    coopMatLoad(sums, floats, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
    expected = left.length() == 8 && right.length() == 4 && sums.length() == 4;
    [[unroll]] for (int i = 0; i < 4 && expected; i++) {
        uint pair = 2 * PLACE + i % 2;
        uint index = 16 * LINE + pair + i / 2 * 8;
        expected = uint(left[i]) == index && uint(left[4 + i]) == index + 128 && uint(right[i]) == index &&
                   uint(sums[i]) == 8 * LINE + pair + i / 2 * 64;
    }
#endif
    if (expected)
        atomicAdd(U32(args.data).at[0], 1);
}
