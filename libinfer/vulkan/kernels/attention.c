/* Flash attention: on fragments, or else on cooperative matrices for many queries and split over the positions for few.
 */
#include "vulkan/kernels/lowering.h"

#include <stdio.h>

enum {
    KEY_SIZE = 2,
    VALUE_SIZE,
    GROUP_HEADS,
    MASKED,
    MASK_TYPE,
    KV_HEADS = 10,
    QUANTISED,
    QUERIES,
    SINKS = 14,
    SCALE = 18
};

enum { THREADS = 256, MAX_SPLITS = 64, MATRIX_TEAMS = 4, MATRIX_MIN_QUERIES = 9, LONG_CACHE = 8192, SLICE_SPLITS = 4 };

struct attention {
    const infer_tensor *node;
    const infer_tensor *q;
    const infer_tensor *k;
    const infer_tensor *v;
    const infer_tensor *mask;
    uint32_t group_heads;
    bool wide;
    uint32_t source;   /* of the dispatch in hand: QUERIES_ALL, QUERIES_CHUNKS or QUERIES_SLICES */
    uint64_t capacity; /* the most positions of one sequence */
};

/* How a kernel divides its work; see find_task() in shaders/lib/attention.glsl. */
struct grid {
    uint64_t query_rows;
    uint32_t rows;
    uint64_t head_sets;
    uint32_t splits;
};

static const struct table_limits *table_of(const struct attention *a)
{
    return &a->node->params.attention.table;
}

/* Those that may share a workgroup. */
static uint64_t sequence_queries(const struct attention *a)
{
    return a->source == QUERIES_SLICES ? 1 : (uint64_t)a->q->ne[1];
}

static uint64_t count_tiles(const struct attention *a, const struct grid *grid)
{
    return div_up(sequence_queries(a) * grid->query_rows, grid->rows);
}

static uint64_t count_groups(const struct attention *a, const struct grid *grid)
{
    uint64_t tiles = count_tiles(a, grid);
    if (a->source == QUERIES_SLICES)
        return (uint64_t)table_of(a)->slices * tiles * grid->head_sets;
    if (a->source == QUERIES_CHUNKS && grid->rows > 1)
        tiles += (uint64_t)table_of(a)->chunks - 1; /* each chunk may end in a part of a tile */
    return tiles * grid->splits * grid->head_sets;
}

/* Enough for about `groups` workgroups, which take `tile` positions at a time. The table decides for slices. */
static uint32_t count_splits(const struct attention *a, const struct grid *grid, uint64_t groups, uint32_t tile)
{
    if (a->source == QUERIES_SLICES)
        return SLICE_SPLITS;
    uint64_t tasks = count_tiles(a, grid) * grid->head_sets;
    return (uint32_t)MIN(MIN(MAX(groups / tasks, 1), MAX_SPLITS), div_up(a->capacity, tile));
}

/* Room for what shaders/lib/splits.glsl hands over. A workgroup leaves `rows`. */
static void add_parts(struct lowering *lowering, const struct attention *a, struct dispatch *dispatch, uint32_t rows)
{
    if (dispatch->args.attention.splits < 2)
        return;
    size_t part_quads = div_up((uint64_t)a->v->ne[0], 4) + 1;
    dispatch->args.attention.parts = add_scratch(lowering, 16 * part_quads * rows * dispatch->groups);
    dispatch->args.attention.counters = (uint32_t)lowering->counters;
    lowering->counter_count = MAX(lowering->counter_count, dispatch->groups);
}

