#include "analyzer/output/report.h"

#include "analyzer/base/message.h"
#include "analyzer/output/roofline.h"
#include "analyzer/output/runs.h"
#include "tracepoints/table/summary.h"

#include <inttypes.h>

const struct format formats[FORMAT_COUNT] = {
    {FORMAT_TEXT, "text", report_text, runs_text},
    {FORMAT_JSON, "json", report_json, runs_json},
    {FORMAT_CSV, "csv", report_csv, runs_csv},
    {FORMAT_MARKDOWN, "markdown", report_markdown, runs_markdown},
    {FORMAT_OPENMETRICS, "openmetrics", report_openmetrics, NULL},
    {FORMAT_PERFETTO, "perfetto", NULL, NULL}, /* it is written while the input is read */
};

struct page page_for(enum format_kind kind, FILE *out)
{
    return (struct page){
        .style = kind == FORMAT_MARKDOWN ? &markdown_style : &terminal_style, .out = out, .width = TERMINAL_COLUMNS};
}

/* The texts are pooled, so their addresses tell. */
static bool are_alike(const struct context_summary *a, const struct context_summary *b)
{
    const struct context_event *left = &a->event;
    const struct context_event *right = &b->event;
    return a->host == b->host && left->program == right->program && left->build == right->build &&
           left->device == right->device && left->driver == right->driver && left->features == right->features &&
           left->model == right->model && left->fusion == right->fusion && left->clock == right->clock;
}

static void print_context(struct page *page, const struct context_summary *context, uint64_t alike, uint64_t runs)
{
    const struct context_event *event = &context->event;
    struct short_text contexts = count_text(alike, "context");
    const char *on = *context->host ? " on " : "";
    if (!context->described) {
        page_heading(page, "%s%s%s, %s", contexts.text, on, context->host, count_text(runs, "run").text);
        page_line(page, "device, driver and model are unknown: the trace has no infer:context event");
        return;
    }
    page_heading(page, "%s%s%s, %s, %s", event->program, on, context->host, contexts.text,
                 count_text(runs, "run").text);
    page_line(page, "device: %s (%s%s%s)", *event->device ? event->device : "not named", event->backend,
              *event->features ? "; " : "", event->features);
    page_line(page, "driver: %s", *event->driver ? event->driver : "(not named)");
    page_line(page, "model:  %s", *event->model ? event->model : "(not named)");
    page_line(page, "build:  %s (%s); timing %s%s%s", event->writer, *event->build ? event->build : "not named",
              event->clock, *event->fusion ? "; fusion " : "", event->fusion);
}

/* What --context and --pid take, for the first few. */
static void print_names(struct page *page, const struct context_summary *first, const struct context_summary *end)
{
    enum { NAMED = 3 };
    char names[PAGE_LINE_MAX] = "";
    size_t count = 0;
    for (const struct context_summary *context = first; first->event.pid && context < end; context++)
        if (are_alike(first, context) && count++ < NAMED)
            snprintf(names + strlen(names), sizeof names - strlen(names), "%s%016" PRIx64 " (pid %" PRId32 ")",
                     *names ? ", " : "", context->event.context, context->event.pid);
    if (count)
        page_line(page, "id:     %s%s", names, count > NAMED ? ", ..." : "");
}

/* Contexts that differ only in their ids are shown as one. */
void report_contexts(const struct analysis *analysis, struct page *page)
{
    const struct context_summary *contexts = analysis->contexts.items;
    for (size_t i = 0; i < analysis->contexts.count; i++) {
        size_t first = 0;
        while (!are_alike(&contexts[first], &contexts[i]))
            first++;
        if (first < i)
            continue;
        uint64_t alike = 0;
        uint64_t runs = 0;
        for (size_t j = i; j < analysis->contexts.count; j++) {
            if (are_alike(&contexts[i], &contexts[j])) {
                alike++;
                runs += contexts[j].runs;
            }
        }
        print_context(page, &contexts[i], alike, runs);
        if (analysis->contexts.count > 1)
            print_names(page, &contexts[i], contexts + analysis->contexts.count);
    }
}

