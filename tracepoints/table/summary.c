#include "tracepoints/table/summary.h"

#include <inttypes.h>
#include <stdlib.h>

static void append(char *text, const char *format, const char *part)
{
    size_t length = strlen(text);
    if (*part)
        snprintf(text + length, PAGE_LINE_MAX - length, format, part);
}

void summary_name_row(char text[PAGE_LINE_MAX], const struct row *row, enum grouping by)
{
    const struct step_label *label = &row->label;
    snprintf(text, PAGE_LINE_MAX, "%s", label->name);
    if (by == BY_SHAPE && row->dispatches) {
        append(text, " %s", label->type);
        append(text, " %s", label->role);
        append(text, " %s", label->shape);
    }
    if (rows_are_ops(by) && strchr(label->members, '+'))
        append(text, " (%s)", label->members);
}

static void print_span(struct page *page, const struct phase_figures *totals)
{
    if (totals->span_ns == FIGURE_UNKNOWN) {
        page_line(page, "total compute time %s", duration_text(totals->steps_ns).text);
        return;
    }
    char rest[PAGE_LINE_MAX] = "";
    if (totals->unattributed_ns)
        append(rest, " + unattributed %s", duration_text(totals->unattributed_ns).text);
    char idle[PAGE_LINE_MAX] = "";
    if (totals->idle_ns != FIGURE_UNKNOWN)
        append(idle, " + idle %s", duration_text(totals->idle_ns).text);
    if (*idle || *rest)
        append(rest, " = span %s", duration_text(totals->span_ns).text);
    if (totals->span_p50_ns != FIGURE_UNKNOWN) {
        append(rest, "; per run: p50 %s", duration_text(totals->span_p50_ns).text);
        append(rest, ", p99 %s", duration_text(totals->span_p99_ns).text);
    }
    page_line(page, "total compute time %s%s%s", duration_text(totals->steps_ns).text, idle, rest);
}

static void print_checks(struct page *page, const struct phase_profile *phase, const struct phase_figures *totals)
{
    if (totals->wall_ns != FIGURE_UNKNOWN) {
        char rest[PAGE_LINE_MAX] = "";
        if (phase->overruns)
            snprintf(rest, sizeof rest, ", which the span of %s exceeds, by up to %s",
                     count_text(phase->overruns, "run").text, duration_text(phase->worst_overrun_ns).text);
        else if (phase->spans.count)
            append(rest, ", %s", "and every span fits inside its own");
        if (totals->gap_ns != FIGURE_UNKNOWN) {
            append(rest, "; host time between runs %s", duration_text(totals->gap_ns).text);
            append(rest, " (p50 %s)", duration_text(totals->gap_p50_ns).text);
        }
        page_line(page, "submit to fence %s%s", duration_text(totals->wall_ns).text, rest);
    }
    if (phase->stepwise_runs && phase->stepwise_runs < phase->runs)
        page_line(page, "%" PRIu64 " of %s timed step by step (%.3g%%)", phase->stepwise_runs,
                  count_text(phase->runs, phase->tokens ? "run" : "graph").text, 100 * totals->timed_share);
}

void summary_print_totals(struct page *page, const struct phase_table *table, bool with_checks)
{
    const struct phase_profile *phase = table->sums;
    page_heading(page, "%s%s: %s%s%s", phase_names[table->phase], phase->inferred ? " (inferred)" : "",
                 count_text(phase->runs, phase->tokens ? "run" : "graph").text, phase->tokens ? ", " : "",
                 phase->tokens ? count_text(phase->tokens, "token").text : "");
    print_span(page, &table->totals);
    if (with_checks)
        print_checks(page, phase, &table->totals);
}

/* Where the rows are `split` over several backends, those off the device say so. */
static void add_row(struct table *table, enum grouping by, bool split, const struct row_figures *row)
{
    const struct step_label *label = &row->label;
    char title[PAGE_LINE_MAX];
    char type_and_shape[PAGE_LINE_MAX];
    summary_name_row(title, row->row, by);
    if (by != BY_NODE && !row->row->dispatches)
        append(title, " (%s)", "no dispatch");
    if (by != BY_NODE && by != BY_BACKEND && split && strcmp(label->backend, "vulkan") != 0)
        append(title, " [%s]", label->backend);
    snprintf(type_and_shape, sizeof type_and_shape, "%s %s", label->type, *label->shape ? label->shape : "(varies)");
    table_add_record(table, &(struct row_record){*row, title, type_and_shape}, row->marks);
}

