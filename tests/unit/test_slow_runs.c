/* Which runs are called slow, and why, given times that a real session gives only by chance. */
#include "analyzer/analysis/runs/explain.h"
#include "analyzer/analysis/runs/runs.h"
#include "tests/support/main.h"
#include "tests/support/trace_plans.h"

enum { CONTEXT = 7, STEP_NS = 1000, GAP_NS = 500, WAIT_NS = 100 };
enum { USUAL_NS = 3 * STEP_NS + GAP_NS + WAIT_NS, EXTRA_NS = 50000, EPOCH_NS = 1000000000 };

/* Zeroed, it is an ordinary decode. */
struct sketch {
    const char *phase;
    uint32_t tokens;
    uint32_t kv;
    uint64_t extra[PART_COUNT]; /* that of the steps goes to the second */
    uint64_t stall_context;
    bool new_request;        /* so nobody waited for it */
    uint64_t inner_stall_ns; /* from its first submit */
};

#define WATCH(hook, ...) subscriber.hook(subscriber.user, __VA_ARGS__)

static struct subscriber subscriber;
static struct diagnostics diagnostics;
static struct run_analysis runs;
static struct plan_desc desc;
static struct context_summary context = {.host = "", .epoch_ns = EPOCH_NS};
static uint64_t now;
static uint64_t next_run;

static void set_up(void)
{
    subscriber = run_analysis_start(&runs, (struct run_choice){0});
    sketch_plan("svss", &desc);
    now = next_run = 0;
}

static void tear_down(void)
{
    run_analysis_clear(&runs);
    diagnostics_clear(&diagnostics);
    desc_clear(&desc);
}

static void add_stall(uint64_t owner, uint64_t start, uint64_t duration)
{
    struct stall_event stall = {owner, "pipeline", "matvec", start, duration, 0};
    struct origin origin = {context.host, EPOCH_NS + start + duration, .epoch_ns = EPOCH_NS};
    if (duration)
        ck_assert(WATCH(stall, &origin, &stall));
}

static void play(struct sketch sketch)
{
    const uint64_t *extra = sketch.extra;
    uint64_t gap = GAP_NS + extra[PART_STALLS] + extra[PART_GAP];
    add_stall(sketch.stall_context, now, extra[PART_STALLS]);
    add_stall(sketch.stall_context, now + gap, sketch.inner_stall_ns);
    uint64_t span = UINT64_C(3) * STEP_NS + extra[PART_STEPS] + extra[PART_IDLE];
    const struct step_figures steps[] = {{.ns = STEP_NS}, {0}, {.ns = STEP_NS + extra[PART_STEPS]}, {.ns = STEP_NS}};
    struct run_timings_event event = {
        .run = {CONTEXT, next_run++, desc.id, sketch.phase ? sketch.phase : "decode", sketch.tokens, .kv = sketch.kv},
        .start_ns = now + gap,
        .gap_ns = gap,
    };
    struct run_figures figures = {.desc = &desc,
                                  .span_ns = span,
                                  .idle_ns = extra[PART_IDLE],
                                  .wall_ns = span + WAIT_NS + extra[PART_WAIT],
                                  .wait_ns = sketch.new_request ? 0 : gap,
                                  .stepwise = true,
                                  .steps = steps};
    if (!WATCH(run, &(struct joined_run){&context, &figures, .event = &event}))
        ck_abort();
    now += gap + figures.wall_ns;
}

static void repeat(int count, struct sketch sketch)
{
    while (count--)
        play(sketch);
}

static const struct slowest_runs *finish(void)
{
    run_analysis_finish(&runs, &(struct summary){0}, &(struct selection){0}, &diagnostics);
    return &runs.slowest;
}

