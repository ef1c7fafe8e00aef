/* The summary in a screenful, with the answer first. */
#include "analyzer/analysis/findings.h"
#include "analyzer/analysis/fold.h"
#include "analyzer/output/gpu.h"
#include "analyzer/output/requests.h"
#include "analyzer/output/roofline.h"
#include "analyzer/output/runs.h"
#include "tracepoints/table/summary.h"

enum { PAGE_LINES = 70, ITEM_LINES = 3, MOST_ROWS = 15 };

static void print_speed(struct page *page, const struct phase_profile *phase, const char *name)
{
    struct speed speed = phase_speed(phase);
    const char *noun = speed.of_tokens ? "token" : "graph";
    page->started = false; /* no blank line between them */
    if (isnan(speed.per_second))
        page_heading(page, "%-8s unknown tokens/s: the input has no times", name);
    else
        page_heading(page, "%-8s %s%.*f %ss/s, %s: %s in %s", name, speed.by_wall_time ? "" : "at most ",
                     decimals_for(speed.per_second), speed.per_second, noun,
                     speed.by_wall_time ? "by wall time" : "by device time alone",
                     count_text(speed.of_tokens ? phase->tokens : phase->runs, noun).text,
                     duration_text(speed.time_ns).text);
}

/* Empty unless there are several sets. */
static const char *settings_title_of(const struct summary *summary, const struct context_event *event)
{
    for (size_t i = 0; i < summary->parts.count; i++)
        if (summary->parts.items[i].settings == event->settings)
            return summary->parts.items[i].title;
    return "";
}

static void print_sources(struct page *page, const struct summary *summary, const GArray *groups)
{
    if (groups->len)
        page_heading(page, "what was traced");
    for (size_t i = 0; i < groups->len && page_has_room(page, i, groups->len); i++) {
        const struct context_group *group = &g_array_index(groups, struct context_group, i);
        const struct context_summary *context = group->first[0];
        const struct context_event *event = &context->event;
        const char *settings = settings_title_of(summary, event);
        page_line(page, "%s%s%s, %s, %s: %s on %s%s%s", *event->program ? event->program : "an unnamed program",
                  *context->host ? " on " : "", context->host, count_text(group->contexts, "context").text,
                  count_text(group->runs, "run").text, *event->model ? event->model : "an unnamed model",
                  *event->device ? event->device : "an unnamed device", *settings ? ", with " : "", settings);
    }
}

static void print_phases(struct page *page, struct profile *folded, size_t rows)
{
    unsigned marks = 0;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        if (!phase_matters(folded, phase))
            continue;
        struct row rest;
        struct phase_table table = fold_table(folded, phase, rows, &rest);
        summary_print_totals(page, &table, false);
        marks |= summary_print_rows(page, &table);
        histogram_clear(&rest.measured);
        free(table.rows);
    }
    summary_print_legend(page, marks);
}

/* The runs under one set of settings. The profile is folded. */
struct brief_part {
    struct summary summary;
    struct top_findings findings;
};

static void print_answer(struct page *page, const struct brief_part *part, size_t most_findings)
{
    const struct profile *profile = part->summary.profile;
    part_print_heading(&part->summary, page);
    for (enum phase i = 1; i <= PHASE_COUNT; i++) { /* warm-up comes last */
        g_autofree char *gpu = gpu_text(&part->summary.gpu[i % PHASE_COUNT]);
        if (profile->phases[i % PHASE_COUNT].runs)
            print_speed(page, &profile->phases[i % PHASE_COUNT], phase_names[i % PHASE_COUNT]);
        if (*gpu && i < PHASE_COUNT)
            page_line(page, "%7s%s", "", gpu);
    }
    requests_print_headline(page, &part->summary.requests);
    size_t count = MIN(part->findings.count, most_findings);
    if (count && !part->summary.part)
        page_heading(page, "findings, by the time at stake");
    for (const struct finding *finding = part->findings.items; finding < part->findings.items + count; finding++)
        page_line(page, "%7s  %s: %s", duration_text(finding->stake_ns).text, phase_names[finding->phase],
                  finding->text);
}

/* With no rows there are no tables, and the page fits whatever the input, but for a few lines for each further set of
 * settings. */
static void print_brief(const struct summary_view *view, const struct brief_part *parts, const GArray *groups,
                        size_t rows, FILE *out)
{
    size_t count = summary_part_count(view->summary);
    struct page page = {&terminal_style, out, TERMINAL_COLUMNS, .max_lines = ITEM_LINES, .max_items = rows / 2 + 1};
    for (size_t i = 0; i < count; i++)
        print_answer(&page, &parts[i], count == 1 ? SIZE_MAX : page.max_items);
    warnings_print(view->diagnostics, &page);
    errors_print(view->summary, &page);
    for (size_t i = 0; rows && i < count; i++) {
        part_print_heading(&parts[i].summary, &page);
        print_phases(&page, parts[i].summary.profile, rows);
    }
    if (rows) {
        runs_print_slowest(&page, view->runs);
        requests_print_slowest(&page, &view->summary->requests);
    }
    runs_print_unfinished(&page, view->runs);
    print_sources(&page, view->summary, groups);
    page_line(&page,
              "Prompt lengths and batch sizes are folded together. --all shows every row, the fusions and the stalls.");
    if (count > 1)
        page_line(&page, "--setting takes one set of settings, and `diff --before LIST --after LIST` compares two.");
    else if (rows)
        roofline_print_gains(&(struct summary_view){&parts->summary, .peaks = view->peaks, .by = view->by}, &page);
    need_memory(!page.failed);
}

/* Names may wrap, so the only way to know a page's length is to print it. It tries fewer and fewer rows. */
void summary_brief(const struct summary_view *view, FILE *out)
{
    static const struct run_analysis no_delays; /* delays are not kept by settings */
    g_autoptr(GArray) groups = summary_group_contexts(view->summary);
    size_t count = summary_part_count(view->summary);
    g_autofree struct brief_part *parts = g_new(struct brief_part, count);
    for (size_t i = 0; i < count; i++) {
        parts[i].summary = summary_of_part(view->summary, i);
        parts[i].findings = find_top_findings(&parts[i].summary, count == 1 ? view->runs : &no_delays, &view->peaks);
        parts[i].summary.profile = profile_fold(parts[i].summary.profile);
    }
    size_t rows = MOST_ROWS;
    for (; rows; rows--) {
        g_autofree char *text = NULL;
        size_t size;
        FILE *draft = open_memstream(&text, &size);
        need_memory(draft);
        print_brief(view, parts, groups, rows, draft);
        need_memory(fclose(draft) == 0);
        size_t lines = 0;
        for (size_t i = 0; i < size; i++)
            lines += text[i] == '\n';
        if (lines <= PAGE_LINES)
            break;
    }
    print_brief(view, parts, groups, rows, out);
    for (size_t i = 0; i < count; i++)
        profile_free(parts[i].summary.profile);
}
