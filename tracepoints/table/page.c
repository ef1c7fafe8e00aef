#include "tracepoints/table/page.h"

#include "tracepoints/base/plain_text.h"

#include <stdarg.h>
#include <stdlib.h>

static void format_plain(char *text, const char *format, va_list args)
{
    vsnprintf(text, PAGE_LINE_MAX, format, args);
    plain_text_fix(text);
}

void table_add_cell(struct table *table, const char *format, ...)
{
    char text[PAGE_LINE_MAX];
    va_list args;
    va_start(args, format);
    format_plain(text, format, args);
    va_end(args);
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
    char text[PAGE_LINE_MAX];
    va_list args;
    va_start(args, format);
    format_plain(text, format, args);
    va_end(args);
    if (page->started)
        fputc('\n', page->out);
    page->style->heading(page, text);
    page->started = true;
    page->after_table = false;
}

void page_line(struct page *page, const char *format, ...)
{
    char text[PAGE_LINE_MAX];
    va_list args;
    va_start(args, format);
    format_plain(text, format, args);
    va_end(args);
    if (page->after_table)
        fputc('\n', page->out);
    page->style->line(page, text);
    page->started = true;
    page->after_table = false;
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