START_TEST(each_cause_is_named)
{
    static const char *const words[PART_COUNT] = {"traced stalls +50.0 us (pipeline matvec)", "host gap +50.0 us",
                                                  "steps +50.0 us (SCALE", "idle between steps +50.0 us",
                                                  "submit and wait +50.0 us"};
    struct sketch slow = {.stall_context = CONTEXT};
    slow.extra[_i] = EXTRA_NS;
    repeat(100, (struct sketch){0});
    play(slow);
    repeat(100, (struct sketch){0});
    const struct explained_run *found = &finish()->runs[0];
    ck_assert_uint_eq(runs.slowest.slow, 1);
    ck_assert_uint_eq(runs.slowest.compared, 201);
    ck_assert_uint_eq(found->run.number, 100);
    ck_assert_uint_eq(found->run.time_ns, USUAL_NS + EXTRA_NS);
    ck_assert_double_eq_tol((double)found->median_ns, USUAL_NS, USUAL_NS * 0.008);
    ck_assert_uint_eq(found->cause_count, 1);
    ck_assert_int_eq(found->parts[_i].cause_ns, EXTRA_NS);
    ck_assert_uint_eq(found->worst_count, _i == PART_STEPS);
    if (_i == PART_STEPS)
        ck_assert_uint_eq(found->names->steps[found->worst[0].place].step, 2);
    const char *text = found->why;
    ck_assert_msg(strstr(text, words[_i]) == text, "it says: %s", text);
}
END_TEST

START_TEST(only_like_runs_are_compared)
{
    static const struct sketch longer[] = {
        {.tokens = 64, .extra[PART_STEPS] = EXTRA_NS},
        {.kv = 2000, .extra[PART_STEPS] = EXTRA_NS},
        {.phase = "mixed", .extra[PART_STEPS] = EXTRA_NS},
    };
    repeat(20, (struct sketch){0});
    repeat(4, longer[_i]);
    ck_assert_uint_eq(finish()->slow, 0);
    for (size_t i = 0; i < runs.slowest.count; i++)
        ck_assert_int_eq(runs.slowest.runs[i].excess_ns, 0);
    ck_assert_uint_eq(runs.slowest.compared, 24);
}
END_TEST

START_TEST(waiting_for_a_prompt_is_not_slowness_but_its_own_stall_is)
{
    repeat(5, (struct sketch){.phase = "prefill", .new_request = true});
    play((struct sketch){.phase = "prefill", .new_request = true, .extra[PART_GAP] = EXTRA_NS});
    play((struct sketch){
        .phase = "prefill", .new_request = true, .extra[PART_STALLS] = EXTRA_NS, .stall_context = CONTEXT + 1});
    play((struct sketch){.phase = "prefill", .new_request = true, .extra[PART_STALLS] = EXTRA_NS, .stall_context = 0});
    play((struct sketch){
        .phase = "warmup", .new_request = true, .extra = {EXTRA_NS, EXTRA_NS}, .stall_context = CONTEXT});
    ck_assert_uint_eq(finish()->count, 1);
    ck_assert_uint_eq(runs.slowest.runs[0].run.number, 8);
    ck_assert_uint_eq(runs.slowest.runs[0].median_ns, FIGURE_UNKNOWN);
    ck_assert_int_eq(runs.slowest.runs[0].excess_ns, EXTRA_NS);
}
END_TEST

START_TEST(only_a_gap_that_somebody_waited_for_is_slow)
{
    const char *phase = _i ? "prefill" : "decode";
    repeat(9, (struct sketch){phase, .tokens = 1});
    play((struct sketch){phase, .extra[PART_GAP] = UINT64_C(100) * EXTRA_NS, .tokens = 1, .new_request = true});
    play((struct sketch){phase, .extra[PART_GAP] = EXTRA_NS, .tokens = 1});
    ck_assert_uint_eq(finish()->count, 1);
    ck_assert_uint_eq(runs.slowest.runs[0].run.number, 10);
}
END_TEST

static const struct {
    int small_prompts;
    int huge_prompts;
    const char *phase;
    size_t listed;
} huge[] = {{9, 1, "prefill", 1}, {9, 2, "prefill", 2}, {9, 4, "prefill", 1},
            {0, 1, "prefill", 1}, {9, 1, "mixed", 1},   {9, 1, "warmup", 0}};

START_TEST(a_huge_prompt_is_listed_beside_the_hiccups)
{
    repeat(huge[_i].small_prompts, (struct sketch){"prefill", .tokens = 16});
    repeat(huge[_i].huge_prompts, (struct sketch){huge[_i].phase, 4000, .extra[PART_STEPS] = UINT64_C(10) * EXTRA_NS});
    repeat(20, (struct sketch){0});
    repeat(6, (struct sketch){.extra[PART_STEPS] = EXTRA_NS});
    ck_assert_uint_eq(finish()->count, SLOWEST_RUNS);
    size_t listed = 0;
    for (const struct explained_run *run = runs.slowest.runs; run < runs.slowest.runs + SLOWEST_RUNS; run++)
        listed += run->run.tokens == 4000 && strstr(run->why, "run, of 4000 tokens");
    ck_assert_uint_eq(listed, huge[_i].listed);
}
END_TEST

