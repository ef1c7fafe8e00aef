/* Single runs, for people. */
#include "analyzer/analysis/runs/explain.h"
#include "analyzer/output/runs.h"

#include <inttypes.h>
#include <math.h>

/* A table is held in memory, so a long list comes as several. */
enum { TABLE_ROWS = 1000 };

/* A header that begins with '>' is over numbers. NULL follows the last. */
static void add_columns(struct table *table, const char *const *headers)
{
    for (; *headers; headers++)
        table_add_column(table, *headers + (**headers == '>'), **headers == '>');
}

#define ADD_COLUMNS(table, ...) add_columns(table, (const char *const[]){__VA_ARGS__, NULL})

/* With the columns that add_identity() fills. */
static struct table start_run_table(bool labelled)
{
    struct table table = {0};
    ADD_COLUMNS(&table, "context:run", "started, UTC", "phase", labelled ? "label" : NULL);
    return table;
}

static void add_number(struct table *table, double value, int decimals, bool sign)
{
    if (isnan(value))
        table_add_cell(table, "-");
    else
        table_add_cell(table, sign ? "%+.*f" : "%.*f", decimals, value);
}

static void add_ms(struct table *table, uint64_t ns)
{
    add_number(table, known_or_nan(ns) / 1e6, 3, false);
}

static void add_identity(struct table *table, const struct run *run, bool labelled)
{
    table_add_cell(table, "%s", run_name(run->context, run->number).text);
    table_add_cell(table, "%s", clock_text(run->started_ns).text);
    table_add_cell(table, "%s", phase_names[run->phase]);
    if (labelled)
        table_add_cell(table, "%s", run->label ? run->label : "");
}

static void print_slowest(struct page *page, const struct slowest_runs *slowest)
{
    if (!slowest->count)
        return;
    bool labelled = false;
    for (size_t i = 0; i < slowest->count; i++)
        labelled = labelled || slowest->runs[i].run->label;
    struct table table = start_run_table(labelled);
    ADD_COLUMNS(&table, ">time ms", ">median ms", "why it was slower");
    for (size_t i = 0; i < slowest->count; i++) {
        char why[PAGE_LINE_MAX];
        explain_in_words(&slowest->runs[i], why);
        add_identity(&table, slowest->runs[i].run, labelled);
        add_ms(&table, slowest->runs[i].run->time_ns);
        add_ms(&table, slowest->runs[i].median_ns);
        table_add_cell(&table, "%s", why);
    }
    page_heading(page, "slowest runs, against the median of like runs");
    if (slowest->compared)
        page_line(page, "%" PRIu64 " of %s took over 1.5 times their median; `infer-analyze runs --run` opens one",
                  slowest->slow, count_text(slowest->compared, "run").text);
    page_table(page, &table);
}

static void print_unfinished(struct page *page, const struct run_log *log)
{
    if (!log->unfinished.count)
        return;
    bool labelled = false;
    for (size_t i = 0; i < log->unfinished.count; i++)
        labelled = labelled || *log->unfinished.items[i].label;
    struct table table = start_run_table(labelled);
    ADD_COLUMNS(&table, ">tokens", ">KV", "what became of it");
    for (size_t i = 0; i < log->unfinished.count; i++) {
        const struct unfinished_run *run = &log->unfinished.items[i];
        struct run begun = {run->context, run->number, run->started_ns, .phase = run->phase, .label = run->label};
        add_identity(&table, &begun, labelled);
        table_add_cell(&table, run->tokens ? "%u" : "-", run->tokens);
        table_add_cell(&table, run->kv ? "%u" : "-", run->kv);
        if (run->status)
            table_add_cell(&table, "in flight at an error: %s: %s", run->status, run->message);
        else
            table_add_cell(&table, "in flight when the program or the trace ended");
    }
    page_heading(page, "runs that did not finish");
    page_table(page, &table);
}

void runs_print_notable(struct page *page, const struct run_log *log)
{
    print_slowest(page, &log->slowest);
    print_unfinished(page, log);
}

static void add_listed(struct table *table, const struct run *run, bool labelled)
{
    struct comparison comparison = peers_compare(run);
    struct explanation explanation = explain(&comparison);
    uint64_t usual_ns = comparison.median_ns != FIGURE_UNKNOWN ? comparison.median_ns : run->time_ns;
    bool slow = explanation.cause_count && (uint64_t)comparison.excess_ns > usual_ns / 10;
    add_identity(table, run, labelled);
    table_add_cell(table, run->tokens ? "%u" : "-", run->tokens);
    table_add_cell(table, run->kv ? "%u" : "-", run->kv);
    add_ms(table, run->gap_ns);
    add_ms(table, run->time_ns);
    add_ms(table, comparison.median_ns);
    table_add_cell(table, "%s", slow ? part_names[explanation.causes[0]].words : "");
}

