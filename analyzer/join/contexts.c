/* A context's life, and the loss that the numbers of its runs reveal. */
#include "analyzer/base/message.h"
#include "analyzer/join/state.h"
#include "tracepoints/base/plain_text.h"
#include "tracepoints/table/summary.h"

#include <inttypes.h>

/* Nobody kills a program and has a snapshot taken within this time. */
#define KILL_TO_SNAPSHOT_NS (SECOND_NS / 50)
/* For how long a run is taken to go on, where its process cannot be seen. */
#define UNSEEN_RUN_NS (10 * SECOND_NS)

static void keep_texts(struct joined_context *context)
{
    struct context_event *event = &context->summary.event;
    const char **texts[] = {&context->summary.host, CONTEXT_TEXTS(event)};
    for (size_t i = 0; i < LENGTH_OF(texts); i++) {
        *texts[i] = plain_text_add(&context->strings, *texts[i] ? *texts[i] : "");
        need_memory(*texts[i]);
    }
}

static struct joined_context *add_context(struct join *join, uint64_t id)
{
    const struct selection *selection = join->selection;
    struct joined_context *context = g_new(struct joined_context, 1);
    *context = (struct joined_context){
        .id = id,
        .summary = {.event.context = id, .host = join->origin->host, .epoch_ns = join->origin->epoch_ns},
        .label_matches = selection_matches(selection, CRITERION_LABEL, ""),
        .ended = ranges_new(),
        .claimed.first = UINT64_MAX,
        .covered.first = UINT64_MAX,
        .timely.end = UINT64_MAX,
        .last_begun.number = FIGURE_UNKNOWN,
        .missed = ranges_new(),
        .uses = g_hash_table_new(g_int64_hash, g_int64_equal),
    };
    context->refused = !selection_matches(selection, CRITERION_HOST, join->origin->host) ||
                       !selection_has_context(selection, &context->summary.event, false);
    keep_texts(context);
    g_hash_table_add(join->contexts, context);
    g_ptr_array_add(join->contexts_in_order, context);
    return context;
}

struct joined_context *context_of(struct join *join, uint64_t id)
{
    struct joined_context *context = g_hash_table_lookup(join->contexts, &id);
    if (!context)
        context = add_context(join, id);
    /* A later chunk may be of a new session, which has dated the clock anew after a suspend. */
    if (!context->heard)
        context->summary.epoch_ns = join->origin->epoch_ns;
    context->heard = true;
    return context;
}

const struct context_summary *join_context(const struct join *join, uint64_t id)
{
    const struct joined_context *context = g_hash_table_lookup(join->contexts, &id);
    return context ? &context->summary : NULL;
}

static void widen(struct range *range, uint64_t first, uint64_t end)
{
    *range = (struct range){min_u64(range->first, first), max_u64(range->end, end)};
}

void context_claim(const struct join *join, struct joined_context *context, uint64_t first, uint64_t end)
{
    widen(&context->claimed, first, end);
    if (join->origin->uncovered)
        return;
    if (first < context->covered.first)
        context->covered_from_ns = join->origin->time_ns;
    widen(&context->covered, first, end);
}

void context_place_run(const struct join *join, struct joined_context *context, uint64_t run, uint64_t time_ns)
{
    if (selection_is_before(join->selection, time_ns))
        context->timely.first = max_u64(context->timely.first, run + 1);
    if (selection_is_after(join->selection, time_ns))
        context->timely.end = min_u64(context->timely.end, run);
}

void context_publish_run(struct join *join, struct joined_context *context, struct joined_run run)
{
    if (!context->summary.runs && !settings_filter_takes(join->selection->one_set, context->summary.event.settings))
        context->refused = true;
    if (context->refused)
        return;
    context->summary.runs += run.block ? run.block->runs : 1;
    run.context = &context->summary;
    run.card = cards_add_run(join, context, &run, true);
    PUBLISH(join, run, &run)
}

bool context_is_judged(const struct join *join, const struct joined_context *context)
{
    return context->summary.described || context->refused || !selection_asks(join->selection, CRITERION_PID);
}

bool context_wants_event(const struct join *join, const struct joined_context *context)
{
    return !context->refused && context_is_judged(join, context) && context->label_matches &&
           selection_has_time(join->selection, join->origin->time_ns);
}

void context_describe(struct join *join, const struct context_event *event)
{
    if (event->schema > TRACE_SCHEMA) {
        if (!join->newer_schema)
            join->newer_schema = g_strdup_printf(
                "the trace has schema %u, from %s, and this version reads up to %d: use a newer infer-analyze",
                event->schema, event->writer, TRACE_SCHEMA);
        return;
    }
    struct joined_context *context = context_of(join, event->context);
    if (event->run != FIGURE_UNKNOWN) /* as in the monitor's copy of the event */
        context_claim(join, context, event->run, event->run);
    if (context->summary.described)
        return;
    join->reads_a_context = context->summary.described = true;
    context->summary.event = *event;
    keep_texts(context);
    join->has_settings |= *context->summary.event.settings != '\0';
    context->refused |= !selection_has_context(join->selection, &context->summary.event, true);
    packed_retry(join, context, WAIT_FOR_ALL);
}

void context_take_settings(const struct join *join, struct joined_context *context, const char *settings)
{
    if (strcmp(settings, context->summary.event.settings) != 0) {
        context->summary.event.settings = settings;
        keep_texts(context);
    }
    context->refused |= !selection_matches(join->selection, CRITERION_SETTINGS, settings);
}

