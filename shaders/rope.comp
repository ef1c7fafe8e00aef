// ROPE, after an RMS_NORM and a MUL if asked, and into the rows of a cache if asked. A team takes a head.
#version 450
#define ARGS rope_args
#include "kernel.glsl"
#include "quantise.glsl"
#include "reduce.glsl"
#include "rope.glsl"

layout(constant_id = 2) const bool NORM = false;
layout(constant_id = 3) const bool STORE = false;
layout(constant_id = 4) const uint DST_TYPE = TYPE_F32;

const uint PAIRS = (HEAD_SIZE / 2 + LANES - 1) / LANES; // for each lane
const bool KEPT = HEAD_SIZE <= 256;
const bool QUANTISED = DST_TYPE == TYPE_Q8_0;

// A block needs its largest element, so one lane takes it whole. The padding keeps those lanes in different banks.
shared float blocks[QUANTISED ? TEAMS * HEAD_SIZE / 32 : 1][33];

void put(uint start, uint element, float value)
{
    if (QUANTISED)
        blocks[TEAM * HEAD_SIZE / 32 + element / 32][element % 32] = value;
    else
        store(DST_TYPE, args.dst, start + element, value);
}

void store_blocks(uint start, bool live)
{
    barrier();
    for (uint block = LANE; live && block < HEAD_SIZE / 32; block += LANES) {
        vec4 quads[8];
        [[unroll]] for (uint i = 0; i < 32; i++)
            quads[i / 4][i % 4] = blocks[TEAM * HEAD_SIZE / 32 + block][i];
        store_q8_0(args.dst, args.planes, start + block, quads);
    }
}

vec2 load_pair(uint64_t row, uint pair)
{
    uvec2 at = pair_elements(pair);
    return 2 * pair < HEAD_SIZE ? vec2(ConstF32(row).at[at.x], ConstF32(row).at[at.y]) : vec2(0);
}

vec2 load_weighted(uint64_t row, uint pair, inout float squares)
{
    vec2 values = load_pair(row, pair);
    squares += dot(values, values);
    return NORM ? values * load_pair(args.weight, pair) : values;
}

void put_turned(vec2 values, uint pair, int position, uint start, bool live)
{
    vec2 turned = rotate(values, rotation_of(pair, position, args.divisors));
    if (live && 2 * pair < HEAD_SIZE) {
        put(start, pair_elements(pair).x, turned.x);
        put(start, pair_elements(pair).y, turned.y);
    }
}

void main()
{
    if (only_stamps())
        return;
    uvec4 ne = extents(args.ne);
    uint heads = ne.y * ne.z * ne.w;
    uint groups = div_up(heads, TEAMS);
    if (GROUP >= groups)
        return;
    bool live = GROUP * TEAMS + TEAM < heads;
    uvec3 i = unflatten(min(GROUP * TEAMS + TEAM, heads - 1), ne);
    int position = int(ConstU32(args.positions).at[i.y]);
    uint start = dense_row(i, args.ne) * HEAD_SIZE;
    if (STORE) {
        uint id = ConstU32(args.ids).at[i.y];
        live = live && id < extent(4, args.dst_rows);
        start = id * args.dst_nb + i.x * (QUANTISED ? HEAD_SIZE / 32 : HEAD_SIZE);
    }

    // A head too wide for the registers is read twice.
    uint64_t row = row_address(args.x, i, 4);
    vec2 values[KEPT ? PAIRS : 1];
    float squares = 0;
    [[unroll]] for (uint p = 0; p < PAIRS && KEPT; p++)
        values[p] = load_weighted(row, LANE + p * LANES, squares);
    [[dont_unroll]] for (uint p = 0; p < PAIRS && NORM && !KEPT; p++)
        load_weighted(row, LANE + p * LANES, squares);
    float scale = NORM ? inversesqrt(team_sum(squares) / float(HEAD_SIZE) + args.epsilon) : 1;

    [[unroll]] for (uint p = 0; p < PAIRS && KEPT; p++)
        put_turned(values[p] * scale, LANE + p * LANES, position, start, live);
    [[dont_unroll]] for (uint p = 0; p < PAIRS && !KEPT; p++)
        put_turned(load_weighted(row, LANE + p * LANES, squares) * scale, LANE + p * LANES, position, start, live);
    if (QUANTISED)
        store_blocks(start, live);
    stamp_end(GROUP == groups - 1);
}
