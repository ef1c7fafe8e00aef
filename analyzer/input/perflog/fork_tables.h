/* Finds the "GGML Perf Summary" table and the lines of ggml_perf.log, which Tsavorite's fork of llama.cpp writes. */
#ifndef ANALYZER_INPUT_PERFLOG_FORK_TABLES_H
#define ANALYZER_INPUT_PERFLOG_FORK_TABLES_H

#include "analyzer/input/perflog/statement.h"

#include <glib.h>

/* The first heading or row in the text; a heading's `ns` is its table's total, or FIGURE_UNKNOWN. A row's name goes to
 * `name`, as log_names_get() takes it. A row whose figures disagree is none. */
struct statement fork_statement_find(const char *text, GString *name);

#endif
