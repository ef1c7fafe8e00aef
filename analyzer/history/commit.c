/* A history's life, and its one transaction: the records, the numbers of the runs in them, and their chunks' names. */
#include "analyzer/base/message.h"
#include "analyzer/history/writer.h"

/* Of the records that wait for a commit. It is about an hour of a busy model. */
enum { CLOSED_BYTES_MAX = 32 << 20 };

static void code_numbers(struct coder *coder, struct known_context *context)
{
    for (GArray **ranges = context->numbers; ranges < context->numbers + NUMBERED_KINDS; ranges++) {
        for (size_t i = 0, count = code_number(coder, (*ranges)->len, coder->left); i < count; i++) {
            struct range range = coder->out ? g_array_index(*ranges, struct range, i) : (struct range){0};
            range.first = code_number(coder, range.first, UINT64_MAX);
            range.end = code_number(coder, range.end, UINT64_MAX);
            ranges_add(*ranges, range.first, range.end);
        }
    }
}

struct known_context *history_context(struct history *history, uint64_t id)
{
    struct known_context *context = g_hash_table_lookup(history->contexts, &id);
    if (context)
        return context;
    context = g_memdup2(&(struct known_context){id, .numbers = {ranges_new(), ranges_new()}}, sizeof *context);
    g_hash_table_add(history->contexts, context);
    g_autoptr(sqlite3_stmt) row =
        sql_query(&history->sql, "SELECT source, numbers FROM contexts WHERE id = ?", "i", (int64_t)id);
    if (sql_next(&history->sql, row)) {
        context->source = sqlite3_column_int64(row, 0);
        struct coder coder = {.at = sqlite3_column_blob(row, 1)};
        coder.left = (size_t)sqlite3_column_bytes(row, 1);
        code_numbers(&coder, context);
    }
    return context;
}

static void free_context(void *data)
{
    struct known_context *context = data;
    for (enum numbered kind = 0; kind < NUMBERED_KINDS; kind++)
        g_array_unref(context->numbers[kind]);
    g_free(context);
}

/* A record keeps its ids, so each commit of an open interval replaces the one before. */
static struct closed_record *encode(struct history *history, struct open_record *open)
{
    if (!open->stored.id) {
        open->stored.id = history->next_id;
        history->next_id += RECORD_KINDS;
    }
    struct closed_record closed = {.context = open->context, .committed_runs = open->committed_runs};
    for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++) {
        closed.stored[kind] = open->stored;
        closed.stored[kind].id += kind;
        closed.stored[kind].kind = kind;
        stored_record_fill(&closed.stored[kind], open->record);
    }
    return g_memdup2(&closed, sizeof closed);
}

static size_t bytes_of(const struct closed_record *closed)
{
    size_t bytes = sizeof *closed;
    for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++)
        bytes += g_bytes_get_size(closed->stored[kind].tallies) + g_bytes_get_size(closed->stored[kind].detail);
    return bytes;
}

static void free_closed(void *closed)
{
    for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++)
        stored_record_clear(&((struct closed_record *)closed)->stored[kind]);
    g_free(closed);
}

static void free_open(void *open)
{
    record_free(((struct open_record *)open)->record);
    g_free(open);
}

void history_close_record(struct history *history, struct open_record *open)
{
    if (open->changed) {
        g_queue_push_tail(&history->closed, encode(history, open));
        history->closed_bytes += bytes_of(history->closed.tail->data);
    }
    free_open(open);
}

/* A stall may come long before its context's first run, so its source is looked up as late as can be. */
static void put_record(struct history *history, struct closed_record *closed)
{
    int64_t source = closed->stored->source;
    source = source ? source : history_context(history, closed->context)->source;
    for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++) {
        struct stored_record stored = closed->stored[kind];
        stored.source = source ? source : history_no_source(history);
        database_put(&history->sql, &stored);
    }
}

static void put_source(G_GNUC_UNUSED void *key, void *value, void *sql)
{
    struct source *source = value;
    const char **texts[] = {SOURCE_TEXTS(&source->described)};
    sqlite3_stmt *statement = sql_query(
        sql, "INSERT OR IGNORE INTO sources VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", "i", source->id);
    for (size_t i = 0; statement && i < LENGTH_OF(texts); i++)
        sql_check(sql, sqlite3_bind_text(statement, (int)i + 2, *texts[i], -1, SQLITE_STATIC));
    sql_value(sql, statement);
}

static void put_names(struct history *history, int64_t now)
{
    struct sql *sql = &history->sql;
    GHashTableIter all;
    g_hash_table_foreach(history->sources, put_source, sql);
    g_hash_table_iter_init(&all, history->contexts);
    for (struct known_context *context; g_hash_table_iter_next(&all, (void **)&context, NULL);) {
        if (!context->heard)
            continue;
        struct saving saving;
        code_numbers(saving_start(&saving), context);
        g_autoptr(GBytes) numbers = saving_finish(&saving);
        SQL(sql, "REPLACE INTO contexts VALUES (?, ?, ?, ?)", "iiib", (int64_t)context->id, context->source, now,
            numbers);
    }
    g_hash_table_iter_init(&all, history->forgotten_chunks);
    for (void *name; g_hash_table_iter_next(&all, &name, NULL);)
        SQL(sql, "DELETE FROM chunks WHERE name = ?", "t", name);
    g_hash_table_iter_init(&all, history->begun_chunks);
    for (void *name; g_hash_table_iter_next(&all, &name, NULL);)
        SQL(sql, "INSERT OR IGNORE INTO chunks VALUES (?, ?)", "ti", name, now);
}

