/* A committed trace of schema 1: as it is, and with each kind of damage. */
#include "tests/support/trace_rig.h"
#include "tracepoints/base/support.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SAMPLE "\"$CHECKOUT\"/tests/data/schema-1"
/* It is the one of the two streams that does not hold the definitions' first copy. */
#define STREAM "x/main_1"
#define FINGERPRINT "find x -printf '%p %s %T@ %l\\n' -type f -exec cksum {} + | sort"

enum { PACKET = 4096, DECODE_RUNS = 300, RUNS_IN_A_PACKET = 14, SEEDS = 36 };

static void copy_sample(void)
{
    shell_ok("cp -r " SAMPLE "/trace x && chmod -R u+w x && mkdir scratch");
    setenv("TMPDIR", "scratch", true);
}

/* Later versions may add fields, and nothing else. */
static bool is_within(json_t *expected, const json_t *actual) /* NOLINT(misc-no-recursion) */
{
    if (!json_is_object(expected) && !json_is_array(expected))
        return json_equal(expected, actual);
    bool ok =
        actual && json_typeof(expected) == json_typeof(actual) && json_array_size(expected) == json_array_size(actual);
    for (size_t i = 0; ok && i < json_array_size(expected); i++)
        ok = is_within(json_array_get(expected, i), json_array_get(actual, i));
    for (void *at = json_object_iter(expected); ok && at; at = json_object_iter_next(expected, at))
        ok = is_within(json_object_iter_value(at), json_object_get(actual, json_object_iter_key(at)));
    return ok;
}

static bool has_expected(const json_t *summary, const char *key)
{
    json_t *expected = json_loads(shell_ok("cat " SAMPLE "/expected.json"), 0, NULL);
    ck_assert(expected);
    bool same =
        key ? is_within(json_object_get(expected, key), json_object_get(summary, key)) : is_within(expected, summary);
    json_decref(expected);
    return same;
}

START_TEST(the_committed_trace_reads_as_it_always_has)
{
    const json_t *summary = analyze("x");
    ck_assert_int_eq(decode_runs(summary), DECODE_RUNS);
    ck_assert_msg(has_expected(summary, NULL), "the summary of tests/data/schema-1 differs from expected.json");
    ck_assert_int_eq(decode_runs(analyze("x --label second")), DECODE_RUNS / 2);
}
END_TEST

/* Its stamps are packed, and it has requests and settings. */
START_TEST(the_trace_of_schema_2_does_too)
{
    const char *command = _i ? "requests" : "summary";
    json_t *expected = json_loads(shell_ok("cat " SAMPLE "/../schema-2/%s.json", command), 0, NULL);
    ck_assert(expected && is_within(expected, analyze("%s " SAMPLE "/../schema-2/trace", command)));
    json_decref(expected);
}
END_TEST

START_TEST(a_trace_that_babeltrace_rewrote_reads_the_same)
{
    shell_ok("babeltrace2 x -o ctf -w rewritten");
    const json_t *summary = analyze("rewritten");
    ck_assert(has_expected(summary, "complete"));
    ck_assert(has_expected(summary, "phases"));
    ck_assert_int_eq(decode_runs(analyze("rewritten --since -1m")), DECODE_RUNS);
}
END_TEST

#define POKE(bytes, at) "printf '" bytes "' | dd of=" STREAM " bs=1 conv=notrunc seek=$((" at "))"
#define FILL(source, at) "dd if=" source " of=" STREAM " bs=1 count=900 conv=notrunc seek=$((" at "))"

