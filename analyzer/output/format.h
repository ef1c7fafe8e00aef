/* The output formats that --format chooses from. */
#ifndef ANALYZER_OUTPUT_FORMAT_H
#define ANALYZER_OUTPUT_FORMAT_H

#include "tracepoints/table/page.h"

enum { TERMINAL_COLUMNS = 120 };

enum format_kind {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_MARKDOWN,
    FORMAT_OPENMETRICS,
    FORMAT_PROMETHEUS,
    FORMAT_PERFETTO,
    FORMAT_HTML,
    FORMAT_SQLITE,
    FORMAT_PPROF,
    FORMAT_FOLDED,
    FORMAT_COUNT
};

/* What every command that prints tables offers. Bit f stands for format f. */
enum { TABLE_FORMATS = 1 << FORMAT_TEXT | 1 << FORMAT_JSON | 1 << FORMAT_CSV | 1 << FORMAT_MARKDOWN };

struct summary_view;
struct runs_view;

struct format {
    enum format_kind kind;
    const char *name;
    const struct page_style *style; /* for a format of headings, lines and tables */
    void (*print_summary)(const struct summary_view *view, FILE *out);
    void (*print_runs)(const struct runs_view *view, FILE *out);
};

extern const struct format formats[FORMAT_COUNT];
extern const struct page_style markdown_style;

/* An empty page, for a format with a style. */
struct page page_for(enum format_kind kind, FILE *out);

#endif
