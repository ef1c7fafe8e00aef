/* Contexts, and the loss that their runs' sequence numbers reveal. */
#include "analyzer/base/message.h"
#include "analyzer/join/state.h"
#include "tracepoints/base/plain_text.h"
#include "tracepoints/table/summary.h"

bool join_keep(struct join *join, const char **text)
{
    *text = plain_text_add(&join->strings, *text ? *text : "");
    return *text || OUT_OF_MEMORY();
}

struct join *join_create(const struct selection *selection, struct diagnostics *diagnostics)
{
    struct join *join = calloc(1, sizeof *join);
    need_memory(join);
    *join = (struct join){selection, diagnostics, .host = ""};
    return join;
}

void join_subscribe(struct join *join, struct subscriber subscriber)
{
    struct subscriber *slot = LIST_ADD(join->subscribers);
    need_memory(slot);
    *slot = subscriber;
}

bool join_publish_run(struct join *join, struct joined_context *context, struct joined_run run)
{
    bool ok = true;
    context->summary.runs += run.block ? run.block->runs : 1;
    run.context = &context->summary;
    PUBLISH(ok, join, run, &run);
    return ok;
}

static bool take_event(void *user, enum event_type type, const union event *event, const struct origin *origin)
{
    static bool (*const handlers[EVENT_TYPES])(struct join *, const union event *) = {
        [EVENT_CONTEXT] = join_context,
        [EVENT_CONTEXT_END] = join_context_end,
        [EVENT_PLAN] = join_plan,
        [EVENT_RUN_BEGIN] = join_run_begin,
        [EVENT_RUN_TIMINGS] = join_run_timings,
        [EVENT_LABEL] = join_label,
        [EVENT_STALL] = join_stall,
        [EVENT_ERROR] = join_error,
        [EVENT_MISSED] = join_missed,
        [EVENT_OP_DISPATCH] = join_op_dispatch,
        [EVENT_GPU_TIMESTAMP] = join_gpu_timestamp,
    };
    struct join *join = user;
    join->host = origin->host;
    join->time_ns = origin->time_ns;
    join->epoch_ns = origin->epoch_ns;
    return !handlers[type] || handlers[type](join, event);
}

static bool take_block(void *user, const struct logged_block *block)
{
    struct join *join = user;
    join->host = "";
    struct joined_context *context = join_find_context(join, block->context);
    if (!context || !selection_has_phase(join->selection, block->phase))
        return context;
    join->diagnostics->loss.partial_runs += block->cut;
    struct run_figures mean = {
        .phase = block->phase,
        .lengths.of[AXIS_TOKENS] = block->split ? 0 : block->tokens,
        .span_ns = block->time_ns / block->runs,
        .unattributed_ns = block->unattributed_ns / block->runs,
        .wall_ns = FIGURE_UNKNOWN,
        .gap_ns = FIGURE_UNKNOWN,
        .stepwise = true,
    };
    return join_publish_run(join, context,
                            (struct joined_run){.figures = &mean, .block = block, .inferred = block->inferred});
}

struct sink join_sink(struct join *join)
{
    return (struct sink){join, take_event, take_block};
}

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
    context->timely.end = UINT64_MAX;
    context->summary.event.context = id;
    const struct selection *selection = join->selection;
    context->label_matches = selection_matches(selection, CRITERION_LABEL, "");
    context->refused = !selection_matches(selection, CRITERION_HOST, join->host) ||
                       !selection_has_context(selection, &context->summary.event, false);
    context->summary.host = join->host;
    context->summary.epoch_ns = join->epoch_ns;
    return join_keep(join, &context->summary.host) ? context : NULL;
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

bool join_wants_run(const struct join *join, const char *label, uint64_t time_ns)
{
    const struct selection *selection = join->selection;
    return selection_has_time(selection, time_ns) && selection_matches(selection, CRITERION_LABEL, label);
}

void join_place_run(const struct join *join, struct joined_context *context, uint64_t run, uint64_t time_ns)
{
    if (selection_is_before(join->selection, time_ns))
        context->timely.first = max_u64(context->timely.first, run + 1);
    if (selection_is_after(join->selection, time_ns))
        context->timely.end = min_u64(context->timely.end, run);
}

bool join_has_judged(const struct join *join, const struct joined_context *context)
{
    return context->summary.described || context->refused || !selection_asks(join->selection, CRITERION_PID);
}

/* For a stall or an error that has just come. */
static bool wants_event(const struct join *join, const struct joined_context *context)
{
    return !context->refused && join_has_judged(join, context) && context->label_matches &&
           selection_has_time(join->selection, join->time_ns);
}

static bool keep_texts(struct join *join, struct context_event *event)
{
    const char **texts[] = {&event->program, &event->writer,   &event->build, &event->backend, &event->device,
                            &event->driver,  &event->features, &event->model, &event->fusion,  &event->clock};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        if (!join_keep(join, texts[i]))
            return false;
    return true;
}

bool join_context(struct join *join, const union event *event)
{
    if (event->context.schema > TRACE_SCHEMA) {
        if (join->newer.schema)
            return true;
        join->newer = (struct context_event){.schema = event->context.schema, .writer = event->context.writer};
        return join_keep(join, &join->newer.writer);
    }
    struct joined_context *context = join_find_context(join, event->context.context);
    if (!context)
        return false;
    join_claim(context, event->context.run, event->context.run);
    if (context->summary.described)
        return true;
    context->summary.described = true;
    context->summary.event = event->context;
    if (!keep_texts(join, &context->summary.event))
        return false;
    context->refused |= !selection_has_context(join->selection, &context->summary.event, true);
    return packed_retry(join, context);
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
    context->label_matches = selection_matches(join->selection, CRITERION_LABEL, event->run_begin.label);
    if (context->last_begun == FIGURE_UNKNOWN || run > context->last_begun) {
        context->last_begun = run;
        context->last_is_wanted = join_wants_run(join, event->run_begin.label, join->time_ns);
    }
    bool ok = true;
    if (wants_event(join, context))
        PUBLISH(ok, join, begin, &event->run_begin, join->time_ns);
    return ok;
}

