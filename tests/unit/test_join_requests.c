/* Requests, joined from the events of a made-up server in any order, with holes, and in slices. */
#include "analyzer/analysis/requests.h"
#include "analyzer/analysis/runs/outliers.h"
#include "analyzer/join/state.h"
#include "analyzer/output/requests.h"
#include "tests/support/main.h"
#include "tests/support/trace_plans.h"
#include "tracepoints/schema/codec.h"

#include <malloc.h>

/* A run takes so long for each token, and the next begins GAP_NS after it. */
enum { CONTEXT = 7, TOKEN_NS = 1000, GAP_NS = 50, SLOTS = 4, CHUNK = 16, REQUESTS = 60 };

struct written {
    enum event_type type;
    union event event;
    uint64_t words[SLOTS * SHARE_WORDS];
};

static GArray *events;
static struct plan_desc desc;
static uint64_t *definition;
static uint32_t definition_words;
static uint64_t now_ns, runs, all_spans;
static struct request_event *truth;
static uint64_t first_tokens[REQUESTS];

static struct selection selection;
static struct diagnostics diagnostics;
static struct join *join;
static struct request got[REQUESTS];
static uint64_t got_count, gap_count, waited_ns;

static bool on_request(G_GNUC_UNUSED void *user, const struct joined_request *request)
{
    if (request->number >= REQUESTS)
        return ++got_count;
    ck_assert_msg(!got[request->number].context, "a request is given out once");
    got[request->number] = request_keep(request);
    return ++got_count;
}

static bool on_gap(G_GNUC_UNUSED void *user, G_GNUC_UNUSED const struct context_summary *context, uint64_t gap_ns)
{
    return ++gap_count && gap_ns;
}

static bool on_run(G_GNUC_UNUSED void *user, const struct joined_run *run)
{
    waited_ns += run->figures->wait_ns;
    return true;
}

static void send(const struct written *written)
{
    union event event = written->event;
    if (written->type == EVENT_RUN_TIMINGS)
        event.run_timings.chunk.words = written->words;
    if (written->type == EVENT_RUN_REQUESTS)
        event.run_requests.chunk.words = written->words;
    if (!join_sink(join).event(join, written->type, &event, &(struct origin){.host = "", .time_ns = 1}))
        ck_abort(); /* an assertion that holds would cost a write to a file */
}

static void start_join(void)
{
    memset(got, 0, sizeof got);
    got_count = gap_count = 0;
    g_clear_pointer(&join, join_free);
    join = join_create(&selection, &diagnostics);
    join_subscribe(join, (struct subscriber){.run = on_run, .request = on_request, .token_gap = on_gap});
    send(&(struct written){EVENT_PLAN,
                           .event.plan = {CONTEXT, desc.id, {definition_words, 0, definition_words, definition}}});
}

/* The plan's second step follows the KV length. */
static void set_up(void)
{
    events = g_array_new(false, true, sizeof(struct written));
    truth = g_new0(struct request_event, REQUESTS);
    now_ns = SECOND_NS;
    runs = all_spans = 0;
    sketch_plan("ss", &desc);
    desc.nodes.items[desc.nodes.count - 1].axis[0] = AXIS_KV;
    definition = desc_encode(&desc, &definition_words);
    start_join();
}

static void tear_down(void)
{
    g_clear_pointer(&join, join_free);
    g_free(truth);
    diagnostics_clear(&diagnostics);
    g_array_unref(events);
    desc_clear(&desc);
    free(definition);
}

static void write_state(struct request_event *request, const char *state)
{
    request->state = state;
    request->time_ns = now_ns;
    request->admitted_ns =
        strcmp(state, "admitted") == 0 ? min_u64(request->admitted_ns, now_ns) : request->admitted_ns;
    request->reason = strcmp(state, "ended") == 0 ? "length" : "";
    g_array_append_vals(events, &(struct written){EVENT_REQUEST, .event.request = *request}, 1);
}

static struct request_event *arrive(uint64_t number, uint32_t prompt, uint32_t cached)
{
    struct request_event *request = &truth[number % REQUESTS];
    *request = (struct request_event){CONTEXT,
                                      number,
                                      .id = "",
                                      .arrived_ns = now_ns,
                                      .admitted_ns = FIGURE_UNKNOWN,
                                      .prompt_tokens = prompt,
                                      .cached_tokens = cached};
    write_state(request, "arrived");
    return request;
}

