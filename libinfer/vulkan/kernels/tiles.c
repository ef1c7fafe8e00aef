/* Matmuls of many columns: on fragments, on cooperative matrices, or in F32. */
#include "vulkan/kernels/product.h"

#include <stdio.h>

enum { TILE_ROWS = 9, TILE_COLUMNS };

enum { PLAIN_TILE = 64, HELPER_THREADS = 256, MAX_PARTS = 8, PART_MIN_UNITS = 8 };

/* The tiles across the result. */
struct columns {
    uint32_t width;
    uint64_t tiles; /* by expert, the most that there can be */
    uint64_t table; /* by expert, where group_experts lists them */
};

static uint64_t count_tiles(const struct product *p, uint32_t width)
{
    if (p->ids)
        return MIN(p->columns / width + (uint64_t)p->w->ne[2] + 1, p->columns);
    return div_up((uint64_t)p->node->ne[1], width) * (uint64_t)(p->node->ne[2] * p->node->ne[3]);
}

static struct columns cut_columns(struct lowering *lowering, const struct product *p, uint32_t width)
{
    uint64_t most = count_tiles(p, width);
    if (!p->ids)
        return (struct columns){width, most, 0};
    uint32_t threads = team_threads(lowering->device, 1024, 1024);
    struct dispatch *dispatch =
        add_dispatch(lowering, (struct kernel){"group_experts", FORM_PLAIN, {threads, 0, width}}, 1);
    struct group_experts_args *args = &dispatch->args.group_experts;
    args->ids = address_of(lowering, p->ids);
    args->tiles = add_scratch(lowering, (1 + p->columns + 3 * most) * sizeof(uint32_t));
    args->slots = (uint32_t)p->ids->ne[0];
    args->tokens = size_from(dispatch, 0, p->ids, 1);
    args->ids_nb = stride_of(p->ids, 1);
    args->experts = (uint32_t)p->w->ne[2];
    return (struct columns){width, most, args->tiles};
}

/* What a tile can expect to fill. */
static uint64_t usual_columns(const struct product *p)
{
    return p->ids ? div_up(p->columns, (uint64_t)p->w->ne[2]) : (uint64_t)p->node->ne[1];
}

