#include "analyzer/analysis/diff/side.h"

#include "analyzer/base/message.h"
#include "tracepoints/attribution/label.h"

#include <stdlib.h>

/* The sites of a plan's steps at some lengths. It spares a run all work on strings. */
struct step_sites {
    uint64_t key;
    bool has_edges;    /* without them it has no sites, and its runs are taken like a log's */
    struct site *of[]; /* NULL for a view */
};

uint64_t id_mix_text(uint64_t id, const char *text)
{
    do
        id = id_mix(id, (unsigned char)*text + 1);
    while (*text++);
    return id;
}

static uint32_t size_class_of(uint32_t tokens)
{
    return tokens < 2 ? 0 : 32 - (uint32_t)__builtin_clz(tokens - 1);
}

static uint32_t count_members(const char *members)
{
    uint32_t count = 1;
    for (; *members; members++)
        count += *members == '+';
    return count;
}

/* A new one has no name. NULL after saying why. */
static struct site *find_site(struct side *side, struct series *series, uint64_t id)
{
    struct site *site = id_map_find(&series->sites, id);
    if (site)
        return site;
    if (side->site_count++ == SIDE_MAX_SITES) {
        say("%s has over %d different steps: choose a part of it with --phase, --model or --context", side->input,
            SIDE_MAX_SITES);
        return NULL;
    }
    site = id_map_get(&series->sites, id, sizeof *site);
    if (!site)
        say("out of memory");
    return site;
}

/* The Vulkan layer sees each step alone, so that none reads what another computed. */
static bool has_edges(const struct plan_desc *desc)
{
    for (size_t i = 0; i < desc->steps.count; i++)
        for (uint32_t input = 0; input < desc->steps.items[i].input_count; input++)
            if (desc_input(desc, &desc->steps.items[i], input)->kind == NODE_COMPUTED)
                return true;
    return false;
}

/* A node is known by its op, name and layer, and by how many such came before it. So it is found again in a graph
 * that has gained or lost other nodes. */
static bool identify_nodes(const struct plan_desc *desc, uint64_t *ids)
{
    struct namesakes {
        uint64_t id;
        uint64_t count;
    } *namesakes = NULL;
    struct id_map all = {0};
    for (size_t i = 0; i < desc->nodes.count; i++) {
        const struct desc_node *node = &desc->nodes.items[i];
        namesakes =
            id_map_get(&all, id_mix_text(id_mix_text((uint32_t)node->layer, node->op), node->name), sizeof *namesakes);
        if (!namesakes)
            break;
        ids[i] = id_mix(namesakes->id, namesakes->count++);
    }
    id_map_clear(&all);
    return namesakes || !desc->nodes.count;
}

/* Its id leaves out the token count and, unless rows are kernels, the kernel, which may follow the KV length. */
static uint64_t step_id(const struct side *side, const struct plan_desc *desc, const struct desc_step *step,
                        const uint64_t *nodes, uint32_t size_class)
{
    struct label_storage storage;
    struct step_label label = step_label(desc, step, &(struct run_lengths){0}, &storage);
    const char *texts[] = {label.name,  label.type,    label.role,
                           label.shape, label.backend, side->by == BY_KERNEL ? label.kernel : ""};
    uint64_t id = size_class;
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        id = id_mix_text(id, texts[i]);
    for (uint32_t i = 0; i < step->member_count; i++)
        id = id_mix(id, nodes[i]);
    return id;
}

static bool describe_step(struct side *side, struct site *site, const struct run_figures *run,
                          const struct desc_step *step)
{
    struct label_storage storage;
    struct step_label label = step_label(run->desc, step, &run->lengths, &storage);
    struct line shape;
    if (site->label.name && strcmp(site->label.shape, label.shape) != 0) {
        shape = common_text(site->label.shape, label.shape);
        label.shape = shape.text;
    }
    if (!label_keep(&side->summary.profile->strings, &label))
        return false;
    site->label = label;
    names_add(&site->kernels, label.kernel);
    return true;
}

