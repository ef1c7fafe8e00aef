/* Writes every context, run, step and request into an SQLite database, as the inputs are read. */
#ifndef ANALYZER_OUTPUT_TABLES_H
#define ANALYZER_OUTPUT_TABLES_H

#include "analyzer/base/sql.h"
#include "analyzer/join/subscriber.h"

enum { TABLE_CONTEXTS, TABLE_RUNS, TABLE_STEPS, TABLE_REQUESTS, TABLE_WARNINGS, TABLE_COUNT };

struct tables {
    struct sql sql;
    sqlite3_stmt *inserts[TABLE_COUNT];
};

/* The file is empty. It gets no journal, so it may be unlinked from here on. */
struct subscriber tables_start(struct tables *tables, const char *path);
/* Call it whether or not the inputs were read. False after saying why. */
bool tables_finish(struct tables *tables, const struct diagnostics *diagnostics);

#endif
