// Copies and ops on single elements, at any strides.
#version 450
#define ARGS elementwise_args
#include "kernel.glsl"
#include "activation.glsl"

layout(constant_id = 2) const uint OP = ELEMENT_COPY;
layout(constant_id = 3) const bool WIDE = false; // F32 throughout, four neighbours to a thread
layout(constant_id = 4) const uint ACTIVATION = 0;
layout(constant_id = 5) const uint A_TYPE = TYPE_F32; // I32 is copied as F32 is, bit for bit
layout(constant_id = 6) const uint DST_TYPE = TYPE_F32;

const bool BINARY = OP == ELEMENT_ADD || OP == ELEMENT_MUL || OP == ELEMENT_DIV || OP == ELEMENT_GLU;

uint index_of(strided tensor, uvec4 i)
{
    return i.x * tensor.nb[0] + i.y * tensor.nb[1] + i.z * tensor.nb[2] + i.w * tensor.nb[3];
}

float apply(float a, float b)
{
    switch (OP) {
    case ELEMENT_ADD:
        return a + b;
    case ELEMENT_MUL:
        return a * b;
    case ELEMENT_DIV:
        return a / b;
    case ELEMENT_SCALE:
        return a * args.scale;
    case ELEMENT_UNARY:
        return activate(ACTIVATION, a);
    case ELEMENT_GLU:
        return glu(ACTIVATION, a, b);
    }
    return a;
}

void compute(uvec4 i)
{
    uint a_width = args.ne[0] - args.b_ne[0];
    bool past_a = OP == ELEMENT_CONCAT && i.x >= a_width;
    uint64_t data = past_a ? args.b.data : args.a.data;
    uint a = past_a ? index_of(args.b, i - uvec4(a_width, 0, 0, 0)) : index_of(args.a, i);
    uint b = BINARY ? index_of(args.b, i % uvec4(args.b_ne[0], args.b_ne[1], args.b_ne[2], args.b_ne[3])) : 0;
    uint dst = index_of(args.dst, i);
    if (WIDE) {
        vec4 left = ConstF32x4(data).at[a / 4];
        vec4 right = BINARY ? ConstF32x4(args.b.data).at[b / 4] : left;
        [[unroll]] for (uint j = 0; j < 4; j++)
            left[j] = apply(left[j], right[j]);
        F32x4(args.dst.data).at[dst / 4] = left;
    } else if (OP == ELEMENT_COPY && A_TYPE == TYPE_F32 && DST_TYPE == TYPE_F32) {
        U32(args.dst.data).at[dst] = ConstU32(data).at[a];
    } else {
        float right = BINARY ? ConstF32(args.b.data).at[b] : 0;
        store(DST_TYPE, args.dst.data, dst, apply(load(A_TYPE, data, a), right));
    }
}

void main()
{
    if (only_stamps())
        return;
    uvec4 ne = extents(args.ne);
    uint width = WIDE ? 4 : 1;
    uint per_row = ne.x / width;
    uint total = per_row * ne.y * ne.z * ne.w;
    uint index = GROUP * THREADS + THREAD;
    if (index < total)
        compute(uvec4(index % per_row * width, unflatten(index / per_row, ne)));
    stamp_end(GROUP == div_up(total, THREADS) - 1);
}
