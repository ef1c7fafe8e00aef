/* Adds runs to a profile. */
#include "tracepoints/attribution/label.h"
#include "tracepoints/base/plain_text.h"
#include "tracepoints/profile/profile.h"

#include <stdlib.h>

/* Where one step goes: to a row, or with no row to the fusion count at place `step`. */
struct bound_step {
    struct row *row;
    uint32_t step;
    uint32_t alike;      /* the steps that go to the same place, from this one on */
    uint64_t dispatches; /* of all those */
    bool is_view;
};

/* Which rows a plan's steps go to at some lengths. It spares each run all work on strings. */
struct binding {
    uint64_t plan;
    enum phase phase;
    uint32_t tokens;
    uint32_t outputs;
    size_t count;
    struct bound_step steps[]; /* those of one row together */
};

/* Views would only dilute the means of a layer, kernel or backend. */
static bool has_row(const struct profile *profile, enum grouping by, bool is_view)
{
    return by != BY_LABEL && (profile->groupings >> by & 1) && (!is_view || rows_are_ops(by));
}

static bool is_fused(const struct step_label *label)
{
    return strchr(label->members, '+') && strcmp(label->name, SPLIT_OP) != 0;
}

static bool bind_fusion(struct profile *profile, struct binding *binding, const char *pattern, const char *reason,
                        const char *example)
{
    const struct fusion_count *fusion = profile_fusion(profile, pattern, reason, example);
    if (fusion)
        binding->steps[binding->count++] =
            (struct bound_step){.step = (uint32_t)(fusion - profile->fusions.items), .alike = 1};
    return fusion;
}

static bool bind_step(struct profile *profile, struct binding *binding, const struct run_figures *run, uint32_t index)
{
    const struct desc_step *step = &run->desc->steps.items[index];
    struct label_storage storage;
    struct step_label label = step_label(run->desc, step, &run->lengths, &storage);
    if (profile->reshape)
        profile->reshape(storage.shape.text, sizeof storage.shape.text, &run->lengths);
    if (!label_keep(&profile->strings, &label))
        return false;
    for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
        if (!has_row(profile, by, !step->dispatches))
            continue;
        struct row *row = profile_row(profile, binding->phase, by, &label, !step->dispatches);
        if (!row)
            return false;
        binding->steps[binding->count++] =
            (struct bound_step){row, index, 1, step->dispatches, !desc_step_is_timed(step)};
    }
    return !is_fused(&label) || bind_fusion(profile, binding, label.name, "", label.members);
}

static int compare_places(const void *a, const void *b)
{
    const struct bound_step *left = a;
    const struct bound_step *right = b;
    if (left->row != right->row)
        return COMPARE((uintptr_t)left->row, (uintptr_t)right->row);
    return left->row ? COMPARE(left->is_view, right->is_view) : COMPARE(left->step, right->step);
}

static void gather_alike(struct binding *binding)
{
    qsort(binding->steps, binding->count, sizeof *binding->steps, compare_places);
    for (size_t end = binding->count; end > 1; end--) {
        struct bound_step *pair = &binding->steps[end - 2];
        if (compare_places(&pair[0], &pair[1]) == 0) {
            pair[0].alike += pair[1].alike;
            pair[0].dispatches += pair[1].dispatches;
        }
    }
}

static struct binding *create_binding(struct profile *profile, const struct binding *key, const struct run_figures *run)
{
    const struct plan_desc *desc = run->desc;
    size_t most = desc->steps.count * (size_t)(__builtin_popcount(profile->groupings) + 1) + desc->decisions.count;
    struct binding *binding = malloc(sizeof *binding + most * sizeof *binding->steps);
    if (!binding)
        return NULL;
    *binding = *key;
    bool ok = true;
    for (uint32_t i = 0; ok && i < desc->steps.count; i++)
        ok = bind_step(profile, binding, run, i);
    for (size_t i = 0; ok && i < desc->decisions.count; i++) {
        const struct desc_decision *decision = &desc->decisions.items[i];
        const struct desc_node *cause = &desc->nodes.items[decision->cause];
        if (*decision->reason)
            ok = bind_fusion(profile, binding, decision->pattern, decision->reason,
                             *cause->name ? cause->name : cause->op);
    }
    gather_alike(binding);
    if (ok)
        return binding;
    free(binding);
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
        free(binding);
        binding = create_binding(profile, &key, run);
    }
    memmove(profile->bindings + 1, profile->bindings, place * sizeof *profile->bindings);
    profile->bindings[0] = binding;
    return binding;
}

static inline void charge(struct charged *sums, struct charged more)
{
    sums->count += more.count;
    sums->ns = figure_add(sums->ns, more.ns);
    sums->flops = figure_add(sums->flops, more.flops);
    sums->bytes = figure_add(sums->bytes, more.bytes);
}

static void add_work(struct row *row, uint64_t flops, uint64_t bytes)
{
    row->flops = figure_add(row->flops, flops);
    row->bytes = figure_add(row->bytes, bytes);
}

