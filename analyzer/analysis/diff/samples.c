#include "analyzer/analysis/diff/internal.h"
#include "analyzer/analysis/plan_cache.h"
#include "tracepoints/attribution/label.h"

enum { MAX_SERIES = 1 << 20 };

static uint32_t size_class_of(uint32_t tokens)
{
    return tokens < 2 ? 0 : g_bit_storage(tokens - 1);
}

static void free_series(void *series)
{
    g_free(((struct step_series *)series)->nodes);
    g_free(series);
}

struct step_series *samples_series(struct diff_input *input, struct samples *samples, uint64_t id,
                                   const struct step_label *label)
{
    struct step_series *series = g_hash_table_lookup(samples->series_by_id, &id);
    if (series)
        return series;
    series = g_memdup2(&(struct step_series){.id = id, .label = *label, .members = 1}, sizeof *series);
    need_memory(label_keep(&input->summary.profile->strings, &series->label));
    for (const char *at = label->members; *at; at++)
        series->members += *at == '+';
    g_hash_table_add(samples->series_by_id, series);
    g_ptr_array_add(samples->series, series);
    input->series_count++;
    return series;
}

struct step_series *samples_rest(struct diff_input *input, struct samples *samples, uint64_t id, enum row_kind kind)
{
    struct step_label label = label_named(kind == ROW_IDLE ? "idle" : "unattributed");
    struct step_series *series = samples_series(input, samples, id, &label);
    series->kind = kind;
    return series;
}

void samples_add_kernel(struct diff_input *input, struct step_series *series, const char *kernel)
{
    if (*kernel && !g_strv_contains(series->kernels.items, kernel))
        names_add(&series->kernels, summary_intern(&input->summary, kernel));
}

/* For a step with no graph. The verdict needs its shape, whatever the rows are grouped by. */
static struct step_series *series_of_label(struct diff_input *input, struct samples *samples,
                                           const struct step_label *label, uint64_t test)
{
    uint64_t id = hash_mix(hash_mix(test, label_key(label, BY_SHAPE)), label_key(label, input->by));
    struct step_series *series = samples_series(input, samples, id, label);
    label_intersect(&series->label, *label);
    samples_add_kernel(input, series, label->kernel);
    samples->lacks_graph = true;
    return series;
}

/* The Vulkan layer sees each step alone, so in its plans none reads what another computed. */
static bool has_graph(const struct plan_desc *desc)
{
    for (size_t i = 0; i < desc->steps.count; i++)
        for (uint32_t input = 0; input < desc->steps.items[i].input_count; input++)
            if (desc_input(desc, &desc->steps.items[i], input)->kind == NODE_COMPUTED)
                return true;
    return false;
}

/* A node is known by its op, name and layer, and by how many such came before it. So it is found again in a graph
 * that has gained or lost other nodes. The caller frees the ids. */
static uint64_t *identify_nodes(const struct plan_desc *desc)
{
    g_autofree uint64_t *names = g_new(uint64_t, desc->nodes.count);
    g_autoptr(GHashTable) counts = g_hash_table_new(g_int64_hash, g_int64_equal);
    uint64_t *ids = g_new(uint64_t, desc->nodes.count);
    for (size_t i = 0; i < desc->nodes.count; i++) {
        const struct desc_node *node = &desc->nodes.items[i];
        names[i] = hash_mix_text(hash_mix_text((uint32_t)node->layer, node->op), node->name);
        size_t earlier = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, &names[i]));
        g_hash_table_insert(counts, &names[i], GSIZE_TO_POINTER(earlier + 1));
        ids[i] = hash_mix(names[i], earlier);
    }
    return ids;
}

/* Its id leaves out the token count and, unless rows are kernels, the kernel, which may follow the KV length. */
static struct step_series *series_of_nodes(struct diff_input *input, struct samples *samples,
                                           const struct run_figures *run, const struct desc_step *step,
                                           const uint64_t *node_ids)
{
    struct label_storage storage;
    struct step_label label = step_label(run->desc, step, &(struct run_lengths){0}, &storage);
    const char *texts[] = {label.name,  label.type,    label.role,
                           label.shape, label.backend, input->by == BY_KERNEL ? label.kernel : ""};
    uint32_t size_class = size_class_of(run->lengths.of[AXIS_TOKENS]);
    uint64_t id = size_class;
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        id = hash_mix_text(id, texts[i]);
    uint64_t nodes[DESC_MAX_MEMBERS] = {0};
    for (uint32_t i = 0; i < step->member_count; i++) {
        nodes[i] = hash_mix(node_ids[run->desc->links.items[step->first_link + i]], step->kind);
        id = hash_mix(id, nodes[i]);
    }
    label = step_label(run->desc, step, &run->lengths, &storage);
    struct step_series *series = samples_series(input, samples, id, &label);
    if (!series->nodes) {
        series->nodes = g_memdup2(nodes, step->member_count * sizeof *nodes);
        series->members = step->member_count;
        series->size_class = size_class;
    } else if (strcmp(series->label.shape, label.shape) != 0) {
        g_autofree char *shape = shape_intersect(series->label.shape, label.shape);
        series->label.shape = summary_intern(&input->summary, shape);
    }
    samples_add_kernel(input, series, label.kernel);
    return series;
}

