// What the attention kernels share.
#include "../serving.h"

#ifndef BASIC
#define BASIC 0
#endif

layout(constant_id = 2) const uint KEY_SIZE = 64;
layout(constant_id = 3) const uint VALUE_SIZE = 64;
layout(constant_id = 4) const uint GROUP_HEADS = 1; // query heads for each head of keys
layout(constant_id = 5) const bool MASKED = false;
layout(constant_id = 6) const uint MASK_TYPE = TYPE_F32;
layout(constant_id = 10) const uint KV_HEADS = 1;
layout(constant_id = 11) const bool QUANTISED = false; // K and V are Q8_0, and their strides count blocks
layout(constant_id = 12) const uint QUERIES = QUERIES_ALL;
#if BASIC
const bool SINKS = false;
#else
layout(constant_id = 14) const bool SINKS = false;
#endif
layout(constant_id = 18) const float SCALE = 1;

const bool PAGED = QUERIES != QUERIES_ALL;

layout(buffer_reference, std430, buffer_reference_align = 4) readonly buffer Table {
    chunk_entry chunks[MAX_CHUNKS];
    slice_entry slices[];
};

// Scores are kept in base 2.
const float LOG2_E = 1.4426950408889634;

// The queries of one sequence. They are its last positions, and the kernels count them from 0.
chunk_entry sequence;

// A workgroup's share: a tile of the sequence's rows, a set of heads, and a split of the positions.
struct Task {
    uint first_row;
    uint head_set;
    uint split;
    uint splits;
    uint first_part; // the splits have a part each from this one, and the counter of the same number
    bool ends_last;
} task;

// A query has `query_rows` rows, and a tile `rows`. Slices bring their own count of splits. False for a workgroup with
// no work.
bool find_task(uint query_rows, uint rows, uint head_sets, uint splits)
{
    uint idle;
    uint index = GROUP / head_sets;
    task.head_set = GROUP % head_sets;
    if (QUERIES == QUERIES_SLICES) {
        uint tiles = div_up(query_rows, rows);
        slice_entry slice = Table(args.mask).slices[min(index / tiles, args.queries - 1)];
        sequence = chunk_entry(slice.query, slice.kv, slice.pages, 1);
        task.first_row = index % tiles * rows;
        task.split = slice.split & 0xffff;
        task.splits = slice.split >> 16;
        uint each = tiles * head_sets;
        task.first_part = (index / tiles - task.split) * each + GROUP % each * task.splits;
        task.ends_last = task.first_part == 0;
        idle = uint(task.splits == 0) | uint(index / tiles >= args.queries);
    } else {
        uint tile = index / splits;
        task.split = index % splits;
        task.splits = splits;
        task.first_part = (tile * head_sets + task.head_set) * splits;
        task.ends_last = task.first_part == (head_sets - 1) * splits;
        if (PAGED) {
            uint chunk = 0;
            uint passed = 0;
            uint wanted = tile;
            [[unroll]] for (uint i = 0; i + 1 < MAX_CHUNKS; i++) {
                uint count = div_up(Table(args.mask).chunks[i].queries * query_rows, rows);
                passed += count;
                chunk += uint(wanted >= passed);
                tile -= uint(wanted >= passed) * count;
            }
            sequence = Table(args.mask).chunks[chunk];
        } else {
            sequence = chunk_entry(0, extent(1, args.kv), 0, extent(0, args.queries));
        }
        uint tiles = div_up(sequence.queries * query_rows, rows);
        task.first_row = (tiles - 1 - tile) * rows;
        idle = uint(tile >= tiles);
    }
    return idle == 0;
}

// The first position that a query sees, and the one after its last.
uvec2 visible_range(uint query)
{
    if (!PAGED && args.window == 0)
        return uvec2(0, sequence.kv);
    uint end = sequence.kv + query + 1 > sequence.queries ? sequence.kv + query + 1 - sequence.queries : 0;
    return uvec2(end - min(end, args.window), end);
}

// The row of K and V that holds `position`. Naming a `neighbour` on its page lets several positions share one look-up.
uint cache_row(uint position, uint neighbour)
{
    if (!PAGED)
        return position;
    return ConstU32(args.mask).at[sequence.pages + neighbour / PAGE_TOKENS] * PAGE_TOKENS + position % PAGE_TOKENS;
}

// Eight elements of the head at `start`, as they are stored. In Q8_0 that is two words of codes and the block's scale.
uvec4 fetch_octet(uint64_t data, uint blocks, uint start, uint octet)
{
    if (!QUANTISED)
        return ConstU32x4(data).at[start / 8 + octet];
    uint block = start + octet / 4;
    return uvec4(ConstU32x2(data).at[2 * (octet / 2 % 2 * blocks + block) + octet % 2],
                 uint(ConstU16(data).at[16 * blocks + block]), 0);
}

// The first or second half of such an octet.
vec4 octet_quad(uvec4 octet, uint side)
{
    if (!QUANTISED)
        return unpack_halves(side == 0 ? octet.xy : octet.zw);
    return vec4(ivec4(octet[side]) << ivec4(24, 16, 8, 0) >> 24) * unpackHalf2x16(octet.z).x;
}

float mask_term(uint query, uint position)
{
    return MASKED ? load(MASK_TYPE, args.mask, query * args.mask_nb + position) * LOG2_E : 0;
}

// A sink is like a position that comes before all others, and has no value. So the running softmax begins with it.
float sink_score(uint query_head, float none)
{
    return SINKS ? max(ConstF32(args.sinks).at[query_head] * LOG2_E, none) : none;
}

// Also right when the score or the maximum stands for "nothing seen".
float weight_of(float score, float top)
{
    return score <= LOWEST ? 0 : exp2(score - top);
}

uint64_t query_address(uint query, uint query_head)
{
    return args.q + uint64_t((sequence.query + query) * args.q_nb[0] + query_head * args.q_nb[1]) * 4;
}

uint64_t result_address(uint query, uint query_head)
{
    return args.dst + uint64_t(((sequence.query + query) * KV_HEADS * GROUP_HEADS + query_head) * VALUE_SIZE) * 4;
}
