/* Follows each request through its events and its turns in runs, and gives it out once. */
#include "analyzer/base/message.h"
#include "analyzer/join/state.h"
#include "tracepoints/base/plain_text.h"

/* Past OPEN_MAX requests in a context, the oldest is given out as it is. The other two bound sets of ranges. */
enum { OPEN_MAX = 1 << 14, HOLES_MAX = 4096, PREEMPTIONS_MAX = 1024 };

struct open_request {
    uint64_t number;
    uint64_t heard_ns; /* the first flush after its latest event or turn; 0 until then */
    GList link;        /* in `open`, or once it has ended in `ended` */

    /* From its events. */
    struct request_event event; /* the latest, without its texts; zeroed before the first */
    bool described;
    uint64_t flushes; /* before its end came */
    char id[REQUEST_ID_MAX];
    char reason[REQUEST_REASON_MAX];
    uint64_t answering_ns; /* when it says that its first token was chosen; or 0 */
    GArray *preemptions;   /* ranges of 1 ns */

    /* From its turns. */
    struct joined_request sums;
    struct turn first;
    struct turn last;
    struct shared_runs seen; /* the context's running sums at its last turn */
    uint64_t sampled;        /* turns that gave a token */
    uint64_t first_token_ns; /* CLOCK_MONOTONIC */
    uint64_t first_token_at; /* its position */
    uint64_t token_ns;       /* of its latest token; unknown after a missing run */
    uint64_t prompts_ns;     /* these two are since then */
    uint64_t stalls_ns;
    uint64_t largest_ns; /* of `delayed_by` */
    bool announced;      /* its first token was given out */
    bool broken;         /* a run between two of its turns is missing */
    struct histogram gaps;
};

struct requests {
    GHashTable *by_number;
    GQueue open;
    GQueue ended;
    GArray *published; /* ranges */
};

void requests_expect(struct joined_context *context)
{
    if (context->requests)
        return;
    context->requests = g_new0(struct requests, 1);
    context->requests->by_number = g_hash_table_new(g_int64_hash, g_int64_equal);
    context->requests->published = ranges_new();
}

static uint64_t since(uint64_t start, uint64_t time)
{
    return start == FIGURE_UNKNOWN || time == FIGURE_UNKNOWN ? FIGURE_UNKNOWN : time - min_u64(start, time);
}

static uint64_t end_position(struct share share)
{
    return (uint64_t)share.position + share.tokens;
}

/* An answer's last token is never computed. Positions run ahead of the count under speculative decoding, and behind
 * it after a context shift. */
static bool has_all_runs(const struct open_request *request)
{
    const struct request_event *event = &request->event;
    if (!*request->reason || request->broken)
        return false;
    if (!request->sums.runs)
        return !event->generated_tokens;
    return request->first.share.position <= event->cached_tokens &&
           (request->sampled >= event->generated_tokens ||
            end_position(request->last.share) + 1 >= (uint64_t)event->prompt_tokens + event->generated_tokens);
}

/* Returns when it started, on CLOCK_MONOTONIC, or FIGURE_UNKNOWN. */
static uint64_t add_what_events_say(struct joined_request *result, const struct open_request *request)
{
    const struct request_event *event = &request->event;
    result->queue_ns = result->duration_ns = FIGURE_UNKNOWN;
    result->prompt_tokens = result->cached_tokens = result->generated_tokens = FIGURE_UNKNOWN;
    if (!request->described)
        return FIGURE_UNKNOWN;
    uint64_t start = min_u64(event->arrived_ns, event->admitted_ns);
    uint64_t end = *request->reason ? event->time_ns : FIGURE_UNKNOWN;
    result->inferred = event->inferred;
    result->queue_ns = since(event->arrived_ns, min_u64(event->admitted_ns, end));
    result->duration_ns = since(start, end);
    result->prompt_tokens = event->prompt_tokens ? event->prompt_tokens : FIGURE_UNKNOWN;
    result->cached_tokens = event->cached_tokens;
    result->generated_tokens = *request->reason ? event->generated_tokens : FIGURE_UNKNOWN;
    return start;
}

static struct joined_request figures_of(const struct joined_context *context, const struct open_request *request)
{
    struct joined_request result = request->sums;
    result.context = &context->summary;
    result.number = request->number;
    result.id = request->id;
    result.reason = request->reason;
    uint64_t start = add_what_events_say(&result, request);
    uint64_t first_seen = result.runs ? request->first.start_ns : request->event.time_ns;
    first_seen = start == FIGURE_UNKNOWN ? first_seen : start;
    result.started_ns = context->summary.epoch_ns + first_seen;
    result.seen_ns = since(first_seen, *request->reason ? request->event.time_ns
                                                        : max_u64(request->event.time_ns, request->last.end_ns));
    result.seen_ns = result.seen_ns == FIGURE_UNKNOWN ? 0 : result.seen_ns;
    bool has_first = request->sampled && request->first_token_at <= result.prompt_tokens && result.generated_tokens;
    uint64_t first_run_ns = has_first ? request->first_token_ns : FIGURE_UNKNOWN;
    result.first_token_ns = since(start, request->answering_ns ? request->answering_ns : first_run_ns);
    result.token_gap_p50_ns = histogram_percentile(&request->gaps, 50);
    result.token_gap_max_ns = request->gaps.count ? request->gaps.max : FIGURE_UNKNOWN;
    result.device_ns = has_all_runs(request) ? result.device_ns : FIGURE_UNKNOWN;
    result.preemptions = request->preemptions ? request->preemptions->len : 0;

