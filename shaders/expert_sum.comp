// One token's way back from its experts in one dispatch: their down matrices and biases, the weighted sum and
// the residual. The chosen matrices side by side make one long row, of which each thread has a unit.
#version 450
#define ARGS expert_sum_args
#include "kernel.glsl"
#include "reduce.glsl"
#include "weights.glsl"

layout(constant_id = 2) const uint TYPE = 0;
layout(constant_id = 3) const uint SLOTS = 2;
layout(constant_id = 4) const uint SLOT_UNITS = 1;
layout(constant_id = 5) const bool RESIDUAL = false;
layout(constant_id = 6) const bool BIASED = false;

const bool WIDE = true;

uint first_row;
uint last_row;
uint matrix;

// Units follow each other in x as they do in a row, since each expert's row is whole blocks.
float enter_unit(uint unit)
{
    uint expert = ConstU32(args.ids).at[unit / SLOT_UNITS];
    bool exists = expert < args.experts;
    matrix = (exists ? expert : 0) * args.w_nb[1];
    return exists ? ConstF32(args.factors).at[unit / SLOT_UNITS] : 0;
}

Fetched fetch_slot(uint type, uint slot, uint unit)
{
    uint row = min(first_row + slot, last_row);
    return fetch_unit(type, WIDE, args.w, matrix + row * args.w_nb[0], unit % SLOT_UNITS, 0);
}

#include "dot_rows.glsl"

void main()
{
    if (only_stamps())
        return;
    first_row = GROUP * args.share;
    if (first_row >= args.m)
        return;
    last_row = min(first_row + args.share, args.m) - 1;
    uint row = min(first_row + THREAD, last_row);
    float residual = RESIDUAL ? ConstF32(args.residual).at[row] : 0;
    // Asked for now and added later, so that nothing waits for them.
    float biases[SLOTS];
    [[unroll]] for (uint slot = 0; slot < SLOTS && BIASED; slot++)
        biases[slot] = ConstF32(args.biases).at[min(ConstU32(args.ids).at[slot], args.experts - 1) * args.m + row];
    Vector x = Vector(args.x, 0, 32 * SLOTS * SLOT_UNITS);
    dot_rows(TYPE, args.share, x);
    [[unroll]] for (uint slot = 0; slot < SLOTS && BIASED; slot++)
        residual += enter_unit(slot * SLOT_UNITS) * biases[slot];
    if (row == first_row + THREAD)
        F32(args.dst).at[row] = slot_total(THREAD, x) + residual;
    stamp_end(last_row == args.m - 1);
}
