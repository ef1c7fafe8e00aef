/* Plan definitions and packed timings. A run waits where it is ahead of its plan's definition, or
 * is outside the query sample and ahead of every run that is in it. */
#include "analyzer/base/message.h"
#include "analyzer/join/state.h"
#include "tracepoints/attribution/desc_check.h"
#include "tracepoints/schema/codec.h"
#include "tracepoints/schema/layer.h"

#include <inttypes.h>
#include <stdlib.h>

/* Far more than the 256 KiB after which each context repeats a definition. */
enum { WAITING_MAX_BYTES = 32 << 20 };

struct packed_run {
    struct run_timings_event event;
    uint64_t wait_ns;
};

struct known_plan {
    uint64_t id;
    struct plan_desc desc;
    bool defined;
    bool refused;
    LIST(struct plan_use *) uses;
};

/* One context's runs of one plan. */
struct plan_use {
    uint64_t id;
    struct known_plan *plan;
    struct joined_context *context;
    struct attribution *attribution;
    bool sampled;
    LIST(struct packed_run) waiting; /* they own their words, which their label follows */
};

static size_t bytes_of(const struct run_timings_event *event)
{
    return sizeof *event + event->chunk.count * sizeof *event->chunk.words;
}

static bool postpone(struct join *join, struct plan_use *use, const struct packed_run *run)
{
    const struct run_timings_event *event = &run->event;
    size_t label_size = strlen(event->run.label) + 1;
    uint64_t *words = malloc(event->chunk.count * sizeof *words + label_size);
    struct packed_run *kept = words ? LIST_ADD(use->waiting) : NULL;
    if (!kept) {
        free(words);
        return OUT_OF_MEMORY();
    }
    *kept = *run;
    struct run_timings_event *copy = &kept->event;
    copy->run.phase = phase_names[phase_named(event->run.phase)];
    copy->run.label = memcpy(words + event->chunk.count, event->run.label, label_size);
    copy->chunk.words = memcpy(words, event->chunk.words, event->chunk.count * sizeof *words);
    join->waiting_bytes += bytes_of(copy);
    return true;
}

/* Without the shim's token count, the layer has only the graph's shapes to tell a phase by. */
static bool phase_is_inferred(const struct context_event *context, const struct run_event *run)
{
    return !run->tokens && phase_named(run->phase) != PHASE_UNKNOWN &&
           strncmp(context->writer, LAYER_NAME, strlen(LAYER_NAME)) == 0;
}

static bool take_run(struct join *join, struct plan_use *use, const struct packed_run *run, bool may_wait)
{
    const struct run_timings_event *event = &run->event;
    may_wait = may_wait && join->waiting_bytes + bytes_of(event) <= WAITING_MAX_BYTES;
    if (use->context->refused)
        return true;
    /* A run that is not wanted is still read: it may be the sample for those that are. */
    bool wanted = join_wants_run(join, event->run.label, use->context->summary.epoch_ns + event->start_ns);
    if (!use->plan->defined || !join_has_judged(join, use->context)) {
        if (may_wait)
            return postpone(join, use, run);
        join->diagnostics->loss.runs += wanted;
        join->diagnostics->loss.undefined_runs += wanted;
        return true;
    }
    if (!use->attribution)
        use->attribution = attribution_create(&use->plan->desc);
    if (!use->attribution)
        return OUT_OF_MEMORY();
    const struct run_figures *figures = attribution_read(use->attribution, event);
    if (!figures) {
        join->diagnostics->loss.runs += wanted;
        join->unreadable_runs += wanted;
        return true;
    }
    use->sampled |= figures->stepwise;
    if (!wanted)
        return true;
    if (may_wait && !use->sampled && figures->span_ns != FIGURE_UNKNOWN)
        return postpone(join, use, run);
    if (!selection_has_phase(join->selection, figures->phase))
        return true;
    struct run_figures waited = *figures;
    waited.wait_ns = run->wait_ns;
    bool inferred = phase_is_inferred(&use->context->summary.event, &event->run);
    return join_publish_run(join, use->context,
                            (struct joined_run){.figures = &waited, .event = event, .inferred = inferred});
}

static bool retry_once(struct join *join, struct plan_use *use, bool may_wait)
{
    struct packed_run *events = use->waiting.items;
    size_t count = use->waiting.count;
    memset(&use->waiting, 0, sizeof use->waiting);
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        join->waiting_bytes -= bytes_of(&events[i].event);
        ok = ok && take_run(join, use, &events[i], may_wait);
        free((void *)events[i].event.chunk.words);
    }
    free(events);
    return ok;
}

/* One of the waiting runs may be the sample that those ahead of it wait for. */
static bool retry(struct join *join, struct plan_use *use)
{
    return retry_once(join, use, true) && (!use->sampled || retry_once(join, use, true));
}

