#include "analyzer/analysis/report/report.h"

#include "analyzer/analysis/runs/explain.h"
#include "analyzer/base/message.h"

enum { GROUPINGS = 1 << BY_SHAPE | 1 << BY_OP | 1 << BY_LAYER | 1 << BY_NODE | 1 << BY_KERNEL };

static bool choose_run(struct report *report, enum phase phase, const struct run_event *run)
{
    if (report->chosen_phase != PHASE_COUNT) {
        const struct kept_run *other = sample_median(&report->phases[report->chosen_phase].sample);
        int digits = id_digits_between(other->context, run->context);
        return FAILED("several contexts have that run: name one, such as --run %s or --run %s",
                      run_name(other->context, other->number, digits).text,
                      run_name(run->context, run->run, digits).text);
    }
    report->chosen_phase = phase;
    sample_clear(&report->phases[phase].sample);
    return true;
}

static bool on_run(void *user, const struct joined_run *joined)
{
    struct report *report = user;
    const struct run_figures *figures = joined->figures;
    enum phase which = phase_named(figures->phase);
    struct phase_report *phase = &report->phases[which];
    if (!joined->event) {
        if (figures->span_ns != FIGURE_UNKNOWN)
            series_add(&phase->by_order, (struct point){.at = phase->by_order.times.count + 1, .ns = figures->span_ns});
        return true;
    }
    const struct run_event *run = &joined->event->run;
    uint64_t started = joined->context->epoch_ns + joined->event->start_ns;
    report->first_run_ns = min_u64(report->first_run_ns, started);
    series_add(&phase->by_clock, (struct point){started, run_elapsed_ns(figures), run->context, run->run});
    bool chosen = run_is_chosen(&report->choice, run->context, run->run);
    if (chosen && !choose_run(report, which, run))
        return false;
    if (chosen || report->chosen_phase != which)
        sample_offer(&phase->sample, &report->summary, started, joined);
    return true;
}

static bool on_request(void *user, const struct joined_request *request)
{
    waterfall_add(&((struct report *)user)->waterfall, request);
    return true;
}

void report_add_interval(struct report *report, enum phase phase, uint64_t since_ns, const struct histogram *times,
                         uint64_t sum_ns)
{
    report->of_history = true;
    report->first_run_ns = min_u64(report->first_run_ns, since_ns);
    if (times->count)
        series_add_many(&report->phases[phase].by_clock, since_ns, times, sum_ns);
}

struct report *report_create(struct peaks peaks, struct run_choice choice,
                             struct subscriber subscribers[REPORT_SUBSCRIBERS])
{
    struct report *report = g_new0(struct report, 1);
    report->peaks = peaks;
    report->choice = choice;
    report->chosen_phase = PHASE_COUNT;
    report->first_run_ns = FIGURE_UNKNOWN;
    subscribers[0] = summary_start(&report->summary, GROUPINGS);
    subscribers[1] = run_analysis_start(&report->runs, (struct run_choice){0});
    subscribers[2] = fusions_start(&report->fusions, &report->summary);
    subscribers[3] = (struct subscriber){report, .run = on_run, .request = on_request};
    return report;
}

bool report_finish(struct report *report, const struct selection *selection)
{
    struct profile *profile = report->summary.profile;
    if (report->choice.kind == CHOOSE_ONE && report->chosen_phase == PHASE_COUNT) {
        for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
            if (profile->phases[phase].logged)
                return FAILED("--run draws a run of a trace: a log does not say when each op ran");
        diagnostics_give_up(&report->diagnostics);
        return FAILED("there is no such run to draw: `infer-analyze runs` lists those that there are");
    }
    run_analysis_finish(&report->runs, &report->summary, selection, &report->diagnostics);
    waterfall_finish(&report->waterfall);
    report->findings = find_top_findings(&report->summary, &report->runs, &report->peaks);
    fusions_finish(&report->fusions, selection, (struct row_choice){.top = TABLE_ROWS_MAX});
    for (enum phase which = 0; which < PHASE_COUNT; which++) {
        struct phase_report *phase = &report->phases[which];
        bool clocked = phase->by_clock.times.count;
        phase->overview = (struct overview){which, &profile->phases[which],
                                            clocked ? &phase->by_clock : &phase->by_order, .clocked = clocked};
        overview_compute(&phase->overview, profile, &report->peaks);
    }
    return true;
}

void report_free(struct report *report)
{
    for (struct phase_report *phase = report->phases; phase < report->phases + PHASE_COUNT; phase++) {
        series_clear(&phase->by_clock);
        series_clear(&phase->by_order);
        sample_clear(&phase->sample);
    }
    fusions_clear(&report->fusions);
    run_analysis_clear(&report->runs);
    summary_clear(&report->summary);
    diagnostics_clear(&report->diagnostics);
    g_free(report);
}
