#include "analyzer/analysis/runs/log.h"

#include "analyzer/base/message.h"
#include "tracepoints/base/plain_text.h"
#include "tracepoints/table/summary.h"

#include <inttypes.h>
#include <stdlib.h>

/* Keeps sums and differences of damaged figures in range. It is 36 years. */
#define LONGEST_NS (UINT64_C(1) << 60)

struct kept_stall {
    struct stall_event event;
    struct origin origin;
};

static bool keep(struct run_log *log, const char **text)
{
    *text = plain_text_add(&log->strings, *text ? *text : "");
    return *text || OUT_OF_MEMORY();
}

static bool on_stall(void *user, const struct origin *origin, const struct stall_event *event)
{
    struct run_log *log = user;
    struct kept_stall *stall = &log->stalls[log->stall_count++ % STALLS_KEPT];
    *stall = (struct kept_stall){*event, *origin};
    return keep(log, &stall->origin.host) && keep(log, &stall->event.kind) && keep(log, &stall->event.what);
}

/* Returns `plain`, or NULL for no label. */
static const char *plain_label(char plain[RUN_LABEL_MAX], const char *label)
{
    if (!label || !*label)
        return NULL;
    snprintf(plain, RUN_LABEL_MAX, "%s", label);
    plain_text_fix(plain);
    return plain;
}

static bool on_begin(void *user, const struct run_event *event, uint64_t time_ns)
{
    struct run_log *log = user;
    struct unfinished_run *latest = id_map_get(&log->latest, event->context, sizeof *latest);
    if (latest && event->run >= latest->number) {
        *latest = (struct unfinished_run){event->context, event->run, time_ns,
                                          event->tokens,  event->kv,  .phase = phase_named(event->phase)};
        plain_label(latest->label, event->label);
    }
    return latest || OUT_OF_MEMORY();
}

static bool add_unfinished(struct run_log *log, uint64_t context, uint64_t number, const struct error_event *error)
{
    const struct unfinished_run *latest = id_map_get(&log->latest, context, sizeof *latest);
    if (latest && (!latest->started_ns || latest->number != number))
        return true; /* the trace lacks its beginning */
    struct unfinished_run *run = latest ? LIST_ADD(log->unfinished) : NULL;
    if (!run)
        return OUT_OF_MEMORY();
    *run = *latest;
    if (!error)
        return true;
    run->status = error->status;
    run->message = error->message;
    return keep(log, &run->status) && keep(log, &run->message);
}

static bool on_error(void *user, const struct origin *origin, const struct error_event *error)
{
    (void)origin;
    struct run_log *log = user;
    return log->unfinished.count >= UNFINISHED_RUNS_MAX || add_unfinished(log, error->context, error->run, error);
}

/* Before a decode, someone waits for the next token. Before a prompt, the program may just have had no work. */
static bool gap_is_felt(const struct run *run)
{
    return (run->phase == PHASE_DECODE || run->phase == PHASE_MIXED) && run->gap_ns != FIGURE_UNKNOWN;
}

/* How long stalls took before a run's first submit, and from then to its end. */
struct stalled {
    uint64_t before;
    uint64_t during;
};