START_TEST(a_stall_inside_a_run_explains_only_its_idle_time)
{
    repeat(5, (struct sketch){0});
    play((struct sketch){.extra = {[PART_STEPS] = EXTRA_NS, [PART_IDLE] = EXTRA_NS},
                         .stall_context = CONTEXT,
                         .inner_stall_ns = UINT64_C(2) * EXTRA_NS});
    const struct run *run = &finish()->runs[0].run;
    ck_assert_uint_eq(run->time_ns, USUAL_NS + 2 * EXTRA_NS);
    ck_assert_uint_eq(run->parts[PART_STALLS], EXTRA_NS + WAIT_NS);
    ck_assert_uint_eq(run->parts[PART_STEPS], 3 * STEP_NS + EXTRA_NS);
    ck_assert_uint_eq(run->parts[PART_IDLE], 0);
}
END_TEST

START_TEST(the_slowest_are_in_order_across_groups)
{
    for (uint32_t i = 0; i < 20; i++) {
        repeat(3, (struct sketch){.tokens = i % 2});
        play((struct sketch){.tokens = i % 2, .extra[PART_STEPS] = (uint64_t)(i * 7 % 20) * STEP_NS});
    }
    ck_assert_uint_eq(finish()->count, SLOWEST_RUNS);
    for (uint64_t i = 0; i < SLOWEST_RUNS; i++)
        ck_assert_uint_eq(runs.slowest.runs[i].run.time_ns, USUAL_NS + (19 - i) * STEP_NS);
}
END_TEST

START_TEST(memory_follows_the_kinds_of_run_and_has_a_limit)
{
    repeat(100, (struct sketch){0});
    size_t bytes = runs.groups.bytes;
    repeat(10000, (struct sketch){0});
    ck_assert_uint_eq(runs.groups.bytes, bytes);
    runs.groups.bytes = PEERS_MAX_BYTES + 1;
    repeat(4, (struct sketch){.tokens = 9});
    play((struct sketch){.extra[PART_GAP] = EXTRA_NS});
    ck_assert_uint_eq(finish()->slow, 1);
    ck_assert_uint_eq(runs.groups.all->len, 1);
    ck_assert_ptr_nonnull(strstr(diagnostics.warnings.items[0], "4 runs could not be compared"));
}
END_TEST

START_TEST(a_lost_device_names_its_run)
{
    ck_assert(WATCH(begin, &(struct run_event){CONTEXT, 41, desc.id, "prefill", .tokens = 512, .kv = 900}, EPOCH_NS));
    struct origin origin = {context.host, EPOCH_NS, .epoch_ns = EPOCH_NS};
    ck_assert(WATCH(error, &origin, &(struct error_event){CONTEXT, 41, "device_lost", "gone"}));
    ck_assert(WATCH(error, &origin, &(struct error_event){CONTEXT, FIGURE_UNKNOWN, "device_lost", "still"}));
    finish();
    ck_assert_uint_eq(runs.unfinished.count, 1);
    const struct run *run = &runs.unfinished.items->run;
    ck_assert(run->number == 41 && run->tokens == 512 && run->kv == 900 && run->phase == PHASE_PREFILL);
    ck_assert_str_eq(runs.unfinished.items->message, "gone");
    struct short_text started = clock_text(run->started_ns);
    ck_assert_str_eq(started.text, "1970-01-01 00:00:01.000");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("slow runs");
    TCase *tcase = add_case(suite, "slow runs");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_loop_test(tcase, each_cause_is_named, 0, PART_COUNT);
    tcase_add_loop_test(tcase, only_like_runs_are_compared, 0, 3);
    tcase_add_test(tcase, waiting_for_a_prompt_is_not_slowness_but_its_own_stall_is);
    tcase_add_loop_test(tcase, only_a_gap_that_somebody_waited_for_is_slow, 0, 2);
    tcase_add_loop_test(tcase, a_huge_prompt_is_listed_beside_the_hiccups, 0, LENGTH_OF(huge));
    tcase_add_test(tcase, a_stall_inside_a_run_explains_only_its_idle_time);
    tcase_add_test(tcase, the_slowest_are_in_order_across_groups);
    tcase_add_test(tcase, memory_follows_the_kinds_of_run_and_has_a_limit);
    tcase_add_test(tcase, a_lost_device_names_its_run);
    return suite;
}
