/* A history gives the figures that its runs would have given directly, whatever befalls it. */
#include "analyzer/history/database.h"
#include "analyzer/history/read.h"
#include "analyzer/history/series.h"
#include "tests/support/served.h"
#include "tests/support/trace_rig.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MINUTE_NS (60 * SECOND_NS)
#define SAMPLE "\"$CHECKOUT/tests/data/history-1\""

enum { HOUR = 60, DAY = 24 * HOUR, GROUPINGS = (1 << BY_LABEL) - 1 };

static const struct history_limits no_limits = {MINUTE_NS, UINT64_MAX, UINT64_MAX};
static struct served served;
static struct history *history;
static struct summary direct;
static struct subscriber subscribers[2];

static uint64_t time_of(int minute)
{
    return SERVED_EPOCH_NS + (uint64_t)minute * MINUTE_NS;
}

static void reopen(struct history_limits limits)
{
    if (history)
        history_close(history);
    history = history_open(".", limits);
    ck_assert(history);
    subscribers[0] = history_subscriber(history);
}

static void set_up(void)
{
    served_start(&served, 1, 2);
    subscribers[1] = summary_start(&direct, GROUPINGS);
    reopen(no_limits);
}

static void tear_down(void)
{
    g_clear_pointer(&history, history_close);
    summary_clear(&direct);
    served_clear(&served);
}

static bool serve(int minute, int runs)
{
    served_interval(&served, time_of(minute), MINUTE_NS, runs, subscribers, LENGTH_OF(subscribers));
    return history_commit(history, time_of(minute) + MINUTE_NS / 2);
}

static int64_t query(const char *text)
{
    struct sql sql;
    sql_open(&sql, HISTORY_FILE, SQLITE_OPEN_READWRITE);
    int64_t value = SQL(&sql, text, "");
    ck_assert_msg(!sql.failure, "%s", sql.failure);
    sql_close(&sql);
    return value;
}

static long long runs_in(const char *options)
{
    const json_t *phases = json_object_get(analyze("%s", options), "phases");
    long long runs = 0;
    for (size_t i = 0; i < json_array_size(phases); i++)
        runs += integer_of(json_array_get(phases, i), "runs");
    return runs;
}

/* Rows by shape are left out, as a history has ranges of token counts in them. */
static void assert_same_rows(struct profile *got, struct profile *expected, enum phase phase)
{
    for (enum grouping by = BY_OP; by < BY_LABEL; by++) {
        size_t count = profile_sort(expected, phase, by);
        ck_assert_uint_eq(profile_sort(got, phase, by), count);
        for (size_t i = 0; i < count; i++) {
            const struct row *a = got->phases[phase].rows[by].items[i];
            const struct row *b = expected->phases[phase].rows[by].items[i];
            if (strcmp(a->label.name, b->label.name) != 0 || a->count != b->count || a->flops != b->flops ||
                memcmp(&a->charged, &b->charged, sizeof a->charged) != 0 ||
                histogram_sum_above(&a->measured, 0) != histogram_sum_above(&b->measured, 0))
                ck_abort_msg("row %zu by %s differs in %s", i, grouping_names[by], phase_names[phase]);
        }
    }
}

static void assert_same_as_direct(void)
{
    struct summary read;
    struct diagnostics diagnostics = {0};
    summary_start(&read, GROUPINGS);
    ck_assert(history_read(".", &(struct selection){0}, &(struct history_readers){.summary = &read}, &diagnostics));
    ck_assert(diagnostics_are_complete(&diagnostics) && !diagnostics.warnings.count);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        const struct phase_profile *got = &read.profile->phases[phase];
        ck_assert_mem_eq(got, &direct.profile->phases[phase], offsetof(struct phase_profile, spans));
        ck_assert_uint_eq(got->wait_ns, direct.profile->phases[phase].wait_ns);
        ck_assert_mem_eq(read.gpu[phase].sums, direct.gpu[phase].sums, sizeof read.gpu->sums);
        assert_same_rows(read.profile, direct.profile, phase);
    }
    ck_assert_mem_eq(&read.requests, &direct.requests, offsetof(struct request_summary, times));
    for (enum request_time which = 0; which < REQUEST_TIMES; which++)
        ck_assert_uint_eq(histogram_sum_above(&read.requests.times[which], 0),
                          histogram_sum_above(&direct.requests.times[which], 0));
    summary_clear(&read);
}

