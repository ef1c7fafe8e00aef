/* The verdicts of a diff, for seeded pairs of workloads whose true change in wall time per token is known. */
#include "analyzer/analysis/diff/internal.h"
#include "analyzer/join/join.h"
#include "tests/support/main.h"
#include "tests/support/script.h"

static struct sink sink;

static void send(enum event_type type, union event event)
{
    if (!sink.event(sink.user, type, &event, &(struct origin){.host = ""}))
        ck_abort_msg("the join refused an event");
}

static void send_context(const struct context_event *event)
{
    send(EVENT_CONTEXT, (union event){.context = *event});
}

static void send_plan(const struct plan_event *event)
{
    send(EVENT_PLAN, (union event){.plan = *event});
}

static void send_run(const struct run_timings_event *event)
{
    send(EVENT_RUN_TIMINGS, (union event){.run_timings = *event});
}

static void send_end(const struct context_end_event *event)
{
    send(EVENT_CONTEXT_END, (union event){.context_end = *event});
}

/* Returns the true wall time per token. */
static double record(struct diff_input *input, const char *settings)
{
    struct selection selection = {.phases = ALL_PHASES};
    struct join *join = join_create(&selection, &input->diagnostics);
    join_subscribe(join, summary_start(&input->summary, 0));
    join_subscribe(join, samples_start(input, "script", BY_SHAPE));
    sink = join_sink(join);
    double truth = script_play(settings, &(struct script_writer){send_context, send_plan, send_run, send_end});
    ck_assert(join_finish(join) && truth > 0);
    join_free(join);
    return truth;
}

enum change { NONE, DEVICE_TIME, HOST_TIME, BATCH_SPLIT, PLACEMENT, DEVICE_AGAINST_HOST, LATE_SLEEP, CHANGES };

static double log_uniform(GRand *random, double least, double most)
{
    return exp(g_rand_double_range(random, log(least), log(most)));
}

/* Writes the settings of two recordings, which differ in that way, and in length, noise and clock as any two do. */
static void make_pair(GRand *random, enum change change, GString **pair)
{
    bool prefill = change == BATCH_SPLIT || (change != LATE_SLEEP && g_rand_int_range(random, 0, 3) == 0);
    int prompt = g_rand_int_range(random, 24, 200);
    int batch = g_rand_int_range(random, prompt / 5, prompt + 1);
    double host = log_uniform(random, 2e3, 1e6);
    double noise = log_uniform(random, 0.003, 0.08);
    double launch = log_uniform(random, 1e3, 1e6);
    bool layer = change == PLACEMENT || g_rand_boolean(random);
    for (enum side side = 0; side < SIDES; side++) {
        int tokens = change == BATCH_SPLIT ? g_rand_int_range(random, prompt / 12, prompt + 1) : batch;
        int runs = prefill ? g_rand_int_range(random, 8, 20) * ((prompt + tokens - 1) / tokens)
                           : g_rand_int_range(random, 30, 200);
        double clock = g_rand_double_range(random, 0.99, 1.01);
        double busy = host * g_rand_double_range(random, 0.96, 1.04);
        g_string_printf(pair[side], "seed=%u runs=%d noise=%g layer=%d host=%g all=%g", g_rand_int(random), runs, noise,
                        layer, busy, clock);
        if (prefill)
            g_string_append_printf(pair[side], " prompt=%d tokens=%d launch=%g", prompt, tokens, launch);
    }
    /* A later setting replaces an earlier one. Either side may be the changed one. */
    GString *changed = pair[g_rand_boolean(random)];
    if (change == DEVICE_TIME)
        g_string_append_printf(changed, g_rand_boolean(random) ? " all=%g" : " up=%g", log_uniform(random, 0.3, 5));
    if (change == HOST_TIME || change == DEVICE_AGAINST_HOST)
        g_string_append_printf(changed, " host=%g naps=%d", host + log_uniform(random, 3e4, 3e7),
                               g_rand_int_range(random, 1, prefill ? 2 : 4));
    if (change == DEVICE_AGAINST_HOST)
        g_string_append_printf(changed, " all=%g", g_rand_double_range(random, 0.3, 0.9));
    if (change == LATE_SLEEP)
        g_string_append_printf(changed, " host=%g late=%d", log_uniform(random, 1e6, 3e7),
                               g_rand_int_range(random, 5, 24));
    if (change == PLACEMENT)
        g_string_append_printf(changed, " moved=%d slow=%g", g_rand_int_range(random, 1, SCRIPT_LAYERS),
                               log_uniform(random, 0.3, 20));
}

struct tally {
    int pairs;
    int changed;
    int large; /* the truth is over a factor of 1.5 */
    int found; /* of those */
};

/* The gap before a prompt is a pause between requests, and no user waits for it. */
static double without_pauses(double truth, const struct samples *samples, const char *settings)
{
    return strstr(settings, "moved=") ? truth : truth - samples->pause_ns / samples->tokens;
}

static void check_pair(GString **pair, struct tally *tally)
{
    g_autofree struct diff *diff = g_new0(struct diff, 1);
    double truths[SIDES] = {record(&diff->inputs[BEFORE], pair[BEFORE]->str),
                            record(&diff->inputs[AFTER], pair[AFTER]->str)};
    diff_compare(diff, ALL_PHASES, &(struct row_choice){0});
    const struct phase_diff *phase = diff->phases;
    ck_assert_uint_eq(diff->phase_count, 1);
    double truth = without_pauses(truths[AFTER], phase->sides[AFTER].samples, pair[AFTER]->str) /
                   without_pauses(truths[BEFORE], phase->sides[BEFORE].samples, pair[BEFORE]->str);
    bool changed = verdict_is_change(phase->verdict);
    bool large = differ_by(truth, 1, 1.5);
    ck_assert_msg(changed ? (phase->verdict == VERDICT_SLOWER) == (truth > 1) : !large || phase->not_judged,
                  "'%s' -> '%s' takes %g times as long, and is called %s", pair[BEFORE]->str, pair[AFTER]->str, truth,
                  verdict_names[phase->verdict]);
    ck_assert(!changed || fabs(phase->significant_share) > phase->margin_share);
    *tally = (struct tally){tally->pairs + 1, tally->changed + changed, tally->large + large,
                            tally->found + (large && changed)};
    diff_clear(diff);
}

START_TEST(never_has_the_wrong_sign_and_rarely_cries_wolf)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    g_autoptr(GString) before = g_string_new("");
    g_autoptr(GString) after = g_string_new("");
    struct tally tally = {0};
    for (int i = 0; i < (_i == NONE ? 300 : 120); i++) {
        make_pair(random, (enum change)_i, (GString *[]){before, after});
        check_pair((GString *[]){before, after}, &tally);
    }
    printf("change %d: %d of %d pairs called changed, and %d of the %d large changes\n", _i, tally.changed, tally.pairs,
           tally.found, tally.large);
    fflush(stdout);
    if (_i == NONE)
        ck_assert_int_le(tally.changed, tally.pairs / 20);
    else /* no verdict is never wrong, so it must not be the usual answer; only a prompt can hide moved work */
        ck_assert(tally.large >= 10 && tally.found >= tally.large * (_i == PLACEMENT ? 0.6 : 0.95));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("diff verdicts");
    tcase_add_loop_test(add_case(suite, "property"), never_has_the_wrong_sign_and_rarely_cries_wolf, 0, CHANGES);
    return suite;
}
