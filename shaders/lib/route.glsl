// Expert routing for one token: softmax, the k likeliest, and their weights made to sum to 1.
layout(constant_id = 2) const uint EXPERTS = 4;

const uint EACH = (EXPERTS + THREADS - 1) / THREADS;

shared uint keys[EACH * THREADS];
shared float chosen[MAX_TOP_K];

// Thread t brings the scores of experts t, t + THREADS and so on. A softmax keeps the order, and its
// own sum cancels out of the weights, so only the chosen scores need it.
void route(float scores[EACH], uint k, uint64_t ids, uint64_t weights_out)
{
    [[unroll]] for (uint e = 0; e < EACH; e++)
        keys[THREAD + e * THREADS] = sort_key(scores[e]);
    barrier();

    uint ranks[EACH];
    [[unroll]] for (uint e = 0; e < EACH; e++) {
        uint expert = THREAD + e * THREADS;
        uint64_t mine = packUint2x32(uvec2(~expert, sort_key(scores[e])));
        uvec4 ahead = uvec4(0);
        for (uint first = 0; first < EXPERTS; first += 16)
            [[unroll]] for (uint i = 0; i < 16; i++)
                if (EXPERTS % 16 == 0 || first + i < EXPERTS)
                    ahead[i % 4] += uint(packUint2x32(uvec2(~(first + i), keys[first + i])) > mine);
        ranks[e] = expert < EXPERTS ? ahead.x + ahead.y + ahead.z + ahead.w : k;
        if (ranks[e] < k)
            chosen[ranks[e]] = scores[e];
    }
    barrier();

    [[unroll]] for (uint e = 0; e < EACH; e++)
        if (ranks[e] < k) {
            float sum = 0;
            for (uint rank = 0; rank < k; rank++)
                sum += exp(chosen[rank] - chosen[0]);
            U32(ids).at[ranks[e]] = THREAD + e * THREADS;
            F32(weights_out).at[ranks[e]] = exp(scores[e] - chosen[0]) / sum;
        }
}