static struct dispatch *add_attention(struct lowering *lowering, const struct attention *a, struct kernel kernel,
                                      const struct grid *grid)
{
    kernel.constants[KEY_SIZE] = (uint32_t)a->k->ne[0];
    kernel.constants[VALUE_SIZE] = (uint32_t)a->v->ne[0];
    kernel.constants[GROUP_HEADS] = a->group_heads;
    kernel.constants[MASKED] = a->mask != NULL;
    kernel.constants[MASK_TYPE] = a->mask ? a->mask->type : 0;
    kernel.constants[KV_HEADS] = (uint32_t)a->k->ne[2];
    kernel.constants[QUANTISED] = a->k->type == INFER_TYPE_Q8_0;
    kernel.constants[QUERIES] = a->source;
    kernel.constants[SINKS] = a->node->src[4] != NULL;
    kernel.constants[SCALE] = float_bits(a->node->params.attention.scale);
    lowering->main_dispatch = lowering->dispatch_count;
    struct dispatch *dispatch = add_dispatch(lowering, kernel, count_groups(a, grid));
    struct attention_args *args = &dispatch->args.attention;
    const struct attention_params *params = &a->node->params.attention;
    args->q = address_of(lowering, a->q);
    args->k = address_of(lowering, a->k);
    args->v = address_of(lowering, a->v);
    args->mask = address_of(lowering, a->node->src[3]);
    args->sinks = address_of(lowering, a->node->src[4]);
    args->dst = address_of(lowering, a->node);
    for (int i = 0; i < 2; i++) {
        args->q_nb[i] = stride_of(a->q, 1 + i);
        args->k_nb[i] = stride_of(a->k, 1 + i);
        args->v_nb[i] = stride_of(a->v, 1 + i);
    }
    args->mask_nb = a->mask ? stride_of(a->mask, 1) : 0;
    if (a->source == QUERIES_ALL) {
        args->queries = size_from(dispatch, 0, a->q, 1);
        args->kv = size_from(dispatch, 1, a->k, 1);
    } else {
        args->queries = (uint32_t)table_of(a)->slices;
    }
    args->k_blocks = weights_of(lowering, a->k).blocks;
    args->v_blocks = weights_of(lowering, a->v).blocks;
    args->splits = grid->splits;
    args->window = !params->causal ? 0 : params->window ? (uint32_t)params->window : UINT32_MAX;
    return dispatch;
}

static void describe(struct lowering *lowering, const struct attention *a, const char *unit, uint32_t count,
                     uint32_t splits)
{
    if (a->source == QUERIES_SLICES)
        snprintf(lowering->detail, sizeof lowering->detail, "paged %s=%u", unit, count);
    else
        snprintf(lowering->detail, sizeof lowering->detail, "%s%s=%u splits=%u",
                 a->source == QUERIES_ALL ? "" : "paged ", unit, count, splits);
}

/* An upper bound on the shared arrays of attention.comp. */
static uint64_t split_shared_bytes(const struct attention *a, uint64_t threads, uint64_t heads, uint64_t sharers)
{
    return heads * (4 * round_up((uint64_t)a->k->ne[0], 8 * sharers) + 5 * threads + 12) + threads * (64 + 16 + 1) + 64;
}

static void lower_split(struct lowering *lowering, const struct attention *a)
{
    enum { WIDE = 7, HEADS, SHARERS };
    const struct vulkan_device *device = lowering->device;
    /* Reductions through shared memory leave no room there for more threads. */
    uint32_t threads = device_can(device, CAN_SUBGROUPS) ? THREADS : THREADS / 2;
    /* Heads that share a workgroup share its loads, but a lone query finishes sooner spread wide, unless its cache is
     * long. A narrow subgroup has no registers for more. */
    uint32_t most = device->narrow_lanes < device->lanes ? 2 : a->q->ne[1] > 1 ? 8 : a->capacity > LONG_CACHE ? 4 : 2;
    /* More threads share a wide key, so that each holds no more of a tile. */
    int64_t size = MAX(a->k->ne[0], a->v->ne[0]);
    uint32_t sharers = size <= 128 ? 4 : size <= 256 ? 8 : 16;
    bool fills_registers = size > (a->k->type == INFER_TYPE_Q8_0 ? 256 : 512);
    uint32_t heads = fills_registers && device->narrow_lanes < device->lanes ? 1 : MIN(a->group_heads, most);
    while (heads > 1 && (a->group_heads % heads || split_shared_bytes(a, threads, heads, sharers) >
                                                       device->properties.limits.maxComputeSharedMemorySize))
        heads--;
    struct grid grid = {1, 1, (uint64_t)a->q->ne[2] / heads, 0};
    grid.splits = count_splits(a, &grid, 2 * (uint64_t)device->cores, threads / sharers);

    struct kernel kernel = {"attention",
                            reducing_form(device),
                            {threads, device->narrow_lanes, [WIDE] = a->wide, [HEADS] = heads, [SHARERS] = sharers}};
    add_parts(lowering, a, add_attention(lowering, a, kernel, &grid), heads);
    describe(lowering, a, "heads", heads, grid.splits);
}

