/* The warnings that follow from an analysis's figures. */
#include "analyzer/analysis/summary.h"
#include "analyzer/output/roofline.h"
#include "tracepoints/table/summary.h"

#include <inttypes.h>

static bool review_loss(struct analysis *analysis)
{
    const struct loss *loss = &analysis->diagnostics.loss;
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
        if (kinds[i].count && !diagnostics_warn(&analysis->diagnostics, "%s %s",
                                                count_text(kinds[i].count, kinds[i].noun).text, kinds[i].text))
            return false;
    return true;
}

static bool review_missed(struct analysis *analysis, const struct missed_summary *missed)
{
    static const struct {
        const char *reason;
        const char *text;
        bool damage;
    } reasons[] = {
        {"recorded_earlier", "command buffers recorded before the session began, which are untimed and in no figure",
         false},
        {"no_queries",
         "dispatches counted but not timed (simultaneous use, a queue with no timestamps, or no query left)", false},
        {"unnamed",
         "dispatches of ggml with no name, and so no known op (start the program with GGML_VK_DEBUG_MARKERS=1)", false},
        {"no_memory", "command buffers in no figure, as the layer ran out of memory or passed its limits", true},
    };
    for (size_t i = 0; i < LENGTH_OF(reasons); i++)
        if (strcmp(missed->reason, reasons[i].reason) == 0)
            return (reasons[i].damage ? diagnostics_damage : diagnostics_warn)(&analysis->diagnostics, "%s: %" PRIu64,
                                                                               reasons[i].text, missed->count);
    return diagnostics_warn(&analysis->diagnostics, "missed by the layer (%s): %" PRIu64, missed->reason,
                            missed->count);
}

static bool review_phase(struct analysis *analysis, enum phase which)
{
    const struct phase_profile *phase = &analysis->profile->phases[which];
    const char *name = phase_names[which];
    if (phase->overruns &&
        !diagnostics_warn(&analysis->diagnostics,
                          "%s: in %s the span exceeds the time from submit to fence; doubt the device's clock", name,
                          count_text(phase->overruns, "run").text))
        return false;
    if (phase->unattributed_ns && !phase->logged &&
        !diagnostics_warn(&analysis->diagnostics,
                          "%s: %s of work is in no row, for want of stamps or of a run timed step by step", name,
                          duration_text(phase->unattributed_ns).text))
        return false;
    if (phase->spans.count && phase->spans.count < phase->runs)
        return diagnostics_warn(&analysis->diagnostics,
                                "%s: %" PRIu64 " of %" PRIu64 " runs have no times; totals cover the others", name,
                                phase->runs - phase->spans.count, phase->runs);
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
            return diagnostics_warn(&analysis->diagnostics,
                                    "the figures sum different devices or models: "
                                    "%s",
                                    first->pid ? "choose with --device, --model or --context" : "read each log alone");
    }
    return true;
}

bool analysis_review(struct analysis *analysis)
{
    bool ok = review_loss(analysis) && review_mixture(analysis) && roofline_review(analysis);
    for (size_t i = 0; ok && i < analysis->missed.count; i++)
        ok = review_missed(analysis, &analysis->missed.items[i]);
    uint64_t runs = 0;
    for (enum phase phase = 0; ok && phase < PHASE_COUNT; phase++) {
        runs += analysis->profile->phases[phase].runs;
        ok = review_phase(analysis, phase);
    }
    for (size_t i = 0; ok && i < analysis->contexts.count; i++) {
        const struct context_summary *context = &analysis->contexts.items[i];
        if (context->in_flight != FIGURE_UNKNOWN)
            ok = diagnostics_warn(&analysis->diagnostics,
                                  "run %" PRIu64 " of context %016" PRIx64 " was in flight when the trace ended",
                                  context->in_flight, context->event.context);
    }
    if (!ok || runs)
        return ok;
    if (selection_is_narrow(&analysis->selection))
        return diagnostics_warn(&analysis->diagnostics, "no run is in the selection");
    return diagnostics_warn(&analysis->diagnostics, "%s",
                            analysis->phases == ALL_PHASES
                                ? "no run could be counted: did one finish while infer:* was enabled and started?"
                                : "no run is of the phase that was asked for");
}
