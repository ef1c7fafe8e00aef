/* MUL_MAT and MUL_MAT_ID with what is fused after them: a mat-vec for few columns, tiles for many. */
#include "vulkan/kernels/lowering.h"

#include <stdio.h>

enum { TYPE = 2, WIDE, BY_EXPERT, EPILOGUE, ACTIVATION, REPEAT_2, REPEAT_3 };
enum { ONE_COLUMN = 9 };
enum { TILE_ROWS = 9, TILE_COLUMNS, TEAM_ROWS, TEAM_COLUMNS, STEP_UNITS };

enum { PLAIN_TILE = 64, HELPER_THREADS = 256, MAX_PARTS = 8, PART_MIN_UNITS = 16 };

struct product {
    const infer_tensor *node;
    const infer_tensor *w;
    const infer_tensor *x;
    const infer_tensor *ids;   /* or NULL */
    const infer_tensor *other; /* the epilogue's operand, or the up matrix */
    uint32_t epilogue;
    uint32_t matrices;
    uint64_t units;
    uint64_t columns; /* of the whole result */
};

static struct product product_of(const struct step *step)
{
    const infer_tensor *norm = find_member(step, OP_RMS_NORM);
    const infer_tensor *node = step->members[norm ? 2 : 0];
    const infer_tensor *last = result_of(step);
    struct product p = {node, node->src[0], norm ? norm->src[0] : node->src[1], node->src[2], .matrices = 1};
    p.units = div_up((uint64_t)p.w->ne[0], 32);
    p.columns = row_count(node);
    if (last->op == OP_GLU) {
        p.epilogue = EPILOGUE_GLU;
        p.other = last->src[1]->src[0];
        p.matrices = 2;
    } else if (last != node) {
        p.epilogue = last->op == OP_ADD ? EPILOGUE_ADD : EPILOGUE_SCALE;
        p.other = other_operand(last, node);
    }
    return p;
}

enum fusion_reason accepts_matmul(const struct step *step)
{
    struct product p = product_of(step);
    if (p.epilogue != EPILOGUE_ADD && p.epilogue != EPILOGUE_SCALE)
        return norm_weight(step) ? accepts_folded_norm(step) : REASON_NONE;
    bool repeats = p.epilogue == EPILOGUE_ADD ? repeats_by_stride(p.node, p.other) : true;
    for (int dim = 1; dim < 3; dim++)
        repeats = repeats && (p.other->ne[dim] == 1 || p.other->ne[dim] == p.node->ne[dim]);
    if (!repeats || p.other->ne[3] > 1)
        return REASON_SHAPE;
    return tensor_has_dense_rows(p.other) ? REASON_NONE : REASON_LAYOUT;
}

static bool weights_are_wide(const struct product *p)
{
    return is_wide(p->w, 32) && (p->matrices == 1 || is_wide(p->other, 32));
}

static struct dispatch *add_product(struct lowering *lowering, const struct product *p, struct kernel kernel,
                                    uint64_t groups)
{
    const infer_tensor *last = result_of(lowering->step);
    kernel.constants[TYPE] = p->w->type;
    kernel.constants[BY_EXPERT] = p->ids != NULL;
    kernel.constants[EPILOGUE] = p->epilogue;
    kernel.constants[ACTIVATION] = p->epilogue == EPILOGUE_GLU ? last->params.activation : 0;
    /* Where one matrix serves all, its stride is 0 and any divisor will do. */
    kernel.constants[REPEAT_2] = p->ids || p->w->ne[2] == 1 ? 1 : (uint32_t)(p->x->ne[2] / p->w->ne[2]);
    kernel.constants[REPEAT_3] = p->w->ne[3] == 1 ? 1 : (uint32_t)(p->x->ne[3] / p->w->ne[3]);

    struct dispatch *dispatch = add_dispatch(lowering, kernel, groups);
    struct matmul_args *args = &dispatch->args.matmul;
    args->w = weights_of(lowering, p->w);
    if (p->epilogue == EPILOGUE_GLU)
        args->other = weights_of(lowering, p->other);
    else if (p->other)
        args->other = (struct weights){address_of(lowering, p->other), stride_of(p->other, 1), stride_of(p->other, 2)};
    args->x = address_of(lowering, p->x);
    args->dst = address_of(lowering, last);
    args->m = size_from(dispatch, 0, p->node, 0);
    args->n = size_from(dispatch, 1, p->node, 1);
    args->ne2 = size_from(dispatch, 2, p->node, 2);
    args->ne3 = size_from(dispatch, 3, p->node, 3);
    args->k = size_from(dispatch, 4, p->w, 0);
    for (int i = 0; i < 3; i++) {
        args->w_nb[i] = stride_of(p->w, 1 + i);
        args->x_nb[i] = stride_of(p->x, 1 + i);
    }
    if (p->ids) {
        args->extra = address_of(lowering, p->ids);
        args->ids_nb = stride_of(p->ids, 1);
        args->experts = (uint32_t)p->w->ne[2];
    }
    args->share = 1;
    return dispatch;
}

