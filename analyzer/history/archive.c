#include "analyzer/history/archive.h"

#include "analyzer/base/message.h"
#include "tracepoints/base/plain_text.h"

/* Loss is of no source, and counts whatever is selected. */
static bool is_wanted(const struct selection *selection, const struct context_summary *source)
{
    return (!source->described && !*source->host) || (selection_matches(selection, CRITERION_HOST, source->host) &&
                                                      selection_has_context(selection, &source->event, true));
}

static void read_sources(struct archive *archive)
{
    g_autoptr(sqlite3_stmt) row = sql_query(&archive->sql, "SELECT id, " SOURCE_COLUMNS " FROM sources", "");
    while (sql_next(&archive->sql, row)) {
        struct source source = {sqlite3_column_int64(row, 0), .described.in_flight = FIGURE_UNKNOWN};
        const char **texts[] = {SOURCE_TEXTS(&source.described)};
        for (size_t i = 0; i < LENGTH_OF(texts); i++) {
            const char *text = (const char *)sqlite3_column_text(row, (int)i + 1);
            *texts[i] = plain_text_add(&archive->strings, text ? text : "");
            need_memory(*texts[i]);
            source.described.described |= i && **texts[i];
        }
        source.described.event.context = (uint64_t)source.id;
        if (is_wanted(&archive->selection, &source.described))
            g_hash_table_add(archive->sources, g_memdup2(&source, sizeof source));
    }
}

static uint64_t to_ns(int64_t seconds)
{
    return figure_mul((uint64_t)MAX(seconds, 0), SECOND_NS);
}

bool archive_open(struct archive *archive, const char *dir, struct selection *selection,
                  struct diagnostics *diagnostics)
{
    *archive = (struct archive){.dir = dir, .diagnostics = diagnostics};
    archive->sources = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    archive->damaged = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    const char *const *patterns = selection->patterns;
    if (patterns[CRITERION_LABEL] || patterns[CRITERION_CONTEXT] || patterns[CRITERION_PID])
        return FAILED(
            "a history keeps no labels, contexts or pids: choose with --host, --program, --device or --model");
    if (!database_open(&archive->sql, dir, false)) {
        sql_close(&archive->sql);
        return false;
    }
    selection_settle(selection, to_ns(SQL(&archive->sql, "SELECT min(since) FROM records", "")),
                     to_ns(SQL(&archive->sql, "SELECT max(until) FROM records", "")));
    archive->selection = *selection;
    read_sources(archive);
    return true;
}

bool archive_close(struct archive *archive)
{
    guint damaged = g_hash_table_size(archive->damaged);
    if (damaged)
        diagnostics_damage(archive->diagnostics, "%s of %s/" HISTORY_FILE " cannot be read, or only in part",
                           count_text(damaged, "record").text, archive->dir);
    bool ok =
        !archive->sql.failure || FAILED("cannot read %s/" HISTORY_FILE ": %s", archive->dir, archive->sql.failure);
    sql_close(&archive->sql);
    g_hash_table_unref(archive->sources);
    g_hash_table_unref(archive->damaged);
    string_pool_clear(&archive->strings);
    return ok;
}

GArray *archive_list(struct archive *archive, enum record_kind kind)
{
    GArray *listed = g_array_new(false, false, sizeof(struct stored_record));
    g_autoptr(sqlite3_stmt) rows =
        sql_query(&archive->sql, "SELECT " RECORD_COLUMNS " FROM records WHERE kind = ? ORDER BY since, id", "t",
                  record_kind_names[kind]);
    for (struct stored_record stored; database_next(&archive->sql, rows, kind, &stored);)
        if (archive_source(archive, &stored) && !selection_is_before(&archive->selection, to_ns(stored.until) - 1) &&
            !selection_is_after(&archive->selection, to_ns(stored.since)))
            g_array_append_val(listed, stored);
    return listed;
}

struct range archive_extent(const GArray *listed)
{
    struct range extent = {listed->len ? to_ns(LISTED(listed, 0)->since) : 0, 0};
    for (guint i = 0; i < listed->len; i++)
        extent.end = max_u64(extent.end, to_ns(LISTED(listed, i)->until));
    return extent;
}

const struct context_summary *archive_source(const struct archive *archive, const struct stored_record *stored)
{
    const struct source *source = g_hash_table_lookup(archive->sources, &stored->source);
    return source ? &source->described : NULL;
}

void archive_load(struct archive *archive, const struct stored_record *stored, struct record *record)
{
    if (!database_load(&archive->sql, stored->id, stored->kind, record))
        g_hash_table_add(archive->damaged, g_memdup2(&stored->id, sizeof stored->id));
}
