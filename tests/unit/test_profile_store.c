/* A profile that is merged, or saved and loaded, is the one that the same runs would have made directly. */
#include "tests/support/main.h"
#include "tests/support/trace_plans.h"
#include "tracepoints/profile/choice.h"

#include <glib.h>

enum { ALL_GROUPINGS = (1 << GROUPING_COUNT) - 1, SEEDS = 40, MOST_STEPS = 16 };

static const char *const layouts[] = {"svss", "sos|sv/ss/s", "v"};
static struct plan_desc plans[LENGTH_OF(layouts)];

static void set_up(void)
{
    for (size_t i = 0; i < LENGTH_OF(layouts); i++) {
        sketch_plan(layouts[i], &plans[i]);
        plans[i].id = i;
    }
}

static void tear_down(void)
{
    for (size_t i = 0; i < LENGTH_OF(layouts); i++)
        desc_clear(&plans[i]);
}

#define BELOW(limit) ((uint32_t)g_rand_int_range(random, 0, (int)(limit)))
#define ONE_OF(array) ((array)[BELOW(LENGTH_OF(array))])

static uint64_t some_figure(GRand *random)
{
    uint64_t figure = g_rand_int(random);
    return figure >> BELOW(32);
}

static uint64_t maybe_unknown(GRand *random, uint32_t one_in)
{
    return BELOW(one_in) ? some_figure(random) : FIGURE_UNKNOWN;
}

static struct step_figures some_step(GRand *random)
{
    struct step_figures step = {.ns = maybe_unknown(random, 5)};
    step.flops = maybe_unknown(random, 200);
    step.bytes = some_figure(random);
    step.query_ns = (uint16_t)BELOW(2000);
    step.marks = BELOW(4) ? 0 : (uint8_t)(1 << BELOW(5));
    return step;
}

/* Adds a run of a plan, of detail events or of a log. The seed decides all of it. */
static bool add_some_run(struct profile *profile, uint32_t seed)
{
    static const char *const texts[] = {"", "vulkan", "cpu", "MUL+ADD", "\xe6\xa8\xa1 \"x\""};
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct step_figures steps[MOST_STEPS];
    for (size_t i = 0; i < MOST_STEPS; i++)
        steps[i] = some_step(random);
    struct run_figures run = {.phase = ONE_OF(phase_names), .steps = steps};
    uint64_t *const figures[] = {&run.idle_ns, &run.unattributed_ns, &run.wait_ns, &run.overrun_ns};
    for (size_t i = 0; i < LENGTH_OF(figures); i++)
        *figures[i] = some_figure(random);
    run.lengths.of[AXIS_TOKENS] = BELOW(6);
    run.span_ns = run.idle_ns + run.unattributed_ns + some_figure(random);
    run.wall_ns = maybe_unknown(random, 9);
    run.gap_ns = maybe_unknown(random, 3);
    run.stepwise = BELOW(2);
    struct step_label label = {.layer = (int32_t)BELOW(3) - 1};
    label.node = BELOW(3);
    for (size_t i = 0; i < LABEL_TEXTS; i++)
        *label_text(&label, i) = texts[BELOW(i < 2 ? 5 : 2)];
    enum phase phase = phase_named(run.phase);
    bool ok = label_keep(&profile->strings, &label);
    if (!BELOW(8))
        return ok && profile_add_sum(profile, phase, &label, 1 + BELOW(9), steps) &&
               profile_count_logged(profile, &run, 1 + seed % 3, seed % 2);
    if (!BELOW(3))
        return ok && profile_add_step(profile, phase, &label, BELOW(3), steps) && profile_count_run(profile, &run);
    run.desc = &ONE_OF(plans);
    return ok && profile_add_run(profile, &run) && profile_add_labelled(profile, ONE_OF(texts), &run);
}

