/* A report as headings, lines and tables. A style decides how they look. */
#ifndef TRACEPOINTS_TABLE_PAGE_H
#define TRACEPOINTS_TABLE_PAGE_H

#include "tracepoints/base/support.h"

#include <stdio.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum { TABLE_MAX_COLUMNS = 64, PAGE_LINE_MAX = 2048 };

/* Zeroed, it is empty. The first row of cells is the header. */
struct table {
    size_t columns;
    bool numeric[TABLE_MAX_COLUMNS];
    LIST(char *) cells;
    bool failed;                 /* memory ran out */
    const struct column *layout; /* these three are set by table_of() */
    unsigned traits;
    const char *subject;
};

void table_add_column(struct table *table, const char *header, bool numeric);
void table_add_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2);

struct page;

/* Every text that these get is plain. */
struct page_style {
    void (*heading)(struct page *page, const char *text);
    void (*line)(struct page *page, const char *text);
    void (*table)(struct page *page, const struct table *table);
};

struct page {
    const struct page_style *style;
    FILE *out;
    size_t width;     /* where the terminal style wraps; SIZE_MAX for nowhere */
    size_t max_lines; /* it cuts any heading, line or cell that would take more; 0 for none */
    size_t max_items; /* of each list that asks page_has_room(); 0 for all */
    bool started;
    bool after_table;
    bool failed;
};

extern const struct page_style terminal_style;

void page_heading(struct page *page, const char *format, ...) PRINTF_LIKE(2);
void page_line(struct page *page, const char *format, ...) PRINTF_LIKE(2);
/* Whether item number `place` of a list of `count` is shown. If not, it says how many are left out. */
bool page_has_room(struct page *page, size_t place, uint64_t count);
/* Prints the table and releases it. */
void page_table(struct page *page, struct table *table);

#endif
