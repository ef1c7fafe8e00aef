/* A column says where a record keeps one value, and how each format prints it. */
#ifndef TRACEPOINTS_TABLE_COLUMNS_H
#define TRACEPOINTS_TABLE_COLUMNS_H

#include "tracepoints/table/page.h"
#include "tracepoints/table/units.h"

enum column_type {
    COLUMN_END,
    COLUMN_FIGURE, /* uint64_t; FIGURE_UNKNOWN for unknown */
    COLUMN_SIGNED, /* int64_t */
    COLUMN_LENGTH, /* uint32_t; 0 for unknown */
    COLUMN_LAYER,  /* int32_t; negative for none */
    COLUMN_REAL,   /* double; NaN for unknown */
    COLUMN_WHOLE,  /* the same, but JSON and CSV have it rounded */
    COLUMN_FLAG,   /* bool, or a uint8_t of which the column's `marks` are tested */
    COLUMN_TEXT,   /* const char *; NULL or empty for none */
    COLUMN_CHARS,  /* the same, in an array of char */
    COLUMN_NAME,   /* const char *, which is a string even when empty */
    COLUMN_LIST,   /* const char *, of names that '+' joins */
    COLUMN_ID,     /* uint64_t, in hex */
    COLUMN_DATE,   /* uint64_t, in nanoseconds from 1970 */
};

/* A table of them ends with a zeroed one. */
struct column {
    const char *key;    /* in JSON and CSV; NULL for a column that only pages have */
    const char *header; /* on a page; NULL for one that only JSON and CSV have, and "" for the table's subject */
    size_t offset;
    enum column_type type;
    unsigned unless;       /* it is left out where any of these bits describes the table */
    unsigned not_on_pages; /* the same, but JSON and CSV keep it */
    /* How a page prints a number. */
    bool percent;                             /* it is multiplied by 100 */
    bool positive;                            /* zero is shown as unknown */
    bool numeric;                             /* it is a text, but lines up with the numbers */
    uint8_t marks;                            /* which of the record's marks it shows */
    double unit;                              /* what it is divided by; 0 for a whole number */
    const char *format;                       /* for a double; NULL for three digits or more */
    struct short_text (*cell)(double number); /* NULL, or it prints a known number in place of `format` */
};

/* These give a column's offset and type. */
#define MEMBER_AS(record, member, as) .offset = offsetof(record, member), .type = (as)
#define MEMBER(record, member)                                                                                         \
    MEMBER_AS(record, member, _Generic(((record *)0)->member, uint64_t: COLUMN_FIGURE, int64_t: COLUMN_SIGNED, uint32_t: COLUMN_LENGTH, int32_t: COLUMN_LAYER, double: COLUMN_REAL, bool: COLUMN_FLAG, uint8_t: COLUMN_FLAG, const char *: COLUMN_TEXT, char *: COLUMN_CHARS))

/* A column's value in a record. A whole number is in `number` too, which is NaN for an unknown one. */
struct column_value {
    const char *text; /* NULL unless the column is of text */
    uint64_t whole;
    double number;
};

struct column_value column_value(const struct column *column, const void *record);

/* A table with only its headers. `traits` are the bits that describe it. */
struct table table_of(const struct column *columns, unsigned traits, const char *subject);
void table_add_record(struct table *table, const void *record, unsigned marks);

/* The same for a list of any length. A table is held in memory, so one that is full is printed, and starts again. */
void page_add_record(struct page *page, struct table *table, const void *record);

/* Prints an array of records as a table. */
#define PAGE_RECORDS(page, table, items, count) page_records(page, table, items, count, sizeof *(items))
void page_records(struct page *page, struct table table, const void *items, size_t count, size_t size);

#endif
