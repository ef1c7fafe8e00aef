#include "analyzer/analysis/diff/intervals.h"

#include "analyzer/analysis/diff/internal.h"

/* Where less of an input's time is compared, the user is told. */
static const double MOSTLY_SHARED = 0.8;

struct weight {
    struct work_class class;
    double factor;
};

static void merge_pairs(struct work **bins)
{
    for (size_t b = 0; b < BINS; b += 2) {
        struct work *first = g_steal_pointer(&bins[b]);
        work_merge(first, bins[b + 1]);
        g_clear_pointer(&bins[b + 1], work_free);
        bins[b / 2] = first;
    }
}

void diff_intervals_add(struct diff_intervals *intervals, const struct work_interval *interval)
{
    intervals->count += !intervals->count || interval->since_ns != intervals->since_ns;
    intervals->since_ns = interval->since_ns;
    if ((intervals->count - 1) >> intervals->merges == BINS) {
        merge_pairs(intervals->bins);
        intervals->merges++;
    }
    struct work **bin = &intervals->bins[(intervals->count - 1) >> intervals->merges];
    *bin = *bin ? *bin : work_create();
    work_merge(*bin, interval->work);
}

static double common_runs(const struct work_cell *cell, const struct work *other)
{
    const struct work_cell *twin = work_twin(other, cell);
    return twin ? (double)MIN(cell->sums[WORK_RUNS], twin->sums[WORK_RUNS]) : 0;
}

/* A class weighs as much as the input with fewer of its runs has of them. The weights keep the sum of the runs that
 * are compared. With no class in common all runs stay as they are, and the verdict will be that they are unlike. */
static GHashTable *weigh(const struct work *own, const struct work *other, enum phase phase,
                         struct diagnostics *diagnostics)
{
    GHashTable *weights = g_hash_table_new_full(work_class_hash, work_class_equal, g_free, NULL);
    double common = 0;
    double runs = 0;
    double ns[2] = {0}; /* not compared, and compared */
    const GPtrArray *cells = own->cells;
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
            g_hash_table_add(weights, g_memdup2(&weight, sizeof weight));
    }
    if (common > 0 && ns[true] < MOSTLY_SHARED * (ns[false] + ns[true]))
        diagnostics_warn(diagnostics,
                         "%s: only the runs of a size and KV length that both sides have are compared, which took "
                         "%.0f%% of the time",
                         phase_names[phase], 100 * ns[true] / (ns[false] + ns[true]));
    return weights;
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
static void add_cell(struct diff_input *input, size_t bin, const struct work *work, struct work_cell *cell,
                     double factor)
{
    struct samples *samples = &input->phases[cell->class.phase];
    double sums[WORK_SUMS];
    for (enum work_sum sum = 0; sum < WORK_SUMS; sum++)
        sums[sum] = factor * (double)cell->sums[sum];
    count_runs(samples, bin, sums);
    uint64_t class = hash_mix(hash_mix(hash_mix(1, cell->class.size), cell->class.kv), cell->class.outputs);
    for (uint32_t place = 0; place < cell->ops->len; place++) {
        const struct op_time *op = cell_op(cell, place);
        const struct step_label *label = &work->ops.items[place];
        if (!op->count)
            continue;
        uint64_t id = hash_mix_text(hash_mix(class, op_key(label)), input->by == BY_KERNEL ? label->kernel : "");
        struct step_series *series = samples_series(input, samples, id, label);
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

static void add_phase(struct diff_input *input, struct work *const *bins, enum phase phase, GHashTable *weights)
{
    struct samples *samples = &input->phases[phase];
    double runs = 0;
    double timed = 0;
    for (size_t b = 0; b < BINS && bins[b]; b++) {
        size_t bin = samples->bin_count;
        for (guint i = 0; i < bins[b]->cells->len; i++) {
            struct work_cell *cell = bins[b]->cells->pdata[i];
            const struct weight *weight = g_hash_table_lookup(weights, &cell->class);
            if (weight && cell->sums[WORK_RUNS])
                add_cell(input, bin, bins[b], cell, weight->factor);
        }
        runs += samples->bin_runs[bin];
        timed += samples->bin_timed[bin];
    }
    samples->runs = samples->starts = (uint64_t)llround(runs);
    samples->timed = (uint64_t)llround(timed);
    if (phase != PHASE_WARMUP && samples->bin_count && samples->bin_count < FEWEST_RUNS)
        diagnostics_warn(&input->diagnostics, "%s has runs in only %s of the history, and a verdict takes %d",
                         phase_names[phase], count_text(samples->bin_count, "interval").text, FEWEST_RUNS);
}

void diff_intervals_finish(struct diff_intervals sides[SIDES], struct diff_input inputs[SIDES])
{
    struct work *totals[SIDES] = {work_create(), work_create()};
    for (enum side side = 0; side < SIDES; side++)
        for (size_t b = 0; b < BINS && sides[side].bins[b]; b++)
            work_merge(totals[side], sides[side].bins[b]);
    for (enum side side = 0; side < SIDES; side++) {
        for (enum phase phase = 0; sides[side].count && phase < PHASE_COUNT; phase++) {
            g_autoptr(GHashTable) weights = weigh(totals[side], totals[!side], phase, &inputs[side].diagnostics);
            add_phase(&inputs[side], sides[side].bins, phase, weights);
        }
        for (size_t b = 0; b < BINS; b++)
            g_clear_pointer(&sides[side].bins[b], work_free);
    }
    work_free(totals[BEFORE]);
    work_free(totals[AFTER]);
}
