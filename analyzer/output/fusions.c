/* doc/tuning.md describes every field. A page has figures per run, and JSON and CSV their sums. */
#include "analyzer/output/fusions.h"

#include "analyzer/output/json.h"
#include "analyzer/output/summary.h"
#include "tracepoints/table/units.h"

static const char *const kind_names[FUSION_KINDS] = {"pattern", "refusal", "chain"};

/* Without --top, a page shows only so many rows of a table. */
static const size_t usual_rows[FUSION_KINDS] = {50, 50, 10};

/* What the legend must explain. */
enum { USED_ESTIMATE = 1, USED_HARD = 2 };

static void add_number(struct table *table, const char *prefix, double value)
{
    if (isfinite(value))
        table_add_cell(table, "%s%.*f", prefix, value == round(value) ? 0 : decimals_for(fabs(value)), value);
    else
        table_add_cell(table, "-");
}

static const char *meaning_of(const char *reason)
{
    static const char *const meanings[][2] = {
        {"disabled", "it is switched off, as by INFER_FUSION"},
        {"observed", "an eval callback sees every node"},
        {"is_output", "that intermediate is an output"},
        {"multiple_uses", "that intermediate has another user"},
        {"is_view", "a member is read through a view"},
        {"backend", "no one backend has a kernel for it"},
        {"shape", "the kernel needs other sizes, such as one token"},
        {"type", "the kernel needs other types"},
        {"layout", "strides, alignment or the order of nodes"},
    };
    for (size_t i = 0; i < LENGTH_OF(meanings); i++)
        if (strcmp(reason, meanings[i][0]) == 0)
            return meanings[i][1];
    return "";
}

/* Returns what the legend must explain. */
static unsigned add_row(struct table *table, enum fusion_kind kind, const struct fusion_row *row)
{
    if (kind == FUSION_PATTERN)
        table_add_cell(table, "%s (%s)", row->name, row->members);
    else
        table_add_cell(table, "%s%s", row->name, row->hard ? " (hard)" : "");
    add_number(table, "", row->per_run.count);
    if (kind == FUSION_REFUSAL) {
        table_add_cell(table, "%s", row->reason);
        if (row->layer < 0)
            table_add_cell(table, "%s", row->tensor);
        else
            table_add_cell(table, "%s, layer %" PRId32, row->tensor, row->layer);
        table_add_cell(table, "%s", meaning_of(row->reason));
        return 0;
    }
    add_number(table, "", row->per_run.ns / 1e3);
    add_number(table, "", row->share * 100);
    add_number(table, "", row->per_run.barriers_saved);
    add_number(table, "", row->per_run.bytes_saved / 1e6);
    add_number(table, "~", row->per_run.ns_saved / 1e3);
    return (isfinite(row->per_run.ns_saved) ? USED_ESTIMATE : 0) | (row->hard ? USED_HARD : 0);
}

static unsigned print_table(const struct phase_fusions *phase, enum fusion_kind kind, size_t most, struct page *page)
{
    static const char *const subjects[FUSION_KINDS] = {"applied, and its members", "declined", "chain with no pattern"};
    static const char *const figures[] = {"us", "share %", "barriers saved", "MB saved", "us saved", NULL};
    static const char *const texts[] = {"reason", "example tensor", "which means", NULL};
    size_t count = MIN(phase->chosen[kind].length, most);
    unsigned used = 0;
    if (count) {
        struct table table = {0};
        table_add_column(&table, subjects[kind], false);
        table_add_column(&table, "count", true);
        for (const char *const *header = kind == FUSION_REFUSAL ? texts : figures; *header; header++)
            table_add_column(&table, *header, kind != FUSION_REFUSAL);
        const GList *row = phase->chosen[kind].head;
        for (size_t i = 0; i < count; i++, row = row->next)
            used |= add_row(&table, kind, row->data);
        page_table(page, &table);
    }
    if (count < phase->counts[kind])
        page_line(page, "%zu of %s shown", count, count_text(phase->counts[kind], kind_names[kind]).text);
    return used;
}

static void print_notes(const struct phase_fusions *phase, struct page *page)
{
    if (!phase->counts[FUSION_PATTERN])
        page_line(page, "no pattern was applied");
    else if (isfinite(phase->fused_share))
        page_line(page, "fused steps take %.1f%% of a run's %s", phase->fused_share * 100,
                  duration_text((uint64_t)phase->run_ns).text);
    if (isnan(phase->run_ns))
        page_line(page, "times are not known: the runs were not timed");
    if (!phase->has_edges)
        page_line(page, "%srefusals and chains are not known: the input does not have the graph",
                  phase->unplanned ? "savings, " : "");
    else if (!phase->counts[FUSION_REFUSAL])
        page_line(page, "no pattern was declined");
    if (phase->joined)
        page_line(page, "fusions inside rows that join several ops have no time of their own: `summary` counts them");
    if (phase->has_edges && phase->unplanned)
        page_line(page, "some runs came without their graph, and have no part in refusals and chains");
    if (phase->has_edges && !phase->counts[FUSION_CHAIN])
        page_line(page, "every chain of steps has a pattern");
    if (phase->disabled && phase->counts[FUSION_CHAIN])
        page_line(page, "some patterns were switched off, and may cover more of the chains than the trace tells");
}

