#include "analyzer/analysis/runs/runs.h"

#include "analyzer/analysis/runs/explain.h"
#include "analyzer/base/message.h"
#include "tracepoints/base/plain_text.h"

#include <inttypes.h>

/* Keeps sums and differences of damaged figures in range. It is 36 years. */
#define LONGEST_NS (UINT64_C(1) << 60)

struct kept_stall {
    struct stall_event event;
    struct origin origin;
};

struct begun_run {
    struct run run; /* it begins with the context's id, which is the key */
    char label[RUN_LABEL_MAX];
};

static bool on_stall(void *user, const struct origin *origin, const struct stall_event *event)
{
    struct run_analysis *analysis = user;
    if (stall_is_routine(event))
        return true;
    struct kept_stall *stall = &analysis->stalls[analysis->stall_count++ % STALLS_KEPT];
    *stall = (struct kept_stall){*event, *origin};
    stall->origin.host = peers_intern(&analysis->groups, origin->host);
    stall->event.kind = peers_intern(&analysis->groups, event->kind);
    stall->event.what = peers_intern(&analysis->groups, event->what);
    return true;
}

/* The run's label is kept in `label`. */
static struct run run_from(const struct run_event *event, uint64_t started_ns, char label[RUN_LABEL_MAX])
{
    g_strlcpy(label, event->label ? event->label : "", RUN_LABEL_MAX);
    plain_text_fix(label);
    return (struct run){event->context,
                        event->run,
                        started_ns,
                        .tokens = event->tokens,
                        .kv = event->kv,
                        .phase = phase_named(event->phase),
                        .label = *label ? label : NULL};
}

static bool on_begin(void *user, const struct run_event *event, uint64_t time_ns)
{
    struct run_analysis *analysis = user;
    struct begun_run *begun = g_hash_table_lookup(analysis->begun, &event->context);
    if (!begun) {
        begun = g_new0(struct begun_run, 1);
        begun->run.context = event->context;
        g_hash_table_add(analysis->begun, begun);
    }
    if (event->run >= begun->run.number)
        begun->run = run_from(event, time_ns, begun->label);
    return true;
}

/* NULL where the trace lacks the run's beginning. */
static struct explained_run *add_unfinished(struct run_analysis *analysis, uint64_t context, uint64_t number)
{
    const struct begun_run *begun = g_hash_table_lookup(analysis->begun, &context);
    if (!begun || begun->run.number != number)
        return NULL;
    struct explained_run *run = LIST_ADD(analysis->unfinished);
    need_memory(run);
    run->run = run_keep(&begun->run, NULL);
    run->phase = phase_names[begun->run.phase];
    run->why = "in flight when the program or the trace ended";
    return run;
}

static bool on_error(void *user, const struct origin *origin, const struct error_event *error)
{
    (void)origin;
    struct run_analysis *analysis = user;
    struct explained_run *run =
        analysis->unfinished.count < UNFINISHED_RUNS_MAX ? add_unfinished(analysis, error->context, error->run) : NULL;
    if (!run)
        return true;
    run->status = peers_intern(&analysis->groups, error->status);
    run->message = peers_intern(&analysis->groups, error->message);
    g_autofree char *why = g_strdup_printf("in flight at an error: %s: %s", run->status, run->message);
    run->why = peers_intern(&analysis->groups, why);
    return true;
}

/* How long stalls took before a run's first submit, and from then to its end. */
struct stalled {
    uint64_t before;
    uint64_t during;
};

/* A stall of no context may be another process's, so it only explains time that counts anyway. */
static struct stalled find_stalls(const struct run_analysis *analysis, const struct joined_run *joined, uint64_t wall,
                                  struct run *run)
{
    const struct context_summary *context = joined->context;
    uint64_t start = joined->event->start_ns;
    uint64_t since = run->gap_ns == FIGURE_UNKNOWN && run->number ? start : start - min_u64(start, run->gap_ns);
    uint64_t longest = 0;
    struct stalled stalled = {0};
    for (uint64_t i = analysis->stall_count; i && analysis->stall_count - i < STALLS_KEPT; i--) {
        const struct kept_stall *stall = &analysis->stalls[(i - 1) % STALLS_KEPT];
        const struct stall_event *event = &stall->event;
        if (stall->origin.time_ns < context->epoch_ns + since)
            break;
        uint64_t end = figure_add(event->start_ns, event->duration_ns);
        bool during = end > start;
        bool ours = event->context
                        ? event->context == run->context
                        : !during && joined->figures->wait_ns && strcmp(stall->origin.host, context->host) == 0;
        if (!ours || event->start_ns < since || end > figure_add(start, wall))
            continue;
        run->stalls++;
        uint64_t *total = during ? &stalled.during : &stalled.before;
        *total = figure_add(*total, event->duration_ns);
        if (event->duration_ns >= longest) {
            longest = event->duration_ns;
            run->stall_kind = event->kind;
            run->stall_what = event->what;
        }
    }
    stalled.before = min_u64(min_u64(stalled.before, start - since), LONGEST_NS);
    return stalled;
}