/* Adds a step and those alike. This is the analyzer's inner loop, so the sums stay in registers until its end. */
static bool add_executions(const struct bound_step *first, const struct step_figures *steps)
{
    struct row *row = first->row;
    struct charged charged = {.count = first->alike};
    uint64_t measured = 0;
    uint64_t min = UINT64_MAX;
    uint64_t max = 0;
    for (const struct bound_step *bound = first, *end = first + first->alike; bound < end; bound++) {
        const struct step_figures *figures = &steps[bound->step];
        uint64_t ns = figures->ns;
        if (ns == FIGURE_UNKNOWN) {
            add_work(row, figures->flops, figures->bytes);
            row->marks |= figures->marks;
            charged.count--;
            continue;
        }
        charge(&charged, (struct charged){0, ns, figures->flops, figures->bytes});
        if (figures->marks) {
            row->marks |= figures->marks;
            row->overlapping += (figures->marks & MARK_OVERLAPPING) != 0;
            row->approximate += (figures->marks & MARK_APPROXIMATE) != 0;
            row->query_ns += figures->query_ns;
            if (figures->marks & MARK_ESTIMATED)
                continue;
        }
        min = min_u64(min, ns);
        max = max_u64(max, ns);
        measured++;
        if (!histogram_fill(&row->measured, ns, 1))
            return false;
    }
    if (measured)
        histogram_extend(&row->measured, min, max, measured);
    row->count += first->alike;
    row->dispatches += first->dispatches;
    add_work(row, charged.flops, charged.bytes);
    charge(&row->charged, charged);
    return true;
}

/* Views do no work, and take either no time or an unknown one, all alike. */
static bool add_views(const struct bound_step *first, const struct step_figures *steps)
{
    struct row *row = first->row;
    row->count += first->alike;
    row->dispatches += first->dispatches;
    if (steps[first->step].ns == FIGURE_UNKNOWN)
        return true;
    row->charged.count += first->alike;
    return histogram_add_many(&row->measured, 0, first->alike);
}

bool row_add_step(struct row *row, uint32_t dispatches, const struct step_figures *figures)
{
    return add_executions(&(struct bound_step){row, .alike = 1, .dispatches = dispatches}, figures);
}

bool profile_count_run(struct profile *profile, const struct run_figures *run)
{
    struct phase_profile *phase = &profile->phases[phase_named(run->phase)];
    phase->runs++;
    phase->tokens += phase->uncounted ? 0 : run->lengths.of[AXIS_TOKENS];
    phase->wait_ns = figure_add(phase->wait_ns, run->wait_ns);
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
    for (const struct bound_step *bound = binding->steps; bound < binding->steps + binding->count;
         bound += bound->alike) {
        if (bound->row)
            ok &= (bound->is_view ? add_views : add_executions)(bound, run->steps);
        else
            profile->fusions.items[bound->step].count += bound->alike;
    }
    return ok;
}

struct row *profile_add_labelled(struct profile *profile, const char *label, const struct run_figures *run)
{
    char name[PLAIN_TEXT_MAX];
    snprintf(name, sizeof name, "%s", *label ? label : "(no label)");
    plain_text_fix(name);
    struct row *row = profile_label_row(profile, phase_named(run->phase), name);
    if (!row)
        return NULL;
    row->runs++;
    row->tokens += run->lengths.of[AXIS_TOKENS];
    row->elapsed_ns = figure_add(row->elapsed_ns, run_elapsed_ns(run));
    for (size_t i = 0; run->desc && i < run->desc->steps.count; i++) {
        uint32_t dispatches = run->desc->steps.items[i].dispatches;
        if (dispatches && !row_add_step(row, dispatches, &run->steps[i]))
            return NULL;
    }
    return row;
}

bool profile_add_step(struct profile *profile, enum phase phase, const struct step_label *label, uint32_t dispatches,
                      const struct step_figures *figures)
{
    for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
        if (!has_row(profile, by, !dispatches))
            continue;
        struct row *row = profile_row(profile, phase, by, label, !dispatches);
        if (!row || !row_add_step(row, dispatches, figures))
            return false;
    }
    return !is_fused(label) || profile_count_fusion(profile, label->name, label->members, 1);
}

bool profile_count_fusion(struct profile *profile, const char *pattern, const char *members, uint64_t count)
{
    struct fusion_count *fusion = profile_fusion(profile, pattern, "", members);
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
        struct row *row = profile_row(profile, phase, by, label, false);
        if (!row)
            return false;
        row->marks |= sum->marks;
        row->count += count;
        row->dispatches += count;
        add_work(row, sum->flops, sum->bytes);
        charge(&row->charged, (struct charged){count, sum->ns, sum->flops, sum->bytes});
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
    phase->uncounted |= !tokens;
    phase->tokens = phase->uncounted ? 0 : figure_add(phase->tokens, tokens);
    phase->runs += runs;
    phase->stepwise_runs += runs;
    phase->span_ns = figure_add(phase->span_ns, run->span_ns);
    phase->unattributed_ns = figure_add(phase->unattributed_ns, run->unattributed_ns);
    return histogram_add_many(&phase->spans, run->span_ns / runs, runs);
}
