// One token's way into attention in one dispatch: the norm, the three projections and, if asked, RoPE
// and the writes to the caches. A workgroup takes some pairs of rows of one matrix. V, or K and V, may have none.
#version 450
#define ARGS qkv_args
#include "kernel.glsl"
#include "reduce.glsl"
#include "rope.glsl"
#include "weights.glsl"

layout(constant_id = 2) const uint Q_TYPE = 0;
layout(constant_id = 3) const uint K_TYPE = 0;
layout(constant_id = 4) const uint V_TYPE = 0;
layout(constant_id = 5) const uint Q_ROWS = 2;
layout(constant_id = 6) const uint K_ROWS = 2;
layout(constant_id = 7) const uint V_ROWS = 2;
layout(constant_id = 8) const uint WIDTH = 32;
layout(constant_id = 9) const bool TO_CACHE = false;
layout(constant_id = 15) const uint SHARE = 4; // rows for each workgroup

const bool WIDE = true;

uint which; // 0, 1 or 2, for Q, K or V
weights matrix;
uint first_pair;
uint last_pair;

// RoPE needs both rows of a pair in one workgroup.
uint row_of(uint slot)
{
    uint pair = min(first_pair + slot / 2, last_pair);
    if (!HALVES || which == 2)
        return 2 * pair + slot % 2;
    return pair / (HEAD_SIZE / 2) * HEAD_SIZE + pair_elements(pair % (HEAD_SIZE / 2))[slot % 2];
}

float enter_unit(uint unit)
{
    return 1;
}

Fetched fetch_slot(uint type, uint slot, uint unit)
{
    return fetch_unit(type, WIDE, matrix, row_of(slot) * (WIDTH / block_weights(type)), unit, WIDTH);
}

#include "dot_rows.glsl"

void main()
{
    if (only_stamps())
        return;
    uvec3 groups = uvec3(div_up(Q_ROWS, SHARE), div_up(K_ROWS, SHARE), div_up(V_ROWS, SHARE));
    uint total = groups.x + groups.y + groups.z;
    if (GROUP >= total)
        return;
    // V often has the widest type, so it starts first.
    which = GROUP < groups.z ? 2 : GROUP < groups.z + groups.y ? 1 : 0;
    uint row_count = which == 0 ? Q_ROWS : which == 1 ? K_ROWS : V_ROWS;
    matrix = either(which == 2, either(which == 1, args.w[0], args.w[1]), args.w[2]);
    first_pair = (GROUP - (which < 2 ? groups.z : 0) - (which < 1 ? groups.y : 0)) * (SHARE / 2);
    last_pair = min(first_pair + SHARE / 2, row_count / 2) - 1;

    uint pair = min(first_pair + THREAD, last_pair);
    uint position = TO_CACHE ? ConstU32(args.positions).at[0] : 0;
    uint cache_row = TO_CACHE ? ConstU32(args.positions).at[args.row_word] : 0;
    Vector x = Vector(args.x, args.norm_weight, WIDTH);
    if (V_ROWS > 0 && V_TYPE != Q_TYPE && which == 2)
        dot_rows(V_TYPE, SHARE, x);
    else if (K_ROWS > 0 && K_TYPE != Q_TYPE && which == 1)
        dot_rows(K_TYPE, SHARE, x);
    else
        dot_rows(Q_TYPE, SHARE, x);

    if (pair == first_pair + THREAD) {
        vec2 values = vec2(slot_total(2 * THREAD, x), slot_total(2 * THREAD + 1, x));
        if (TO_CACHE && which < 2)
            values = rotate(values, rotation_of(pair % (HEAD_SIZE / 2), int(position), args.divisors));
        uint64_t dst = which == 0 ? args.dst[0] : which == 1 ? args.dst[1] : args.dst[2];
        [[unroll]] for (uint i = 0; i < 2; i++) {
            if (!TO_CACHE || which == 0)
                store(TYPE_F32, dst, row_of(2 * THREAD + i), values[i]);
            else if (cache_row < extent(0, args.cache_rows))
                store(TYPE_F16, dst, cache_row * row_count + row_of(2 * THREAD + i), values[i]);
        }
    }
    stamp_end(GROUP == total - 1);
}
