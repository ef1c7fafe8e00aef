// Flash attention with the scores kept in fragments. A row is one query of one head, and the rows of a workgroup share
// their keys. A team takes 16 * CHUNKS positions at a time. With many rows, the teams take different rows and the same
// positions. With eight, they take the positions in turn, and read them straight from the cache.
// A head too wide for one team's registers is cut into ACROSS strips. Their teams add up their scores, and each gives
// its strip of the result.
#define ARGS attention_args
#include "kernel.glsl"
#include "arrival.glsl"
#include "attention.glsl"
#include "fragments.glsl"
#if !BASIC
#include "weights.glsl"

#include "packed.glsl"
#endif

// A lane has 1, 2 or 4 rows. With 1, the fragment's other row takes what rounding left over, of the query and of
// the weights.
layout(constant_id = 7) const uint LANE_ROWS = 1;
layout(constant_id = 8) const uint CHUNKS = 1;
layout(constant_id = 9) const uint SPLITS = 1; // slices bring their own count, and this sizes the batches of the join
#if BASIC
const uint ACROSS = 1;
#define STRIP 0u
#else
layout(constant_id = 19) const uint ACROSS = 1;
#define STRIP (TEAM % ACROSS)
#endif
layout(constant_id = 20) const uint SCALE_RUN = 1; // of Q8_0: the scales that one aligned load can fetch

const bool STAGED = LANE_ROWS > 1;
const uint DOWN = STAGED ? TEAMS / ACROSS : 1;
const uint DEEP = TEAMS / ACROSS / DOWN;
const uint LEFTS = (LANE_ROWS + 1) / 2;
const uint ROWS = 8 * LANE_ROWS * DOWN;
const uint BATCH = SPLITS < 8 ? SPLITS : STAGED ? 8 : 16;
const uint TILE = 16 * CHUNKS * DEEP;
// A piece is 32 elements of 16 keys or values, in two octets for each lane. These are a strip's. The last strip may
// run past the keys, where the query is zero.
const uint KEY_PIECES = (KEY_SIZE / 32 + ACROSS - 1) / ACROSS;
const uint VALUE_PIECES = VALUE_SIZE / 32 / ACROSS;
const bool PADDED = 32 * KEY_PIECES * ACROSS > KEY_SIZE;
const uint KEY_LOADS = (CHUNKS * KEY_PIECES + DOWN - 1) / DOWN;
const uint VALUE_LOADS = (CHUNKS * VALUE_PIECES + DOWN - 1) / DOWN;

// Teams that need the same pieces pass them through shared memory. Teams with the same rows leave their parts there.
const uint STRIP_SIZE = CHUNKS * (KEY_PIECES + VALUE_PIECES) * 2 * LANES;
const uint JOIN_SIZE = DEEP * ROWS * (VALUE_SIZE / 4 + 1);
shared uvec4 staged[STAGED ? ACROSS * STRIP_SIZE : JOIN_SIZE];
shared vec4 strip_scores[ACROSS > 1 ? LEFTS * 2 * CHUNKS * THREADS : 1];

#define DEPTH (STAGED ? 0 : TEAM / ACROSS)
#define FELLOW (STAGED ? TEAM / ACROSS : 0)

// Above UNSEEN, so that a position that is not seen has no weight even while nothing has been seen.
const float NO_TOP = -1e30;
// The strips' scores are added up, so each begins with a share of LOWEST. Four is the most that there are.
const float UNSEEN = LOWEST / 4;

uint kv_head;
uint row_count;
uvec4 query_fragments[LEFTS][2 * KEY_PIECES];
uvec4 keys_ahead[KEY_LOADS][2];
uvec4 values_ahead[VALUE_LOADS][2];
SumFragment scores[LEFTS][2 * CHUNKS];
SumFragment sums[LEFTS][4 * VALUE_PIECES];
float tops[LANE_ROWS];
float totals[LANE_ROWS];

uint lane_row(uint r)
{
    return (FELLOW * LANE_ROWS + r) * 8 + LINE;
}

// The query and its head. Past the last row, that one again.
uvec2 locate(uint row)
{
    row = min(task.first_row + row, row_count - 1);
    return uvec2(row / GROUP_HEADS, kv_head * GROUP_HEADS + row % GROUP_HEADS);
}

