/* Writes HTML. Markup comes only from format strings, so no name from an input can become any. */
#ifndef ANALYZER_OUTPUT_HTML_MARKUP_H
#define ANALYZER_OUTPUT_HTML_MARKUP_H

#include "tracepoints/table/summary.h"

/* Like fprintf(), but each %s is escaped, for an element or a quoted attribute. It takes plain texts, and no
 * `%.*s`, which GLib misreads. */
void put(FILE *out, const char *format, ...) PRINTF_LIKE(2);

/* A card has a title, and may have a sentence under it. */
void card_begin(FILE *out, const char *classes, const char *title, const char *sentence);
void card_end(FILE *out);
/* Stands in for what the input cannot tell. */
void put_missing(FILE *out, const char *why);
/* One large figure in a <dl class="tiles">. Its unit, after the first space, is set smaller. */
void put_tile(FILE *out, const char *name, const char *value, const char *note);

/* For the tables that the text reports have too. */
struct page html_page(FILE *out);

/* These have three digits, and are a dash for NaN. */
struct short_text number_text(double value);
struct short_text time_text(double ns);
struct short_text percent_text(double share);
/* Such as "2.47 TB/s". */
struct short_text rate_text(double per_second, const char *unit);

/* Short enough for a label in a chart. */
struct short_text cut_text(const char *text);

#endif
