/* Pairs each run's times with its requests, puts the runs in order, and shares each one's time out by work. */
#include "analyzer/join/state.h"

/* So many runs and shares may wait. That is far more than come between two definitions of a plan. */
enum { WAITING_MAX = 1 << 16, SHARES_MAX = 1 << 14, STALLS_MAX = 4096 };

struct waiting_run {
    uint64_t number;
    uint64_t flushes; /* before its first half came */
    uint64_t *words;  /* of its shares; NULL until they come */
    uint32_t count;   /* of those */
    enum { UNTOLD, ALL_NEW, CONTINUING } requests;
    bool timed; /* the times have come */
    uint64_t start_ns;
    uint64_t wall_ns;
    uint64_t span_ns;
    uint64_t attention_ns;
};

static struct waiting_run *run_at(const struct shared_runs *shared, unsigned place)
{
    return &g_array_index(shared->waiting, struct waiting_run, place);
}

/* Of the first run that is not before that one. */
static unsigned place_of(const struct shared_runs *shared, uint64_t number)
{
    unsigned low = 0;
    for (unsigned high = shared->waiting->len; low < high;) {
        unsigned middle = low + (high - low) / 2;
        if (run_at(shared, middle)->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* NULL where it comes too late. */
static struct waiting_run *find_run(const struct join *join, struct shared_runs *shared, uint64_t number)
{
    if (number < shared->next || number == UINT64_MAX)
        return NULL;
    if (!shared->waiting)
        shared->waiting = g_array_new(false, false, sizeof(struct waiting_run));
    unsigned low = place_of(shared, number);
    if (low == shared->waiting->len || run_at(shared, low)->number != number) {
        g_array_insert_vals(shared->waiting, low, &(struct waiting_run){number, .flushes = join->flushes}, 1);
        shared->weight++;
    }
    return run_at(shared, low);
}

static struct share share_at(const struct waiting_run *run, uint32_t place)
{
    return share_unpack(run->words + (size_t)place * SHARE_WORDS);
}

static double attended(struct share share)
{
    return share.tokens * (share.position + (share.tokens + 1.0) / 2);
}

/* A draft of speculative decoding passes for a prompt too, as it holds the others up alike. */
static bool is_prompt(struct share share)
{
    return share.tokens > 1 || !share.sampled;
}

/* Attention's time is shared by the positions attended, and the rest by tokens. The fractions add up to 1. */
static void find_fractions(const struct waiting_run *run, double *fractions)
{
    double tokens = 0;
    double positions = 0;
    for (uint32_t i = 0; i < run->count; i++) {
        tokens += share_at(run, i).tokens;
        positions += attended(share_at(run, i));
    }
    double attention = run->span_ns ? fmin((double)run->attention_ns / (double)run->span_ns, 1) : 0;
    for (uint32_t i = 0; i < run->count; i++) {
        struct share share = share_at(run, i);
        fractions[i] = tokens > 0 ? attention * attended(share) / positions + (1 - attention) * share.tokens / tokens
                                  : 1.0 / run->count;
    }
}

static uint64_t part_of(uint64_t ns, double fraction)
{
    return (uint64_t)fmin(fmin((double)ns * fraction + 0.5, (double)ns), 0x1p63);
}

/* Takes out the stalls that began before the run's end, and adds up their time until then. */
static void take_stalls(GArray *stalls, struct turn *turn)
{
    unsigned count = 0;
    for (; stalls && count < stalls->len && g_array_index(stalls, struct range, count).first < turn->end_ns; count++) {
        struct range stall = g_array_index(stalls, struct range, count);
        uint64_t end_ns = min_u64(stall.end, turn->end_ns);
        turn->stalls_ns += end_ns - stall.first;
        turn->stalls_within_ns += end_ns - min_u64(max_u64(stall.first, turn->start_ns), end_ns);
    }
    if (count)
        g_array_remove_range(stalls, 0, count);
}

static void share_out(struct join *join, struct joined_context *context, const struct waiting_run *run)
{
    struct shared_runs *shared = &context->shared;
    struct turn turn = {.run = run->number,
                        .start_ns = run->start_ns,
                        .end_ns = figure_add(run->start_ns, run->wall_ns),
                        .largest_request = FIGURE_UNKNOWN};
    take_stalls(shared->stalls, &turn);
    uint64_t busy_ns = min_u64(run->span_ns, run->wall_ns - turn.stalls_within_ns);
    g_autofree double *fractions = g_new(double, run->count);
    find_fractions(run, fractions);
    for (uint32_t i = 0; i < run->count; i++) {
        uint64_t ns = is_prompt(share_at(run, i)) ? part_of(busy_ns, fractions[i]) : 0;
        turn.prompts_ns += ns;
        turn.largest_request = ns > turn.largest_ns ? share_at(run, i).request : turn.largest_request;
        turn.largest_ns = max_u64(turn.largest_ns, ns);
    }
    shared->prompts_ns += turn.prompts_ns;
    shared->stalls_ns += turn.stalls_ns;
    double passed = 0;
    uint64_t given = 0;
    for (uint32_t i = 0; i < run->count; i++) {
        passed += fractions[i];
        uint64_t upto = i + 1 == run->count ? run->span_ns : part_of(run->span_ns, passed);
        turn.share = share_at(run, i);
        turn.device_ns = run->span_ns == FIGURE_UNKNOWN ? FIGURE_UNKNOWN : upto - given;
        turn.own_prompt_ns = is_prompt(turn.share) ? part_of(busy_ns, fractions[i]) : 0;
        given = upto;
        requests_add_turn(join, context, &turn);
    }
}

static void pass_runs(struct join *join, struct joined_context *context, unsigned count)
{
    struct shared_runs *shared = &context->shared;
    for (unsigned i = 0; i < count; i++) {
        const struct waiting_run *run = run_at(shared, i);
        shared->holes += run->number != shared->next || !run->timed || !run->words;
        shared->next = run->number + 1;
        shared->weight -= 1 + run->count;
        if (run->timed && run->words)
            share_out(join, context, run);
        else if (run->timed)
            take_stalls(shared->stalls, &(struct turn){.end_ns = figure_add(run->start_ns, run->wall_ns)});
        if (run->timed) {
            shared->began_ns = run->start_ns;
            requests_release(join, context);
        }
        g_free(run->words);
    }
    if (count)
        g_array_remove_range(shared->waiting, 0, count);
}

/* Most contexts never have a request, so they keep only their last few runs. */
static void keep_within_bounds(struct join *join, struct joined_context *context)
{
    if (context->shared.weight > (context->requests ? WAITING_MAX : 2 * RECENT_RUNS))
        pass_runs(join, context, (context->shared.waiting->len + 1) / 2);
}

void shares_add(struct join *join, const struct run_requests_event *event)
{
    struct joined_context *context = context_of(join, event->context);
    struct chunk chunk = event->chunk;
    if (context->refused || chunk.total % SHARE_WORDS || chunk.total > SHARES_MAX * SHARE_WORDS)
        return;
    requests_expect(context);
    if (payloads_add(join->share_payloads, context->id, event->run, &chunk) != PAYLOAD_WHOLE)
        return;
    struct waiting_run *run = find_run(join, &context->shared, event->run);
    if (!run || run->words)
        return;
    run->words = g_memdup2(chunk.words, chunk.count * sizeof *chunk.words);
    run->count = chunk.count / SHARE_WORDS;
    context->shared.weight += run->count;
    uint64_t earlier = context->shared.requests;
    run->requests = earlier ? ALL_NEW : UNTOLD;
    for (uint32_t i = 0; i < run->count; i++) {
        run->requests = share_at(run, i).request < earlier ? CONTINUING : run->requests;
        context->shared.requests = max_u64(context->shared.requests, share_at(run, i).request + 1);
    }
    keep_within_bounds(join, context);
}

bool shares_know_wait(const struct shared_runs *shared, uint64_t number, bool *waited)
{
    unsigned place = shared->requests ? place_of(shared, number) : 0;
    const struct waiting_run *run = shared->requests && place < shared->waiting->len ? run_at(shared, place) : NULL;
    *waited = run && run->requests == CONTINUING;
    return run && run->number == number && run->requests != UNTOLD;
}

void shares_add_run(struct join *join, struct joined_context *context, const struct run_timings_event *event,
                    const struct run_figures *figures, uint64_t attention_ns)
{
    struct waiting_run *run = find_run(join, &context->shared, event->run.run);
    if (!run)
        return;
    run->timed = true;
    run->start_ns = event->start_ns;
    run->wall_ns = figures->wall_ns;
    run->span_ns = figures->span_ns;
    run->attention_ns = attention_ns;
    keep_within_bounds(join, context);
}

void shares_add_stall(struct join *join, struct joined_context *context, const struct stall_event *stall)
{
    struct shared_runs *shared = &context->shared;
    uint64_t end_ns = figure_add(stall->start_ns, stall->duration_ns);
    if (!context->requests || stall_is_routine(stall) || end_ns < shared->began_ns || end_ns == FIGURE_UNKNOWN)
        return;
    if (!shared->stalls)
        shared->stalls = ranges_new();
    if (shared->stalls->len == STALLS_MAX && shared->waiting)
        pass_runs(join, context, (shared->waiting->len + 1) / 2);
    if (shared->stalls->len < STALLS_MAX)
        ranges_add(shared->stalls, stall->start_ns, end_ns);
}

/* What is absent has until the next flush to come. A run that lacks nothing need not wait for that. */
void shares_flush(struct join *join, struct joined_context *context, bool all)
{
    const struct shared_runs *shared = &context->shared;
    unsigned count = 0;
    for (unsigned i = 0; shared->waiting && i < shared->waiting->len; i++) {
        const struct waiting_run *run = run_at(shared, i);
        bool is_next = count == i && run->number == (i ? run[-1].number + 1 : shared->next);
        if (all || run->flushes < join->flushes || (is_next && run->timed && run->words))
            count = i + 1;
    }
    pass_runs(join, context, count);
}

void shares_clear(struct shared_runs *shared)
{
    for (unsigned i = 0; shared->waiting && i < shared->waiting->len; i++)
        g_free(run_at(shared, i)->words);
    g_clear_pointer(&shared->waiting, g_array_unref);
    g_clear_pointer(&shared->stalls, g_array_unref);
}