/* The series of each of the plan's steps, or NULL for a view. */
static struct step_series **series_of_plan(struct diff_input *input, enum phase phase, const struct run_figures *run)
{
    const struct plan_desc *desc = run->desc;
    uint64_t key = plan_key_of(run);
    struct step_series **of_step = g_hash_table_lookup(input->plans, &key);
    if (of_step)
        return of_step;
    of_step = plan_cache_add(input->plans, key, g_new0(struct step_series *, desc->steps.count + 1));
    g_autofree uint64_t *node_ids = has_graph(desc) ? identify_nodes(desc) : NULL;
    for (size_t i = 0; i < desc->steps.count; i++) {
        const struct desc_step *step = &desc->steps.items[i];
        if (!desc_step_is_timed(step))
            continue;
        struct label_storage storage;
        struct step_label label = step_label(desc, step, &run->lengths, &storage);
        of_step[i] = node_ids ? series_of_nodes(input, &input->phases[phase], run, step, node_ids)
                              : series_of_label(input, &input->phases[phase], &label, 0);
    }
    return of_step;
}

static void merge_pairs(double *values)
{
    for (size_t b = 0; b < BINS; b++)
        values[b] = b < BINS / 2 ? values[2 * b] + values[2 * b + 1] : 0;
}

static size_t next_bin(struct samples *samples)
{
    if (samples->additions >> samples->merges == BINS) {
        double *sums[] = {samples->bin_runs, samples->bin_timed, samples->bin_kv, samples->bin_host_ns};
        for (size_t i = 0; i < LENGTH_OF(sums); i++)
            merge_pairs(sums[i]);
        for (size_t i = 0; i < samples->series->len; i++) {
            merge_pairs(series_at(samples, i)->ns);
            merge_pairs(series_at(samples, i)->count);
        }
        samples->merges++;
        samples->bin_count = BINS / 2;
    }
    return (size_t)(samples->additions++ >> samples->merges);
}

/* A log does not count outputs. The graph that has them multiplies weights by a single token. */
static uint64_t count_last_parts(const struct joined_run *run)
{
    if (!run->block)
        return run->figures->lengths.of[AXIS_OUTPUTS] > 0;
    uint64_t fewest = 0;
    for (size_t i = 0; i < run->block->rows.count; i++) {
        const struct logged_row *row = &run->block->rows.items[i];
        if (label_multiplies_weights(row->label) && shape_size(row->label->shape, " n=", 0) == 1)
            fewest = fewest ? MIN(fewest, row->count) : row->count;
    }
    return fewest;
}

static void count_runs(struct samples *samples, size_t bin, const struct joined_run *run, uint64_t runs)
{
    const struct run_figures *figures = run->figures;
    uint32_t tokens = figures->lengths.of[AXIS_TOKENS];
    double kv = figures->lengths.of[AXIS_KV];
    uint64_t timed = figures->stepwise ? runs : 0;
    bool has_span = figures->span_ns != FIGURE_UNKNOWN;
    bool has_host_time = has_span && figures->wall_ns != FIGURE_UNKNOWN;
    samples->bin_runs[bin] += (double)runs;
    samples->bin_timed[bin] += (double)timed;
    samples->bin_kv[bin] += (double)runs * kv;
    if (has_host_time)
        samples->bin_host_ns[bin] += (double)figures->wall_ns + (double)figures->wait_ns - (double)figures->span_ns;
    if (!figures->wait_ns && figures->gap_ns != FIGURE_UNKNOWN)
        samples->pause_ns += (double)figures->gap_ns;
    samples->bin_count = MAX(samples->bin_count, bin + 1);
    samples->runs += runs;
    samples->timed += timed;
    samples->starts += has_host_time && figures->wait_ns ? 0 : runs;
    samples->last_parts += count_last_parts(run);
    samples->tokens += (double)runs * tokens;
    samples->kv += (double)runs * kv;
    samples->positions += (double)runs * tokens * fmax(kv - (tokens - 1) / 2.0, 0);
    struct token_range *size = &samples->sizes[size_class_of(tokens)];
    *size = (struct token_range){size->seen ? MIN(size->least, tokens) : tokens, MAX(size->most, tokens), true};
    samples->tokens_vary |= tokens && samples->latest_tokens && tokens != samples->latest_tokens;
    samples->latest_tokens = tokens ? tokens : samples->latest_tokens;
    samples->inferred |= run->inferred;
    samples->logged |= run->block != NULL;
    samples->lacks_tokens |= !tokens;
    samples->lacks_host_time |= !has_host_time;
    samples->has_spans |= has_span;
    samples->has_idle |= has_span && !run->block;
}