static void write_run(const struct share *shares, uint32_t count, uint64_t attention_ns)
{
    struct written parts = {EVENT_RUN_REQUESTS, .event.run_requests = {CONTEXT, runs, {count * 2, .count = count * 2}}};
    uint32_t tokens = 0;
    for (size_t i = 0; i < count; i++) {
        share_pack(shares[i], parts.words + i * SHARE_WORDS);
        tokens += shares[i].tokens;
    }
    uint64_t span = (uint64_t)tokens * TOKEN_NS + attention_ns;
    struct written timings = {EVENT_RUN_TIMINGS,
                              {.run_timings = {{CONTEXT, runs++, desc.id, "mixed", tokens, 1, .label = ""},
                                               now_ns,
                                               GAP_NS,
                                               .chunk = {5, .count = 5}}},
                              {CLOCK_KIND_QUERY | HEADER_STEPWISE, stamps_pack(0, span, 0), stamps_pack(0, span, 0),
                               stamps_pack(0, span - attention_ns, 0), stamps_pack(0, span, 0)}};
    g_array_append_vals(events, (struct written[]){parts, timings}, 2);
    now_ns += span;
    all_spans += span;
    for (const struct share *share = shares; share < shares + count; share++)
        if (share->sampled && !truth[share->request % REQUESTS].generated_tokens++)
            first_tokens[share->request % REQUESTS] = now_ns;
    now_ns += GAP_NS;
}

#define RUN(...) write_run((struct share[]){__VA_ARGS__}, LENGTH_OF(((struct share[]){__VA_ARGS__})), 0)

/* Each request begins to wait when the one before it is admitted. */
static void serve(GRand *random)
{
    struct share slots[SLOTS];
    uint32_t busy = 0;
    arrive(0, 30, 0);
    for (uint64_t next = 0; busy || next < REQUESTS;) {
        if (busy < SLOTS && next < REQUESTS) {
            slots[busy++] = (struct share){next, .position = truth[next].cached_tokens};
            write_state(&truth[next], "admitted");
            if (++next < REQUESTS)
                arrive(next, (uint32_t)g_rand_int_range(random, 5, 60), (uint32_t)g_rand_int_range(random, 0, 5));
        }
        for (struct share *share = slots; share < slots + busy; share++) {
            uint32_t prompt = truth[share->request].prompt_tokens;
            share->position += share->tokens;
            share->tokens = share->position < prompt ? MIN(prompt - share->position, CHUNK) : 1;
            share->sampled = share->position + share->tokens >= prompt;
        }
        write_run(slots, busy, 333);
        for (uint32_t i = busy; i-- > 0;) {
            if (truth[slots[i].request].generated_tokens > slots[i].request % 9) {
                write_state(&truth[slots[i].request], "ended");
                slots[i] = slots[--busy];
            }
        }
    }
}

static void play(unsigned first, unsigned end)
{
    for (unsigned i = first; i < end; i++)
        send(&g_array_index(events, struct written, i));
}

/* Each comes twice, and at most `reach` events late. */
static void play_shuffled(GRand *random, unsigned reach, unsigned flush_every)
{
    g_autofree unsigned *due = g_new(unsigned, events->len);
    for (unsigned i = 0; i < events->len; i++)
        due[i] = i + (unsigned)g_rand_int_range(random, 0, (int)reach);
    for (unsigned time = 0; time < events->len + reach; time++) {
        for (unsigned i = 0; i < events->len; i++)
            if (due[i] == time || due[i] + 3 == time)
                play(i, i + 1);
        if (flush_every && time % flush_every == 0)
            ck_assert(join_flush(join, 1));
    }
}

START_TEST(the_figures_are_the_same_in_any_order)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    serve(random);
    play(0, events->len);
    ck_assert(join_finish(join));
    uint64_t shares = 0;
    uint64_t gaps = 0;
    for (size_t i = 0; i < REQUESTS; i++) {
        const struct joined_request *figures = &got[i].figures;
        ck_assert_uint_eq(figures->generated_tokens, i % 9 + 1);
        ck_assert_uint_eq(figures->queue_ns, truth[i].admitted_ns - truth[i].arrived_ns);
        ck_assert_uint_eq(figures->first_token_ns, first_tokens[i] - truth[i].arrived_ns);
        ck_assert_uint_le(got[i].delay_ns, figures->duration_ns);
        shares = figure_add(shares, figures->device_ns);
        gaps += i % 9;
    }
    ck_assert_uint_eq(shares, all_spans);
    g_autofree struct request *in_order = g_memdup2(got, sizeof got);
    for (unsigned flush_every = 0; flush_every <= 20; flush_every += 20) {
        start_join();
        play_shuffled(random, flush_every ? flush_every : events->len, flush_every);
        for (int i = 0; flush_every && i < 2; i++)
            ck_assert(join_flush(join, 1));
        ck_assert(flush_every || join_finish(join));
        ck_assert_uint_eq(gap_count, gaps);
        for (size_t i = 0; i < REQUESTS; i++)
            ck_assert_mem_eq(&got[i].figures.started_ns, &in_order[i].figures.started_ns,
                             sizeof got->figures - offsetof(struct joined_request, started_ns));
    }
}
END_TEST