void fusions_print(const struct fusions *fusions, bool limited, struct page *page)
{
    unsigned used = 0;
    for (size_t i = 0; i < fusions->shown_count; i++) {
        const struct phase_fusions *phase = fusions->shown[i];
        page_heading(page, "%s%s: fusions per run, over %s", phase->name, phase->profile->inferred ? " (inferred)" : "",
                     count_text(phase->profile->runs, "run").text);
        print_notes(phase, page);
        for (enum fusion_kind kind = 0; kind < FUSION_KINDS; kind++)
            used |= print_table(phase, kind, limited ? SIZE_MAX : usual_rows[kind], page);
    }
    if (used & USED_ESTIMATE)
        page_line(page, "~ an estimate, from barriers and bytes: to measure it, diff against a trace with "
                        "INFER_FUSION=off, or ggml's GGML_VK_DISABLE_FUSION=1");
    if (used & USED_HARD)
        page_line(page,
                  "(hard) joins two matmuls or attentions, so one kernel would have to wait for all its workgroups");
}

static json_t *rounded(double value)
{
    return value >= 0 && value < 0x1p62 ? json_integer(llround(value)) : real(value);
}

/* The three kinds have the same fields, so that they fit one table of CSV. */
static json_t *fusion_to_json(const struct fusion_row *row, enum fusion_kind kind)
{
    const struct member members[] = {
        {"name", json_string(row->name)},
        {"members", members_to_json(row->members)},
        {"reason", text(row->reason)},
        {"tensor", text(row->tensor)},
        {"layer", row->layer < 0 ? json_null() : json_integer(row->layer)},
        {"count", rounded(row->total.count)},
        {"total_ns", rounded(row->total.ns)},
        {"share", real(row->share)},
        {"barriers_saved", rounded(row->total.barriers_saved)},
        {"bytes_saved", rounded(row->total.bytes_saved)},
        {"estimated_saved_ns", rounded(row->total.ns_saved)},
        {"hard", kind == FUSION_CHAIN ? json_boolean(row->hard) : json_null()},
    };
    return object_of(members, LENGTH_OF(members));
}

static json_t *rows_to_json(const struct phase_fusions *phase, enum fusion_kind kind)
{
    if (kind != FUSION_PATTERN && !phase->has_edges && !phase->counts[kind])
        return json_null();
    json_t *array = json_array();
    for (const GList *row = phase->chosen[kind].head; row; row = row->next)
        json_array_append_new(array, fusion_to_json(row->data, kind));
    return array;
}

void fusions_print_json(const struct fusions *fusions, const struct diagnostics *diagnostics, FILE *out)
{
    json_t *phases = json_array();
    for (size_t i = 0; i < fusions->shown_count; i++) {
        const struct phase_fusions *phase = fusions->shown[i];
        const struct member members[] = {
            {"phase", json_string(phase->name)},
            {"inferred", json_boolean(phase->profile->inferred)},
            {"runs", figure(phase->profile->runs)},
            {"span_ns", figure(phase_figures(phase->profile).span_ns)},
            {"patterns", rows_to_json(phase, FUSION_PATTERN)},
            {"refusals", rows_to_json(phase, FUSION_REFUSAL)},
            {"chains", rows_to_json(phase, FUSION_CHAIN)},
        };
        json_array_append_new(phases, object_of(members, LENGTH_OF(members)));
    }
    json_print(object_with(status_to_json(diagnostics), &(struct member){"phases", phases}, 1), out);
}

void fusions_print_csv(const struct fusions *fusions, const struct diagnostics *diagnostics, FILE *out)
{
    diagnostics_say(diagnostics);
    fputs("phase,runs,complete,kind,", out);
    csv_print(fusion_to_json(&(struct fusion_row){"", "", "", "", .layer = -1}, FUSION_PATTERN), true, out);
    for (size_t i = 0; i < fusions->shown_count; i++) {
        const struct phase_fusions *phase = fusions->shown[i];
        for (enum fusion_kind kind = 0; kind < FUSION_KINDS; kind++) {
            for (const GList *row = phase->chosen[kind].head; row; row = row->next) {
                fprintf(out, "%s,%" PRIu64 ",%s,%s,", phase->name, phase->profile->runs,
                        diagnostics_are_complete(diagnostics) ? "true" : "false", kind_names[kind]);
                csv_print(fusion_to_json(row->data, kind), false, out);
            }
        }
    }
}
