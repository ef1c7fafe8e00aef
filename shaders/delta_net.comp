// GATED_DELTA_NET. The rows of a head's state do not depend on each other, so a team keeps four of them in registers
// while it goes through a span's tokens.
#version 450
#define ARGS delta_args
#include "kernel.glsl"
#include "reduce.glsl"
#include "spans.glsl"

layout(constant_id = 2) const uint SIZE = 128;
const uint SHARE = (SIZE + LANES - 1) / LANES; // of a row, for each lane
const uint GROUPS_PER_HEAD = (SIZE + 4 * TEAMS - 1) / (4 * TEAMS);

vec4 team_sums(vec4 values)
{
    return vec4(team_sum(values.x), team_sum(values.y), team_sum(values.z), team_sum(values.w));
}

float element(uint row, uint index)
{
    return index < SIZE ? ConstF32(args.qkv).at[row * SIZE + index] : 0;
}

vec4 state[SHARE];

// The result comes from the state as it was, so that all the sums can be taken at once.
void absorb(uint head, uint first_row, uint token)
{
    uint first = token * (2 * args.groups + args.heads);
    float k[SHARE];
    vec4 by_k = vec4(0), by_q = vec4(0), products = vec4(0), v;
    [[unroll]] for (uint i = 0; i < SHARE; i++) {
        float q = element(first + head % args.groups, i * LANES + LANE);
        k[i] = element(first + args.groups + head % args.groups, i * LANES + LANE);
        by_k += state[i] * k[i];
        by_q += state[i] * q;
        products += vec4(q * q, k[i] * k[i], q * k[i], 0);
    }
    [[unroll]] for (uint j = 0; j < 4; j++)
        v[j] = element(first + 2 * args.groups + head, first_row + j);
    float alpha = ConstF32(args.alpha).at[token * args.heads + head] + ConstF32(args.bias).at[head];
    float decay = exp(ConstF32(args.rate).at[head] * (max(alpha, 0) + log(1 + exp(-abs(alpha)))));
    float beta = sigmoid(ConstF32(args.beta).at[token * args.heads + head]);

    products = team_sums(products);
    vec2 scales = 1 / max(sqrt(products.xy), args.epsilon);
    vec4 delta = (v - decay * scales.y * team_sums(by_k)) * beta * scales.y;
    vec4 result = (decay * team_sums(by_q) + delta * products.z) * scales.x * inversesqrt(float(SIZE));
    [[unroll]] for (uint i = 0; i < SHARE; i++)
        state[i] = state[i] * decay + delta * k[i];
    if (LANE < 4 && first_row + LANE < SIZE)
        F32(args.dst).at[(token * args.heads + head) * SIZE + first_row + LANE] = result[LANE];
}

void main()
{
    if (only_stamps())
        return;
    uint groups = args.span_count * args.heads * GROUPS_PER_HEAD;
    if (GROUP >= groups)
        return;
    span_entry span = Spans(args.spans).at[GROUP / GROUPS_PER_HEAD / args.heads];
    uint head = GROUP / GROUPS_PER_HEAD % args.heads;
    uint first_row = (GROUP % GROUPS_PER_HEAD * TEAMS + TEAM) * 4;
    F32 rows = F32(args.states + ((uint64_t(span.slot) * args.heads + head) * SIZE + first_row) * SIZE * 4);
    [[unroll]] for (uint i = 0; i < SHARE; i++)
        [[unroll]] for (uint j = 0; j < 4; j++) {
            bool kept = span.position > 0 && first_row + j < SIZE && i * LANES + LANE < SIZE;
            state[i][j] = kept ? rows.at[j * SIZE + i * LANES + LANE] : 0;
        }
    for (uint token = span.first; token < span.first + span.tokens; token++)
        absorb(head, first_row, token);
    [[unroll]] for (uint i = 0; i < SHARE; i++)
        [[unroll]] for (uint j = 0; j < 4; j++)
            if (span.tokens > 0 && first_row + j < SIZE && i * LANES + LANE < SIZE)
                rows.at[j * SIZE + i * LANES + LANE] = state[i][j];
    stamp_end(GROUP == groups - 1);
}
