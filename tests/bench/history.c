/* Writes thirty days of a busy server into DIR/history.db, for history.sh.
 *
 * Two hours are played run by run, at 150 runs a second of 289 steps, with a commit every 15 s. Playing all would take
 * hours, so the days are filled with copies of those records, each as old as it would be, and the history ages them. */
#include "analyzer/history/database.h"
#include "tests/support/served.h"

#include <time.h>

enum { MINUTE = 60, HOUR = 3600, DAY = 24 * HOUR, PLAYED = 2 * HOUR, DAYS = 30, COMMIT = 15, RATE = 150 };

static const struct history_limits limits = {MINUTE * SECOND_NS, UINT64_MAX, UINT64_MAX};
static const int64_t start = SERVED_EPOCH_NS / SECOND_NS;

static void play(const char *dir, struct sql *copies)
{
    struct history *history = history_open(dir, limits);
    struct subscriber subscriber = history_subscriber(history);
    struct served served;
    served_start(&served, 1, 32);
    served.batch = 16;
    double seconds[2] = {0};
    for (int64_t now = start; now < start + PLAYED; now += COMMIT) {
        struct served alone = served;
        alone.random = g_rand_copy(served.random);
        clock_t began = clock();
        served_interval(&alone, 0, SECOND_NS, now % (10L * MINUTE) ? 0 : RATE * COMMIT, NULL, 0);
        seconds[0] += (double)(clock() - began) * 10 * MINUTE / COMMIT / CLOCKS_PER_SEC;
        g_rand_free(alone.random);
        began = clock();
        served_interval(&served, (uint64_t)now * SECOND_NS, COMMIT * SECOND_NS, RATE * COMMIT, &subscriber, 1);
        history_commit(history, (uint64_t)(now + COMMIT) * SECOND_NS);
        seconds[1] += (double)(clock() - began) / CLOCKS_PER_SEC;
        if ((now + COMMIT) % MINUTE == 0)
            SQL(copies, "INSERT INTO minutes SELECT * FROM records WHERE until = ?", "i", now + COMMIT);
    }
    printf("writing takes %.2f%% of a core, or %.0f ns a step\n", (seconds[1] - seconds[0]) / PLAYED * 100,
           (seconds[1] - seconds[0]) / PLAYED / RATE / (double)served.plan.steps.count * 1e9);
    history_close(history);
    served_clear(&served);
}

/* Fills the time from `oldest` to `newest` ago with copies of a table's records of one kind. */
static void fill(struct sql *sql, const char *table, const char *kind, int64_t oldest, int64_t newest)
{
    g_autofree char *text =
        g_strdup_printf("INSERT INTO records SELECT NULL, kind, source, since + ?1, until + ?1, runs, "
                        "tallies_crc, detail_crc, tallies, detail FROM %s WHERE kind = ?2",
                        table);
    for (int64_t ago = oldest; ago > newest; ago -= PLAYED)
        SQL(sql, text, "it", (int64_t)DAYS * DAY - ago, kind);
}

int main(int argc, char **argv)
{
    struct sql sql;
    if (argc != 2 || !database_open(&sql, argv[1], true))
        return 2;
    sql_script(&sql, "CREATE TEMP TABLE minutes AS SELECT * FROM records");
    play(argv[1], &sql);
    database_age(&sql, &limits, start + 2L * DAY);
    sql_script(&sql, "CREATE TEMP TABLE tens AS SELECT * FROM records WHERE kind = 'work';"
                     "DELETE FROM records; INSERT INTO records SELECT * FROM minutes");
    database_age(&sql, &limits, start + 12L * HOUR);
    sql_script(&sql, "CREATE TEMP TABLE hours AS SELECT * FROM records WHERE kind = 'profile'");
    database_age(&sql, &limits, start + 5L * DAY);
    sql_script(&sql, "INSERT INTO hours SELECT * FROM records WHERE kind = 'work'; BEGIN; DELETE FROM records");
    fill(&sql, "hours", "work", (int64_t)DAYS * DAY, 4L * DAY);
    fill(&sql, "tens", "work", 4L * DAY, DAY);
    fill(&sql, "minutes", "work", DAY, 0);
    fill(&sql, "hours", "profile", (int64_t)DAYS * DAY, 6L * HOUR);
    fill(&sql, "minutes", "profile", 6L * HOUR, 0);
    database_age(&sql, &limits, start + (int64_t)DAYS * DAY);
    sql_script(&sql, "COMMIT; PRAGMA wal_checkpoint(TRUNCATE)");
    if (sql.failure)
        fprintf(stderr, "%s\n", sql.failure);
    return sql.failure != NULL;
}