static void print_list(struct page *page, const struct run_log *log)
{
    bool labelled = false;
    for (size_t i = 0; i < log->chosen.count; i++)
        labelled = labelled || log->chosen.items[i].label;
    for (size_t first = 0; first < log->chosen.count; first += TABLE_ROWS) {
        struct table table = start_run_table(labelled);
        ADD_COLUMNS(&table, ">tokens", ">KV", ">gap ms", ">time ms", ">median ms", "slowed by");
        for (size_t i = first; i < min_u64(first + TABLE_ROWS, log->chosen.count); i++)
            add_listed(&table, &log->chosen.items[i], labelled);
        page_table(page, &table);
    }
}

static void print_parts(struct page *page, const struct comparison *comparison)
{
    struct table table = {0};
    ADD_COLUMNS(&table, "part", ">time ms", ">median ms", ">excess ms");
    bool known = comparison->median_ns != FIGURE_UNKNOWN;
    for (enum run_part part = 0; part < PART_COUNT; part++) {
        double excess = known ? (double)comparison->part_excess_ns[part] : NAN;
        table_add_cell(&table, "%s", part_names[part].words);
        add_ms(&table, comparison->run->parts[part]);
        add_number(&table, ((double)comparison->run->parts[part] - excess) / 1e6, 3, false);
        add_number(&table, excess / 1e6, 3, true);
    }
    page_table(page, &table);
}

static void print_steps(struct page *page, const struct comparison *comparison)
{
    struct table table = {0};
    ADD_COLUMNS(&table, ">step", ">layer", "op", "tensor", ">time us", ">median us", ">excess us", ">ratio");
    for (uint32_t i = 0; i < comparison->names->count; i++) {
        const struct step_name *step = &comparison->names->steps[i];
        double ns = comparison->run->steps[i];
        double median = comparison->step_medians ? comparison->step_medians[i] : NAN;
        table_add_cell(&table, "%u", step->step);
        add_number(&table, step->layer < 0 ? NAN : (double)step->layer, 0, false);
        table_add_cell(&table, "%s%s%s", step->name, *step->role ? " " : "", step->role);
        const char *last = strrchr(step->tensor, '+');
        table_add_cell(&table, "%s", last && last[1] ? last + 1 : step->tensor);
        add_number(&table, ns / 1e3, 2, false);
        add_number(&table, median / 1e3, 2, false);
        add_number(&table, (ns - median) / 1e3, 2, true);
        add_number(&table, median > 0 ? ns / median : NAN, 2, false);
    }
    page_table(page, &table);
}

static void print_opened(struct page *page, const struct run *run)
{
    struct comparison comparison = peers_compare(run);
    char why[PAGE_LINE_MAX];
    explain_in_words(&comparison, why);
    char kv[24] = "";
    if (run->kv)
        snprintf(kv, sizeof kv, ", KV %u", run->kv);
    page_heading(page, "run %" PRIu64 " of context %016" PRIx64 ": %s, %s%s, started %s UTC", run->number, run->context,
                 phase_names[run->phase], run->tokens ? count_text(run->tokens, "token").text : "one graph", kv,
                 clock_text(run->started_ns).text);
    if (run->label)
        page_line(page, "label: %s", run->label);
    if (comparison.median_ns == FIGURE_UNKNOWN)
        page_line(page, "it took %s; there are too few like runs for a median", duration_text(run->time_ns).text);
    else
        page_line(page, "it took %s; the median of %s is %s", duration_text(run->time_ns).text,
                  count_text(comparison.peers, "like run").text, duration_text(comparison.median_ns).text);
    if (*why)
        page_line(page, "slower by: %s", why);
    print_parts(page, &comparison);
    if (comparison.names)
        print_steps(page, &comparison);
    else
        page_line(page, "its steps were not timed one by one");
}

void runs_page(const struct runs_view *view, FILE *out)
{
    struct page *page = &(struct page){formats[view->format].style, out, .width = TERMINAL_COLUMNS};
    const struct run_log *log = view->runs;
    if (log->choice.kind == CHOOSE_ALL)
        print_list(page, log);
    for (size_t i = 0; log->choice.kind == CHOOSE_ONE && i < log->chosen.count; i++)
        print_opened(page, &log->chosen.items[i]);
    print_unfinished(page, log);
    warnings_print(view->diagnostics, page);
    need_memory(!page->failed);
}
