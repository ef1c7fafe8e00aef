/* Gathers a log's lines into the blocks that the logger printed, and checks each against its total. */
#ifndef ANALYZER_INPUT_PERFLOG_BLOCKS_H
#define ANALYZER_INPUT_PERFLOG_BLOCKS_H

#include "analyzer/base/diagnostics.h"
#include "analyzer/input/perflog/lines.h"
#include "analyzer/input/perflog/log_header.h"
#include "analyzer/input/perflog/names.h"
#include "analyzer/input/perflog/unwrap_lines.h"

struct log_row {
    const struct log_name *name;
    uint64_t count, ns;
    uint64_t slack_ns; /* how far rounding may have moved `ns` */
};

struct block {
    uint64_t number;    /* from 1; 0 for no block */
    uint64_t line;      /* its first */
    GArray *rows;       /* of struct log_row */
    uint64_t unread_ns; /* what its total has beyond its rows */
    bool cut;           /* it lacks its start or its end, or exceeds its total */
    bool of_fork;       /* it is one of the tables in fork_tables.h */
    struct cues cues;   /* what was printed before it */
};

/* Declares `row`. */
#define FOR_EACH_ROW(block)                                                                                            \
    for (const struct log_row *row = (void *)(block)->rows->data, *end = row + (block)->rows->len; row < end; row++)

struct block_reader {
    /* The caller sets these, and zeroes the rest. */
    struct diagnostics *diagnostics;
    const char *path;
    struct log_names names;
    void *user;
    bool (*take)(void *user, const struct block *block); /* it takes the rows over; false after saying why */

    struct log_header header;
    uint64_t blocks;
    uint64_t damaged_lines, unknown_names;
    unsigned quirks;
    bool has_totals;
    bool failed; /* it has said why */

    struct block open;
    struct statement fork_heading;
    bool has_heading;
    bool has_new_rows; /* ones that the block before it lacks */
    size_t previous_rows;
    uint64_t line, last_row_line;
    char prefix[256];         /* what stood before the heading, such as a journal's date */
    char held[UNWRAPPED_MAX]; /* lines that the next may complete */
    uint64_t held_line;
    bool held_is_row; /* they were taken for a row without a sum */
};

/* False after saying why. */
bool blocks_read(struct block_reader *reader, struct lines *lines);

#endif
