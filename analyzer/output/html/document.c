/* The page as a whole. Its tabs are radio buttons, so that they work with scripts off. */
#include "analyzer/analysis/roofline/limit.h"
#include "analyzer/analysis/runs/explain.h"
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

static void put_header(const struct findings *findings, FILE *out)
{
    const struct summary *summary = &findings->summary;
    uint64_t first = UINT64_MAX;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if (findings->phases[phase].by_clock.times.count)
            first = min_u64(first, findings->phases[phase].by_clock.first);
    struct short_text time = first == UINT64_MAX ? (struct short_text){""} : clock_text(first);
    time.text[strcspn(time.text, ".")] = '\0';
    const struct fact facts[] = {{"Device", shared_text(summary, FIELD(event.device), "several")},
                                 {"Program", shared_text(summary, FIELD(event.program), "several")},
                                 {"Host", shared_text(summary, FIELD(host), "several")},
                                 {"First run, UTC", time.text}};
    frame_begin(out, "performance report", title_of(summary), facts, LENGTH_OF(facts), &findings->diagnostics);
}

static void put_alerts(const struct findings *findings, struct page *page)
{
    if (!findings->summary.error_count)
        return;
    put(page->out, "<section class=\"alert grave\" role=\"alert\">");
    errors_print(&findings->summary, page);
    put(page->out, "</section>\n");
}

/* Sorts the phase's rows. They hold until a table is printed. */
static struct view view_of(const struct findings *findings, enum phase which, FILE *out)
{
    struct profile *profile = findings->summary.profile;
    const struct phase_profile *phase = &profile->phases[which];
    size_t count = profile_sort(profile, which, BY_SHAPE);
    return (struct view){
        out,  findings, which, phase, &findings->phases[which], phase_figures(phase), phase->rows[BY_SHAPE].items,
        count};
}

/* A table with one row for all, such as "no layer", says nothing. */
static void put_tables(const struct view *view, struct page *page)
{
    static const enum grouping groupings[] = {BY_SHAPE, BY_OP, BY_LAYER, BY_KERNEL};
    card_begin(view->out, "tables wide", "All rows", "");
    for (size_t i = 0; i < LENGTH_OF(groupings); i++) {
        if (i && view->phase->rows[groupings[i]].count < 2)
            continue;
        put(view->out, "<details%s><summary>By %s</summary>\n", i ? "" : " open", grouping_names[groupings[i]]);
        phase_print(&(struct summary_view){&view->findings->summary, .peaks = view->findings->peaks, .by = groupings[i],
                                           .rows.top = TABLE_ROWS_MAX},
                    view->which, page);
        put(view->out, "</details>\n");
    }
    card_end(view->out);
}

static void put_tabs(const struct findings *findings, FILE *out)
{
    enum phase shown = findings->chosen_phase;
    put(out, "<div class=\"tabs\" role=\"radiogroup\" aria-label=\"Phase\">\n");
    for (const enum phase *phase = tab_order; phase < tab_order + PHASE_COUNT; phase++) {
        struct view view = view_of(findings, *phase, out);
        if (!view.phase->runs)
            continue;
        shown = shown == PHASE_COUNT ? *phase : shown;
        put(out, "<label><input type=\"radio\" name=\"phase\" id=\"%s\"%s><b>%s</b> %s%s", phase_names[*phase],
            shown == *phase ? " checked" : "", phase_names[*phase], view.phase->inferred ? "(inferred) " : "",
            count_text(view.phase->runs, run_noun(&view)).text);
        if (series_of(view.runs)->sum_ns > 0 && *phase != PHASE_WARMUP)
            put(out, " · %s", speed_text(&view).text);
        put(out, "</label>\n");
    }
    put(out, "</div>\n");
}

static void put_phase(const struct view *view, struct page *page)
{
    put(view->out, "<div class=\"phase %s\"><h2>%s</h2>\n", phase_names[view->which], phase_names[view->which]);
    draw_headline(view);
    draw_ops(view);
    draw_roofline(view);
    draw_latency(view);
    draw_layers(view);
    draw_run(view);
    put_tables(view, page);
    put(view->out, "</div>\n");
}

static void put_whole_input(const struct findings *findings, struct page *page)
{
    const struct summary *summary = &findings->summary;
    FILE *out = page->out;
    put(out, "<h2 class=\"part\">All phases</h2>\n");
    struct gain gains[GAINS_SHOWN];
    if (largest_gains(&findings->peaks, summary->profile, BY_SHAPE, gains)) {
        card_begin(out, "gains", "Distance from the limits", "");
        roofline_print_gains(&(struct summary_view){summary, .peaks = findings->peaks}, page);
        card_end(out);
    }
    card_begin(out, "fusions", "Fusions", "");
    fusions_print(findings->fusions, page);
    card_end(out);
    if (findings->log.slowest.count || findings->log.unfinished.count || summary->stalls.count) {
        card_begin(out, "delays", "Delays", "");
        runs_print_notable(page, &findings->log);
        stalls_print(summary, page);
        card_end(out);
    }
    if (summary->contexts.count) {
        card_begin(out, "contexts", "What was traced", "");
        contexts_print(summary, page);
        card_end(out);
    }
}

bool draw_document(const struct findings *findings, FILE *out)
{
    struct page page = html_page(out);
    put_header(findings, out);
    put_alerts(findings, &page);
    put_tabs(findings, out);
    for (const enum phase *phase = tab_order; phase < tab_order + PHASE_COUNT; phase++) {
        struct view view = view_of(findings, *phase, out);
        if (view.phase->runs)
            put_phase(&view, &page);
    }
    put_whole_input(findings, &page);
    frame_end(out);
    return !page.failed;
}
