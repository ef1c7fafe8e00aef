/* The whole summary for people, in a page's style. */
#include "analyzer/output/gpu.h"
#include "analyzer/output/requests.h"
#include "analyzer/output/roofline.h"
#include "analyzer/output/runs.h"
#include "tracepoints/table/summary.h"

const struct column stall_columns[] = {
    {"kind", "kind", MEMBER_AS(struct kind_summary, kind, COLUMN_NAME)},
    {"count", "count", MEMBER(struct kind_summary, count)},
    {"total_ns", "total ms", MEMBER(struct kind_summary, total_ns), .unit = 1e6, .format = "%.2f"},
    {"bytes", "MB", MEMBER(struct kind_summary, bytes), .unit = 1e6, .format = "%.1f"},
    {"longest_ns", "longest ms", MEMBER(struct kind_summary, longest_ns), .unit = 1e6, .format = "%.2f"},
    {"longest", "which was", MEMBER(struct kind_summary, longest)},
    {0},
};

bool part_view_next(struct part_view *part, const struct summary_view *whole)
{
    if (part->next == summary_part_count(whole->summary))
        return false;
    part->summary = summary_of_part(whole->summary, part->next++);
    part->view = *whole;
    part->view.summary = &part->summary;
    return true;
}

void part_print_heading(const struct summary *part, struct page *page)
{
    if (part->part)
        page_heading(page, "with %s", part->part->title);
}

struct phase_table summary_table(const struct summary_view *view, enum phase phase)
{
    struct phase_table table = profile_table(view->summary->profile, phase, view->by, &view->rows);
    need_memory(table.rows);
    summary_describe_kernels(view->summary, &table);
    return table;
}

static void print_context(struct page *page, const struct context_group *group)
{
    const struct context_summary *context = group->first[0];
    const struct context_event *event = &context->event;
    struct short_text contexts = count_text(group->contexts, "context");
    const char *on = *context->host ? " on " : "";
    if (!context->described) {
        page_heading(page, "%s%s%s, %s", contexts.text, on, context->host, count_text(group->runs, "run").text);
        page_line(page, "device, driver and model are unknown: the trace has no infer:context event");
        return;
    }
    page_heading(page, "%s%s%s, %s, %s", event->program, on, context->host, contexts.text,
                 count_text(group->runs, "run").text);
    page_line(page, "device: %s (%s%s%s)", *event->device ? event->device : "not named", event->backend,
              *event->features ? "; " : "", event->features);
    page_line(page, "driver: %s", *event->driver ? event->driver : "(not named)");
    page_line(page, "model:  %s", *event->model ? event->model : "(not named)");
    page_line(page, "build:  %s (%s); timing %s%s%s", event->writer, *event->build ? event->build : "not named",
              event->clock, *event->fusion ? "; fusion " : "", event->fusion);
    g_auto(GStrv) settings = g_strsplit(event->settings, ";", -1);
    g_autofree char *spaced = g_strjoinv(" ", settings);
    if (*spaced)
        page_line(page, "with:   %s", spaced);
}

/* What --context and --pid take, for the first few. */
static void print_ids(struct page *page, const struct context_group *group)
{
    g_autoptr(GString) ids = g_string_new("");
    for (size_t i = 0; i < MIN(group->contexts, LENGTH_OF(group->first)); i++)
        g_string_append_printf(ids, "%s%016" PRIx64 " (pid %" PRId32 ")", i ? ", " : "", group->first[i]->event.context,
                               group->first[i]->event.pid);
    page_line(page, "id:     %s%s", ids->str, group->contexts > LENGTH_OF(group->first) ? ", ..." : "");
}

void contexts_print(const struct summary *summary, struct page *page)
{
    g_autoptr(GArray) groups = summary_group_contexts(summary);
    for (size_t i = 0; i < groups->len; i++) {
        const struct context_group *group = &g_array_index(groups, struct context_group, i);
        print_context(page, group);
        if (summary->contexts.count > 1 && group->first[0]->event.pid)
            print_ids(page, group);
    }
}

void stalls_print(const struct summary *summary, struct page *page)
{
    if (!summary->stalls.count)
        return;
    page_heading(page, "host work that can delay a run");
    PAGE_RECORDS(page, table_of(stall_columns, 0, NULL), summary->stalls.items, summary->stalls.count);
}

void errors_print(const struct summary *summary, struct page *page)
{
    if (summary->error_count)
        page_heading(page, "%s in the traced program", count_text(summary->error_count, "error").text);
    for (size_t i = 0; i < summary->errors.count && page_has_room(page, i, summary->error_count); i++) {
        const struct error_event *error = &summary->errors.items[i];
        if (error->run == FIGURE_UNKNOWN)
            page_line(page, "%s: %s", error->status, error->message);
        else
            page_line(page, "%s, in run %" PRIu64 ": %s", error->status, error->run, error->message);
    }
}

void warnings_print(const struct diagnostics *diagnostics, struct page *page)
{
    if (diagnostics->warnings.count)
        page_heading(page,
                     diagnostics_are_complete(diagnostics) ? "warnings" : "warnings: these figures are incomplete");
    for (size_t i = 0; i < diagnostics->warnings.count && page_has_room(page, i, diagnostics->warnings.count); i++)
        page_line(page, "%s", diagnostics->warnings.items[i]);
}

/* Returns the marks that it showed. */
static unsigned print_phase(const struct summary_view *view, enum phase phase, struct page *page)
{
    struct phase_table table = summary_table(view, phase);
    summary_print_totals(page, &table, true);
    g_autofree char *gpu = gpu_text(&view->summary->gpu[phase]);
    if (*gpu)
        page_line(page, "the card: %s", gpu);
    unsigned marks = summary_print_rows(page, &table);
    roofline_print_phase(view, &table, page);
    free(table.rows);
    return marks;
}

void phase_print(const struct summary_view *view, enum phase phase, struct page *page)
{
    summary_print_legend(page, print_phase(view, phase, page));
}

static void print_part(const struct summary_view *view, struct page *page)
{
    const struct summary *summary = view->summary;
    unsigned marks = 0;
    part_print_heading(summary, page);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if (summary->profile->phases[phase].runs)
            marks |= print_phase(view, phase, page);
    summary_print_legend(page, marks);
    summary_print_fusions(page, summary->profile);
    requests_print_totals(page, &summary->requests);
    requests_print_slowest(page, &summary->requests);
    if (summary->part)
        roofline_print_gains(view, page);
}

static void print_page(const void *data, struct page *page)
{
    const struct summary_view *view = data;
    const struct summary *summary = view->summary;
    contexts_print(summary, page);
    for (struct part_view part = {0}; part_view_next(&part, view);)
        print_part(&part.view, page);
    stalls_print(summary, page);
    runs_print_notable(page, view->runs);
    errors_print(summary, page);
    warnings_print(view->diagnostics, page);
    if (summary_part_count(summary) == 1)
        roofline_print_gains(view, page);
}

const struct printers summary_printers = {
    print_page,
    {[FORMAT_JSON] = summary_json,
     [FORMAT_CSV] = summary_csv,
     [FORMAT_OPENMETRICS] = summary_metrics,
     [FORMAT_PROMETHEUS] = summary_metrics},
};
