/* `changes` and `diff --at` on made-up histories of a busy server. With INFER_TEST_HISTORIES=N the seeded ones are a
 * benchmark: N of each kind, four hours long, with 3,000 runs a minute. */
#include "analyzer/history/history.h"
#include "tests/support/served.h"
#include "tests/support/trace_rig.h"

#define MINUTE_NS (60 * SECOND_NS)

struct server {
    struct served served;
    struct history *history;
    int minute;
    int runs;
};

static void start(struct server *server, uint32_t seed, int runs)
{
    shell_ok("rm -rf dir && mkdir dir");
    *server = (struct server){
        .history = history_open("dir", (struct history_limits){MINUTE_NS, UINT64_MAX, UINT64_MAX}), .runs = runs};
    served_start(&server->served, seed, 2);
}

static uint64_t time_of(int minute)
{
    return SERVED_EPOCH_NS + (uint64_t)minute * MINUTE_NS;
}

static void serve(struct server *server, int minutes)
{
    struct subscriber subscriber = history_subscriber(server->history);
    for (; minutes; minutes--, server->minute++)
        served_interval(&server->served, time_of(server->minute), MINUTE_NS, server->runs, &subscriber, 1);
    ck_assert(history_commit(server->history, time_of(server->minute)));
}

/* Returns the list of changes. */
static json_t *finish(struct server *server, const char *options)
{
    history_close(server->history);
    served_clear(&server->served);
    return json_object_get(analyze("changes dir %s", options), "changes");
}

static int minute_of(const json_t *change)
{
    g_autoptr(GDateTime) at = g_date_time_new_from_iso8601(text_of(change, "at"), NULL);
    return (int)(g_date_time_to_unix(at) - (int64_t)(SERVED_EPOCH_NS / SECOND_NS)) / 60;
}