/* A stall of no context may be another process's, so it only explains time that counts anyway. */
static struct stalled find_stalls(const struct run_log *log, const struct context_summary *context, uint64_t start,
                                  uint64_t wall, struct run *run)
{
    uint64_t since = run->gap_ns == FIGURE_UNKNOWN && run->number ? start : start - min_u64(start, run->gap_ns);
    uint64_t longest = 0;
    struct stalled stalled = {0};
    for (uint64_t i = log->stall_count; i && log->stall_count - i < STALLS_KEPT; i--) {
        const struct kept_stall *stall = &log->stalls[(i - 1) % STALLS_KEPT];
        const struct stall_event *event = &stall->event;
        if (stall->origin.time_ns < context->epoch_ns + since)
            break;
        uint64_t end = figure_add(event->start_ns, event->duration_ns);
        bool during = end > start;
        bool ours = event->context ? event->context == run->context
                                   : !during && gap_is_felt(run) && strcmp(stall->origin.host, context->host) == 0;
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
    if (gap_is_felt(run))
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

static bool add_run(void *user, const struct joined_run *joined)
{
    const struct context_summary *context = joined->context;
    const struct run_timings_event *event = joined->event;
    const struct run_figures *figures = joined->figures;
    struct run_log *log = user;
    char label[RUN_LABEL_MAX];
    struct run run = {
        .context = event->run.context,
        .number = event->run.run,
        .started_ns = context->epoch_ns + event->start_ns,
        .gap_ns = event->gap_ns,
        .tokens = event->run.tokens,
        .kv = event->run.kv,
        .phase = phase_named(event->run.phase),
        .label = plain_label(label, event->run.label),
    };
    uint64_t wall = min_u64(figures->wall_ns, LONGEST_NS);
    divide_time(&run, figures, wall, find_stalls(log, context, event->start_ns, wall, &run));
    if (!peers_add(&log->groups, &log->strings, context, figures, &run))
        return OUT_OF_MEMORY();
    if (!run_is_chosen(&log->choice, run.context, run.number))
        return true;
    if (log->chosen.count == LISTED_RUNS_MAX)
        return FAILED("there are over %d runs to list: choose fewer, with --since and --until", LISTED_RUNS_MAX);
    if (run.label && !keep(log, &run.label))
        return false;
    struct run *kept = LIST_ADD(log->chosen);
    if (kept)
        *kept = run;
    return (kept && (log->choice.kind == CHOOSE_ALL || peers_copy_steps(kept, figures))) || OUT_OF_MEMORY();
}

static bool add_block(void *user, const struct logged_block *block)
{
    struct run_log *log = user;
    if (log->choice.kind == CHOOSE_NONE)
        return true;
    if (log->choice.kind == CHOOSE_ONE)
        return FAILED("--run needs a trace, since a log has no single steps. For one block's rows, use "
                      "`infer-analyze --log-phases %" PRIu64 "=unknown --phase unknown`",
                      max_u64(log->choice.number, 1));
    if (log->blocks.count == LISTED_RUNS_MAX)
        return FAILED("there are over %d blocks to list: choose fewer, with --phase", LISTED_RUNS_MAX);
    struct logged_block *kept = LIST_ADD(log->blocks);
    if (kept)
        *kept = *block;
    return kept || OUT_OF_MEMORY();
}

static bool on_run(void *user, const struct joined_run *run)
{
    return run->block ? add_block(user, run->block) : !run->event || add_run(user, run);
}

static bool on_context_end(void *user, const struct context_summary *context)
{
    struct run_log *log = user;
    if (context->in_flight == FIGURE_UNKNOWN)
        return true;
    struct unfinished_run *run = LIST_ADD(log->in_flight);
    need_memory(run);
    *run = (struct unfinished_run){.context = context->event.context, .number = context->in_flight};
    return true;
}

struct subscriber run_log_start(struct run_log *log, struct run_choice choice)
{
    *log = (struct run_log){.choice = choice, .stalls = calloc(STALLS_KEPT, sizeof *log->stalls)};
    need_memory(log->stalls);
    return (struct subscriber){
        log, .begin = on_begin, .run = on_run, .stall = on_stall, .error = on_error, .context_end = on_context_end};
}

static int compare_starts(const void *a, const void *b)
{
    uint64_t left = ((const struct run *)a)->started_ns;
    uint64_t right = ((const struct run *)b)->started_ns;
    return (left > right) - (left < right);
}

static void drop_unchosen(struct run_log *log, const struct selection *selection)
{
    size_t kept = 0;
    for (size_t i = 0; i < log->unfinished.count; i++) {
        const struct unfinished_run *run = &log->unfinished.items[i];
        if (selection_has_phase(selection, phase_names[run->phase]) &&
            (log->choice.kind != CHOOSE_ONE || run_is_chosen(&log->choice, run->context, run->number)))
            log->unfinished.items[kept++] = *run;
    }
    log->unfinished.count = kept;
}

void run_log_finish(struct run_log *log, const struct selection *selection, struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < log->in_flight.count; i++)
        need_memory(add_unfinished(log, log->in_flight.items[i].context, log->in_flight.items[i].number, NULL));
    drop_unchosen(log, selection);
    if (log->chosen.count)
        qsort(log->chosen.items, log->chosen.count, sizeof *log->chosen.items, compare_starts);
    need_memory(peers_finish(&log->groups, &log->slowest));
    if (log->groups.left_out)
        diagnostics_warn(diagnostics, "%s could not be compared with a median: the trace has too many kinds of run",
                         count_text(log->groups.left_out, "run").text);
}

void run_log_clear(struct run_log *log)
{
    for (size_t i = 0; i < log->chosen.count; i++)
        free(log->chosen.items[i].steps);
    free(log->chosen.items);
    free(log->blocks.items);
    free(log->unfinished.items);
    free(log->stalls);
    free(log->in_flight.items);
    string_pool_clear(&log->strings);
    id_map_clear(&log->latest);
    peers_clear(&log->groups);
}
