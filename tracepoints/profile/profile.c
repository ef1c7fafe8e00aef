#include "tracepoints/profile/profile.h"

#include "tracepoints/attribution/label.h"
#include "tracepoints/base/plain_text.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

const char *const phase_names[PHASE_COUNT] = {"warmup", "prefill", "decode", "mixed", "unknown"};
const char *const grouping_names[GROUPING_COUNT] = {"shape", "op", "layer", "node", "kernel", "backend"};

enum { LABEL_TEXTS = 8 };

/* Which rows a plan's steps go to at some lengths. It spares a run all work on strings. */
struct binding {
    uint64_t plan;
    enum phase phase;
    uint32_t tokens;
    uint32_t outputs;
    LIST(struct bound_step) steps; /* those of one row together */
    LIST(uint32_t) fusions;        /* for each place in the profile's list, how many a run adds */
};

struct bound_step {
    struct row *row;
    uint32_t step;
    uint32_t dispatches;
};

enum phase phase_named(const char *name)
{
    enum phase phase = 0;
    while (phase < PHASE_UNKNOWN && strcmp(name, phase_names[phase]) != 0)
        phase++;
    return phase;
}

struct profile *profile_create(unsigned groupings)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (profile)
        profile->groupings = groupings;
    return profile;
}

static void free_binding(struct binding *binding)
{
    if (!binding)
        return;
    free(binding->steps.items);
    free(binding->fusions.items);
    free(binding);
}

static void reset_phase(struct phase_profile *phase)
{
    for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
        for (size_t i = 0; i < phase->rows[by].count; i++) {
            struct row *row = phase->rows[by].items[i];
            struct row fresh = {.label = row->label, .serial = row->serial};
            memcpy(fresh.key, row->key, sizeof fresh.key);
            histogram_clear(&row->measured);
            *row = fresh;
        }
    }
    histogram_clear(&phase->spans);
    histogram_clear(&phase->gaps);
    memset(phase, 0, offsetof(struct phase_profile, rows));
}

void profile_reset(struct profile *profile)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        reset_phase(&profile->phases[phase]);
    for (size_t i = 0; i < profile->fusions.count; i++)
        profile->fusions.items[i].count = 0;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    profile_reset(profile);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
            tdestroy(profile->phases[phase].index[by], free);
            free(profile->phases[phase].rows[by].items);
        }
    }
    for (size_t i = 0; i < PROFILE_BINDINGS; i++)
        free_binding(profile->bindings[i]);
    free(profile->fusions.items);
    string_pool_clear(&profile->strings);
    free(profile);
}

static const char **label_text(struct step_label *label, size_t index)
{
    const char **texts[LABEL_TEXTS] = {&label->name,  &label->members, &label->type,    &label->role,
                                       &label->shape, &label->tensor,  &label->backend, &label->kernel};
    return texts[index];
}

bool label_keep(struct string_pool *pool, struct step_label *label)
{
    for (size_t i = 0; i < LABEL_TEXTS; i++) {
        const char **text = label_text(label, i);
        *text = plain_text_add(pool, *text);
        if (!*text)
            return false;
    }
    return true;
}

static void set_key(struct row *row, enum grouping by, bool is_view)
{
    const struct step_label *label = &row->label;
    uintptr_t name = (uintptr_t)label->name;
    uintptr_t members = (uintptr_t)label->members;
    uintptr_t backend = (uintptr_t)label->backend;
    uintptr_t layer = (uintptr_t)(intptr_t)label->layer;
    const uintptr_t keys[GROUPING_COUNT][LENGTH_OF(row->key)] = {
        [BY_SHAPE] = {name, members, backend, (uintptr_t)label->type, (uintptr_t)label->role, (uintptr_t)label->shape},
        [BY_OP] = {name, members, backend},
        [BY_LAYER] = {layer},
        [BY_NODE] = {name, members, backend, (uintptr_t)label->type, (uintptr_t)label->tensor, layer, label->node},
        [BY_KERNEL] = {(uintptr_t)label->kernel, backend},
        [BY_BACKEND] = {backend},
    };
    /* The shape of what costs nothing is not worth a row. */
    memcpy(row->key, keys[by == BY_SHAPE && is_view ? BY_OP : by], sizeof row->key);
}