static const struct {
    const char *damage;
    const char *file;
    const char *says;
    int packets; /* the most whose runs it may cost */
} damages[] = {
    {"truncate -s -5000 " STREAM, STREAM, "cut short or damaged", 2},
    {"truncate -s -8192 " STREAM, STREAM, "packets in its index", 2},
    {"truncate -s +10000 " STREAM, STREAM, "10000 bytes left out", 0},
    {"truncate -s -7000 " STREAM " && truncate -s +7000 " STREAM, STREAM, "damaged", 2},
    {"echo notes >x/README", "x/README", "no whole packet", 0},
    {"rm -r x/index && : >" STREAM, STREAM, "is empty: its newest events are missing", DECODE_RUNS},
    {"rm " STREAM, STREAM, "is missing", DECODE_RUNS},
    {POKE("\\0", "3 * 4096"), STREAM, "4096 bytes left out", 1},                /* the magic number */
    {POKE("\\377\\377", "3 * 4096 + 52"), STREAM, "4096 bytes left out", 1},    /* the content's size */
    {POKE("\\177", "3 * 4096 + 46"), STREAM, "8192 bytes left out", 2},         /* the time of its end */
    {POKE("\\376\\376\\376", "3 * 4096 + 84"), STREAM, "cannot be decoded", 1}, /* an event's id */
    {FILL("/dev/zero", "3 * 4096 + 2000"), STREAM, "damaged", 1},
    {FILL("x/metadata", "3 * 4096 + 2000"), STREAM, "damaged", 1},
    {POKE("\\125", "$(grep -abo decode " STREAM " | sed -n '40s/:.*//p') + 8"), STREAM, "fail their checks", 1},
    {"truncate -s $(($(grep -abo infer:label x/metadata | cut -d: -f1) + 9)) x/metadata", "x/metadata", "cut short", 1},
    {"mkdir x/a && mv " STREAM " x/a && touch x/a/metadata", "x/a/metadata", "is empty", 0},
    {"mkdir x/a && sed 's/uuid = \"......../uuid = \"00000000/; s/typealias/typeali}s/' x/metadata >x/a/metadata",
     "x/a/metadata", "it is damaged", 0},
};

START_TEST(damage_is_named_and_costs_only_its_own_packets)
{
    shell_ok("%s", damages[_i].damage);
    char *before = strdup(shell_ok("%s", FINGERPRINT));
    const json_t *summary = analyze("x");
    assert_incomplete(summary, damages[_i].file, damages[_i].says);
    assert_adds_up(summary);
    ck_assert_int_ge(decode_runs(summary), DECODE_RUNS - damages[_i].packets * RUNS_IN_A_PACKET);
    ck_assert_int_le(decode_runs(summary) + integer_of(json_object_get(summary, "loss"), "runs"), DECODE_RUNS);
    ck_assert(has_expected(summary, "stalls")); /* nothing is counted twice for being decoded twice */
    ck_assert_str_eq(shell_ok("%s", FINGERPRINT), before);
    ck_assert_str_eq(shell_ok("ls scratch"), "");
    free(before);
}
END_TEST

START_TEST(every_format_tells_of_damage)
{
    shell_ok(POKE("\\0", "3 * 4096"));
    ASSERT_HAS(shell_ok("infer-analyze x"), "these figures are incomplete");
    ASSERT_HAS(shell_ok("infer-analyze x"), "runs missing");
    ASSERT_HAS(shell_ok("infer-analyze x --format markdown"), "main_1 is cut short");
    const struct shell_result *csv = shell("infer-analyze x --format csv");
    ASSERT_HAS(csv->err, STREAM " is cut short");
    ck_assert(strstr(csv->out, ",false,\"") && !strstr(csv->out, ",true,\""));
}
END_TEST

START_TEST(what_is_not_data_is_no_damage)
{
    shell_ok("mkfifo x/pipe && touch x/.hidden x/empty && echo nonsense >x/index/main_1.idx && ln -s . x/loop");
    ck_assert(has_expected(analyze("x"), NULL));
}
END_TEST

#define FOREIGN "\"$CHECKOUT\"/tests/data/foreign"

static const char *const bystanders[] = {
    "mkdir -p all/__MACOSX/x/index && echo junk | tee all/__MACOSX/x/._metadata >all/__MACOSX/x/index/._main_0.idx",
    "echo junk | tee all/x/._main_0 all/x/index/._main_0.idx all/x/Thumbs.db >all/x/main_0:Zone.Identifier",
    "cp -r " FOREIGN "/foreign-clock all",
    "cp -r " FOREIGN "/foreign-bare all",
    "cp -r " FOREIGN "/kernel-beside all",
    "cp -r " FOREIGN "/kernel-beside all && truncate -s -30 all/kernel-beside/*",
    "mkdir all/kernel && touch all/kernel/metadata",
    "cp -r \"$CHECKOUT\"/tests/data/ctf-2 all && sed -i s/infer:/other:/ all/ctf-2/metadata",
};

START_TEST(what_is_not_ours_is_passed_over)
{
    shell_ok("mkdir all && mv x all && %s", bystanders[_i]);
    ck_assert(has_expected(analyze("all"), NULL));
    ck_assert(has_expected(analyze("all/* --since -1m"), NULL));
}
END_TEST

