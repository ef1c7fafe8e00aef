/* The columns of fusions, and the reports that follow from them. doc/tuning.md describes every field. */
#include "analyzer/output/fusions.h"

#include "analyzer/output/json.h"

static const char *const kind_names[FUSION_KINDS] = {"pattern", "refusal", "chain"};

/* Without --top, a page shows only so many rows of a table. */
static const size_t usual_rows[FUSION_KINDS] = {50, 50, 10};

/* What the legend must explain. */
enum { USED_ESTIMATE = 1, USED_HARD = 2 };

/* Only pages need the texts. */
struct fusion_record {
    struct fusion_row row;
    const char *title;
    const char *example;
    const char *meaning;
};

/* The traits of a table are 1 << its kind. */
enum { REFUSALS = 1 << FUSION_REFUSAL, NOT_REFUSALS = 1 << FUSION_PATTERN | 1 << FUSION_CHAIN };

static struct short_text number_cell(double value)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.*f", value == round(value) ? 0 : decimals_for(fabs(value)), value);
    return result;
}

#define ROW(member) MEMBER(struct fusion_record, row.member)
#define ROW_AS(member, type) MEMBER_AS(struct fusion_record, row.member, type)
#define FIGURE(member) ROW(member), .not_on_pages = REFUSALS, .cell = number_cell

/* A page has figures per run, and JSON and CSV their sums. There all kinds have the same fields, to fit one table. */
static const struct column columns[] = {
    {NULL, "", MEMBER(struct fusion_record, title)},
    {NULL, "count", ROW(per_run.count), .cell = number_cell},
    {"name", NULL, ROW_AS(name, COLUMN_NAME)},
    {"members", NULL, ROW_AS(members, COLUMN_LIST)},
    {"reason", "reason", ROW(reason), .not_on_pages = NOT_REFUSALS},
    {NULL, "example tensor", MEMBER(struct fusion_record, example), .unless = NOT_REFUSALS},
    {NULL, "which means", MEMBER(struct fusion_record, meaning), .unless = NOT_REFUSALS},
    {"tensor", NULL, ROW(tensor)},
    {"layer", NULL, ROW(layer)},
    {"count", NULL, ROW_AS(total.count, COLUMN_WHOLE)},
    {"total_ns", NULL, ROW_AS(total.ns, COLUMN_WHOLE)},
    {NULL, "us", FIGURE(per_run.ns), .unit = 1e3},
    {"share", "share %", FIGURE(share), .percent = true},
    {NULL, "barriers saved", FIGURE(per_run.barriers_saved)},
    {NULL, "MB saved", FIGURE(per_run.bytes_saved), .unit = 1e6},
    {NULL, "us saved", FIGURE(per_run.ns_saved), .unit = 1e3, .marks = MARK_ESTIMATED},
    {"barriers_saved", NULL, ROW_AS(total.barriers_saved, COLUMN_WHOLE)},
    {"bytes_saved", NULL, ROW_AS(total.bytes_saved, COLUMN_WHOLE)},
    {"estimated_saved_ns", NULL, ROW_AS(total.ns_saved, COLUMN_WHOLE)},
    {"hard", NULL, ROW(hard)},
    {0},
};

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
    g_autofree char *title = kind == FUSION_PATTERN ? g_strdup_printf("%s (%s)", row->name, row->members)
                                                    : g_strconcat(row->name, row->hard ? " (hard)" : "", NULL);
    g_autofree char *in_layer = g_strdup_printf("%s, layer %" PRId32, row->tensor, row->layer);
    table_add_record(
        table, &(struct fusion_record){*row, title, row->layer < 0 ? row->tensor : in_layer, meaning_of(row->reason)},
        MARK_ESTIMATED);
    if (kind == FUSION_REFUSAL)
        return 0;
    return (isfinite(row->per_run.ns_saved) ? USED_ESTIMATE : 0) | (row->hard ? USED_HARD : 0);
}

static unsigned print_table(const struct phase_fusions *phase, enum fusion_kind kind, size_t most, struct page *page)
{
    static const char *const subjects[FUSION_KINDS] = {"applied, and its members", "declined", "chain with no pattern"};
    size_t count = MIN(phase->chosen[kind].length, most);
    unsigned used = 0;
    if (count) {
        struct table table = table_of(columns, 1U << kind, subjects[kind]);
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

static void print_page(const void *data, struct page *page)
{
    const struct fusions_view *view = data;
    fusions_print(view->fusions, view->limited, page);
    warnings_print(view->diagnostics, page);
}

static json_t *fusion_to_json(const struct fusion_row *row, enum fusion_kind kind)
{
    json_t *object = json_add_record(json_object(), columns, 1U << kind, &(struct fusion_record){.row = *row});
    if (kind != FUSION_CHAIN)
        json_object_set_new(object, "hard", json_null());
    return object;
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

static void print_json(const void *data, FILE *out)
{
    const struct fusions_view *view = data;
    const struct fusions *fusions = view->fusions;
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
    json_print(object_with(status_to_json(view->diagnostics), &(struct member){"phases", phases}, 1), out);
}

static void print_csv(const void *data, FILE *out)
{
    const struct fusions_view *view = data;
    diagnostics_say(view->diagnostics);
    fputs("phase,runs,complete,kind", out);
    csv_print_keys(columns, 0, out);
    fputc('\n', out);
    for (size_t i = 0; i < view->fusions->shown_count; i++) {
        const struct phase_fusions *phase = view->fusions->shown[i];
        for (enum fusion_kind kind = 0; kind < FUSION_KINDS; kind++) {
            for (const GList *row = phase->chosen[kind].head; row; row = row->next) {
                fprintf(out, "%s,%" PRIu64 ",%s,%s,", phase->name, phase->profile->runs,
                        csv_complete(view->diagnostics), kind_names[kind]);
                csv_print(fusion_to_json(row->data, kind), false, out);
            }
        }
    }
}

const struct printers fusions_printers = {print_page, {[FORMAT_JSON] = print_json, [FORMAT_CSV] = print_csv}};
