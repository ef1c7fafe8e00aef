// TOP_K for rows of any length: each pass finds the element that comes next in the order.
#version 450
#define ARGS row_args
#include "kernel.glsl"
#include "row.glsl"

shared uint64_t candidates[THREADS];

void main()
{
    if (only_stamps())
        return;
    Row row;
    if (!find_row(row))
        return;
    // The key is in the upper half. The lower is the index, inverted so that the first wins a tie.
    uint64_t previous = ~uint64_t(0);
    for (uint rank = 0; rank < args.k; rank++) {
        uint64_t best = 0;
        for (uint i = THREAD; i < row.count; i += THREADS) {
            uint64_t entry = packUint2x32(uvec2(~i, sort_key(ConstF32(row.x).at[i])));
            if (entry < previous || rank == 0)
                best = max(best, entry);
        }
        candidates[THREAD] = best;
        barrier();
        for (uint distance = THREADS / 2; distance > 0; distance /= 2) {
            if (THREAD < distance)
                candidates[THREAD] = max(candidates[THREAD], candidates[THREAD + distance]);
            barrier();
        }
        previous = candidates[0];
        if (THREAD == 0)
            U32(args.dst).at[row.dense * args.k + rank] = ~uint(previous);
        barrier();
    }
    stamp_end(GROUP == row.groups - 1);
}