void report_stalls(const struct analysis *analysis, struct page *page)
{
    static const char *const numbers[] = {"count", "total ms", "MB", "longest ms"};
    if (!analysis->stalls.count)
        return;
    struct table table = {0};
    table_add_column(&table, "kind", false);
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        table_add_column(&table, numbers[i], true);
    table_add_column(&table, "which was", false);
    for (size_t i = 0; i < analysis->stalls.count; i++) {
        const struct stall_summary *stall = &analysis->stalls.items[i];
        table_add_cell(&table, "%s", stall->kind);
        table_add_cell(&table, "%" PRIu64, stall->count);
        table_add_cell(&table, "%.2f", (double)stall->total_ns / 1e6);
        table_add_cell(&table, "%.1f", (double)stall->bytes / 1e6);
        table_add_cell(&table, "%.2f", (double)stall->longest_ns / 1e6);
        table_add_cell(&table, "%s", stall->longest);
    }
    page_heading(page, "host work that can delay a run");
    page_table(page, &table);
}

void report_errors(const struct analysis *analysis, struct page *page)
{
    if (analysis->error_count)
        page_heading(page, "%s in the traced program", count_text(analysis->error_count, "error").text);
    for (size_t i = 0; i < analysis->errors.count; i++) {
        const struct error_event *error = &analysis->errors.items[i];
        if (error->run == FIGURE_UNKNOWN)
            page_line(page, "%s: %s", error->status, error->message);
        else
            page_line(page, "%s, in run %" PRIu64 ": %s", error->status, error->run, error->message);
    }
}

/* Returns the marks that it showed. */
static unsigned print_phase(const struct analysis *analysis, enum phase phase, enum grouping by, struct page *page)
{
    unsigned marks = summary_print_phase(page, analysis->profile, phase, by, &analysis->rows);
    roofline_print_phase(analysis, phase, by, page);
    return marks;
}

void report_phase(const struct analysis *analysis, enum phase phase, enum grouping by, struct page *page)
{
    summary_print_legend(page, print_phase(analysis, phase, by, page));
}

bool report_page(const struct analysis *analysis, enum grouping by, struct page *page)
{
    report_contexts(analysis, page);
    unsigned marks = 0;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if (analysis->profile->phases[phase].runs)
            marks |= print_phase(analysis, phase, by, page);
    summary_print_legend(page, marks);
    summary_print_fusions(page, analysis->profile);
    report_stalls(analysis, page);
    if (analysis->run_log)
        runs_print_notable(page, analysis->run_log);
    report_errors(analysis, page);
    report_warnings(analysis, page);
    roofline_print_gains(analysis, by, page);
    return !page->failed;
}

void report_warnings(const struct analysis *analysis, struct page *page)
{
    if (analysis->diagnostics.warnings.count)
        page_heading(page, diagnostics_are_complete(&analysis->diagnostics) ? "warnings"
                                                                            : "warnings: these figures are incomplete");
    for (size_t i = 0; i < analysis->diagnostics.warnings.count; i++)
        page_line(page, "%s", analysis->diagnostics.warnings.items[i]);
}

void report_warnings_aside(const struct analysis *analysis)
{
    for (size_t i = 0; i < analysis->diagnostics.warnings.count; i++)
        say("warning: %s", analysis->diagnostics.warnings.items[i]);
}

bool report_text(const struct analysis *analysis, enum grouping by, FILE *out)
{
    struct page page = page_for(FORMAT_TEXT, out);
    return report_page(analysis, by, &page);
}

bool runs_text(const struct analysis *analysis, FILE *out)
{
    struct page page = page_for(FORMAT_TEXT, out);
    return runs_page(analysis, &page);
}