static char *write_all(struct history *history, int64_t now)
{
    sql_script(&history->sql, "BEGIN");
    for (const GList *link = history->closed.head; link; link = link->next)
        put_record(history, link->data);
    for (const GList *link = history->open.head; link && !history->sql.failure; link = link->next) {
        if (((struct open_record *)link->data)->changed) {
            struct closed_record *copy = encode(history, link->data);
            put_record(history, copy);
            free_closed(copy);
        }
    }
    put_names(history, now);
    return sql_end_transaction(&history->sql);
}

static gboolean is_silent(void *key, G_GNUC_UNUSED void *value, G_GNUC_UNUSED void *user)
{
    struct known_context *context = key;
    bool heard = context->heard;
    context->heard = false;
    return !heard;
}

/* Ageing may merge the records of an interval that is over, so those cannot stay open. */
static void forget_what_was_written(struct history *history, int64_t now)
{
    g_queue_clear_full(&history->closed, free_closed);
    history->closed_bytes = 0;
    for (guint count = history->open.length; count; count--) {
        struct open_record *open = g_queue_pop_head(&history->open);
        open->changed = false;
        open->committed_runs = open->stored.runs;
        if (open->stored.until > now)
            g_queue_push_tail(&history->open, open);
        else
            free_open(open);
    }
    g_hash_table_foreach_remove(history->contexts, is_silent, NULL);
    g_hash_table_remove_all(history->sources);
    string_pool_clear(&history->strings);
    g_hash_table_remove_all(history->begun_chunks);
    g_hash_table_remove_all(history->forgotten_chunks);
}

/* The records that only count loss are small, and stay. */
static void shed_records(struct history *history, uint64_t now_ns)
{
    struct loss loss = {0};
    for (GList *link = history->closed.head, *next; link && history->closed_bytes > CLOSED_BYTES_MAX; link = next) {
        struct closed_record *closed = link->data;
        next = link->next;
        if (!closed->stored->runs)
            continue;
        loss.runs += (uint64_t)(closed->stored->runs - closed->committed_runs);
        history->closed_bytes -= bytes_of(closed);
        free_closed(closed);
        g_queue_delete_link(&history->closed, link);
    }
    if (loss.runs)
        tallies_add_loss(history_record(history, history_no_source(history), 0, now_ns)->record->tallies, &loss);
}

static void age(struct history *history, uint64_t now_ns)
{
    int64_t interval = (int64_t)(now_ns / MIN(history->limits.interval_ns, 60 * SECOND_NS));
    if (interval == history->aged)
        return;
    history->aged = interval;
    sql_script(&history->sql, "BEGIN");
    database_age(&history->sql, &history->limits, (int64_t)(now_ns / SECOND_NS));
    g_autofree char *failure = sql_end_transaction(&history->sql);
    if (failure)
        say("cannot merge or drop the old records of %s/" HISTORY_FILE ": %s", history->dir, failure);
}

bool history_commit(struct history *history, uint64_t now_ns)
{
    g_autofree char *failure = write_all(history, (int64_t)(now_ns / SECOND_NS));
    if (failure && !history->failing)
        say("cannot write %s/" HISTORY_FILE ": %s", history->dir, failure);
    history->failing = failure;
    if (failure) {
        shed_records(history, now_ns);
        /* The log may have room again once it starts over. */
        sqlite3_wal_checkpoint(history->sql.database, NULL);
        return false;
    }
    forget_what_was_written(history, (int64_t)(now_ns / SECOND_NS));
    age(history, now_ns);
    return true;
}

bool history_has_chunk(struct history *history, const char *name)
{
    return !g_hash_table_contains(history->forgotten_chunks, name) &&
           SQL(&history->sql, "SELECT 1 FROM chunks WHERE name = ?", "t", name);
}

bool history_begin_chunk(struct history *history, const char *name)
{
    history->replaying = history_has_chunk(history, name);
    g_hash_table_add(history->begun_chunks, g_strdup(name));
    return history->replaying;
}

void history_forget_chunk(struct history *history, const char *name)
{
    g_hash_table_remove(history->begun_chunks, name);
    g_hash_table_add(history->forgotten_chunks, g_strdup(name));
}

void history_forget_missing_chunks(struct history *history, const char *root)
{
    g_autoptr(sqlite3_stmt) row = sql_query(&history->sql, "SELECT name FROM chunks", "");
    while (sql_next(&history->sql, row)) {
        const char *name = (const char *)sqlite3_column_text(row, 0);
        g_autofree char *path = g_build_filename(root, name, NULL);
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            history_forget_chunk(history, name);
    }
}

struct history *history_open(const char *dir, struct history_limits limits)
{
    struct history *history = g_new0(struct history, 1);
    history->dir = g_strdup(dir);
    history->limits = limits;
    history->limits.interval_ns = MAX(limits.interval_ns / SECOND_NS, 1) * SECOND_NS;
    history->sources = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    history->contexts = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_context, NULL);
    history->begun_chunks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    history->forgotten_chunks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (database_open(&history->sql, dir, true)) {
        history->next_id = SQL(&history->sql, "SELECT max(id) FROM records", "") + 1;
        if (!history->sql.failure)
            return history;
        say("cannot read %s/" HISTORY_FILE ": %s", dir, history->sql.failure);
    }
    history_close(history);
    return NULL;
}

void history_close(struct history *history)
{
    g_queue_clear_full(&history->open, free_open);
    g_queue_clear_full(&history->closed, free_closed);
    g_hash_table_unref(history->sources);
    g_hash_table_unref(history->contexts);
    g_hash_table_unref(history->begun_chunks);
    g_hash_table_unref(history->forgotten_chunks);
    string_pool_clear(&history->strings);
    sql_close(&history->sql);
    g_free(history->dir);
    g_free(history);
}
