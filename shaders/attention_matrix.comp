// Flash attention for many queries, on cooperative matrices. A workgroup takes one head, and each of
// its subgroups MATRIX_M queries; they share tiles of keys and values.
#version 450
#define ARGS attention_args
#include "kernel.glsl"
#include "attention.glsl"
#include "matrix.glsl"

layout(constant_id = 7) const bool IN_STEP = false;
layout(constant_id = 8) const uint STRIPS = 1; // of a head's values; each has workgroups of its own

const bool AHEAD = KEY_SIZE <= 128; // whether there are registers to fetch the next tile early
const uint TILE_QUERIES = TEAMS * MATRIX_M;
const uint TILE = TILE_QUERIES / 2; // positions, so that the queries fit where keys and values will go
const uint KEY_STEPS = (KEY_SIZE + MATRIX_K - 1) / MATRIX_K;
const uint STRIP_SIZE = VALUE_SIZE / STRIPS;
const uint VALUE_STEPS = (STRIP_SIZE + MATRIX_N - 1) / MATRIX_N;
const uint OCTETS = ((KEY_SIZE > STRIP_SIZE ? KEY_SIZE : STRIP_SIZE) + MATRIX_K - 1) / MATRIX_K * K_OCTETS;
const uint PITCH = OCTETS + 1;
const uint LOADS = (TILE * OCTETS + THREADS - 1) / THREADS;
const uint VALUE_OCTETS = VALUE_STEPS * MATRIX_N / 8;
const uint VALUE_LOADS = (TILE * VALUE_OCTETS + THREADS - 1) / THREADS;
// For the softmax, SHARERS lanes take one query, each a stretch of its scores.
const uint SHARERS = LANES / MATRIX_M;
const uint STRETCH_QUADS = TILE / SHARERS / 4;
const uint SCORE_PITCH = TILE / 4 + 1;
const uint WEIGHT_PITCH = TILE / 8 + 1;

shared uvec4 staged[2 * TILE * PITCH];
shared vec4 scores[TEAMS * MATRIX_M * SCORE_PITCH];
shared uvec4 position_weights[TEAMS * MATRIX_M * WEIGHT_PITCH];

uvec4 keys_ahead[LOADS];
uvec4 values_ahead[VALUE_LOADS];
Left query_matrices[KEY_STEPS];
Sums sums[VALUE_STEPS];
float top;
float total;

#define STRIP_START (task.head_set % STRIPS * STRIP_SIZE)
#define MY_ROW (TEAM * MATRIX_M + LANE % MATRIX_M)
#define MY_STRETCH (LANE / MATRIX_M)

void load_queries(uint first_query, uint query_head)
{
    for (uint i = THREAD; i < TILE_QUERIES * OCTETS; i += THREADS) {
        uint query = min(first_query + i / OCTETS, sequence.queries - 1);
        ConstF32x4 q = ConstF32x4(query_address(query, query_head));
        uvec4 octet = uvec4(0);
        if (i % OCTETS < KEY_SIZE / 8)
            octet = uvec4(pack_halves(q.at[i % OCTETS * 2]), pack_halves(q.at[i % OCTETS * 2 + 1]));
        staged[i / OCTETS * PITCH + i % OCTETS] = octet;
    }
    barrier();
    [[unroll]] for (uint i = 0; i < KEY_STEPS; i++)
        coopMatLoad(query_matrices[i], staged, TEAM * MATRIX_M * PITCH + i * K_OCTETS, PITCH, ROW_MAJOR);
}

// Positions past the end read the last one again: memory past it may hold anything.
uint tile_row(uint position, uint end)
{
    return cache_row(min(position, end - 1), min(position, end - 1));
}

