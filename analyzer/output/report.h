/* The formats of a report. */
#ifndef ANALYZER_OUTPUT_REPORT_H
#define ANALYZER_OUTPUT_REPORT_H

#include "analyzer/analysis/summary.h"

enum { TERMINAL_COLUMNS = 120 };

enum format_kind {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_MARKDOWN,
    FORMAT_OPENMETRICS,
    FORMAT_PERFETTO,
    FORMAT_COUNT
};

/* The analysis has rows for `by`. False without memory. */
typedef bool report_fn(const struct analysis *analysis, enum grouping by, FILE *out);

struct format {
    enum format_kind kind;
    const char *name;
    report_fn *print;
    bool (*print_runs)(const struct analysis *analysis, FILE *out); /* those that its run_log chose */
};

extern const struct format formats[FORMAT_COUNT];

extern const struct page_style markdown_style;

/* An empty page for FORMAT_TEXT or FORMAT_MARKDOWN. */
struct page page_for(enum format_kind kind, FILE *out);

report_fn report_text, report_json, report_csv, report_markdown, report_openmetrics;

/* The summary for people, in the page's style. */
bool report_page(const struct analysis *analysis, enum grouping by, struct page *page);
/* Its parts. The first has a phase's rows, their limits and the legend. */
void report_phase(const struct analysis *analysis, enum phase phase, enum grouping by, struct page *page);
void report_contexts(const struct analysis *analysis, struct page *page);
void report_stalls(const struct analysis *analysis, struct page *page);
void report_errors(const struct analysis *analysis, struct page *page);
void report_warnings(const struct analysis *analysis, struct page *page);
/* On stderr, for a format that has no place for them. */
void report_warnings_aside(const struct analysis *analysis);

#endif
