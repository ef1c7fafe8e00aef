/* Hands each event to the code for its kind, and passes on those that need no joining. */
#include "analyzer/join/state.h"
#include "tracepoints/schema/codec.h"
#include "tracepoints/table/summary.h"

#include <inttypes.h>

static bool is_repeat(struct join *join, const struct stall_event *stall)
{
    uint64_t hash = desc_hash((uint64_t[]){stall->context, stall->start_ns, stall->duration_ns}, 3);
    uint64_t *slot = &join->recent_stalls[hash % RECENT_STALLS];
    bool repeat = *slot == hash;
    *slot = hash;
    return repeat;
}

/* A stall of no context is known only by its host and its time. */
static void add_stall(struct join *join, const struct stall_event *stall)
{
    const struct selection *selection = join->selection;
    bool wanted = stall->context ? context_wants_event(join, context_of(join, stall->context))
                                 : selection_has_run(selection, "", join->origin->time_ns) &&
                                       selection_matches(selection, CRITERION_HOST, join->origin->host) &&
                                       !selection_asks(selection, CRITERION_CONTEXT);
    if (stall->context)
        shares_add_stall(join, context_of(join, stall->context), stall);
    if (wanted && !is_repeat(join, stall))
        PUBLISH(join, stall, join->origin, stall)
}

static void add_error(struct join *join, const struct error_event *error)
{
    struct joined_context *context = context_of(join, error->context);
    if (error->run != FIGURE_UNKNOWN) {
        if (ranges_have(context->ended, error->run))
            return;
        context_claim(join, context, error->run, error->run + 1);
        ranges_add(context->ended, error->run, error->run + 1);
    }
    if (context_wants_event(join, context))
        PUBLISH(join, error, join->origin, error)
}

static void add_missed(struct join *join, const struct missed_event *missed)
{
    struct joined_context *context = context_of(join, missed->context);
    if (missed->serial == UINT64_MAX || ranges_have(context->missed, missed->serial) ||
        !context_wants_event(join, context))
        return;
    ranges_add(context->missed, missed->serial, missed->serial + 1);
    PUBLISH(join, missed, missed)
}

/* It holds for all of its context's time, so the selection of times does not apply. */
static void add_kernel(struct join *join, const struct kernel_event *kernel)
{
    if (!context_of(join, kernel->context)->refused)
        PUBLISH(join, kernel, kernel)
}

static void add_context_end(struct join *join, const struct context_end_event *end)
{
    struct joined_context *context = context_of(join, end->context);
    context_claim(join, context, end->runs, end->runs);
    context->closed = true;
    packed_close(context);
}

static void add_label(struct join *join, const struct label_event *label)
{
    context_of(join, label->context)->label_matches = selection_matches(join->selection, CRITERION_LABEL, label->label);
}

static bool take_event(void *user, enum event_type type, const union event *event, const struct origin *origin)
{
    struct join *join = user;
    join->origin = origin;
    /* clang-format off */
    switch (type) {
    case EVENT_CONTEXT:       context_describe(join, &event->context); break;
    case EVENT_CONTEXT_END:   add_context_end(join, &event->context_end); break;
    case EVENT_PLAN:          packed_add_plan(join, &event->plan); break;
    case EVENT_RUN_BEGIN:     context_begin_run(join, &event->run_begin); break;
    case EVENT_RUN_TIMINGS:   packed_add_timings(join, &event->run_timings); break;
    case EVENT_STALL:         add_stall(join, &event->stall); break;
    case EVENT_ERROR:         add_error(join, &event->error); break;
    case EVENT_OP_DISPATCH:   detail_add_dispatch(join, &event->op_dispatch); break;
    case EVENT_GPU_TIMESTAMP: detail_add_timestamp(join, &event->gpu_timestamp); break;
    case EVENT_LABEL:         add_label(join, &event->label); break;
    case EVENT_MISSED:        add_missed(join, &event->missed); break;
    case EVENT_REQUEST:       requests_add_event(join, &event->request); break;
    case EVENT_RUN_REQUESTS:  shares_add(join, &event->run_requests); break;
    case EVENT_KERNEL:        add_kernel(join, &event->kernel); break;
    case EVENT_GPU_STATE:     cards_add_reading(join, &event->gpu_state); break;
    default:                  break;
    }
    /* clang-format on */
    join->origin = NULL;
    return !join->failed;
}

