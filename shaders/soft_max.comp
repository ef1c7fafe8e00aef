#version 450
#define ARGS row_args
#include "kernel.glsl"
#include "row.glsl"

layout(constant_id = 2) const bool MASKED = false;
layout(constant_id = 3) const uint MASK_TYPE = TYPE_F32;

float score(Row row, uint64_t mask, uint index)
{
    float value = ConstF32(row.x).at[index] * args.scale;
    return MASKED ? value + load(MASK_TYPE, mask, index) : value;
}

void main()
{
    if (only_stamps())
        return;
    Row row;
    if (!find_row(row))
        return;
    uvec3 mask_index = MASKED ? row.index % uvec3(args.mask_ne[1], args.mask_ne[2], args.mask_ne[3]) : uvec3(0);
    uint64_t mask = row_address(args.mask, mask_index, bytes_of(MASK_TYPE));

    float top = LOWEST;
    for (uint i = THREAD; i < row.count; i += THREADS)
        top = max(top, score(row, mask, i));
    top = group_max(top);
    float sum = 0;
    for (uint i = THREAD; i < row.count; i += THREADS)
        sum += exp(score(row, mask, i) - top);
    sum = group_sum(sum);
    for (uint i = THREAD; i < row.count; i += THREADS)
        F32(args.dst).at[row.dense * args.ne[0] + i] = sum == 0 ? 0 : exp(score(row, mask, i) - top) / sum;
    stamp_end(GROUP == row.groups - 1);
}
