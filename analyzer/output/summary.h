/* Prints a summary, in each format. */
#ifndef ANALYZER_OUTPUT_SUMMARY_H
#define ANALYZER_OUTPUT_SUMMARY_H

#include "analyzer/analysis/runs/runs.h"
#include "analyzer/analysis/summary.h"
#include "analyzer/output/format.h"
#include "tracepoints/table/columns.h"

/* The results to print, and how the user wants them. */
struct summary_view {
    const struct summary *summary; /* it has rows for `by` */
    const struct run_analysis *runs;
    const struct diagnostics *diagnostics;
    struct peaks peaks;
    enum grouping by;
    struct row_choice rows;
    enum format_kind format;
};

/* They take a struct summary_view. */
extern const struct printers summary_printers;
void summary_json(const void *data, FILE *out);
void summary_csv(const void *data, FILE *out);
void summary_metrics(const void *data, FILE *out);
/* The page in a screenful: the speeds and findings first, and then the rows that matter. */
void summary_brief(const struct summary_view *view, FILE *out);

/* The view of one set of settings. Zeroed, it is before the first. */
struct part_view {
    struct summary_view view;
    struct summary summary;
    size_t next;
};

/* False after the last. */
bool part_view_next(struct part_view *part, const struct summary_view *whole);
/* Names the part's settings, where it is one of several. */
void part_print_heading(const struct summary *part, struct page *page);

/* The rows that the view chooses. The caller frees them. */
struct phase_table summary_table(const struct summary_view *view, enum phase phase);

extern const struct column stall_columns[];

/* Parts of the page. The first has a phase's rows, their limits and the legend. */
void phase_print(const struct summary_view *view, enum phase phase, struct page *page);
void contexts_print(const struct summary *summary, struct page *page);
void stalls_print(const struct summary *summary, struct page *page);
void errors_print(const struct summary *summary, struct page *page);
void warnings_print(const struct diagnostics *diagnostics, struct page *page);

#endif