/* Where a row is not an op, it is named after what its steps share. */
static bool name_row(struct profile *profile, struct step_label *label, enum grouping by)
{
    if (by == BY_KERNEL || by == BY_BACKEND)
        label->name = by == BY_KERNEL ? label->kernel : label->backend;
    if (by == BY_LAYER) {
        char name[32];
        snprintf(name, sizeof name, "layer %d", label->layer);
        label->name = string_pool_add(&profile->strings, label->layer < 0 ? "no layer" : name);
    }
    return label->name;
}

static int compare_keys(const void *a, const void *b)
{
    const struct row *left = a;
    return memcmp(left->key, ((const struct row *)b)->key, sizeof left->key);
}

static void keep_what_is_shared(struct step_label *kept, struct step_label *label)
{
    for (size_t i = 0; i < LABEL_TEXTS; i++)
        if (*label_text(kept, i) != *label_text(label, i))
            *label_text(kept, i) = "";
    if (kept->layer != label->layer)
        kept->layer = -1;
    kept->node = (uint32_t)min_u64(kept->node, label->node);
}

/* `label` is pooled. NULL without memory. */
static struct row *find_row(struct profile *profile, enum phase phase, enum grouping by, const struct step_label *label,
                            bool is_view)
{
    struct phase_profile *in = &profile->phases[phase];
    in->has_vulkan_steps = in->has_vulkan_steps || strcmp(label->backend, "vulkan") == 0;
    struct row wanted = {.label = *label, .serial = in->rows[by].count};
    set_key(&wanted, by, is_view);
    if (!name_row(profile, &wanted.label, by))
        return NULL;
    struct row **found = tfind(&wanted, &in->index[by], compare_keys);
    if (found) {
        keep_what_is_shared(&(*found)->label, &wanted.label);
        return *found;
    }
    struct row *row = malloc(sizeof *row);
    struct row **slot = row ? LIST_ADD(in->rows[by]) : NULL;
    if (slot) {
        *row = wanted;
        *slot = row;
        if (tsearch(row, &in->index[by], compare_keys))
            return row;
        in->rows[by].count--;
    }
    free(row);
    return NULL;
}

/* Views would only dilute the means of a layer, kernel or backend. */
static bool has_row(const struct profile *profile, enum grouping by, bool is_view)
{
    return (profile->groupings >> by & 1) && (!is_view || rows_are_ops(by));
}

/* NULL without memory. The pointer holds until the next call. */
static struct fusion_count *find_fusion(struct profile *profile, const char *pattern, const char *reason,
                                        const char *example)
{
    pattern = plain_text_add(&profile->strings, pattern);
    reason = plain_text_add(&profile->strings, reason);
    for (size_t i = 0; i < profile->fusions.count; i++)
        if (profile->fusions.items[i].pattern == pattern && profile->fusions.items[i].reason == reason)
            return &profile->fusions.items[i];
    example = plain_text_add(&profile->strings, example);
    struct fusion_count *fusion = pattern && reason && example ? LIST_ADD(profile->fusions) : NULL;
    if (fusion)
        *fusion = (struct fusion_count){pattern, reason, example, 0};
    return fusion;
}

static bool is_fused(const struct step_label *label)
{
    return strchr(label->members, '+');
}

static bool bind_fusion(struct profile *profile, struct binding *binding, const struct fusion_count *fusion)
{
    if (!fusion)
        return false;
    size_t place = (size_t)(fusion - profile->fusions.items);
    while (binding->fusions.count <= place)
        if (!LIST_ADD(binding->fusions))
            return false;
    binding->fusions.items[place]++;
    return true;
}

static bool bind_step(struct profile *profile, struct binding *binding, const struct run_figures *run, uint32_t index)
{
    const struct desc_step *step = &run->desc->steps.items[index];
    struct label_storage storage;
    struct step_label label = step_label(run->desc, step, &run->lengths, &storage);
    if (!label_keep(&profile->strings, &label))
        return false;
    for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
        if (!has_row(profile, by, !step->dispatches))
            continue;
        struct row *row = find_row(profile, binding->phase, by, &label, !step->dispatches);
        struct bound_step *bound = row ? LIST_ADD(binding->steps) : NULL;
        if (!bound)
            return false;
        *bound = (struct bound_step){row, index, step->dispatches};
    }
    return !is_fused(&label) || bind_fusion(profile, binding, find_fusion(profile, label.name, "", label.members));
}

