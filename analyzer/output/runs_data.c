/* Single runs for programs: JSON and CSV. doc/formats.md describes every field. */
#include "analyzer/output/runs.h"

static json_t *step_to_json(const struct explained_run *run, uint32_t place)
{
    struct explained_step step = explain_step(run, place);
    return json_add_record(json_object(), step_columns, 0, &step);
}

/* With its causes, and with every step or the worst. */
static json_t *explained_to_json(const struct explained_run *run, bool every_step)
{
    json_t *steps = json_array();
    for (uint32_t i = 0; i < (every_step && run->names ? run->names->count : run->worst_count); i++)
        json_array_append_new(steps, step_to_json(run, every_step ? i : run->worst[i].place));
    const struct member members[] = {{"causes", RECORDS_TO_JSON(part_columns, 0, run->causes, run->cause_count)},
                                     {"steps", steps}};
    return object_with(json_add_record(json_object(), run_columns, RUNS_LISTED, run), members, LENGTH_OF(members));
}

json_t *slowest_runs_to_json(const struct run_analysis *analysis)
{
    json_t *runs = json_array();
    for (size_t i = 0; i < analysis->slowest.count; i++)
        json_array_append_new(runs, explained_to_json(&analysis->slowest.runs[i], false));
    return runs;
}

json_t *unfinished_runs_to_json(const struct run_analysis *analysis)
{
    return RECORDS_TO_JSON(run_columns, RUNS_UNFINISHED, analysis->unfinished.items, analysis->unfinished.count);
}

static size_t listed_count(const struct run_analysis *analysis)
{
    return analysis->blocks.count ? analysis->blocks.count : analysis->chosen.count;
}

static json_t *listed_to_json(const struct run_analysis *analysis, size_t place)
{
    if (analysis->blocks.count)
        return json_add_record(json_object(), block_columns, 0, &analysis->blocks.items[place]);
    struct explained_run run = explain_run(&analysis->chosen.items[place], analysis->id_digits);
    return analysis->choice.kind == CHOOSE_ONE ? explained_to_json(&run, true)
                                               : json_add_record(json_object(), run_columns, RUNS_LISTED, &run);
}

/* There may be millions of runs, so each is printed as it is made, on a line of its own. */
void runs_json(const void *data, FILE *out)
{
    const struct runs_view *view = data;
    const struct run_analysis *analysis = view->runs;
    json_print_part(out, "{", status_to_json(view->diagnostics), JSON_EMBED);
    json_print_part(out, ",\n\"unfinished_runs\": ", unfinished_runs_to_json(analysis), 0);
    fputs(analysis->blocks.count ? ",\n\"runs\": [],\n\"blocks\": [" : ",\n\"runs\": [", out);
    for (size_t i = 0; i < listed_count(analysis); i++)
        json_print_part(out, i ? ",\n" : "\n", listed_to_json(analysis, i), 0);
    fputs("\n]}\n", out);
}

/* A line for each run or block; with --run, for each step. */
void runs_csv(const void *data, FILE *out)
{
    const struct runs_view *view = data;
    const struct run_analysis *analysis = view->runs;
    const char *complete = csv_complete(view->diagnostics);
    bool by_step = analysis->choice.kind == CHOOSE_ONE;
    fputs(by_step ? "complete,context,run" : "complete", out);
    csv_print_keys(by_step ? step_columns : analysis->blocks.count ? block_columns : run_columns, RUNS_LISTED, out);
    fputc('\n', out);
    for (size_t i = 0; !by_step && i < listed_count(analysis); i++) {
        fprintf(out, "%s,", complete);
        csv_print(listed_to_json(analysis, i), false, out);
    }
    for (size_t i = 0; by_step && i < analysis->chosen.count; i++) {
        struct explained_run run = explain_run(&analysis->chosen.items[i], analysis->id_digits);
        for (uint32_t step = 0; run.names && step < run.names->count; step++) {
            fprintf(out, "%s,\"%016" PRIx64 "\",%" PRIu64 ",", complete, run.run.context, run.run.number);
            csv_print(step_to_json(&run, step), false, out);
        }
    }
    diagnostics_say(view->diagnostics);
}
