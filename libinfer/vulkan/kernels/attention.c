/* Flash attention: on fragments, or else on cooperative matrices for many queries and split over the positions for few.
 */
#include "vulkan/kernels/lowering.h"

#include <stdio.h>

enum { KEY_SIZE = 2, VALUE_SIZE, GROUP_HEADS, MASKED, MASK_TYPE };

enum { THREADS = 256, MAX_SPLITS = 64, MATRIX_TEAMS = 4, MATRIX_MIN_QUERIES = 9, LONG_CACHE = 8192 };

struct attention {
    const infer_tensor *node;
    const infer_tensor *q;
    const infer_tensor *k;
    const infer_tensor *v;
    const infer_tensor *mask;
    uint32_t group_heads;
    bool wide;
};

static struct dispatch *add_attention(struct lowering *lowering, const struct attention *a, struct kernel kernel,
                                      uint64_t groups)
{
    kernel.constants[KEY_SIZE] = (uint32_t)a->k->ne[0];
    kernel.constants[VALUE_SIZE] = (uint32_t)a->v->ne[0];
    kernel.constants[GROUP_HEADS] = a->group_heads;
    kernel.constants[MASKED] = a->mask != NULL;
    kernel.constants[MASK_TYPE] = a->mask ? a->mask->type : 0;
    struct dispatch *dispatch = add_dispatch(lowering, kernel, groups);
    struct attention_args *args = &dispatch->args.attention;
    const struct attention_params *params = &a->node->params.attention;
    args->q = address_of(lowering, a->q);
    args->k = address_of(lowering, a->k);
    args->v = address_of(lowering, a->v);
    args->mask = address_of(lowering, a->mask);
    args->dst = address_of(lowering, a->node);
    for (int i = 0; i < 2; i++) {
        args->q_nb[i] = stride_of(a->q, 1 + i);
        args->k_nb[i] = stride_of(a->k, 1 + i);
        args->v_nb[i] = stride_of(a->v, 1 + i);
    }
    args->mask_nb = a->mask ? stride_of(a->mask, 1) : 0;
    args->queries = size_from(dispatch, 0, a->q, 1);
    args->kv = size_from(dispatch, 1, a->k, 1);
    args->kv_heads = (uint32_t)a->k->ne[2];
    args->window = !params->causal ? 0 : params->window ? (uint32_t)params->window : UINT32_MAX;
    args->scale = params->scale;
    return dispatch;
}

static uint32_t count_splits(const struct attention *a, uint64_t groups, uint64_t tasks, uint32_t tile)
{
    return (uint32_t)MIN(MIN(MAX(groups / tasks, 1), MAX_SPLITS), div_up((uint64_t)a->k->ne[1], tile));
}

/* Room for what shaders/lib/splits.glsl hands over. */
static void add_parts(struct lowering *lowering, const struct attention *a, struct dispatch *dispatch, uint32_t splits,
                      uint32_t rows)
{
    dispatch->args.attention.splits = splits;
    if (splits < 2)
        return;
    size_t part_quads = div_up((uint64_t)a->v->ne[0], 4) + 1;
    dispatch->args.attention.parts = add_scratch(lowering, 16 * part_quads * rows * dispatch->groups);
    dispatch->args.attention.counters = lowering->counters;
    lowering->counter_count = dispatch->groups / splits;
}

/* An upper bound on the shared arrays of attention.comp. */
static uint64_t split_shared_bytes(const struct attention *a, uint64_t threads, uint64_t heads)
{
    return heads * (4 * round_up((uint64_t)a->k->ne[0], 32) + 5 * threads + 12) + threads * (64 + 16 + 1) + 64;
}

static void lower_split(struct lowering *lowering, const struct attention *a)
{
    enum { WIDE = 7, HEADS };
    const struct vulkan_device *device = lowering->device;
    /* Reductions through shared memory leave no room there for more threads. */
    uint32_t threads = device_can(device, CAN_SUBGROUPS) ? THREADS : THREADS / 2;
    /* Heads that share a workgroup share its loads, but a lone query finishes sooner spread wide, unless its cache is
     * long. A narrow subgroup has no registers for more. */
    uint32_t most = device->narrow_lanes < device->lanes ? 2 : a->q->ne[1] > 1 ? 8 : a->k->ne[1] > LONG_CACHE ? 4 : 2;
    uint32_t heads = MIN(a->group_heads, most);
    while (heads > 1 && (a->group_heads % heads ||
                         split_shared_bytes(a, threads, heads) > device->properties.limits.maxComputeSharedMemorySize))
        heads--;
    uint64_t tasks = (uint64_t)(a->q->ne[1] * a->q->ne[2]) / heads;
    uint32_t splits = count_splits(a, 2 * (uint64_t)device->cores, tasks, threads / 4);

    struct kernel kernel = {
        "attention", reducing_form(device), {threads, device->narrow_lanes, [WIDE] = a->wide, [HEADS] = heads}};
    add_parts(lowering, a, add_attention(lowering, a, kernel, tasks * splits), splits, heads);
    snprintf(lowering->detail, sizeof lowering->detail, "heads=%u splits=%u", heads, splits);
}