/* The shader's three shared arrays, in 16-byte pieces. */
static bool suits_matrices(const struct vulkan_device *device, const struct attention *a)
{
    if (!device_can(device, CAN_MATRICES) || sequence_queries(a) < MATRIX_MIN_QUERIES || !a->wide || !is_wide(a->q, 8))
        return false;
    if (device->narrow_lanes < device->lanes) /* a head's sums alone would fill the registers */
        return false;
    uint64_t queries = (uint64_t)MATRIX_TEAMS * device->matrix.m;
    uint64_t octets = round_up((uint64_t)MAX(a->k->ne[0], a->v->ne[0]), device->matrix.k) / 8;
    uint64_t pieces = queries * ((octets + 1) + (queries / 8 + 1) + (queries / 16 + 1));
    return 16 * pieces <= device->properties.limits.maxComputeSharedMemorySize;
}

static void lower_matrices(struct lowering *lowering, const struct attention *a)
{
    enum { IN_STEP = 7, STRIPS };
    const struct vulkan_device *device = lowering->device;
    struct kernel kernel = matrix_kernel(device, "attention_matrix", MATRIX_TEAMS);
    /* Wide queries leave registers for the sums of only 64 elements. */
    uint32_t strips = a->k->ne[0] > 128 && a->v->ne[0] % 64 == 0 ? (uint32_t)a->v->ne[0] / 64 : 1;
    kernel.constants[STRIPS] = strips;
    kernel.constants[IN_STEP] = device->base.software;
    add_attention(lowering, a, kernel,
                  &(struct grid){1, MATRIX_TEAMS * device->matrix.m, (uint64_t)a->q->ne[2] * strips, 1});
    snprintf(lowering->detail, sizeof lowering->detail, "%s", a->source == QUERIES_ALL ? "" : "paged");
}

/* A team has registers for 128 elements of a value, and a little more of a key. */
static uint32_t count_strips(const struct attention *a)
{
    int64_t size = MAX(a->k->ne[0], a->v->ne[0]);
    return size <= 128 ? 1 : size <= 256 ? 2 : 4;
}

/* How many of a strip's scales always lie in one aligned load. */
static uint32_t scale_run(const infer_tensor *cache, uint32_t strips)
{
    uint32_t blocks = (uint32_t)cache->ne[0] / 32;
    uint32_t bits = stride_of(cache, 1) | stride_of(cache, 2) | blocks / strips | 4;
    return cache->type == INFER_TYPE_Q8_0 && blocks % strips == 0 ? bits & -bits : 1;
}

/* A software driver has no shared memory for four strips. */
static bool suits_attention_fragments(const struct vulkan_device *device, const struct attention *a)
{
    int64_t strip_unit = 32 * (int64_t)count_strips(a);
    return device_can(device, CAN_FRAGMENTS) && a->wide && is_wide(a->q, 8) && !a->mask && a->k->ne[0] % 32 == 0 &&
           a->v->ne[0] % strip_unit == 0 && !(device->base.software && count_strips(a) > 2);
}

/* Whether attention_basic_fragments.comp serves. */
static bool is_basic(const struct attention *a)
{
    return a->k->type == INFER_TYPE_F16 && count_strips(a) == 1 && !a->node->src[4];
}

