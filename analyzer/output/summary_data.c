/* The summary for programs: JSON and CSV. doc/formats.md describes every field. */
#include "analyzer/output/gpu.h"
#include "analyzer/output/requests.h"
#include "analyzer/output/roofline.h"
#include "analyzer/output/runs.h"
#include "tracepoints/table/summary.h"

static const struct column error_columns[] = {
    {"context", NULL, MEMBER_AS(struct error_event, context, COLUMN_ID)},
    {"run", NULL, MEMBER(struct error_event, run)},
    {"status", NULL, MEMBER_AS(struct error_event, status, COLUMN_NAME)},
    {"message", NULL, MEMBER_AS(struct error_event, message, COLUMN_NAME)},
    {0},
};

static json_t *row_to_json(const struct summary_view *view, enum phase phase, const struct row_figures *row)
{
    json_t *object = json_add_record(json_object(), row_columns, 1U << view->by, &(struct row_record){.figures = *row});
    if (!peaks_are_known(&view->peaks))
        return object;
    struct limit_record limit = limit_record(view, phase, row);
    return json_add_record(object, limit_columns, 0, &limit);
}

static json_t *phase_to_json(const struct summary_view *view, enum phase which)
{
    struct phase_table table = summary_table(view, which);
    const struct phase_profile *phase = table.sums;
    struct phase_figures totals = table.totals;
    json_t *rows = json_array();
    for (size_t i = 0; i < table.count; i++)
        json_array_append_new(rows, row_to_json(view, which, &table.rows[i]));
    free(table.rows);
    struct gpu_figures gpu = gpu_figures(&view->summary->gpu[which]);
    const struct member members[] = {
        {"phase", json_string(phase_names[which])},
        {"inferred", json_boolean(phase->inferred)},
        {"runs", figure(phase->runs)},
        {"timed_runs", figure(phase->stepwise_runs)},
        {"tokens", phase->tokens ? figure(phase->tokens) : json_null()},
        {"tokens_per_second", real(totals.tokens_per_second)},
        {"span_ns", figure(totals.span_ns)},
        {"compute_ns", figure(totals.steps_ns)},
        {"idle_ns", figure(totals.idle_ns)},
        {"unattributed_ns", figure(totals.unattributed_ns)},
        {"span_p50_ns", figure(totals.span_p50_ns)},
        {"span_p99_ns", figure(totals.span_p99_ns)},
        {"submit_to_fence_ns", figure(totals.wall_ns)},
        {"between_runs_ns", figure(totals.gap_ns)},
        {"between_runs_p50_ns", figure(totals.gap_p50_ns)},
        {"overruns", figure(phase->overruns)},
        {"worst_overrun_ns", figure(phase->worst_overrun_ns)},
        {"gpu", json_add_record(json_object(), gpu_columns, 0, &gpu)},
        {"ops", rows},
    };
    return json_add_part(object_of(members, LENGTH_OF(members)), view->summary);
}

static json_t *patterns_to_json(const struct profile *profile)
{
    json_t *patterns = json_array();
    for (size_t i = 0; i < profile->fusions.count; i++) {
        struct pattern_figures figures = pattern_figures(profile, i);
        if (!figures.applied && !figures.declined)
            continue;
        json_t *declined = json_object();
        json_t *examples = json_object();
        for (const struct fusion_count *each = &profile->fusions.items[i]; each; each = fusion_next(profile, each)) {
            if (*each->reason) {
                json_object_set_new(declined, each->reason, figure(each->count));
                json_object_set_new(examples, each->reason, json_string(each->example));
            }
        }
        json_array_append_new(patterns, json_pack("{ss so so so so}", "pattern", figures.pattern, "members",
                                                  members_to_json(figures.members), "applied", figure(figures.applied),
                                                  "declined", declined, "examples", examples));
    }
    return patterns;
}

static void add_part_gains(json_t *array, const struct summary_view *view)
{
    struct gain gains[GAINS_SHOWN];
    size_t count = largest_gains(&view->peaks, view->summary->profile, view->by, gains);
    for (const struct gain *gain = gains; gain < gains + count; gain++) {
        json_t *object = json_pack("{ss so so}", "phase", phase_names[gain->phase], "share", real(gain->share), "row",
                                   row_to_json(view, gain->phase, &gain->figures));
        json_array_append_new(array, json_add_part(object, view->summary));
    }
}

static json_t *add_gains(json_t *object, const struct summary_view *view)
{
    const struct peaks *peaks = &view->peaks;
    json_t *array = json_array();
    for (struct part_view part = {0}; part_view_next(&part, view);)
        add_part_gains(array, &part.view);
    const struct member members[] = {
        {"peaks", json_pack("{sf sf so}", "bytes_per_second", peaks->bytes_per_second, "flops_per_second",
                            peaks->flops_per_second, "launch_ns", real(peaks->launch_ns > 0 ? peaks->launch_ns : NAN))},
        {"gains", array},
    };
    return object_with(object, members, LENGTH_OF(members));
}

void summary_json(const void *data, FILE *out)
{
    const struct summary_view *view = data;
    const struct summary *summary = view->summary;
    json_t *phases = json_array();
    json_t *missed = json_object();
    for (struct part_view part = {0}; part_view_next(&part, view);)
        for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
            if (part.summary.profile->phases[phase].runs)
                json_array_append_new(phases, phase_to_json(&part.view, phase));
    for (size_t i = 0; i < summary->missed.count; i++)
        json_object_set_new(missed, summary->missed.items[i].kind, figure(summary->missed.items[i].count));
    const struct member members[] = {
        {"by", json_string(grouping_names[view->by])},
        {"contexts", contexts_to_json(summary)},
        {"phases", phases},
        {"fusions", patterns_to_json(summary->profile)},
        {"stalls", RECORDS_TO_JSON(stall_columns, 0, summary->stalls.items, summary->stalls.count)},
        {"missed", missed},
        {"error_count", figure(summary->error_count)},
        {"errors", RECORDS_TO_JSON(error_columns, 0, summary->errors.items, summary->errors.count)},
        {"slowest_runs", slowest_runs_to_json(view->runs)},
        {"unfinished_runs", unfinished_runs_to_json(view->runs)},
        {"request_totals", request_summaries_to_json(summary)},
    };
    json_t *root = object_with(status_to_json(view->diagnostics), members, LENGTH_OF(members));
    json_print(peaks_are_known(&view->peaks) ? add_gains(root, view) : root, out);
}

static void print_csv_rows(const struct summary_view *view, enum phase phase, FILE *out)
{
    struct phase_table table = summary_table(view, phase);
    for (size_t i = 0; i < table.count; i++) {
        json_t *row = row_to_json(view, phase, &table.rows[i]);
        if (view->summary->part)
            json_object_set_new(row, "settings", json_string(view->summary->part->title));
        fprintf(out, "%s,%" PRIu64 ",%s,", phase_names[phase], table.sums->runs, csv_complete(view->diagnostics));
        csv_print(row, false, out);
    }
    free(table.rows);
}

void summary_csv(const void *data, FILE *out)
{
    const struct summary_view *view = data;
    fputs("phase,runs,complete", out);
    csv_print_keys(row_columns, 1U << view->by, out);
    if (peaks_are_known(&view->peaks))
        csv_print_keys(limit_columns, 0, out);
    fputs(summary_part_count(view->summary) > 1 ? ",settings\n" : "\n", out);
    for (struct part_view part = {0}; part_view_next(&part, view);)
        for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
            print_csv_rows(&part.view, phase, out);
    diagnostics_say(view->diagnostics);
}
