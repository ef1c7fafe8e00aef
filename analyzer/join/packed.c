/* Runs from packed timings, and the plans that they need. A run waits where it is ahead of its plan's definition, or
 * where it was not timed step by step and is ahead of every run that was. */
#include "analyzer/base/message.h"
#include "analyzer/join/state.h"
#include "tracepoints/attribution/desc_check.h"
#include "tracepoints/schema/codec.h"
#include "tracepoints/schema/layer.h"
#include "tracepoints/schema/packing.h"

#include <inttypes.h>

/* Both are far more than the 256 KiB of runs after which a writer repeats a definition. */
enum { WAITING_MAX_BYTES = 32 << 20, UNUSED_MAX_BYTES = 1 << 20 };
enum { RUN_MIN_BYTES = 64 };

/* It lives as long as some context uses it. */
struct known_plan {
    uint64_t id;
    struct plan_desc desc;
    uint32_t words; /* of its definition, or 0 while that is still to come */
    bool warned;
    GQueue uses;
    LIST(uint32_t) attention; /* the steps whose work follows the KV length */
};

/* One context's runs of one plan. */
struct plan_use {
    uint64_t id;
    struct known_plan *plan;
    GList link; /* in the plan's uses */
    struct joined_context *context;
    uint64_t used_at; /* the context's run_bytes then */
    struct attribution *attribution;
    bool sampled; /* a run was timed step by step */
    GQueue waiting;
};

struct packed_run {
    struct run_timings_event event;
    uint64_t wait_ns;
    uint64_t flushes; /* before it came */
    bool uncovered;
};

static size_t bytes_of(const struct packed_run *run)
{
    return sizeof *run + run->event.chunk.count * sizeof(uint64_t) + strlen(run->event.run.label) + 1;
}

/* The copy's words and label follow it in memory. */
static void postpone(struct join *join, struct plan_use *use, const struct packed_run *run)
{
    const struct run_timings_event *event = &run->event;
    struct packed_run *copy = g_malloc(bytes_of(run));
    uint64_t *words = (uint64_t *)(copy + 1);
    *copy = *run;
    copy->event.run.phase = phase_names[phase_named(event->run.phase)];
    copy->event.run.label = memcpy(words + event->chunk.count, event->run.label, strlen(event->run.label) + 1);
    copy->event.chunk.words = memcpy(words, event->chunk.words, event->chunk.count * sizeof *words);
    g_queue_push_tail(&use->waiting, copy);
    join->waiting_bytes += bytes_of(copy);
}

/* Without llama.cpp's batches, the layer has only the graph's shapes to tell a phase by. */
static bool phase_is_inferred(const struct context_event *context, const struct run_event *run)
{
    bool has_batches = run->tokens && strcmp(context->features, GRAPHS_ONLY_FEATURES) != 0;
    return !has_batches && phase_named(run->phase) != PHASE_UNKNOWN && g_str_has_prefix(context->writer, LAYER_NAME);
}

static uint64_t attention_ns(const struct known_plan *plan, const struct run_figures *figures)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < plan->attention.count; i++)
        sum = figure_add(sum, figures->steps[plan->attention.items[i]].ns);
    return sum == FIGURE_UNKNOWN ? 0 : sum;
}

