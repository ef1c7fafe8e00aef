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
#if PACKING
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
#if PACKING
    if (RESULT_LAYOUT != 0)
        store_packed_quad(args.dst, at.y * VALUE_SIZE + 4 * quad, sequence.query + at.x,
                          KV_HEADS * GROUP_HEADS * VALUE_SIZE, result);
    else
#endif
        F32x4(result_address(at.x, at.y)).at[quad] = result;
}

#include "splits.glsl"

#include "fragment_queries.glsl"
#include "fragment_cache.glsl"
#include "fragment_softmax.glsl"
#include "fragment_results.glsl"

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
