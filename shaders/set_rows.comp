// SET_ROWS, an element to a thread.
#version 450
#define ARGS set_rows_args
#include "kernel.glsl"

layout(constant_id = 2) const uint DST_TYPE = TYPE_F16;

void main()
{
    if (only_stamps())
        return;
    uvec4 ne = uvec4(extent(0, args.ne[0]), extent(1, args.ne[1]), extent(2, args.ne[2]), 1);
    uint total = ne.x * ne.y * ne.z;
    uint index = GROUP * THREADS + THREAD;
    if (index < total) {
        uvec3 i = unflatten(index / ne.x, ne);
        uint id = ConstU32(args.ids).at[i.x * args.ids_nb];
        float value = ConstF32(row_address(args.x, i, 4)).at[index % ne.x];
        if (id < extent(3, args.rows))
            store(DST_TYPE, row_address(args.dst, uvec3(id, i.yz), bytes_of(DST_TYPE)), index % ne.x, value);
    }
    stamp_end(GROUP == div_up(total, THREADS) - 1);
}