void fetch_tile(uint kv_head, uint first, uint end)
{
    [[unroll]] for (uint i = 0; i < LOADS; i++) {
        uint start = tile_row(first + (THREAD + i * THREADS) / OCTETS, end) * args.k_nb[0] + kv_head * args.k_nb[1];
        uint octet = (THREAD + i * THREADS) % OCTETS;
        keys_ahead[i] = octet < KEY_SIZE / 8 ? fetch_octet(args.k, args.k_blocks, start, octet) : uvec4(0);
    }
    [[unroll]] for (uint i = 0; i < VALUE_LOADS; i++) {
        uint start = tile_row(first + (THREAD + i * THREADS) / VALUE_OCTETS, end) * args.v_nb[0] + kv_head * args.v_nb[1];
        uint octet = (THREAD + i * THREADS) % VALUE_OCTETS;
        values_ahead[i] =
            octet < STRIP_SIZE / 8 ? fetch_octet(args.v, args.v_blocks, start, STRIP_START / 8 + octet) : uvec4(0);
    }
}

uvec4 octet_halves(uvec4 octet)
{
    return QUANTISED ? uvec4(pack_halves(octet_quad(octet, 0)), pack_halves(octet_quad(octet, 1))) : octet;
}

void stage_tile()
{
    [[unroll]] for (uint i = 0; i < LOADS; i++) {
        uint index = THREAD + i * THREADS;
        if (index < TILE * OCTETS)
            staged[index / OCTETS * PITCH + index % OCTETS] = octet_halves(keys_ahead[i]);
    }
    [[unroll]] for (uint i = 0; i < VALUE_LOADS; i++) {
        uint index = THREAD + i * THREADS;
        if (index < TILE * VALUE_OCTETS)
            staged[(TILE + index / VALUE_OCTETS) * PITCH + index % VALUE_OCTETS] = octet_halves(values_ahead[i]);
    }
}

void multiply_keys()
{
    [[unroll]] for (uint first = 0; first < TILE; first += MATRIX_N) {
        Sums products = Sums(0);
        [[unroll]] for (uint i = 0; i < KEY_STEPS; i++) {
            Right keys;
            coopMatLoad(keys, staged, first * PITCH + i * K_OCTETS, PITCH, COLUMN_MAJOR);
            products = coopMatMulAdd(query_matrices[i], keys, products);
        }
        coopMatStore(products, scores, TEAM * MATRIX_M * SCORE_PITCH + first / 4, SCORE_PITCH, ROW_MAJOR);
    }
    team_barrier();
}

// Multiplies each query's sums by its factor. The layout is opaque, so the factors come as a matrix.
void scale_sums(float factor)
{
    team_barrier();
    [[unroll]] for (uint quad = 0; quad < MATRIX_N / 4; quad += SHARERS)
        if (quad + MY_STRETCH < MATRIX_N / 4)
            scores[MY_ROW * SCORE_PITCH + quad + MY_STRETCH] = vec4(factor);
    team_barrier();
    Sums factors;
    coopMatLoad(factors, scores, TEAM * MATRIX_M * SCORE_PITCH, SCORE_PITCH, ROW_MAJOR);
    [[unroll]] for (uint i = 0; i < VALUE_STEPS; i++)
        sums[i] = sums[i] * factors;
    team_barrier();
}

void weigh_positions(uint query, uvec2 range, uint first)
{
    vec4 stretch[STRETCH_QUADS];
    float highest = LOWEST;
    [[unroll]] for (uint i = 0; i < STRETCH_QUADS; i++) {
        uint quad = MY_STRETCH * STRETCH_QUADS + i;
        stretch[i] = scores[MY_ROW * SCORE_PITCH + quad] * (SCALE * LOG2_E);
        [[unroll]] for (uint j = 0; j < 4; j++) {
            uint position = first + 4 * quad + j;
            stretch[i][j] = position >= range.x && position < range.y ? stretch[i][j] + mask_term(query, position) : LOWEST;
        }
        highest = max(highest, max_of(stretch[i]));
    }
    [[unroll]] for (uint distance = MATRIX_M; distance < LANES; distance *= 2)
        highest = max(highest, subgroupShuffleXor(highest, distance));

    // A maximum that lags a little only makes weights above 1, which halves hold well. So most tiles
    // need no rescaling. Lavapipe takes a team's barrier for the whole workgroup's, so there no team may skip one.
    if (IN_STEP || subgroupMax(uint(highest > top + 6)) != 0) {
        float correction = weight_of(top, max(top, highest));
        top = max(top, highest);
        total *= correction;
        scale_sums(correction);
    }
    [[unroll]] for (uint i = 0; i < STRETCH_QUADS; i++) {
        [[unroll]] for (uint j = 0; j < 4; j++)
            stretch[i][j] = weight_of(stretch[i][j], top);
        total += sum_of(stretch[i]);
    }
    [[unroll]] for (uint i = 0; i < STRETCH_QUADS; i += 2)
        position_weights[MY_ROW * WEIGHT_PITCH + (MY_STRETCH * STRETCH_QUADS + i) / 2] =
            uvec4(pack_halves(stretch[i]), pack_halves(stretch[i + 1]));
    team_barrier();
}

