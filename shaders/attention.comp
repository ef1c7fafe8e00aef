// Flash attention for one query at a time. A workgroup takes up to HEADS query heads that share their
// keys, and one split of the positions. The last split to finish joins them, so there is one dispatch
// and one recording for every KV length.
#version 450
#define ARGS attention_args
#include "kernel.glsl"
#include "arrival.glsl"
#include "attention.glsl"
#include "reduce.glsl"

layout(constant_id = 7) const bool WIDE = true; // rows of K and V are aligned octets
layout(constant_id = 8) const uint HEADS = 1;
layout(constant_id = 9) const uint SHARERS = 4; // threads for each key

const uint KEY_OCTETS = (KEY_SIZE + 7) / 8;
const uint VALUE_OCTETS = (VALUE_SIZE + 7) / 8;
const uint VALUE_QUADS = 2 * VALUE_OCTETS;
// For values, each thread has one octet of every VALUE_ROWS-th position.
const uint TILE = THREADS / SHARERS;
const uint KEY_LOADS = (KEY_OCTETS + SHARERS - 1) / SHARERS;
const uint QUERY_QUADS = 2 * SHARERS * KEY_LOADS;
const uint VALUE_ROWS = THREADS / VALUE_OCTETS < TILE ? THREADS / VALUE_OCTETS : TILE;
const uint VALUE_LOADS = (TILE + VALUE_ROWS - 1) / VALUE_ROWS;
const uint ROWS = HEADS;
const uint BATCH = 8;
const uint HEADS_AT_ONCE = HEADS < 2 ? HEADS : 2;

shared vec4 query_quads[HEADS][QUERY_QUADS];
shared float dots[HEADS][THREADS];
shared float position_weights[HEADS][TILE];
shared float tops[HEADS];
shared float totals[HEADS];
shared float corrections[HEADS];
shared vec4 value_sums[HEADS_AT_ONCE][VALUE_ROWS][VALUE_QUADS];

uint query;
uint first_head;
uvec4 keys[KEY_LOADS];
uvec4 values[VALUE_LOADS];
vec4 sums[HEADS][2];

uvec4 load_octet(uint64_t data, uint blocks, uint row, uint octet, uint size)
{
    if (WIDE)
        return fetch_octet(data, blocks, row, octet);
    uvec4 words = uvec4(0);
    [[unroll]] for (uint i = 0; i < 8; i++)
        if (8 * octet + i < size)
            words[i / 2] |= uint(ConstU16(data).at[row + 8 * octet + i]) << i % 2 * 16;
    return words;
}

// Positions past the end read the last one again, and get no weight.
void load_keys(uint kv_head, uint first, uint end)
{
    uint position = min(first + THREAD / SHARERS, end - 1);
    uint row = cache_row(position, position) * args.k_nb[0] + kv_head * args.k_nb[1];
    [[unroll]] for (uint i = 0; i < KEY_LOADS; i++)
        keys[i] = load_octet(args.k, args.k_blocks, row, min(THREAD % SHARERS + SHARERS * i, KEY_OCTETS - 1), KEY_SIZE);
}

void load_values(uint kv_head, uint first, uint end)
{
    [[unroll]] for (uint i = 0; i < VALUE_LOADS; i++) {
        uint position = min(first + THREAD / VALUE_OCTETS + i * VALUE_ROWS, end - 1);
        uint row = cache_row(position, position) * args.v_nb[0] + kv_head * args.v_nb[1];
        values[i] = load_octet(args.v, args.v_blocks, row, THREAD % VALUE_OCTETS, VALUE_SIZE);
    }
}

void load_queries()
{
    for (uint i = THREAD; i < HEADS * QUERY_QUADS; i += THREADS) {
        uint h = i / QUERY_QUADS;
        uint quad = i % QUERY_QUADS;
        uint64_t row = query_address(query, first_head + h);
        query_quads[h][quad] = load_quad(false, row, 4 * quad, KEY_SIZE) * (SCALE * LOG2_E);
    }
    if (THREAD < HEADS) {
        tops[THREAD] = task.split == 0 ? sink_score(first_head + THREAD, LOWEST) : LOWEST;
        totals[THREAD] = float(SINKS && task.split == 0);
    }
}

void multiply_keys()
{
    [[unroll]] for (uint h = 0; h < HEADS; h++) {
        vec4 products = vec4(0);
        [[unroll]] for (uint i = 0; i < KEY_LOADS; i++) {
            uint quad = 2 * (THREAD % SHARERS + SHARERS * i);
            products += octet_quad(keys[i], 0) * query_quads[h][quad];
            products += octet_quad(keys[i], 1) * query_quads[h][quad + 1];
        }
        dots[h][THREAD] = sum_of(products);
    }
}

