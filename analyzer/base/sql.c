#include "analyzer/base/sql.h"

enum { BUSY_MS = 5000 };

bool sql_check(struct sql *sql, int status)
{
    if (!sql->failure && status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE) {
        int number = status == SQLITE_CANTOPEN || status == SQLITE_IOERR ? sqlite3_system_errno(sql->database) : 0;
        sql->failure = g_strdup(number ? g_strerror(number) : sqlite3_errmsg(sql->database));
    }
    return !sql->failure;
}

/* A database with no log beside it has no writer. Unless it is told so, SQLite makes a log even to read, and fails
 * where it may not. NULL where there is a log. */
static char *uri_if_lone(const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    g_autofree char *log = real ? g_strconcat(real, "-wal", NULL) : NULL;
    g_autofree char *uri = log && !g_file_test(log, G_FILE_TEST_EXISTS) ? g_filename_to_uri(real, NULL, NULL) : NULL;
    return uri ? g_strconcat(uri, "?immutable=1", NULL) : NULL;
}

/* An absolute path cannot be taken for a URI, or for ":memory:". */
bool sql_open(struct sql *sql, const char *path, int flags)
{
    *sql = (struct sql){0};
    g_autofree char *folder = g_get_current_dir();
    g_autofree char *absolute = g_build_filename(g_path_is_absolute(path) ? "/" : folder, path, NULL);
    g_autofree char *lone = flags == SQLITE_OPEN_READONLY ? uri_if_lone(path) : NULL;
    flags |= SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI;
    return sql_check(sql, sqlite3_open_v2(lone ? lone : absolute, &sql->database, flags, NULL)) &&
           sql_check(sql, sqlite3_busy_timeout(sql->database, BUSY_MS));
}

void sql_close(struct sql *sql)
{
    sqlite3_close_v2(sql->database);
    g_free(sql->failure);
    *sql = (struct sql){0};
}

bool sql_script(struct sql *sql, const char *text)
{
    return !sql->failure && sql_check(sql, sqlite3_exec(sql->database, text, NULL, NULL, NULL));
}

static int bind_bytes(sqlite3_stmt *statement, int place, GBytes *bytes)
{
    return sqlite3_bind_blob64(statement, place, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), SQLITE_STATIC);
}

sqlite3_stmt *sql_query(struct sql *sql, const char *text, const char *types, ...)
{
    sqlite3_stmt *statement = NULL;
    if (sql->failure || !sql_check(sql, sqlite3_prepare_v2(sql->database, text, -1, &statement, NULL)))
        return NULL;
    va_list values;
    va_start(values, types);
    for (int place = 1; *types; place++, types++)
        sql_check(sql, *types == 'i'   ? sqlite3_bind_int64(statement, place, va_arg(values, int64_t))
                       : *types == 't' ? sqlite3_bind_text(statement, place, va_arg(values, char *), -1, SQLITE_STATIC)
                                       : bind_bytes(statement, place, va_arg(values, GBytes *)));
    va_end(values);
    return statement;
}

bool sql_next(struct sql *sql, sqlite3_stmt *statement)
{
    int status = sql->failure ? SQLITE_DONE : sqlite3_step(statement);
    return sql_check(sql, status) && status == SQLITE_ROW;
}

int64_t sql_value(struct sql *sql, sqlite3_stmt *statement)
{
    int64_t value = sql_next(sql, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sql_check(sql, sqlite3_finalize(statement));
    return value;
}

char *sql_end_transaction(struct sql *sql)
{
    if (!sql_script(sql, "COMMIT"))
        sqlite3_exec(sql->database, "ROLLBACK", NULL, NULL, NULL);
    return g_steal_pointer(&sql->failure);
}