static void lower_matvec(struct lowering *lowering, const struct product *p)
{
    uint64_t m = (uint64_t)p->node->ne[0];
    uint32_t slots;
    struct kernel kernel = matvec_kernel(lowering, "matvec", p->w->ne[0], m * p->matrices * p->columns, &slots);
    uint32_t rows = slots / p->matrices;
    const infer_tensor *weight = norm_weight(lowering->step);
    kernel.constants[WIDE] = weights_are_wide(p) && is_wide(p->x, 32) && (!weight || is_wide(weight, 32));
    kernel.constants[ONE_COLUMN] = p->columns == 1;
    struct matmul_args *args = &add_product(lowering, p, kernel, div_up(m, rows) * p->columns)->args.matmul;
    args->share = rows;
    if (weight)
        args->extra = address_of(lowering, weight);
    snprintf(lowering->detail, sizeof lowering->detail, "%ux%u", rows, kernel.constants[CONSTANT_THREADS]);
}

/* Returns the most tiles that the experts' columns can need. */
static uint64_t add_grouping(struct lowering *lowering, const struct product *p, uint32_t tile_columns, uint64_t *tiles)
{
    uint64_t experts = (uint64_t)p->w->ne[2];
    uint64_t most = MIN(p->columns / tile_columns + experts + 1, p->columns);
    *tiles = add_scratch(lowering, (1 + p->columns + 3 * most) * sizeof(uint32_t));
    uint32_t threads = team_threads(lowering->device, 1024, 1024);
    struct dispatch *dispatch = add_dispatch(lowering, (struct kernel){"group_experts", FORM_PLAIN, {threads}}, 1);
    struct group_experts_args *args = &dispatch->args.group_experts;
    args->ids = address_of(lowering, p->ids);
    args->tiles = *tiles;
    args->slots = (uint32_t)p->ids->ne[0];
    args->tokens = size_from(dispatch, 0, p->ids, 1);
    args->ids_nb = stride_of(p->ids, 1);
    args->experts = (uint32_t)experts;
    args->tile_columns = tile_columns;
    return most;
}

static struct dispatch *add_tiles(struct lowering *lowering, const struct product *p, struct kernel kernel,
                                  uint32_t parts)
{
    uint32_t columns = kernel.constants[TILE_COLUMNS];
    uint64_t tiles = 0;
    uint64_t across = p->ids ? add_grouping(lowering, p, columns, &tiles)
                             : div_up((uint64_t)p->node->ne[1], columns) * (uint64_t)(p->node->ne[2] * p->node->ne[3]);
    uint64_t down = div_up((uint64_t)p->node->ne[0] * p->matrices, kernel.constants[TILE_ROWS]);
    lowering->main_dispatch = lowering->dispatch_count;
    struct dispatch *dispatch = add_product(lowering, p, kernel, down * across * parts);
    dispatch->args.matmul.extra = tiles;
    dispatch->args.matmul.share = parts;
    snprintf(lowering->detail, sizeof lowering->detail, parts > 1 ? "%ux%u split=%u" : "%ux%u",
             kernel.constants[TILE_ROWS], columns, parts);
    return dispatch;
}

static uint64_t add_rounding(struct lowering *lowering, const struct product *p)
{
    uint64_t octets = 4 * p->units * row_count(p->x);
    struct kernel kernel = {
        "to_half", FORM_PLAIN, {HELPER_THREADS, 0, is_wide(p->x, 32), type_info(p->w->type)->block > 1}};
    struct dispatch *dispatch = add_dispatch(lowering, kernel, div_up(octets, HELPER_THREADS));
    struct to_half_args *args = &dispatch->args.to_half;
    args->dst = add_scratch(lowering, 16 * octets);
    args->x = rows_of(lowering, p->x);
    sizes_from(dispatch, args->ne, 4, p->x);
    return args->dst;
}

/* Sizes count matrices. */
struct tiling {
    uint32_t rows;
    uint32_t columns;
    uint32_t team_rows;
    uint32_t team_columns;
    uint32_t step_units;
    uint32_t parts;
};

