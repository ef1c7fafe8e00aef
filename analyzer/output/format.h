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

struct format {
    const char *name;
    const struct page_style *style; /* for a format of headings, lines and tables */
};

/* How one kind of result is printed. Each function is given the same struct, as `view`. */
struct printers {
    void (*page)(const void *view, struct page *page);         /* in every format that has a style */
    void (*others[FORMAT_COUNT])(const void *view, FILE *out); /* NULL for one that it does not come in */
};

extern const struct format formats[FORMAT_COUNT];
extern const struct page_style markdown_style;

void format_print(enum format_kind kind, const struct printers *printers, const void *view, FILE *out);

#endif
