/* Gathers a log's lines into the blocks that the logger printed, and checks each against its total. */
#ifndef ANALYZER_INPUT_PERFLOG_BLOCKS_H
#define ANALYZER_INPUT_PERFLOG_BLOCKS_H

#include "analyzer/input/perflog/lines.h"
#include "analyzer/input/perflog/log_header.h"
#include "analyzer/input/perflog/names.h"
#include "analyzer/input/perflog/unwrap_lines.h"
#include "analyzer/input/reader.h"

enum { BLOCK_ROWS_MAX = 10000, COMPLAINTS_SHOWN = 10, STRANGERS_SHOWN = 3, PREFIX_MAX = 256 };

struct log_row {
    const struct log_name *name;
    uint64_t count;
    uint64_t ns;
    uint64_t slack_ns;
};

struct block {
    uint64_t number; /* from 1; 0 for no block */
    uint64_t line;   /* its first */
    LIST(struct log_row) rows;
    uint64_t unread_ns; /* what its total has beyond its rows */
    bool cut;           /* it lacks its start or its end, or exceeds its total */
    struct cues cues;   /* what was printed before it */
};

struct block_reader {
    /* The caller sets these, and zeroes the rest. */
    struct reader *input;
    const char *path;
    void *user;
    bool (*take)(void *user, struct block *block); /* it takes the rows over */

    struct about about;
    struct log_names names;
    uint64_t blocks;
    uint64_t complaints; /* about lines that are damaged */
    uint64_t strangers;  /* names that are not understood */
    bool has_totals;
    bool says_ms;
    bool hides_batch;

    struct block open;
    bool headed;
    bool has_new_rows; /* ones that the block before it lacks */
    size_t previous_rows;
    uint64_t line;
    uint64_t last_row_line;
    char prefix[PREFIX_MAX]; /* what stood before the heading, such as a journal's date */
    char held[MENDED_MAX];   /* lines that the next may complete */
    uint64_t held_line;
    bool held_is_row; /* they were taken for a row without a sum */
};

/* False after saying why. */
bool blocks_read(struct block_reader *reader, struct lines *lines);

void blocks_clear(struct block_reader *reader);

#endif
