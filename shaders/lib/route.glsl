// Expert routing for one token: softmax or sigmoid, the k likeliest, and their weights made to sum to FACTOR.
#include "activation.glsl"

layout(constant_id = 2) const uint EXPERTS = 4;
// A bias is added before a softmax, but after a sigmoid, where it steers the choice and has no part in the weights.
layout(constant_id = 3) const bool BY_SIGMOID = false;
layout(constant_id = 4) const bool BIASED = false;
layout(constant_id = 5) const float SCALE = 1; // of the softmax
layout(constant_id = 6) const float FACTOR = 1;

const uint EACH = (EXPERTS + LANES - 1) / LANES;

shared float likelihoods[MAX_TOP_K];

// Lane l has experts l, l + LANES and so on.
uint own_expert(uint e)
{
    return min(LANE + e * LANES, EXPERTS - 1);
}

void load_biases(uint64_t from, out float biases[EACH])
{
    [[unroll]] for (uint e = 0; e < EACH; e++)
        biases[e] = BIASED ? ConstF32(from).at[own_expert(e)] : 0;
}

// Each team brings all the logits, and the first answers. A softmax keeps the order, and its own sum cancels out of the
// weights, so only the chosen scores need it.
void route(float scores[EACH], float biases[EACH], uint k, uint64_t ids, uint64_t weights_out)
{
    if (SUBGROUPS == 1 && TEAM != 0)
        return;
    // 0 is for an expert that is taken, or does not exist.
    uint keys[EACH];
    [[unroll]] for (uint e = 0; e < EACH; e++) {
        scores[e] = BY_SIGMOID ? sigmoid(scores[e]) : scores[e];
        keys[e] = LANE + e * LANES < EXPERTS ? max(sort_key((scores[e] + biases[e]) * SCALE), 1) : 0;
    }

    float top = 0;
    float sum = 0;
    for (uint rank = 0; rank < k; rank++) {
        uint mine = 0;
        uint place = 0;
        [[unroll]] for (uint e = 0; e < EACH; e++) {
            place = keys[e] > mine ? LANE + e * LANES : place;
            mine = max(mine, keys[e]);
        }
        uint best = team_max_key(mine);
        uint expert = ~team_max_key(mine == best ? ~place : 0); // the first wins a tie
        float chosen = 0;
        [[unroll]] for (uint e = 0; e < EACH; e++) {
            keys[e] = LANE + e * LANES == expert ? 0 : keys[e];
            chosen = LANE + e * LANES == expert ? scores[e] : chosen;
        }

        top = rank == 0 ? key_value(best) : top;
        float likelihood = BY_SIGMOID ? team_sum(chosen) : exp(key_value(best) - top);
        sum += likelihood;
        if (THREAD == rank % LANES) {
            U32(ids).at[rank] = expert;
            likelihoods[rank] = likelihood;
        }
    }
    // Each lane reads only what it wrote.
    for (uint rank = LANE; rank < k && TEAM == 0; rank += LANES)
        F32(weights_out).at[rank] = likelihoods[rank] * FACTOR / sum;
}
