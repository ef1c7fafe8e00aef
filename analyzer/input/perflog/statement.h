/* Finds a statement of the Vulkan logger (a heading, a row or a total) in a line that may hold other text too. */
#ifndef ANALYZER_INPUT_PERFLOG_STATEMENT_H
#define ANALYZER_INPUT_PERFLOG_STATEMENT_H

#include "tracepoints/base/support.h"

struct statement {
    enum { STATEMENT_NONE, STATEMENT_HEADING, STATEMENT_ROW, STATEMENT_TOTAL, STATEMENT_IGNORED } kind;
    size_t start, name_end, end; /* places in the text */
    uint64_t count;
    uint64_t ns;       /* of all `count` executions, or of the block */
    uint64_t slack_ns; /* how far rounding may have moved it */
    double rate;       /* the logger's GFLOPS/s, or 0 */
    bool summed;       /* the row gave its sum, and not only its mean */
    bool says_ms;      /* the first builds wrote "ms" after microseconds */
};

/* The first in the text. A row whose count, mean and sum disagree is none. */
struct statement statement_find(const char *text);

/* For a text without a statement: whether it seems to be a piece of one. */
bool statement_is_broken(const char *text);

#endif
