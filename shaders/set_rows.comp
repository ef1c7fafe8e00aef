// SET_ROWS, an element or a block to a thread.
#version 450
#define ARGS set_rows_args
#include "kernel.glsl"
#include "quantise.glsl"

layout(constant_id = 2) const uint DST_TYPE = TYPE_F16;

const uint BLOCK = DST_TYPE == TYPE_Q8_0 ? 32 : 1;

// `from` and `to` are rows.
void store_block(uint64_t from, uvec3 to, uint block)
{
    vec4 quads[8];
    [[unroll]] for (uint i = 0; i < 32; i++)
        quads[i / 4][i % 4] = ConstF32(from).at[32 * block + i];
    block += to.x * args.dst.nb[0] + to.y * args.dst.nb[1];
    store_q8_0(row_address(args.dst, uvec3(0), 0), args.planes, block, quads);
}

void main()
{
    if (only_stamps())
        return;
    uvec4 ne = uvec4(extent(0, args.ne[0]) / BLOCK, extent(1, args.ne[1]), extent(2, args.ne[2]), 1);
    uint total = ne.x * ne.y * ne.z;
    uint index = GROUP * THREADS + THREAD;
    if (index < total) {
        uvec3 i = unflatten(index / ne.x, ne);
        uvec3 to = uvec3(ConstU32(args.ids).at[i.x * args.ids_nb], i.yz);
        uint64_t from = row_address(args.x, i, 4);
        float value = ConstF32(from).at[index % ne.x];
        if (to.x < extent(3, args.rows)) {
            if (BLOCK > 1)
                store_block(from, to, index % ne.x);
            else
                store(DST_TYPE, row_address(args.dst, to, bytes_of(DST_TYPE)), index % ne.x, value);
        }
    }
    stamp_end(GROUP == div_up(total, THREADS) - 1);
}
