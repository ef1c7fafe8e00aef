/* MUL_MAT and MUL_MAT_ID. An item of work is a panel of weight rows, against every column that uses them. */
#include "base/util.h"
#include "cpu/kernels.h"

#include <string.h>

enum {
    PANEL_ROWS = 16,
    PANEL_DEPTH = 512, /* whole blocks of every type; a decoded panel stays close to the core */
    MAX_COLUMNS = 64 * TILE_COLUMNS,
};

struct panel {
    const char *weights;
    int64_t first_row;
    int64_t rows;
    int64_t columns;
    const float *x[MAX_COLUMNS];
    float *out[MAX_COLUMNS]; /* at first_row */
};

static void multiply_one_column(const struct task *task, const struct panel *panel)
{
    const struct array *weights = &task->src[0];
    const struct row_ops *ops = &task->vector->rows[weights->type];
    for (int64_t r = 0; r < panel->rows; r++)
        panel->out[0][r] = ops->dot(panel->weights + r * weights->nb[1], panel->x[0], weights->ne[0]);
}

/* A tile that hangs over the last column repeats it, and its extra sums are dropped. */
static void multiply_tiles(const struct task *task, const struct panel *panel, const float *decoded, int64_t start,
                           int64_t depth)
{
    for (int64_t column = 0; column < panel->columns; column += TILE_COLUMNS) {
        int64_t width = MIN(panel->columns - column, TILE_COLUMNS);
        const float *x[TILE_COLUMNS];
        for (int64_t c = 0; c < TILE_COLUMNS; c++)
            x[c] = panel->x[column + MIN(c, width - 1)] + start;
        for (int64_t row = 0; row < panel->rows; row += TILE_ROWS) {
            float sums[TILE_COLUMNS][TILE_ROWS];
            task->vector->tile(decoded + row * depth, depth, x, depth, sums);
            for (int64_t c = 0; c < width; c++) {
                float *out = panel->out[column + c] + row;
                for (int64_t r = 0; r < MIN(panel->rows - row, TILE_ROWS); r++)
                    out[r] = start ? out[r] + sums[c][r] : sums[c][r];
            }
        }
    }
}

static void multiply_many_columns(const struct task *task, const struct panel *panel)
{
    _Alignas(64) float decoded[PANEL_ROWS * PANEL_DEPTH];
    const struct array *weights = &task->src[0];
    int64_t spare_rows = (int64_t)round_up(panel->rows, TILE_ROWS) - panel->rows;
    for (int64_t start = 0; start < weights->ne[0]; start += PANEL_DEPTH) {
        int64_t depth = MIN(weights->ne[0] - start, PANEL_DEPTH);
        const char *part = panel->weights + infer_type_bytes(weights->type, start);
        for (int64_t r = 0; r < panel->rows; r++)
            task->vector->rows[weights->type].decode(part + r * weights->nb[1], decoded + r * depth, depth);
        memset(decoded + panel->rows * depth, 0, (size_t)(spare_rows * depth) * sizeof *decoded);
        multiply_tiles(task, panel, decoded, start, depth);
    }
}

static int64_t panels_per_matrix(const struct task *task)
{
    return (int64_t)div_up(task->src[0].ne[1], PANEL_ROWS);
}

static void panel_begin(const struct task *task, struct panel *panel, int64_t index, int64_t i2, int64_t i3)
{
    panel->first_row = index * PANEL_ROWS;
    panel->rows = MIN(task->src[0].ne[1] - panel->first_row, PANEL_ROWS);
    panel->weights = row_at(&task->src[0], panel->first_row, i2, i3);
    panel->columns = 0;
}

static void panel_flush(const struct task *task, struct panel *panel)
{
    if (panel->columns == 1)
        multiply_one_column(task, panel);
    else if (panel->columns > 1)
        multiply_many_columns(task, panel);
    panel->columns = 0;
}

static void panel_add_column(const struct task *task, struct panel *panel, const float *x, float *out)
{
    panel->x[panel->columns] = x;
    panel->out[panel->columns] = out + panel->first_row;
    if (++panel->columns == MAX_COLUMNS)
        panel_flush(task, panel);
}

