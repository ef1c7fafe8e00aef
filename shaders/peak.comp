// Does one thing as fast as the device can: nothing, reading, or multiplying and adding.
#version 450
#define ARGS peak_args
#include "kernel.glsl"

layout(constant_id = 2) const uint MODE = PEAK_LAUNCH;

void main()
{
    if (only_stamps() || GROUP >= args.groups)
        return;
    vec4 total = vec4(0);
    if (MODE == PEAK_READ) {
        ConstF32x4 quads = ConstF32x4(args.data + uint64_t(GROUP) * (THREADS * PEAK_QUADS * 16));
        [[unroll]] for (uint i = 0; i < PEAK_QUADS; i++)
            total += quads.at[i * THREADS + THREAD];
    }
    if (MODE == PEAK_ARITHMETIC) {
        // The operands come from memory, so that the compiler cannot fold the loop.
        vec2 operands = ConstF32x4(args.data).at[THREAD].xy + 0.5;
        vec4 sums[PEAK_QUADS];
        [[unroll]] for (uint i = 0; i < PEAK_QUADS; i++)
            sums[i] = vec4(0, 1, 2, 3) + 4 * i;
        for (uint round = 0; round < PEAK_ROUNDS; round++)
            [[unroll]] for (uint i = 0; i < PEAK_QUADS; i++)
                sums[i] = fma(sums[i], operands.xxxx, operands.yyyy);
        [[unroll]] for (uint i = 0; i < PEAK_QUADS; i++)
            total += sums[i];
    }
    // Never true, but the compiler must do the work to know.
    if (sum_of(total) < 0)
        F32(args.data).at[0] = 0;
}
