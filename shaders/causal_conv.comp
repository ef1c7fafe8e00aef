// SSM_CONV, one channel of one token to a thread. The thread of a span's first token does all that involves the tail:
// it computes the tokens that reach into it, and then renews it.
#version 450
#define ARGS conv_args
#include "kernel.glsl"
#include "spans.glsl"

layout(constant_id = 2) const uint TAPS = 4;
const uint KEPT = TAPS - 1;

void convolve(uint channel, uint token, span_entry span)
{
    uint offset = token - span.first;
    if (offset > 0 && offset < KEPT)
        return;
    F32 tail = F32(args.tails + (uint64_t(span.slot) * args.channels + channel) * KEPT * 4);
    uint count = offset == 0 ? min(span.tokens, KEPT) : 1;
    float window[2 * KEPT];
    [[unroll]] for (uint i = 0; i < 2 * KEPT; i++) {
        if (offset + i < KEPT)
            window[i] = span.position > 0 ? tail.at[min(i, KEPT - 1)] : 0;
        else
            window[i] = i < KEPT + count ? ConstF32(args.x).at[(token + i - KEPT) * args.channels + channel] : 0;
    }
    [[unroll]] for (uint t = 0; t < KEPT; t++) {
        float sum = 0;
        [[unroll]] for (uint i = 0; i < TAPS; i++)
            sum += window[t + i] * ConstF32(args.taps).at[channel * TAPS + i];
        if (t < count)
            F32(args.dst).at[(token + t) * args.channels + channel] = sum * sigmoid(sum);
    }
    for (uint i = 0; offset == 0 && i < KEPT; i++) {
        uint from = span.tokens + i;
        tail.at[i] = from < KEPT ? window[from] : ConstF32(args.x).at[(token + from - KEPT) * args.channels + channel];
    }
}

void main()
{
    if (only_stamps())
        return;
    uint per_token = div_up(args.channels, THREADS);
    uint tokens = extent(0, args.tokens);
    uint token = GROUP / per_token;
    uint channel = GROUP % per_token * THREADS + THREAD;
    for (uint i = 0; token < tokens && channel < args.channels && i < args.span_count; i++) {
        span_entry span = Spans(args.spans).at[i];
        if (token - span.first < span.tokens) {
            convolve(channel, token, span);
            break;
        }
    }
    stamp_end(GROUP == tokens * per_token - 1);
}