static bool bind_step(struct side *side, struct series *series, const struct run_figures *run, size_t index,
                      const uint64_t *ids, struct site **bound)
{
    const struct plan_desc *desc = run->desc;
    const struct desc_step *step = &desc->steps.items[index];
    uint64_t nodes[DESC_MAX_MEMBERS];
    for (uint32_t i = 0; i < step->member_count; i++)
        nodes[i] = id_mix(ids[desc->links.items[step->first_link + i]], step->kind);
    uint32_t size_class = size_class_of(run->lengths.of[AXIS_TOKENS]);
    struct site *site = *bound = find_site(side, series, step_id(side, desc, step, nodes, size_class));
    if (!site)
        return false;
    if (!site->nodes) {
        site->nodes = calloc(step->member_count + 1, sizeof *nodes);
        if (!site->nodes)
            return OUT_OF_MEMORY();
        memcpy(site->nodes, nodes, step->member_count * sizeof *nodes);
        site->members = step->member_count;
        site->size_class = size_class;
    }
    return describe_step(side, site, run, step) || OUT_OF_MEMORY();
}

/* NULL after saying why. */
static const struct step_sites *find_binding(struct side *side, enum phase phase, const struct run_figures *run)
{
    const struct plan_desc *desc = run->desc;
    uint64_t key = id_mix(id_mix(id_mix(desc->id, phase), run->lengths.of[AXIS_TOKENS]), run->lengths.of[AXIS_OUTPUTS]);
    struct step_sites **slot = &side->bindings[key % SIDE_BINDINGS];
    if (*slot && (*slot)->key == key)
        return *slot;
    free(*slot);
    *slot = NULL;
    struct step_sites *binding = calloc(1, sizeof *binding + desc->steps.count * sizeof *binding->of);
    uint64_t *ids = calloc(desc->nodes.count + 1, sizeof *ids);
    bool ok = (binding && ids && identify_nodes(desc, ids)) || OUT_OF_MEMORY();
    if (ok)
        binding->has_edges = has_edges(desc);
    for (size_t i = 0; ok && binding->has_edges && i < desc->steps.count; i++)
        if (desc_step_is_timed(&desc->steps.items[i]))
            ok = bind_step(side, &side->phases[phase], run, i, ids, &binding->of[i]);
    free(ids);
    if (!ok) {
        free(binding);
        return NULL;
    }
    binding->key = key;
    return *slot = binding;
}

static void merge_pairs(double *values)
{
    for (size_t i = 0; i < BATCHES; i++)
        values[i] = i < BATCHES / 2 ? values[2 * i] + values[2 * i + 1] : 0;
}

static void merge_batches(struct series *series)
{
    for (size_t i = 0; i < series->sites.all.count; i++) {
        merge_pairs(site_at(series, i)->ns);
        merge_pairs(site_at(series, i)->count);
    }
    for (size_t i = 0; i < BATCHES / 2; i++) {
        const struct batch *pair = &series->batches[2 * i];
        series->batches[i] = (struct batch){
            .runs = pair[0].runs + pair[1].runs, .timed = pair[0].timed + pair[1].timed, .kv = pair[0].kv + pair[1].kv};
    }
    memset(series->batches + BATCHES / 2, 0, sizeof series->batches / 2);
    series->merges++;
}

static void count_sample(struct series *series, const struct run_figures *run, uint64_t runs)
{
    if (series->samples >> series->merges == BATCHES)
        merge_batches(series);
    series->batch_count = (size_t)(series->samples++ >> series->merges) + 1;
    struct batch *batch = &series->batches[series->batch_count - 1];
    uint64_t timed = run->stepwise || !run->desc ? runs : 0;
    double kv = (double)runs * run->lengths.of[AXIS_KV];
    *batch = (struct batch){.runs = batch->runs + runs, .timed = batch->timed + timed, .kv = batch->kv + kv};
    series->runs += runs;
    series->timed += timed;
    series->kv += kv;
    uint32_t tokens = run->lengths.of[AXIS_TOKENS];
    series->tokens += (double)runs * tokens;
    struct token_range *size = &series->sizes[size_class_of(tokens)];
    size->least = size->seen && size->least < tokens ? size->least : tokens;
    size->most = size->most > tokens ? size->most : tokens;
    size->seen = true;
}