static struct profile *profile_of(uint32_t first_seed, uint32_t end_seed)
{
    struct profile *profile = profile_create(ALL_GROUPINGS);
    for (uint32_t seed = first_seed; seed < end_seed; seed++)
        if (!add_some_run(profile, seed))
            ck_abort();
    return profile;
}

static GBytes *saved(const struct profile *profile)
{
    char *bytes;
    size_t size;
    FILE *out = open_memstream(&bytes, &size);
    ck_assert(profile_save(profile, out) && fclose(out) == 0);
    return g_bytes_new_take(bytes, size);
}

static struct profile *loaded(GBytes *bytes, const char **why)
{
    return profile_load(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), why);
}

static bool same_histograms(const struct histogram *a, const struct histogram *b)
{
    bool same = a->count == b->count && a->min == b->min && a->max == b->max &&
                histogram_sum_above(a, 0) == histogram_sum_above(b, 0);
    for (unsigned percent = 0; percent <= 100; percent += 5)
        same &= histogram_percentile(a, percent) == histogram_percentile(b, percent);
    return same;
}

/* Whole structs are compared, and not a list of members, so that a sum which store.c does not know fails the test. */
static bool same_rows(struct row a, struct row b)
{
    bool same = same_histograms(&a.measured, &b.measured);
    for (size_t i = 0; i < LABEL_TEXTS; i++) {
        same &= strcmp(*label_text(&a.label, i), *label_text(&b.label, i)) == 0;
        *label_text(&a.label, i) = *label_text(&b.label, i);
    }
    a.measured = b.measured;
    return same && memcmp(&a, &b, offsetof(struct row, key)) == 0;
}

static void assert_same(struct profile *a, struct profile *b)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        struct phase_profile left = a->phases[phase];
        const struct phase_profile *right = &b->phases[phase];
        ck_assert(same_histograms(&left.spans, &right->spans) && same_histograms(&left.gaps, &right->gaps));
        left.spans = right->spans;
        left.gaps = right->gaps;
        ck_assert_mem_eq(&left, right, offsetof(struct phase_profile, rows));
        ck_assert(left.has_vulkan_steps == right->has_vulkan_steps);
        for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
            size_t count = profile_sort(a, phase, by);
            ck_assert_uint_eq(profile_sort(b, phase, by), count);
            for (size_t i = 0; i < count; i++)
                if (!same_rows(*left.rows[by].items[i], *right->rows[by].items[i]))
                    ck_abort_msg("row %zu by %s differs in %s", i, grouping_names[by], phase_names[phase]);
        }
    }
    ck_assert_uint_eq(a->fusions.count, b->fusions.count);
    for (size_t i = 0; i < a->fusions.count; i++) {
        const struct fusion_count *left = &a->fusions.items[i];
        const struct fusion_count *right = &b->fusions.items[i];
        ck_assert(left->count == right->count && !strcmp(left->pattern, right->pattern) &&
                  !strcmp(left->reason, right->reason) && !strcmp(left->example, right->example));
    }
}

START_TEST(parts_that_are_saved_loaded_and_merged_make_the_whole)
{
    uint32_t first = 1000 * (uint32_t)_i;
    uint32_t end = first + 5 * (uint32_t)_i;
    struct profile *whole = profile_of(first, end);
    struct profile *merged = profile_create(ALL_GROUPINGS);
    for (uint32_t size = 1; first < end; first += size, size *= 3) {
        struct profile *part = profile_of(first, MIN(first + size, end));
        profile_sort(part, PHASE_DECODE, BY_SHAPE); /* as a report would */
        g_autoptr(GBytes) bytes = saved(part);
        const char *why;
        struct profile *copy = loaded(bytes, &why);
        ck_assert_msg(copy, "%s", why);
        assert_same(part, copy);
        ck_assert(profile_merge(merged, copy));
        profile_free(part);
        profile_free(copy);
    }
    assert_same(whole, merged);
    g_autoptr(GBytes) direct = saved(whole);
    g_autoptr(GBytes) indirect = saved(merged);
    ck_assert(g_bytes_equal(direct, indirect));
    profile_free(whole);
    profile_free(merged);
}
END_TEST

