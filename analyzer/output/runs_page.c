/* Single runs for people, in a page's style. */
#include "analyzer/output/runs.h"

/* A table is held in memory, so a long list comes as several. */
enum { TABLE_ROWS = 1000 };

static void print_runs(struct page *page, const struct explained_run *runs, size_t count, unsigned traits,
                       const char *why)
{
    size_t shown = page->max_items ? MIN(count, page->max_items) : count;
    traits |= RUNS_UNLABELLED;
    for (size_t i = 0; i < shown; i++)
        traits &= runs[i].run.label ? ~(unsigned)RUNS_UNLABELLED : ~0U;
    struct table table = {0};
    table_add_headers(&table, run_columns, traits, why);
    for (size_t i = 0; i < shown; i++)
        table_add_record(&table, run_columns, traits, &runs[i], 0);
    page_table(page, &table);
    if (shown < count)
        page_has_room(page, shown, count);
}

void runs_print_slowest(struct page *page, const struct run_log *log)
{
    const struct slowest_runs *slowest = &log->slowest;
    if (!slowest->count)
        return;
    page_heading(page, "slowest runs, against the median of like runs");
    if (slowest->compared)
        page_line(page, "%" PRIu64 " of %s took over 1.5 times their median; `infer-analyze runs --run` opens one",
                  slowest->slow, count_text(slowest->compared, "run").text);
    print_runs(page, slowest->runs, slowest->count, RUNS_SLOWEST, "why it was slower");
}

void runs_print_unfinished(struct page *page, const struct run_log *log)
{
    if (!log->unfinished.count)
        return;
    page_heading(page, "runs that did not finish");
    print_runs(page, log->unfinished.items, log->unfinished.count, RUNS_UNFINISHED, "what became of it");
}

void runs_print_notable(struct page *page, const struct run_log *log)
{
    runs_print_slowest(page, log);
    runs_print_unfinished(page, log);
}

static void print_list(struct page *page, const struct run_log *log)
{
    unsigned traits = RUNS_LISTED | RUNS_UNLABELLED;
    for (size_t i = 0; i < log->chosen.count; i++)
        traits = log->chosen.items[i].label ? RUNS_LISTED : traits;
    for (size_t first = 0; first < log->chosen.count; first += TABLE_ROWS) {
        struct table table = {0};
        table_add_headers(&table, run_columns, traits, NULL);
        for (size_t i = first; i < MIN(first + TABLE_ROWS, log->chosen.count); i++) {
            struct explained_run run = explain_run(&log->chosen.items[i], log->id_digits);
            table_add_record(&table, run_columns, traits, &run, 0);
        }
        page_table(page, &table);
    }
}

static void print_blocks(struct page *page, const struct run_log *log)
{
    page_heading(page, "blocks of 'Vulkan Timings'");
    for (size_t first = 0; first < log->blocks.count; first += TABLE_ROWS) {
        struct table table = {0};
        table_add_headers(&table, block_columns, 0, NULL);
        for (size_t i = first; i < MIN(first + TABLE_ROWS, log->blocks.count); i++)
            table_add_record(&table, block_columns, 0, &log->blocks.items[i], 0);
        page_table(page, &table);
    }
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
    struct table table = {0};
    table_add_headers(&table, part_columns, 0, NULL);
    for (enum run_part part = 0; part < PART_COUNT; part++)
        table_add_record(&table, part_columns, 0, &explained.parts[part], 0);
    page_table(page, &table);
    if (!explained.names) {
        page_line(page, "its steps were not timed one by one");
        return;
    }
    table_add_headers(&table, step_columns, 0, NULL);
    for (uint32_t i = 0; i < explained.names->count; i++) {
        struct explained_step step = explain_step(&explained, i);
        table_add_record(&table, step_columns, 0, &step, 0);
    }
    page_table(page, &table);
}

void runs_page(const struct runs_view *view, FILE *out)
{
    struct page page = page_for(view->format, out);
    const struct run_log *log = view->runs;
    if (log->choice.kind == CHOOSE_ALL)
        (log->blocks.count ? print_blocks : print_list)(&page, log);
    for (size_t i = 0; log->choice.kind == CHOOSE_ONE && i < log->chosen.count; i++)
        print_opened(&page, explain_run(&log->chosen.items[i], log->id_digits));
    runs_print_unfinished(&page, log);
    warnings_print(view->diagnostics, &page);
    need_memory(!page.failed);
}
