/* The file that -o names. "-" is stdout. Both return false after saying why. */
#ifndef ANALYZER_COMMANDS_OUTPUT_FILE_H
#define ANALYZER_COMMANDS_OUTPUT_FILE_H

#include "analyzer/commands/options.h"

/* Before the inputs are read: refuses what cannot be written, and what is an input or lies in a trace. */
bool output_check(const struct options *options);

/* A file that exists is replaced whole, or not at all. */
bool output_write(const char *path, const char *text, size_t size);

#endif