/* These bytes are version 1. They must load in every later release, and on every host. */
START_TEST(the_encoding_is_fixed)
{
#define NO_PHASE "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
    static const char bytes[] = "\15infer profile\1\0" NO_PHASE NO_PHASE
                                "\1\7\0\xac\2\0\0\1\xac\2\xac\2\1\0\0\0\0\0\0\0\0\0\0\0\0" NO_PHASE NO_PHASE "\0";
    const char *why;
    struct profile *profile = profile_load(bytes, sizeof bytes - 1, &why);
    ck_assert_msg(profile, "%s", why);
    const struct phase_profile *decode = &profile->phases[PHASE_DECODE];
    ck_assert(decode->runs == 1 && decode->tokens == 7 && decode->span_ns == 300);
    ck_assert_uint_eq(histogram_count_up_to(&decode->spans, 303) - histogram_count_up_to(&decode->spans, 299), 1);
    profile_free(profile);
    ck_assert(!profile_load("\15infer profile\2", 15, &why) && strstr(why, "later release"));
    ck_assert(!profile_load("GGUF", 4, &why) && strstr(why, "not a profile"));
}
END_TEST

START_TEST(damaged_bytes_are_refused_or_harmless)
{
    struct profile *profile = profile_of(0, 3);
    g_autoptr(GBytes) whole = saved(profile);
    size_t size = g_bytes_get_size(whole);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 500; round++) {
        const char *why = NULL;
        g_autoptr(GBytes) cut = g_bytes_new(g_bytes_get_data(whole, NULL), BELOW(size));
        if (loaded(cut, &why) || !why)
            ck_abort_msg("%zu of %zu bytes were taken for a profile", g_bytes_get_size(cut), size);
        g_autofree uint8_t *bytes = g_memdup2(g_bytes_get_data(whole, NULL), size);
        size_t place = BELOW(size);
        bytes[place] = (uint8_t)BELOW(256);
        struct profile *odd = profile_load(bytes, size, &why);
        for (enum phase phase = 0; odd && phase < PHASE_COUNT; phase++)
            free(profile_table(odd, phase, BY_SHAPE, &(struct row_choice){0}).rows);
        profile_free(odd);
    }
    profile_free(profile);
}
END_TEST

START_TEST(labels_past_the_limit_share_a_row)
{
    struct profile *profile = profile_create(1U << BY_LABEL);
    const struct step_figures steps[MOST_STEPS] = {{.ns = 5}};
    for (unsigned i = 0; i < PROFILE_LABELS_MAX + 500; i++) {
        g_autofree char *label = g_strdup_printf("request %u", i % (PROFILE_LABELS_MAX + 300));
        if (!profile_add_labelled(profile, label, &(struct run_figures){plans, "decode", .steps = steps}))
            ck_abort();
    }
    ck_assert_uint_eq(profile_sort(profile, PHASE_DECODE, BY_LABEL), PROFILE_LABELS_MAX + 1);
    const struct row *largest = profile->phases[PHASE_DECODE].rows[BY_LABEL].items[0];
    ck_assert_str_eq(largest->label.name, OTHER_LABELS);
    ck_assert_uint_eq(largest->runs, 300);
    ck_assert_uint_lt(profile->strings.count, PROFILE_LABELS_MAX + 10);
    profile_free(profile);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("profile store");
    TCase *tcase = add_case(suite, "profile store");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_loop_test(tcase, parts_that_are_saved_loaded_and_merged_make_the_whole, 0, SEEDS);
    tcase_add_test(tcase, the_encoding_is_fixed);
    tcase_add_test(tcase, damaged_bytes_are_refused_or_harmless);
    tcase_add_test(tcase, labels_past_the_limit_share_a_row);
    return suite;
}