START_TEST(figures_outlast_commits_restarts_and_age)
{
    for (int minute = 0; minute < 6 * DAY; minute += minute < 25 ? 1 : 400) {
        ck_assert(serve(minute, 40));
        if (minute % 3 == 0)
            reopen(no_limits);
        ck_assert(serve(minute, 20));
        if (minute == 24)
            assert_same_as_direct();
    }
    assert_same_as_direct();
    ck_assert_int_eq(query("SELECT until - since FROM records WHERE kind = 'work' ORDER BY since"), 26L * 60);
    ck_assert_int_eq(query("SELECT runs FROM records WHERE kind = 'profile' ORDER BY since"), 29L * 60);
    ck_assert_int_eq(query("SELECT sum(runs) FROM records WHERE kind = 'work'"), served.next_run);
    g_autoptr(GArray) points = history_series(".", (struct selection){0}, 5);
    uint64_t tokens = 0;
    for (guint i = 0; i < points->len; i++)
        tokens += g_array_index(points, struct history_point, i).phases[PHASE_DECODE].tokens;
    ck_assert_uint_le(points->len, 6);
    ck_assert_uint_eq(tokens, direct.profile->phases[PHASE_DECODE].tokens);
}
END_TEST

START_TEST(times_phases_and_sources_can_be_chosen)
{
    for (int minute = 0; minute < 6; minute++) {
        served.context.event.context = 1 + (uint64_t)minute / 4;
        served.context.event.model = minute < 4 ? "first" : "'); DROP TABLE records; --";
        served.context.event.settings = minute < 4 ? "batch=1" : "batch=2";
        ck_assert(serve(minute, 100));
    }
    ck_assert_int_eq(runs_in(". --since +1m --until '2030-01-07 00:03Z'"), 200);
    ck_assert_int_eq(runs_in("history.db --since -2m"), 200);
    ck_assert_int_eq(runs_in(". . --model 'fi*'"), 400);
    ck_assert_int_eq(runs_in(". --setting batch=2"), 200);
    ck_assert_int_eq(runs_in(". --phase mixed"), direct.profile->phases[PHASE_MIXED].runs);
    ck_assert_uint_eq(json_array_size(json_object_get(analyze(". --phase decode"), "phases")), 2);
    ASSERT_HAS(shell_ok("infer-analyze . --since +90s"), "from 2030-01-07 00:01:00 to 2030-01-07 00:06:00 UTC");
    ASSERT_HAS(shell_ok("infer-analyze . --since +1d"), "no run is in the selection");
    op_of(phase_of(analyze(". --model first"), "mixed"), "shape", "m=14336 k=4096 tokens=33-64");
    ASSERT_HAS(shell_ok("infer-analyze fusions ."), "only the runs under batch=2");
    ASSERT_HAS(shell_ok("infer-analyze report -o - . --model first"), "Single runs are in the monitor");
    ASSERT_HAS(shell_ok("infer-analyze export --format folded ."),
               "'): DROP TABLE records: --;decode;layer 1;ffn_up;MUL_MAT;");
    static const char *const refusals[][2] = {
        {"runs .", "/captures"},
        {"report -o history.db .", "is an input"},
        {"export --format perfetto .", "/captures"},
        {". --pid 7", "keeps no labels"},
        {". --by label", "keeps no labels"},
        {". /etc", "has no history"},
        {"diff . /etc", "only with a history"},
        {"changes /etc", "no history"},
        {"diff . --at +3m --by node", "by shape, op"},
    };
    for (size_t i = 0; i < LENGTH_OF(refusals); i++) {
        const struct shell_result *result = shell("infer-analyze %s", refusals[i][0]);
        ck_assert_int_eq(result->status, 1);
        ASSERT_HAS(result->err, refusals[i][1]);
    }
}
END_TEST

