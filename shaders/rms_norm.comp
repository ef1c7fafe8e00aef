// RMS_NORM, with a MUL after it, and an ADD before or after those, if asked. A workgroup takes a row.
#version 450
#define ARGS rms_norm_args
#include "kernel.glsl"
#include "reduce.glsl"
#include "weights.glsl"

#include "packed.glsl"

layout(constant_id = 2) const bool WIDE = false;
layout(constant_id = 3) const bool ADD = false;
layout(constant_id = 4) const bool MULTIPLY = false;
layout(constant_id = 5) const bool ADD_LAST = false;

const uint KEPT = 2;

vec4 load_input(uvec3 i, uint index, uint count)
{
    vec4 quad = load_quad(WIDE, row_address(args.x, i, 4), index, count);
    return ADD ? quad + load_quad(WIDE, row_address(args.addend, i, 4), index, count) : quad;
}

// The weight repeats in every dimension where it is smaller.
vec4 load_weight(uint64_t row, uint index, uint count)
{
    if (!MULTIPLY)
        return vec4(1);
    if (WIDE)
        return ConstF32x4(row).at[index / 4];
    vec4 quad;
    [[unroll]] for (uint j = 0; j < 4; j++)
        quad[j] = ConstF32(row).at[min(index + j, count - 1) % args.weight_ne[0]];
    return quad;
}

vec4 load_residual(uvec3 i, uint index, uint count)
{
    return ADD_LAST ? load_quad(WIDE, row_address(args.addend, i, 4), index, count) : vec4(0);
}

void write(uint64_t offset, uint index, uint count, vec4 quad, vec4 factors, vec4 residual)
{
    if (index >= count)
        return;
    if (ADD)
        store_quad(WIDE, args.sum + offset, index, count, quad);
    if (RESULT_LAYOUT != 0)
        store_packed_quad(args.dst, index, GROUP, count, quad * factors);
    else
        store_quad(WIDE, args.dst + offset, index, count, ADD_LAST ? quad * factors + residual : quad * factors);
}

void main()
{
    if (only_stamps())
        return;
    uvec4 ne = extents(args.ne);
    uint groups = ne.y * ne.z * ne.w;
    if (GROUP >= groups)
        return;
    uvec3 i = groups == 1 ? uvec3(0) : unflatten(GROUP, ne);
    uint64_t offset = uint64_t(dense_row(i, args.ne) * args.ne[0]) * 4;

    uint64_t weight =
        MULTIPLY ? row_address(args.weight, i % uvec3(args.weight_ne[1], args.weight_ne[2], args.weight_ne[3]), 4) : 0;

    // The first quads are asked for together and kept, so that most rows wait for memory only once.
    vec4 quads[KEPT];
    vec4 factors[KEPT];
    vec4 residuals[KEPT];
    [[unroll]] for (uint k = 0; k < KEPT; k++) {
        uint index = 4 * min(THREAD + k * THREADS, (ne.x - 1) / 4);
        quads[k] = load_input(i, index, ne.x);
        factors[k] = load_weight(weight, index, ne.x);
        residuals[k] = load_residual(i, index, ne.x);
    }
    float squares = 0;
    [[unroll]] for (uint k = 0; k < KEPT; k++)
        squares += 4 * (THREAD + k * THREADS) < ne.x ? dot(quads[k], quads[k]) : 0;
    for (uint index = 4 * (THREAD + KEPT * THREADS); index < ne.x; index += 4 * THREADS) {
        vec4 quad = load_input(i, index, ne.x);
        squares += dot(quad, quad);
    }
    float scale = inversesqrt(group_sum(squares) / float(ne.x) + args.epsilon);

    [[unroll]] for (uint k = 0; k < KEPT; k++)
        write(offset, 4 * (THREAD + k * THREADS), ne.x, quads[k], scale * factors[k], residuals[k]);
    for (uint index = 4 * (THREAD + KEPT * THREADS); index < ne.x; index += 4 * THREADS)
        write(offset, index, ne.x, load_input(i, index, ne.x), scale * load_weight(weight, index, ne.x),
              load_residual(i, index, ne.x));
    stamp_end(GROUP == groups - 1);
}