static void divide_time(struct run *run, const struct run_figures *figures, uint64_t wall, struct stalled stalled)
{
    uint64_t *parts = run->parts;
    parts[PART_STALLS] = stalled.before;
    if (figures->wait_ns)
        parts[PART_GAP] = min_u64(run->gap_ns, LONGEST_NS) - parts[PART_STALLS];
    if (figures->span_ns != FIGURE_UNKNOWN) {
        parts[PART_STEPS] = min_u64(figures->span_ns - figures->idle_ns, wall);
        parts[PART_IDLE] = min_u64(figures->idle_ns, wall - parts[PART_STEPS]);
    }
    parts[PART_WAIT] = wall - parts[PART_STEPS] - parts[PART_IDLE];
    run->time_ns = parts[PART_STALLS] + parts[PART_GAP] + wall;
    /* A stall in the middle of a run costs only the time in which the device had no work. */
    for (enum run_part part = PART_IDLE; part <= PART_WAIT; part++) {
        uint64_t moved = min_u64(stalled.during, parts[part]);
        stalled.during -= moved;
        parts[part] -= moved;
        parts[PART_STALLS] += moved;
    }
}

bool run_is_chosen(const struct run_choice *choice, uint64_t context, uint64_t number)
{
    if (choice->kind != CHOOSE_ONE || number != choice->number)
        return choice->kind == CHOOSE_ALL;
    char id[sizeof choice->context];
    snprintf(id, sizeof id, "%016" PRIx64, context);
    return strncasecmp(id, choice->context, strlen(choice->context)) == 0;
}

static bool add_run(struct run_analysis *analysis, const struct joined_run *joined)
{
    char label[RUN_LABEL_MAX];
    struct run run = run_from(&joined->event->run, joined->context->epoch_ns + joined->event->start_ns, label);
    run.gap_ns = joined->event->gap_ns;
    const struct card_state *card = joined->card;
    run.throttled = card && *card->throttled ? peers_intern(&analysis->groups, card->throttled) : NULL;
    run.core_mhz = card && card->core_mhz < UINT32_MAX ? (uint32_t)card->core_mhz : 0;
    uint64_t wall = min_u64(joined->figures->wall_ns, LONGEST_NS);
    divide_time(&run, joined->figures, wall, find_stalls(analysis, joined, wall, &run));
    peers_add(&analysis->groups, joined, &run);
    need_memory(histogram_add(&run_analysis_wall_times(analysis, settings_key(joined->context))[run.phase], wall));
    analysis->stalled[run.phase].runs += run.parts[PART_STALLS] > 0;
    analysis->stalled[run.phase].ns = figure_add(analysis->stalled[run.phase].ns, run.parts[PART_STALLS]);
    if (!run_is_chosen(&analysis->choice, run.context, run.number))
        return true;
    if (analysis->chosen.count == LISTED_RUNS_MAX)
        return FAILED("there are over %d runs to list: choose fewer, with --since and --until", LISTED_RUNS_MAX);
    struct run *kept = LIST_ADD(analysis->chosen);
    need_memory(kept);
    *kept = run_keep(&run, analysis->choice.kind == CHOOSE_ONE ? joined->figures : NULL);
    return true;
}

static bool add_block(struct run_analysis *analysis, const struct logged_block *block)
{
    if (analysis->choice.kind == CHOOSE_NONE)
        return true;
    if (analysis->choice.kind == CHOOSE_ONE)
        return FAILED("--run needs a trace, since a log has no single steps. For one block's rows, use "
                      "`infer-analyze --log-phases %" PRIu64 "=unknown --phase unknown`",
                      max_u64(analysis->choice.number, 1));
    if (analysis->blocks.count == LISTED_RUNS_MAX)
        return FAILED("there are over %d blocks to list: choose fewer, with --phase", LISTED_RUNS_MAX);
    struct listed_block *kept = LIST_ADD(analysis->blocks);
    need_memory(kept);
    kept->block = *block;
    snprintf(kept->phase, sizeof kept->phase, "%s%s", block->phase, block->inferred ? " (inferred)" : "");
    return true;
}

