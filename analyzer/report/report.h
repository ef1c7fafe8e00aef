/* The formats of a summary. */
#ifndef ANALYZER_REPORT_REPORT_H
#define ANALYZER_REPORT_REPORT_H

#include "analyzer/analysis.h"

enum { FORMAT_COUNT = 4 };

/* The analysis has rows for `by`. False without memory. */
typedef bool report_fn(const struct analysis *analysis, enum grouping by, FILE *out);

struct format {
    const char *name;
    report_fn *print;
};

/* The first is the default. */
extern const struct format formats[FORMAT_COUNT];

report_fn report_text, report_json, report_csv, report_markdown;

/* The summary for people, in the page's style. */
bool report_page(const struct analysis *analysis, enum grouping by, struct page *page);

#endif
