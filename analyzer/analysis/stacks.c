#include "analyzer/analysis/stacks.h"

#include "analyzer/analysis/diff/labels.h"
#include "analyzer/analysis/plan_cache.h"
#include "tracepoints/attribution/label.h"

static guint hash_stack(const void *stack)
{
    uint64_t hash = 1;
    for (const char *const *frame = ((const struct stack *)stack)->frames; *frame; frame++)
        hash = hash_mix(hash, (uintptr_t)*frame);
    return (guint)hash;
}

static gboolean are_one_stack(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct stack, sums)) == 0;
}

static struct stack *stack_of(struct stacks *stacks, const char *model, const char *phase,
                              const struct step_label *label)
{
    char layer[32] = "";
    if (label->layer >= 0)
        snprintf(layer, sizeof layer, "layer %d", label->layer);
    const char *frames[STACK_FRAMES] = {*model ? model : "(unnamed model)",
                                        phase_names[phase_named(phase)],
                                        layer,
                                        label->role,
                                        label->name,
                                        label->kernel};
    struct stack wanted = {0};
    for (size_t i = 0, depth = 0; i < STACK_FRAMES; i++)
        if (frames[i] && *frames[i])
            wanted.frames[depth++] = summary_intern(stacks->summary, frames[i]);
    struct stack *stack = g_hash_table_lookup(stacks->by_frames, &wanted);
    if (!stack) {
        stack = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(stacks->by_frames, stack);
        g_ptr_array_add(stacks->all, stack);
    }
    return stack;
}

static void charge(struct stack *stack, uint64_t count, const struct step_figures *sum)
{
    const uint64_t sums[STACK_SUMS] = {sum->ns, count, sum->flops, sum->bytes};
    for (enum stack_sum which = 0; which < STACK_SUMS; which++)
        if (sums[which] != FIGURE_UNKNOWN)
            stack->sums[which] = figure_add(stack->sums[which], sums[which]);
}

/* The time that is in no step. */
static void charge_rest(struct stacks *stacks, const char *model, const struct run_figures *run)
{
    uint64_t elapsed_ns = run_elapsed_ns(run);
    const struct {
        const char *name;
        uint64_t ns;
    } parts[] = {{"idle", run->idle_ns},
                 {"unattributed", run->unattributed_ns},
                 {"host", elapsed_ns == FIGURE_UNKNOWN ? 0 : elapsed_ns - min_u64(elapsed_ns, run->span_ns)}};
    for (size_t i = 0; run->span_ns != FIGURE_UNKNOWN && i < LENGTH_OF(parts); i++)
        if (parts[i].ns && parts[i].ns != FIGURE_UNKNOWN)
            charge(stack_of(stacks, model, run->phase, &(struct step_label){parts[i].name, .layer = -1}), 0,
                   &(struct step_figures){.ns = parts[i].ns});
}

/* The stack of each of the plan's steps, or NULL for a view. */
static struct stack **stacks_of_plan(struct stacks *stacks, const char *model, const struct run_figures *run)
{
    const struct plan_desc *desc = run->desc;
    uint64_t key = hash_mix_text(hash_mix(desc->id, phase_named(run->phase)), model);
    struct stack **of_step = g_hash_table_lookup(stacks->plans, &key);
    if (of_step)
        return of_step;
    of_step = plan_cache_add(stacks->plans, key, g_new(struct stack *, desc->steps.count + 1));
    for (size_t i = 0; i < desc->steps.count; i++) {
        struct label_storage storage;
        struct step_label label = step_label(desc, &desc->steps.items[i], &run->lengths, &storage);
        of_step[i] = desc_step_is_timed(&desc->steps.items[i]) ? stack_of(stacks, model, run->phase, &label) : NULL;
    }
    return of_step;
}

static bool add_run(void *user, const struct joined_run *joined)
{
    struct stacks *stacks = user;
    struct run_figures run = *joined->figures;
    const char *model = joined->context->event.model;
    struct stack **of_step = joined->event ? stacks_of_plan(stacks, model, &run) : NULL;
    for (size_t i = 0; of_step && i < run.desc->steps.count; i++)
        if (of_step[i])
            charge(of_step[i], 1, &run.steps[i]);
    for (size_t i = 0; i < joined->step_count; i++)
        if (joined->steps[i].dispatches)
            charge(stack_of(stacks, model, run.phase, &joined->steps[i].label), 1, &joined->steps[i].figures);
    for (size_t i = 0; joined->block && i < joined->block->rows.count; i++) {
        const struct logged_row *row = &joined->block->rows.items[i];
        charge(stack_of(stacks, model, run.phase, row->label), row->count, &row->sum);
    }
    run.unattributed_ns = joined->block ? joined->block->unattributed_ns : run.unattributed_ns;
    charge_rest(stacks, model, &run);
    return true;
}

void stacks_add_profile(struct stacks *stacks, const char *model, const struct profile *profile)
{
    for (enum phase which = 0; which < PHASE_COUNT; which++) {
        const struct phase_profile *phase = &profile->phases[which];
        for (size_t i = 0; i < phase->rows[BY_NODE].count; i++) {
            const struct row *row = phase->rows[BY_NODE].items[i];
            if (row->charged.ns)
                charge(stack_of(stacks, model, phase_names[which], &row->label), row->count,
                       &(struct step_figures){row->charged.ns, row->flops, .bytes = row->bytes});
        }
        charge_rest(stacks, model,
                    &(struct run_figures){.phase = phase_names[which],
                                          .span_ns = phase->span_ns,
                                          .idle_ns = phase->idle_ns,
                                          .unattributed_ns = phase->unattributed_ns,
                                          .wall_ns = phase->wall_ns,
                                          .wait_ns = phase->wait_ns});
    }
}

struct subscriber stacks_start(struct stacks *stacks, struct summary *summary)
{
    *stacks = (struct stacks){g_ptr_array_new_with_free_func(g_free), summary,
                              g_hash_table_new(hash_stack, are_one_stack), plan_cache_new(g_free)};
    return (struct subscriber){stacks, .run = add_run};
}

void stacks_clear(struct stacks *stacks)
{
    g_hash_table_unref(stacks->plans);
    g_hash_table_unref(stacks->by_frames);
    g_ptr_array_unref(stacks->all);
}
