#include "analyzer/output/summary.h"

#include "analyzer/base/message.h"
#include "analyzer/output/roofline.h"
#include "analyzer/output/runs.h"
#include "tracepoints/table/summary.h"

#include <inttypes.h>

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
void contexts_print(const struct summary *summary, struct page *page)
{
    const struct context_summary *contexts = summary->contexts.items;
    for (size_t i = 0; i < summary->contexts.count; i++) {
        size_t first = 0;
        while (!are_alike(&contexts[first], &contexts[i]))
            first++;
        if (first < i)
            continue;
        uint64_t alike = 0;
        uint64_t runs = 0;
        for (size_t j = i; j < summary->contexts.count; j++) {
            if (are_alike(&contexts[i], &contexts[j])) {
                alike++;
                runs += contexts[j].runs;
            }
        }
        print_context(page, &contexts[i], alike, runs);
        if (summary->contexts.count > 1)
            print_names(page, &contexts[i], contexts + summary->contexts.count);
    }
}

void stalls_print(const struct summary *summary, struct page *page)
{
    static const char *const numbers[] = {"count", "total ms", "MB", "longest ms"};
    if (!summary->stalls.count)
        return;
    struct table table = {0};
    table_add_column(&table, "kind", false);
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        table_add_column(&table, numbers[i], true);
    table_add_column(&table, "which was", false);
    for (size_t i = 0; i < summary->stalls.count; i++) {
        const struct stall_summary *stall = &summary->stalls.items[i];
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

void errors_print(const struct summary *summary, struct page *page)
{
    if (summary->error_count)
        page_heading(page, "%s in the traced program", count_text(summary->error_count, "error").text);
    for (size_t i = 0; i < summary->errors.count; i++) {
        const struct error_event *error = &summary->errors.items[i];
        if (error->run == FIGURE_UNKNOWN)
            page_line(page, "%s: %s", error->status, error->message);
        else
            page_line(page, "%s, in run %" PRIu64 ": %s", error->status, error->run, error->message);
    }
}

/* Returns the marks that it showed. */
static unsigned print_phase(const struct summary_view *view, enum phase phase, struct page *page)
{
    unsigned marks = summary_print_phase(page, view->summary->profile, phase, view->by, &view->rows);
    roofline_print_phase(view, phase, page);
    return marks;
}

void phase_print(const struct summary_view *view, enum phase phase, struct page *page)
{
    summary_print_legend(page, print_phase(view, phase, page));
}

void summary_page(const struct summary_view *view, FILE *out)
{
    const struct summary *summary = view->summary;
    struct page page = page_for(view->format, out);
    contexts_print(summary, &page);
    unsigned marks = 0;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if (summary->profile->phases[phase].runs)
            marks |= print_phase(view, phase, &page);
    summary_print_legend(&page, marks);
    summary_print_fusions(&page, summary->profile);
    stalls_print(summary, &page);
    runs_print_notable(&page, view->runs);
    errors_print(summary, &page);
    warnings_print(view->diagnostics, &page);
    roofline_print_gains(view, &page);
    need_memory(!page.failed);
}
