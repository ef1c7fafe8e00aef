/* The file that the page goes to. "-" is stdout. Both return false after saying why. */
#ifndef ANALYZER_OUTPUT_HTML_OUTPUT_H
#define ANALYZER_OUTPUT_HTML_OUTPUT_H

#include "analyzer/commands/options.h"

/* Before the inputs are read: refuses what cannot be written, and what is an input or lies in a trace. */
bool output_check(const struct options *options);

/* A file that exists is replaced whole, or not at all. */
bool output_write(const char *path, const char *text, size_t size);

#endif
