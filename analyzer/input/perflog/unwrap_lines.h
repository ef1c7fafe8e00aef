/* Puts together a statement that a console wrapped, or that another thread's line cut in two. */
#ifndef ANALYZER_INPUT_PERFLOG_UNWRAP_LINES_H
#define ANALYZER_INPUT_PERFLOG_UNWRAP_LINES_H

#include "analyzer/input/perflog/statement.h"

enum { UNWRAPPED_MAX = 8192 };

/* `head` is the lines that came before `tail`, joined by '\n'. The statement starts in the first of them, ends in
 * `tail`, and is written to `joined`. It says nothing where they make none, or none that is certain. */
struct statement unwrap_lines(const char *head, const char *tail, char joined[UNWRAPPED_MAX]);

#endif
