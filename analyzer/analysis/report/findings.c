#include "analyzer/analysis/report/findings.h"

#include "analyzer/analysis/runs/explain.h"
#include "analyzer/base/message.h"

/* The log has just taken the run if it is one that --run names. */
static bool take_choice(struct findings *findings, enum phase phase)
{
    const struct run *chosen = findings->log.chosen.items;
    if (findings->log.chosen.count > 1)
        return FAILED("several contexts have that run: name one, such as --run %s or --run %s",
                      run_name(chosen[0].context, chosen[0].number).text,
                      run_name(chosen[1].context, chosen[1].number).text);
    findings->chosen_phase = phase;
    sample_clear(&findings->phases[phase].sample);
    return true;
}

static bool add_timed(void *user, const struct joined_run *joined)
{
    const struct context_summary *context = joined->context;
    const struct run_timings_event *event = joined->event;
    const struct run_figures *figures = joined->figures;
    struct findings *findings = user;
    enum phase which = phase_named(event->run.phase);
    struct phase_findings *phase = &findings->phases[which];
    bool chosen = findings->log.chosen.count > findings->chosen_count;
    findings->chosen_count = findings->log.chosen.count;
    if (chosen && !take_choice(findings, which))
        return false;
    struct point point = {context->epoch_ns + event->start_ns, figures->wall_ns, event->run.context, event->run.run};
    if (phase_makes_tokens(which) && figure_add(point.ns, event->gap_ns) != FIGURE_UNKNOWN)
        point.ns += event->gap_ns;
    bool offered = chosen || findings->chosen_phase != which;
    return (series_add(&phase->by_clock, point) &&
            (!offered ||
             sample_offer(&phase->sample, &findings->summary.profile->strings, point.at, event, figures))) ||
           OUT_OF_MEMORY();
}

static bool on_run(void *user, const struct joined_run *run)
{
    const struct run_figures *figures = run->figures;
    if (run->event && !add_timed(user, run))
        return false;
    struct findings *findings = user;
    struct phase_findings *phase = &findings->phases[phase_named(figures->phase)];
    if (!fusions_add_run(findings->fusions, figures))
        return false;
    if (phase->by_clock.times.count || figures->span_ns == FIGURE_UNKNOWN)
        return true;
    struct point point = {.at = phase->by_order.times.count + 1, .ns = figures->span_ns};
    return series_add(&phase->by_order, point) || OUT_OF_MEMORY();
}

struct subscriber findings_start(struct findings *findings, unsigned phases)
{
    findings->chosen_phase = PHASE_COUNT;
    findings->fusions = fusions_create(findings->summary.profile, phases, (struct row_choice){0});
    need_memory(findings->fusions);
    return (struct subscriber){findings, .run = on_run};
}

bool findings_finish(struct findings *findings, const struct selection *selection)
{
    if (findings->log.choice.kind == CHOOSE_ONE && findings->chosen_phase == PHASE_COUNT) {
        for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
            if (findings->summary.profile->phases[phase].logged)
                return FAILED("--run draws a run of a trace: a log does not say when each op ran");
        diagnostics_give_up(&findings->diagnostics);
        return FAILED("there is no such run to draw: `infer-analyze runs` lists those that there are");
    }
    findings->log.choice.kind = CHOOSE_NONE; /* so that it keeps all the runs that did not finish */
    run_log_finish(&findings->log, selection, &findings->diagnostics);
    return fusions_finish(findings->fusions);
}

void findings_clear(struct findings *findings)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        series_clear(&findings->phases[phase].by_clock);
        series_clear(&findings->phases[phase].by_order);
        sample_clear(&findings->phases[phase].sample);
    }
    fusions_free(findings->fusions);
    run_log_clear(&findings->log);
    summary_clear(&findings->summary);
    diagnostics_clear(&findings->diagnostics);
}
