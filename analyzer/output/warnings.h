/* Prints the warnings. */
#ifndef ANALYZER_OUTPUT_WARNINGS_H
#define ANALYZER_OUTPUT_WARNINGS_H

#include "analyzer/base/diagnostics.h"
#include "tracepoints/table/page.h"

void warnings_print(const struct diagnostics *diagnostics, struct page *page);
/* On stderr, for a format that has no place for them. */
void warnings_say(const struct diagnostics *diagnostics);

#endif