bool join_label(struct join *join, const union event *event)
{
    struct joined_context *context = join_find_context(join, event->label.context);
    if (context)
        context->label_matches = selection_matches(join->selection, CRITERION_LABEL, event->label.label);
    return context;
}

static bool is_repeat(struct join *join, const struct stall_event *stall)
{
    uint64_t hash = id_mix(id_mix(id_mix(1, stall->context), stall->start_ns), stall->duration_ns);
    uint64_t *slot = &join->recent_stalls[hash % RECENT_STALLS];
    bool repeat = *slot == hash;
    *slot = hash;
    return repeat;
}

/* A stall of no context is known only by its host and its time. */
static bool wants_loose_stall(const struct join *join)
{
    const struct selection *selection = join->selection;
    return join_wants_run(join, "", join->time_ns) && selection_matches(selection, CRITERION_HOST, join->host) &&
           !selection_asks(selection, CRITERION_CONTEXT);
}

bool join_stall(struct join *join, const union event *event)
{
    struct joined_context *context = event->stall.context ? join_find_context(join, event->stall.context) : NULL;
    if (event->stall.context && !context)
        return false;
    if (!(context ? wants_event(join, context) : wants_loose_stall(join)) || is_repeat(join, &event->stall))
        return true;
    struct origin origin = {join->host, join->time_ns, join->epoch_ns};
    bool ok = true;
    PUBLISH(ok, join, stall, &origin, &event->stall);
    return ok;
}

bool join_error(struct join *join, const union event *event)
{
    struct joined_context *context = join_find_context(join, event->error.context);
    if (!context)
        return false;
    uint64_t run = event->error.run;
    if (run != FIGURE_UNKNOWN && ranges_have(&context->ended, run))
        return true;
    if (run != FIGURE_UNKNOWN && !join_mark_ended(context, run))
        return false;
    struct origin origin = {join->host, join->time_ns, join->epoch_ns};
    bool ok = true;
    if (wants_event(join, context))
        PUBLISH(ok, join, error, &origin, &event->error);
    return ok;
}

bool join_missed(struct join *join, const union event *event)
{
    struct joined_context *context = join_find_context(join, event->missed.context);
    if (!context)
        return false;
    uint64_t serial = event->missed.serial;
    if (serial == UINT64_MAX || ranges_have(&context->missed, serial) || !wants_event(join, context))
        return true;
    bool ok = ranges_add(&context->missed, serial, serial + 1) || OUT_OF_MEMORY();
    PUBLISH(ok, join, missed, &event->missed);
    return ok;
}

/* A session may stop, or a program die, in the middle of a run. That run was not lost. */
static bool is_in_flight(const struct joined_context *context)
{
    return !context->closed && context->last_begun != FIGURE_UNKNOWN &&
           context->last_begun + 1 == context->claimed.end && !ranges_have(&context->ended, context->last_begun);
}

static bool finish_context(struct join *join, struct joined_context *context)
{
    if (!packed_finish(join, context) || !detail_finish(join, context))
        return false;
    if (context->refused)
        return true;
    bool in_flight = is_in_flight(context);
    struct range expected = {max_u64(context->claimed.first, context->timely.first),
                             min_u64(context->claimed.end - in_flight, context->timely.end)};
    uint64_t lost = ranges_lack(&context->ended, expected);
    join->diagnostics->loss.runs = figure_add(join->diagnostics->loss.runs, lost);
    context->summary.in_flight = in_flight && context->last_is_wanted ? context->last_begun : FIGURE_UNKNOWN;
    bool has_part = lost || context->summary.runs || context->summary.in_flight != FIGURE_UNKNOWN;
    bool is_known = context->summary.described || context->claimed.first < context->claimed.end;
    if (!has_part && (!is_known || selection_is_narrow(join->selection)))
        return true;
    bool ok = keep_texts(join, &context->summary.event);
    PUBLISH(ok, join, context_end, &context->summary);
    return ok;
}

/* Beside contexts that can be read, it is a part that cannot: from a newer host, or damaged. */
static bool review_schema(struct join *join)
{
    if (!join->newer.schema)
        return true;
    if (!diagnostics_damage(
            join->diagnostics,
            "the trace has schema %u, from %s, and this version reads up to %d: use a newer infer-analyze",
            join->newer.schema, join->newer.writer, TRACE_SCHEMA))
        return false;
    for (size_t i = 0; i < join->contexts.all.count; i++)
        if (((const struct joined_context *)join->contexts.all.items[i])->summary.described)
            return true;
    return diagnostics_give_up(join->diagnostics);
}

bool join_finish(struct join *join)
{
    if (!review_schema(join))
        return false;
    for (size_t i = 0; i < join->contexts.all.count; i++)
        if (!finish_context(join, join->contexts.all.items[i]))
            return false;
    return !join->unreadable_runs || diagnostics_warn(join->diagnostics, "the timings of %s do not fit their plan",
                                                      count_text(join->unreadable_runs, "run").text);
}

void join_free(struct join *join)
{
    for (size_t i = 0; i < join->contexts.all.count; i++) {
        struct joined_context *context = join->contexts.all.items[i];
        packed_clear_context(context);
        detail_clear(context);
        ranges_clear(&context->ended);
        ranges_clear(&context->missed);
    }
    id_map_clear(&join->contexts);
    packed_clear(join);
    free(join->subscribers.items);
    string_pool_clear(&join->strings);
    free(join);
}
