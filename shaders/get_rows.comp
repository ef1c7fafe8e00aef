// GET_ROWS, a unit to a thread.
#version 450
#define ARGS get_rows_args
#include "kernel.glsl"
#include "weights.glsl"

layout(constant_id = 2) const uint TYPE = TYPE_F32;
layout(constant_id = 3) const bool WIDE = true;

void main()
{
    if (only_stamps())
        return;
    uint count = extent(0, args.ne[0]);
    uint units = div_up(count, 32);
    uint wanted = extent(1, args.ne[1]);
    uint total = units * wanted * extent(2, args.ne[2]);
    uint index = GROUP * THREADS + THREAD;
    if (index < total) {
        uint unit = index % units;
        uvec2 i = uvec2(index / units % wanted, index / units / wanted);
        uint id = ConstU32(args.ids).at[i.x * args.ids_nb[0] + i.y * args.ids_nb[1]];
        bool exists = id < extent(3, args.rows);
        uint row = (exists ? id : 0) * args.table_nb[0] + i.y * args.table_nb[1];
        Fetched f = fetch_unit(TYPE, WIDE, args.table, row, unit, count);
        uint64_t dst = args.dst + uint64_t((i.y * args.ne[1] + i.x) * args.ne[0]) * 4;
        [[unroll]] for (uint quad = 0; quad < 8; quad++)
            store_quad(WIDE, dst, quad_position(TYPE, unit, quad), count,
                       exists ? weight_quad(TYPE, WIDE, f, unit, quad) : vec4(0));
    }
    stamp_end(GROUP == div_up(total, THREADS) - 1);
}