// The running softmax, a head to a team.
void weigh_positions(uint first, uint end)
{
    const uint EACH = (TILE + LANES - 1) / LANES;
    [[unroll]] for (uint done = 0; done < HEADS; done += TEAMS) {
        uint h = min(done + TEAM, HEADS - 1);
        bool mine = done + TEAM < HEADS;
        float scores[EACH];
        float before = mine ? tops[h] : LOWEST;
        float top = before;
        [[unroll]] for (uint i = 0; i < EACH; i++) {
            uint p = LANE + i * LANES;
            scores[i] = LOWEST;
            if (p < TILE && first + p < end) {
                scores[i] = dots[h][SHARERS * p];
                [[unroll]] for (uint j = 1; j < SHARERS; j++)
                    scores[i] += dots[h][SHARERS * p + j];
                scores[i] += mask_term(query, first + p);
            }
            top = max(top, scores[i]);
        }
        top = team_max(top);
        float total = 0;
        [[unroll]] for (uint i = 0; i < EACH; i++) {
            float weight = weight_of(scores[i], top);
            total += weight;
            if (mine && LANE + i * LANES < TILE)
                position_weights[h][LANE + i * LANES] = weight;
        }
        total = team_sum(total);
        if (mine && LANE == 0) {
            corrections[h] = weight_of(before, top);
            totals[h] = totals[h] * corrections[h] + total;
            tops[h] = top;
        }
    }
}

void add_values()
{
    [[unroll]] for (uint h = 0; h < HEADS; h++) {
        sums[h][0] *= corrections[h];
        sums[h][1] *= corrections[h];
        [[unroll]] for (uint i = 0; i < VALUE_LOADS; i++) {
            uint p = THREAD / VALUE_OCTETS + i * VALUE_ROWS;
            float weight = p < TILE ? position_weights[h][min(p, TILE - 1)] : 0;
            sums[h][0] += weight * octet_quad(values[i], 0);
            sums[h][1] += weight * octet_quad(values[i], 1);
        }
    }
}

void write_quad(uint row, uint quad, vec4 sum, float total)
{
    store_quad(VALUE_SIZE % 4 == 0, result_address(query, first_head + row), 4 * quad, VALUE_SIZE,
               total == 0 ? vec4(0) : sum / total);
}

#include "splits.glsl"

// Sums what the threads hold, into the result or, where there are several splits, into part `part`.
void write_sums(bool whole, uint part)
{
    [[unroll]] for (uint first = 0; first < HEADS; first += HEADS_AT_ONCE) {
        barrier();
        [[unroll]] for (uint i = 0; i < 2 * HEADS_AT_ONCE; i++)
            if (THREAD / VALUE_OCTETS < VALUE_ROWS && first + i / 2 < HEADS)
                value_sums[i / 2][THREAD / VALUE_OCTETS][THREAD % VALUE_OCTETS * 2 + i % 2] =
                    sums[min(first + i / 2, HEADS - 1)][i % 2];
        barrier();
        [[unroll]] for (uint done = 0; done < HEADS_AT_ONCE * VALUE_QUADS; done += THREADS) {
            uint h = first + (done + THREAD) / VALUE_QUADS;
            uint quad = (done + THREAD) % VALUE_QUADS;
            if (h >= min(first + HEADS_AT_ONCE, HEADS) || 4 * quad >= VALUE_SIZE)
                continue;
            vec4 sum = vec4(0);
            [[unroll]] for (uint row = 0; row < VALUE_ROWS; row++)
                sum += value_sums[h - first][row][quad];
            if (whole)
                write_quad(h, quad, sum, totals[h]);
            else
                write_part(part, h, quad, sum, tops[h], totals[h]);
        }
    }
}

void main()
{
    if (only_stamps())
        return;
    if (!find_task(1, 1, KV_HEADS * (GROUP_HEADS / HEADS), args.splits))
        return;
    query = task.first_row;
    first_head = task.head_set * HEADS;
    uint kv_head = first_head / GROUP_HEADS;

    uvec2 range = visible_range(query);
    uint splits = count_splits(range, TILE);
    if (task.split >= splits)
        return;
    uint first = range.x + task.split * TILE;
    uint stride = task.splits * TILE;
    uint end = range.y;

    load_keys(kv_head, first, max(end, 1));
    load_values(kv_head, first, max(end, 1));
    load_queries();
    [[unroll]] for (uint h = 0; h < HEADS; h++)
        sums[h][0] = sums[h][1] = vec4(0);
    barrier();
    for (; first < end; first += stride) {
        multiply_keys();
        if (first + stride < end)
            load_keys(kv_head, first + stride, end);
        barrier();
        weigh_positions(first, end);
        barrier();
        add_values();
        if (first + stride < end)
            load_values(kv_head, first + stride, end);
    }

    write_sums(splits == 1, task.first_part + task.split);
    if (splits > 1) {
        if (!is_last_split(splits))
            return;
        join_splits(task.first_part, splits, HEADS);
    }
    stamp_end(task.ends_last);
}