static void take_run(struct join *join, struct plan_use *use, const struct packed_run *run, enum patience patience)
{
    const struct run_timings_event *event = &run->event;
    struct joined_context *context = use->context;
    struct loss *loss = &join->diagnostics->loss;
    if (context->refused)
        return;
    if (join->waiting_bytes + bytes_of(run) > WAITING_MAX_BYTES)
        patience = WAIT_FOR_NOTHING;
    /* A run that is not wanted is still read: it may be the sample for those that are. */
    bool wanted = selection_has_run(join->selection, event->run.label, context->summary.epoch_ns + event->start_ns);
    bool lacks_settings = join->has_settings && !context->summary.described && patience == WAIT_FOR_ALL;
    if (!use->plan->words || !context_is_judged(join, context) || lacks_settings) {
        if (patience == WAIT_FOR_ALL || (patience == WAIT_FOR_DEFINITION && run->flushes == join->flushes)) {
            postpone(join, use, run);
        } else if (wanted && !run->uncovered) {
            loss->runs++;
            loss->undefined_runs++;
        }
        return;
    }
    if (!use->attribution)
        use->attribution = attribution_create(&use->plan->desc);
    need_memory(use->attribution);
    const struct run_figures *read = attribution_read(use->attribution, event);
    if (!read) {
        loss->runs += wanted;
        join->unreadable_runs += wanted;
        return;
    }
    struct run_figures figures = *read;
    figures.wait_ns = run->wait_ns;
    use->sampled |= figures.stepwise;
    context->last_wall_ns = figures.wall_ns;
    shares_add_run(join, context, event, &figures, attention_ns(use->plan, &figures));
    if (wanted && patience == WAIT_FOR_ALL && !use->sampled && figures.span_ns != FIGURE_UNKNOWN)
        postpone(join, use, run);
    else if (wanted && selection_has_phase(join->selection, figures.phase))
        context_publish_run(join, context,
                            (struct joined_run){.figures = &figures,
                                                .event = event,
                                                .inferred = phase_is_inferred(&context->summary.event, &event->run)});
    else
        cards_add_run(join, context, &(struct joined_run){.figures = &figures, .event = event}, false);
}

static void retry_once(struct join *join, struct plan_use *use, enum patience patience)
{
    for (unsigned count = use->waiting.length; count; count--) {
        g_autofree struct packed_run *run = g_queue_pop_head(&use->waiting);
        join->waiting_bytes -= bytes_of(run);
        take_run(join, use, run, patience);
    }
}

/* One of the waiting runs may be the sample that those ahead of it wait for. */
static void retry(struct join *join, struct plan_use *use, enum patience patience)
{
    retry_once(join, use, patience);
    if (use->sampled)
        retry_once(join, use, patience);
}

static void define(struct join *join, struct known_plan *plan, const struct chunk *chunk)
{
    const char *problem = "its content does not match its id";
    if (desc_hash(chunk->words, chunk->count) == plan->id)
        problem = desc_decode(chunk->words, chunk->count, &plan->desc);
    if (!problem)
        problem = desc_check(&plan->desc);
    if (problem) {
        desc_clear(&plan->desc);
        if (!plan->warned)
            diagnostics_damage(join->diagnostics, "a definition of plan %016" PRIx64 " cannot be read: %s", plan->id,
                               problem);
        plan->warned = true;
        return;
    }
    plan->words = chunk->count;
    for (uint32_t i = 0; i < plan->desc.steps.count; i++)
        need_memory(!step_follows(&plan->desc, &plan->desc.steps.items[i], AXIS_KV) || LIST_APPEND(plan->attention, i));
    for (const GList *link = plan->uses.head; link; link = link->next)
        retry(join, link->data, WAIT_FOR_ALL);
}

static struct plan_use *use_plan(struct join *join, struct joined_context *context, uint64_t id)
{
    struct plan_use *use = g_hash_table_lookup(context->uses, &id);
    if (!use) {
        struct known_plan *plan = g_hash_table_lookup(join->plans, &id);
        if (!plan) {
            plan = g_new0(struct known_plan, 1);
            plan->id = id;
            g_hash_table_add(join->plans, plan);
        }
        use = g_new(struct plan_use, 1);
        *use = (struct plan_use){id, plan, .link.data = use, .context = context};
        g_queue_push_tail_link(&plan->uses, &use->link);
        g_hash_table_add(context->uses, use);
    }
    use->used_at = context->run_bytes;
    return use;
}

/* An id stands for its content, so any context's or repeat's chunks fill the holes of another's. */
void packed_add_plan(struct join *join, const struct plan_event *event)
{
    struct known_plan *plan = use_plan(join, context_of(join, event->context), event->plan)->plan;
    struct chunk chunk = event->chunk;
    if (!plan->words && payloads_add(join->plan_payloads, 0, plan->id, &chunk) == PAYLOAD_WHOLE)
        define(join, plan, &chunk);
}