/* Chunk n has the runs from 20 n, and a stall. */
static void feed_chunk(int chunk)
{
    g_autofree char *name = g_strdup_printf("chunk %d", chunk);
    history_begin_chunk(history, name);
    served.next_run = 20 * (uint64_t)chunk;
    served_interval(&served, time_of(chunk / 3), MINUTE_NS, 20, subscribers, 1);
    subscribers->stall(history, &(struct origin){"host", .time_ns = time_of(chunk / 3)},
                       &(struct stall_event){1, "pipeline", "matvec", .duration_ns = 1000});
}

/* As the monitor does, it feeds the last committed chunks again. */
static void write_until_killed(int chunks, int ready)
{
    reopen(no_limits);
    int chunk = 0;
    for (bool has = true; has; chunk += has) {
        g_autofree char *name = g_strdup_printf("chunk %d", chunk);
        has = history_has_chunk(history, name);
    }
    close(ready);
    for (chunk = MAX(chunk - 2, 0); chunk < chunks; chunk++) {
        feed_chunk(chunk);
        if (!history_commit(history, time_of(chunk / 3)))
            _exit(1);
    }
    _exit(0);
}

START_TEST(every_run_is_there_once_after_kills)
{
    enum { KILLS = 15, CHUNKS = 90 };
    g_clear_pointer(&history, history_close);
    for (int round = 0; round <= KILLS; round++) {
        int ready[2];
        ck_assert(pipe(ready) == 0);
        pid_t writer = fork();
        if (!writer)
            write_until_killed(CHUNKS * MIN(round + 1, KILLS) / KILLS, ready[1]);
        close(ready[1]);
        ck_assert(read(ready[0], &(char){0}, 1) == 0 && close(ready[0]) == 0);
        g_usleep((gulong)g_rand_int_range(served.random, 0, 15000));
        if (round < KILLS)
            kill(writer, SIGKILL);
        int status;
        ck_assert(waitpid(writer, &status, 0) == writer && (!status || WIFSIGNALED(status)));
        ck_assert_int_eq(query("SELECT ifnull(sum(runs), 0) - 40 * (SELECT count(*) FROM chunks) FROM records"), 0);
    }
    ck_assert_int_eq(runs_in("."), 20L * CHUNKS);
    ck_assert_int_eq(integer_of(item_of(analyze("."), "stalls", 0), "count"), CHUNKS);
}
END_TEST

/* The join may still have held a run when its chunk was committed. */
START_TEST(a_chunk_fed_again_adds_only_what_was_lacking)
{
    ck_assert(!history_begin_chunk(history, "a") && serve(0, 10));
    reopen(no_limits);
    served.next_run = 0;
    ck_assert(history_begin_chunk(history, "a"));
    history_count_loss(history, &(struct loss){.runs = 5}, time_of(0));
    ck_assert(serve(0, 12));
    ck_assert_int_eq(runs_in("."), 12);
    assert_complete(analyze("."));
    history_forget_chunk(history, "a");
    ck_assert(!history_begin_chunk(history, "b"));
    history_count_loss(history, &(struct loss){.runs = 3}, time_of(0));
    history_count_outage(history, "the daemon died", time_of(0));
    ck_assert(history_commit(history, time_of(1)));
    ck_assert(!history_has_chunk(history, "a") && history_has_chunk(history, "b"));
    assert_incomplete(analyze(". --model model"), "3 runs", "missing");
    assert_incomplete(analyze("."), "the daemon died", "1 time");
}
END_TEST

/* The chunk was deleted just before a kill, or it stays and its host never writes again. */
START_TEST(an_old_chunk_does_not_keep_contexts_for_good)
{
    struct history_limits limits = {MINUTE_NS, UINT64_MAX, 600 * MINUTE_NS};
    history_begin_chunk(history, "old");
    ck_assert(serve(0, 10));
    shell_ok(_i ? "mkdir old" : "true");
    reopen(limits);
    history_forget_missing_chunks(history, ".");
    ck_assert(history_commit(history, time_of(120)));
    ck_assert_int_eq(history_has_chunk(history, "old"), _i);
    ck_assert_int_eq(query("SELECT count(*) FROM contexts"), _i);
    ck_assert(history_commit(history, time_of(720)));
    ck_assert_int_eq(query("SELECT count(*) FROM contexts"), 0);
}
END_TEST