START_TEST(a_trace_of_ours_with_another_clock_is_read_beside_the_rest)
{
    shell_ok("mkdir all && babeltrace2 \"$CHECKOUT\"/tests/data/lttng-2.16 -o ctf -w all/odd && mv x all &&"
             "sed -i 's/absolute = true/absolute = false/; s/name = monotonic/name = board/; "
             "s/clock.monotonic/clock.board/' $(find all/odd -name metadata)");
    const json_t *summary = analyze("all");
    ck_assert(has_expected(summary, "complete"));
    ck_assert_int_eq(decode_runs(summary), DECODE_RUNS + 40);
}
END_TEST

/* It is CTF 1.8 in other words than 2.13's. Its packets have no cpu_id, and one of its streams has no event. */
START_TEST(a_trace_of_lttng_2_16_is_checked_like_any_other)
{
    shell_ok("cp -r \"$CHECKOUT\"/tests/data/lttng-2.16 y && chmod -R u+w y");
    const json_t *summary = analyze("y --since -10m");
    assert_complete(summary);
    ck_assert_int_eq(decode_runs(summary), 40);
    shell_ok("printf '\\0' | dd of=y/main_0 bs=1 conv=notrunc seek=8192");
    summary = analyze("y");
    assert_incomplete(summary, "y/main_0", "4096 bytes left out");
    ck_assert_int_ge(decode_runs(summary), 40 - RUNS_IN_A_PACKET);
}
END_TEST

START_TEST(more_traces_than_open_files_are_read)
{
    shell_ok("mkdir many && for i in $(seq 60 99); do cp -r x many/$i && LC_ALL=C sed -i "
             "\"s/^\\(.uuid = .\\)51/\\1$i/; s/\\x51\\x80\\x21\\xac/\\x$i\\x80\\x21\\xac/g\" many/$i/m*; done");
    const struct shell_result *result = shell("ulimit -n 32 && exec infer-analyze many --format json");
    json_t *summary = json_loads(result->out, 0, NULL);
    ck_assert_msg(summary, "%s", result->err);
    ck_assert(has_expected(summary, "complete") && has_expected(summary, "phases"));
    json_decref(summary);
}
END_TEST

START_TEST(summing_separate_recordings_is_pointed_out)
{
    static const char *const commands[] = {"report -o -", "summary", "runs", "fusions", "export"};
    for (size_t i = 0; i < LENGTH_OF(commands); i++) {
        const char *text = shell_ok("infer-analyze %s x \"$CHECKOUT\"/tests/data/lttng-2.16 2>&1", commands[i]);
        ASSERT_HAS(text, "the sum of 2 separate recordings");
        ASSERT_HAS(text, "infer-analyze diff");
    }
    shell_ok("cp -r x copy");
    ck_assert(has_expected(analyze("x copy"), NULL));
}
END_TEST

static const char *const archivers[] = {"tar cf a x", "tar czf a x", "python3 -m zipfile -c a x",
                                        "python3 -m tarfile -c a.bz2 x && mv a.bz2 a"};

START_TEST(an_archive_is_to_be_unpacked)
{
    const struct shell_result *result = shell("%s && infer-analyze x a", archivers[_i]);
    ck_assert_int_eq(result->status, 1);
    ASSERT_HAS(result->err, "a is compressed or an archive: unpack it");
    ASSERT_HAS(shell("cat a | infer-analyze -")->err, "stdin is compressed or an archive: unpack it");
}
END_TEST

static const char *const hopeless[][2] = {
    {": >x/metadata", "`lttng stop`"},
    {"rm x/metadata", "metadata file is missing"},
    {"truncate -s 1000 x/metadata", "metadata is cut short"},
    {"sed -i 's/typealias/typeali}s/' x/metadata", "x/metadata: it is damaged"},
    {"truncate -s 100 x/main_*", "x/main_0 has no whole packet"},
    {"rm -r x && cp -r " FOREIGN "/foreign-clock x", "not a trace of infer: it has events such as sensor:sample"},
    {"export TMPDIR=absent", "set TMPDIR"},
};

START_TEST(where_nothing_can_be_read_it_says_why)
{
    const struct shell_result *result = shell("%s; infer-analyze x", hopeless[_i][0]);
    ASSERT_HAS(result->err, hopeless[_i][1]);
    ck_assert_int_eq(result->status, 1);
    ck_assert_str_eq(result->out, "");
}
END_TEST

