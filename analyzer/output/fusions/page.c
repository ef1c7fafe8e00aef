/* The report on fusions, for people. Its figures are per run. */
#include "analyzer/analysis/fusions/tally.h"
#include "analyzer/output/means.h"
#include "tracepoints/table/summary.h"

#include <inttypes.h>
#include <math.h>

/* Without --top, a page shows only so many rows of a table. */
static const size_t usual_rows[TALLY_KINDS] = {50, 50, 10};

/* What the legend must explain. */
enum { USED_ESTIMATE = 1, USED_HARD = 2 };

struct sheet {
    struct page *page;
    const struct phase_tallies *phase;
    double runs;
    double timed_runs;
    double whole_ns;
    bool limited; /* the user has said how many rows to show */
    unsigned used;
};

static void add_number(struct table *table, const char *prefix, double value)
{
    if (isfinite(value))
        table_add_cell(table, "%s%.*f", prefix, value == round(value) ? 0 : decimals_for(fabs(value)), value);
    else
        table_add_cell(table, "-");
}

static void add_columns(struct table *table, enum tally_kind kind)
{
    static const char *const firsts[TALLY_KINDS] = {"applied, and its members", "declined", "chain with no pattern"};
    static const char *const numbers[] = {"us", "share %", "barriers saved", "MB saved", "us saved"};
    table_add_column(table, firsts[kind], false);
    table_add_column(table, "count", true);
    if (kind == TALLY_REFUSAL) {
        table_add_column(table, "reason", false);
        table_add_column(table, "example tensor", false);
        table_add_column(table, "which means", false);
    }
    for (size_t i = 0; kind != TALLY_REFUSAL && i < LENGTH_OF(numbers); i++)
        table_add_column(table, numbers[i], true);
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

static void add_row(struct table *table, struct sheet *sheet, enum tally_kind kind, const struct tally *tally)
{
    if (kind == TALLY_PATTERN)
        table_add_cell(table, "%s (%s)", tally->name, tally->members);
    else
        table_add_cell(table, "%s%s", tally->name, tally->hard ? " (hard)" : "");
    add_number(table, "", (double)tally->count / sheet->runs);
    if (kind == TALLY_REFUSAL) {
        table_add_cell(table, "%s", tally->reason);
        if (tally->layer < 0)
            table_add_cell(table, "%s", tally->tensor);
        else
            table_add_cell(table, "%s, layer %" PRId32, tally->tensor, tally->layer);
        table_add_cell(table, "%s", meaning_of(tally->reason));
        return;
    }
    add_number(table, "", tally->ns / sheet->timed_runs / 1e3);
    add_number(table, "", tally->ns / sheet->whole_ns * 100);
    add_number(table, "", tally->barriers_saved / sheet->runs);
    add_number(table, "", tally->bytes_saved / sheet->runs / 1e6);
    add_number(table, "~", tally->ns_saved / sheet->runs / 1e3);
    sheet->used |= (isfinite(tally->ns_saved) ? USED_ESTIMATE : 0) | (tally->hard ? USED_HARD : 0);
}

static void print_table(struct sheet *sheet, enum tally_kind kind)
{
    static const char *const nouns[TALLY_KINDS] = {"pattern", "refusal", "chain"};
    size_t all = sheet->phase->all[kind].all.count;
    size_t count = min_u64(sheet->phase->shown[kind].count, sheet->limited ? SIZE_MAX : usual_rows[kind]);
    if (count) {
        struct table table = {0};
        add_columns(&table, kind);
        for (size_t i = 0; i < count; i++)
            add_row(&table, sheet, kind, sheet->phase->shown[kind].items[i]);
        page_table(sheet->page, &table);
    }
    if (count < all)
        page_line(sheet->page, "%zu of %s shown", count, count_text(all, nouns[kind]).text);
}

static void print_phase(struct sheet *sheet)
{
    const struct phase_tallies *phase = sheet->phase;
    struct page *page = sheet->page;
    double fused_ns = 0;
    for (size_t i = 0; i < phase->all[TALLY_PATTERN].all.count; i++)
        fused_ns += ((const struct tally *)phase->all[TALLY_PATTERN].all.items[i])->ns;
    if (!phase->all[TALLY_PATTERN].all.count)
        page_line(page, "no pattern was applied");
    else if (isfinite(fused_ns / sheet->whole_ns))
        page_line(page, "fused steps take %.1f%% of a run's %s", fused_ns / sheet->whole_ns * 100,
                  duration_text((uint64_t)(sheet->whole_ns / sheet->timed_runs)).text);
    if (isnan(sheet->whole_ns))
        page_line(page, "times are not known: the runs were not timed");
    if (!phase->has_edges)
        page_line(page, "%srefusals and chains are not known: the input does not have the graph",
                  phase->unplanned ? "savings, " : "");
    else if (!phase->all[TALLY_REFUSAL].all.count)
        page_line(page, "no pattern was declined");
    if (phase->joined)
        page_line(page, "fusions inside rows that join several ops have no time of their own: `summary` counts them");
    if (phase->has_edges && phase->unplanned)
        page_line(page, "some runs came without their graph, and have no part in refusals and chains");
    if (phase->has_edges && !phase->all[TALLY_CHAIN].all.count)
        page_line(page, "every chain of steps has a pattern");
    if (phase->disabled && phase->all[TALLY_CHAIN].all.count)
        page_line(page, "some patterns were switched off, and may cover more of the chains than the trace tells");
    for (enum tally_kind kind = 0; kind < TALLY_KINDS; kind++)
        print_table(sheet, kind);
}

void fusions_print(const struct fusions *fusions, struct page *page)
{
    struct sheet sheet = {.page = page, .limited = fusions->rows.top};
    for (enum phase which = 0; which < PHASE_COUNT; which++) {
        const struct phase_profile *phase = &fusions->profile->phases[which];
        if (!fusions_show_phase(fusions, which))
            continue;
        uint64_t whole_ns = phase_figures(phase).whole_ns;
        sheet.phase = &fusions->phases[which];
        sheet.runs = (double)phase->runs;
        sheet.timed_runs = (double)runs_with_times(phase);
        sheet.whole_ns = known_or_nan(whole_ns);
        page_heading(page, "%s%s: fusions per run, over %s", phase_names[which], phase->inferred ? " (inferred)" : "",
                     count_text(phase->runs, "run").text);
        print_phase(&sheet);
    }
    if (sheet.used & USED_ESTIMATE)
        page_line(page, "~ an estimate, from barriers and bytes: to measure it, diff against a trace with "
                        "INFER_FUSION=off, or ggml's GGML_VK_DISABLE_FUSION=1");
    if (sheet.used & USED_HARD)
        page_line(page,
                  "(hard) joins two matmuls or attentions, so one kernel would have to wait for all its workgroups");
}
