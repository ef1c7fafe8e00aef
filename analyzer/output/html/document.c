/* The web report as a whole. Its tabs are radio buttons, so that they work with scripts off. */
#include "analyzer/analysis/roofline/limit.h"
#include "analyzer/analysis/runs/explain.h"
#include "analyzer/base/message.h"
#include "analyzer/output/fusions.h"
#include "analyzer/output/html/cards.h"
#include "analyzer/output/html/frame.h"
#include "analyzer/output/roofline.h"
#include "analyzer/output/runs.h"

static const enum phase tab_order[PHASE_COUNT] = {PHASE_DECODE, PHASE_MIXED, PHASE_PREFILL, PHASE_UNKNOWN,
                                                  PHASE_WARMUP};

#define FIELD(name) offsetof(struct context_summary, name)

/* What the contexts that ran say in that field: `several` if they differ, and "" if none says. The texts are pooled. */
static const char *shared_text(const struct summary *summary, size_t field, const char *several)
{
    const char *shared = "";
    for (size_t i = 0; i < summary->contexts.count; i++) {
        const struct context_summary *context = &summary->contexts.items[i];
        const char *text = *(const char *const *)((const char *)context + field);
        if (!context->runs || !text || !*text)
            continue;
        if (*shared && shared != text)
            return several;
        shared = text;
    }
    return shared;
}

static const char *title_of(const struct summary *summary)
{
    const char *model = shared_text(summary, FIELD(event.model), "Several models");
    return *model ? model : "Where the time went";
}

static void put_header(const struct report *report, FILE *out)
{
    const struct summary *summary = &report->summary;
    uint64_t first = report->first_run_ns;
    struct short_text time = first == FIGURE_UNKNOWN ? (struct short_text){""} : clock_text(first);
    time.text[strcspn(time.text, ".")] = '\0';
    const struct fact facts[] = {{"Device", shared_text(summary, FIELD(event.device), "several")},
                                 {"Program", shared_text(summary, FIELD(event.program), "several")},
                                 {"Host", shared_text(summary, FIELD(host), "several")},
                                 {"First run, UTC", time.text}};
    frame_begin(out, "performance report", title_of(summary), facts, LENGTH_OF(facts), &report->diagnostics);
}

static void put_alerts(const struct report *report, struct page *page)
{
    if (!report->summary.error_count)
        return;
    put(page->out, "<section class=\"alert grave\" role=\"alert\">");
    errors_print(&report->summary, page);
    put(page->out, "</section>\n");
}

static void put_findings(const struct top_findings *findings, FILE *out)
{
    if (!findings->count)
        return;
    card_begin(out, "findings", "Findings, by the time at stake", "");
    put(out, "<ol>");
    for (const struct finding *finding = findings->items; finding < findings->items + findings->count; finding++)
        put(out, "<li><b>%s</b><span>%s: %s</span></li>\n", time_text((double)finding->stake_ns).text,
            phase_names[finding->phase], finding->text);
    put(out, "</ol>");
    card_end(out);
}

/* A table with one row for all, such as "no layer", says nothing. */
static void put_tables(const struct report *report, const struct overview *overview, struct page *page)
{
    static const enum grouping groupings[] = {BY_SHAPE, BY_OP, BY_LAYER, BY_KERNEL};
    card_begin(page->out, "tables wide", "All rows", "");
    for (size_t i = 0; i < LENGTH_OF(groupings); i++) {
        if (i && overview->phase->rows[groupings[i]].count < 2)
            continue;
        put(page->out, "<details%s><summary>By %s</summary>\n", i ? "" : " open", grouping_names[groupings[i]]);
        phase_print(&(struct summary_view){&report->summary, .peaks = report->peaks, .by = groupings[i],
                                           .rows.top = TABLE_ROWS_MAX},
                    overview->which, page);
        put(page->out, "</details>\n");
    }
    card_end(page->out);
}

static void put_tabs(const struct report *report, FILE *out)
{
    enum phase shown = report->chosen_phase;
    put(out, "<div class=\"tabs\" role=\"radiogroup\" aria-label=\"Phase\">\n");
    for (const enum phase *phase = tab_order; phase < tab_order + PHASE_COUNT; phase++) {
        const struct overview *overview = &report->phases[*phase].overview;
        if (!overview->phase->runs)
            continue;
        shown = shown == PHASE_COUNT ? *phase : shown;
        put(out, "<label><input type=\"radio\" name=\"phase\" id=\"%s\"%s><b>%s</b> %s%s", phase_names[*phase],
            shown == *phase ? " checked" : "", phase_names[*phase], overview->phase->inferred ? "(inferred) " : "",
            count_text(overview->phase->runs, run_noun(overview)).text);
        if (overview->series->sum_ns > 0 && *phase != PHASE_WARMUP)
            put(out, " · %s", speed_text(overview).text);
        put(out, "</label>\n");
    }
    put(out, "</div>\n");
}

static void put_phase(const struct report *report, const struct overview *overview, struct page *page)
{
    put(page->out, "<div class=\"phase %s\"><h2>%s</h2>\n", phase_names[overview->which], phase_names[overview->which]);
    draw_headline(page->out, overview, &report->peaks);
    draw_ops(page->out, overview);
    draw_roofline(page->out, overview, &report->peaks);
    draw_latency(page->out, overview, report->runs.id_digits);
    draw_layers(page->out, overview);
    draw_run(page->out, report, overview->which);
    put_tables(report, overview, page);
    put(page->out, "</div>\n");
}

static void put_whole_input(const struct report *report, struct page *page)
{
    const struct summary *summary = &report->summary;
    FILE *out = page->out;
    put(out, "<h2 class=\"part\">All phases</h2>\n");
    struct gain gains[GAINS_SHOWN];
    if (largest_gains(&report->peaks, summary->profile, BY_SHAPE, gains)) {
        card_begin(out, "gains", "Distance from the limits", "");
        roofline_print_gains(&(struct summary_view){summary, .peaks = report->peaks}, page);
        card_end(out);
    }
    card_begin(out, "fusions", "Fusions", "");
    fusions_print(&report->fusions, true, page);
    card_end(out);
    if (report->runs.slowest.count || report->runs.unfinished.count || summary->stalls.count) {
        card_begin(out, "delays", "Delays", "");
        runs_print_notable(page, &report->runs);
        stalls_print(summary, page);
        card_end(out);
    }
    if (summary->contexts.count) {
        card_begin(out, "contexts", "What was traced", "");
        contexts_print(summary, page);
        card_end(out);
    }
}

void draw_document(const struct report *report, FILE *out)
{
    struct page page = html_page(out);
    put_header(report, out);
    put_alerts(report, &page);
    put_findings(&report->findings, out);
    draw_requests(&page, report);
    put_tabs(report, out);
    for (const enum phase *phase = tab_order; phase < tab_order + PHASE_COUNT; phase++) {
        const struct overview *overview = &report->phases[*phase].overview;
        if (overview->phase->runs)
            put_phase(report, overview, &page);
    }
    put_whole_input(report, &page);
    frame_end(out);
    need_memory(!page.failed);
}
