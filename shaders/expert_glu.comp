// One token's way into experts that have biases, in one dispatch: the gate, up and the GLU. A workgroup takes some rows
// of one expert, in which the two matrices take turns.
#version 450
#define ARGS expert_glu_args
#include "kernel.glsl"
#include "activation.glsl"
#include "reduce.glsl"
#include "weights.glsl"

layout(constant_id = 2) const uint TYPE = 0;
layout(constant_id = 3) const uint SLOTS = 1;
layout(constant_id = 4) const uint WIDTH = 32;
layout(constant_id = 5) const uint ACTIVATION = 0;

const bool WIDE = true;

uint first_row;
uint last_row;
uint matrix;

float enter_unit(uint unit)
{
    return 1;
}

Fetched fetch_slot(uint type, uint slot, uint unit)
{
    uint row = min(first_row + slot / 2, last_row);
    return fetch_unit(type, WIDE, either(slot % 2 == 1, args.w[0], args.w[1]), matrix + row * args.w_nb[0], unit, 0);
}

#include "dot_rows.glsl"

void main()
{
    if (only_stamps())
        return;
    first_row = GROUP / SLOTS * args.share;
    if (first_row >= args.m)
        return;
    last_row = min(first_row + args.share, args.m) - 1;
    uint row = min(first_row + THREAD, last_row);
    uint id = ConstU32(args.ids).at[GROUP % SLOTS];
    uint expert = min(id, args.experts - 1);
    matrix = expert * args.w_nb[1];
    uint place = expert * args.m + row;
    vec2 sums = vec2(ConstF32(args.biases[0]).at[place], ConstF32(args.biases[1]).at[place]);
    Vector x = Vector(args.x, 0, WIDTH);
    dot_rows(TYPE, 2 * args.share, x);
    if (row == first_row + THREAD) {
        sums = id == expert ? sums + vec2(slot_total(2 * THREAD, x), slot_total(2 * THREAD + 1, x)) : vec2(0);
        F32(args.dst).at[GROUP % SLOTS * args.m + row] = glu(ACTIVATION, sums.x, sums.y);
    }
    stamp_end(last_row == args.m - 1 && GROUP % SLOTS == SLOTS - 1);
}