/* Words that cannot be unpacked become none, which fit no plan. */
static void unpack(GArray *plain, struct run_timings_event *event)
{
    if (event->packing == PACKING_PLAIN)
        return;
    uint32_t count = 0;
    if (event->packing == PACKING_DIFFERENCES && event->chunk.count <= PAYLOAD_MAX_WORDS / PACKING_MAX_GROWTH) {
        g_array_set_size(plain, PACKING_MAX_GROWTH * event->chunk.count);
        count = differences_unpack(event->chunk.words, event->chunk.count, (void *)plain->data);
        event->chunk.words = (void *)plain->data;
    }
    event->chunk.total = event->chunk.count = count;
    event->packing = PACKING_PLAIN;
}

void packed_add_timings(struct join *join, const struct run_timings_event *event)
{
    struct packed_run run = {*event, .flushes = join->flushes, .uncovered = join->origin->uncovered};
    struct joined_context *context = context_of(join, event->run.context);
    uint64_t number = event->run.run;
    context->packed = true;
    if (ranges_have(context->ended, number))
        return;
    context->run_bytes += RUN_MIN_BYTES + event->chunk.count * sizeof(uint64_t);
    if (context->refused)
        return;
    context_place_run(join, context, number, context->summary.epoch_ns + event->start_ns);
    /* A slice may begin or end between two chunks of a run, which is no loss. */
    context_claim(join, context, number + (event->chunk.offset > 0), number);
    if (payloads_add(join->run_payloads, context->id, number, &run.event.chunk) != PAYLOAD_WHOLE)
        return;
    context_claim(join, context, number, number + 1);
    ranges_add(context->ended, number, number + 1);
    unpack(join->plain_words, &run.event);
    run.wait_ns = waits_add(context->recent_runs, &run.event);
    bool waited;
    if (event->gap_ns != FIGURE_UNKNOWN && shares_know_wait(&context->shared, number, &waited))
        run.wait_ns = waited ? event->gap_ns : 0;
    struct plan_use *use = use_plan(join, context, event->run.plan);
    take_run(join, use, &run, WAIT_FOR_ALL);
    if (use->sampled)
        retry(join, use, WAIT_FOR_ALL);
}

void packed_retry(struct join *join, struct joined_context *context, enum patience patience)
{
    GHashTableIter uses;
    g_hash_table_iter_init(&uses, context->uses);
    for (void *use; g_hash_table_iter_next(&uses, &use, NULL);)
        retry(join, use, patience);
}

void packed_close(struct joined_context *context)
{
    GHashTableIter uses;
    g_hash_table_iter_init(&uses, context->uses);
    for (struct plan_use *use; g_hash_table_iter_next(&uses, (void **)&use, NULL);) {
        g_clear_pointer(&use->attribution, attribution_free);
        use->sampled = false;
    }
}

void packed_drop_plans(struct join *join, struct joined_context *context, bool all)
{
    GHashTableIter uses;
    g_hash_table_iter_init(&uses, context->uses);
    for (struct plan_use *use; g_hash_table_iter_next(&uses, (void **)&use, NULL);) {
        struct known_plan *plan = use->plan;
        uint64_t unused_bytes = context->run_bytes - use->used_at;
        if (!all && (use->waiting.length || unused_bytes < UNUSED_MAX_BYTES + plan->words * sizeof(uint64_t)))
            continue;
        g_hash_table_iter_remove(&uses);
        g_queue_unlink(&plan->uses, &use->link);
        g_queue_clear_full(&use->waiting, g_free);
        attribution_free(use->attribution);
        g_free(use);
        if (!plan->uses.length) {
            g_hash_table_remove(join->plans, plan);
            desc_clear(&plan->desc);
            free(plan->attention.items);
            g_free(plan);
        }
    }
}
