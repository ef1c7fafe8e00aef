#include "tracepoints/table/summary.h"

#include <inttypes.h>
#include <math.h>

/* One phase's table. */
struct layout {
    const struct phase_profile *phase;
    struct phase_figures totals;
    enum grouping by;
    bool split;   /* its rows are on several backends, and those off the device say so */
    bool sampled; /* some executions were not timed */
};

struct short_text count_text(uint64_t count, const char *noun)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
    return result;
}

int decimals_for(double value)
{
    return value == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : value >= 0.9995 ? 2 : 3;
}

struct short_text duration_text(uint64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    struct short_text result = {"unknown"};
    double value = (double)ns;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < LENGTH_OF(units); unit++)
        value /= 1000;
    if (ns != FIGURE_UNKNOWN)
        snprintf(result.text, sizeof result.text, "%.*f %s", unit ? decimals_for(value) : 0, value, units[unit]);
    return result;
}

static void add_number(struct table *table, const char *prefix, double value, int decimals)
{
    if (isnan(value))
        table_add_cell(table, "-");
    else
        table_add_cell(table, "%s%.*f", prefix, decimals, value);
}

static void add_time(struct table *table, double ns, double unit)
{
    add_number(table, "", ns / unit, decimals_for(ns / unit));
}

static void add_rate(struct table *table, double per_second, bool bound, bool approximate)
{
    double giga = per_second > 0 ? per_second / 1e9 : NAN;
    add_number(table, bound ? "<" : approximate ? "~" : "", giga, decimals_for(giga));
}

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

static void add_name(struct table *table, const struct layout *layout, const struct row *row)
{
    const struct step_label *label = &row->label;
    char text[PAGE_LINE_MAX];
    summary_name_row(text, row, layout->by);
    if (layout->by != BY_NODE && !row->dispatches)
        append(text, " (%s)", "no dispatch");
    if (layout->by != BY_NODE && layout->by != BY_BACKEND && layout->split && strcmp(label->backend, "vulkan") != 0)
        append(text, " [%s]", label->backend);
    table_add_cell(table, "%s", text);
}

static void add_node_columns(struct table *table)
{
    static const char *const texts[] = {"backend", "op", "tensor", "type and shape"};
    static const char *const numbers[] = {"total ms", "runs", "mean us"};
    table_add_column(table, "node", true);
    table_add_column(table, "layer", true);
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        table_add_column(table, texts[i], false);
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        table_add_column(table, numbers[i], true);
}

static void add_node_row(struct table *table, const struct layout *layout, const struct row *row)
{
    const struct step_label *label = &row->label;
    struct row_figures figures = row_figures(layout->phase, row, layout->totals.whole_ns);
    table_add_cell(table, "%" PRIu32, label->node);
    add_number(table, "", label->layer < 0 ? NAN : (double)label->layer, 0);
    table_add_cell(table, "%s", label->backend);
    add_name(table, layout, row);
    table_add_cell(table, "%s", label->tensor);
    table_add_cell(table, "%s %s", label->type, *label->shape ? label->shape : "(varies)");
    add_time(table, known_or_nan(figures.total_ns), 1e6);
    table_add_cell(table, "%" PRIu64, row->count);
    add_time(table, figures.mean_ns, 1e3);
}

static void add_columns(struct table *table, const struct layout *layout)
{
    static const char *const headers[] = {"mean us", "p50 us", "p99 us", "total ms", "share %", "GFLOP/s", "GB/s"};
    table_add_column(table, layout->by == BY_SHAPE ? "op, type and shape" : grouping_names[layout->by], false);
    table_add_column(table, "count", true);
    if (layout->sampled)
        table_add_column(table, "timed", true);
    for (size_t i = 0; i < LENGTH_OF(headers); i++)
        table_add_column(table, headers[i], true);
    if (layout->by != BY_SHAPE)
        table_add_column(table, "us/run", true);
}

