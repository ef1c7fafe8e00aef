/* A few distinct texts, such as the kernels of a row or the devices of a trace. */
#ifndef ANALYZER_ANALYSIS_DIFF_NAMES_H
#define ANALYZER_ANALYSIS_DIFF_NAMES_H

#include "tracepoints/table/page.h"

enum { NAMES_MAX = 8 };

/* Zeroed, it is empty. It keeps the first NAMES_MAX in the order of the alphabet, and borrows them. */
struct names {
    const char *items[NAMES_MAX];
    size_t count;
};

/* An empty text is not added. */
void names_add(struct names *names, const char *text);
void names_add_all(struct names *names, const struct names *more);
/* False where either is empty, since what is not known cannot be said to differ. */
bool names_differ(const struct names *a, const struct names *b);

struct line {
    char text[PAGE_LINE_MAX];
};

struct line names_text(const struct names *names);
void line_add(struct line *line, const char *format, ...) PRINTF_LIKE(2);

/* What two texts have in common, with '*' for a number in which they differ; empty if they differ otherwise. */
struct line common_text(const char *a, const char *b);

#endif
