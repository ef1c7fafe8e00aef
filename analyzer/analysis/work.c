#include "analyzer/analysis/work.h"

#include "analyzer/analysis/diff/labels.h"
#include "analyzer/analysis/plan_cache.h"
#include "analyzer/base/message.h"
#include "tracepoints/attribution/label.h"

/* Four classes to a doubling of the size, and two to one of the KV length. Their ends are those of kernels' tiles. */
enum { SIZE_BITS = 3, KV_BITS = 2, OUTPUT_BITS = 1, LEAST_KV = 64 };

struct planned_step {
    uint32_t step;
    uint16_t place;
    bool attends;
};

/* Which op each of a plan's steps is. */
struct plan_ops {
    size_t count;
    struct planned_step steps[];
};

guint work_class_hash(const void *class)
{
    const struct work_class *of = class;
    return (guint)hash_mix(hash_mix(hash_mix(hash_mix(1, of->phase), of->size), of->kv), of->outputs);
}

gboolean work_class_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct work_class)) == 0;
}

static void free_cell(void *cell)
{
    g_array_unref(((struct work_cell *)cell)->ops);
    g_free(cell);
}

struct work *work_create(void)
{
    struct work *work = g_new0(struct work, 1);
    work->cells = g_ptr_array_new_with_free_func(free_cell);
    work->cells_by_class = g_hash_table_new(work_class_hash, work_class_equal);
    work->places = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    work->plans = plan_cache_new(g_free);
    return work;
}

void work_free(struct work *work)
{
    if (!work)
        return;
    g_hash_table_unref(work->plans);
    g_hash_table_unref(work->places);
    g_hash_table_unref(work->cells_by_class);
    g_ptr_array_unref(work->cells);
    string_pool_clear(&work->strings);
    free(work->ops.items);
    g_free(work);
}

struct work_cell *work_cell(struct work *work, struct work_class class)
{
    struct work_cell *cell = g_hash_table_lookup(work->cells_by_class, &class);
    if (cell)
        return cell;
    cell = g_memdup2(&(struct work_cell){.class = class}, sizeof *cell);
    cell->ops = g_array_sized_new(false, true, sizeof(struct op_time), (guint)work->ops.count);
    g_array_set_size(cell->ops, (guint)work->ops.count);
    g_hash_table_add(work->cells_by_class, cell);
    g_ptr_array_add(work->cells, cell);
    return cell;
}

struct work_cell *work_twin(const struct work *work, const struct work_cell *cell)
{
    struct work_cell *twin = g_hash_table_lookup(work->cells_by_class, &cell->class);
    return twin && twin->sums[WORK_RUNS] && cell->sums[WORK_RUNS] && cell->class.size != MIXED_WORK ? twin : NULL;
}

uint64_t op_key(const struct step_label *label)
{
    return hash_mix_text(hash_mix_text(label_key(label, BY_OP), label->type), label->role);
}

uint32_t work_op(struct work *work, const struct step_label *label)
{
    struct step_label op = {label->name, label->members, label->type,   label->role, "",
                            "",          label->backend, label->kernel, -1,          label->node};
    uint64_t key = hash_mix_text(op_key(label), op.kernel);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(work->places, &key)); /* from 1 */
    if (number) {
        struct step_label *kept = &work->ops.items[number - 1];
        g_autofree char *shape = strcmp(kept->shape, label->shape) ? shape_intersect(kept->shape, label->shape) : NULL;
        kept->shape = shape ? string_pool_add(&work->strings, shape) : kept->shape;
        need_memory(kept->shape);
        return number - 1;
    }
    if (work->ops.count == WORK_OPS_MAX)
        return WORK_OPS_MAX - 1;
    op.shape = label->shape;
    if (work->ops.count == WORK_OPS_MAX - 1)
        op = label_named("(other ops)");
    need_memory(label_keep(&work->strings, &op) && LIST_APPEND(work->ops, op));
    g_hash_table_insert(work->places, g_memdup2(&key, sizeof key), GSIZE_TO_POINTER(work->ops.count));
    return (uint32_t)work->ops.count - 1;
}

/* Labels at two lengths leave a '*' in the shape for whatever follows the tokens. */
static const struct plan_ops *ops_of_plan(struct work *work, const struct plan_desc *desc)
{
    struct plan_ops *plan = g_hash_table_lookup(work->plans, &desc->id);
    if (plan)
        return plan;
    plan = plan_cache_add(work->plans, desc->id, g_malloc0(sizeof *plan + desc->steps.count * sizeof *plan->steps));
    for (uint32_t i = 0; i < desc->steps.count; i++) {
        struct planned_step step = {.step = i};
        if (!desc_step_is_timed(&desc->steps.items[i]))
            continue;
        for (uint32_t length = 2; length <= 3; length++) {
            struct label_storage storage;
            struct run_lengths lengths = {.of = {[AXIS_TOKENS] = length, [AXIS_OUTPUTS] = length}};
            struct step_label label = step_label(desc, &desc->steps.items[i], &lengths, &storage);
            step.place = (uint16_t)work_op(work, &label);
            step.attends = label_follows_kv(&label) || label_is_attention(&label);
        }
        plan->steps[plan->count++] = step;
    }
    return plan;
}

