/* Keeps a history small: older records are merged into longer ones, and the oldest are dropped. */
#include "analyzer/history/database.h"

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

/* A source's records that begin in one period are merged, once the period has been over for the age of their kind. */
static const struct {
    int period; /* in seconds */
    int ages[RECORD_KINDS];
} tiers[] = {
    {DAY, {240 * DAY, 4 * DAY}}, {6 * HOUR, {60 * DAY, DAY}},       {HOUR, {4 * DAY, 6 * HOUR}},
    {10 * MINUTE, {DAY, HOUR}},  {MINUTE, {4 * HOUR, 10 * MINUTE}}, {10, {30 * MINUTE, 2 * MINUTE}},
};

/* A history that is too large first ages up to 2^this times as fast, and only then loses its oldest records. */
enum { MOST_HASTE = 3 };

/* Of the period that the record belongs in by now. A restart or a late run leaves two records of one interval. */
static int64_t period_end(const struct stored_record *record, int64_t now, int haste)
{
    for (size_t i = 0; i < LENGTH_OF(tiers); i++) {
        int64_t end = record->since - record->since % tiers[i].period + tiers[i].period;
        if (MAX(end, record->until) <= now - (tiers[i].ages[record->kind] >> haste))
            return end;
    }
    return record->until;
}

/* The runs of a damaged record are counted as lost, and the others are merged next time. */
static void replace_damaged(struct sql *sql, struct stored_record stored)
{
    struct record *record = record_create(1U << stored.kind, STORED_GROUPINGS);
    tallies_add_loss(record->tallies, &(struct loss){.runs = (uint64_t)stored.runs});
    tally_of(record->tallies, "outage", "a record of the history was damaged")->sums[0]++;
    stored.runs = 0;
    stored_record_fill(&stored, record);
    database_put(sql, &stored);
    stored_record_clear(&stored);
    record_free(record);
}

static void merge(struct sql *sql, const struct stored_record *first, const struct stored_record *end)
{
    struct record *record = record_create(1U << first->kind, STORED_GROUPINGS);
    struct stored_record merged = {first->id, first->kind, first->source, .since = first->since};
    const struct stored_record *at = first;
    for (; at < end && database_load(sql, at->id, at->kind, record); at++) {
        merged.until = MAX(merged.until, at->until);
        merged.runs += at->runs;
    }
    if (at < end) {
        replace_damaged(sql, *at);
    } else {
        for (at = first; at < end; at++)
            SQL(sql, "DELETE FROM records WHERE id = ?", "i", at->id);
        stored_record_fill(&merged, record);
        database_put(sql, &merged);
        stored_record_clear(&merged);
    }
    record_free(record);
}

static void merge_aged(struct sql *sql, enum record_kind kind, int64_t now, int haste)
{
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct stored_record));
    g_autoptr(sqlite3_stmt) rows =
        sql_query(sql, "SELECT " RECORD_COLUMNS " FROM records WHERE kind = ? AND until <= ? ORDER BY source, since",
                  "ti", record_kind_names[kind], now);
    for (struct stored_record stored; database_next(sql, rows, kind, &stored);)
        g_array_append_val(all, stored);
    const struct stored_record *records = (struct stored_record *)all->data;
    for (guint first = 0, end = 1; first < all->len; first = end++) {
        int64_t limit = period_end(&records[first], now, haste);
        while (end < all->len && records[end].source == records[first].source && records[end].since < limit)
            end++;
        if (end - first > 1)
            merge(sql, records + first, records + end);
    }
}

static bool is_too_large(struct sql *sql, const struct history_limits *limits)
{
    return (uint64_t)SQL(sql,
                         "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, "
                         "pragma_freelist_count, pragma_page_size",
                         "") > limits->keep_bytes;
}

/* The intervals that are still open stay, as the writer would put them back. */
static bool drop_oldest(struct sql *sql, int64_t now)
{
    return SQL(sql, "DELETE FROM records WHERE until = (SELECT min(until) FROM records) AND until <= ? RETURNING 1",
               "i", now);
}

void database_age(struct sql *sql, const struct history_limits *limits, int64_t now)
{
    int64_t oldest = now - (int64_t)(limits->keep_ns / SECOND_NS);
    SQL(sql, "DELETE FROM records WHERE id IN (SELECT id FROM records WHERE until <= ?)", "i", oldest);
    for (int haste = 0; haste <= MOST_HASTE && (!haste || is_too_large(sql, limits)); haste++)
        for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++)
            merge_aged(sql, kind, now, haste);
    while (is_too_large(sql, limits) && drop_oldest(sql, now))
        continue;
    /* A context's numbers are needed for as long as a chunk that has its runs may be fed again. The last chunks of a
     * host that has left a relay stay for good, so that wait ends with the records. */
    SQL(sql, "DELETE FROM contexts WHERE committed < (SELECT max(ifnull(min(committed), ?), ?) FROM chunks) - ?", "iii",
        now, oldest, (int64_t)HOUR);
    sql_script(sql,
               "DELETE FROM sources WHERE id NOT IN (SELECT source FROM records UNION SELECT source FROM contexts);"
               "PRAGMA incremental_vacuum");
}
