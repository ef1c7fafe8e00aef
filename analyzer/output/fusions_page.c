/* The report on fusions, for people. Its figures are per run. */
#include "analyzer/output/fusions.h"
#include "tracepoints/table/summary.h"

#include <inttypes.h>
#include <math.h>

/* Without --top, a page shows only so many rows of a table. */
static const size_t usual_rows[FUSION_KINDS] = {50, 50, 10};

/* What the legend must explain. */
enum { USED_ESTIMATE = 1, USED_HARD = 2 };

struct printer {
    struct page *page;
    const struct phase_fusions *phase;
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

static void add_columns(struct table *table, enum fusion_kind kind)
{
    static const char *const firsts[FUSION_KINDS] = {"applied, and its members", "declined", "chain with no pattern"};
    static const char *const numbers[] = {"us", "share %", "barriers saved", "MB saved", "us saved"};
    table_add_column(table, firsts[kind], false);
    table_add_column(table, "count", true);
    if (kind == FUSION_REFUSAL) {
        table_add_column(table, "reason", false);
        table_add_column(table, "example tensor", false);
        table_add_column(table, "which means", false);
    }
    for (size_t i = 0; kind != FUSION_REFUSAL && i < LENGTH_OF(numbers); i++)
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

static void add_row(struct table *table, struct printer *printer, enum fusion_kind kind, const struct fusion_row *row)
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
        return;
    }
    add_number(table, "", row->per_run.ns / 1e3);
    add_number(table, "", row->share * 100);
    add_number(table, "", row->per_run.barriers_saved);
    add_number(table, "", row->per_run.bytes_saved / 1e6);
    add_number(table, "~", row->per_run.ns_saved / 1e3);
    printer->used |= (isfinite(row->per_run.ns_saved) ? USED_ESTIMATE : 0) | (row->hard ? USED_HARD : 0);
}

static void print_table(struct printer *printer, enum fusion_kind kind)
{
    static const char *const nouns[FUSION_KINDS] = {"pattern", "refusal", "chain"};
    size_t all = g_hash_table_size(printer->phase->all[kind]);
    size_t count = min_u64(printer->phase->chosen[kind]->len, printer->limited ? SIZE_MAX : usual_rows[kind]);
    if (count) {
        struct table table = {0};
        add_columns(&table, kind);
        for (size_t i = 0; i < count; i++)
            add_row(&table, printer, kind, printer->phase->chosen[kind]->pdata[i]);
        page_table(printer->page, &table);
    }
    if (count < all)
        page_line(printer->page, "%zu of %s shown", count, count_text(all, nouns[kind]).text);
}

static void print_phase(struct printer *printer)
{
    const struct phase_fusions *phase = printer->phase;
    struct page *page = printer->page;
    if (!g_hash_table_size(phase->all[FUSION_PATTERN]))
        page_line(page, "no pattern was applied");
    else if (isfinite(phase->fused_share))
        page_line(page, "fused steps take %.1f%% of a run's %s", phase->fused_share * 100,
                  duration_text((uint64_t)phase->run_ns).text);
    if (isnan(phase->run_ns))
        page_line(page, "times are not known: the runs were not timed");
    if (!phase->has_edges)
        page_line(page, "%srefusals and chains are not known: the input does not have the graph",
                  phase->unplanned ? "savings, " : "");
    else if (!g_hash_table_size(phase->all[FUSION_REFUSAL]))
        page_line(page, "no pattern was declined");
    if (phase->joined)
        page_line(page, "fusions inside rows that join several ops have no time of their own: `summary` counts them");
    if (phase->has_edges && phase->unplanned)
        page_line(page, "some runs came without their graph, and have no part in refusals and chains");
    if (phase->has_edges && !g_hash_table_size(phase->all[FUSION_CHAIN]))
        page_line(page, "every chain of steps has a pattern");
    if (phase->disabled && g_hash_table_size(phase->all[FUSION_CHAIN]))
        page_line(page, "some patterns were switched off, and may cover more of the chains than the trace tells");
    for (enum fusion_kind kind = 0; kind < FUSION_KINDS; kind++)
        print_table(printer, kind);
}

void fusions_print(const struct fusions *fusions, bool limited, struct page *page)
{
    struct printer printer = {.page = page, .limited = limited};
    for (enum phase which = 0; which < PHASE_COUNT; which++) {
        const struct phase_profile *phase = &fusions->summary->profile->phases[which];
        if (!fusions->phases[which].shown)
            continue;
        printer.phase = &fusions->phases[which];
        page_heading(page, "%s%s: fusions per run, over %s", phase_names[which], phase->inferred ? " (inferred)" : "",
                     count_text(phase->runs, "run").text);
        print_phase(&printer);
    }
    if (printer.used & USED_ESTIMATE)
        page_line(page, "~ an estimate, from barriers and bytes: to measure it, diff against a trace with "
                        "INFER_FUSION=off, or ggml's GGML_VK_DISABLE_FUSION=1");
    if (printer.used & USED_HARD)
        page_line(page,
                  "(hard) joins two matmuls or attentions, so one kernel would have to wait for all its workgroups");
}