static struct dispatch *add_tiles(struct lowering *lowering, const struct product *p, struct kernel kernel,
                                  uint32_t rows, struct columns columns, uint32_t parts)
{
    kernel.constants[TILE_ROWS] = rows;
    kernel.constants[TILE_COLUMNS] = columns.width;
    uint64_t down = div_up((uint64_t)p->node->ne[0] * p->matrices, rows);
    lowering->main_dispatch = lowering->dispatch_count;
    struct dispatch *dispatch = add_product(lowering, p, kernel, down * columns.tiles * parts);
    dispatch->args.matmul.extra = columns.table;
    dispatch->args.matmul.share = parts;
    snprintf(lowering->detail, sizeof lowering->detail, parts > 1 ? "%ux%u split=%u" : "%ux%u", rows, columns.width,
             parts);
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

/* A team's part counts matrices. */
struct tiling {
    uint32_t rows;
    uint32_t columns;
    uint32_t team_rows;
    uint32_t team_columns;
    uint32_t step_units;
    uint32_t parts;
};

/* Tiles are no wider than the columns that they can expect to fill, and narrower where even a split k gives too few. */
static struct tiling pick_tiling(const struct vulkan_device *device, const struct product *p)
{
    /* The last is for narrow subgroups, which have fewer registers in all: it has one row for each thread to load. */
    static const struct tiling tilings[] = {
        {8, 2, 2, 2, 2, 1}, {8, 4, 2, 4, 2, 1}, {8, 8, 4, 4, 2, 1}, {16, 4, 2, 2, 1, 1}};
    struct matrix_shape shape = device->matrix;
    uint64_t columns = usual_columns(p);
    uint64_t down = div_up((uint64_t)p->node->ne[0], (uint64_t)tilings[0].rows * shape.n);
    size_t choice = 0;
    while (choice < 2 && columns > (uint64_t)tilings[choice].columns * shape.m &&
           down * div_up(p->columns, (uint64_t)tilings[choice + 1].columns * shape.m) * 2 * MAX_PARTS >= device->cores)
        choice++;
    bool narrow = device->narrow_lanes < device->lanes;
    struct tiling t = tilings[narrow && (choice > 0 || p->w->type == INFER_TYPE_F32) ? 3 : choice];
    t.rows *= shape.n;
    t.columns *= shape.m;
    uint32_t shared_bytes = 16 * (t.rows + t.columns) * (4 * t.step_units + 1);
    bool few_registers = narrow || (choice == 2 && p->w->type == INFER_TYPE_F32);
    if (few_registers || p->units % t.step_units || p->w->length[0] != INFER_LENGTH_FIXED ||
        shared_bytes > device->properties.limits.maxComputeSharedMemorySize)
        t.step_units = 1;

    /* With too few tiles to give each core two, k is split. A GLU needs whole sums. */
    uint64_t tiles = div_up((uint64_t)p->node->ne[0], t.rows) * div_up(columns, t.columns) *
                     (uint64_t)(p->node->ne[2] * p->node->ne[3]);
    uint64_t parts = MIN(2 * (uint64_t)device->cores / tiles, p->units / PART_MIN_UNITS);
    if (!p->ids && p->matrices == 1)
        t.parts = (uint32_t)MAX(MIN(parts, MAX_PARTS), 1);
    return t;
}

static void lower_matrices(struct lowering *lowering, const struct product *p)
{
    enum { TEAM_ROWS = 11, TEAM_COLUMNS, STEP_UNITS };
    const struct vulkan_device *device = lowering->device;
    struct tiling t = pick_tiling(device, p);
    uint64_t halves = add_rounding(lowering, p);
    struct kernel kernel =
        matrix_kernel(device, "matmul_matrix",
                      t.rows / (t.team_rows * device->matrix.n) * (t.columns / (t.team_columns * device->matrix.m)));
    kernel.constants[WIDE] = weights_are_wide(p);
    kernel.constants[TEAM_ROWS] = t.team_rows;
    kernel.constants[TEAM_COLUMNS] = t.team_columns;
    kernel.constants[STEP_UNITS] = t.step_units;
    struct dispatch *tiles = add_tiles(lowering, p, kernel, t.rows, cut_columns(lowering, p, t.columns), t.parts);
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

bool suits_fragments(const struct vulkan_device *device, const infer_tensor *w)
{
    return device_can(device, CAN_FRAGMENTS) && type_info(w->type)->block > 1 && w->ne[1] % 4 == 0 &&
           w->length[0] == INFER_LENGTH_FIXED && w->length[1] == INFER_LENGTH_FIXED;
}

/* Returns where x will be, in `steps` steps of four units. */
static uint64_t add_packing(struct lowering *lowering, const struct product *p, struct columns columns, uint32_t steps)
{
    enum { STEPS = 11 };
    struct kernel kernel = fragment_kernel(lowering->device, "pack_fragments", 4);
    kernel.constants[WIDE] = is_wide(p->x, 32);
    kernel.constants[TILE_COLUMNS] = columns.width;
    kernel.constants[STEPS] = columns.tiles > 1 ? 4 : 1;
    struct dispatch *pack =
        add_product(lowering, p, kernel, columns.tiles * columns.width / 8 * div_up(steps, kernel.constants[STEPS]));
    pack->kernel.constants[EPILOGUE] = EPILOGUE_NONE;
    pack->args.matmul.m = steps;
    pack->args.matmul.extra = columns.table;
    pack->args.matmul.dst = add_scratch(lowering, columns.tiles * columns.width * steps * 256);
    return pack->args.matmul.dst;
}

struct fragment_tiling {
    uint32_t columns;
    uint32_t team_rows;
    uint32_t deep;  /* teams that share the steps of k */
    uint32_t steps; /* with those that only pad */
};

static struct fragment_tiling pick_fragment_tiling(const struct vulkan_device *device, const struct product *p)
{
    /* Measured on an H200. Narrow tiles take fewer registers, so a core holds more of their teams. */
    static const struct {
        uint32_t columns, team_rows, core_teams, most_deep;
    } tilings[] = {{8, 16, 32, 16}, {16, 32, 16, 16}, {32, 32, 8, 8}, {64, 32, 8, 8}};
    uint64_t wanted = usual_columns(p) * (p->ids ? 2 : 1); /* some experts get far more than their share */
    size_t t = 0;
    while (t + 1 < COUNT_OF(tilings) && tilings[t].columns < wanted)
        t++;

    /* With too few teams to fill the cores, several share the steps of k. Several tiles share x better with fewer. */
    uint64_t across = count_tiles(p, tilings[t].columns);
    uint64_t teams = div_up((uint64_t)p->node->ne[0] * p->matrices, tilings[t].team_rows) * across;
    uint32_t most_deep = device->base.software ? 2 : across > 1 ? 4 : tilings[t].most_deep;
    uint32_t deep = 1;
    while (deep < most_deep && teams * 2 * deep <= (uint64_t)tilings[t].core_teams * device->cores &&
           p->units / 8 >= deep)
        deep *= 2;
    return (struct fragment_tiling){tilings[t].columns, tilings[t].team_rows, deep,
                                    (uint32_t)round_up(div_up(p->units, 4), deep)};
}

/* Only the packing dispatch pads k with zeros. Whole tiles of halves must fit where the floats would be. */
uint32_t fragments_input_layout(const struct vulkan_device *device, const struct product *p)
{
    struct fragment_tiling t = pick_fragment_tiling(device, p);
    const infer_tensor *x = p->x;
    bool fits = x->ne[0] == 128 * (int64_t)t.steps && x->ne[2] * x->ne[3] == 1 &&
                round_up(x->ne[1], t.columns) <= 2 * (uint64_t)x->ne[1];
    return fits ? t.columns + LAYOUT_TYPE_UNIT * p->w->type : 0;
}

static void lower_fragments(struct lowering *lowering, const struct product *p)
{
    enum { DEEP = 11, X_LAYOUT };
    const struct step *step = lowering->step;
    struct fragment_tiling t = pick_fragment_tiling(lowering->device, p);
    struct columns columns = cut_columns(lowering, p, t.columns);
    uint32_t down = t.deep == 1 ? 4 : t.deep <= 4 ? 2 : 1;
    uint64_t x = step->input_layout ? address_of(lowering, p->x) : add_packing(lowering, p, columns, t.steps);
    struct kernel kernel = fragment_kernel(lowering->device, "matmul_fragments", down * t.deep);
    kernel.constants[WIDE] = true;
    kernel.constants[DEEP] = t.deep;
    kernel.constants[X_LAYOUT] = step->input_layout ? step->input_layout : t.columns + LAYOUT_TYPE_UNIT * p->w->type;
    kernel.constants[CONSTANT_RESULT_LAYOUT] = step->result_layout;
    add_tiles(lowering, p, kernel, down * t.team_rows, columns, 1)->args.matmul.x = x;
}

bool tiles_are_fragments(const struct vulkan_device *device, const struct product *p)
{
    /* Padding to whole units and tiles can outgrow the 32-bit indices. */
    uint64_t padded_columns = p->ids ? p->columns + 64 * ((uint64_t)p->w->ne[2] + 1) : 8 * p->columns;
    return suits_fragments(device, p->w) && 4 * (p->units + 64) * padded_columns <= UINT32_MAX;
}

void lower_tiles(struct lowering *lowering, const struct product *p)
{
    if (tiles_are_fragments(lowering->device, p)) {
        lower_fragments(lowering, p);
    } else if (device_can(lowering->device, CAN_MATRICES) && 32 * p->units * row_count(p->x) <= UINT32_MAX) {
        lower_matrices(lowering, p);
    } else {
        struct kernel kernel = {"matmul", FORM_PLAIN, {PLAIN_TILE, [WIDE] = weights_are_wide(p) && is_wide(p->x, 32)}};
        add_tiles(lowering, p, kernel, PLAIN_TILE, cut_columns(lowering, p, PLAIN_TILE), 1);
    }
}
