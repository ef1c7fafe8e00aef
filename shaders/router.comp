// One token's way to its experts in one dispatch: the norm, the router's logits and the routing.
// A workgroup takes one logit, and the last to finish routes.
#version 450
#define ARGS router_args
#include "kernel.glsl"
#include "arrival.glsl"
#include "reduce.glsl"
#include "route.glsl"

layout(constant_id = 7) const uint QUADS = 1; // in a row

const uint LOADS = (QUADS + THREADS - 1) / THREADS;

void main()
{
    if (only_stamps())
        return;
    float biases[EACH];
    load_biases(args.bias, biases);
    vec4 weighted[LOADS];
    float squares = 0;
    float product = 0;
    [[unroll]] for (uint i = 0; i < LOADS; i++) {
        uint quad = min(THREAD + i * THREADS, QUADS - 1);
        vec4 x = THREAD + i * THREADS < QUADS ? ConstF32x4(args.x).at[quad] : vec4(0);
        weighted[i] = x * ConstF32x4(args.norm_weight).at[quad];
        squares += dot(x, x);
        product += dot(weighted[i], ConstF32x4(args.router).at[GROUP * QUADS + quad]);
    }
    float scale = inversesqrt(group_sum(squares) / float(4 * QUADS) + args.epsilon);
    product = group_sum(product);
    if (THREAD == 0)
        SharedFloats(args.logits).at[GROUP] = product * scale;
    [[unroll]] for (uint i = 0; i < LOADS; i++)
        if (GROUP == 0 && THREAD + i * THREADS < QUADS)
            F32x4(args.normed).at[THREAD + i * THREADS] = weighted[i] * scale;
    if (!arrived_last(args.counter, 0, EXPERTS))
        return;

    float scores[EACH];
    [[unroll]] for (uint e = 0; e < EACH; e++)
        scores[e] = SharedFloats(args.logits).at[own_expert(e)];
    route(scores, biases, args.k, args.ids, args.dst);
    stamp_end(true);
}
