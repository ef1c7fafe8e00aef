/* Ops that only models use. The recurrent ones are not public, since they trust their spans, and change a state that
 * is no result of theirs: no other node may use it. */
#ifndef GRAPH_MODEL_OPS_H
#define GRAPH_MODEL_OPS_H

#include "shaders/recurrent.h"

#include <infer/graph.h>

/* Each row of `a`, followed by that of `b`. */
infer_tensor *concat(infer_tensor *a, infer_tensor *b);

/* x [C, N], taps [K, C] -> [C, N]: SiLU of each channel's convolution over its last K tokens, the oldest first.
 * `tails` is [C * (K - 1), slots], and keeps the tokens before a span. `spans` is I32, of struct span_entry. */
infer_tensor *causal_conv(infer_tensor *x, infer_tensor *tails, infer_tensor *taps, infer_tensor *spans);

/* For each of H heads: the state decays by exp(rate * softplus(alpha + bias)), and learns at sigmoid(beta). */
struct delta_gates {
    infer_tensor *alpha, *beta; /* [H, N] */
    infer_tensor *bias, *rate;  /* [H] */
};

/* qkv [D * (G + G + H), N], states [D * D * H, slots] -> [D, H, N]. Head h takes query and key h % G, each scaled to a
 * length of 1 unless shorter than `epsilon`. For each token its state S, a row for each element of the value, decays;
 * then S += (v - S k) beta k', and the result is S q / sqrt(D). */
infer_tensor *gated_delta_net(infer_tensor *qkv, infer_tensor *states, const struct delta_gates *gates,
                              infer_tensor *spans, float epsilon);

#endif