/* SQLite would make a log beside it, which fails in a folder that the reader may not write. */
START_TEST(a_lone_copy_is_read_with_nothing_written)
{
    ck_assert(serve(0, 10));
    shell_ok("mkdir 'a?b#%%41' link && ln -s ../history.db link");
    ck_assert_int_eq(runs_in("link"), 10);
    ASSERT_HAS(shell("cp history.db a* && infer-analyze a*")->err, "needs history.db-wal");
    g_clear_pointer(&history, history_close);
    shell_ok("cp history.db a*");
    ck_assert_int_eq(runs_in("a*"), 10);
    ck_assert_str_eq(shell_ok("ls a*"), "history.db\n");
}
END_TEST

static void limit_files(rlim_t bytes)
{
    struct rlimit limit;
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = MIN(bytes, limit.rlim_max);
    setrlimit(RLIMIT_FSIZE, &limit);
}

/* Check cannot write its own file meanwhile, so nothing is asserted until the limit is gone. */
START_TEST(nothing_is_lost_while_the_disk_is_full)
{
    ck_assert(serve(0, 50));
    limit_files(4096);
    history_begin_chunk(history, "late");
    bool wrote = false;
    for (int minute = 0; minute < 5; minute++)
        wrote |= serve(minute, 50);
    wrote |= history_has_chunk(history, "late");
    limit_files(RLIM_INFINITY);
    ck_assert(!wrote);
    ck_assert_int_eq(runs_in("."), 50);
    ck_assert(serve(5, 50) && history_has_chunk(history, "late"));
    assert_same_as_direct();
}
END_TEST

START_TEST(the_oldest_go_first_at_either_limit)
{
    enum { MOST_BYTES = 300000 };
    reopen((struct history_limits){MINUTE_NS, _i ? MOST_BYTES : UINT64_MAX, _i ? UINT64_MAX : 10 * MINUTE_NS});
    for (int minute = 0; minute < 60; minute++)
        ck_assert(serve(minute, 300));
    ck_assert_int_le(query("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"), MOST_BYTES);
    ck_assert_int_eq(runs_in(". --until '2030-01-07 00:10Z'"), 0);
    ck_assert_int_eq(runs_in(". --since -3m"), 900);
    if (!_i)
        ck_assert_int_eq(runs_in("."), 11L * 300);
}
END_TEST

START_TEST(damage_is_told_and_costs_only_its_record)
{
    for (int minute = 0; minute < 8; minute++)
        ck_assert(serve(minute, 50));
    /* Only the checksum tells of the second: it makes the phase's name another. */
    query(_i ? "UPDATE records SET tallies = CAST(replace(tallies, 'decode', 'decodf') AS BLOB) WHERE since % 600 = 60"
             : "UPDATE records SET detail = substr(detail, 1, 99) WHERE since % 600 = 60");
    assert_incomplete(analyze("."), "1 record of", "cannot be read");
    assert_incomplete(analyze("changes ."), "1 record of", "cannot be read");
    ck_assert(history_commit(history, time_of(2 * DAY)) && history_commit(history, time_of(2 * DAY + 1)));
    ck_assert_int_eq(query("SELECT count(*) FROM records"), 2);
    ck_assert_int_eq(runs_in("."), 350);
    assert_incomplete(analyze("."), "50 runs", "missing");
}
END_TEST

START_TEST(any_bytes_are_refused_or_harmless)
{
    struct record *whole = record_create(3, STORED_GROUPINGS);
    struct sql sql;
    ck_assert(serve(0, 100) && database_open(&sql, ".", false));
    ck_assert(database_load(&sql, 1, RECORD_WORK, whole) && database_load(&sql, 2, RECORD_PROFILE, whole));
    GBytes *blobs[] = {record_save_detail(whole, RECORD_WORK), record_save_detail(whole, RECORD_PROFILE),
                       record_save_tallies(whole)};
    int refused = 0;
    for (int round = 0; round < 900; round++) {
        size_t size = g_bytes_get_size(blobs[round % 3]);
        g_autofree uint8_t *bytes = g_memdup2(g_bytes_get_data(blobs[round % 3], NULL), size);
        bytes[g_rand_int_range(served.random, 0, (int)size)] = (uint8_t)g_rand_int(served.random);
        struct record *odd = record_create(3, STORED_GROUPINGS);
        refused += (round % 3 == 2 ? record_load_tallies(odd, bytes, size)
                                   : record_load_detail(odd, round % 3, bytes, size)) != NULL;
        g_bytes_unref(round % 3 == 2 ? record_save_tallies(odd) : record_save_detail(odd, round % 3));
        record_free(odd);
    }
    ck_assert_int_gt(refused, 100);
    for (size_t i = 0; i < LENGTH_OF(blobs); i++)
        g_bytes_unref(blobs[i]);
    record_free(whole);
    sql_close(&sql);
}
END_TEST