void add_values()
{
    [[unroll]] for (uint first = 0; first < TILE; first += MATRIX_K) {
        Left factors;
        coopMatLoad(factors, position_weights, TEAM * MATRIX_M * WEIGHT_PITCH + first / 8, WEIGHT_PITCH, ROW_MAJOR);
        [[unroll]] for (uint i = 0; i < VALUE_STEPS; i++) {
            Right values;
            coopMatLoad(values, staged, (TILE + first) * PITCH + i * MATRIX_N / 8, PITCH, ROW_MAJOR);
            sums[i] = coopMatMulAdd(factors, values, sums[i]);
        }
    }
}

void write_results(uint query, bool live, uint query_head)
{
    [[unroll]] for (uint distance = MATRIX_M; distance < LANES; distance *= 2)
        total += subgroupShuffleXor(total, distance);
    F32x4 result = F32x4(result_address(query, query_head) + 4 * STRIP_START);
    [[unroll]] for (uint i = 0; i < VALUE_STEPS; i++) {
        team_barrier();
        coopMatStore(sums[i], scores, TEAM * MATRIX_M * SCORE_PITCH, SCORE_PITCH, ROW_MAJOR);
        team_barrier();
        [[unroll]] for (uint first = 0; first < MATRIX_N / 4; first += SHARERS) {
            uint quad = first + MY_STRETCH;
            if (live && quad < MATRIX_N / 4 && i * MATRIX_N + 4 * quad < STRIP_SIZE)
                result.at[i * MATRIX_N / 4 + quad] = total == 0 ? vec4(0) : scores[MY_ROW * SCORE_PITCH + quad] / total;
        }
    }
}

void main()
{
    if (only_stamps())
        return;
    if (!find_task(1, TILE_QUERIES, KV_HEADS * GROUP_HEADS * STRIPS, 1))
        return;
    uint first_query = task.first_row;
    uint query_head = task.head_set / STRIPS;
    uint query = min(first_query + MY_ROW, sequence.queries - 1);
    uvec2 range = visible_range(query);
    uint first = visible_range(first_query).x;
    uint end = visible_range(min(first_query + TILE_QUERIES, sequence.queries) - 1).y;

    if (AHEAD)
        fetch_tile(query_head / GROUP_HEADS, first, max(end, 1));
    load_queries(first_query, query_head);
    top = sink_score(query_head, LOWEST);
    total = float(SINKS && MY_STRETCH == 0);
    [[unroll]] for (uint i = 0; i < VALUE_STEPS; i++)
        sums[i] = Sums(0);
    for (; first < end; first += TILE) {
        if (!AHEAD)
            fetch_tile(query_head / GROUP_HEADS, first, end);
        barrier();
        stage_tile();
        barrier();
        if (AHEAD)
            fetch_tile(query_head / GROUP_HEADS, first + TILE, end);
        multiply_keys();
        weigh_positions(query, range, first);
        add_values();
    }
    write_results(query, first_query + MY_ROW < sequence.queries, query_head);
    stamp_end(task.ends_last);
}