static bool take_block(void *user, const struct logged_block *block)
{
    struct join *join = user;
    static const struct origin nowhere = {.host = ""};
    join->origin = &nowhere;
    struct joined_context *context = context_of(join, block->context);
    context_take_settings(join, context, block->settings);
    if (context->refused || !selection_has_phase(join->selection, block->phase))
        return true;
    join->diagnostics->loss.partial_runs += block->cut;
    struct run_figures mean = {
        .phase = block->phase,
        .lengths.of[AXIS_TOKENS] = block->total_tokens ? block->tokens : 0,
        .span_ns = block->time_ns / block->runs,
        .unattributed_ns = block->unattributed_ns / block->runs,
        .wall_ns = FIGURE_UNKNOWN,
        .gap_ns = FIGURE_UNKNOWN,
        .stepwise = true,
    };
    context_publish_run(join, context,
                        (struct joined_run){.figures = &mean, .block = block, .inferred = block->inferred});
    return !join->failed;
}

struct sink join_sink(struct join *join)
{
    return (struct sink){join, take_event, take_block, discards_add_packet};
}

struct join *join_create(const struct selection *selection, struct diagnostics *diagnostics)
{
    struct join *join = g_new0(struct join, 1);
    join->selection = selection;
    join->diagnostics = diagnostics;
    join->subscribers = g_array_new(false, false, sizeof(struct subscriber));
    join->contexts = g_hash_table_new(g_int64_hash, g_int64_equal);
    join->contexts_in_order = g_ptr_array_new();
    join->plans = g_hash_table_new(g_int64_hash, g_int64_equal);
    join->streams = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    join->cards = g_ptr_array_new_with_free_func(card_free);
    join->plan_payloads = payloads_new();
    join->run_payloads = payloads_new();
    join->plain_words = g_array_new(false, false, sizeof(uint64_t));
    join->share_payloads = payloads_new();
    return join;
}

void join_subscribe(struct join *join, struct subscriber subscriber)
{
    g_array_append_val(join->subscribers, subscriber);
}

static bool warn(struct join *join)
{
    if (join->newer_schema)
        diagnostics_damage(join->diagnostics, "%s", join->newer_schema);
    if (join->unreadable_runs)
        diagnostics_warn(join->diagnostics, "the timings of %s do not fit their plan",
                         count_text(join->unreadable_runs, "run").text);
    if (join->overwritten_runs)
        diagnostics_warn(join->diagnostics,
                         "the buffers wrapped at different times, and have overwritten %s between the older ones that "
                         "they kept; `--since @%" PRIu64 ".%09" PRIu64 "` takes only the time that all of them cover",
                         count_text(join->overwritten_runs, "run").text, join->covered_from_ns / SECOND_NS,
                         join->covered_from_ns % SECOND_NS);
    g_clear_pointer(&join->newer_schema, g_free);
    join->unreadable_runs = join->overwritten_runs = 0;
    return !join->failed;
}

bool join_flush(struct join *join, uint64_t now_ns)
{
    GPtrArray *contexts = join->contexts_in_order;
    unsigned kept = 0;
    for (unsigned i = 0; i < contexts->len; i++) {
        struct joined_context *context = contexts->pdata[i];
        if (context_flush(join, context, now_ns)) {
            contexts->pdata[kept++] = context;
        } else {
            context_end(join, context);
            context_free(join, context);
        }
    }
    g_ptr_array_set_size(contexts, (int)kept);
    discards_flush(join, now_ns);
    join->flushes++;
    return warn(join);
}

/* Beside contexts that can be read, one of a newer schema is only a part that cannot. */
bool join_finish(struct join *join)
{
    if (join->newer_schema && !join->reads_a_context) {
        warn(join);
        return diagnostics_give_up(join->diagnostics);
    }
    for (unsigned i = 0; i < join->contexts_in_order->len; i++)
        context_end(join, join->contexts_in_order->pdata[i]);
    return warn(join);
}

void join_free(struct join *join)
{
    for (unsigned i = 0; i < join->contexts_in_order->len; i++)
        context_free(join, join->contexts_in_order->pdata[i]);
    g_ptr_array_unref(join->contexts_in_order);
    g_hash_table_unref(join->contexts);
    g_hash_table_unref(join->plans);
    g_hash_table_unref(join->streams);
    g_ptr_array_unref(join->cards);
    g_array_unref(join->subscribers);
    g_ptr_array_unref(join->plan_payloads);
    g_ptr_array_unref(join->run_payloads);
    g_array_unref(join->plain_words);
    g_ptr_array_unref(join->share_payloads);
    g_free(join->newer_schema);
    g_free(join);
}