/* Tiles are no wider than the columns that they can expect to fill. */
static struct tiling pick_tiling(const struct vulkan_device *device, const struct product *p)
{
    static const struct tiling tilings[] = {{8, 2, 2, 2, 2, 1}, {8, 4, 2, 4, 2, 1}, {8, 8, 4, 4, 2, 1}};
    uint64_t side = device->matrix_side;
    uint64_t columns = p->ids ? div_up(p->columns, (uint64_t)p->w->ne[2]) : (uint64_t)p->node->ne[1];
    size_t choice = 0;
    while (choice + 1 < COUNT_OF(tilings) && columns > tilings[choice].columns * side)
        choice++;
    struct tiling t = tilings[choice];
    uint64_t shared_bytes = 16 * side * (t.rows + t.columns) * (4 * t.step_units + 1);
    if (p->units % t.step_units || p->w->length[0] != INFER_LENGTH_FIXED ||
        shared_bytes > device->properties.limits.maxComputeSharedMemorySize)
        t.step_units = 1;

    /* With too few tiles to give each core two, k is split. A GLU needs whole sums. */
    uint64_t tiles = div_up((uint64_t)p->node->ne[0], t.rows * side) * div_up(columns, t.columns * side) *
                     (uint64_t)(p->node->ne[2] * p->node->ne[3]);
    uint64_t parts = MIN(2 * (uint64_t)device->cores / tiles, p->units / PART_MIN_UNITS);
    if (!p->ids && p->matrices == 1)
        t.parts = (uint32_t)MAX(MIN(parts, MAX_PARTS), 1);
    return t;
}

static void lower_matrices(struct lowering *lowering, const struct product *p)
{
    const struct vulkan_device *device = lowering->device;
    struct tiling t = pick_tiling(device, p);
    uint64_t halves = add_rounding(lowering, p);
    struct kernel kernel = {
        "matmul_matrix",
        FORM_MATRIX,
        {device->lanes * (t.rows / t.team_rows) * (t.columns / t.team_columns), [WIDE] = weights_are_wide(p),
         [TILE_ROWS] = t.rows * device->matrix_side, [TILE_COLUMNS] = t.columns * device->matrix_side,
         [TEAM_ROWS] = t.team_rows, [TEAM_COLUMNS] = t.team_columns, [STEP_UNITS] = t.step_units}};
    struct dispatch *tiles = add_tiles(lowering, p, kernel, t.parts);
    tiles->args.matmul.x = halves;
    uint64_t stride = 32 * p->units;
    for (int i = 0; i < 3; i++) {
        tiles->args.matmul.x_nb[i] = p->x->ne[1 + i] == 1 ? 0 : (uint32_t)stride;
        stride *= (uint64_t)p->x->ne[1 + i];
    }
    if (t.parts == 1)
        return;

    tiles->kernel.constants[EPILOGUE] = EPILOGUE_NONE;
    tiles->args.matmul.dst = add_scratch(lowering, t.parts * tensor_span(p->node));
    struct dispatch *sum = add_product(lowering, p, (struct kernel){"sum_parts", FORM_PLAIN, {HELPER_THREADS}},
                                       div_up(div_up((uint64_t)p->node->ne[0], 4) * p->columns, HELPER_THREADS));
    sum->kernel.constants[TYPE] = 0; /* one pipeline for all */
    sum->args.matmul.x = tiles->args.matmul.dst;
    sum->args.matmul.share = t.parts;
}

void lower_matmul(struct lowering *lowering)
{
    struct product p = product_of(lowering->step);
    int64_t tokens = p.node->ne[p.ids ? 2 : 1];
    /* Padding short rows to whole units can outgrow the 32-bit indices. */
    bool halves_fit = 32 * p.units * row_count(p.x) <= UINT32_MAX;
    if (tokens <= MATVEC_MAX_COLUMNS || (p.ids && p.w->ne[2] > MAX_EXPERTS))
        lower_matvec(lowering, &p);
    else if (device_can(lowering->device, CAN_MATRICES) && halves_fit)
        lower_matrices(lowering, &p);
    else
        add_tiles(lowering, &p,
                  (struct kernel){"matmul",
                                  FORM_PLAIN,
                                  {PLAIN_TILE, [WIDE] = weights_are_wide(&p) && is_wide(p.x, 32),
                                   [TILE_ROWS] = PLAIN_TILE, [TILE_COLUMNS] = PLAIN_TILE}},
                  1);
}