/* A session may stop, or a program die, in the middle of a run. So a run that has begun is not yet claimed. */
void context_begin_run(struct join *join, const struct run_event *event)
{
    struct joined_context *context = context_of(join, event->context);
    context_claim(join, context, event->run, event->run);
    context->label_matches = selection_matches(join->selection, CRITERION_LABEL, event->label);
    if (context->last_begun.number == FIGURE_UNKNOWN || event->run > context->last_begun.number) {
        context->last_begun.number = event->run;
        context->last_begun.wanted = selection_has_run(join->selection, event->label, join->origin->time_ns);
        context->last_begun.origin = *join->origin;
        context->last_begun.origin.host = context->summary.host;
    }
    if (context_wants_event(join, context))
        PUBLISH(join, begin, event, join->origin->time_ns)
}

/* Counts the runs before `end` that never came, and notes them as accounted for. Returns how many were lost. */
static uint64_t count_loss(struct join *join, struct joined_context *context, uint64_t end)
{
    const struct range *timely = &context->timely;
    struct range covered = {max_u64(context->covered.first, timely->first), min_u64(end, timely->end)};
    struct range older = {max_u64(context->claimed.first, timely->first),
                          min_u64(min_u64(context->covered.first, context->claimed.end), timely->end)};
    uint64_t lost = ranges_lack(context->ended, covered);
    uint64_t overwritten = ranges_lack(context->ended, older);
    join->diagnostics->loss.runs = figure_add(join->diagnostics->loss.runs, lost);
    if (overwritten && context->covered_from_ns &&
        !selection_is_before(join->selection, context->covered_from_ns - 1)) {
        join->overwritten_runs = figure_add(join->overwritten_runs, overwritten);
        join->covered_from_ns = max_u64(join->covered_from_ns, context->covered_from_ns);
    }
    ranges_add(context->ended, context->claimed.first, max_u64(end, older.end));
    return lost;
}

static bool is_mid_run(const struct joined_context *context)
{
    return !context->closed && !context->refused && context->last_begun.wanted &&
           context->last_begun.number >= context->claimed.end;
}

/* A trace cannot tell a program that died in a run from one that was busy with it, so the process is looked for.
 * A live program's overdue run is of interest all the same: it may hang. */
static bool was_busy(struct join *join, const struct joined_context *context)
{
    const struct origin *begun = &context->last_begun.origin;
    uint64_t age_ns = begun->trace_end_ns ? begun->trace_end_ns - begun->time_ns : FIGURE_UNKNOWN;
    bool overdue = age_ns / 2 > context->last_wall_ns;
    if (!process_is_alive(&context->summary, begun->time_ns))
        return begun->in_snapshot && !overdue && age_ns < KILL_TO_SNAPSHOT_NS;
    if (begun->in_snapshot && overdue && age_ns > SECOND_NS)
        diagnostics_warn(join->diagnostics,
                         "run %" PRIu64 " of context %016" PRIx64 " had been running for %s at the snapshot",
                         context->last_begun.number, context->id, duration_text(age_ns).text);
    return begun->in_snapshot || !overdue;
}

void context_end(struct join *join, struct joined_context *context)
{
    packed_retry(join, context, WAIT_FOR_NOTHING);
    detail_close_runs(join, context, true);
    shares_flush(join, context, true);
    requests_flush(join, context, FIGURE_UNKNOWN);
    if (context->refused)
        return;
    uint64_t lost = count_loss(join, context, context->covered.end);
    bool in_flight = is_mid_run(context) && !was_busy(join, context);
    context->summary.in_flight = in_flight ? context->last_begun.number : FIGURE_UNKNOWN;
    bool is_known = context->summary.described || context->claimed.first < context->claimed.end;
    if (lost || context->summary.runs || in_flight || (is_known && !selection_is_narrow(join->selection)))
        PUBLISH(join, context_end, &context->summary)
}

/* A writer repeats its definitions only after many runs, so a context that is merely idle must not be forgotten. */
bool context_flush(struct join *join, struct joined_context *context, uint64_t now_ns)
{
    bool heard = context->heard;
    context->heard = false;
    if (heard)
        context->heard_ns = now_ns;
    bool alive =
        !context->closed && (heard || context->was_alive) && process_is_alive(&context->summary, context->heard_ns);
    context->was_alive |= alive;
    bool is_silent = !context->was_alive && now_ns > context->heard_ns + SILENCE_NS;
    if (!heard && !alive && (context->closed || context->found_dead || is_silent))
        return false;
    context->found_dead = context->was_alive && !alive;
    packed_retry(join, context, WAIT_FOR_DEFINITION);
    packed_drop_plans(join, context, false);
    detail_close_runs(join, context, false);
    shares_flush(join, context, false);
    requests_flush(join, context, now_ns);
    if (!context->refused)
        count_loss(join, context, context->flushed_end);
    context->flushed_end = context->covered.end;
    const struct origin *begun = &context->last_begun.origin;
    if (is_mid_run(context) && (alive || (!context->was_alive && now_ns < context->heard_ns + UNSEEN_RUN_NS)))
        PUBLISH(join, running, &context->summary, begun->time_ns - begun->epoch_ns)
    return true;
}

void context_free(struct join *join, struct joined_context *context)
{
    g_hash_table_remove(join->contexts, context);
    packed_drop_plans(join, context, true);
    g_hash_table_unref(context->uses);
    detail_clear(context);
    cards_forget(context);
    shares_clear(&context->shared);
    g_clear_pointer(&context->requests, requests_free);
    g_array_unref(context->ended);
    g_array_unref(context->missed);
    string_pool_clear(&context->strings);
    g_free(context);
}
