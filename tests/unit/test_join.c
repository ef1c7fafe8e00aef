/* The analyzer's joins, given events in orders and with holes that a real session gives only by chance. */
#include "analyzer/analysis/summary.h"
#include "analyzer/join/state.h"
#include "tests/support/main.h"
#include "tests/support/trace_plans.h"
#include "tracepoints/schema/codec.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t context = 7;
static struct origin origin;
static struct summary summary;
static struct selection selection;
static struct diagnostics diagnostics;
static struct join *join;
static struct plan_desc desc;
static uint64_t *definition;
static uint32_t definition_words;

static void set_up(void)
{
    origin = (struct origin){g_get_host_name(), .time_ns = (uint64_t)g_get_real_time() * 1000};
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

static void send_event(enum event_type type, union event event)
{
    struct sink sink = join_sink(join);
    ck_assert(sink.event(sink.user, type, &event, &origin));
}

static void send_timings(uint64_t run, bool stepwise, bool second)
{
    const uint64_t words[] = {CLOCK_KIND_QUERY | (stepwise ? HEADER_STEPWISE : 0), stamps_pack(0, 200, 0),
                              stamps_pack(0, 100, 0), stamps_pack(0, 30, 0), stamps_pack(0, 100, 0)};
    send_event(EVENT_RUN_TIMINGS,
               (union event){.run_timings = {.run = {context, run, desc.id, "decode", .tokens = 1, .label = ""},
                                             .chunk = half_of(words, stepwise ? 5 : 3, second)}});
}

/* A word of the script is a letter and a number:
 *   p  half 0 or 1 of the plan     t  a timed run     u  a run outside the sample     h  half of a run
 *   b  a run's beginning           f  its failure     e  the context's end, after so many runs
 *   c  the description, with a pid     |  a flush, so many seconds later     o  1: the buffers do not all cover what
 * follows */
static void send(char letter, uint64_t number)
{
    if (letter == 'p')
        send_event(EVENT_PLAN,
                   (union event){.plan = {context, desc.id, half_of(definition, definition_words, number)}});
    if (strchr("tuh", letter))
        send_timings(number, letter != 'u', true);
    if (strchr("tu", letter))
        send_timings(number, letter != 'u', false);
    if (letter == 'b')
        send_event(EVENT_RUN_BEGIN,
                   (union event){.run_begin = {context, .run = number, .phase = "decode", .label = ""}});
    if (letter == 'f')
        send_event(EVENT_ERROR, (union event){.error = {context, number, "device", "lost"}});
    if (letter == 'e')
        send_event(EVENT_CONTEXT_END, (union event){.context_end = {context, number}});
    if (letter == 'c')
        send_event(EVENT_CONTEXT,
                   (union event){.context = {context, TRACE_SCHEMA, .pid = (int32_t)number, .program = "test_join"}});
    if (letter == 'o')
        origin.uncovered = number;
    if (letter == '|')
        ck_assert(join_flush(join, origin.time_ns += number * SECOND_NS));
}

static void feed(const char *script)
{
    for (char *at = (char *)script; *at; at += *at == ' ') {
        char letter = *at;
        send(letter, strtoull(at + 1, &at, 10));
    }
}

static void play(const char *script)
{
    feed(script);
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
    {"p0 p1 h0 t1", .runs = 1}, /* the slice begins in a run */
    {"p0 p1 t0 |1 t1 |1 |1 |1 t2", .runs = 3},
    {"p0 p1 t0 b1 |1 t1 h2 |1 t2", .runs = 3},
    {"p0 p1 t0 t2 |1 t1 |1 t3", .runs = 4}, /* one CPU's buffer was rotated later */
    {"p0 p1 t0 |1 t3 |1 |1 |1 t4 |1 t6 t1", .runs = 4, .lost = 3},
    {"t0 |1 t1 |1 t2 p0 p1", .runs = 2, .lost = 1, .undefined = 1},
    {"o1 p0 p1 t0 t1 o0 t90 t91", .runs = 4}, /* one buffer of a snapshot has wrapped */
    {"o1 p0 p1 t0 o0 t90 t92", .runs = 3, .lost = 1},
    {"p0 p1 t0 o1 t5", .runs = 2}, /* one was closed before the other */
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

static void assert_holds(unsigned contexts, unsigned plans)
{
    ck_assert_uint_eq(g_hash_table_size(join->contexts), contexts);
    ck_assert_uint_eq(g_hash_table_size(join->plans), plans);
}

START_TEST(contexts_that_ended_or_fell_silent_are_forgotten_with_their_plans)
{
    for (context = 1; context <= 100; context++) {
        feed("p0 p1 t0 e1 |1");
        assert_holds(1, 1);
    }
    feed("p0 p1 t0 |1 |3000");
    assert_holds(1, 1);
    feed("|3000");
    assert_holds(0, 0);
    ck_assert_uint_eq(summary.contexts.count, 101);
    ck_assert_uint_eq(summary.profile->phases[PHASE_DECODE].runs, 101);
    ck_assert(diagnostics_are_complete(&diagnostics));
}
END_TEST

START_TEST(an_idle_context_is_kept_until_its_process_is_killed)
{
    pid_t child = fork();
    if (!child)
        _exit(pause());
    send('c', (uint64_t)child);
    feed("p0 p1 t0 |1 |90000 |1 t1 b2 |1 |1");
    assert_holds(1, 1);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    feed("|1 t2 b3 |1 |1"); /* its last run was in the chunk that was still open when it died */
    assert_holds(0, 0);
    ck_assert_uint_eq(summary.contexts.items[0].runs, 3);
    ck_assert_uint_eq(summary.contexts.items[0].in_flight, 3);
}
END_TEST

START_TEST(a_plan_is_forgotten_once_its_writer_would_define_it_again)
{
    send_event(EVENT_PLAN, (union event){.plan = {context, desc.id + 1, half_of(definition, definition_words, 0)}});
    feed("p0 p1 t0 |1");
    assert_holds(1, 2);
    for (uint64_t run = 1; run < 8000; run++)
        send('t', run);
    feed("|1");
    assert_holds(1, 1);
}
END_TEST

START_TEST(what_lttng_lost_between_two_chunks_is_counted_once)
{
    static const struct packet_counters packets[] = {{1, .sequence = 5, .discarded = 70},
                                                     {1, .sequence = 6, .discarded = 73},
                                                     {1, .sequence = 6, .discarded = 73},
                                                     {1, .sequence = 9, .discarded = 74}};
    for (size_t i = 0; i < LENGTH_OF(packets); i++) {
        struct packet_counters packet = packets[i];
        packet.end_ns = origin.time_ns;
        join_sink(join).packet(join, &packet);
        feed("|1");
    }
    ck_assert_uint_eq(diagnostics.loss.events, 4);
    ck_assert_uint_eq(diagnostics.loss.packets, 2);
    feed("|4000");
    ck_assert_uint_eq(g_hash_table_size(join->streams), 0);
}
END_TEST

/* A step's two events come in either order, and a flush may part them. */
START_TEST(detail_events_make_runs_across_flushes)
{
    for (uint64_t run = 0; run < 6; run++) {
        struct step_label label = {"ADD", "ADD", "f32", "", "4", "", "cpu", "add", .layer = -1};
        union event dispatch = {.op_dispatch = {context, run, 0, 2, "decode", 1, label, .dispatches = 1}};
        send_event(EVENT_GPU_TIMESTAMP, (union event){.gpu_timestamp = {context, run, 1, .duration_ns = 70}});
        send_event(EVENT_OP_DISPATCH, dispatch);
        feed("|1");
        send_event(EVENT_GPU_TIMESTAMP, (union event){.gpu_timestamp = {context, run, 0, .duration_ns = 30}});
        send_event(EVENT_OP_DISPATCH, dispatch);
        dispatch.op_dispatch.step = 1;
        send_event(EVENT_OP_DISPATCH, dispatch);
    }
    play("");
    const struct phase_profile *phase = &summary.profile->phases[PHASE_DECODE];
    ck_assert_uint_eq(phase->runs, 6);
    ck_assert_uint_eq(phase_figures(phase).steps_ns, 600);
    ck_assert_uint_eq(phase->rows[BY_OP].count, 1);
    ck_assert(diagnostics_are_complete(&diagnostics));
}
END_TEST

START_TEST(chunks_that_claim_too_much_are_refused)
{
    g_autoptr(GPtrArray) payloads = payloads_new();
    const uint64_t words[2] = {0};
    ck_assert(payloads_add(payloads, 0, 0, &(struct chunk){UINT32_MAX, 0, 2, words}) == PAYLOAD_INVALID);
    ck_assert(payloads_add(payloads, 0, 0, &(struct chunk){4, 3, 2, words}) == PAYLOAD_INVALID);
    ck_assert(payloads_add(payloads, 0, 0, &(struct chunk){4, UINT32_MAX, 2, words}) == PAYLOAD_INVALID);
    for (uint64_t id = 0; id < UINT64_C(2) * PAYLOADS_OPEN; id++)
        ck_assert(payloads_add(payloads, 0, id, &(struct chunk){4, 0, 2, words}) == PAYLOAD_PARTIAL);
    ck_assert_uint_eq(payloads->len, PAYLOADS_OPEN);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("trace join");
    TCase *tcase = add_case(suite, "join");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_loop_test(tcase, each_run_is_counted_once_or_reported, 0, LENGTH_OF(examples));
    tcase_add_test(tcase, a_damaged_definition_is_replaced_by_its_repeat);
    tcase_add_test(tcase, detail_events_make_runs_across_flushes);
    tcase_add_test(tcase, chunks_that_claim_too_much_are_refused);
    tcase_add_test(tcase, contexts_that_ended_or_fell_silent_are_forgotten_with_their_plans);
    tcase_add_test(tcase, an_idle_context_is_kept_until_its_process_is_killed);
    tcase_add_test(tcase, a_plan_is_forgotten_once_its_writer_would_define_it_again);
    tcase_add_test(tcase, what_lttng_lost_between_two_chunks_is_counted_once);
    return suite;
}