    uint64_t *delays = result.delays;
    delays[DELAY_PROMPTS] += request->prompts_ns;
    delays[DELAY_STALLS] += request->stalls_ns;
    delays[DELAY_PAUSE] -= min_u64(delays[DELAY_PAUSE], result.token_gap_p50_ns);
    result.pause_run = delays[DELAY_PAUSE] ? result.pause_run : FIGURE_UNKNOWN;
    delays[DELAY_WAITED] = result.queue_ns == FIGURE_UNKNOWN ? 0 : result.queue_ns;
    if (result.runs && request->first.share.position <= result.cached_tokens && start != FIGURE_UNKNOWN) {
        /* Stalls ahead of its first run count only since it came. */
        const struct turn *first = &request->first;
        uint64_t waited = since(start, first->start_ns);
        uint64_t stalled = min_u64(first->stalls_ns - first->stalls_within_ns, waited);
        delays[DELAY_STALLS] += stalled + first->stalls_within_ns;
        delays[DELAY_WAITED] = waited - stalled;
    }
    return result;
}

static void forget(struct requests *requests, struct open_request *request)
{
    g_hash_table_remove(requests->by_number, request);
    g_queue_unlink(*request->reason ? &requests->ended : &requests->open, &request->link);
    g_clear_pointer(&request->preemptions, g_array_unref);
    histogram_clear(&request->gaps);
    g_free(request);
}

static bool is_taken(struct join *join, struct joined_context *context, const struct joined_request *request)
{
    return !context->refused && context_is_judged(join, context) &&
           selection_has_run(join->selection, request->id, request->started_ns);
}

static void announce(struct join *join, struct joined_context *context, struct open_request *request)
{
    if (request->announced)
        return;
    struct joined_request result = figures_of(context, request);
    request->announced = result.first_token_ns != FIGURE_UNKNOWN;
    if (request->announced && is_taken(join, context, &result))
        PUBLISH(join, first_token, &result)
}

static void publish(struct join *join, struct joined_context *context, struct open_request *request)
{
    GArray *published = context->requests->published;
    announce(join, context, request);
    struct joined_request result = figures_of(context, request);
    if (is_taken(join, context, &result))
        PUBLISH(join, request, &result)
    ranges_add(published, request->number, request->number + 1);
    if (published->len > HOLES_MAX)
        ranges_add(published, 0, g_array_index(published, struct range, HOLES_MAX / 2).first);
    forget(context->requests, request);
}

/* NULL for one that has been given out. */
static struct open_request *find_request(struct join *join, struct joined_context *context, uint64_t number)
{
    struct requests *requests = context->requests;
    struct open_request *request = g_hash_table_lookup(requests->by_number, &number);
    if (request)
        request->heard_ns = 0;
    if (request || number == UINT64_MAX || ranges_have(requests->published, number))
        return request;
    if (g_hash_table_size(requests->by_number) == OPEN_MAX)
        publish(join, context, (requests->open.length > OPEN_MAX / 4 ? requests->open : requests->ended).head->data);
    request = g_new(struct open_request, 1);
    *request = (struct open_request){number, .link.data = request, .token_ns = FIGURE_UNKNOWN,
                                     .sums = {.delayed_by = FIGURE_UNKNOWN, .pause_run = FIGURE_UNKNOWN}};
    g_hash_table_add(requests->by_number, request);
    g_queue_push_tail_link(&requests->open, &request->link);
    return request;
}

static void copy_text(char *copy, const char *text, size_t size)
{
    g_strlcpy(copy, text, size);
    plain_text_fix(copy);
}

void requests_add_event(struct join *join, const struct request_event *event)
{
    struct joined_context *context = context_of(join, event->context);
    requests_expect(context);
    /* Ended requests wait for their runs, so those must move on first. */
    if (context->requests->ended.length > OPEN_MAX / 2)
        shares_flush(join, context, true);
    struct open_request *request = context->refused ? NULL : find_request(join, context, event->request);
    if (!request)
        return;
    if (strcmp(event->state, "preempted") == 0) {
        request->preemptions = request->preemptions ? request->preemptions : ranges_new();
        if (request->preemptions->len < PREEMPTIONS_MAX)
            ranges_add(request->preemptions, event->time_ns, event->time_ns + 1);
    }
    if (strcmp(event->state, "answering") == 0)
        request->answering_ns = event->time_ns;
    bool ends = strcmp(event->state, "ended") == 0;
    if (*request->reason || (!ends && request->described && event->time_ns < request->event.time_ns))
        return;
    request->described = true;
    request->event = *event;
    request->event.state = request->event.id = request->event.reason = NULL;
    copy_text(request->id, event->id, REQUEST_ID_MAX);
    if (!ends)
        return;
    request->flushes = join->flushes;
    copy_text(request->reason, *event->reason ? event->reason : "unknown", REQUEST_REASON_MAX);
    g_queue_unlink(&context->requests->open, &request->link);
    g_queue_push_tail_link(&context->requests->ended, &request->link);
}

