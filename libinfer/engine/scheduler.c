#include "engine/scheduler.h"

#include "base/error.h"
#include "base/util.h"

#include <stdlib.h>

/* What is left of the run being put together, and what it has so far. */
struct budget {
    uint32_t tokens, chunks;
    uint32_t decodes, warm_ups;
};

infer_status scheduler_init(struct scheduler *scheduler, const struct batcher_options *limits, struct tracer *tracer)
{
    *scheduler = (struct scheduler){
        .parallel = limits->spans,
        .batch = limits->tokens,
        .spans = calloc(limits->spans, sizeof *scheduler->spans),
        .owners = calloc(limits->spans, sizeof *scheduler->owners),
        .slot_taken = calloc(limits->spans, sizeof *scheduler->slot_taken),
    };
    TAILQ_INIT(&scheduler->running);
    TAILQ_INIT(&scheduler->waiting);
    if (!scheduler->spans || !scheduler->owners || !scheduler->slot_taken)
        return FAIL_NO_MEMORY();
    TRY(request_tracer_init(&scheduler->trace, tracer, limits->spans));
    return pages_init(&scheduler->pages, limits->pages, tracer_context_id(tracer));
}

void scheduler_clear(struct scheduler *scheduler)
{
    pages_clear(&scheduler->pages);
    free(scheduler->trace.words);
    free(scheduler->spans);
    free(scheduler->owners);
    free(scheduler->slot_taken);
}

void scheduler_add(struct scheduler *scheduler, struct request *request)
{
    request->facts.number = scheduler->submitted++;
    TAILQ_INSERT_TAIL(&scheduler->waiting, request, link);
    scheduler->waiting_count++;
    trace_request(&scheduler->trace, &request->facts, "arrived", "");
}

/* The last page goes first, so that a prefix outlives what follows it. */
static void stop_running(struct scheduler *scheduler, struct request *request)
{
    while (request->page_count)
        pages_release(&scheduler->pages, request->pages[--request->page_count]);
    scheduler->slot_taken[request->slot] = false;
    TAILQ_REMOVE(&scheduler->running, request, link);
    scheduler->running_count--;
}

static void stop_waiting(struct scheduler *scheduler, struct request *request)
{
    TAILQ_REMOVE(&scheduler->waiting, request, link);
    scheduler->waiting_count--;
}

void scheduler_end(struct scheduler *scheduler, struct request *request, infer_finish finish)
{
    if (request->page_count)
        stop_running(scheduler, request);
    else
        stop_waiting(scheduler, request);
    trace_request(&scheduler->trace, &request->facts, "ended", infer_finish_name(finish));
    request_free(request);
}

struct request *scheduler_find(const struct scheduler *scheduler, uint64_t number)
{
    struct request *request = TAILQ_FIRST(&scheduler->waiting);
    if (!request || request->facts.number > number)
        request = TAILQ_FIRST(&scheduler->running);
    while (request && request->facts.number < number)
        request = TAILQ_NEXT(request, link);
    return request && request->facts.number == number ? request : NULL;
}

static uint32_t pages_needed(const struct request *request)
{
    return (uint32_t)div_up(request_length(request), PAGE_TOKENS);
}

static bool reuses(const struct request *request)
{
    return !(request->flags & INFER_REQUEST_NO_REUSE);
}

/* Its full pages stay published, so it need compute again only those that others take meanwhile. */
static void preempt(struct scheduler *scheduler, struct request *request)
{
    stop_running(scheduler, request);
    TAILQ_INSERT_HEAD(&scheduler->waiting, request, link);
    scheduler->waiting_count++;
    scheduler->preemptions++;
    trace_request(&scheduler->trace, &request->facts, "preempted", "");
}

/* Gives a page to each request whose latest token begins one. */
static void grow(struct scheduler *scheduler)
{
    for (struct request *request = TAILQ_FIRST(&scheduler->running); request; request = TAILQ_NEXT(request, link)) {
        if (request->page_count == pages_needed(request))
            continue;
        while (scheduler->pages.free_count == 0) {
            struct request *youngest = TAILQ_LAST(&scheduler->running, request_list);
            preempt(scheduler, youngest);
            if (youngest == request)
                return;
        }
        request->pages[request->page_count++] = pages_take(&scheduler->pages);
    }
}

/* Lists the published pages that begin the request, short of its last token, which must run to give logits.
 * Returns how many there are. `*held` counts those that another request holds. */