START_TEST(other_files_are_refused_and_left_alone)
{
    static const char *const cases[][2] = {{"PRAGMA user_version = 2", "use a newer infer-analyze"},
                                           {"PRAGMA application_id = 1", "is not a history"},
                                           {NULL, "file is not a database"}};
    g_clear_pointer(&history, history_close);
    if (cases[_i][0])
        query(cases[_i][0]);
    else
        shell_ok("rm history.db*; seq 1000 >history.db");
    shell_ok("cp history.db before");
    ASSERT_HAS(shell("infer-analyze .")->err, cases[_i][1]);
    ck_assert(!history_open(".", no_limits));
    shell_ok("cmp history.db before");
}
END_TEST

/* Later releases may add fields, and word their texts otherwise. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void assert_has_figures(const json_t *got, json_t *expected, const char *name)
{
    const char *key;
    json_t *member;
    json_object_foreach(expected, key, member) assert_has_figures(json_object_get(got, key), member, key);
    for (size_t i = 0; i < json_array_size(expected); i++)
        assert_has_figures(json_array_get(got, i), json_array_get(expected, i), name);
    bool same = json_is_real(expected)    ? fabs(json_number_value(got) / json_real_value(expected) - 1) < 1e-4
                : json_is_array(expected) ? json_array_size(got) == json_array_size(expected)
                                          : json_is_object(expected) || json_equal(got, expected);
    if (!same)
        ck_abort_msg("%s differs", name);
}

/* These figures must never change. The sample is read in a copy, since a writer then goes on with it. */
START_TEST(version_1_is_read_and_continued)
{
    g_clear_pointer(&history, history_close);
    shell_ok("rm history.db*; cp " SAMPLE "/history.db .");
    json_error_t error;
    json_auto_t *expected = json_loads(shell_ok("cat " SAMPLE "/expected.json"), 0, &error);
    const char *command;
    json_t *figures;
    json_object_foreach(expected, command, figures) assert_has_figures(analyze("%s", command), figures, command);
    ck_assert_uint_eq(json_object_size(expected), 4);
    reopen(no_limits);
    served.context.event.context = 3;
    ck_assert(history_has_chunk(history, "first") && serve(5 * DAY, 10));
    ck_assert_int_eq(runs_in("."), 810);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("history");
    TCase *tcase = add_folder_case(suite, "history");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, figures_outlast_commits_restarts_and_age);
    tcase_add_test(tcase, times_phases_and_sources_can_be_chosen);
    tcase_add_test(tcase, every_run_is_there_once_after_kills);
    tcase_add_test(tcase, a_chunk_fed_again_adds_only_what_was_lacking);
    tcase_add_loop_test(tcase, an_old_chunk_does_not_keep_contexts_for_good, 0, 2);
    tcase_add_test(tcase, a_lone_copy_is_read_with_nothing_written);
    tcase_add_test(tcase, nothing_is_lost_while_the_disk_is_full);
    tcase_add_loop_test(tcase, the_oldest_go_first_at_either_limit, 0, 2);
    tcase_add_loop_test(tcase, damage_is_told_and_costs_only_its_record, 0, 2);
    tcase_add_test(tcase, any_bytes_are_refused_or_harmless);
    tcase_add_loop_test(tcase, other_files_are_refused_and_left_alone, 0, 3);
    tcase_add_test(tcase, version_1_is_read_and_continued);
    return suite;
}