static void charge(const struct series *series, struct site *site, const struct run_figures *run, uint64_t count,
                   uint64_t ns)
{
    site->ns[series->batch_count - 1] += ns == FIGURE_UNKNOWN ? 0 : (double)ns;
    site->count[series->batch_count - 1] += (double)count;
    site->tokens += (double)count * run->lengths.of[AXIS_TOKENS];
}

static bool add_rest(struct side *side, struct series *series, const struct run_figures *run, enum site_kind kind,
                     uint64_t runs)
{
    struct site *site = find_site(side, series, kind);
    if (!site)
        return false;
    site->kind = kind;
    site->members = 1;
    site->label = (struct step_label){kind == SITE_IDLE ? "idle" : "unattributed", "", "", "", "", "", "", "", -1, 0};
    charge(series, site, run, runs, figure_mul(runs, kind == SITE_IDLE ? run->idle_ns : run->unattributed_ns));
    return true;
}

static void add_steps(const struct series *series, const struct step_sites *binding, const struct run_figures *run)
{
    for (size_t i = 0; i < run->desc->steps.count; i++) {
        if (!binding->of[i])
            continue;
        charge(series, binding->of[i], run, 1, run->steps[i].ns);
        binding->of[i]->overlaps |= run->steps[i].marks & MARK_OVERLAPPING;
    }
}

/* A run without a plan is known only by what it added to the profile's rows. Unless `take`, that is passed over. */
static bool add_rows(struct side *side, enum phase phase, const struct run_figures *run, bool take)
{
    struct series *series = &side->phases[phase];
    const struct phase_profile *profile = &side->summary.profile->phases[phase];
    enum grouping by = side_grouping(side->by);
    for (size_t i = 0; i < profile->rows[by].count; i++) {
        const struct row *row = profile->rows[by].items[i];
        while (series->marks.count <= row->serial)
            if (!LIST_ADD(series->marks))
                return OUT_OF_MEMORY();
        struct row_mark *mark = &series->marks.items[row->serial];
        if (take && row->dispatches && row->count > mark->count) {
            struct site *site = find_site(side, series, (uintptr_t)row);
            if (!site)
                return false;
            charge(series, site, run, row->count - mark->count, row->charged.ns - mark->ns);
            site->label = row->label;
            site->members = count_members(row->label.members);
            site->overlaps = row->overlapping;
            names_add(&site->kernels, row->label.kernel);
        }
        *mark = (struct row_mark){row->count, row->charged.ns};
    }
    series->graphless |= take;
    return true;
}

static bool add_run(void *user, const struct joined_run *joined)
{
    const struct run_figures *run = joined->figures;
    struct side *side = user;
    enum phase phase = phase_named(run->phase);
    struct series *series = &side->phases[phase];
    bool planned = run->desc && run->steps;
    bool spanned = run->span_ns != FIGURE_UNKNOWN;
    uint64_t runs = side->summary.profile->phases[phase].runs - series->seen_runs;
    series->seen_runs += runs;
    if (!spanned && !run->stepwise)
        return add_rows(side, phase, run, false);
    count_sample(series, run, runs);
    series->has_spans |= spanned;
    series->has_idle |= spanned && !side->summary.profile->phases[phase].logged;
    const struct step_sites *binding = planned ? find_binding(side, phase, run) : NULL;
    if (planned && !binding)
        return false;
    bool by_steps = binding && binding->has_edges;
    if (by_steps)
        add_steps(series, binding, run);
    return add_rows(side, phase, run, !by_steps) &&
           (!spanned ||
            (add_rest(side, series, run, SITE_IDLE, runs) && add_rest(side, series, run, SITE_UNATTRIBUTED, runs)));
}

struct subscriber side_watch(struct side *side, enum grouping by)
{
    side->by = by;
    return (struct subscriber){.user = side, .run = add_run};
}

void side_clear(struct side *side)
{
    for (struct series *series = side->phases; series < side->phases + PHASE_COUNT; series++) {
        for (size_t i = 0; i < series->sites.all.count; i++)
            free(site_at(series, i)->nodes);
        id_map_clear(&series->sites);
        free(series->marks.items);
    }
    for (size_t i = 0; i < SIDE_BINDINGS; i++)
        free(side->bindings[i]);
    summary_clear(&side->summary);
    diagnostics_clear(&side->diagnostics);
}