static uint64_t below(unsigned short *state, uint64_t limit)
{
    return (uint64_t)nrand48(state) % limit;
}

/* Flips a bit, overwrites a stretch with noise or zeros, or cuts the file; a third of the time in a header. */
static void corrupt(unsigned seed)
{
    static const char *const paths[] = {"x/main_0", STREAM, "x/main_0", STREAM, "x/metadata", "x/index/main_0.idx"};
    enum { FLIP, NOISE, ZEROS, CUT, WAYS, HEADER = 90, STRETCH = 600 };
    unsigned short state[3] = {(unsigned short)seed, (unsigned short)(seed * 40503), 1};
    nrand48(state);
    int fd = open(paths[below(state, LENGTH_OF(paths))], O_RDWR);
    struct stat status = {0};
    ck_assert(fd >= 0 && fstat(fd, &status) == 0);
    off_t at = (off_t)below(state, (uint64_t)status.st_size);
    if (below(state, 3) == 0)
        at = at / PACKET * PACKET + (off_t)below(state, HEADER);
    uint64_t way = below(state, WAYS);
    unsigned char bytes[STRETCH] = {0};
    size_t count = way == FLIP ? 1 : 1 + below(state, STRETCH);
    for (size_t i = 0; way == NOISE && i < count; i++)
        bytes[i] = (unsigned char)nrand48(state);
    if (way == FLIP && pread(fd, bytes, 1, at) == 1)
        bytes[0] ^= 1U << below(state, 8);
    ck_assert(way == CUT ? ftruncate(fd, at) == 0 : pwrite(fd, bytes, count, at) == (ssize_t)count);
    close(fd);
}

/* A hang would meet the case's time limit. Damage to padding, say, may go unnoticed; a wrong figure may not. */
START_TEST(a_seeded_corruption_is_survived_and_changes_no_figure_silently)
{
    corrupt((unsigned)_i);
    const struct shell_result *result = shell("exec infer-analyze x --format json");
    ck_assert_msg(result->status == 0 || (result->status == 1 && strstr(result->err, "x/metadata")),
                  "status %d: %.2000s", result->status, result->err);
    if (result->status)
        return;
    json_t *summary = json_loads(result->out, 0, NULL);
    ck_assert(summary);
    ck_assert(json_is_false(json_object_get(summary, "complete")) || has_expected(summary, "phases"));
    json_decref(summary);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("damaged traces");
    TCase *tcase = add_folder_case(suite, "kinds");
    tcase_add_checked_fixture(tcase, copy_sample, NULL);
    tcase_add_test(tcase, the_committed_trace_reads_as_it_always_has);
    tcase_add_loop_test(tcase, the_trace_of_schema_2_does_too, 0, 2);
    tcase_add_test(tcase, a_trace_that_babeltrace_rewrote_reads_the_same);
    tcase_add_loop_test(tcase, damage_is_named_and_costs_only_its_own_packets, 0, LENGTH_OF(damages));
    tcase_add_test(tcase, every_format_tells_of_damage);
    tcase_add_test(tcase, what_is_not_data_is_no_damage);
    tcase_add_loop_test(tcase, what_is_not_ours_is_passed_over, 0, LENGTH_OF(bystanders));
    tcase_add_test(tcase, a_trace_of_ours_with_another_clock_is_read_beside_the_rest);
    tcase_add_test(tcase, a_trace_of_lttng_2_16_is_checked_like_any_other);
    tcase_add_test(tcase, more_traces_than_open_files_are_read);
    tcase_add_test(tcase, summing_separate_recordings_is_pointed_out);
    tcase_add_loop_test(tcase, an_archive_is_to_be_unpacked, 0, LENGTH_OF(archivers));
    tcase_add_loop_test(tcase, where_nothing_can_be_read_it_says_why, 0, LENGTH_OF(hopeless));
    tcase = add_folder_case(suite, "seeded");
    tcase_add_checked_fixture(tcase, copy_sample, NULL);
    const char *seeds = getenv("INFER_TEST_CORRUPTIONS");
    tcase_add_loop_test(tcase, a_seeded_corruption_is_survived_and_changes_no_figure_silently, 0,
                        seeds ? (int)strtol(seeds, NULL, 10) : SEEDS);
    return suite;
}
