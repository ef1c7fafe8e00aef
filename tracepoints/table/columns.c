#include "tracepoints/table/columns.h"

#include "tracepoints/schema/events.h"
#include "tracepoints/table/units.h"

#include <inttypes.h>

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

void table_add_headers(struct table *table, const struct column *columns, unsigned traits, const char *subject)
{
    for (const struct column *column = columns; column->type; column++)
        if (column->header && !((column->unless | column->not_on_pages) & traits))
            table_add_column(table, *column->header ? column->header : subject, column->type < COLUMN_TEXT);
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
    } else if (isnan(number) || (column->positive && number <= 0)) {
        table_add_cell(table, "-");
    } else if (column->format) {
        snprintf(digits, sizeof digits, column->format, number);
        table_add_cell(table, "%s%s", mark, digits);
    } else if (column->unit > 0) {
        table_add_cell(table, "%s%.*f", mark, decimals_for(number), number);
    } else {
        table_add_cell(table, "%" PRIu64, value.whole);
    }
}

void table_add_record(struct table *table, const struct column *columns, unsigned traits, const void *record,
                      unsigned marks)
{
    for (const struct column *column = columns; column->type; column++)
        if (column->header && !((column->unless | column->not_on_pages) & traits))
            add_cell(table, column, column_value(column, record), mark_of(marks & column->marks));
}
