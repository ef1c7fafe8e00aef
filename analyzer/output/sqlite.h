/* Writes every context, run, step and request into an SQLite database, as the inputs are read. */
#ifndef ANALYZER_OUTPUT_SQLITE_H
#define ANALYZER_OUTPUT_SQLITE_H

#include "analyzer/base/sql.h"
#include "analyzer/join/subscriber.h"

enum { TABLE_CONTEXTS, TABLE_RUNS, TABLE_STEPS, TABLE_REQUESTS, TABLE_WARNINGS, TABLE_COUNT };

struct sqlite_export {
    struct sql sql;
    sqlite3_stmt *inserts[TABLE_COUNT];
};

/* The file is empty. It gets no journal, so it may be unlinked from here on. */
struct subscriber sqlite_export_start(struct sqlite_export *export, const char *path);
/* Call it whether or not the inputs were read. False after saying why. */
bool sqlite_export_finish(struct sqlite_export *export, const struct diagnostics *diagnostics);

#endif
