#include "analyzer/output/top.h"

#include "tracepoints/table/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

/* A narrower terminal has no room for the device's name. */
enum { WIDE_COLUMNS = 110 };

static double per_second(const struct live *live, uint64_t amount)
{
    return (double)amount * 1e9 / (double)live->interval_ns;
}

/* A run counts in the interval in which it ends, so a long one can bring more time than that has. */
static struct short_text percent_text(const struct live *live, uint64_t ns)
{
    struct short_text result = {"-"};
    if (ns != FIGURE_UNKNOWN)
        snprintf(result.text, sizeof result.text, "%.1f", fmin(100, per_second(live, ns) / 1e7));
    return result;
}

static struct activity sum_activity(const struct live *live)
{
    struct activity sum = {0};
    for (size_t i = 0; i < live->contexts.all.count; i++) {
        const struct activity *activity = &((const struct live_context *)live->contexts.all.items[i])->activity;
        sum.runs += activity->runs;
        sum.decode_tokens += activity->decode_tokens;
        sum.other_tokens += activity->other_tokens;
        sum.gpu_ns = figure_add(sum.gpu_ns, activity->gpu_ns);
    }
    return sum;
}

/* The layer, without its shim, counts none. */
static bool has_tokens(const struct activity *activity)
{
    return activity->decode_tokens || activity->other_tokens;
}

static void print_contexts(struct page *page, const struct live *live)
{
    static const char *const texts[] = {"program", "model", "device"};
    static const char *const numbers[] = {"pid", "decode tok/s", "other tok/s", "ms/run", "GPU %"};
    struct table table = {0};
    bool wide = page->width >= WIDE_COLUMNS;
    for (size_t i = 0; i < LENGTH_OF(texts) - !wide; i++)
        table_add_column(&table, texts[i], false);
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        table_add_column(&table, numbers[i], true);
    for (size_t i = 0; i < live->contexts.all.count; i++) {
        const struct live_context *context = live->contexts.all.items[i];
        const struct activity *activity = &context->activity;
        bool known = context->event.program;
        if (!activity->runs)
            continue;
        table_add_cell(&table, "%s", known ? context->event.program : "-");
        table_add_cell(&table, "%s", known ? context->event.model : "-");
        if (wide)
            table_add_cell(&table, "%s", known ? context->event.device : "-");
        table_add_cell(&table, known ? "%d" : "-", context->event.pid);
        table_add_cell(&table, has_tokens(activity) ? "%.1f" : "-", per_second(live, activity->decode_tokens));
        table_add_cell(&table, has_tokens(activity) ? "%.1f" : "-", per_second(live, activity->other_tokens));
        table_add_cell(&table, "%.3f", (double)activity->time_ns / (double)activity->runs / 1e6);
        table_add_cell(&table, "%s", percent_text(live, activity->gpu_ns).text);
    }
    page_table(page, &table);
}

static void add_op(struct table *table, const struct live *live, enum phase phase, const struct row *row)
{
    struct row_figures figures = row_figures(&live->summary.profile->phases[phase], row, 0);
    const struct step_label *label = &row->label;
    const double numbers[] = {per_second(live, row->count), figures.mean_ns / 1e3, figures.flops_per_second / 1e9,
                              figures.bytes_per_second / 1e9};
    if (live->by == BY_SHAPE || live->by == BY_NODE)
        table_add_cell(table, "%s %s %s", label->name, label->type,
                       live->by == BY_NODE ? label->tensor
                       : *label->role      ? label->role
                                           : label->shape);
    else
        table_add_cell(table, "%s", label->name);
    table_add_cell(table, "%s", phase_names[phase]);
    table_add_cell(table, "%s", percent_text(live, figures.total_ns).text);
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        table_add_cell(table, numbers[i] > 0 ? "%.1f" : "-", numbers[i]);
}

struct ranked_row {
    const struct row *row;
    enum phase phase;
};