static void assert_true_or_unknown(uint64_t figure, uint64_t true_figure)
{
    ck_assert_uint_eq(figure == FIGURE_UNKNOWN ? true_figure : figure, true_figure);
}

START_TEST(what_a_slice_with_holes_cannot_tell_is_unknown)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    serve(random);
    play(0, events->len);
    ck_assert(join_finish(join));
    g_autofree struct request *whole = g_memdup2(got, sizeof got);
    start_join();
    for (unsigned i = events->len / 5; i < events->len * 4 / 5; i++)
        if (g_rand_int_range(random, 0, 30))
            play(i, i + 1);
    ck_assert(join_finish(join));
    size_t known = 0;
    for (size_t i = 0; i < REQUESTS; i++) {
        const struct joined_request *figures = &got[i].figures;
        if (!got[i].context)
            continue;
        assert_true_or_unknown(figures->device_ns, whole[i].figures.device_ns);
        assert_true_or_unknown(figures->first_token_ns, whole[i].figures.first_token_ns);
        assert_true_or_unknown(figures->queue_ns, whole[i].figures.queue_ns);
        assert_true_or_unknown(figures->generated_tokens, whole[i].figures.generated_tokens);
        ck_assert(figures->token_gap_max_ns <= whole[i].figures.token_gap_max_ns ||
                  figures->token_gap_max_ns == FIGURE_UNKNOWN);
        ck_assert_uint_le(figures->delays[DELAY_WAITED], whole[i].figures.delays[DELAY_WAITED]);
        known += figures->device_ns != FIGURE_UNKNOWN;
    }
    ck_assert(known > 0 && known < got_count);
}
END_TEST

START_TEST(attention_is_shared_by_positions_and_the_rest_by_tokens)
{
    write_state(arrive(0, 900, 899), "admitted");
    write_state(arrive(1, 100, 99), "admitted");
    write_run((struct share[]){{0, 899, 1, true}, {1, 99, 1, true}}, 2, 1000);
    write_state(&truth[0], "ended");
    write_state(&truth[1], "ended");
    play(0, events->len);
    ck_assert(join_finish(join));
    ck_assert_uint_eq(got[0].figures.device_ns, TOKEN_NS + 900);
    ck_assert_uint_eq(got[1].figures.device_ns, TOKEN_NS + 100);
}
END_TEST

START_TEST(a_gap_is_a_wait_where_a_request_goes_on)
{
    RUN({0, 0, 4, true});
    play(0, events->len);
    g_array_set_size(events, 0);
    waited_ns = 0;
    RUN({0, 4, 1, true});
    RUN({1, 5, 1, true}); /* all but one token of its prompt were cached */
    RUN({1, 6, 1, true}, {2, 0, 9, false});
    RUN({2, 9, 9, true});
    play(0, events->len);
    ck_assert_uint_eq(waited_ns, UINT64_C(3) * GAP_NS);
}
END_TEST

/* By the end of a long answer, a monitor has deleted the chunks that hold the wait. */
START_TEST(a_slow_first_token_is_an_incident_at_once_and_only_then)
{
    enum { SLOW = 10 };
    struct outliers outliers;
    struct subscriber subscribers[2];
    outliers_start(&outliers, subscribers);
    join_subscribe(join, subscribers[1]);
    for (uint64_t number = 0; number <= SLOW; number++) {
        struct request_event *request = arrive(number, 4, 0);
        now_ns += number == SLOW ? 2 * SECOND_NS : 0;
        write_state(request, "admitted");
        RUN({number, 0, 4, true});
        write_state(request, "ended");
    }
    play(0, events->len - 1);
    ck_assert(join_flush(join, 1) && join_flush(join, 1));
    struct incident incident = outliers_take(&outliers, 1);
    ck_assert_int_eq(incident.kind, INCIDENT_SLOW_REQUEST);
    ck_assert_ptr_nonnull(strstr(incident.words, "waited for its turn +2.00 s"));
    play(events->len - 1, events->len);
    ck_assert(join_finish(join));
    ck_assert_uint_eq(outliers_take(&outliers, 1).severity_ns, 0);
    outliers_clear(&outliers);
}
END_TEST

static void write_stall(const char *kind, uint64_t ns)
{
    g_array_append_vals(events, &(struct written){EVENT_STALL, .event.stall = {CONTEXT, kind, "", now_ns, ns, 0}}, 1);
    now_ns += ns;
}

