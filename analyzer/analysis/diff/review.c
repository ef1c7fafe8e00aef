/* What differs between the two sides besides their times, and what a reader should beware of. */
#include "analyzer/analysis/diff/diff.h"
#include "analyzer/base/message.h"

#include <inttypes.h>
#include <math.h>

static const char *const side_names[SIDES] = {"before", "after"};

/* Mean lengths within these factors are alike. */
static const double LIKE_TOKENS = 1.02;
static const double LIKE_KV = 1.1;

static bool find_settings(struct diff *diff)
{
    struct setting settings[] = {{.name = "device"}, {.name = "backend"}, {.name = "features"}, {.name = "driver"},
                                 {.name = "model"},  {.name = "writer"},  {.name = "build"},    {.name = "fusion"},
                                 {.name = "timing"}, {.name = "program"}, {.name = "host"}};
    for (int side = 0; side < SIDES; side++) {
        const struct summary *summary = &diff->sides[side].summary;
        for (size_t i = 0; i < summary->contexts.count; i++) {
            const struct context_summary *context = &summary->contexts.items[i];
            const struct context_event *event = &context->event;
            const char *values[LENGTH_OF(settings)] = {event->device, event->backend, event->features, event->driver,
                                                       event->model,  event->writer,  event->build,    event->fusion,
                                                       event->clock,  event->program, context->host};
            for (size_t j = 0; context->runs && j < LENGTH_OF(settings); j++)
                names_add(&settings[j].values[side], values[j]);
        }
    }
    for (size_t i = 0; i < LENGTH_OF(settings); i++) {
        if (!names_differ(&settings[i].values[BEFORE], &settings[i].values[AFTER]))
            continue;
        struct setting *setting = LIST_ADD(diff->settings);
        if (!setting)
            return OUT_OF_MEMORY();
        *setting = settings[i];
    }
    return true;
}

static bool has_warning(const struct diagnostics *diagnostics, const char *text)
{
    for (size_t i = 0; i < diagnostics->warnings.count; i++)
        if (strcmp(diagnostics->warnings.items[i], text) == 0)
            return true;
    return false;
}

static bool take_status(struct diff *diff, int side)
{
    const struct diagnostics *from = &diff->sides[side].diagnostics;
    struct diagnostics *status = &diff->status;
    status->damaged |= from->damaged;
    status->loss.runs += from->loss.runs;
    status->loss.undefined_runs += from->loss.undefined_runs;
    status->loss.partial_runs += from->loss.partial_runs;
    status->loss.events += from->loss.events;
    status->loss.packets += from->loss.packets;
    bool ok = true;
    for (size_t i = 0; ok && i < from->warnings.count; i++) {
        bool shared = has_warning(&diff->sides[!side].diagnostics, from->warnings.items[i]);
        if (!shared || side == BEFORE)
            ok = diagnostics_warn(status, "%s: %s", shared ? "both" : side_names[side], from->warnings.items[i]);
    }
    for (enum phase phase = PHASE_WARMUP + 1; ok && phase < PHASE_COUNT; phase++)
        if (diff->sides[side].phases[phase].runs && !diff->sides[!side].phases[phase].runs)
            ok = diagnostics_warn(status, "%s is not compared: it has runs only %s", phase_names[phase],
                                  side_names[side]);
    return ok;
}

/* Either would let a reader take two inputs for more alike than they are. */
static bool review_inputs(struct diff *diff)
{
    bool logged[SIDES] = {0};
    for (int side = 0; side < SIDES; side++) {
        const struct summary *summary = &diff->sides[side].summary;
        bool named = false;
        for (size_t i = 0; i < summary->contexts.count; i++)
            named |= summary->contexts.items[i].runs && summary->contexts.items[i].described &&
                     *summary->contexts.items[i].event.device;
        if (!named && !diagnostics_warn(&diff->status, "%s does not name its device, so another one would go unnoticed",
                                        side_names[side]))
            return false;
        logged[side] = summary->profile->phases[diff->phases[0].phase].logged;
    }
    return logged[BEFORE] == logged[AFTER] ||
           diagnostics_warn(&diff->status,
                            "a log and a trace are timed differently: the same work takes longer in a log");
}

static bool are_unlike(double a, double b, double factor)
{
    return a > 0 && b > 0 && (a > b * factor || b > a * factor);
}

static bool review_lengths(struct diagnostics *status, const struct phase_diff *phase)
{
    const char *name = phase_names[phase->phase];
    double tokens[SIDES];
    double kv[SIDES];
    for (int side = 0; side < SIDES; side++) {
        tokens[side] = series_mean(phase->series[side], phase->series[side]->tokens);
        kv[side] = series_mean(phase->series[side], phase->series[side]->kv);
    }
    if (are_unlike(tokens[BEFORE], tokens[AFTER], LIKE_TOKENS))
        return diagnostics_warn(status,
                                "%s: the runs are not like for like, with %.4g tokens each before and %.4g after", name,
                                tokens[BEFORE], tokens[AFTER]);
    return !are_unlike(kv[BEFORE], kv[AFTER], LIKE_KV) ||
           diagnostics_warn(status,
                            "%s: attention is not like for like, with a mean KV length of %.6g before and %.6g after",
                            name, round(kv[BEFORE] * 10) / 10, round(kv[AFTER] * 10) / 10);
}

static bool review_samples(struct diagnostics *status, const struct phase_diff *phase, int side)
{
    const struct series *series = phase->series[side];
    const char *name = phase_names[phase->phase];
    if (series->slow_runs > series->runs / 4 && series->runs >= FEWEST_RUNS &&
        !diagnostics_warn(status,
                          "%s: %" PRIu64 " of %" PRIu64 " runs %s were slow, and are not judged: was the device "
                          "warm, and free of other work?",
                          name, series->slow_runs, series->runs, side_names[side]))
        return false;
    if (isnan(phase->margin_ns) || !isnan(scatter_margin(&(struct scatter){0}, series, true)))
        return true;
    return diagnostics_warn(status,
                            "%s: only %" PRIu64 " of %" PRIu64 " runs %s were timed step by step, which is too few "
                            "to judge rows: record for longer, or with INFER_TRACE_BUDGET=100",
                            name, series->timed, series->runs, side_names[side]);
}

bool diff_review(struct diff *diff)
{
    bool ok = find_settings(diff) && take_status(diff, BEFORE) && take_status(diff, AFTER) && review_inputs(diff);
    for (const struct phase_diff *phase = diff->phases; ok && phase < diff->phases + diff->phase_count; phase++)
        ok = review_lengths(&diff->status, phase) && review_samples(&diff->status, phase, BEFORE) &&
             review_samples(&diff->status, phase, AFTER);
    return ok;
}