void write_quad(uint row, uint quad, vec4 sum, float total)
{
    uvec2 at = locate(row);
    vec4 result = sum * (total == 0 ? 0 : 1 / total);
#if !BASIC
    if (RESULT_LAYOUT != 0)
        store_packed_quad(args.dst, at.y * VALUE_SIZE + 4 * quad, sequence.query + at.x,
                          KV_HEADS * GROUP_HEADS * VALUE_SIZE, result);
    else
#endif
        F32x4(result_address(at.x, at.y)).at[quad] = result;
}

#include "splits.glsl"

// Puts the `halves` that `exact` was rounded to into a left fragment, as the lane's row r.
uvec4 with_row(uvec4 left, uint r, uvec2 halves, vec4 exact)
{
    return r % 2 == 0 ? uvec4(halves, pack_halves(exact - unpack_halves(halves))) : uvec4(left.xy, halves);
}

// The place in the head of one of the strip's pieces. Past the end, the last one again.
uint key_piece(uint piece)
{
    return PADDED ? min(STRIP * KEY_PIECES + piece, KEY_SIZE / 32 - 1) : STRIP * KEY_PIECES + piece;
}

void load_queries()
{
    UNROLL for (uint r = 0; r < LANE_ROWS; r++) {
        uvec2 at = locate(lane_row(r));
        ConstF32x4 q = ConstF32x4(query_address(at.x, at.y));
        UNROLL for (uint i = 0; i < 2 * KEY_PIECES; i++) {
            bool past = PADDED && STRIP * KEY_PIECES + i / 2 >= KEY_SIZE / 32;
            vec4 quad = past ? vec4(0) : q.at[key_piece(i / 2) * 8 + 2 * PLACE + i % 2] * (SCALE * LOG2_E);
            if (QUANTISED)
                quad = quad.xzyw; // the order of key_halves()
            uvec2 halves = pack_halves(quad);
            // The shuffle moves nothing, but keeps the compiler from rounding the query again for every tile.
            UNROLL for (uint j = 0; j < 2 && STAGED; j++)
                halves[j] = floatBitsToUint(from_lane_xor(uintBitsToFloat(halves[j]), args.head.zero));
            query_fragments[r / 2][i] = with_row(query_fragments[r / 2][i], r, halves, quad);
        }
    }
}

#include "fragment_cache.glsl"

uint staged_index(uint piece, uint side)
{
    return STRIP * STRIP_SIZE + (2 * piece + side) * LANES + LANE;
}

void stage_keys()
{
    UNROLL for (uint i = 0; i < 2 * KEY_LOADS; i++)
        if (CHUNKS * KEY_PIECES % DOWN == 0 || FELLOW * KEY_LOADS + i / 2 < CHUNKS * KEY_PIECES)
            staged[staged_index(FELLOW * KEY_LOADS + i / 2, i % 2)] = key_halves(i / 2, i % 2);
}

void stage_values()
{
    UNROLL for (uint i = 0; i < 2 * VALUE_LOADS; i++)
        if (CHUNKS * VALUE_PIECES % DOWN == 0 || FELLOW * VALUE_LOADS + i / 2 < CHUNKS * VALUE_PIECES)
            staged[staged_index(CHUNKS * KEY_PIECES + FELLOW * VALUE_LOADS + i / 2, i % 2)] =
                transposed_values(i / 2, i % 2);
}

// A score starts from 0, or from UNSEEN where its query does not see the position.
void start_scores(bool all_seen, uint first)
{
    UNROLL for (uint i = 0; i < LEFTS * 2 * CHUNKS; i++)
        scores[i % LEFTS][i / LEFTS] = SumFragment(0);
    if (all_seen)
        return;
    UNROLL for (uint r = 0; r < LANE_ROWS; r++) {
        uvec2 range = visible_range(locate(lane_row(r)).x);
        uint into_range = first + 2 * PLACE - range.x;
        UNROLL for (uint i = 0; i < 4 * CHUNKS; i++)
            scores[r / 2][i / 2][r % 2 * 2 + i % 2] = into_range + i / 2 * 8 + i % 2 < range.y - range.x ? 0 : UNSEEN;
    }
}

void multiply_keys()
{
    UNROLL for (uint p = 0; p < KEY_PIECES; p++)
        UNROLL for (uint s = 0; s < 2 * CHUNKS; s++) {
            uint piece = s / 2 * KEY_PIECES + p;
            uvec4 keys = STAGED ? staged[staged_index(piece, s % 2)] : key_halves(piece % KEY_LOADS, s % 2);
            UNROLL for (uint i = 0; i < 2 * LEFTS; i++)
                scores[i % LEFTS][s] = multiply_add(query_fragments[i % LEFTS][2 * p + i / LEFTS],
                                                    i < LEFTS ? keys.xy : keys.zw, scores[i % LEFTS][s]);
        }
}

