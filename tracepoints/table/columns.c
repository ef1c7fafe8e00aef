#include "tracepoints/table/columns.h"

#include "tracepoints/schema/events.h"

#include <inttypes.h>

enum { FULL_TABLE_ROWS = 1000 };

struct column_value column_value(const struct column *column, const void *record)
{
    const void *at = (const char *)record + column->offset;
    uint64_t whole = FIGURE_UNKNOWN;
    switch (column->type) {
    case COLUMN_TEXT:
    case COLUMN_NAME:
    case COLUMN_LIST:
        return (struct column_value){.text = *(const char *const *)at ? *(const char *const *)at : ""};
    case COLUMN_CHARS:
        return (struct column_value){.text = at};
    case COLUMN_REAL:
    case COLUMN_WHOLE:
        return (struct column_value){.number = *(const double *)at};
    case COLUMN_SIGNED:
        return (struct column_value){.whole = *(const uint64_t *)at, .number = (double)*(const int64_t *)at};
    case COLUMN_LENGTH:
        whole = *(const uint32_t *)at ? *(const uint32_t *)at : whole;
        break;
    case COLUMN_LAYER:
        whole = *(const int32_t *)at >= 0 ? *(const uint32_t *)at : whole;
        break;
    case COLUMN_FLAG:
        whole = (*(const uint8_t *)at & (column->marks ? column->marks : 1)) != 0;
        break;
    default:
        whole = *(const uint64_t *)at;
    }
    return (struct column_value){.whole = whole, .number = known_or_nan(whole)};
}

static bool is_shown(const struct table *table, const struct column *column)
{
    return column->header && !((column->unless | column->not_on_pages) & table->traits);
}

struct table table_of(const struct column *columns, unsigned traits, const char *subject)
{
    struct table table = {.layout = columns, .traits = traits, .subject = subject};
    for (const struct column *column = columns; column->type; column++)
        if (is_shown(&table, column))
            table_add_column(&table, *column->header ? column->header : subject,
                             column->type < COLUMN_TEXT || column->numeric);
    return table;
}

/* summary.c prints their legend. */
static const char *mark_of(unsigned marks)
{
    if (marks & (MARK_FLOPS_BOUND | MARK_BYTES_BOUND))
        return "<";
    return marks & (MARK_APPROXIMATE | MARK_ESTIMATED) ? "~" : marks ? "*" : "";
}

static void add_cell(struct table *table, const struct column *column, struct column_value value, const char *mark)
{
    double number = column->percent ? value.number * 100 : value.number / (column->unit > 0 ? column->unit : 1);
    char digits[PAGE_LINE_MAX];
    if (value.text || column->type == COLUMN_DATE) {
        table_add_cell(table, "%s", value.text ? value.text : clock_text(value.whole).text);
    } else if (!isfinite(number) || (column->positive && number <= 0)) {
        table_add_cell(table, "-");
    } else if (column->cell) {
        table_add_cell(table, "%s%s", mark, column->cell(number).text);
    } else if (column->format) {
        snprintf(digits, sizeof digits, column->format, number);
        table_add_cell(table, "%s%s", mark, digits);
    } else if (column->unit > 0) {
        table_add_cell(table, "%s%.*f", mark, decimals_for(number), number);
    } else {
        table_add_cell(table, "%" PRIu64, value.whole);
    }
}

void table_add_record(struct table *table, const void *record, unsigned marks)
{
    for (const struct column *column = table->layout; column->type; column++)
        if (is_shown(table, column))
            add_cell(table, column, column_value(column, record), mark_of(marks & column->marks));
}

void page_add_record(struct page *page, struct table *table, const void *record)
{
    if (table->cells.count > FULL_TABLE_ROWS * table->columns) {
        struct table full = *table;
        *table = table_of(full.layout, full.traits, full.subject);
        page_table(page, &full);
    }
    table_add_record(table, record, 0);
}

void page_records(struct page *page, struct table table, const void *items, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        page_add_record(page, &table, (const char *)items + i * size);
    page_table(page, &table);
}
