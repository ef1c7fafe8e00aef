/* Runs from detail events, for a context whose packed timings were not enabled. */
#include "analyzer/base/message.h"
#include "analyzer/join/state.h"

/* An infer:op_dispatch, or else an infer:gpu_timestamp. Either may come first, twice, or not at all. */
struct step_event {
    uint32_t number;
    bool dispatched;
    struct detail_step step;
};

struct detail_run {
    uint64_t number;
    uint64_t time_ns; /* of its first event */
    uint64_t flushes; /* before that */
    enum phase phase;
    uint32_t tokens;
    uint32_t steps;
    GArray *events; /* in the order in which they came */
};

static void free_run(struct detail_run *run)
{
    g_array_unref(run->events);
    g_free(run);
}

/* Puts a step's dispatch before its timestamp. */
static int compare_events(const void *a, const void *b)
{
    const struct step_event *left = a;
    const struct step_event *right = b;
    if (left->number != right->number)
        return left->number < right->number ? -1 : 1;
    return right->dispatched - left->dispatched;
}

static GArray *list_steps(struct detail_run *run)
{
    GArray *steps = g_array_new(false, false, sizeof(struct detail_step));
    g_array_sort(run->events, compare_events);
    const struct step_event *dispatch = NULL;
    for (unsigned i = 0; i < run->events->len; i++) {
        const struct step_event *event = &g_array_index(run->events, struct step_event, i);
        bool listed = dispatch && dispatch->number == event->number;
        if (event->dispatched && !listed) {
            dispatch = event;
            g_array_append_val(steps, event->step);
        } else if (!event->dispatched && listed) {
            struct step_figures *figures = &g_array_index(steps, struct detail_step, steps->len - 1).figures;
            figures->ns = event->step.figures.ns;
            figures->marks |= event->step.figures.marks;
        }
    }
    return steps;
}

static void publish(struct join *join, struct joined_context *context, struct detail_run *run)
{
    g_autoptr(GArray) listed = list_steps(run);
    const struct detail_step *steps = (const void *)listed->data;
    struct run_figures figures = {
        .phase = phase_names[run->phase],
        .lengths.of[AXIS_TOKENS] = run->tokens,
        .span_ns = FIGURE_UNKNOWN,
        .wall_ns = FIGURE_UNKNOWN,
        .gap_ns = FIGURE_UNKNOWN,
        .stepwise = true,
    };
    for (unsigned i = 0; i < listed->len; i++)
        figures.stepwise &= steps[i].figures.ns != FIGURE_UNKNOWN;
    join->diagnostics->loss.partial_runs += listed->len < run->steps;
    context_publish_run(join, context,
                        (struct joined_run){.figures = &figures, .steps = steps, .step_count = listed->len});
}

static void close_run(struct join *join, struct joined_context *context, struct detail_run **slot)
{
    struct detail_run *run = *slot;
    if (!context->packed && run->steps) {
        ranges_add(&context->ended, run->number, run->number + 1);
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
    if (context->packed || ranges_have(&context->ended, number))
        return NULL;
    struct detail_run **slot = &context->open_runs[number % DETAIL_RUNS_OPEN];
    if (*slot && (*slot)->number != number)
        close_run(join, context, slot);
    if (!*slot) {
        *slot = g_new(struct detail_run, 1);
        **slot = (struct detail_run){number, join->origin->time_ns, join->flushes,
                                     .events = g_array_new(false, false, sizeof(struct step_event))};
    }
    return *slot;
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
    run->steps = MAX(event->steps, 1);
    struct step_figures figures = {event->dispatches ? FIGURE_UNKNOWN : 0, event->flops, event->bytes,
                                   .marks = event->marks};
    struct step_event added = {event->step, true, {event->label, event->dispatches, figures}};
    need_memory(label_keep(&context->labels, &added.step.label));
    g_array_append_val(run->events, added);
}

void detail_add_timestamp(struct join *join, const struct gpu_timestamp_event *event)
{
    struct detail_run *run = open_run(join, context_of(join, event->context), event->run);
    struct step_event added = {event->step, .step.figures = {.ns = event->duration_ns, .marks = event->marks}};
    if (run)
        g_array_append_val(run->events, added);
}

/* The runs that stay open move to a new pool of labels, so that the pool does not grow for ever. */
void detail_close_runs(struct join *join, struct joined_context *context, bool all)
{
    struct string_pool labels = {0};
    for (struct detail_run **slot = context->open_runs; slot < context->open_runs + DETAIL_RUNS_OPEN; slot++) {
        if (*slot && (all || (*slot)->flushes < join->flushes))
            close_run(join, context, slot);
        for (unsigned i = 0; *slot && i < (*slot)->events->len; i++) {
            struct step_event *event = &g_array_index((*slot)->events, struct step_event, i);
            need_memory(!event->dispatched || label_keep(&labels, &event->step.label));
        }
    }
    string_pool_clear(&context->labels);
    context->labels = labels;
}

void detail_clear(struct joined_context *context)
{
    for (size_t i = 0; i < DETAIL_RUNS_OPEN; i++)
        g_clear_pointer(&context->open_runs[i], free_run);
    string_pool_clear(&context->labels);
}
