/* What every web page has: its head with the style sheet, a header, the warnings, and a footer with the script. */
#ifndef ANALYZER_OUTPUT_HTML_FRAME_H
#define ANALYZER_OUTPUT_HTML_FRAME_H

#include "analyzer/base/diagnostics.h"
#include "analyzer/output/html/markup.h"

/* A line of the header, such as the device. One with an empty value is left out. */
struct fact {
    const char *name;
    const char *value;
};

/* `kind` is such as "performance report". Cards follow, and then frame_end(). The page's policy allows only
 * report.css and sort.js, so no element may have a `style` attribute. */
void frame_begin(FILE *out, const char *kind, const char *title, const struct fact *facts, size_t fact_count,
                 const struct diagnostics *diagnostics);
void frame_end(FILE *out);

/* The same for the monitor's page, whose script is live.js. */
void frame_begin_live(FILE *out, const char *title, const struct fact *facts, size_t fact_count,
                      const struct diagnostics *diagnostics);
void frame_end_live(FILE *out);

#endif