static struct work_class class_of(const struct run_figures *run, const struct plan_ops *plan)
{
    const uint32_t *lengths = run->lengths.of;
    uint64_t size = lengths[AXIS_TOKENS];
    for (const struct planned_step *at = plan->steps; !lengths[AXIS_TOKENS] && at < plan->steps + plan->count; at++)
        if (!at->attends && run->steps[at->step].flops != FIGURE_UNKNOWN)
            size = figure_add(size, run->steps[at->step].flops);
    uint32_t outputs = lengths[AXIS_OUTPUTS];
    return (struct work_class){phase_named(run->phase), round_up_to_bits(size, SIZE_BITS),
                               round_up_to_bits(MAX(lengths[AXIS_KV], LEAST_KV), KV_BITS),
                               outputs == lengths[AXIS_TOKENS] ? FIGURE_UNKNOWN
                                                               : round_up_to_bits(outputs, OUTPUT_BITS)};
}

void work_add_run(struct work *work, const struct run_figures *run)
{
    if (!run->desc || run->span_ns == FIGURE_UNKNOWN || run->wall_ns == FIGURE_UNKNOWN)
        return;
    const struct plan_ops *plan = ops_of_plan(work, run->desc);
    struct work_cell *cell = work_cell(work, class_of(run, plan));
    const uint64_t sums[WORK_SUMS] = {
        [WORK_RUNS] = 1,
        [WORK_TIMED] = run->stepwise,
        [WORK_TOKENS] = run->lengths.of[AXIS_TOKENS],
        [WORK_KV] = run->lengths.of[AXIS_KV],
        [WORK_OUTPUTS] = run->lengths.of[AXIS_OUTPUTS],
        [WORK_ELAPSED_NS] = run_elapsed_ns(run),
        [WORK_SPAN_NS] = run->span_ns,
        [WORK_IDLE_NS] = run->idle_ns,
        [WORK_UNATTRIBUTED_NS] = run->unattributed_ns,
    };
    for (enum work_sum sum = 0; sum < WORK_SUMS; sum++)
        cell->sums[sum] = figure_add(cell->sums[sum], sums[sum]);
    struct op_time *ops = (struct op_time *)g_array_set_size(cell->ops, (guint)work->ops.count)->data;
    for (const struct planned_step *at = plan->steps; at < plan->steps + plan->count; at++) {
        uint64_t ns = run->steps[at->step].ns;
        ops[at->place].count++;
        if (at->attends && run->steps[at->step].flops != FIGURE_UNKNOWN)
            cell->sums[WORK_ATTENTION_FLOPS] = figure_add(cell->sums[WORK_ATTENTION_FLOPS], run->steps[at->step].flops);
        ops[at->place].ns += ns == FIGURE_UNKNOWN ? 0 : ns;
    }
}

/* `places` gives those of `from`'s ops in `into`, unless they are the same. */
static void merge_cells(struct work_cell *into, struct work_cell *from, const uint32_t *places)
{
    for (enum work_sum sum = 0; sum < WORK_SUMS; sum++)
        into->sums[sum] = figure_add(into->sums[sum], from->sums[sum]);
    for (guint place = 0; place < from->ops->len; place++) {
        struct op_time *op = cell_op(into, places ? places[place] : place);
        op->count += cell_op(from, place)->count;
        op->ns += cell_op(from, place)->ns;
    }
}

void work_merge(struct work *into, const struct work *from)
{
    uint32_t places[WORK_OPS_MAX] = {0};
    for (size_t i = 0; i < from->ops.count; i++)
        places[i] = work_op(into, &from->ops.items[i]);
    for (guint i = 0; i < from->cells->len; i++) {
        struct work_cell *cell = from->cells->pdata[i];
        merge_cells(work_cell(into, cell->class), cell, places);
    }
}

static int compare_times(const void *a, const void *b)
{
    const struct work_cell *left = *(struct work_cell *const *)a;
    return COMPARE((*(struct work_cell *const *)b)->sums[WORK_ELAPSED_NS], left->sums[WORK_ELAPSED_NS]);
}

void work_trim(struct work *work, size_t most_ops)
{
    g_ptr_array_sort(work->cells, compare_times);
    guint kept = 0;
    for (size_t ops = 0; kept < work->cells->len && ops < most_ops; kept++) {
        struct work_cell *cell = work->cells->pdata[kept];
        for (guint place = 0; place < cell->ops->len; place++)
            ops += cell_op(cell, place)->count > 0;
    }
    for (guint i = work->cells->len; i-- > kept;) {
        struct work_cell *cell = work->cells->pdata[i];
        struct work_cell *rest = work_cell(work, (struct work_class){cell->class.phase, .size = MIXED_WORK});
        if (rest == cell)
            continue;
        merge_cells(rest, cell, NULL);
        g_hash_table_remove(work->cells_by_class, cell);
        g_ptr_array_remove_index_fast(work->cells, i);
    }
}
