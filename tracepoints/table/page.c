#include "tracepoints/table/page.h"

#include "tracepoints/base/plain_text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

/* Declares `text`, and fills it from the function's `format` and what follows. */
#define FORMAT_PLAIN(text)                                                                                             \
    char text[PAGE_LINE_MAX];                                                                                          \
    va_list args;                                                                                                      \
    va_start(args, format);                                                                                            \
    vsnprintf(text, sizeof(text), format, args);                                                                       \
    va_end(args);                                                                                                      \
    plain_text_fix(text)

void table_add_cell(struct table *table, const char *format, ...)
{
    FORMAT_PLAIN(text);
    char **cell = LIST_ADD(table->cells);
    if (cell)
        *cell = strdup(text);
    table->failed |= !cell || !*cell;
}

void table_add_column(struct table *table, const char *header, bool numeric)
{
    table->numeric[table->columns++] = numeric;
    table_add_cell(table, "%s", header);
}

void page_heading(struct page *page, const char *format, ...)
{
    FORMAT_PLAIN(text);
    if (page->started)
        fputc('\n', page->out);
    page->style->heading(page, text);
    page->started = true;
    page->after_table = false;
}

void page_line(struct page *page, const char *format, ...)
{
    FORMAT_PLAIN(text);
    if (page->after_table)
        fputc('\n', page->out);
    page->style->line(page, text);
    page->started = true;
    page->after_table = false;
}

bool page_has_room(struct page *page, size_t place, uint64_t count)
{
    bool full = page->max_items && place >= page->max_items;
    if (full)
        page_line(page, "and %" PRIu64 " more: see --all", count - place);
    return !full;
}

void page_table(struct page *page, struct table *table)
{
    page->failed |= table->failed;
    if (!table->failed) {
        if (page->started)
            fputc('\n', page->out);
        page->style->table(page, table);
        page->started = page->after_table = true;
    }
    for (size_t i = 0; i < table->cells.count; i++)
        free(table->cells.items[i]);
    free(table->cells.items);
    *table = (struct table){0};
}
