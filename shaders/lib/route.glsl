// Expert routing for one token: softmax, the k likeliest, and their weights made to sum to 1.
layout(constant_id = 2) const uint EXPERTS = 4;

const uint EACH = (EXPERTS + LANES - 1) / LANES;

shared float likelihoods[MAX_TOP_K];

// Lane l of each team brings the scores of experts l, l + LANES and so on, and the first team answers. A softmax
// keeps the order, and its own sum cancels out of the weights, so only the chosen scores need it.
void route(float scores[EACH], uint k, uint64_t ids, uint64_t weights_out)
{
    if (SUBGROUPS == 1 && TEAM != 0)
        return;
    // 0 is for an expert that is taken, or does not exist.
    uint keys[EACH];
    [[unroll]] for (uint e = 0; e < EACH; e++)
        keys[e] = LANE + e * LANES < EXPERTS ? max(sort_key(scores[e]), 1) : 0;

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
        [[unroll]] for (uint e = 0; e < EACH; e++)
            keys[e] = LANE + e * LANES == expert ? 0 : keys[e];

        top = rank == 0 ? key_value(best) : top;
        float likelihood = exp(key_value(best) - top);
        sum += likelihood;
        if (THREAD == rank % LANES) {
            U32(ids).at[rank] = expert;
            likelihoods[rank] = likelihood;
        }
    }
    // Each lane reads only what it wrote.
    for (uint rank = LANE; rank < k && TEAM == 0; rank += LANES)
        F32(weights_out).at[rank] = likelihoods[rank] / sum;
}