static int compare_rows(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)((const struct bound_step *)a)->row;
    uintptr_t right = (uintptr_t)((const struct bound_step *)b)->row;
    return (left > right) - (left < right);
}

static struct binding *create_binding(struct profile *profile, const struct binding *key, const struct run_figures *run)
{
    const struct plan_desc *desc = run->desc;
    struct binding *binding = malloc(sizeof *binding);
    if (!binding)
        return NULL;
    *binding = *key;
    bool ok = true;
    for (uint32_t i = 0; ok && i < desc->steps.count; i++)
        ok = bind_step(profile, binding, run, i);
    if (binding->steps.count)
        qsort(binding->steps.items, binding->steps.count, sizeof *binding->steps.items, compare_rows);
    for (size_t i = 0; ok && i < desc->decisions.count; i++) {
        const struct desc_decision *decision = &desc->decisions.items[i];
        const struct desc_node *cause = &desc->nodes.items[decision->cause];
        const char *example = *cause->name ? cause->name : cause->op;
        if (*decision->reason)
            ok = bind_fusion(profile, binding, find_fusion(profile, decision->pattern, decision->reason, example));
    }
    if (ok)
        return binding;
    free_binding(binding);
    return NULL;
}

static bool binding_matches(const struct binding *a, const struct binding *b)
{
    return a && a->plan == b->plan && a->phase == b->phase && a->tokens == b->tokens && a->outputs == b->outputs;
}

static const struct binding *find_binding(struct profile *profile, const struct run_figures *run)
{
    struct binding key = {.plan = run->desc->id,
                          .phase = phase_named(run->phase),
                          .tokens = run->lengths.of[AXIS_TOKENS],
                          .outputs = run->lengths.of[AXIS_OUTPUTS]};
    size_t place = 0;
    while (place < PROFILE_BINDINGS - 1 && !binding_matches(profile->bindings[place], &key))
        place++;
    struct binding *binding = profile->bindings[place];
    if (!binding_matches(binding, &key)) {
        free_binding(binding);
        binding = create_binding(profile, &key, run);
    }
    memmove(profile->bindings + 1, profile->bindings, place * sizeof *profile->bindings);
    profile->bindings[0] = binding;
    return binding;
}

struct sums {
    uint64_t count;
    uint64_t ns;
    uint64_t flops;
    uint64_t bytes;
};

static inline void add_to(struct sums *sums, const struct step_figures *figures)
{
    sums->count++;
    sums->ns = figure_add(sums->ns, figures->ns);
    sums->flops = figure_add(sums->flops, figures->flops);
    sums->bytes = figure_add(sums->bytes, figures->bytes);
}

static void add_uncharged(struct row *row, const struct step_figures *figures)
{
    row->flops = figure_add(row->flops, figures->flops);
    row->bytes = figure_add(row->bytes, figures->bytes);
    row->marks |= figures->marks;
}

static void add_marks(struct row *row, uint8_t marks)
{
    row->marks |= marks;
    row->overlapping += (marks & MARK_OVERLAPPING) != 0;
    row->approximate += (marks & MARK_APPROXIMATE) != 0;
}

/* They all have one row. This is the analyzer's inner loop, so the sums stay in registers until its end. */
static bool add_executions(const struct bound_step *first, const struct bound_step *end,
                           const struct step_figures *steps)
{
    struct row *row = first->row;
    struct sums charged = {0};
    uint64_t dispatches = 0;
    bool ok = true;
    for (const struct bound_step *bound = first; bound < end; bound++) {
        const struct step_figures *figures = &steps[bound->step];
        dispatches += bound->dispatches;
        if (figures->ns == FIGURE_UNKNOWN) {
            add_uncharged(row, figures);
            continue;
        }
        add_to(&charged, figures);
        if (figures->marks)
            add_marks(row, figures->marks);
        if (!(figures->marks & MARK_ESTIMATED) && !histogram_add(&row->measured, figures->ns))
            ok = false;
    }
    row->count += (uint64_t)(end - first);
    row->dispatches += dispatches;
    row->flops = figure_add(row->flops, charged.flops);
    row->bytes = figure_add(row->bytes, charged.bytes);
    row->charged.count += charged.count;
    row->charged.ns = figure_add(row->charged.ns, charged.ns);
    row->charged.flops = figure_add(row->charged.flops, charged.flops);
    row->charged.bytes = figure_add(row->charged.bytes, charged.bytes);
    return ok;
}

