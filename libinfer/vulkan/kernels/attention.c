/* Flash attention: on cooperative matrices for many queries, and split over the positions for few. */
#include "vulkan/kernels/lowering.h"

#include <stdio.h>

enum { WIDE = 7, HEADS };

enum { THREADS = 256, MAX_SPLITS = 64, MATRIX_TEAMS = 4, MATRIX_MIN_QUERIES = 9 };

struct attention {
    const infer_tensor *node;
    const infer_tensor *q;
    const infer_tensor *k;
    const infer_tensor *v;
    const infer_tensor *mask;
    uint32_t group_heads;
    bool wide;
};

static struct dispatch *add_attention(struct lowering *lowering, const struct attention *a, const char *shader,
                                      enum form form, uint32_t threads, uint64_t groups)
{
    struct kernel kernel = {shader,
                            form,
                            {threads, 0, (uint32_t)a->k->ne[0], (uint32_t)a->v->ne[0], a->group_heads, a->mask != NULL,
                             a->mask ? a->mask->type : 0}};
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

/* The shader's three shared arrays, in 16-byte pieces. */
static bool matrix_kernel_fits(const struct vulkan_device *device, const struct attention *a)
{
    uint64_t side = device->matrix_side;
    uint64_t queries = MATRIX_TEAMS * side;
    uint64_t octets = round_up((uint64_t)MAX(a->k->ne[0], a->v->ne[0]), side) / 8;
    uint64_t pieces = queries * ((octets + 1) + (queries / 8 + 1) + (queries / 16 + 1));
    return 16 * pieces <= device->properties.limits.maxComputeSharedMemorySize;
}

static void lower_split(struct lowering *lowering, const struct attention *a)
{
    const struct vulkan_device *device = lowering->device;
    /* Heads that share a workgroup share its loads, but a lone query finishes sooner spread wide. */
    uint32_t heads = MIN(a->group_heads, a->q->ne[1] == 1 ? 2 : 8);
    while (a->group_heads % heads)
        heads--;
    /* Reductions through shared memory leave no room there for more threads. */
    uint32_t threads = device_can(device, CAN_SUBGROUPS) ? THREADS : THREADS / 2;
    uint64_t tasks = (uint64_t)(a->q->ne[1] * a->q->ne[2]) / heads;
    uint64_t splits = MIN(MAX(2 * (uint64_t)device->cores / tasks, 1), MAX_SPLITS);
    splits = MIN(splits, div_up((uint64_t)a->k->ne[1], threads / 4));

    struct dispatch *dispatch = add_attention(lowering, a, "attention", reducing_form(device), threads, tasks * splits);
    dispatch->kernel.constants[WIDE] = a->wide;
    dispatch->kernel.constants[HEADS] = heads;
    dispatch->args.attention.splits = (uint32_t)splits;
    if (splits > 1) {
        size_t part_quads = 2 * div_up((uint64_t)a->v->ne[0], 8) + 1;
        dispatch->args.attention.parts = add_scratch(lowering, tasks * splits * heads * part_quads * 16);
        dispatch->args.attention.counters = lowering->counters;
        lowering->counter_count = tasks;
    }
    snprintf(lowering->detail, sizeof lowering->detail, "heads=%u splits=%u", heads, (uint32_t)splits);
}

void lower_attention(struct lowering *lowering)
{
    const struct vulkan_device *device = lowering->device;
    const infer_tensor *node = lowering->step->members[0];
    struct attention a = {node, node->src[0], node->src[1], node->src[2], node->src[3], 0, false};
    a.group_heads = (uint32_t)(a.q->ne[2] / a.k->ne[2]);
    a.wide = is_wide(a.k, 8) && is_wide(a.v, 8);
    if (device_can(device, CAN_MATRICES) && a.q->ne[1] >= MATRIX_MIN_QUERIES && a.wide && is_wide(a.q, 8) &&
        matrix_kernel_fits(device, &a))
        add_attention(lowering, &a, "attention_matrix", FORM_MATRIX, MATRIX_TEAMS * device->lanes,
                      div_up((uint64_t)a.q->ne[1], (uint64_t)MATRIX_TEAMS * device->matrix_side) *
                          (uint64_t)a.q->ne[2]);
    else
        lower_split(lowering, &a);
}