static bool on_run(void *user, const struct joined_run *run)
{
    return run->block ? add_block(user, run->block) : !run->event || add_run(user, run);
}

static bool on_context_end(void *user, const struct context_summary *context)
{
    if (context->in_flight == FIGURE_UNKNOWN)
        g_hash_table_remove(((struct run_analysis *)user)->begun, &context->event.context);
    return true;
}

struct subscriber run_analysis_start(struct run_analysis *analysis, struct run_choice choice)
{
    *analysis = (struct run_analysis){.choice = choice,
                                      .begun = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                                      .stalls = g_new(struct kept_stall, STALLS_KEPT)};
    peers_init(&analysis->groups);
    return (struct subscriber){analysis,          .begin = on_begin, .run = on_run,
                               .stall = on_stall, .error = on_error, .context_end = on_context_end};
}

static double sort_value(const struct run *run, enum sort_key key)
{
    if (key == SORT_GAP)
        return run->gap_ns == FIGURE_UNKNOWN ? -1 : (double)run->gap_ns;
    if (key == SORT_EXCESS)
        return (double)run_excess(run);
    return key == SORT_DEFAULT ? 0 : key == SORT_TOKENS ? run->tokens : (double)run->time_ns;
}

static int compare_runs(const void *a, const void *b, void *key)
{
    const struct run *left = a;
    const struct run *right = b;
    int order = COMPARE(sort_value(right, *(enum sort_key *)key), sort_value(left, *(enum sort_key *)key));
    return order ? order : COMPARE(left->started_ns, right->started_ns);
}

/* A block has no gap and no median, so those keys leave the blocks as they are. */
static int compare_blocks(const void *a, const void *b, void *key)
{
    const struct logged_block *left = a;
    const struct logged_block *right = b;
    return compare_runs(&(struct run){.time_ns = left->time_ns, .tokens = left->tokens},
                        &(struct run){.time_ns = right->time_ns, .tokens = right->tokens}, key);
}

void run_analysis_order(struct run_analysis *analysis, const struct row_choice *order)
{
    enum sort_key key = order->sort;
    g_qsort_with_data(analysis->chosen.items, (int)analysis->chosen.count, sizeof *analysis->chosen.items, compare_runs,
                      &key);
    g_qsort_with_data(analysis->blocks.items, (int)analysis->blocks.count, sizeof *analysis->blocks.items,
                      compare_blocks, &key);
    while (analysis->chosen.count > choice_limit(order, analysis->chosen.count))
        run_clear(&analysis->chosen.items[--analysis->chosen.count]);
    analysis->blocks.count = choice_limit(order, analysis->blocks.count);
}

void run_analysis_finish(struct run_analysis *analysis, const struct summary *summary,
                         const struct selection *selection, struct diagnostics *diagnostics)
{
    analysis->id_digits = summary_id_digits(summary);
    for (size_t i = 0; i < summary->contexts.count; i++)
        add_unfinished(analysis, summary->contexts.items[i].event.context, summary->contexts.items[i].in_flight);
    size_t kept = 0;
    for (size_t i = 0; i < analysis->unfinished.count; i++) {
        struct explained_run *each = &analysis->unfinished.items[i];
        each->name = run_name(each->run.context, each->run.number, analysis->id_digits);
        if (selection_has_phase(selection, each->phase) &&
            (analysis->choice.kind != CHOOSE_ONE ||
             run_is_chosen(&analysis->choice, each->run.context, each->run.number)))
            analysis->unfinished.items[kept++] = *each;
        else
            run_clear(&each->run);
    }
    analysis->unfinished.count = kept;
    find_slowest(analysis);
    if (analysis->groups.left_out)
        diagnostics_warn(diagnostics, "%s could not be compared with a median: the trace has too many kinds of run",
                         count_text(analysis->groups.left_out, "run").text);
}

void run_analysis_clear(struct run_analysis *analysis)
{
    for (size_t i = 0; i < analysis->chosen.count; i++)
        run_clear(&analysis->chosen.items[i]);
    for (size_t i = 0; i < analysis->unfinished.count; i++)
        run_clear(&analysis->unfinished.items[i].run);
    g_clear_pointer(&analysis->wall_times, g_hash_table_unref);
    free(analysis->chosen.items);
    free(analysis->blocks.items);
    free(analysis->unfinished.items);
    g_free(analysis->stalls);
    g_clear_pointer(&analysis->begun, g_hash_table_unref);
    peers_clear(&analysis->groups);
}