void offer_scores()
{
    UNROLL for (uint i = 0; i < LEFTS * 2 * CHUNKS; i++)
        strip_scores[i * THREADS + THREAD] = sums_of(scores[i % LEFTS][i / LEFTS]);
}

// Each strip adds them in the same order, so that all get the very same weights.
void gather_scores()
{
    UNROLL for (uint i = 0; i < LEFTS * 2 * CHUNKS; i++) {
        uint first = i * THREADS + THREAD - STRIP * LANES;
        vec4 sum = strip_scores[first];
        UNROLL for (uint strip = 1; strip < ACROSS; strip++)
            sum += strip_scores[first + strip * LANES];
        UNROLL for (uint j = 0; j < 4; j++)
            scores[i % LEFTS][i / LEFTS][j] = sum[j];
    }
}

vec2 row_pair(SumFragment fragment, uint r)
{
    vec4 four = sums_of(fragment);
    return LANE_ROWS == 1 ? four.xy + four.zw : r % 2 == 0 ? four.xy : four.zw;
}

// Of row r, for positions 8 * s + 2 * PLACE and the next.
vec2 score_pair(uint r, uint s)
{
    return row_pair(scores[r / 2][s], r);
}

// The running softmax. A maximum that lags a little only makes weights above 1, which halves hold well.
// So most tiles need no rescaling.
void raise_tops()
{
    float highest[LANE_ROWS];
    bool outgrown = false;
    UNROLL for (uint r = 0; r < LANE_ROWS; r++) {
        highest[r] = tops[r];
        UNROLL for (uint s = 0; s < 2 * CHUNKS; s++)
            highest[r] = max(highest[r], max(score_pair(r, s).x, score_pair(r, s).y));
        outgrown = outgrown || highest[r] > tops[r] + 6;
    }
    if (STAGED && !team_any(outgrown))
        return;
    SumFragment corrections[LEFTS];
    UNROLL for (uint r = 0; r < LANE_ROWS; r++) {
        UNROLL for (uint distance = 1; distance < 4; distance *= 2)
            highest[r] = max(highest[r], from_lane_xor(highest[r], distance));
        float correction = exp2(tops[r] - highest[r]);
        tops[r] = highest[r];
        totals[r] *= correction;
        if (r % 2 == 0)
            corrections[r / 2] = SumFragment(correction);
        else
            corrections[r / 2][2] = corrections[r / 2][3] = correction;
    }
    UNROLL for (uint i = 0; i < LEFTS * 4 * VALUE_PIECES; i++)
        sums[i % LEFTS][i / LEFTS] = sums[i % LEFTS][i / LEFTS] * corrections[i % LEFTS];
}

void add_values()
{
    UNROLL for (uint c = 0; c < CHUNKS; c++) {
        uvec4 factors[LEFTS];
        UNROLL for (uint r = 0; r < LANE_ROWS; r++) {
            vec4 four = exp2(vec4(score_pair(r, 2 * c), score_pair(r, 2 * c + 1)) - tops[r]);
            totals[r] += sum_of(four);
            factors[r / 2] = with_row(factors[r / 2], r, pack_halves(four), four);
        }
        UNROLL for (uint v = 0; v < 2 * VALUE_PIECES; v++) {
            uint piece = c * VALUE_PIECES + v / 2;
            uvec4 values = STAGED ? staged[staged_index(CHUNKS * KEY_PIECES + piece, v % 2)]
                                  : transposed_values(piece % VALUE_LOADS, v % 2);
            UNROLL for (uint i = 0; i < 2 * LEFTS; i++)
                sums[i % LEFTS][2 * v + i / LEFTS] = multiply_add(
                    factors[i % LEFTS], i < LEFTS ? values.xy : values.zw, sums[i % LEFTS][2 * v + i / LEFTS]);
        }
    }
}

// Into the result or, where there are several splits, into part `part`.
void write_share(bool whole, uint part, uint row, uint quad, vec4 sum, float top, float total)
{
    if (whole)
        write_quad(row, quad, sum, total);
    else
        write_part(part, row, quad, sum, top, total);
}