static void add_row(struct table *table, const struct layout *layout, const struct row *row)
{
    struct row_figures figures = row_figures(layout->phase, row, layout->totals.whole_ns);
    bool approximate = figures.marks & (MARK_APPROXIMATE | MARK_ESTIMATED);
    add_name(table, layout, row);
    table_add_cell(table, "%" PRIu64, row->count);
    if (layout->sampled)
        table_add_cell(table, "%" PRIu64, figures.timed);
    add_time(table, figures.mean_ns, 1e3);
    add_time(table, known_or_nan(figures.p50_ns), 1e3);
    add_time(table, known_or_nan(figures.p99_ns), 1e3);
    add_time(table, known_or_nan(figures.total_ns), 1e6);
    add_number(table, figures.marks & MARK_OVERLAPPING ? "*" : "", figures.share * 100, 1);
    add_rate(table, figures.flops_per_second, figures.marks & MARK_FLOPS_BOUND, approximate);
    add_rate(table, figures.bytes_per_second, figures.marks & MARK_BYTES_BOUND, approximate);
    if (layout->by != BY_SHAPE)
        add_time(table, known_or_nan(figures.total_ns) / (double)layout->phase->runs, 1e3);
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
            append(rest, " (p50 %s)", duration_text(histogram_percentile(&phase->gaps, 50)).text);
        }
        page_line(page, "submit to fence %s%s", duration_text(totals->wall_ns).text, rest);
    }
    if (phase->stepwise_runs && phase->stepwise_runs < phase->runs)
        page_line(page, "%" PRIu64 " of %s timed step by step (%.3g%%)", phase->stepwise_runs,
                  count_text(phase->runs, phase->tokens ? "run" : "graph").text,
                  100 * (double)phase->stepwise_runs / (double)phase->runs);
}

unsigned summary_print_phase(struct page *page, struct profile *profile, enum phase which, enum grouping by,
                             const struct row_choice *choice)
{
    const struct phase_profile *phase = &profile->phases[which];
    struct layout layout = {.phase = phase, .totals = phase_figures(phase), .by = by};
    size_t all = profile_sort(profile, which, by);
    size_t count = profile_choose(profile, which, by, choice);
    struct row *const *rows = phase->rows[by].items;
    unsigned marks = 0;
    for (size_t i = 0; i < count; i++) {
        layout.split |= strcmp(rows[i]->label.backend, rows[0]->label.backend) != 0;
        struct row_figures figures = row_figures(phase, rows[i], layout.totals.whole_ns);
        layout.sampled |= figures.timed < rows[i]->count && layout.totals.steps_ns != FIGURE_UNKNOWN;
        marks |= figures.marks;
    }
    const char *inferred = phase->inferred ? " (inferred)" : "";
    if (phase->tokens)
        page_heading(page, "%s%s: %s, %s", phase_names[which], inferred, count_text(phase->runs, "run").text,
                     count_text(phase->tokens, "token").text);
    else
        page_heading(page, "%s%s: %s", phase_names[which], inferred, count_text(phase->runs, "graph").text);
    print_span(page, &layout.totals);
    print_checks(page, phase, &layout.totals);
    struct table table = {0};
    if (by == BY_NODE)
        add_node_columns(&table);
    else
        add_columns(&table, &layout);
    for (size_t i = 0; i < count; i++)
        (by == BY_NODE ? add_node_row : add_row)(&table, &layout, rows[i]);
    page_table(page, &table);
    if (count < all)
        page_line(page, "%zu of %s shown", count, count_text(all, "row").text);
    return by == BY_NODE || layout.totals.steps_ns == FIGURE_UNKNOWN ? 0 : marks;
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
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if (profile->phases[phase].runs)
            marks |= summary_print_phase(page, profile, phase, by, &(struct row_choice){0});
    summary_print_legend(page, marks);
}

static void add_pattern(struct table *table, const struct profile *profile, const char *pattern)
{
    uint64_t applied = 0;
    uint64_t declined = 0;
    char reasons[PAGE_LINE_MAX] = "";
    for (size_t i = 0; i < profile->fusions.count; i++) {
        const struct fusion_count *fusion = &profile->fusions.items[i];
        if (fusion->pattern != pattern || !fusion->count)
            continue;
        size_t length = strlen(reasons);
        if (*fusion->reason)
            snprintf(reasons + length, sizeof reasons - length, "%s%s %" PRIu64 " (%s)", length ? ", " : "",
                     fusion->reason, fusion->count, fusion->example);
        *(*fusion->reason ? &declined : &applied) += fusion->count;
    }
    table_add_cell(table, "%s", pattern);
    table_add_cell(table, "%" PRIu64, applied);
    table_add_cell(table, "%" PRIu64, declined);
    table_add_cell(table, "%s", reasons);
}

void summary_print_fusions(struct page *page, const struct profile *profile)
{
    struct table table = {0};
    for (size_t i = 0; i < profile->fusions.count; i++) {
        if (!profile_starts_pattern(profile, i))
            continue;
        if (!table.columns) {
            table_add_column(&table, "pattern", false);
            table_add_column(&table, "applied", true);
            table_add_column(&table, "declined", true);
            table_add_column(&table, "why, and an example tensor", false);
        }
        add_pattern(&table, profile, profile->fusions.items[i].pattern);
    }
    page_heading(page, table.columns ? "fusions, counted per execution" : "fusions: none applied or declined");
    if (table.columns)
        page_table(page, &table);
}