static void print_compiled(struct page *page, const struct phase_table *table)
{
    struct table cells = {0};
    for (const struct row_figures *row = table->rows; row < table->rows + table->count; row++) {
        struct kernel_event kernel = row->compiled;
        if (!kernel.kernel ||
            (kernel.registers == FIGURE_UNKNOWN && kernel.subgroup_size == FIGURE_UNKNOWN && !*kernel.constants))
            continue;
        char words[PAGE_LINE_MAX]; /* so that the cell wraps between them */
        snprintf(words, sizeof words, "%s", kernel.constants);
        for (char *comma = words; (comma = strchr(comma, ','));)
            *comma = ' ';
        kernel.constants = words;
        if (!cells.columns)
            cells = table_of(compiled_columns, 0, NULL);
        table_add_record(&cells, &kernel, 0);
    }
    if (cells.columns)
        page_table(page, &cells);
}

unsigned summary_print_rows(struct page *page, const struct phase_table *table)
{
    enum grouping by = table->by;
    const struct row_figures *rows = table->rows;
    bool has_times = table->totals.steps_ns != FIGURE_UNKNOWN;
    bool split = false;
    bool sampled = false;
    unsigned marks = 0;
    for (size_t i = 0; i < table->count; i++) {
        split |=
            (*rows[i].label.backend || by != BY_SHAPE) && strcmp(rows[i].label.backend, rows[0].label.backend) != 0;
        sampled |= has_times && rows[i].timed < rows[i].count;
        marks |= rows[i].marks;
    }
    unsigned traits = 1U << by | (sampled ? 0 : ROWS_ALL_TIMED);
    struct table cells = table_of(row_columns, traits,
                                  by == BY_SHAPE  ? "op, type and shape"
                                  : by == BY_NODE ? "op"
                                                  : grouping_names[by]);
    for (size_t i = 0; i < table->count; i++)
        add_row(&cells, by, split, &rows[i]);
    page_table(page, &cells);
    if (table->count < table->all)
        page_line(page, "%zu of %s shown", table->count, count_text(table->all, "row").text);
    if (by == BY_KERNEL)
        print_compiled(page, table);
    return by != BY_NODE && has_times ? marks : 0;
}

void summary_print_legend(struct page *page, unsigned marks)
{
    static const struct {
        unsigned marks;
        const char *meaning;
    } legend[] = {
        {MARK_OVERLAPPING, "* may overlap other steps, and is charged a share of their common interval"},
        {MARK_APPROXIMATE | MARK_ESTIMATED, "~ approximate: rests on a share of an interval, or on an end stamp"},
        {MARK_FLOPS_BOUND | MARK_BYTES_BOUND, "< an upper bound: it depends on data that is not traced"},
    };
    for (size_t i = 0; i < LENGTH_OF(legend); i++)
        if (marks & legend[i].marks)
            page_line(page, "%s", legend[i].meaning);
}

void summary_print_phases(struct page *page, struct profile *profile, enum grouping by)
{
    unsigned marks = 0;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        if (!profile->phases[phase].runs)
            continue;
        struct phase_table table = profile_table(profile, phase, by, &(struct row_choice){0});
        page->failed |= !table.rows;
        summary_print_totals(page, &table, true);
        marks |= summary_print_rows(page, &table);
        free(table.rows);
    }
    summary_print_legend(page, marks);
}

void summary_print_fusions(struct page *page, const struct profile *profile)
{
    struct table table = {0};
    for (size_t i = 0; i < profile->fusions.count; i++) {
        struct pattern_figures figures = pattern_figures(profile, i);
        if (!figures.applied && !figures.declined)
            continue;
        if (!table.columns) {
            table_add_column(&table, "pattern", false);
            table_add_column(&table, "applied", true);
            table_add_column(&table, "declined", true);
            table_add_column(&table, "why, and an example tensor", false);
        }
        char reasons[PAGE_LINE_MAX] = "";
        for (const struct fusion_count *each = &profile->fusions.items[i]; each; each = fusion_next(profile, each)) {
            size_t length = strlen(reasons);
            if (*each->reason && each->count)
                snprintf(reasons + length, sizeof reasons - length, "%s%s %" PRIu64 " (%s)", length ? ", " : "",
                         each->reason, each->count, each->example);
        }
        table_add_cell(&table, "%s", figures.pattern);
        table_add_cell(&table, "%" PRIu64, figures.applied);
        table_add_cell(&table, "%" PRIu64, figures.declined);
        table_add_cell(&table, "%s", reasons);
    }
    page_heading(page, table.columns ? "fusions, counted per execution" : "fusions: none applied or declined");
    if (table.columns)
        page_table(page, &table);
}
