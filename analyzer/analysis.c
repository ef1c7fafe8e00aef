#include "analyzer/analysis.h"

#include "analyzer/message.h"
#include "tracepoints/profile/plain.h"
#include "tracepoints/profile/summary.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

enum { MAX_ERRORS = 20, MAX_STALL_KINDS = 64 };

bool analysis_init(struct analysis *analysis, unsigned groupings, unsigned phases)
{
    *analysis = (struct analysis){.profile = profile_create(groupings), .phases = phases};
    return analysis->profile || OUT_OF_MEMORY();
}

void analysis_clear(struct analysis *analysis)
{
    profile_free(analysis->profile);
    free(analysis->contexts.items);
    free(analysis->stalls.items);
    free(analysis->errors.items);
    free(analysis->warnings.items);
}

bool analysis_keep(struct analysis *analysis, const char **text)
{
    *text = plain_text_add(&analysis->profile->strings, *text ? *text : "");
    return *text || OUT_OF_MEMORY();
}

static bool add_warning(struct analysis *analysis, const char *format, va_list args)
{
    char text[PLAIN_TEXT_MAX];
    vsnprintf(text, sizeof text, format, args);
    const char **warning = LIST_ADD(analysis->warnings);
    if (warning)
        *warning = plain_text_add(&analysis->profile->strings, text);
    return (warning && *warning) || OUT_OF_MEMORY();
}

bool analysis_warn(struct analysis *analysis, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    bool ok = add_warning(analysis, format, args);
    va_end(args);
    return ok;
}

bool analysis_damage(struct analysis *analysis, const char *format, ...)
{
    analysis->damaged = true;
    va_list args;
    va_start(args, format);
    bool ok = add_warning(analysis, format, args);
    va_end(args);
    return ok;
}

bool analysis_give_up(const struct analysis *analysis)
{
    for (size_t i = 0; i < analysis->warnings.count; i++)
        say("%s", analysis->warnings.items[i]);
    return false;
}

bool analysis_add_stall(struct analysis *analysis, const struct stall_event *event)
{
    const char *kind = event->kind;
    if (!analysis_keep(analysis, &kind))
        return false;
    size_t place = 0;
    while (place < analysis->stalls.count && analysis->stalls.items[place].kind != kind)
        place++;
    if (place == MAX_STALL_KINDS)
        return true;
    if (place == analysis->stalls.count && !LIST_ADD(analysis->stalls))
        return OUT_OF_MEMORY();
    struct stall_summary *stall = &analysis->stalls.items[place];
    stall->kind = kind;
    stall->count++;
    stall->total_ns = figure_add(stall->total_ns, event->duration_ns);
    stall->bytes = figure_add(stall->bytes, event->bytes);
    if (stall->longest && event->duration_ns <= stall->longest_ns)
        return true;
    stall->longest_ns = event->duration_ns;
    stall->longest = event->what;
    return analysis_keep(analysis, &stall->longest);
}

bool analysis_add_error(struct analysis *analysis, const struct error_event *event)
{
    if (!WATCH(analysis, error, event))
        return false;
    if (analysis->error_count++ >= MAX_ERRORS)
        return true;
    struct error_event *error = LIST_ADD(analysis->errors);
    if (!error)
        return OUT_OF_MEMORY();
    *error = *event;
    return analysis_keep(analysis, &error->status) && analysis_keep(analysis, &error->message);
}

bool analysis_is_complete(const struct analysis *analysis)
{
    const struct loss *loss = &analysis->loss;
    return !analysis->damaged && !loss->runs && !loss->partial_runs && !loss->events && !loss->packets;
}

static bool review_loss(struct analysis *analysis)
{
    const struct loss *loss = &analysis->loss;
    const struct {
        uint64_t count;
        const char *noun;
        const char *text;
    } kinds[] = {
        {loss->events, "event", "discarded by LTTng: give the channel larger buffers (--subbuf-size, --num-subbuf)"},
        {loss->packets, "packet", "overwritten, lost or unreadable"},
        {loss->runs - loss->undefined_runs, "run", "missing or unreadable, and in no figure"},
        {loss->undefined_runs, "run",
         "left out for want of a plan definition: enable infer:plan, or take a longer slice of the trace"},
        {loss->partial_runs, "run", "with only some of the steps, which are counted: was there a filter?"},
    };
    for (size_t i = 0; i < LENGTH_OF(kinds); i++)
        if (kinds[i].count &&
            !analysis_warn(analysis, "%s %s", count_text(kinds[i].count, kinds[i].noun).text, kinds[i].text))
            return false;
    return true;
}

static bool review_phase(struct analysis *analysis, enum phase which)
{
    const struct phase_profile *phase = &analysis->profile->phases[which];
    const char *name = phase_names[which];
    if (phase->overruns &&
        !analysis_warn(analysis, "%s: in %s the span exceeds the time from submit to fence; doubt the device's clock",
                       name, count_text(phase->overruns, "run").text))
        return false;
    if (phase->unattributed_ns &&
        !analysis_warn(analysis, "%s: %s of work is in no row, for want of stamps or of a run timed step by step", name,
                       duration_text(phase->unattributed_ns).text))
        return false;
    if (phase->spans.count && phase->spans.count < phase->runs)
        return analysis_warn(analysis, "%s: %" PRIu64 " of %" PRIu64 " runs have no times; totals cover the others",
                             name, phase->runs - phase->spans.count, phase->runs);
    return true;
}

/* The texts are pooled, so their addresses tell. */
static bool review_mixture(struct analysis *analysis)
{
    const struct context_event *first = NULL;
    for (size_t i = 0; i < analysis->contexts.count; i++) {
        const struct context_summary *context = &analysis->contexts.items[i];
        if (!context->described || !context->runs)
            continue;
        first = first ? first : &context->event;
        if (context->event.device != first->device || context->event.model != first->model)
            return analysis_warn(analysis, "the figures sum different devices or models: "
                                           "choose with --device, --model or --context");
    }
    return true;
}

bool analysis_review(struct analysis *analysis)
{
    bool ok = review_loss(analysis) && review_mixture(analysis);
    uint64_t runs = 0;
    for (enum phase phase = 0; ok && phase < PHASE_COUNT; phase++) {
        runs += analysis->profile->phases[phase].runs;
        ok = review_phase(analysis, phase);
    }
    for (size_t i = 0; ok && i < analysis->contexts.count; i++) {
        const struct context_summary *context = &analysis->contexts.items[i];
        if (context->in_flight != FIGURE_UNKNOWN)
            ok = analysis_warn(analysis, "run %" PRIu64 " of context %016" PRIx64 " was in flight when the trace ended",
                               context->in_flight, context->event.context);
    }
    if (!ok || runs)
        return ok;
    if (selection_is_narrow(&analysis->selection))
        return analysis_warn(analysis, "no run is in the selection");
    return analysis_warn(analysis, "%s",
                         analysis->phases == ALL_PHASES
                             ? "no run could be counted: did one finish while infer:* was enabled and started?"
                             : "no run is of the phase that was asked for");
}
