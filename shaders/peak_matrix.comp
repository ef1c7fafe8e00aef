// Multiplies cooperative matrices that never leave the registers.
#version 450
#define ARGS peak_args
#include "kernel.glsl"
#include "matrix.glsl"

void main()
{
    if (only_stamps() || GROUP >= args.groups)
        return;
    // No two products have the same operands, so the compiler can neither share nor hoist one.
    float16_t minus_one = float16_t(ConstF32(args.data).at[0] - 1);
    Left left = Left(minus_one);
    Right rights[PEAK_QUADS];
    Sums sums[PEAK_QUADS];
    [[unroll]] for (uint i = 0; i < PEAK_QUADS; i++) {
        rights[i] = Right(minus_one + float16_t(i));
        sums[i] = Sums(1.0);
    }
    for (uint round = 0; round < PEAK_ROUNDS; round++) {
        left = left * minus_one;
        [[unroll]] for (uint i = 0; i < PEAK_QUADS; i++)
            sums[i] = coopMatMulAdd(left, rights[i], sums[i]);
    }
    float total = 0;
    [[unroll]] for (uint i = 0; i < PEAK_QUADS; i++)
        for (int j = 0; j < sums[i].length(); j++)
            total += sums[i][j];
    // Never true, but the compiler must do the work to know.
    if (total < 0)
        F32(args.data).at[0] = 0;
}