START_TEST(each_delay_is_named)
{
    static const char *const expected[] = {"waited for its turn +90.0 us",
                                           "others' prompts +90.0 us (above all request 1's)", "preempted +98.0 us",
                                           "traced stalls +90.0 us", "a pause between two tokens +90.0 us (run 4)"};
    struct request_event *request = arrive(0, 4, 0);
    now_ns += _i == DELAY_WAITED ? 90000 : 0;
    write_state(request, "admitted");
    RUN({0, 0, 4, true});
    for (uint32_t position = 4; position < 12; position++) {
        bool now = position == 7;
        if (now && _i == DELAY_PREEMPTED) {
            write_state(request, "preempted");
            now_ns += 90000;
            write_state(request, "admitted");
            RUN({0, 0, position + 1, true});
        } else if (now && _i == DELAY_PROMPTS) {
            RUN({1, 0, 30, false});
            RUN({0, position, 1, true}, {1, 30, 60, true});
        } else {
            write_stall(_i == DELAY_STALLS ? "pipeline" : "sample", now && _i >= DELAY_STALLS ? 90000 : 0);
            RUN({0, position, 1, true});
        }
    }
    write_state(request, "ended");
    play(0, events->len);
    ck_assert(join_finish(join));
    g_autofree char *why = request_explain(&got[0]);
    ck_assert_str_eq(why, expected[_i]);
}
END_TEST

START_TEST(a_stall_inside_a_run_is_neither_a_prompt_nor_a_wait)
{
    write_state(arrive(0, 1, 0), "admitted");
    now_ns += 700;
    write_stall("pipeline", 5000);
    now_ns -= 4800;
    RUN({0, 0, 1, true}, {1, 0, 7, false});
    play(0, events->len);
    ck_assert(join_finish(join));
    ck_assert_uint_eq(got[0].figures.delays[DELAY_WAITED], 700);
    ck_assert_uint_eq(got[0].figures.delays[DELAY_STALLS], 5000);
    ck_assert_uint_eq(got[0].figures.delays[DELAY_PROMPTS], (8 * TOKEN_NS - 4800) * 7 / 8);
}
END_TEST

/* Every tenth request loses all its events, and every seventh its end. */
START_TEST(memory_does_not_follow_the_number_of_requests)
{
    enum { MANY = 120000 };
    for (uint64_t number = REQUESTS; number < MANY; number++) {
        struct request_event *request = arrive(number, 4, 0);
        RUN({number, 0, 4, true});
        if (number % 7)
            write_state(request, "ended");
        play(0, number % 10 ? events->len : 0);
        g_array_set_size(events, 0);
        if (_i && number % 100 == 0)
            ck_assert(join_flush(join, number * SECOND_NS));
    }
    ck_assert_uint_lt(mallinfo2().uordblks, _i ? 4 << 20 : 20 << 20);
    ck_assert(join_finish(join));
    ck_assert_uint_eq(got_count, (MANY - REQUESTS) * 9 / 10);
}
END_TEST

/* A long list is printed as tables of 1,000 rows, and here each of those has one context. */
START_TEST(a_long_list_tells_its_contexts_apart)
{
    struct request_list list = {0};
    for (uint64_t i = 0; i < 1001; i++)
        ck_assert(LIST_APPEND(list.requests, ((struct request){.context = (i < 1000 ? 0xaaUL : 0xbbUL) << 56})));
    g_autofree char *page = NULL;
    size_t size;
    FILE *out = open_memstream(&page, &size);
    format_print(FORMAT_TEXT, &requests_printers, &(struct requests_view){&list, &(struct summary){0}, &diagnostics},
                 out);
    fclose(out);
    free(list.requests.items);
    g_auto(GStrv) tables = g_strsplit(page, "\ncontext ", -1);
    ck_assert_uint_eq(g_strv_length(tables), 3);
    ck_assert(strstr(tables[1], "\naa000000 ") && !strstr(tables[1], "\nbb000000 "));
    ck_assert(strstr(tables[2], "\nbb000000 ") && !strstr(tables[2], "\naa000000 "));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("requests in the join");
    TCase *tcase = add_case(suite, "requests");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_loop_test(tcase, the_figures_are_the_same_in_any_order, 0, 10);
    tcase_add_loop_test(tcase, what_a_slice_with_holes_cannot_tell_is_unknown, 0, 30);
    tcase_add_test(tcase, attention_is_shared_by_positions_and_the_rest_by_tokens);
    tcase_add_test(tcase, a_gap_is_a_wait_where_a_request_goes_on);
    tcase_add_test(tcase, a_slow_first_token_is_an_incident_at_once_and_only_then);
    tcase_add_loop_test(tcase, each_delay_is_named, 0, DELAY_KINDS);
    tcase_add_test(tcase, a_stall_inside_a_run_is_neither_a_prompt_nor_a_wait);
    tcase_add_loop_test(tcase, memory_does_not_follow_the_number_of_requests, 0, 2);
    tcase_add_test(tcase, a_long_list_tells_its_contexts_apart);
    return suite;
}