void join_teams(bool whole, uint part, uint rows)
{
    barrier();
    for (uint i = THREAD; i < rows * ROW_QUADS; i += THREADS) {
        uint start = i / ROW_QUADS * PART_QUADS;
        float top = NO_TOP;
        UNROLL for (uint depth = 0; depth < DEEP; depth++)
            top = max(top, uintBitsToFloat(staged[depth * ROWS * PART_QUADS + start + ROW_QUADS].x));
        vec4 sum = vec4(0);
        float total = 0;
        UNROLL for (uint depth = 0; depth < DEEP; depth++) {
            vec2 scale = uintBitsToFloat(staged[depth * ROWS * PART_QUADS + start + ROW_QUADS].xy);
            sum += exp2(scale.x - top) * uintBitsToFloat(staged[depth * ROWS * PART_QUADS + start + i % ROW_QUADS]);
            total += exp2(scale.x - top) * scale.y;
        }
        write_share(whole, part, i / ROW_QUADS, i % ROW_QUADS, sum, top, total);
    }
}

void write_sums(bool whole, uint part, uint rows)
{
    UNROLL for (uint r = 0; r < LANE_ROWS; r++) {
        UNROLL for (uint distance = 1; distance < 4; distance *= 2)
            totals[r] += from_lane_xor(totals[r], distance);
        uint start = (DEPTH * ROWS + LINE) * PART_QUADS;
        if (!STAGED && PLACE == 0 && STRIP == 0)
            staged[start + ROW_QUADS].xy = floatBitsToUint(vec2(tops[r], totals[r]));
        if (lane_row(r) < rows)
            UNROLL for (uint i = 0; i < 2 * VALUE_PIECES; i++) {
                vec4 sum;
                UNROLL for (uint j = 0; j < 4; j++)
                    sum[j] = row_pair(sums[r / 2][i / 2 * 4 + j], r)[i % 2];
                uint quad = (STRIP * VALUE_PIECES + i / 2) * 8 + 2 * PLACE + i % 2;
                if (STAGED)
                    write_share(whole, part, lane_row(r), quad, sum, tops[r], totals[r]);
                else
                    staged[start + quad] = floatBitsToUint(sum);
            }
    }
    if (!STAGED)
        join_teams(whole, part, rows);
}

void main()
{
    if (only_stamps())
        return;
    if (!find_task(GROUP_HEADS, ROWS, KV_HEADS, SPLITS))
        return;
    row_count = sequence.queries * GROUP_HEADS;
    kv_head = task.head_set;
    uvec2 earliest = visible_range(locate(0).x);
    uvec2 latest = visible_range(locate(ROWS - 1).x);
    uint start = PAGED ? earliest.x & ~15u : earliest.x; // so that no 16 positions lie on two pages
    uint splits = SPLITS == 1 ? 1 : count_splits(uvec2(start, latest.y), TILE);
    if (task.split >= splits)
        return;

    uint stride = task.splits * TILE;
    uint tile = start + task.split * TILE;
    uint own = 16 * CHUNKS * DEPTH;
    uint end = max(latest.y, 1);
    fetch_keys(tile + own, end);
    fetch_values(tile + own, end);
    load_queries();
    UNROLL for (uint r = 0; r < LANE_ROWS; r++) {
        bool sinks = SINKS && task.split == 0 && DEPTH == 0;
        tops[r] = sinks ? sink_score(locate(lane_row(r)).y, NO_TOP) : NO_TOP;
        totals[r] = float(sinks && PLACE == 0);
    }
    UNROLL for (uint i = 0; i < LEFTS * 4 * VALUE_PIECES; i++)
        sums[i % LEFTS][i / LEFTS] = SumFragment(0);
    do {
        uint first = tile + own;
        tile += stride;
        if (STAGED) {
            stage_keys();
            barrier();
            fetch_keys(first + stride, end);
        }
        start_scores(STAGED && first >= latest.x && first + 16 * CHUNKS <= earliest.y, first);
        multiply_keys();
#if !BASIC
        if (ACROSS > 1)
            offer_scores();
#endif
        if (STAGED) {
            stage_values();
            barrier();
            fetch_values(first + stride, end);
        } else if (tile < end) {
            fetch_keys(first + stride, end);
        }
#if !BASIC
        if (ACROSS > 1) {
            if (!STAGED)
                barrier();
            gather_scores();
            if (!STAGED)
                barrier();
        }
#endif
        raise_tops();
        add_values();
        if (!STAGED && tile < end)
            fetch_values(first + stride, end);
    } while (tile < end);

    uint rows = min(ROWS, row_count - task.first_row);
    write_sums(splits == 1, task.first_part + task.split, rows);
    if (splits > 1) {
        if (!is_last_split(splits))
            return;
        join_splits(task.first_part, splits, rows);
    }
    stamp_end(task.ends_last);
}
