/* Adds what the join gives out to the record of its source and interval. */
#include "analyzer/analysis/diff/labels.h"
#include "analyzer/analysis/fold.h"
#include "analyzer/base/message.h"
#include "analyzer/history/writer.h"

/* A busy model's record takes a few MB. */
enum { OPEN_RECORDS_MAX = 24, OPEN_RECORDS_OF_A_SOURCE = 2 };

/* A context that keeps losing runs has its oldest gaps filled, since those runs will never come. */
enum { RANGES_MAX = 1024 };

static int64_t find_source(struct history *history, const struct context_summary *context)
{
    struct source source = {.described = *context};
    const char **texts[] = {SOURCE_TEXTS(&source.described)};
    uint64_t hash = 0;
    for (size_t i = 0; i < LENGTH_OF(texts); i++) {
        *texts[i] = string_pool_add(&history->strings, *texts[i] ? *texts[i] : "");
        need_memory(*texts[i]);
        hash = hash_mix_text(hash, *texts[i]);
    }
    source.id = (int64_t)(hash >> 1 | 1);
    if (!g_hash_table_contains(history->sources, &source.id))
        g_hash_table_add(history->sources, g_memdup2(&source, sizeof source));
    return source.id;
}

int64_t history_no_source(struct history *history)
{
    return find_source(history, &(struct context_summary){0});
}

static struct known_context *hear(struct history *history, const struct context_summary *context)
{
    struct known_context *known = history_context(history, context->event.context);
    if (!known->heard || known->described != context->described)
        known->source = find_source(history, context);
    known->heard = true;
    known->described = context->described;
    return known;
}

/* Notes the number, and returns whether the history lacked it. */
static bool is_new(GArray *ranges, uint64_t number)
{
    if (number == UINT64_MAX || ranges_have(ranges, number))
        return false;
    ranges_add(ranges, number, number + 1);
    if (ranges->len > RANGES_MAX)
        ranges_add(ranges, g_array_index(ranges, struct range, 0).end, g_array_index(ranges, struct range, 1).first);
    return true;
}

struct open_record *history_record(struct history *history, int64_t source, uint64_t context, uint64_t time_ns)
{
    uint64_t interval_ns = history->limits.interval_ns;
    int64_t since = (int64_t)((time_ns - time_ns % interval_ns) / SECOND_NS);
    context = source ? 0 : context;
    GList *stale = history->open.length < OPEN_RECORDS_MAX ? NULL : history->open.tail;
    unsigned alike = 0;
    for (GList *link = history->open.head; link; link = link->next) {
        struct open_record *open = link->data;
        if (open->stored.source != source || open->context != context)
            continue;
        if (open->stored.since == since) {
            g_queue_unlink(&history->open, link);
            g_queue_push_head_link(&history->open, link);
            open->changed = true;
            return open;
        }
        stale = ++alike == OPEN_RECORDS_OF_A_SOURCE ? link : stale;
    }
    if (stale) {
        history_close_record(history, stale->data);
        g_queue_delete_link(&history->open, stale);
    }
    struct open_record open = {{.source = source, .since = since, .until = since + (int64_t)(interval_ns / SECOND_NS)},
                               context,
                               .changed = true,
                               .record = record_create((1U << RECORD_KINDS) - 1, STORED_GROUPINGS)};
    g_queue_push_head(&history->open, g_memdup2(&open, sizeof open));
    return history->open.head->data;
}

/* A server's runs have hundreds of token counts, and each would have its own rows by shape. So a history's shapes
 * have a range in place of the count, such as "m=4096 k=4096 tokens=17-32". */
static void name_tokens(char *shape, size_t size, const struct run_lengths *lengths)
{
    g_autofree char *fixed = fold_shape(shape);
    const char *space = *fixed ? " " : "";
    uint32_t most = lengths->of[AXIS_TOKENS];
    if (most > 2)
        snprintf(shape, size, "%s%stokens=%u-%u", fixed, space, most / 2 + 1, most);
    else
        snprintf(shape, size, most ? "%s%stokens=%u" : "%s", fixed, space, most);
}

/* The lengths are rounded up to those ranges, which spares most runs all work on strings. Every sum is still that of
 * the true ones. */
static void add_to_profile(struct record *record, const struct joined_run *run)
{
    struct run_figures rounded = *run->figures;
    uint32_t *lengths = rounded.lengths.of;
    uint32_t tokens = lengths[AXIS_TOKENS];
    lengths[AXIS_TOKENS] = (uint32_t)round_up_to_bits(tokens, 1);
    lengths[AXIS_OUTPUTS] = (uint32_t)round_up_to_bits(lengths[AXIS_OUTPUTS], 1);
    struct phase_profile *phase = &record->summary.profile->phases[phase_named(rounded.phase)];
    record->summary.profile->reshape = name_tokens;
    need_memory(profile_add_run(record->summary.profile, &rounded));
    phase->tokens += (uint64_t)tokens - lengths[AXIS_TOKENS];
    phase->inferred |= run->inferred;
    fusions_add_run(&record->fusions, &rounded, lengths[AXIS_TOKENS] ? (double)tokens / lengths[AXIS_TOKENS] : 1);
}