bool profile_count_run(struct profile *profile, const struct run_figures *run)
{
    struct phase_profile *phase = &profile->phases[phase_named(run->phase)];
    phase->runs++;
    phase->tokens += run->lengths.of[AXIS_TOKENS];
    phase->stepwise_runs += run->stepwise;
    phase->overruns += run->overrun_ns > 0;
    phase->worst_overrun_ns = max_u64(phase->worst_overrun_ns, run->overrun_ns);
    if (run->wall_ns != FIGURE_UNKNOWN) {
        phase->wall_runs++;
        phase->wall_ns = figure_add(phase->wall_ns, run->wall_ns);
    }
    if (run->gap_ns != FIGURE_UNKNOWN) {
        phase->gap_ns = figure_add(phase->gap_ns, run->gap_ns);
        if (!histogram_add(&phase->gaps, run->gap_ns))
            return false;
    }
    if (run->span_ns == FIGURE_UNKNOWN)
        return true;
    phase->span_ns += run->span_ns;
    phase->idle_ns += run->idle_ns;
    phase->unattributed_ns += run->unattributed_ns;
    return histogram_add(&phase->spans, run->span_ns);
}

bool profile_add_run(struct profile *profile, const struct run_figures *run)
{
    const struct binding *binding = find_binding(profile, run);
    if (!binding)
        return false;
    bool ok = profile_count_run(profile, run);
    const struct bound_step *bound = binding->steps.items;
    for (size_t first = 0, end = 0; first < binding->steps.count; first = end) {
        while (end < binding->steps.count && bound[end].row == bound[first].row)
            end++;
        ok &= add_executions(bound + first, bound + end, run->steps);
    }
    for (size_t i = 0; i < binding->fusions.count; i++)
        profile->fusions.items[i].count += binding->fusions.items[i];
    return ok;
}

bool profile_add_step(struct profile *profile, enum phase phase, const struct step_label *label, uint32_t dispatches,
                      const struct step_figures *figures)
{
    for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
        if (!has_row(profile, by, !dispatches))
            continue;
        struct row *row = find_row(profile, phase, by, label, !dispatches);
        const struct bound_step bound = {row, 0, dispatches};
        if (!row || !add_executions(&bound, &bound + 1, figures))
            return false;
    }
    return !is_fused(label) || profile_count_fusion(profile, label->name, label->members, 1);
}

bool profile_count_fusion(struct profile *profile, const char *pattern, const char *members, uint64_t count)
{
    struct fusion_count *fusion = find_fusion(profile, pattern, "", members);
    if (fusion)
        fusion->count += count;
    return fusion;
}

bool profile_add_sum(struct profile *profile, enum phase phase, const struct step_label *label, uint64_t count,
                     const struct step_figures *sum)
{
    for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
        if (!has_row(profile, by, false) || !(SUMMED_GROUPINGS >> by & 1))
            continue;
        struct row *row = find_row(profile, phase, by, label, false);
        if (!row)
            return false;
        add_uncharged(row, sum);
        row->count += count;
        row->dispatches = row->charged.count = row->count;
        row->charged.ns = figure_add(row->charged.ns, sum->ns);
        row->charged.flops = row->flops;
        row->charged.bytes = row->bytes;
    }
    return !is_fused(label) || profile_count_fusion(profile, label->name, label->members, count);
}

bool profile_count_logged(struct profile *profile, const struct run_figures *run, uint64_t runs, bool inferred)
{
    struct phase_profile *phase = &profile->phases[phase_named(run->phase)];
    uint64_t tokens = run->lengths.of[AXIS_TOKENS];
    phase->logged = true;
    phase->inferred |= inferred;
    phase->averaged |= runs > 1;
    phase->tokens = tokens && (phase->tokens || !phase->runs) ? figure_add(phase->tokens, tokens * runs) : 0;
    phase->runs += runs;
    phase->stepwise_runs += runs;
    phase->span_ns = figure_add(phase->span_ns, run->span_ns);
    phase->unattributed_ns = figure_add(phase->unattributed_ns, run->unattributed_ns);
    struct histogram spans = {0};
    bool ok = histogram_add(&spans, run->span_ns / runs);
    for (uint32_t i = 0; i < spans.size; i++)
        spans.buckets[i] *= runs;
    spans.count *= runs;
    ok = ok && histogram_merge(&phase->spans, &spans);
    histogram_clear(&spans);
    return ok;
}
