/* SQLite, with one place for the first failure: after it statements do nothing, so a caller checks once, at the end. */
#ifndef ANALYZER_BASE_SQL_H
#define ANALYZER_BASE_SQL_H

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

struct sql {
    sqlite3 *database;
    char *failure;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* `flags` are those of sqlite3_open_v2(). sql_close() follows also a failure. */
bool sql_open(struct sql *sql, const char *path, int flags);
void sql_close(struct sql *sql);
/* Takes what an SQLite function returned. Returns whether there has been no failure. */
bool sql_check(struct sql *sql, int status);

/* Several statements with no parameters. */
bool sql_script(struct sql *sql, const char *text);
/* `types` has a letter for each parameter that follows: i for int64_t, t for a string, and b for GBytes. The strings
 * and bytes must outlive the statement. */
sqlite3_stmt *sql_query(struct sql *sql, const char *text, const char *types, ...);
/* Whether there is a further row. */
bool sql_next(struct sql *sql, sqlite3_stmt *statement);
/* Runs and frees the statement. Returns the first column of its first row, or 0. */
int64_t sql_value(struct sql *sql, sqlite3_stmt *statement);
#define SQL(sql, ...) sql_value(sql, sql_query(sql, __VA_ARGS__))

/* Commits, or after a failure rolls back. Returns that failure, to g_free(), and forgets it. */
char *sql_end_transaction(struct sql *sql);

#endif