/* The shader's three shared arrays, in 16-byte pieces. */
static bool suits_matrices(const struct vulkan_device *device, const struct attention *a)
{
    if (!device_can(device, CAN_MATRICES) || a->q->ne[1] < MATRIX_MIN_QUERIES || !a->wide || !is_wide(a->q, 8))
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
    enum { IN_STEP = 7 };
    const struct vulkan_device *device = lowering->device;
    struct kernel kernel = matrix_kernel(device, "attention_matrix", MATRIX_TEAMS);
    kernel.constants[IN_STEP] = device->base.software;
    add_attention(lowering, a, kernel,
                  div_up((uint64_t)a->q->ne[1], (uint64_t)MATRIX_TEAMS * device->matrix.m) * (uint64_t)a->q->ne[2]);
}

static bool suits_attention_fragments(const struct vulkan_device *device, const struct attention *a)
{
    return device_can(device, CAN_FRAGMENTS) && a->wide && is_wide(a->q, 8) && !a->mask &&
           (a->k->ne[0] | a->v->ne[0]) % 32 == 0 && MAX(a->k->ne[0], a->v->ne[0]) <= 128;
}

/* Measured on an H200. A plan serves every KV length, so the cache's capacity stands for it. */
static void lower_fragments(struct lowering *lowering, const struct attention *a)
{
    enum { LANE_ROWS = 7, KV_HEADS, CHUNKS, SPLITS };
    const struct vulkan_device *device = lowering->device;
    uint64_t all_rows = (uint64_t)a->q->ne[1] * a->group_heads;
    uint64_t capacity = (uint64_t)a->k->ne[1];
    uint32_t teams = device->base.software ? 2 : 8;
    /* Eight rows to a workgroup start soonest, but each eight read the cache again. Four rows to a lane halve the
     * reads of shared memory, but need a split to fill the cores. */
    bool few = all_rows <= 16 || (all_rows <= 16 * (uint64_t)teams && capacity <= LONG_CACHE / 2);
    uint32_t lane_rows = few ? 1 : all_rows >= 128 * (uint64_t)teams && capacity > LONG_CACHE ? 4 : 2;
    uint32_t chunks = few ? 1 : (device->base.software ? 4 : 8) / lane_rows;
    uint32_t rows = few ? 8 : 8 * lane_rows * teams;
    uint64_t tasks = div_up(all_rows, rows) * (uint64_t)a->k->ne[2];
    uint32_t splits = count_splits(a, device->cores, tasks, 16 * (few ? teams : chunks));

    struct kernel kernel = fragment_kernel(device, "attention_fragments", teams);
    kernel.constants[LANE_ROWS] = lane_rows;
    kernel.constants[KV_HEADS] = (uint32_t)a->k->ne[2];
    kernel.constants[CHUNKS] = chunks;
    kernel.constants[SPLITS] = splits;
    add_parts(lowering, a, add_attention(lowering, a, kernel, tasks * splits), splits, rows);
    snprintf(lowering->detail, sizeof lowering->detail, "rows=%u splits=%u", rows, splits);
}

void lower_attention(struct lowering *lowering)
{
    const infer_tensor *node = lowering->step->members[0];
    struct attention a = {node, node->src[0], node->src[1], node->src[2], node->src[3], 0, false};
    a.group_heads = (uint32_t)(a.q->ne[2] / a.k->ne[2]);
    a.wide = is_wide(a.k, 8) && is_wide(a.v, 8);
    if (suits_attention_fragments(lowering->device, &a))
        lower_fragments(lowering, &a);
    else if (suits_matrices(lowering->device, &a))
        lower_matrices(lowering, &a);
    else
        lower_split(lowering, &a);
}