/* The monitor's session has no detail events, so every run has its plan. */
static bool add_run(void *user, const struct joined_run *run)
{
    struct history *history = user;
    struct known_context *context = hear(history, run->context);
    if (!run->event || !is_new(context->numbers[NUMBERED_RUNS], run->event->run.run))
        return true;
    const struct run_figures *figures = run->figures;
    context->latest_ns = run->context->epoch_ns + run->event->start_ns;
    struct open_record *open = history_record(history, context->source, 0, context->latest_ns);
    open->stored.runs++;
    struct tally *tally = tally_of(open->record->tallies, "runs", phase_names[phase_named(figures->phase)]);
    tally_add_time(tally, figure_add(figures->wall_ns, figures->wait_ns));
    tally->sums[1] += figures->lengths.of[AXIS_TOKENS];
    tally->sums[2]++;
    work_add_run(open->record->work, figures);
    add_to_profile(open->record, run);
    return true;
}

/* A time of 0 stands for that of the context's latest run. */
static struct tallies *tallies_of(struct history *history, uint64_t id, uint64_t time_ns)
{
    const struct known_context *context = history_context(history, id);
    time_ns = time_ns ? time_ns : context->latest_ns;
    time_ns = time_ns ? time_ns : (uint64_t)g_get_real_time() * 1000;
    return history_record(history, context->source, id, time_ns)->record->tallies;
}

/* It counts in the interval in which it ended, which is still open. */
static bool add_request(void *user, const struct joined_request *request)
{
    struct known_context *context = hear(user, request->context);
    if (!*request->reason || !is_new(context->numbers[NUMBERED_REQUESTS], request->number))
        return true;
    uint64_t ended_ns = figure_add(request->started_ns, request->duration_ns);
    struct tallies *tallies = tallies_of(user, context->id, ended_ns == FIGURE_UNKNOWN ? 0 : ended_ns);
    struct request_summary one = {0};
    request_summary_add(&one, request);
    const uint64_t sums[TALLY_SUMS] = {[SUM_REQUESTS] = 1,
                                       [SUM_PROMPT] = one.prompt_tokens,
                                       [SUM_CACHED] = one.cached_tokens,
                                       [SUM_GENERATED] = one.generated_tokens,
                                       [SUM_DEVICE_NS] = one.device_ns,
                                       [SUM_INFERRED] = one.inferred,
                                       [SUM_SLOW] = one.slow};
    tally_add_sums(tally_of(tallies, "requests", request->reason), sums);
    for (enum request_time which = 0; which < REQUEST_TIMES; which++)
        if (one.times[which].count)
            tally_add_time(tally_of(tallies, "latency", latency_names[which]), one.times[which].max);
    request_summary_clear(&one);
    return true;
}

static bool add_token_gap(void *user, const struct context_summary *context, uint64_t gap_ns)
{
    struct history *history = user;
    if (history->replaying)
        return true;
    struct tallies *tallies = tallies_of(history, hear(history, context)->id, 0);
    tally_add_time(tally_of(tallies, "latency", latency_names[REQUEST_TOKEN_GAP]), gap_ns);
    return true;
}

static bool add_gpu_use(void *user, const struct context_summary *context, enum phase phase, const struct gpu_use *use)
{
    struct history *history = user;
    if (history->replaying)
        return true;
    struct tallies *tallies = tallies_of(history, context->event.context, 0);
    struct tally *tally = tally_of(tallies, "gpu", phase_names[phase]);
    tally_add_sums(tally, use->sums);
    if (!*tally->example)
        tally_set_example(tallies, tally, use->throttled);
    return true;
}

static bool add_stall(void *user, const struct origin *origin, const struct stall_event *stall)
{
    struct history *history = user;
    if (history->replaying)
        return true;
    struct tallies *tallies = tallies_of(history, stall->context, origin->time_ns);
    struct tally *tally = tally_of(tallies, "stall", stall->kind);
    if (!tally->times.count || stall->duration_ns > tally->times.max)
        tally_set_example(tallies, tally, stall->what);
    tally_add_time(tally, stall->duration_ns);
    tally->sums[1] = figure_add(tally->sums[1], stall->bytes);
    return true;
}

static bool add_error(void *user, const struct origin *origin, const struct error_event *error)
{
    struct history *history = user;
    if (history->replaying)
        return true;
    struct tallies *tallies = tallies_of(history, error->context, origin->time_ns);
    struct tally *tally = tally_of(tallies, "error", error->status);
    if (!tally->sums[0]++)
        tally_set_example(tallies, tally, error->message);
    return true;
}

static bool add_missed(void *user, const struct missed_event *missed)
{
    struct history *history = user;
    if (!history->replaying)
        tally_of(tallies_of(history, missed->context, 0), "missed", missed->reason)->sums[0] += missed->count;
    return true;
}

/* A program that fails before its first run is named only here. */
static bool end_context(void *user, const struct context_summary *context)
{
    hear(user, context);
    return true;
}

struct subscriber history_subscriber(struct history *history)
{
    return (struct subscriber){history,
                               .run = add_run,
                               .stall = add_stall,
                               .error = add_error,
                               .missed = add_missed,
                               .request = add_request,
                               .token_gap = add_token_gap,
                               .gpu_use = add_gpu_use,
                               .context_end = end_context};
}

static struct tallies *tallies_of_none(struct history *history, uint64_t now_ns)
{
    return history_record(history, history_no_source(history), 0, now_ns)->record->tallies;
}

void history_count_loss(struct history *history, const struct loss *loss, uint64_t now_ns)
{
    if (!history->replaying && !diagnostics_are_complete(&(struct diagnostics){.loss = *loss}))
        tallies_add_loss(tallies_of_none(history, now_ns), loss);
}

void history_count_outage(struct history *history, const char *why, uint64_t now_ns)
{
    tally_of(tallies_of_none(history, now_ns), "outage", why)->sums[0]++;
}