/* `sum` is of all `count` executions. */
static void charge(struct step_series *series, size_t bin, const struct run_figures *run, uint64_t count,
                   struct step_figures sum)
{
    series->ns[bin] += fmax(known_or_nan(sum.ns), 0);
    series->flops += fmax(known_or_nan(sum.flops), 0);
    series->count[bin] += (double)count;
    series->tokens += (double)count * run->lengths.of[AXIS_TOKENS];
    series->overlaps |= sum.marks & MARK_OVERLAPPING;
}

/* Each op has a test of its own, which lasts a fixed time. So an op's samples are its own blocks in turn, and each
 * counts as one execution. Where a log gives no shape, the count in a block tells the tests of one op apart.
 * FLOPs are left out, since the rows tell whether both inputs ran the same tests. */
static void add_repeated_op(struct diff_input *input, struct samples *samples, const struct joined_run *run)
{
    const struct logged_row *row = run->block->rows.items;
    struct step_series *series = series_of_label(input, samples, row->label, row->count);
    size_t bin = series->repeats++ % BINS;
    samples->repeats_ops = true;
    count_runs(samples, bin, run, 1);
    charge(series, bin, run->figures, 1, (struct step_figures){row->sum.ns / row->count, .marks = row->sum.marks});
}

static void add_steps(struct diff_input *input, enum phase phase, const struct joined_run *run)
{
    struct samples *samples = &input->phases[phase];
    const struct run_figures *figures = run->figures;
    size_t bin = next_bin(samples);
    uint64_t runs = run->block ? run->block->runs : 1;
    count_runs(samples, bin, run, runs);
    struct step_series **of_step = run->event ? series_of_plan(input, phase, figures) : NULL;
    for (size_t i = 0; of_step && i < figures->desc->steps.count; i++)
        if (of_step[i])
            charge(of_step[i], bin, figures, 1, figures->steps[i]);
    for (size_t i = 0; i < run->step_count; i++)
        if (run->steps[i].dispatches)
            charge(series_of_label(input, samples, &run->steps[i].label, 0), bin, figures, 1, run->steps[i].figures);
    for (size_t i = 0; run->block && i < run->block->rows.count; i++) {
        const struct logged_row *row = &run->block->rows.items[i];
        if (row->count)
            charge(series_of_label(input, samples, row->label, 0), bin, figures, row->count, row->sum);
    }
    for (enum row_kind kind = ROW_IDLE; figures->span_ns != FIGURE_UNKNOWN && kind <= ROW_UNATTRIBUTED; kind++) {
        uint64_t ns = kind == ROW_IDLE ? figures->idle_ns : figures->unattributed_ns;
        charge(samples_rest(input, samples, kind, kind), bin, figures, runs,
               (struct step_figures){.ns = figure_mul(runs, ns)});
    }
}

static bool add_run(void *user, const struct joined_run *run)
{
    struct diff_input *input = user;
    const struct logged_block *block = run->block;
    enum phase phase = phase_named(run->figures->phase);
    if (run->figures->span_ns == FIGURE_UNKNOWN && !run->figures->stepwise)
        return true;
    if (block && block->repeats_op && block->rows.count == 1 && block->rows.items->count)
        add_repeated_op(input, &input->phases[phase], run);
    else
        add_steps(input, phase, run);
    return input->series_count <= MAX_SERIES ||
           FAILED("%s has over %d different steps: choose a part of it with --phase, --model or --context", input->name,
                  MAX_SERIES);
}

struct subscriber samples_start(struct diff_input *input, const char *name, enum grouping by)
{
    input->name = summary_intern(&input->summary, name);
    input->by = by;
    input->plans = plan_cache_new(g_free);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        input->phases[phase].series = g_ptr_array_new_with_free_func(free_series);
        input->phases[phase].series_by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    }
    return (struct subscriber){.user = input, .run = add_run};
}

void diff_input_clear(struct diff_input *input)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        g_clear_pointer(&input->phases[phase].series_by_id, g_hash_table_unref);
        g_clear_pointer(&input->phases[phase].series, g_ptr_array_unref);
    }
    g_clear_pointer(&input->plans, g_hash_table_unref);
    summary_clear(&input->summary);
    diagnostics_clear(&input->diagnostics);
}
