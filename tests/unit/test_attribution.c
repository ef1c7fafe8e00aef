/* Attribution, from stamps that are written out here; and histograms. */
#include "tests/support/main.h"
#include "tests/support/trace_plans.h"
#include "tracepoints/attribution/attribution.h"
#include "tracepoints/profile/histogram.h"

#define NONE FIGURE_UNKNOWN
#define STAMP(value) ((value) == NONE ? UINT32_MAX : (uint64_t)(value))
#define AT(start, end) (STAMP(start) << 32 | STAMP(end))
#define CLOCK (CLOCK_KIND_DEVICE | HEADER_STEPWISE)
#define QUERY (CLOCK_KIND_QUERY | HEADER_STEPWISE)
#define HOST (CLOCK_KIND_HOST | HEADER_STEPWISE)
#define SHARED (MARK_OVERLAPPING | MARK_APPROXIMATE)

enum { MAX_WORDS = 12, MAX_STEPS = 4 };

struct example {
    const char *what;
    const char *layout;
    uint64_t words[MAX_WORDS]; /* header, host, then each submit and its steps */
    uint64_t ns[MAX_STEPS];
    uint8_t marks[MAX_STEPS];
    uint64_t span, idle, unattributed, overrun;
};

/* clang-format off */
static const struct example examples[] = {
    {"a step runs until the next starts, whatever its end stamp says", "svs",
     {CLOCK, AT(0, 2000), AT(0, 1010), AT(10, 900), AT(1000, 1002)},
     {990, 0, 10}, .span = 1010, .idle = 10},
    {"the gap between submits is idle", "s|s",
     {CLOCK, AT(0, 2000), AT(0, 100), AT(0, 90), AT(700, 900), AT(700, 890)},
     {100, 200}, .span = 900, .idle = 600},
    {"submits that overlap are charged once", "s|s",
     {CLOCK, AT(0, 2000), AT(0, 500), AT(0, 490), AT(400, 900), AT(400, 890)},
     {500, 400}, .span = 900},
    {"steps that overlap share by their own stamps", "sos",
     {CLOCK, AT(0, 2000), AT(0, 500), AT(20, 320), AT(0, 100), AT(400, 480)},
     {300, 100, 100}, {SHARED, SHARED}, .span = 500},
    {"a missing stamp is unknown, and its neighbour falls back on its end", "sss",
     {CLOCK, AT(0, 2000), AT(0, 600), AT(0, 90), AT(NONE, NONE), AT(500, 590)},
     {90, NONE, 100}, {MARK_APPROXIMATE}, .span = 600, .unattributed = 410},
    {"stamps out of order or out of the submit make nothing negative", "sss",
     {CLOCK, AT(0, 2000), AT(0, 600), AT(300, 310), AT(200, 210), AT(900, 910)},
     {0, 300, 0}, .span = 600, .idle = 300},
    {"a query bills the heavy step, and not its successor", "ss",
     {QUERY, AT(0, 2000), AT(0, 1020), AT(NONE, 1000), AT(NONE, 1005)},
     {1000, 5}, .span = 1020, .idle = 15},
    {"queries share a group by its steps' work", "so",
     {QUERY, AT(0, 2000), AT(0, 900), AT(NONE, 899), AT(NONE, 900)},
     {300, 600}, {SHARED, SHARED}, .span = 900},
    {"a missing query leaves two steps unknown", "sss",
     {QUERY, AT(0, 2000), AT(0, 600), AT(NONE, 100), AT(NONE, NONE), AT(NONE, 600)},
     {100, NONE, NONE}, .span = 600, .unattributed = 500},
    {"a run outside the sample has its span", "ss",
     {CLOCK_KIND_QUERY, AT(0, 2000), AT(0, 600)},
     {NONE, NONE}, .span = 600, .unattributed = 600},
    {"a split run spans the host's time", "s/s",
     {CLOCK, AT(0, 400), AT(0, 100), AT(0, 95), HOST, AT(450, 1000), AT(0, 540), AT(0, 540)},
     {100, 540}, .span = 1000, .idle = 360},
    {"a span longer than the wait is reported", "s",
     {CLOCK, AT(0, 400), AT(0, 1000), AT(0, 990)},
     {1000}, .span = 1000, .overrun = 600},
    {"with no clock nothing is known", "sv",
     {CLOCK_KIND_NONE, AT(0, 400)},
     {NONE, NONE}, .span = NONE, .idle = NONE, .unattributed = NONE},
};
/* clang-format on */

static const struct run_figures *read_words(struct attribution *attribution, const uint64_t *words, uint32_t count,
                                            uint8_t shift)
{
    return attribution_read(attribution, &(struct run_timings_event){
                                             .run.phase = "decode", .shift = shift, .chunk = {count, 0, count, words}});
}

static void expect(const struct example *example, const char *figure, uint64_t got, uint64_t wanted)
{
    ck_assert_msg(got == wanted, "%s: %s is %lld, not %lld", example->what, figure, (long long)got, (long long)wanted);
}

