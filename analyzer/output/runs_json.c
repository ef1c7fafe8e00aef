/* Single runs, for programs. doc/json.md describes every field. */
#include "analyzer/analysis/runs/explain.h"
#include "analyzer/output/runs.h"
#include "analyzer/output/values.h"

#include <inttypes.h>

/* As text, since a count of nanoseconds from 1970 needs more than the 53 bits that many parsers keep. */
static json_t *moment(uint64_t ns)
{
    struct short_text clock = clock_text(ns);
    *strchr(clock.text, ' ') = 'T';
    return json_sprintf("%s%06" PRIu64 "Z", clock.text, ns % 1000000);
}

static json_t *step_time(float ns)
{
    return ns >= 0 && ns < 0x1p62F ? json_integer((json_int_t)ns) : json_null();
}

json_t *step_to_json(const struct comparison *comparison, uint32_t place)
{
    const struct step_name *step = &comparison->names->steps[place];
    const struct member members[] = {
        {"step", json_integer(step->step)},
        {"name", json_string(step->name)},
        {"role", text(step->role)},
        {"tensor", text(step->tensor)},
        {"layer", step->layer < 0 ? json_null() : json_integer(step->layer)},
        {"time_ns", step_time(comparison->run->steps[place])},
        {"median_ns", comparison->step_medians ? step_time(comparison->step_medians[place]) : json_null()},
    };
    return object_of(members, LENGTH_OF(members));
}

json_t *run_to_json(const struct comparison *comparison)
{
    const struct run *run = comparison->run;
    struct explanation explanation = explain(comparison);
    const struct member members[] = {
        {"context", id(run->context)},
        {"run", figure(run->number)},
        {"started", moment(run->started_ns)},
        {"phase", json_string(phase_names[run->phase])},
        {"tokens", tokens(run->tokens)},
        {"kv", tokens(run->kv)},
        {"time_ns", figure(run->time_ns)},
        {"median_ns", figure(comparison->median_ns)},
        {"excess_ns", json_integer(comparison->excess_ns)},
        {"peers", figure(comparison->peers)},
        {"cause", text(explanation.cause_count ? part_names[explanation.causes[0]].key : "")},
        {"between_runs_ns", figure(run->gap_ns)},
        {"stalls_ns", figure(run->parts[PART_STALLS])},
        {"host_gap_ns", figure(run->parts[PART_GAP])},
        {"steps_ns", figure(run->parts[PART_STEPS])},
        {"idle_ns", figure(run->parts[PART_IDLE])},
        {"submit_and_wait_ns", figure(run->parts[PART_WAIT])},
        {"stall_count", figure(run->stalls)},
        {"stall_kind", text(run->stalls ? run->stall_kind : "")},
        {"stall_what", text(run->stalls ? run->stall_what : "")},
        {"label", text(run->label ? run->label : "")},
    };
    return object_of(members, LENGTH_OF(members));
}

/* With every step, or with the worst. */
static json_t *explained_to_json(const struct comparison *comparison, bool every_step)
{
    struct explanation explanation = explain(comparison);
    json_t *causes = json_array();
    json_t *steps = json_array();
    for (size_t i = 0; i < explanation.cause_count; i++) {
        enum run_part part = explanation.causes[i];
        append(&causes, json_pack("{ss sI}", "cause", part_names[part].key, "excess_ns",
                                  (json_int_t)comparison->part_excess_ns[part]));
    }
    size_t count = every_step && comparison->names ? comparison->names->count : explanation.worst_count;
    for (uint32_t i = 0; i < count; i++)
        append(&steps, step_to_json(comparison, every_step ? i : explanation.worst[i]));
    const struct member members[] = {{"causes", causes}, {"steps", steps}};
    return object_with(run_to_json(comparison), members, LENGTH_OF(members));
}

json_t *slowest_runs_to_json(const struct run_log *log)
{
    json_t *runs = json_array();
    for (size_t i = 0; log && i < log->slowest.count; i++)
        append(&runs, explained_to_json(&log->slowest.runs[i], false));
    return runs;
}

json_t *unfinished_runs_to_json(const struct run_log *log)
{
    json_t *runs = json_array();
    for (size_t i = 0; log && i < log->unfinished.count; i++) {
        const struct unfinished_run *run = &log->unfinished.items[i];
        const struct member members[] = {
            {"context", id(run->context)},
            {"run", figure(run->number)},
            {"started", moment(run->started_ns)},
            {"phase", json_string(phase_names[run->phase])},
            {"tokens", tokens(run->tokens)},
            {"kv", tokens(run->kv)},
            {"status", text(run->status ? run->status : "")},
            {"message", text(run->status ? run->message : "")},
            {"label", text(run->label)},
        };
        append(&runs, object_of(members, LENGTH_OF(members)));
    }
    return runs;
}

/* Takes the value over. */
static bool print_value(FILE *out, const char *before, json_t *value, size_t flags)
{
    fputs(before, out);
    json_dumpf(value, out, flags | JSON_ENCODE_ANY); /* main() checks the stream */
    json_decref(value);
    return value;
}

/* There may be millions of runs, so each is printed as it is made, on a line of its own. */
void runs_json(const struct runs_view *view, FILE *out)
{
    const struct run_log *log = view->runs;
    fputc('{', out);
    bool ok = print_value(out, "", status_to_json(view->diagnostics), JSON_EMBED) &&
              print_value(out, ",\n\"unfinished_runs\": ", unfinished_runs_to_json(log), 0);
    fputs(",\n\"runs\": [", out);
    for (size_t i = 0; ok && i < log->chosen.count; i++) {
        struct comparison comparison = peers_compare(&log->chosen.items[i]);
        json_t *run = log->choice.kind == CHOOSE_ONE ? explained_to_json(&comparison, true) : run_to_json(&comparison);
        ok = print_value(out, i ? ",\n" : "\n", run, 0);
    }
    fputs("\n]}\n", out);
    need_memory(ok);
}
