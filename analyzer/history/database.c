#include "analyzer/history/database.h"

#include "analyzer/base/message.h"

#include <inttypes.h>
#include <zlib.h>

#define APPLICATION_ID 1768842856 /* "infh" */
#define VERSION 1

/* clang-format off */
static const char schema[] =
    "PRAGMA application_id = " G_STRINGIFY(APPLICATION_ID) ";"
    "PRAGMA user_version = " G_STRINGIFY(VERSION) ";"
    "CREATE TABLE sources (id INTEGER PRIMARY KEY, " SOURCE_COLUMNS ");"
    "CREATE TABLE records (id INTEGER PRIMARY KEY, kind TEXT, source INTEGER, since INTEGER, until INTEGER,"
    " runs INTEGER, tallies_crc INTEGER, detail_crc INTEGER, tallies BLOB, detail BLOB);"
    "CREATE INDEX records_in_order ON records (kind, source, since, until, runs);"
    "CREATE TABLE chunks (name TEXT PRIMARY KEY, committed INTEGER) WITHOUT ROWID;"
    "CREATE TABLE contexts (id INTEGER PRIMARY KEY, source INTEGER, committed INTEGER, numbers BLOB);"
    "CREATE INDEX contexts_by_age ON contexts (committed);";
/* clang-format on */

/* Readers never hold up a log that is written ahead. Its files stay, since a reader that may not write the folder
 * could not make them. A commit must be on the disk before its chunks are deleted. */
static void prepare_to_write(struct sql *sql, bool is_new)
{
    sql_check(sql, sqlite3_file_control(sql->database, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){1}));
    sql_script(sql, "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                    "PRAGMA journal_size_limit = 4194304; PRAGMA secure_delete = OFF");
    if (is_new && sql_script(sql, "BEGIN") && sql_script(sql, schema))
        sql_script(sql, "COMMIT");
}

bool database_open(struct sql *sql, const char *dir, bool to_write)
{
    g_autofree char *path = g_build_filename(dir, HISTORY_FILE, NULL);
    if (sql_open(sql, path, to_write ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY))
        sql_script(sql, to_write ? "PRAGMA trusted_schema = OFF" : "PRAGMA trusted_schema = OFF; BEGIN");
    bool is_new = !SQL(sql, "SELECT count(*) FROM sqlite_schema", "");
    if (!sql->failure && is_new && !to_write)
        return FAILED("%s is empty: a copy of a live history needs " HISTORY_FILE "-wal too", path);
    bool is_ours = is_new || SQL(sql, "PRAGMA application_id", "") == APPLICATION_ID;
    int64_t version = SQL(sql, "PRAGMA user_version", "");
    if (!sql->failure && !is_ours)
        return FAILED("%s is not a history of infer-analyze monitor", path);
    if (version > VERSION)
        return FAILED("%s has format %" PRId64 ", and this version reads up to %d: use a newer infer-analyze", path,
                      version, VERSION);
    if (to_write && !sql->failure)
        prepare_to_write(sql, is_new);
    return !sql->failure || FAILED("cannot %s %s: %s", to_write ? "write" : "read", path, sql->failure);
}

bool database_next(struct sql *sql, sqlite3_stmt *rows, enum record_kind kind, struct stored_record *stored)
{
    while (sql_next(sql, rows)) {
        *stored = (struct stored_record){sqlite3_column_int64(rows, 0), kind,
                                         sqlite3_column_int64(rows, 1), sqlite3_column_int64(rows, 2),
                                         sqlite3_column_int64(rows, 3), .runs = sqlite3_column_int64(rows, 4)};
        if (stored->since >= 0 && stored->since < stored->until && (uint64_t)stored->until < UINT64_MAX / SECOND_NS)
            return true;
    }
    return false;
}

void stored_record_fill(struct stored_record *stored, struct record *record)
{
    stored->tallies = record_save_tallies(record);
    stored->detail = record_save_detail(record, stored->kind);
}

void stored_record_clear(void *stored)
{
    g_clear_pointer(&((struct stored_record *)stored)->tallies, g_bytes_unref);
    g_clear_pointer(&((struct stored_record *)stored)->detail, g_bytes_unref);
}

/* SQLite does not notice a changed byte in a blob, and most would give wrong figures and no error. */
static int64_t crc_of(GBytes *blob)
{
    return (int64_t)crc32_z(0, g_bytes_get_data(blob, NULL), g_bytes_get_size(blob));
}

void database_put(struct sql *sql, const struct stored_record *stored)
{
    SQL(sql, "REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", "itiiiiiibb", stored->id,
        record_kind_names[stored->kind], stored->source, stored->since, stored->until, stored->runs,
        crc_of(stored->tallies), crc_of(stored->detail), stored->tallies, stored->detail);
}

/* The next column has its checksum. NULL where that differs. */
static const void *sound_blob(sqlite3_stmt *row, int column, size_t *size)
{
    const void *blob = sqlite3_column_blob(row, column);
    *size = (size_t)sqlite3_column_bytes(row, column);
    return (int64_t)crc32_z(0, blob, *size) == sqlite3_column_int64(row, column + 1) ? blob : NULL;
}

bool database_load(struct sql *sql, int64_t id, enum record_kind kind, struct record *record)
{
    bool detailed = kind == RECORD_WORK ? record->work != NULL : record->summary.profile != NULL;
    g_autoptr(sqlite3_stmt) row =
        sql_query(sql,
                  detailed ? "SELECT tallies, tallies_crc, detail, detail_crc FROM records WHERE id = ?"
                           : "SELECT tallies, tallies_crc FROM records WHERE id = ?",
                  "i", id);
    if (!sql_next(sql, row))
        return false;
    size_t tallies_size;
    size_t detail_size;
    const void *tallies = sound_blob(row, 0, &tallies_size);
    const void *detail = detailed ? sound_blob(row, 2, &detail_size) : NULL;
    return tallies && (detail || !detailed) && !record_load_tallies(record, tallies, tallies_size) &&
           !(detail && record_load_detail(record, kind, detail, detail_size));
}