START_TEST(time_goes_where_the_rules_say)
{
    const struct example *example = &examples[_i];
    struct plan_desc desc;
    sketch_plan(example->layout, &desc);
    struct attribution *attribution = attribution_create(&desc);
    const struct run_figures *run = read_words(attribution, example->words, MAX_WORDS, 0);
    ck_assert(run);
    for (size_t i = 0; i < desc.steps.count; i++) {
        expect(example, "a step's time", run->steps[i].ns, example->ns[i]);
        expect(example, "a step's marks", run->steps[i].marks, example->marks[i]);
    }
    expect(example, "the span", run->span_ns, example->span);
    expect(example, "idle time", run->idle_ns, example->idle);
    expect(example, "unattributed time", run->unattributed_ns, example->unattributed);
    expect(example, "the overrun", run->overrun_ns, example->overrun);
    attribution_free(attribution);
    desc_clear(&desc);
}
END_TEST

START_TEST(an_unsampled_run_is_shared_like_the_latest_sample)
{
    struct plan_desc desc;
    sketch_plan("ss", &desc);
    struct attribution *attribution = attribution_create(&desc);
    read_words(attribution, (uint64_t[]){QUERY, AT(0, 9000), AT(0, 8000), AT(NONE, 7999), AT(NONE, 8000)}, 5, 0);
    read_words(attribution, (uint64_t[]){QUERY, AT(0, 900), AT(0, 400), AT(NONE, 100), AT(NONE, 400)}, 5, 0);
    const struct run_figures *run =
        read_words(attribution, (uint64_t[]){CLOCK_KIND_QUERY, AT(0, 900), AT(0, 201)}, 3, 0);
    ck_assert_uint_eq(run->steps[0].ns, 50);
    ck_assert_uint_eq(run->steps[1].ns, 151);
    ck_assert_uint_eq(run->steps[1].marks, MARK_ESTIMATED);
    ck_assert_uint_eq(run->unattributed_ns, 0);
    ck_assert(!run->stepwise);
    attribution_free(attribution);
    desc_clear(&desc);
}
END_TEST

START_TEST(a_run_of_minutes_keeps_its_times)
{
    const uint64_t minutes = UINT64_C(600) * 1000 * 1000 * 1000;
    ck_assert_uint_eq(stamps_shift(UINT64_C(2000) * 1000 * 1000), 0);
    uint8_t shift = stamps_shift(minutes);
    struct plan_desc desc;
    sketch_plan("s", &desc);
    struct attribution *attribution = attribution_create(&desc);
    uint64_t whole = stamps_pack(0, minutes, shift);
    const struct run_figures *run = read_words(attribution, (uint64_t[]){HOST, whole, whole, whole}, 4, shift);
    ck_assert_uint_lt(minutes - run->steps[0].ns, 1000);
    attribution_free(attribution);
    desc_clear(&desc);
}
END_TEST

START_TEST(words_that_do_not_fit_are_refused)
{
    struct plan_desc desc;
    sketch_plan("ss", &desc);
    struct attribution *attribution = attribution_create(&desc);
    uint64_t words[] = {CLOCK, AT(0, 900), AT(0, 400), AT(0, 100), AT(100, 400)};
    for (uint32_t count = 0; count < LENGTH_OF(words); count++)
        ck_assert(!read_words(attribution, words, count, 0));
    ck_assert(read_words(attribution, words, LENGTH_OF(words), 0));
    ck_assert(!read_words(attribution, words, LENGTH_OF(words), 60));
    words[0] = CLOCK_KINDS;
    ck_assert(!read_words(attribution, words, LENGTH_OF(words), 0));
    attribution_free(attribution);
    desc_clear(&desc);
}
END_TEST

START_TEST(percentiles_are_within_one_percent_and_merge)
{
    struct histogram halves[2] = {{0}};
    ck_assert_uint_eq(histogram_percentile(&halves[0], 50), FIGURE_UNKNOWN);
    for (uint64_t i = 1000; i >= 1; i--)
        ck_assert(histogram_add(&halves[i > 300], i * i * 7));
    ck_assert(histogram_merge(&halves[1], &halves[0]));
    for (unsigned percent = 1; percent <= 100; percent++) {
        double exact = 700.0 * percent * percent;
        ck_assert_double_eq_tol((double)histogram_percentile(&halves[1], percent), exact, exact * 0.008);
    }
    ck_assert_uint_eq(histogram_percentile(&halves[1], 100), 7000000);
    ck_assert(histogram_add(&halves[0], 0) && histogram_add(&halves[0], UINT64_MAX - 1));
    ck_assert_uint_eq(histogram_percentile(&halves[0], 0), 0);
    histogram_clear(&halves[0]);
    histogram_clear(&halves[1]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("attribution");
    TCase *tcase = add_case(suite, "attribution");
    tcase_add_loop_test(tcase, time_goes_where_the_rules_say, 0, LENGTH_OF(examples));
    tcase_add_test(tcase, an_unsampled_run_is_shared_like_the_latest_sample);
    tcase_add_test(tcase, a_run_of_minutes_keeps_its_times);
    tcase_add_test(tcase, words_that_do_not_fit_are_refused);
    tcase_add_test(tcase, percentiles_are_within_one_percent_and_merge);
    return suite;
}
