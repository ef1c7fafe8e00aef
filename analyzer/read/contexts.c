/* Contexts, and the loss that their runs' sequence numbers reveal. */
#include "analyzer/message.h"
#include "analyzer/read/join.h"
#include "tracepoints/profile/summary.h"

struct joined_context *join_find_context(struct join *join, uint64_t id)
{
    struct joined_context *context = id_map_get(&join->contexts, id, sizeof *context);
    if (!context) {
        say("out of memory");
        return NULL;
    }
    if (context->known)
        return context;
    context->known = true;
    context->claimed.first = UINT64_MAX;
    context->last_begun = FIGURE_UNKNOWN;
    context->summary.event.context = id;
    context->summary.host = join->host;
    context->summary.epoch_ns = join->epoch_ns;
    return analysis_keep(join->analysis, &context->summary.host) ? context : NULL;
}

void join_claim(struct joined_context *context, uint64_t first, uint64_t end)
{
    context->claimed.first = min_u64(context->claimed.first, first);
    context->claimed.end = max_u64(context->claimed.end, end);
}

bool join_mark_ended(struct joined_context *context, uint64_t run)
{
    join_claim(context, run, run + 1);
    return ranges_add(&context->ended, run, run + 1) || OUT_OF_MEMORY();
}

static bool keep_texts(struct analysis *analysis, struct context_event *event)
{
    const char **texts[] = {&event->program, &event->writer,   &event->build, &event->backend, &event->device,
                            &event->driver,  &event->features, &event->model, &event->fusion,  &event->clock};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        if (!analysis_keep(analysis, texts[i]))
            return false;
    return true;
}

bool join_context(struct join *join, const union event *event)
{
    if (event->context.schema > TRACE_SCHEMA)
        return FAILED("the trace has schema %u, from %s, and this version reads up to %d: use a newer infer-analyze",
                      event->context.schema, event->context.writer, TRACE_SCHEMA);
    struct joined_context *context = join_find_context(join, event->context.context);
    if (!context)
        return false;
    join_claim(context, event->context.run, event->context.run);
    if (context->summary.described)
        return true;
    context->summary.described = true;
    context->summary.event = event->context;
    return keep_texts(join->analysis, &context->summary.event);
}

bool join_context_end(struct join *join, const union event *event)
{
    struct joined_context *context = join_find_context(join, event->context_end.context);
    if (!context)
        return false;
    join_claim(context, event->context_end.runs, event->context_end.runs);
    context->closed = true;
    packed_rest(context);
    return true;
}

bool join_run_begin(struct join *join, const union event *event)
{
    struct joined_context *context = join_find_context(join, event->run_begin.context);
    if (!context)
        return false;
    uint64_t run = event->run_begin.run;
    join_claim(context, run, run + 1);
    context->last_begun = context->last_begun == FIGURE_UNKNOWN ? run : max_u64(context->last_begun, run);
    return WATCH(join->analysis, begin, &event->run_begin, join->time_ns);
}

bool join_stall(struct join *join, const union event *event)
{
    return analysis_add_stall(join->analysis, &event->stall) &&
           WATCH(join->analysis, stall, join->host, &event->stall, join->time_ns);
}

bool join_error(struct join *join, const union event *event)
{
    struct joined_context *context = join_find_context(join, event->error.context);
    if (!context)
        return false;
    if (event->error.run == FIGURE_UNKNOWN)
        return analysis_add_error(join->analysis, &event->error);
    return ranges_have(&context->ended, event->error.run) ||
           (join_mark_ended(context, event->error.run) && analysis_add_error(join->analysis, &event->error));
}

/* A session may stop, or a program die, in the middle of a run. That run was not lost. */
static bool is_in_flight(const struct joined_context *context)
{
    return !context->closed && context->last_begun != FIGURE_UNKNOWN &&
           context->last_begun + 1 == context->claimed.end && !ranges_have(&context->ended, context->last_begun);
}

static bool finish_context(struct join *join, struct joined_context *context)
{
    struct analysis *analysis = join->analysis;
    if (!packed_finish(join, context) || !detail_finish(join, context))
        return false;
    bool in_flight = is_in_flight(context);
    uint64_t claimed = context->claimed.end - min_u64(context->claimed.first, context->claimed.end);
    analysis->loss.runs = figure_add(analysis->loss.runs, claimed - ranges_size(&context->ended) - in_flight);
    context->summary.in_flight = in_flight ? context->last_begun : FIGURE_UNKNOWN;
    if (!claimed && !context->summary.described)
        return true;
    struct context_summary *summary = LIST_ADD(analysis->contexts);
    if (!summary)
        return OUT_OF_MEMORY();
    *summary = context->summary;
    return keep_texts(analysis, &summary->event);
}

bool join_finish(struct join *join)
{
    for (size_t i = 0; i < join->contexts.all.count; i++)
        if (!finish_context(join, join->contexts.all.items[i]))
            return false;
    return !join->unreadable_runs || analysis_warn(join->analysis, "the timings of %s do not fit their plan",
                                                   count_text(join->unreadable_runs, "run").text);
}

void join_clear(struct join *join)
{
    for (size_t i = 0; i < join->contexts.all.count; i++) {
        struct joined_context *context = join->contexts.all.items[i];
        packed_clear_context(context);
        detail_clear(context);
        ranges_clear(&context->ended);
    }
    id_map_clear(&join->contexts);
    packed_clear(join);
}
