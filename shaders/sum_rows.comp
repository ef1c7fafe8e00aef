#version 450
#define ARGS row_args
#include "kernel.glsl"
#include "row.glsl"

void main()
{
    if (only_stamps())
        return;
    Row row;
    if (!find_row(row))
        return;
    float sum = 0;
    for (uint i = THREAD; i < row.count; i += THREADS)
        sum += ConstF32(row.x).at[i];
    sum = group_sum(sum);
    if (THREAD == 0)
        F32(args.dst).at[row.dense] = sum;
    stamp_end(GROUP == row.groups - 1);
}