static uint32_t find_prefix(const struct pages *pages, struct request *request, uint32_t *held)
{
    uint32_t count = 0, most = reuses(request) ? (request_length(request) - 1) / PAGE_TOKENS : 0;
    for (request->prefix = EMPTY_PREFIX; count < most; count++) {
        const struct page *page = pages_find(pages, request->prefix, request->tokens + (size_t)count * PAGE_TOKENS);
        if (!page)
            break;
        request->pages[count] = (uint32_t)(page - pages->all);
        request->prefix = page->prefix;
        *held += page->holders > 0;
    }
    return count;
}

static uint32_t free_slot(const struct scheduler *scheduler)
{
    uint32_t slot = 0;
    while (scheduler->slot_taken[slot])
        slot++;
    return slot;
}

/* A request gets pages for all its tokens or none. It must leave one for each that runs, or else it would soon be
 * preempted. */
static bool admit(struct scheduler *scheduler, struct request *request)
{
    struct pages *pages = &scheduler->pages;
    uint32_t held = 0, found = find_prefix(pages, request, &held), needed = pages_needed(request);
    if (needed - held + scheduler->running_count > pages->free_count)
        return false;
    for (uint32_t i = 0; i < found; i++)
        pages_hold(pages, request->pages[i]);
    for (uint32_t i = found; i < needed; i++)
        request->pages[i] = pages_take(pages);
    request->page_count = needed;
    request->slot = free_slot(scheduler);
    scheduler->slot_taken[request->slot] = true;
    request->computed = found * PAGE_TOKENS;

    stop_waiting(scheduler, request);
    TAILQ_INSERT_TAIL(&scheduler->running, request, link);
    scheduler->running_count++;
    if (!request->facts.admitted_ns) {
        request->facts.admitted_ns = now_ns();
        request->facts.cached_tokens = request->computed;
    }
    trace_request(&scheduler->trace, &request->facts, "admitted", "");
    return true;
}

/* Pages are published ahead of the run that fills them. Each layer writes its cache before it reads it, so requests
 * that arrive together share their prefix too. */
static void add_span(struct scheduler *scheduler, struct request *request, struct budget *budget)
{
    uint32_t position = request->computed, left = request_length(request) - position, count = MIN(left, budget->tokens);
    bool sampled = count == left;
    scheduler->owners[scheduler->span_count] = request;
    scheduler->spans[scheduler->span_count++] = (struct span){
        .tokens = request->tokens + position,
        .count = count,
        .position = position,
        .pages = request->pages,
        .slot = request->slot,
        .wants_logits = sampled,
        .draw = sampled ? next_draw(request->sampler) : (struct draw){0},
    };
    request->computed += count;
    for (size_t i = position / PAGE_TOKENS; reuses(request) && i < request->computed / PAGE_TOKENS; i++)
        request->prefix =
            pages_publish(&scheduler->pages, request->pages[i], request->prefix, request->tokens + i * PAGE_TOKENS);

    budget->tokens -= count;
    budget->chunks -= count > 1;
    budget->decodes += left == 1 && request->facts.generated_tokens;
    budget->warm_ups += request->facts.hidden;
    if (!request->facts.hidden)
        trace_share(&scheduler->trace, (struct share){request->facts.number, position, count, sampled});
}

static bool is_decoding(const struct request *request)
{
    return request_length(request) - request->computed == 1;
}

void scheduler_plan(struct scheduler *scheduler)
{
    grow(scheduler);
    struct budget budget = {.tokens = scheduler->batch, .chunks = MAX_CHUNKS};
    scheduler->span_count = 0;
    struct request *request;
    for (request = TAILQ_FIRST(&scheduler->running); request; request = TAILQ_NEXT(request, link))
        if (is_decoding(request))
            add_span(scheduler, request, &budget);
    /* A request is admitted only once those ahead of it are through their prompts. So only the youngest can be in the
     * middle of its own, and every page that it shares has been or is being computed. */
    request = TAILQ_LAST(&scheduler->running, request_list);
    if (request && request->computed < request_length(request))
        add_span(scheduler, request, &budget);
    while (budget.tokens && budget.chunks && scheduler->running_count < scheduler->parallel &&
           (request = TAILQ_FIRST(&scheduler->waiting)) && admit(scheduler, request))
        add_span(scheduler, request, &budget);

    scheduler->phase = budget.warm_ups == scheduler->span_count  ? INFER_PHASE_WARMUP
                       : budget.decodes == scheduler->span_count ? INFER_PHASE_DECODE
                       : budget.decodes                          ? INFER_PHASE_MIXED
                                                                 : INFER_PHASE_PREFILL;
    trace_shares(&scheduler->trace);
}
