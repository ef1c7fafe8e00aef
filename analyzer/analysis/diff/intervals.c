#include "analyzer/analysis/diff/intervals.h"

#include "analyzer/analysis/diff/internal.h"

/* Where less of an input's time is compared, the user is told. */
static const double MOSTLY_SHARED = 0.8;

struct weight {
    struct work_class class;
    double factor;
};

void diff_intervals_start(struct diff_intervals *intervals, struct diff_input *input, enum side side)
{
    *intervals = (struct diff_intervals){input, side == AFTER, .totals = work_create()};
}

static double common_runs(const struct work_cell *cell, const struct work *other)
{
    const struct work_cell *twin = work_twin(other, cell);
    return twin ? (double)MIN(cell->sums[WORK_RUNS], twin->sums[WORK_RUNS]) : 0;
}

/* A class weighs as much as the input with fewer of its runs has of them. The weights keep the sum of the runs that
 * are compared. With no class in common all runs stay as they are, and the verdict will be that they are unlike. */
static void weigh_phase(struct diff_intervals *side, const struct work *other, enum phase phase)
{
    double common = 0;
    double runs = 0;
    double ns[2] = {0}; /* not compared, and compared */
    const GPtrArray *cells = side->totals->cells;
    for (struct work_cell **cell = (void *)cells->pdata; cell < (struct work_cell **)cells->pdata + cells->len;
         cell++) {
        if ((*cell)->class.phase != phase)
            continue;
        double shared = common_runs(*cell, other);
        common += shared;
        runs += shared > 0 ? (double)(*cell)->sums[WORK_RUNS] : 0;
        ns[shared > 0] += (double)(*cell)->sums[WORK_ELAPSED_NS];
    }
    for (guint i = 0; i < cells->len; i++) {
        const struct work_cell *cell = cells->pdata[i];
        struct weight weight = {cell->class, 1};
        if (common > 0)
            weight.factor = common_runs(cell, other) / common * runs / (double)cell->sums[WORK_RUNS];
        if (cell->class.phase == phase && weight.factor > 0)
            g_hash_table_add(side->weights, g_memdup2(&weight, sizeof weight));
    }
    if (common > 0 && ns[true] < MOSTLY_SHARED * (ns[false] + ns[true]))
        diagnostics_warn(&side->input->diagnostics,
                         "%s: only the runs of a size and KV length that both sides have are compared, which took "
                         "%.0f%% of the time",
                         phase_names[phase], 100 * ns[true] / (ns[false] + ns[true]));
}

void diff_intervals_weigh(struct diff_intervals sides[SIDES])
{
    for (enum side side = 0; side < SIDES; side++) {
        sides[side].weights = g_hash_table_new_full(work_class_hash, work_class_equal, g_free, NULL);
        for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
            weigh_phase(&sides[side], sides[!side].totals, phase);
    }
}

static void count_runs(struct samples *samples, size_t bin, const double *sums)
{
    samples->bin_runs[bin] += sums[WORK_RUNS];
    samples->bin_timed[bin] += sums[WORK_TIMED];
    samples->bin_kv[bin] += sums[WORK_KV];
    samples->bin_host_ns[bin] += sums[WORK_ELAPSED_NS] - sums[WORK_SPAN_NS];
    samples->bin_count = MAX(samples->bin_count, bin + 1);
    samples->tokens += sums[WORK_TOKENS];
    samples->kv += sums[WORK_KV];
    samples->lacks_tokens |= sums[WORK_TOKENS] == 0;
    samples->has_spans = samples->has_idle = true;
}

/* An op has a series in each class, so a bin is never slow for its mix alone. */
static void add_cell(struct diff_intervals *intervals, const struct work *work, const uint64_t *keys,
                     struct work_cell *cell, double factor)
{
    struct diff_input *input = intervals->input;
    enum phase phase = (enum phase)cell->class.phase;
    struct samples *samples = &input->phases[phase];
    size_t bin = intervals->phases[phase].bin;
    double sums[WORK_SUMS];
    for (enum work_sum sum = 0; sum < WORK_SUMS; sum++)
        sums[sum] = factor * (double)cell->sums[sum];
    count_runs(samples, bin, sums);
    samples->runs = samples->starts = (uint64_t)llround(intervals->phases[phase].runs += sums[WORK_RUNS]);
    samples->timed = (uint64_t)llround(intervals->phases[phase].timed += sums[WORK_TIMED]);
    uint64_t class = hash_mix(hash_mix(hash_mix(1, cell->class.size), cell->class.kv), cell->class.outputs);
    for (uint32_t place = 0; place < cell->ops->len; place++) {
        const struct op_time *op = cell_op(cell, place);
        const struct step_label *label = &work->ops.items[place];
        if (!op->count)
            continue;
        struct step_series *series = samples_series(input, samples, hash_mix(class, keys[place]), label);
        samples_add_kernel(input, series, label->kernel);
        series->ns[bin] += factor * (double)op->ns;
        series->count[bin] += factor * (double)op->count;
        series->tokens += (double)op->count * sums[WORK_TOKENS] / (double)cell->sums[WORK_RUNS];
    }
    for (enum row_kind kind = ROW_IDLE; kind <= ROW_UNATTRIBUTED; kind++) {
        struct step_series *series = samples_rest(input, samples, hash_mix(class, kind), kind);
        series->ns[bin] += sums[kind == ROW_IDLE ? WORK_IDLE_NS : WORK_UNATTRIBUTED_NS];
        series->count[bin] += sums[WORK_RUNS];
    }
}

void diff_intervals_add(struct diff_intervals *intervals, const struct work_interval *interval)
{
    if (!intervals->weights) {
        work_merge(intervals->totals, interval->work);
        return;
    }
    uint64_t keys[WORK_OPS_MAX] = {0};
    for (size_t place = 0; place < interval->work->ops.count; place++) {
        const struct step_label *label = &interval->work->ops.items[place];
        keys[place] = hash_mix_text(op_key(label), intervals->input->by == BY_KERNEL ? label->kernel : "");
    }
    for (guint i = 0; i < interval->work->cells->len; i++) {
        struct work_cell *cell = interval->work->cells->pdata[i];
        const struct weight *weight = g_hash_table_lookup(intervals->weights, &cell->class);
        if (!weight || !cell->sums[WORK_RUNS])
            continue;
        size_t phase = cell->class.phase;
        if (intervals->phases[phase].since_ns != interval->since_ns)
            intervals->phases[phase].bin = samples_next_bin(&intervals->input->phases[phase]);
        intervals->phases[phase].since_ns = interval->since_ns;
        add_cell(intervals, interval->work, keys, cell, weight->factor);
    }
}

void diff_intervals_finish(struct diff_intervals *intervals)
{
    for (enum phase phase = PHASE_WARMUP + 1; intervals->input && phase < PHASE_COUNT; phase++) {
        uint64_t count = intervals->input->phases[phase].additions;
        if (count && count < FEWEST_RUNS)
            diagnostics_warn(&intervals->input->diagnostics,
                             "%s has runs in only %s of the history, and a verdict takes %d", phase_names[phase],
                             count_text(count, "interval").text, FEWEST_RUNS);
    }
    work_free(intervals->totals);
    g_clear_pointer(&intervals->weights, g_hash_table_unref);
}
