// Multiplies cooperative matrices that never leave the registers.
#version 450
#define ARGS peak_args
#include "kernel.glsl"
#include "matrix.glsl"

void main()
{
    if (only_stamps() || GROUP >= args.groups)
        return;
    // The operands come from memory, so that the compiler cannot fold the loop.
    float16_t operand = float16_t(ConstF32(args.data).at[0] + 0.5);
    Left left = Left(operand);
    Right right = Right(operand);
    Sums sums[PEAK_QUADS];
    [[unroll]] for (uint i = 0; i < PEAK_QUADS; i++)
        sums[i] = Sums(float(i));
    for (uint round = 0; round < PEAK_ROUNDS; round++)
        [[unroll]] for (uint i = 0; i < PEAK_QUADS; i++)
            sums[i] = coopMatMulAdd(left, right, sums[i]);
    float total = 0;
    [[unroll]] for (uint i = 0; i < PEAK_QUADS; i++)
        for (int j = 0; j < sums[i].length(); j++)
            total += sums[i][j];
    // Never true, but the compiler must do the work to know.
    if (total < 0)
        F32(args.data).at[0] = 0;
}
