/* The tables of history.db. */
#ifndef ANALYZER_HISTORY_DATABASE_H
#define ANALYZER_HISTORY_DATABASE_H

#include "analyzer/base/sql.h"
#include "analyzer/history/history.h"
#include "analyzer/history/record.h"
#include "analyzer/join/ranges.h"

/* The contexts that are described alike. Its id is a hash of its texts. */
struct source {
    int64_t id;
    struct context_summary described;
};

/* The columns of `sources` after its id, and the texts of a struct context_summary that they hold. */
#define SOURCE_COLUMNS                                                                                                 \
    "host, program, writer, build, backend, device, driver, features, model, fusion, clock, settings, bus"
#define SOURCE_TEXTS(c)                                                                                                \
    &(c)->host, &(c)->event.program, &(c)->event.writer, &(c)->event.build, &(c)->event.backend, &(c)->event.device,   \
        &(c)->event.driver, &(c)->event.features, &(c)->event.model, &(c)->event.fusion, &(c)->event.clock,            \
        &(c)->event.settings, &(c)->event.bus

/* A row of `records`. Its times are seconds from 1970. */
struct stored_record {
    int64_t id;
    enum record_kind kind;
    int64_t source;
    int64_t since;
    int64_t until;
    int64_t runs;
    GBytes *tallies;
    GBytes *detail;
};

/* A reader sees the database as it was when it opened. False after saying why; sql_close() follows either way. */
bool database_open(struct sql *sql, const char *dir, bool to_write);

/* Takes the next row of a query for RECORD_COLUMNS. It passes over one whose times cannot be. */
#define RECORD_COLUMNS "id, source, since, until, runs"
bool database_next(struct sql *sql, sqlite3_stmt *rows, enum record_kind kind, struct stored_record *stored);

/* Sets the blobs, which stored_record_clear() frees. */
void stored_record_fill(struct stored_record *stored, struct record *record);
void stored_record_clear(void *stored);
void database_put(struct sql *sql, const struct stored_record *stored);
/* Adds a row to the record: its tallies, and its detail where the record has that part. False where it is damaged. */
bool database_load(struct sql *sql, int64_t id, enum record_kind kind, struct record *record);

/* ageing.c: merges the records that have aged, and drops those that are past the limits. */
void database_age(struct sql *sql, const struct history_limits *limits, int64_t now);

#endif
