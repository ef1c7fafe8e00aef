// MUL_MAT and MUL_MAT_ID for a few columns. Each workgroup takes some rows of one column.
#version 450
#define ARGS matmul_args
#include "kernel.glsl"
#include "matmul.glsl"
#include "reduce.glsl"
#include "weights.glsl"

// Known for a single token, which spares a decode the divisions that find its column. Otherwise 0.
layout(constant_id = 9) const uint COLUMNS = 0;

uint k;
uint first_row;
uint last_row;
uint matrix;

float enter_unit(uint unit)
{
    return 1;
}

Fetched fetch_slot(uint type, uint slot, uint unit)
{
    uint row = min(first_row + slot / MATRICES, last_row);
    weights w = either(slot % MATRICES == 1, args.w, args.other);
    return fetch_unit(type, WIDE, w, matrix + row * args.w_nb[0], unit, k);
}

#include "dot_rows.glsl"

void main()
{
    if (only_stamps())
        return;
    uvec4 ne = result_extents();
    uint columns = COLUMNS > 0 ? COLUMNS : ne.y * ne.z * ne.w;
    // Neighbouring workgroups take the same rows, so the weights come from memory only once.
    uvec3 column = COLUMNS > 0 ? uvec3(GROUP % columns, 0, 0) : unflatten(GROUP % columns, ne);
    first_row = GROUP / columns * args.share;
    if (first_row >= ne.x)
        return;
    last_row = min(first_row + args.share, ne.x) - 1;
    k = extent(4, args.k);
    Vector x = Vector(args.x + uint64_t(x_offset(column)) * 4, args.extra, k);

    uint expert = BY_EXPERT ? ConstU32(args.extra).at[column.x + column.y * args.ids_nb] : 0;
    bool exists = !BY_EXPERT || expert < args.experts;
    matrix = BY_EXPERT ? (exists ? expert : 0) * args.w_nb[1] : batch_offset(column);

    uint row = first_row + THREAD;
    float operand = row <= last_row ? load_operand(row, column) : 0;
    dot_rows(TYPE, args.share * MATRICES, x);
    if (row <= last_row) {
        float product = exists ? slot_total(THREAD * MATRICES, x) : 0;
        if (MATRICES == 2)
            operand = slot_total(THREAD * 2 + 1, x);
        F32(args.dst).at[result_index(row, column)] = apply_epilogue(product, operand);
    }
    stamp_end(last_row == ne.x - 1 && GROUP % columns == columns - 1);
}
