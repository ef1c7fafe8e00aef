/* Runs from detail events, for a context whose packed timings were not enabled. */
#include "analyzer/base/message.h"
#include "analyzer/join/state.h"

#include <stdlib.h>

/* The step's number comes first in both, for compare_steps(). */
struct dispatch {
    uint32_t step;
    uint32_t dispatches;
    struct step_label label;
    struct cost cost;
};

struct timestamp {
    uint32_t step;
    uint8_t marks;
    uint64_t ns;
};

struct detail_run {
    uint64_t run;
    uint64_t time_ns; /* of its first event */
    enum phase phase;
    uint32_t tokens;
    uint32_t steps;
    LIST(struct dispatch) dispatches;
    LIST(struct timestamp) timestamps;
};

static void free_run(struct detail_run *run)
{
    if (!run)
        return;
    free(run->dispatches.items);
    free(run->timestamps.items);
    free(run);
}

static int compare_steps(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static struct step_figures figures_of(const struct detail_run *run, const struct dispatch *dispatch)
{
    struct step_figures figures = {.ns = FIGURE_UNKNOWN,
                                   .flops = dispatch->cost.flops,
                                   .bytes = dispatch->cost.bytes,
                                   .marks = dispatch->cost.marks};
    if (!run->timestamps.count)
        return figures;
    const struct timestamp *timestamp =
        bsearch(&dispatch->step, run->timestamps.items, run->timestamps.count, sizeof *timestamp, compare_steps);
    if (timestamp) {
        figures.ns = timestamp->ns;
        figures.marks |= timestamp->marks;
    } else if (!dispatch->dispatches) {
        figures.ns = 0;
    }
    return figures;
}

static bool count_run(struct join *join, struct joined_context *context, struct detail_run *run)
{
    struct dispatch *dispatches = run->dispatches.items;
    qsort(dispatches, run->dispatches.count, sizeof *dispatches, compare_steps);
    if (run->timestamps.count)
        qsort(run->timestamps.items, run->timestamps.count, sizeof *run->timestamps.items, compare_steps);
    struct run_figures whole = {
        .phase = phase_names[run->phase],
        .lengths.of[AXIS_TOKENS] = run->tokens,
        .span_ns = FIGURE_UNKNOWN,
        .wall_ns = FIGURE_UNKNOWN,
        .gap_ns = FIGURE_UNKNOWN,
        .stepwise = true,
    };
    uint32_t steps = 0;
    struct detail_step *listed = calloc(run->dispatches.count, sizeof *listed);
    need_memory(listed);
    for (size_t i = 0; i < run->dispatches.count; i++) {
        if (i && dispatches[i].step == dispatches[i - 1].step)
            continue;
        struct step_figures figures = figures_of(run, &dispatches[i]);
        listed[steps] = (struct detail_step){dispatches[i].label, dispatches[i].dispatches, figures};
        whole.stepwise &= figures.ns != FIGURE_UNKNOWN;
        steps++;
    }
    join->diagnostics->loss.partial_runs += steps < run->steps;
    bool ok =
        join_publish_run(join, context, (struct joined_run){.figures = &whole, .steps = listed, .step_count = steps});
    free(listed);
    return ok;
}

static bool close_run(struct join *join, struct joined_context *context, struct detail_run **slot)
{
    struct detail_run *run = *slot;
    *slot = NULL;
    bool ok = true;
    if (run && !context->packed && run->dispatches.count) {
        ok = join_mark_ended(context, run->run);
        join_place_run(join, context, run->run, run->time_ns);
        bool wanted = !context->refused && join_has_judged(join, context) && join_wants_run(join, "", run->time_ns);
        if (ok && wanted && selection_has_phase(join->selection, phase_names[run->phase]))
            ok = count_run(join, context, run);
    }
    free_run(run);
    return ok;
}

/* Leaves `*run` NULL where the event adds nothing. */
static bool open_run(struct join *join, uint64_t context_id, uint64_t number, struct detail_run **run)
{
    *run = NULL;
    struct joined_context *context = join_find_context(join, context_id);
    if (!context || context->packed || ranges_have(&context->ended, number))
        return context;
    struct detail_run **slot = &context->open_runs[number % DETAIL_RUNS_OPEN];
    if (*slot && (*slot)->run != number && !close_run(join, context, slot))
        return false;
    if (!*slot)
        *slot = calloc(1, sizeof **slot);
    if (!*slot)
        return OUT_OF_MEMORY();
    *run = *slot;
    (*run)->run = number;
    (*run)->time_ns = (*run)->time_ns ? (*run)->time_ns : join->time_ns;
    return true;
}

bool join_op_dispatch(struct join *join, const union event *event)
{
    const struct op_dispatch_event *from = &event->op_dispatch;
    struct detail_run *run;
    if (!open_run(join, from->context, from->run, &run))
        return false;
    if (!run)
        return true;
    run->phase = phase_named(from->phase);
    run->tokens = from->tokens;
    run->steps = from->steps;
    struct dispatch *dispatch = LIST_ADD(run->dispatches);
    if (!dispatch)
        return OUT_OF_MEMORY();
    *dispatch = (struct dispatch){from->step, from->dispatches, from->label, {from->flops, from->bytes, from->marks}};
    return label_keep(&join->strings, &dispatch->label) || OUT_OF_MEMORY();
}

bool join_gpu_timestamp(struct join *join, const union event *event)
{
    const struct gpu_timestamp_event *from = &event->gpu_timestamp;
    struct detail_run *run;
    if (!open_run(join, from->context, from->run, &run))
        return false;
    if (!run)
        return true;
    struct timestamp *timestamp = LIST_ADD(run->timestamps);
    if (!timestamp)
        return OUT_OF_MEMORY();
    *timestamp = (struct timestamp){from->step, from->marks, from->duration_ns};
    return true;
}

bool detail_finish(struct join *join, struct joined_context *context)
{
    for (size_t i = 0; i < DETAIL_RUNS_OPEN; i++)
        if (!close_run(join, context, &context->open_runs[i]))
            return false;
    return true;
}

void detail_clear(struct joined_context *context)
{
    for (size_t i = 0; i < DETAIL_RUNS_OPEN; i++)
        free_run(context->open_runs[i]);
}
