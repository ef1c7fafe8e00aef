/* The percentage of run time that timestamp queries may cost. */
#ifndef TRACEPOINTS_EMIT_BUDGET_H
#define TRACEPOINTS_EMIT_BUDGET_H

#include <stdbool.h>

#define BUDGET_VARIABLE "INFER_TRACE_BUDGET"
/* Takes the text, and the default. */
#define BUDGET_COMPLAINT BUDGET_VARIABLE " is '%s', not a percentage above 0 and up to 100; using %d"

enum { DEFAULT_BUDGET_PERCENT = 1 };

/* False, with `percent` left as it is, where the text is no budget. */
bool budget_parse(const char *text, double *percent);

#endif