static double real_of(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static int benchmark_size(void)
{
    const char *count = getenv("INFER_TEST_HISTORIES");
    return count ? (int)strtol(count, NULL, 10) : 0;
}

/* A family becomes 5% slower or faster, with no restart to mark it. In every fourth history the load steps then too.
 * It counts as found only if decode shows it, in that family, and no phase shows a change at any other time. */
static bool finds_the_shift(uint32_t seed, int minutes, int runs)
{
    struct server server;
    start(&server, seed, runs);
    enum family family = seed % FAMILY_MOVES;
    int at = g_rand_int_range(server.served.random, minutes / 4, minutes * 3 / 4);
    serve(&server, at);
    server.served.factors[family] = seed % 3 ? 1.05 : 0.95;
    server.served.batch *= seed % 4 ? 1 : 1.5;
    server.served.length *= seed % 4 ? 1 : 0.7;
    serve(&server, minutes - at);
    json_t *changes = finish(&server, "");
    const json_t *decode = json_find(changes, "phase", "decode");
    bool found = decode && strcmp(text_of(item_of(decode, "ops", 0), "family"), family_names[family]) == 0 &&
                 (real_of(decode, "ratio") > 1) == (seed % 3 > 0);
    for (size_t i = 0; i < json_array_size(changes); i++)
        found &= abs(minute_of(json_array_get(changes, i)) - at) <= 2;
    if (!found)
        printf("seed %u, %s at minute %d:\n%s", seed, family_names[family], at, shell_ok("infer-analyze changes dir"));
    return found;
}

static bool finds_nothing(uint32_t seed, int minutes, int runs)
{
    struct server server;
    start(&server, seed, runs);
    serve(&server, minutes);
    bool quiet = !json_array_size(finish(&server, ""));
    if (!quiet)
        printf("seed %u, with no shift:\n%s", seed, shell_ok("infer-analyze changes dir"));
    return quiet;
}

START_TEST(a_shift_is_found_and_load_is_none)
{
    int count = benchmark_size() ? benchmark_size() : FAMILY_MOVES;
    int minutes = benchmark_size() ? 240 : 60;
    int runs = benchmark_size() ? 3000 : 500;
    int right = 0;
    for (uint32_t seed = 200; seed < 200 + (uint32_t)count; seed++)
        right += _i ? finds_nothing(1000 + seed, minutes, runs) : finds_the_shift(seed, minutes, runs);
    if (benchmark_size())
        printf("%s in %d of %d histories\n", _i ? "no change is reported" : "the shift is found", right, count);
    fflush(stdout);
    ck_assert_int_ge(right, count - (count + 19) / 20);
}
END_TEST

static void assert_difference(const json_t *owner, const char *name, const char *before, const char *after)
{
    const json_t *difference = json_find(json_object_get(owner, "differences"), "name", name);
    ck_assert_msg(difference, "%s is not said to differ", name);
    ck_assert_str_eq(json_string_value(item_of(difference, "before", 0)), before);
    ck_assert_str_eq(json_string_value(item_of(difference, "after", 0)), after);
}

/* The batch doubles too, so a token takes less time than before, though the same work takes more. */
START_TEST(an_upgrade_is_named_and_compared_at_equal_work)
{
    struct server server;
    start(&server, 1, 400);
    struct served *served = &server.served;
    served->steady = true;
    served->batch = 3;
    served->length = 500;
    served->context.event.model = "a \"<b>\" model";
    served->context.event.settings = "batch=512;cache=f16";
    serve(&server, 15);
    served->context.event.context++;
    served->context.event.driver = "590";
    served->context.event.settings = "batch=512;cache=q8_0";
    served->plan.steps.items[7].kernel = served->plan.steps.items[16].kernel = "tiled";
    served->core_mhz = 1410;
    served->factors[FAMILY_FEED_FORWARD] = 1.3;
    served->batch = 6;
    serve(&server, 15);
    json_t *changes = finish(&server, "--phase decode");
    ck_assert_uint_eq(json_array_size(changes), 1);
    const json_t *change = json_array_get(changes, 0);
    ck_assert_str_eq(text_of(change, "at"), "2030-01-07T00:15:00Z");
    ck_assert_str_eq(text_of(change, "model"), "a \"<b>\" model");
    ck_assert_double_eq_tol(real_of(change, "ratio"), 1.17, 0.02);
    ck_assert_str_eq(text_of(item_of(change, "ops", 0), "role"), "ffn_down");
    ck_assert_double_eq_tol(real_of(item_of(change, "ops", 0), "change_share"), 0.3, 0.03);
    assert_difference(change, "kernels", "MUL_MAT", "tiled");
    json_t *diff = analyze("diff dir --at %s --phase decode", text_of(change, "at"));
    const json_t *both[] = {change, diff};
    for (size_t i = 0; i < LENGTH_OF(both); i++) {
        assert_difference(both[i], "driver", "580", "590");
        assert_difference(both[i], "cache", "f16", "q8_0");
        assert_difference(both[i], "core clock", "1980 MHz", "1410 MHz");
    }
    ck_assert_str_eq(text_of(phase_of(diff, "decode"), "verdict"), "slower");
    ck_assert_double_eq_tol(real_of(phase_of(diff, "decode"), "unit_change_share"), 0.17, 0.03);
    ck_assert_int_eq(shell("infer-analyze diff dir --at +15m --phase decode --fail-above 10")->status, 3);
    ASSERT_HAS(shell_ok("infer-analyze diff dir --at +15m --window 3m"), "only 3 intervals");
    ASSERT_HAS(shell("infer-analyze diff dir --at +2h")->err, "the history has no run from");
    ASSERT_HAS(shell_ok("infer-analyze changes dir"), "driver: 580 -> 590");
    ASSERT_HAS(shell_ok("infer-analyze changes dir --format csv"), "00:15:00Z\",60000000000,\"host");
    ASSERT_HAS(shell_ok("infer-analyze changes dir --since +20m"), "6 intervals on each side");
}
END_TEST

START_TEST(more_load_is_no_slowdown_for_diff)
{
    struct server server;
    start(&server, 2, 200);
    server.served.steady = true;
    server.served.batch = 12;
    serve(&server, 70);
    server.served.batch = 7;
    server.served.length *= 1.5;
    serve(&server, 11);
    ck_assert_uint_eq(json_array_size(finish(&server, "")), 0);
    ck_assert_str_eq(text_of(phase_of(analyze("diff dir --at +70m"), "decode"), "verdict"), "noise");
    const json_t *decode = phase_of(analyze("diff dir dir"), "decode");
    ck_assert_int_eq(integer_of(json_object_get(decode, "after"), "runs"), decode_runs(analyze("dir")));
    ck_assert_double_eq(real_of(decode, "unit_change_share"), 0);
}
END_TEST

START_TEST(a_spell_is_no_change_and_a_slower_host_is)
{
    struct server server;
    start(&server, 3, 200);
    server.served.steady = true;
    serve(&server, 35);
    server.served.factors[FAMILY_FEED_FORWARD] = 1.5;
    serve(&server, 8);
    server.served.factors[FAMILY_FEED_FORWARD] = 1;
    serve(&server, 35);
    server.served.factors[SERVED_HOST] = 5;
    serve(&server, 10);
    json_t *changes = finish(&server, "--phase decode");
    ck_assert_uint_eq(json_array_size(changes), 1);
    ck_assert_int_eq(minute_of(json_array_get(changes, 0)), 78);
    ck_assert_str_eq(text_of(item_of(json_array_get(changes, 0), "ops", 0), "name"), "host");
}
END_TEST

/* One model is on a fast and a slow card, and the work moves from one to the other. */
START_TEST(servers_side_by_side_are_not_compared)
{
    struct server server;
    start(&server, 4, 200);
    struct served slow;
    served_start(&slow, 4, 2);
    slow.steady = server.served.steady = true;
    slow.context.event.context++;
    slow.context.event.bus = "0000:02:00.0";
    slow.factors[FAMILY_FEED_FORWARD] = 2;
    struct subscriber subscriber = history_subscriber(server.history);
    for (int minute = 0; minute < 40; minute++)
        served_interval(&slow, time_of(minute + 10), MINUTE_NS, 200, &subscriber, 1);
    served_clear(&slow);
    serve(&server, 20);
    ck_assert_uint_eq(json_array_size(finish(&server, "")), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("changes");
    TCase *seeded = add_folder_case(suite, "seeded");
    tcase_add_loop_test(seeded, a_shift_is_found_and_load_is_none, 0, 2);
    if (benchmark_size())
        tcase_set_timeout(seeded, 0);
    TCase *tcase = add_folder_case(suite, "cases");
    tcase_add_test(tcase, an_upgrade_is_named_and_compared_at_equal_work);
    tcase_add_test(tcase, more_load_is_no_slowdown_for_diff);
    tcase_add_test(tcase, a_spell_is_no_change_and_a_slower_host_is);
    tcase_add_test(tcase, servers_side_by_side_are_not_compared);
    return suite;
}