static int compare_times(const void *a, const void *b)
{
    uint64_t left = ((const struct ranked_row *)a)->row->charged.ns;
    uint64_t right = ((const struct ranked_row *)b)->row->charged.ns;
    return (left < right) - (left > right);
}

static void print_ops(struct page *page, const struct live *live, size_t limit)
{
    static const char *const numbers[] = {"time %", "count/s", "mean us", "GFLOP/s", "GB/s"};
    LIST(struct ranked_row) rows = {0};
    struct table table = {0};
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        const struct phase_profile *in = &live->summary.profile->phases[phase];
        for (size_t i = 0; i < in->rows[live->by].count; i++) {
            const struct row *row = in->rows[live->by].items[i];
            struct ranked_row *slot = row->dispatches ? LIST_ADD(rows) : NULL;
            if (slot)
                *slot = (struct ranked_row){row, phase};
            table.failed |= row->dispatches && !slot;
        }
    }
    if (rows.count)
        qsort(rows.items, rows.count, sizeof *rows.items, compare_times);
    table_add_column(&table, rows_are_ops(live->by) ? "op" : grouping_names[live->by], false);
    table_add_column(&table, "phase", false);
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        table_add_column(&table, numbers[i], true);
    for (size_t i = 0; i < rows.count && i < limit; i++)
        add_op(&table, live, rows.items[i].phase, rows.items[i].row);
    page_table(page, &table);
    free(rows.items);
}

static void print_trouble(struct page *page, const struct summary *summary, const struct diagnostics *diagnostics)
{
    const struct stall_summary *worst = summary->stalls.items;
    uint64_t stalled_ns = 0;
    for (size_t i = 0; i < summary->stalls.count; i++) {
        const struct stall_summary *stall = &summary->stalls.items[i];
        stalled_ns = figure_add(stalled_ns, stall->total_ns);
        worst = stall->total_ns > worst->total_ns ? stall : worst;
    }
    if (stalled_ns)
        page_line(page, "stalls: %s, of which %s %s", duration_text(stalled_ns).text, worst->kind,
                  duration_text(worst->total_ns).text);
    if (summary->errors.count)
        page_line(page, "%s, the first %s: %s", count_text(summary->error_count, "error").text,
                  summary->errors.items[0].status, summary->errors.items[0].message);
    if (diagnostics->damaged && diagnostics->warnings.count)
        page_line(page, "these figures are incomplete: %s", diagnostics->warnings.items[0]);
    else if (!diagnostics_are_complete(diagnostics))
        page_line(page, "these figures are incomplete: %s and %s were lost",
                  count_text(diagnostics->loss.runs, "run").text, count_text(diagnostics->loss.events, "event").text);
}

bool frame_print(const struct live *live, FILE *out, size_t width, size_t rows)
{
    struct page page = {.style = &terminal_style, .out = out, .width = width};
    struct activity sum = sum_activity(live);
    char now[16];
    struct tm utc;
    strftime(now, sizeof now, "%T", gmtime_r(&(time_t){time(NULL)}, &utc));
    if (!sum.runs) {
        page_heading(&page, "%s UTC  no run has ended in the last second", now);
        print_trouble(&page, &live->summary, &live->diagnostics);
        page_line(&page, "A program that uses libinfer, or the layer, shows here as soon as it runs a model.");
        page_line(&page, "If one is running, `infer-analyze doctor` checks whether you may trace it.");
        return true;
    }
    if (has_tokens(&sum))
        page_heading(&page, "%s UTC  %.1f tokens/s decode, %.1f other  GPU busy %s %%", now,
                     per_second(live, sum.decode_tokens), per_second(live, sum.other_tokens),
                     percent_text(live, sum.gpu_ns).text);
    else
        page_heading(&page, "%s UTC  %.1f graphs/s  GPU busy %s %%", now, per_second(live, sum.runs),
                     percent_text(live, sum.gpu_ns).text);
    print_trouble(&page, &live->summary, &live->diagnostics);
    print_contexts(&page, live);
    print_ops(&page, live, rows);
    return !page.failed;
}
