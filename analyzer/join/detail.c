/* Runs from detail events, for a context whose packed timings were not enabled. */
#include "analyzer/base/message.h"
#include "analyzer/join/state.h"

struct detail_run {
    uint64_t number;
    uint64_t time_ns; /* of its first event */
    uint64_t flushes; /* before that */
    enum phase phase;
    uint32_t tokens;
    uint32_t step_count;
    GTree *steps; /* of struct detail_step, by number; a step has no name until its infer:op_dispatch has come */
};

static void free_run(struct detail_run *run)
{
    g_tree_unref(run->steps);
    g_free(run);
}

static int compare_numbers(const void *a, const void *b, G_GNUC_UNUSED void *user)
{
    return COMPARE(GPOINTER_TO_UINT(a), GPOINTER_TO_UINT(b));
}

static void publish(struct join *join, struct joined_context *context, struct detail_run *run)
{
    g_autofree struct detail_step *steps = g_new(struct detail_step, g_tree_nnodes(run->steps));
    size_t count = 0;
    struct run_figures figures = {
        .phase = phase_names[run->phase],
        .lengths.of[AXIS_TOKENS] = run->tokens,
        .span_ns = FIGURE_UNKNOWN,
        .wall_ns = FIGURE_UNKNOWN,
        .gap_ns = FIGURE_UNKNOWN,
        .stepwise = true,
    };
    for (GTreeNode *node = g_tree_node_first(run->steps); node; node = g_tree_node_next(node)) {
        const struct detail_step *step = g_tree_node_value(node);
        if (step->label.name) {
            steps[count++] = *step;
            figures.stepwise &= step->figures.ns != FIGURE_UNKNOWN;
        }
    }
    join->diagnostics->loss.partial_runs += count < run->step_count;
    context_publish_run(join, context, (struct joined_run){.figures = &figures, .steps = steps, .step_count = count});
}

static void close_run(struct join *join, struct joined_context *context, struct detail_run **slot)
{
    struct detail_run *run = *slot;
    if (!context->packed && run->step_count) {
        ranges_add(context->ended, run->number, run->number + 1);
        context_place_run(join, context, run->number, run->time_ns);
        if (!context->refused && context_is_judged(join, context) &&
            selection_has_run(join->selection, "", run->time_ns) &&
            selection_has_phase(join->selection, phase_names[run->phase]))
            publish(join, context, run);
    }
    g_clear_pointer(slot, free_run);
}

/* NULL where the event adds nothing. */
static struct detail_run *open_run(struct join *join, struct joined_context *context, uint64_t number)
{
    if (context->packed || ranges_have(context->ended, number))
        return NULL;
    struct detail_run **slot = &context->open_runs[number % DETAIL_RUNS_OPEN];
    if (*slot && (*slot)->number != number)
        close_run(join, context, slot);
    if (!*slot) {
        *slot = g_new(struct detail_run, 1);
        **slot = (struct detail_run){number, join->origin->time_ns, join->flushes,
                                     .steps = g_tree_new_full(compare_numbers, NULL, NULL, g_free)};
    }
    return *slot;
}

/* Either of a step's two events may come first, twice, or not at all. */
static struct detail_step *step_of(struct detail_run *run, uint32_t number)
{
    struct detail_step *step = g_tree_lookup(run->steps, GUINT_TO_POINTER(number));
    if (!step) {
        step = g_memdup2(&(struct detail_step){.figures.ns = FIGURE_UNKNOWN}, sizeof *step);
        g_tree_insert(run->steps, GUINT_TO_POINTER(number), step);
    }
    return step;
}

void detail_add_dispatch(struct join *join, const struct op_dispatch_event *event)
{
    struct joined_context *context = context_of(join, event->context);
    struct detail_run *run = open_run(join, context, event->run);
    if (!run)
        return;
    context_claim(join, context, event->run, event->run + 1);
    run->phase = phase_named(event->phase);
    run->tokens = event->tokens;
    run->step_count = MAX(event->steps, 1);
    struct detail_step *step = step_of(run, event->step);
    struct step_figures figures = {event->dispatches ? step->figures.ns : 0, event->flops, event->bytes,
                                   .marks = event->marks | step->figures.marks};
    *step = (struct detail_step){event->label, event->dispatches, figures};
    need_memory(label_keep(&context->labels[run->flushes % 2], &step->label));
}

void detail_add_timestamp(struct join *join, const struct gpu_timestamp_event *event)
{
    struct detail_run *run = open_run(join, context_of(join, event->context), event->run);
    if (!run)
        return;
    struct step_figures *figures = &step_of(run, event->step)->figures;
    figures->ns = event->duration_ns;
    figures->marks |= event->marks;
}

void detail_close_runs(struct join *join, struct joined_context *context, bool all)
{
    for (struct detail_run **slot = context->open_runs; slot < context->open_runs + DETAIL_RUNS_OPEN; slot++)
        if (*slot && (all || (*slot)->flushes < join->flushes))
            close_run(join, context, slot);
    string_pool_clear(&context->labels[(join->flushes + 1) % 2]); /* no run that is still open uses this one */
}

void detail_clear(struct joined_context *context)
{
    for (size_t i = 0; i < DETAIL_RUNS_OPEN; i++)
        g_clear_pointer(&context->open_runs[i], free_run);
    string_pool_clear(&context->labels[0]);
    string_pool_clear(&context->labels[1]);
}
