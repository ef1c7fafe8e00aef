// CANDIDATES, a row to a workgroup. One pass finds a bar that enough logits clear, and a second lists those and weighs
// the rest. Only the short list is sorted.
#version 450
#define ARGS row_args
#include "kernel.glsl"
#include "row.glsl"
#include "../serving.h"

layout(buffer_reference, std430, buffer_reference_align = 4) readonly buffer Draws { draw at[]; };
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Results { candidates at[]; };

const uint LIST = 768; // about 300 are usual
const uint LOADS = 8;
const uint NO_KEY = 0x007fffff; // the key of minus infinity
const float LOG2_E = 1.4426950408889634;

// An entry has a logit's key in its upper half. The lower is the token, inverted so that the first wins a tie.
shared uint64_t list[LIST];
shared uint listed;
shared uint64_t last_candidate;
shared uint bests[CANDIDATES];
shared uint drawn;

Row row;
draw chance;
float top;

// This thread's part of the tail.
float tail_weight;
float best_score;
uint best_token;

// A thread's next logits, from `first`. What is not a number or not in the row has no key.
void load_keys(uint first, out uint keys[LOADS])
{
    [[unroll]] for (uint i = 0; i < LOADS; i++)
        keys[i] = floatBitsToUint(ConstF32(row.x).at[min(first + i * THREADS, row.count - 1)]);
    [[unroll]] for (uint i = 0; i < LOADS; i++) {
        bool number = (keys[i] & 0x7fffffff) <= 0x7f800000 && first + i * THREADS < row.count;
        keys[i] = number ? sort_key(uintBitsToFloat(keys[i])) : NO_KEY;
    }
}

// Deals the tokens into as many hands as there are candidates. Each hand's best clears the worst of those bests.
uint64_t find_bar()
{
    if (THREAD < CANDIDATES)
        bests[THREAD] = NO_KEY;
    barrier();
    uint best = NO_KEY;
    for (uint first = THREAD; first < row.count; first += LOADS * THREADS) {
        uint keys[LOADS];
        load_keys(first, keys);
        [[unroll]] for (uint i = 0; i < LOADS; i++)
            best = max(best, keys[i]);
    }
    atomicMax(bests[THREAD % CANDIDATES], best);
    barrier();
    uint worst = best = bests[0];
    for (uint i = 1; i < CANDIDATES; i++) {
        best = max(best, bests[i]);
        worst = min(worst, bests[i]);
    }
    top = key_value(best);
    return uint64_t(worst) << 32;
}

// Each token waits an exponential time, at its weight's rate, and the first to arrive is drawn.
void add_to_tail(uint token, float logit)
{
    if (chance.temperature <= 0)
        return;
    float weight = exp2((logit - top) * min(LOG2_E / chance.temperature, -LOWEST));
    tail_weight += weight;
    float u = draw_uniform(chance.seed, token);
    if (weight <= best_score * u)
        return; // the wait is longer than u
    // Vulkan's logarithm is coarse near 1, which is where the winners are.
    float score = weight / (u < 0.03 ? u * (1 + u * (0.5 + u / 3)) : -log(1 - u));
    if (score > best_score) {
        best_score = score;
        best_token = token;
    }
}

// Returns this thread's part of the sum of exp(logit - top).
float list_or_weigh(uint64_t bar)
{
    barrier();
    if (THREAD == 0) {
        listed = 0;
        last_candidate = 0;
        drawn = ~0u;
    }
    barrier();
    float total = tail_weight = best_score = 0;
    for (uint first = THREAD; first < row.count; first += LOADS * THREADS) {
        uint keys[LOADS];
        load_keys(first, keys);
        [[unroll]] for (uint i = 0; i < LOADS; i++) {
            uint token = first + i * THREADS;
            uint64_t entry = packUint2x32(uvec2(~token, keys[i]));
            if (keys[i] == NO_KEY)
                continue;
            total += exp2((key_value(keys[i]) - top) * LOG2_E);
            if (entry < bar) {
                add_to_tail(token, key_value(keys[i]));
            } else {
                uint place = atomicAdd(listed, 1);
                if (place < LIST)
                    list[place] = entry;
            }
        }
    }
    barrier();
    return total;
}

// Writes the best of the list, in order.
void rank_list(uint count)
{
    for (uint i = THREAD; i < max(count, CANDIDATES); i += THREADS) {
        uint64_t entry = i < count ? list[i] : uint64_t(NO_KEY) << 32;
        uint rank = i < count ? 0 : i;
        for (uint other = 0; other < count && i < count; other++)
            rank += uint(list[other] > entry);
        if (rank == CANDIDATES - 1)
            last_candidate = entry;
        if (rank < CANDIDATES && listed <= LIST) {
            Results(args.dst).at[row.dense].tokens[rank] = int(~uint(entry));
            Results(args.dst).at[row.dense].logits[rank] = key_value(uint(entry >> 32));
        }
    }
    barrier();
}

void main()
{
    if (only_stamps())
        return;
    if (!find_row(row))
        return;
    chance = Draws(args.ids).at[row.dense];
    uint64_t bar = find_bar();
    float total;
    // Ties, or a hand of nothing but low logits, can overfill the list. What it did take then gives a higher bar.
    do {
        total = list_or_weigh(bar);
        rank_list(min(listed, LIST));
        bar = last_candidate;
    } while (listed > LIST);

    for (uint i = THREAD; i < listed; i += THREADS)
        if (list[i] < bar)
            add_to_tail(~uint(list[i]), key_value(uint(list[i] >> 32)));
    total = group_sum(total);
    tail_weight = group_sum(tail_weight);
    if (group_max(best_score) == best_score && best_score > 0)
        atomicMin(drawn, best_token);
    barrier();
    if (THREAD == 0) {
        float logit = ConstF32(row.x).at[min(drawn, row.count - 1)];
        Results(args.dst).at[row.dense].log_total = total > 0 ? top + log(total) : top;
        Results(args.dst).at[row.dense].tail_weight = tail_weight;
        Results(args.dst).at[row.dense].tail_token = int(drawn);
        Results(args.dst).at[row.dense].tail_logit = drawn == ~0u ? key_value(NO_KEY) : logit;
    }
    stamp_end(GROUP == row.groups - 1);
}