static void mul_mat_panels(const void *context, int64_t begin, int64_t end)
{
    const struct task *task = context;
    const struct array *weights = &task->src[0];
    const struct array *x = &task->src[1];
    int64_t panels = panels_per_matrix(task);
    int64_t share_2 = x->ne[2] / weights->ne[2];
    int64_t share_3 = x->ne[3] / weights->ne[3];
    struct panel panel;
    for (int64_t item = begin; item < end; item++) {
        int64_t w2 = item / panels % weights->ne[2];
        int64_t w3 = item / panels / weights->ne[2];
        panel_begin(task, &panel, item % panels, w2, w3);
        for (int64_t i3 = w3 * share_3; i3 < (w3 + 1) * share_3; i3++)
            for (int64_t i2 = w2 * share_2; i2 < (w2 + 1) * share_2; i2++)
                for (int64_t i1 = 0; i1 < x->ne[1]; i1++)
                    panel_add_column(task, &panel, row_at(x, i1, i2, i3), row_at(&task->out, i1, i2, i3));
        panel_flush(task, &panel);
    }
}

static int64_t panel_cost(const struct task *task, int64_t matrices)
{
    return PANEL_ROWS * task->src[0].ne[0] * (int64_t)div_up(array_rows(&task->out), matrices * TILE_ROWS);
}

void cpu_mul_mat(const struct task *task)
{
    int64_t matrices = task->src[0].ne[2] * task->src[0].ne[3];
    task_split(task, panels_per_matrix(task) * matrices, panel_cost(task, matrices), mul_mat_panels, task);
}

/* The (slot, token) pairs of each expert, as linked lists in the step's scratch memory. */
enum { END_OF_LIST = -1 };

struct routing {
    const struct task *task;
    int32_t *first; /* by expert */
    int32_t *used;  /* the experts whose lists are not empty */
    int32_t *next;  /* by pair */
    int64_t used_count;
};

size_t cpu_mul_mat_id_scratch(const infer_tensor *node)
{
    return (size_t)(2 * node->src[0]->ne[2] + tensor_elements(node->src[2])) * sizeof(int32_t);
}

static struct routing route(const struct task *task)
{
    const struct array *ids = &task->src[2];
    int64_t experts = task->src[0].ne[2];
    int32_t *scratch = task->scratch;
    struct routing routing = {task, scratch, scratch + experts, scratch + 2 * experts, 0};
    for (int64_t expert = 0; expert < experts; expert++)
        routing.first[expert] = END_OF_LIST;
    for (int64_t pair = ids->ne[0] * ids->ne[1] - 1; pair >= 0; pair--) {
        struct place at = place_of(&task->out, pair);
        int32_t expert = index_at(ids, at.i1, at.i2);
        if (expert < 0 || expert >= experts) {
            memset(row_of(&task->out, at), 0, (size_t)task->out.ne[0] * sizeof(float));
            continue;
        }
        if (routing.first[expert] == END_OF_LIST)
            routing.used[routing.used_count++] = expert;
        routing.next[pair] = routing.first[expert];
        routing.first[expert] = (int32_t)pair;
    }
    return routing;
}

static void mul_mat_id_panels(const void *context, int64_t begin, int64_t end)
{
    const struct routing *routing = context;
    const struct task *task = routing->task;
    int64_t panels = panels_per_matrix(task);
    struct panel panel;
    for (int64_t item = begin; item < end; item++) {
        int32_t expert = routing->used[item / panels];
        panel_begin(task, &panel, item % panels, expert, 0);
        for (int32_t pair = routing->first[expert]; pair != END_OF_LIST; pair = routing->next[pair]) {
            struct place at = place_of(&task->out, pair);
            panel_add_column(task, &panel, repeated_row_of(&task->src[1], at), row_of(&task->out, at));
        }
        panel_flush(task, &panel);
    }
}

void cpu_mul_mat_id(const struct task *task)
{
    struct routing routing = route(task);
    if (routing.used_count)
        task_split(task, panels_per_matrix(task) * routing.used_count, panel_cost(task, routing.used_count),
                   mul_mat_id_panels, &routing);
}
