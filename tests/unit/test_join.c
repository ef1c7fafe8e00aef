/* The analyzer's joins, given events in orders and with holes that a real session gives only by chance. */
#include "analyzer/analysis/summary.h"
#include "analyzer/join/state.h"
#include "tests/support/main.h"
#include "tests/support/trace_plans.h"
#include "tracepoints/schema/codec.h"

#include <stdlib.h>

enum { CONTEXT = 7 };

static struct summary summary;
static struct selection selection;
static struct diagnostics diagnostics;
static struct join *join;
static struct plan_desc desc;
static uint64_t *definition;
static uint32_t definition_words;

static void set_up(void)
{
    join = join_create(&selection, &diagnostics);
    join_subscribe(join, summary_start(&summary, 1U << BY_OP));
    sketch_plan("ss", &desc);
    definition = desc_encode(&desc, &definition_words);
}

static void tear_down(void)
{
    join_free(join);
    summary_clear(&summary);
    diagnostics_clear(&diagnostics);
    desc_clear(&desc);
    free(definition);
}

static struct chunk half_of(const uint64_t *words, uint32_t total, bool second)
{
    uint32_t offset = second ? total / 2 : 0;
    return (struct chunk){total, offset, second ? total - offset : total / 2, words + offset};
}

static void send_timings(uint64_t run, bool stepwise, bool second)
{
    const uint64_t words[] = {CLOCK_KIND_QUERY | (stepwise ? HEADER_STEPWISE : 0), stamps_pack(0, 200, 0),
                              stamps_pack(0, 100, 0), stamps_pack(0, 30, 0), stamps_pack(0, 100, 0)};
    ck_assert(join_run_timings(
        join, &(union event){.run_timings = {.run = {CONTEXT, run, desc.id, "decode", .tokens = 1, .label = ""},
                                             .chunk = half_of(words, stepwise ? 5 : 3, second)}}));
}

/* A word of the script is a letter and a number:
 *   p  half 0 or 1 of the plan     t  a timed run     u  a run outside the sample     h  half of a run
 *   b  a run's beginning           f  its failure     e  the context's end, after so many runs */
static void send(char letter, uint64_t number)
{
    if (letter == 'p')
        ck_assert(
            join_plan(join, &(union event){.plan = {CONTEXT, desc.id, half_of(definition, definition_words, number)}}));
    if (strchr("tuh", letter))
        send_timings(number, letter != 'u', true);
    if (strchr("tu", letter))
        send_timings(number, letter != 'u', false);
    if (letter == 'b')
        ck_assert(join_run_begin(join, &(union event){.run_begin = {CONTEXT, .run = number, .label = ""}}));
    if (letter == 'f')
        ck_assert(join_error(join, &(union event){.error = {CONTEXT, number, "device", "lost"}}));
    if (letter == 'e')
        ck_assert(join_context_end(join, &(union event){.context_end = {CONTEXT, number}}));
}

static void play(const char *script)
{
    for (char *at = (char *)script; *at; at += *at == ' ') {
        char letter = *at;
        send(letter, strtoull(at + 1, &at, 10));
    }
    ck_assert(join_finish(join));
}

static const struct {
    const char *script;
    uint64_t runs, lost, undefined;
    bool in_flight;
} examples[] = {
    {"p0 p1 t0 t1 e2", .runs = 2},
    {"t9 t8 p1 t7 p0", .runs = 3},
    {"p0 p1 t0 t0 t1 p0 p1 t0 t1", .runs = 2},
    {"p0 t0 p0 t1 p1", .runs = 2},
    {"u4 u5 t6 p0 p1 u7", .runs = 4},
    {"p0 p1 u4 u5 t6", .runs = 3},
    {"p0 p1 t0 t4 t2", .runs = 3, .lost = 2},
    {"p0 p1 t0 h1 t2", .runs = 2, .lost = 1},
    {"p0 p1 t0 b1 e5", .runs = 1, .lost = 4},
    {"p0 p1 t0 b1 f1 t2", .runs = 2},
    {"p0 p1 b0 t0 b1", .runs = 1, .in_flight = true},
    {"p0 t0 t1", .lost = 2, .undefined = 2},
};

START_TEST(each_run_is_counted_once_or_reported)
{
    play(examples[_i].script);
    const struct phase_profile *phase = &summary.profile->phases[PHASE_DECODE];
    ck_assert_uint_eq(phase->runs, examples[_i].runs);
    ck_assert_uint_eq(phase_figures(phase).steps_ns, phase->runs ? 100 * phase->runs : FIGURE_UNKNOWN);
    ck_assert_uint_eq(diagnostics.loss.runs, examples[_i].lost);
    ck_assert_uint_eq(diagnostics.loss.undefined_runs, examples[_i].undefined);
    ck_assert(diagnostics_are_complete(&diagnostics) == !examples[_i].lost);
    ck_assert((summary.contexts.items[0].in_flight != FIGURE_UNKNOWN) == examples[_i].in_flight);
}
END_TEST

START_TEST(a_damaged_definition_is_replaced_by_its_repeat)
{
    definition[1] ^= 1;
    send('p', 0);
    send('p', 1);
    definition[1] ^= 1;
    play("t0 p0 p1");
    ck_assert_uint_eq(summary.profile->phases[PHASE_DECODE].runs, 1);
    ck_assert(diagnostics.damaged && strstr(diagnostics.warnings.items[0], "does not match its id"));
}
END_TEST

START_TEST(chunks_that_claim_too_much_are_refused)
{
    static struct payloads payloads;
    const uint64_t words[2] = {0};
    ck_assert(payloads_add(&payloads, 0, 0, &(struct chunk){UINT32_MAX, 0, 2, words}) == PAYLOAD_INVALID);
    ck_assert(payloads_add(&payloads, 0, 0, &(struct chunk){4, 3, 2, words}) == PAYLOAD_INVALID);
    ck_assert(payloads_add(&payloads, 0, 0, &(struct chunk){4, UINT32_MAX, 2, words}) == PAYLOAD_INVALID);
    for (uint64_t id = 0; id < UINT64_C(2) * PAYLOADS_OPEN; id++)
        ck_assert(payloads_add(&payloads, 0, id, &(struct chunk){4, 0, 2, words}) == PAYLOAD_PARTIAL);
    ck_assert_uint_eq(payloads.count, PAYLOADS_OPEN);
    payloads_clear(&payloads);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("trace join");
    TCase *tcase = add_case(suite, "join");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_loop_test(tcase, each_run_is_counted_once_or_reported, 0, LENGTH_OF(examples));
    tcase_add_test(tcase, a_damaged_definition_is_replaced_by_its_repeat);
    tcase_add_test(tcase, chunks_that_claim_too_much_are_refused);
    return suite;
}