/* The gap that a token ends is charged to a preemption whole, or else to what happened in it. */
static void add_gap(struct join *join, struct joined_context *context, struct open_request *request, uint64_t end_ns)
{
    uint64_t gap = since(request->token_ns, end_ns);
    uint64_t *delays = request->sums.delays;
    need_memory(histogram_add(&request->gaps, gap));
    if (request->preemptions && ranges_lack(request->preemptions, (struct range){request->token_ns, end_ns}) < gap) {
        delays[DELAY_PREEMPTED] += gap;
        request->prompts_ns = request->stalls_ns = 0;
    } else if (since(request->prompts_ns + request->stalls_ns, gap) > delays[DELAY_PAUSE]) {
        delays[DELAY_PAUSE] = since(request->prompts_ns + request->stalls_ns, gap);
        request->sums.pause_run = request->last.run;
    }
    if (!context->refused && selection_has_run(join->selection, request->id, context->summary.epoch_ns + end_ns))
        PUBLISH(join, token_gap, &context->summary, gap)
}

static void add_token(struct join *join, struct joined_context *context, struct open_request *request)
{
    const struct turn *turn = &request->last;
    if (!request->sampled++) {
        request->first_token_ns = turn->end_ns;
        request->first_token_at = end_position(turn->share);
    }
    if (request->token_ns != FIGURE_UNKNOWN && turn->end_ns != FIGURE_UNKNOWN)
        add_gap(join, context, request, turn->end_ns);
    request->token_ns = turn->end_ns;
    request->sums.delays[DELAY_PROMPTS] += request->prompts_ns;
    request->sums.delays[DELAY_STALLS] += request->stalls_ns;
    request->prompts_ns = request->stalls_ns = 0;
}

void requests_add_turn(struct join *join, struct joined_context *context, const struct turn *turn)
{
    const struct shared_runs *shared = &context->shared;
    struct open_request *request = find_request(join, context, turn->share.request);
    if (!request)
        return;
    if (!request->sums.runs++) {
        request->first = *turn;
        request->seen = *shared;
        request->seen.prompts_ns -= turn->prompts_ns;
    } else if (shared->holes != request->seen.holes && turn->share.position != end_position(request->last.share)) {
        request->broken = true;
        request->token_ns = FIGURE_UNKNOWN;
    }
    request->sums.device_ns = figure_add(request->sums.device_ns, turn->device_ns);
    request->prompts_ns += since(turn->own_prompt_ns, shared->prompts_ns - request->seen.prompts_ns);
    request->stalls_ns += shared->stalls_ns - request->seen.stalls_ns;
    if (turn->largest_request != request->number && turn->largest_ns > request->largest_ns) {
        request->largest_ns = turn->largest_ns;
        request->sums.delayed_by = turn->largest_request;
    }
    request->last = *turn;
    request->seen = *shared;
    if (turn->share.sampled)
        add_token(join, context, request);
}

void requests_release(struct join *join, struct joined_context *context)
{
    for (struct open_request *request; context->requests && (request = g_queue_peek_head(&context->requests->ended)) &&
                                       request->event.time_ns < context->shared.began_ns;)
        publish(join, context, request);
}

void requests_flush(struct join *join, struct joined_context *context, uint64_t now_ns)
{
    bool all = now_ns == FIGURE_UNKNOWN;
    struct requests *requests = context->requests;
    for (struct open_request *request;
         requests && (request = g_queue_peek_head(&requests->ended)) && (all || request->flushes < join->flushes);)
        publish(join, context, request);
    for (GList *link = requests ? requests->open.head : NULL; link;) {
        struct open_request *request = link->data;
        link = link->next;
        request->heard_ns = request->heard_ns ? request->heard_ns : now_ns;
        if (all || now_ns > request->heard_ns + SILENCE_NS)
            publish(join, context, request);
        else if (request->event.prompt_tokens && (request->sampled || request->answering_ns))
            announce(join, context, request);
    }
}

void requests_free(struct requests *requests)
{
    while (requests->open.head || requests->ended.head)
        forget(requests, (requests->open.head ? requests->open : requests->ended).head->data);
    g_hash_table_unref(requests->by_number);
    g_array_unref(requests->published);
    g_free(requests);
}
