/* One table: the rows of the JSON, each with its phase. Warnings have no place in it, and go to stderr. */
#include "analyzer/output/roofline.h"
#include "analyzer/output/runs.h"

#include <inttypes.h>

/* Ops are joined as in the other formats. */
static void print_text(FILE *out, const json_t *value)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    fputc('"', out);
    for (size_t i = 0; i < count; i++) {
        const char *text = json_string_value(json_is_array(value) ? json_array_get(value, i) : value);
        const char *first = text + strspn(text, " ");
        if (i)
            fputc('+', out);
        else if (*first ? strchr("=+-@", *first) != NULL : count > 1)
            fputc('\'', out); /* or a spreadsheet would take it for a formula */
        for (; *text; text++)
            fprintf(out, *text == '"' ? "\"%c" : "%c", *text);
    }
    fputc('"', out);
}

static void print_value(FILE *out, const json_t *value)
{
    if (json_is_string(value) || json_is_array(value))
        print_text(out, value);
    else if (json_is_real(value))
        fprintf(out, "%.15g", json_real_value(value));
    else if (!json_is_null(value))
        json_dumpf(value, out, JSON_ENCODE_ANY);
}

bool csv_print(json_t *row, bool keys, FILE *out)
{
    const char *comma = "";
    const char *key;
    json_t *value;
    json_object_foreach(row, key, value)
    {
        fputs(comma, out);
        comma = ",";
        if (keys)
            fputs(key, out);
        else
            print_value(out, value);
    }
    fputc('\n', out);
    json_decref(row);
    return row;
}

/* After the columns that the caller has printed. */
static bool print_row(FILE *out, json_t *row, bool keys)
{
    fputc(',', out);
    return csv_print(row, keys, out);
}

void summary_csv(const struct summary_view *view, FILE *out)
{
    enum grouping by = view->by;
    static const struct row blank = {.label = {"", "", "", "", "", "", "", "", -1, 0}};
    struct profile *profile = view->summary->profile;
    const struct peaks *peaks = &view->peaks;
    fputs("phase,runs,complete", out);
    bool ok = print_row(
        out, row_with_limit(row_to_json(profile->phases, &blank, 0, by), peaks, profile->phases, &blank), true);
    for (enum phase which = 0; which < PHASE_COUNT; which++) {
        const struct phase_profile *phase = &profile->phases[which];
        uint64_t whole_ns = phase_figures(phase).whole_ns;
        size_t count = profile_choose(profile, which, by, &view->rows);
        for (size_t i = 0; ok && i < count; i++) {
            fprintf(out, "%s,%llu,%s", phase_names[which], (unsigned long long)phase->runs,
                    diagnostics_are_complete(view->diagnostics) ? "true" : "false");
            const struct row *row = phase->rows[by].items[i];
            ok = print_row(out, row_with_limit(row_to_json(phase, row, whole_ns, by), peaks, phase, row), false);
        }
    }
    warnings_say(view->diagnostics);
    need_memory(ok);
}

/* A row for each run; with --run, for each step. */
void runs_csv(const struct runs_view *view, FILE *out)
{
    const struct run_log *log = view->runs;
    const char *complete = diagnostics_are_complete(view->diagnostics) ? "true" : "false";
    bool by_step = log->choice.kind == CHOOSE_ONE;
    struct plan_names no_names = {.steps = &(struct step_name){"", "", "", -1, 0}};
    struct comparison blank = {.run = &(struct run){.steps = &(float){0}}, .names = &no_names};
    fputs(by_step ? "complete,context,run" : "complete", out);
    bool ok = print_row(out, by_step ? step_to_json(&blank, 0) : run_to_json(&blank), true);
    for (size_t i = 0; ok && i < log->chosen.count; i++) {
        struct comparison run = peers_compare(&log->chosen.items[i]);
        if (!by_step) {
            fputs(complete, out);
            ok = print_row(out, run_to_json(&run), false);
        }
        for (uint32_t step = 0; ok && run.names && step < run.names->count; step++) {
            fprintf(out, "%s,\"%016" PRIx64 "\",%" PRIu64, complete, run.run->context, run.run->number);
            ok = print_row(out, step_to_json(&run, step), false);
        }
    }
    warnings_say(view->diagnostics);
    need_memory(ok);
}
