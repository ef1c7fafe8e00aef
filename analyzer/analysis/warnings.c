/* The warnings that follow from a summary's figures. */
#include "analyzer/analysis/summary.h"
#include "tracepoints/table/summary.h"

#include <inttypes.h>

static void warn_of_loss(struct diagnostics *diagnostics)
{
    const struct loss *loss = &diagnostics->loss;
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
        if (kinds[i].count)
            diagnostics_warn(diagnostics, "%s %s", count_text(kinds[i].count, kinds[i].noun).text, kinds[i].text);
}

static void warn_of_missed(const struct kind_summary *missed, struct diagnostics *diagnostics)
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
        {"opaque_splits",
         "splits of a graph on a backend that tells only their time, such as CUDA or BLAS (rows named SPLIT, with no "
         "time for each op)",
         false},
        {"unknown_layout",
         "splits of a graph with only their time, as this ggml lays out its tensors in a way that is not known", false},
        {"unseen_graphs", "batches with only their time, as ggml is linked so that its calls cannot be wrapped", false},
        {"no_memory", "command buffers in no figure, as the layer ran out of memory or passed its limits", true},
    };
    for (size_t i = 0; i < LENGTH_OF(reasons); i++) {
        if (strcmp(missed->kind, reasons[i].reason) == 0) {
            diagnostics->damaged |= reasons[i].damage;
            diagnostics_warn(diagnostics, "%s: %" PRIu64, reasons[i].text, missed->count);
            return;
        }
    }
    diagnostics_warn(diagnostics, "missed by the layer (%s): %" PRIu64, missed->kind, missed->count);
}

static void warn_of_phase(const struct phase_profile *phase, const char *name, struct diagnostics *diagnostics)
{
    if (phase->overruns)
        diagnostics_warn(diagnostics,
                         "%s: in %s the span exceeds the time from submit to fence; doubt the device's clock", name,
                         count_text(phase->overruns, "run").text);
    if (phase->inferred && !phase->logged)
        diagnostics_warn(diagnostics,
                         "%s: any warm-up is among its runs, as the shim was absent or saw no batch of llama.cpp's",
                         name);
    if (phase->unattributed_ns && !phase->logged)
        diagnostics_warn(diagnostics, "%s: %s of work is in no row, for want of stamps or of a run timed step by step",
                         name, duration_text(phase->unattributed_ns).text);
    if (phase->rows[BY_LABEL].count > PROFILE_LABELS_MAX)
        diagnostics_warn(diagnostics,
                         "%s: the labels after the first %d share the row " OTHER_LABELS
                         "; choose fewer with --label, --since or --until",
                         name, PROFILE_LABELS_MAX);
    if (phase->spans.count && phase->spans.count < phase->runs)
        diagnostics_warn(diagnostics, "%s: %" PRIu64 " of %" PRIu64 " runs have no times; totals cover the others",
                         name, phase->runs - phase->spans.count, phase->runs);
}

static void warn_of_devices(const struct summary *summary, const struct peaks *peaks, struct diagnostics *diagnostics)
{
    const struct context_event *first = NULL;
    const char *unmeasured = NULL;
    bool mixed = false;
    for (size_t i = 0; i < summary->contexts.count; i++) {
        const struct context_event *event = &summary->contexts.items[i].event;
        if (!summary->contexts.items[i].described || !summary->contexts.items[i].runs)
            continue;
        first = first ? first : event;
        mixed |= event->device != first->device || event->model != first->model;
        if (!unmeasured && *peaks->device && *event->device && strcmp(event->device, peaks->device) != 0)
            unmeasured = event->device;
    }
    if (mixed)
        diagnostics_warn(diagnostics, "the figures sum different devices or models: %s",
                         first->pid ? "choose with --device, --model or --context" : "read each log alone");
    if (unmeasured)
        diagnostics_warn(diagnostics, "the peaks were measured on %s, but the runs were on %s", peaks->device,
                         unmeasured);
}

void summary_warn(const struct summary *summary, const struct selection *selection, const struct peaks *peaks,
                  struct diagnostics *diagnostics)
{
    warn_of_loss(diagnostics);
    warn_of_devices(summary, peaks, diagnostics);
    for (size_t i = 0; i < summary->missed.count; i++)
        warn_of_missed(&summary->missed.items[i], diagnostics);
    uint64_t runs = 0;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        runs += summary->profile->phases[phase].runs;
        warn_of_phase(&summary->profile->phases[phase], phase_names[phase], diagnostics);
    }
    for (size_t i = 0; i < summary->contexts.count; i++) {
        const struct context_summary *context = &summary->contexts.items[i];
        if (context->in_flight != FIGURE_UNKNOWN)
            diagnostics_warn(diagnostics,
                             "run %" PRIu64 " of context %016" PRIx64 " was in flight when the trace ended",
                             context->in_flight, context->event.context);
    }
    if (runs)
        return;
    if (selection_is_narrow(selection))
        diagnostics_warn(diagnostics, "no run is in the selection");
    else if (selection->phases == ALL_PHASES)
        diagnostics_warn(diagnostics, "no run could be counted: did one finish while infer:* was enabled and started?");
    else
        diagnostics_warn(diagnostics, "no run is of the phase that was asked for");
}
