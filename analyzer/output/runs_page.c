/* Single runs for people, in a page's style. */
#include "analyzer/output/runs.h"

static void print_runs(struct page *page, const struct explained_run *runs, size_t count, unsigned traits,
                       const char *why)
{
    size_t shown = page->max_items ? MIN(count, page->max_items) : count;
    traits |= RUNS_UNLABELLED;
    for (size_t i = 0; i < shown; i++)
        traits &= runs[i].run.label ? ~(unsigned)RUNS_UNLABELLED : ~0U;
    PAGE_RECORDS(page, table_of(run_columns, traits, why), runs, shown);
    if (shown < count)
        page_has_room(page, shown, count);
}

void runs_print_slowest(struct page *page, const struct run_analysis *analysis)
{
    const struct slowest_runs *slowest = &analysis->slowest;
    if (!slowest->count)
        return;
    page_heading(page, "slowest runs, against the median of like runs");
    if (slowest->compared)
        page_line(page, "%" PRIu64 " of %s took over 1.5 times their median; `infer-analyze runs --run` opens one",
                  slowest->slow, count_text(slowest->compared, "run").text);
    print_runs(page, slowest->runs, slowest->count, RUNS_SLOWEST, "why it was slower");
}

void runs_print_unfinished(struct page *page, const struct run_analysis *analysis)
{
    if (!analysis->unfinished.count)
        return;
    page_heading(page, "runs that did not finish");
    print_runs(page, analysis->unfinished.items, analysis->unfinished.count, RUNS_UNFINISHED, "what became of it");
}

void runs_print_notable(struct page *page, const struct run_analysis *analysis)
{
    runs_print_slowest(page, analysis);
    runs_print_unfinished(page, analysis);
}

static void print_list(struct page *page, const struct run_analysis *analysis)
{
    unsigned traits = RUNS_LISTED | RUNS_UNLABELLED;
    for (size_t i = 0; i < analysis->chosen.count; i++)
        traits = analysis->chosen.items[i].label ? RUNS_LISTED : traits;
    struct table table = table_of(run_columns, traits, NULL);
    for (size_t i = 0; i < analysis->chosen.count; i++) {
        struct explained_run run = explain_run(&analysis->chosen.items[i], analysis->id_digits);
        page_add_record(page, &table, &run);
    }
    page_table(page, &table);
}

static void print_blocks(struct page *page, const struct run_analysis *analysis)
{
    page_heading(page, "blocks of 'Vulkan Timings'");
    PAGE_RECORDS(page, table_of(block_columns, 0, NULL), analysis->blocks.items, analysis->blocks.count);
}

static void print_opened(struct page *page, struct explained_run explained)
{
    const struct run *run = &explained.run;
    g_autofree char *why = explain_in_words(&explained);
    g_autofree char *kv = g_strdup_printf(", KV %u", run->kv);
    page_heading(page, "run %" PRIu64 " of context %016" PRIx64 ": %s, %s%s, started %s UTC", run->number, run->context,
                 explained.phase, run->tokens ? count_text(run->tokens, "token").text : "one graph", run->kv ? kv : "",
                 clock_text(run->started_ns).text);
    if (run->label)
        page_line(page, "label: %s", run->label);
    if (explained.median_ns == FIGURE_UNKNOWN)
        page_line(page, "it took %s; there are too few like runs for a median", duration_text(run->time_ns).text);
    else
        page_line(page, "it took %s; the median of %s is %s", duration_text(run->time_ns).text,
                  count_text(explained.peers, "like run").text, duration_text(explained.median_ns).text);
    if (*why)
        page_line(page, "slower by: %s", why);
    PAGE_RECORDS(page, table_of(part_columns, 0, NULL), explained.parts, PART_COUNT);
    if (!explained.names) {
        page_line(page, "its steps were not timed one by one");
        return;
    }
    struct table table = table_of(step_columns, 0, NULL);
    for (uint32_t i = 0; i < explained.names->count; i++) {
        struct explained_step step = explain_step(&explained, i);
        table_add_record(&table, &step, 0);
    }
    page_table(page, &table);
}

static void print_page(const void *data, struct page *page)
{
    const struct runs_view *view = data;
    const struct run_analysis *analysis = view->runs;
    if (analysis->choice.kind == CHOOSE_ALL && (analysis->blocks.count || analysis->chosen.count))
        (analysis->blocks.count ? print_blocks : print_list)(page, analysis);
    for (size_t i = 0; analysis->choice.kind == CHOOSE_ONE && i < analysis->chosen.count; i++)
        print_opened(page, explain_run(&analysis->chosen.items[i], analysis->id_digits));
    runs_print_unfinished(page, analysis);
    warnings_print(view->diagnostics, page);
}

const struct printers runs_printers = {print_page, {[FORMAT_JSON] = runs_json, [FORMAT_CSV] = runs_csv}};