static bool define(struct join *join, struct known_plan *plan, const struct chunk *chunk)
{
    const char *problem = "its content does not match its id";
    if (desc_hash(chunk->words, chunk->count) == plan->id)
        problem = desc_decode(chunk->words, chunk->count, &plan->desc);
    if (!problem)
        problem = desc_check(&plan->desc);
    if (problem) {
        desc_clear(&plan->desc);
        bool told = plan->refused;
        plan->refused = true;
        return told || diagnostics_damage(join->diagnostics, "a definition of plan %016" PRIx64 " cannot be read: %s",
                                          plan->id, problem);
    }
    plan->defined = true;
    for (size_t i = 0; i < plan->uses.count; i++)
        if (!retry(join, plan->uses.items[i]))
            return false;
    bool ok = true;
    PUBLISH(ok, join, remember, plan->id, chunk);
    return ok;
}

static bool recall(struct join *join, struct known_plan *plan)
{
    const struct subscriber *watcher = &join->subscribers.items[join->subscribers.count - 1];
    const struct chunk *chunk = !plan->defined && watcher->recall ? watcher->recall(watcher->user, plan->id) : NULL;
    return !chunk || define(join, plan, chunk);
}

bool join_plan(struct join *join, const union event *event)
{
    struct known_plan *plan = id_map_get(&join->plans, event->plan.plan, sizeof *plan);
    if (!plan)
        return OUT_OF_MEMORY();
    if (plan->defined)
        return true;
    /* An id stands for its content, so any context's or repeat's chunks fill the holes of another's. */
    struct chunk chunk = event->plan.chunk;
    enum payload_state state = payloads_add(&join->plan_parts, 0, plan->id, &chunk);
    if (state == PAYLOAD_NO_MEMORY)
        return OUT_OF_MEMORY();
    return state != PAYLOAD_WHOLE || define(join, plan, &chunk);
}

static struct plan_use *find_use(struct join *join, struct joined_context *context, uint64_t plan_id)
{
    struct plan_use *use = id_map_get(&context->uses, plan_id, sizeof *use);
    if (!use || use->plan)
        return use;
    struct known_plan *plan = id_map_get(&join->plans, plan_id, sizeof *plan);
    struct plan_use **slot = plan ? LIST_ADD(plan->uses) : NULL;
    if (!slot)
        return NULL;
    use->plan = plan;
    use->context = context;
    return *slot = use;
}

bool join_run_timings(struct join *join, const union event *event)
{
    struct run_timings_event whole = event->run_timings;
    struct joined_context *context = join_find_context(join, whole.run.context);
    if (!context)
        return false;
    context->packed = true;
    if (context->refused || ranges_have(&context->ended, whole.run.run))
        return true;
    join_place_run(join, context, whole.run.run, context->summary.epoch_ns + whole.start_ns);
    join_claim(context, whole.run.run, whole.run.run + 1);
    enum payload_state state = payloads_add(&join->run_parts, context->id, whole.run.run, &whole.chunk);
    if (state != PAYLOAD_WHOLE)
        return state != PAYLOAD_NO_MEMORY || OUT_OF_MEMORY();
    struct plan_use *use = find_use(join, context, whole.run.plan);
    if (!use)
        return OUT_OF_MEMORY();
    struct packed_run run = {whole, waits_add(&context->waits, &whole)};
    return recall(join, use->plan) && join_mark_ended(context, whole.run.run) && take_run(join, use, &run, true) &&
           (!use->sampled || !use->waiting.count || retry(join, use));
}

bool packed_retry(struct join *join, struct joined_context *context)
{
    for (size_t i = 0; i < context->uses.all.count; i++)
        if (!retry(join, context->uses.all.items[i]))
            return false;
    return true;
}

bool packed_finish(struct join *join, struct joined_context *context)
{
    for (size_t i = 0; i < context->uses.all.count; i++)
        if (!retry_once(join, context->uses.all.items[i], false))
            return false;
    return true;
}

void packed_rest(struct joined_context *context)
{
    for (size_t i = 0; i < context->uses.all.count; i++) {
        struct plan_use *use = context->uses.all.items[i];
        attribution_free(use->attribution);
        use->attribution = NULL;
        use->sampled = false;
    }
}

void packed_clear_context(struct joined_context *context)
{
    packed_rest(context);
    for (size_t i = 0; i < context->uses.all.count; i++) {
        struct plan_use *use = context->uses.all.items[i];
        for (size_t j = 0; j < use->waiting.count; j++)
            free((void *)use->waiting.items[j].event.chunk.words);
        free(use->waiting.items);
    }
    id_map_clear(&context->uses);
}

void packed_clear(struct join *join)
{
    for (size_t i = 0; i < join->plans.all.count; i++) {
        struct known_plan *plan = join->plans.all.items[i];
        desc_clear(&plan->desc);
        free(plan->uses.items);
    }
    id_map_clear(&join->plans);
    payloads_clear(&join->plan_parts);
    payloads_clear(&join->run_parts);
}
