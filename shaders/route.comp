// Expert routing for one token: softmax, the k likeliest, and their weights made to sum to 1.
#version 450
#define ARGS row_args
#include "kernel.glsl"
#include "row.glsl"

layout(constant_id = 2) const uint EACH = 1; // experts for each thread

shared uint keys[EACH * THREADS];

void main()
{
    stamp_start();
    Row row;
    if (!find_row(row))
        return;
    float scores[EACH];
    float top = LOWEST;
    [[unroll]] for (uint e = 0; e < EACH; e++) {
        uint expert = THREAD + e * THREADS;
        scores[e] = expert < row.count ? ConstF32(row.x).at[min(expert, row.count - 1)] * args.scale : LOWEST;
        top = max(top, scores[e]);
    }
    top = group_max(top);
    // The softmax's own sum cancels out of both the order and the weights.
    [[unroll]] for (uint e = 0; e < EACH; e++) {
        scores[e] = exp(scores[e] - top);
        keys[THREAD + e * THREADS] = THREAD + e * THREADS < row.count ? sort_key(scores[e]) : 0;
    }
    barrier();

    uint ranks[EACH];
    float chosen = 0;
    [[unroll]] for (uint e = 0; e < EACH; e++) {
        uint expert = THREAD + e * THREADS;
        uint key = keys[expert];
        ranks[e] = 0;
        for (uint first = 0; first < EACH * THREADS; first += 16)
            [[unroll]] for (uint other = first; other < first + 16; other++)
                ranks[e] += uint(keys[other] > key || (keys[other] == key && other < expert));
        chosen += ranks[e] < args.k ? scores[e] : 0;
    }
    chosen = group_sum(chosen);
    [[unroll]] for (uint e = 0; e < EACH; e++)
        if (ranks[e] < args.k) {
            U32(args.ids).at[row.dense * args.k + ranks[e]] = THREAD + e * THREADS;
            F32(args.dst).at[row.dense * args.k + ranks[e]] = scores[e] / chosen;
        }
    stamp_end(row.groups);
}
