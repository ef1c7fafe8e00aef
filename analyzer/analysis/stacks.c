#include "analyzer/analysis/stacks.h"

#include "analyzer/analysis/diff/labels.h"
#include "tracepoints/attribution/label.h"

enum { CACHED_PLANS = 256 };

/* The stack of each of a plan's steps, or NULL for a view. It spares a run all work on strings. */
struct plan_stacks {
    uint64_t key;
    struct stack *of_step[];
};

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
    uint64_t elapsed_ns = figure_add(run->wall_ns, run->wait_ns);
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

static const struct plan_stacks *stacks_of_plan(struct stacks *stacks, const char *model, const struct run_figures *run)
{
    const struct plan_desc *desc = run->desc;
    uint64_t key = hash_mix_text(hash_mix(desc->id, phase_named(run->phase)), model);
    struct plan_stacks *plan = g_hash_table_lookup(stacks->plans, &key);
    if (plan)
        return plan;
    if (g_hash_table_size(stacks->plans) == CACHED_PLANS)
        g_hash_table_remove_all(stacks->plans);
    plan = g_malloc0(sizeof *plan + desc->steps.count * sizeof *plan->of_step);
    plan->key = key;
    g_hash_table_add(stacks->plans, plan);
    for (size_t i = 0; i < desc->steps.count; i++) {
        struct label_storage storage;
        struct step_label label = step_label(desc, &desc->steps.items[i], &run->lengths, &storage);
        plan->of_step[i] =
            desc_step_is_timed(&desc->steps.items[i]) ? stack_of(stacks, model, run->phase, &label) : NULL;
    }
    return plan;
}

static bool add_run(void *user, const struct joined_run *joined)
{
    struct stacks *stacks = user;
    struct run_figures run = *joined->figures;
    const char *model = joined->context->event.model;
    const struct plan_stacks *plan = joined->event ? stacks_of_plan(stacks, model, &run) : NULL;
    for (size_t i = 0; plan && i < run.desc->steps.count; i++)
        if (plan->of_step[i])
            charge(plan->of_step[i], 1, &run.steps[i]);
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
    *stacks =
        (struct stacks){g_ptr_array_new_with_free_func(g_free), summary, g_hash_table_new(hash_stack, are_one_stack),
                        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
    return (struct subscriber){stacks, .run = add_run};
}

void stacks_clear(struct stacks *stacks)
{
    g_hash_table_unref(stacks->plans);
    g_hash_table_unref(stacks->by_frames);
    g_ptr_array_unref(stacks->all);
}
