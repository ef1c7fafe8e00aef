/* Which captures the monitor keeps. */
#include "analyzer/monitor/captures.h"
#include "tests/support/trace_rig.h"

#define MS_NS (SECOND_NS / 1000)
#define HOUR_NS (3600 * SECOND_NS)
#define START_NS (500000 * HOUR_NS)

static struct captures captures;
static enum incident_kind kind;

/* Its chunk takes 100 KiB, and it has its report already. */
static bool offer(uint64_t after_ns, uint64_t severity_ms)
{
    struct incident incident = {kind, .time_ns = START_NS + after_ns, .severity_ns = severity_ms * MS_NS,
                                .words = "slow"};
    struct capture *capture = capture_begin(&captures, &incident, "model");
    if (capture) {
        capture_keep(&captures, capture, "./chunk");
        shell_ok("touch captures/%s/" CAPTURE_REPORT, capture->name);
        capture_end(&captures, capture);
    }
    captures_tend(&captures, incident.time_ns);
    return capture;
}

static void start(uint64_t most_bytes)
{
    shell_ok("mkdir chunk && head -c 100k /dev/urandom >chunk/stream");
    captures_open(&captures, "captures", most_bytes, 24 * HOUR_NS);
}

/* As the next monitor finds them. */
static void assert_kept(const char *severities)
{
    captures_close(&captures);
    captures_open(&captures, "captures", 0, 0);
    g_autoptr(GString) found = g_string_new("");
    for (unsigned i = 0; i < captures.all->len; i++)
        g_string_append_printf(found, " %d",
                               (int)(((struct capture *)captures.all->pdata[i])->incident.severity_ns / MS_NS));
    ck_assert_str_eq(found->str, severities);
    ck_assert_int_eq(strtol(shell_ok("ls captures | wc -l"), NULL, 10), captures.all->len);
    captures_close(&captures);
}

START_TEST(past_the_rate_only_a_far_worse_incident_is_kept)
{
    start(UINT64_MAX);
    for (uint64_t i = 0; i < 6; i++)
        ck_assert(offer(i * SECOND_NS, 65 - i));
    ck_assert(!offer(10 * SECOND_NS, 100));
    ck_assert(offer(11 * SECOND_NS, 200));
    ck_assert(offer(HOUR_NS, 55));
    ck_assert(!offer(HOUR_NS, 55)); /* the same one, seen again after a restart */
    assert_kept(" 65 64 63 62 61 200 55");
}
END_TEST

START_TEST(past_the_size_the_mildest_go)
{
    start(390 << 10);
    static const uint64_t severities[] = {900, 60, 300, 70, 500, 80};
    for (size_t i = 0; i < LENGTH_OF(severities); i++)
        offer(i * HOUR_NS, severities[i]);
    assert_kept(" 900 300 500");
}
END_TEST

START_TEST(a_flood_of_errors_leaves_room_for_a_stall)
{
    start(390 << 10);
    for (uint64_t i = 0; i < 12; i++) {
        kind = i == 7 ? INCIDENT_SLOW_RUN : INCIDENT_ERROR;
        offer(i * SECOND_NS, kind == INCIDENT_ERROR ? 1000 : 200);
    }
    kind = INCIDENT_SLOW_RUN;
    assert_kept(" 200 1000 1000");
}
END_TEST

START_TEST(past_their_time_even_the_worst_go)
{
    start(UINT64_MAX);
    offer(0, 900);
    offer(2 * HOUR_NS, 70);
    offer(25 * HOUR_NS, 60);
    assert_kept(" 70 60");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("captures");
    TCase *tcase = add_folder_case(suite, "limits");
    tcase_add_test(tcase, past_the_rate_only_a_far_worse_incident_is_kept);
    tcase_add_test(tcase, past_the_size_the_mildest_go);
    tcase_add_test(tcase, past_their_time_even_the_worst_go);
    tcase_add_test(tcase, a_flood_of_errors_leaves_room_for_a_stall);
    return suite;
}
