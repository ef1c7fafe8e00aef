// Sorts the (slot, token) pairs by expert, and cuts each expert's share into tiles; tile.glsl reads
// the result. Ids that are out of range go to one more expert, whose product is zero.
#version 450
#define ARGS group_experts_args
#include "kernel.glsl"

layout(constant_id = 2) const uint TILE_COLUMNS = 64;

shared uint counts[MAX_EXPERTS + 1];
shared uint cursors[MAX_EXPERTS + 1];

uint expert_of(uint pair)
{
    return min(ConstU32(args.ids).at[pair % args.slots + pair / args.slots * args.ids_nb], args.experts);
}

void main()
{
    if (only_stamps())
        return;
    U32 table = U32(args.tiles);
    uint pairs = args.slots * extent(0, args.tokens);
    for (uint expert = THREAD; expert <= args.experts; expert += THREADS)
        counts[expert] = 0;
    barrier();
    for (uint pair = THREAD; pair < pairs; pair += THREADS)
        atomicAdd(counts[expert_of(pair)], 1);
    barrier();

    for (uint expert = THREAD; expert <= args.experts; expert += THREADS) {
        uint start = 0;
        uint tile = 0;
        for (uint before = 0; before < expert; before++) {
            start += counts[before];
            tile += div_up(counts[before], TILE_COLUMNS);
        }
        cursors[expert] = start;
        for (uint done = 0; done < counts[expert]; done += TILE_COLUMNS, tile++) {
            uint at = 1 + args.slots * args.tokens + 3 * tile;
            table.at[at] = expert;
            table.at[at + 1] = start + done;
            table.at[at + 2] = min(counts[expert] - done, TILE_COLUMNS);
        }
        if (expert == args.experts)
            table.at[0] = tile;
    }
    barrier();
    for (uint pair = THREAD; pair < pairs; pair += THREADS)
        table.at[1 + atomicAdd(cursors[expert_of(pair)], 1)] = pair;
    stamp_end(true);
}