/* Measured on an H200. A plan serves every KV length, so the cache's capacity stands for it. */
static void lower_fragments(struct lowering *lowering, const struct attention *a)
{
    enum { LANE_ROWS = 7, CHUNKS, SPLITS, ACROSS = 19, SCALE_RUN };
    const struct vulkan_device *device = lowering->device;
    uint64_t all_rows = sequence_queries(a) * a->group_heads;
    uint32_t strips = count_strips(a);
    /* With many sequences, workgroups of half the size let two share a core. */
    bool crowded = a->source == QUERIES_SLICES && a->q->ne[1] > 4 && strips == 1;
    uint32_t teams = device->base.software ? 2 : crowded ? 4 : 8 / strips; /* of each strip */
    /* Eight rows to a workgroup start soonest, but each eight read the cache again. Four rows to a lane halve the
     * reads of shared memory, but need a split to fill the cores. */
    bool few = a->source == QUERIES_SLICES || all_rows <= 16 ||
               (all_rows <= 16 * (uint64_t)teams && a->capacity <= LONG_CACHE / 2);
    uint32_t lane_rows = few ? 1 : strips == 1 && all_rows >= 128 * (uint64_t)teams && a->capacity > LONG_CACHE ? 4 : 2;
    uint32_t chunks = few || strips > 1 ? 1 : (device->base.software ? 4 : 8) / lane_rows;
    uint32_t rows = few ? 8 : 8 * lane_rows * teams;
    struct grid grid = {a->group_heads, rows, (uint64_t)a->k->ne[2], 0};
    grid.splits = count_splits(a, &grid, device->cores, 16 * (few ? teams : chunks));

    const char *shader = is_basic(a) ? "attention_basic_fragments" : "attention_fragments";
    struct kernel kernel =
        fragment_kernel(device, lowering->step->result_layout ? "attention_packing_fragments" : shader, teams * strips);
    kernel.constants[LANE_ROWS] = lane_rows;
    kernel.constants[CONSTANT_RESULT_LAYOUT] = lowering->step->result_layout;
    kernel.constants[ACROSS] = strips;
    kernel.constants[SCALE_RUN] = few ? MIN(scale_run(a->k, strips), scale_run(a->v, strips)) : 1;
    kernel.constants[CHUNKS] = chunks;
    kernel.constants[SPLITS] = grid.splits;
    add_parts(lowering, a, add_attention(lowering, a, kernel, &grid), rows);
    describe(lowering, a, "rows", rows, grid.splits);
}

static void lower_queries(struct lowering *lowering, struct attention a, uint32_t source)
{
    a.source = source;
    if (suits_attention_fragments(lowering->device, &a))
        lower_fragments(lowering, &a);
    else if (suits_matrices(lowering->device, &a))
        lower_matrices(lowering, &a);
    else
        lower_split(lowering, &a);
}

static struct attention attention_of(const infer_tensor *node)
{
    bool paged = node->op == OP_PAGED_ATTN;
    struct attention a = {node, node->src[0], node->src[1], node->src[2], .mask = paged ? NULL : node->src[3]};
    a.group_heads = (uint32_t)(a.q->ne[2] / a.k->ne[2]);
    a.wide = is_wide(a.k, 8) && is_wide(a.v, 8);
    a.capacity = (uint64_t)(paged ? table_of(&a)->longest : a.k->ne[1]);
    return a;
}

/* The kernel that packs keeps up with the others only for lone queries. */
bool attention_can_pack(const struct vulkan_device *device, const infer_tensor *node)
{
    struct attention a = attention_of(node);
    bool lone = node->op == OP_PAGED_ATTN && !table_of(&a)->chunks;
    return suits_attention_fragments(device, &a) && lone;
}

/* Lone queries and chunks want different kernels, so a run with both has a dispatch for each. */
void lower_attention(struct lowering *lowering)
{
    struct attention a = attention_of(lowering->step->members[0]);
    lower_queries(lowering, a, a.node->op == OP_PAGED_ATTN ? QUERIES_SLICES : QUERIES_ALL);
    if (table_of(&a)->chunks)
        lower_queries(lowering, a, QUERIES_CHUNKS);
}
