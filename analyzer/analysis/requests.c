#include "analyzer/analysis/requests.h"

#include "analyzer/analysis/largest.h"
#include "analyzer/base/message.h"

#include <glib.h>
#include <inttypes.h>

static const struct {
    const char *key;
    const char *words;
} delay_names[DELAY_KINDS] = {
    {"waited", "waited for its turn"}, {"other_prompts", "others' prompts"},    {"preempted", "preempted"},
    {"stalls", "traced stalls"},       {"pause", "a pause between two tokens"},
};

struct request request_keep(const struct joined_request *joined)
{
    struct request request = {*joined, .context = joined->context->event.context};
    request.figures.context = NULL;
    request.figures.id = request.figures.reason = NULL;
    g_strlcpy(request.reason, joined->reason, sizeof request.reason);
    request.named = g_strlcpy(request.id, joined->id, sizeof request.id);
    if (!request.named)
        snprintf(request.id, sizeof request.id, "%" PRIu64, joined->number);
    enum delay_kind largest = 0;
    for (enum delay_kind kind = 0; kind < DELAY_KINDS; kind++) {
        request.delay_ns = figure_add(request.delay_ns, joined->delays[kind]);
        largest = joined->delays[kind] > joined->delays[largest] ? kind : largest;
    }
    request.cause = request.delay_ns > joined->seen_ns / 10 ? delay_names[largest].key : NULL;
    return request;
}

char *request_explain(const struct request *request)
{
    const struct joined_request *figures = &request->figures;
    struct cause {
        enum delay_kind kind;
        uint64_t ns;
    } causes[DELAY_KINDS];
    size_t count = 0;
    for (struct cause cause = {0}; request->cause && cause.kind < DELAY_KINDS; cause.kind++) {
        cause.ns = figures->delays[cause.kind];
        if (cause.ns > request->delay_ns / 10)
            KEEP_LARGEST(causes, count, cause, ns);
    }
    GString *text = g_string_new("");
    for (const struct cause *cause = causes; cause < causes + count; cause++) {
        g_string_append_printf(text, "%s%s +%s", text->len ? "; " : "", delay_names[cause->kind].words,
                               duration_text(cause->ns).text);
        if (cause->kind == DELAY_PROMPTS && figures->delayed_by != FIGURE_UNKNOWN)
            g_string_append_printf(text, " (above all request %" PRIu64 "'s)", figures->delayed_by);
        if (cause->kind == DELAY_PREEMPTED && figures->preemptions > 1)
            g_string_append_printf(text, " (%" PRIu64 " times)", figures->preemptions);
        if (cause->kind == DELAY_PAUSE)
            g_string_append_printf(text, " (run %" PRIu64 ")", figures->pause_run);
    }
    return g_string_free(text, false);
}

const char *const stage_names[STAGE_COUNT] = {"queue", "prefill", "decode"};

struct stamps request_stage(const struct joined_request *request, enum request_stage stage)
{
    /* With no token, it ended in its prompt. */
    uint64_t answer = request->generated_tokens ? request->first_token_ns : request->seen_ns;
    uint64_t admitted = request->queue_ns == FIGURE_UNKNOWN ? 0 : request->queue_ns;
    const uint64_t bounds[STAGE_COUNT + 1] = {0, admitted, answer, request->seen_ns};
    uint64_t start = figure_add(request->started_ns, bounds[stage]);
    uint64_t end = figure_add(request->started_ns, bounds[stage + 1]);
    return (struct stamps){start, start < end ? end : FIGURE_UNKNOWN};
}

static void add_known(uint64_t *sum, uint64_t figure)
{
    *sum = figure == FIGURE_UNKNOWN ? *sum : figure_add(*sum, figure);
}

void request_summary_add(struct request_summary *summary, const struct joined_request *joined)
{
    struct request request = request_keep(joined);
    summary->count++;
    summary->inferred += joined->inferred;
    summary->cancelled += strcmp(joined->reason, "cancelled") == 0;
    summary->failed += strcmp(joined->reason, "error") == 0;
    summary->unfinished += !*joined->reason;
    summary->slow += request.delay_ns > joined->seen_ns / 3;
    add_known(&summary->prompt_tokens, joined->prompt_tokens);
    add_known(&summary->cached_tokens, joined->cached_tokens);
    add_known(&summary->generated_tokens, joined->generated_tokens);
    add_known(&summary->device_ns, joined->device_ns);
    const uint64_t times[REQUEST_TIMES] = {joined->queue_ns, joined->first_token_ns, FIGURE_UNKNOWN,
                                           joined->duration_ns};
    for (enum request_time which = 0; which < REQUEST_TIMES; which++)
        need_memory(times[which] == FIGURE_UNKNOWN || histogram_add(&summary->times[which], times[which]));
    if (request.cause)
        KEEP_LARGEST(summary->slowest, summary->slowest_count, request, delay_ns);
}

void request_summary_clear(struct request_summary *summary)
{
    for (enum request_time which = 0; which < REQUEST_TIMES; which++)
        histogram_clear(&summary->times[which]);
    *summary = (struct request_summary){0};
}

struct request_percentiles request_percentiles(const struct request_summary *summary, enum request_time which)
{
    static const char *const keys[REQUEST_TIMES] = {"queue", "first_token", "token_gap", "duration"};
    static const char *const words[REQUEST_TIMES] = {"in the queue", "to the first token", "between tokens",
                                                     "whole request"};
    const struct histogram *times = &summary->times[which];
    return (struct request_percentiles){keys[which],
                                        words[which],
                                        times->count,
                                        histogram_percentile(times, 50),
                                        histogram_percentile(times, 90),
                                        histogram_percentile(times, 99),
                                        times->count ? times->max : FIGURE_UNKNOWN};
}

static bool list_request(void *user, const struct joined_request *joined)
{
    struct request_list *list = user;
    if (list->requests.count == LISTED_REQUESTS_MAX)
        return FAILED("there are over %d requests to list: choose fewer with --since or --until", LISTED_REQUESTS_MAX);
    need_memory(LIST_APPEND(list->requests, request_keep(joined)));
    return true;
}

struct subscriber request_list_start(struct request_list *list)
{
    *list = (struct request_list){0};
    return (struct subscriber){list, .request = list_request};
}

/* What is unknown comes last. */
static uint64_t sort_value(const struct request *request, enum sort_key key)
{
    const struct joined_request *figures = &request->figures;
    const uint64_t values[SORT_KEY_COUNT] = {[SORT_TOTAL] = figures->device_ns,
                                             [SORT_TIME] = figures->duration_ns,
                                             [SORT_EXCESS] = request->delay_ns,
                                             [SORT_GAP] = figures->token_gap_max_ns,
                                             [SORT_TOKENS] = figures->generated_tokens};
    return values[key] + 1;
}

static int compare_requests(const void *a, const void *b, void *key)
{
    const struct request *left = a;
    const struct request *right = b;
    int order = COMPARE(sort_value(right, *(enum sort_key *)key), sort_value(left, *(enum sort_key *)key));
    order = order ? order : COMPARE(left->figures.started_ns, right->figures.started_ns);
    return order ? order : COMPARE(left->figures.number, right->figures.number);
}

void request_list_order(struct request_list *list, const struct row_choice *order)
{
    enum sort_key key = order->sort;
    g_qsort_with_data(list->requests.items, (int)list->requests.count, sizeof(struct request), compare_requests, &key);
    list->requests.count = choice_limit(order, list->requests.count);
}
