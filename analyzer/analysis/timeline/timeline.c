#include "analyzer/analysis/timeline/timeline.h"

#include "analyzer/analysis/runs/explain.h"
#include "analyzer/base/message.h"
#include "tracepoints/attribution/label.h"

/* About 1 GB of JSON. */
enum { TIMELINE_MAX_EVENTS = 4000000 };

/* What is under way on a group's tracks. */
struct group_state {
    uint64_t key;
    struct track_group group;
    uint64_t last_begin_ns;
    struct stamps latest_runs[TRACK_SETS];
    struct lanes stalls;
    struct lanes *requests; /* one for each set; NULL before the first */
    struct {
        char *text; /* NULL where no label is open */
        uint64_t next_run;
        uint64_t runs;
        struct stamps time;
    } label;
};

static void free_group(void *state)
{
    g_free(((struct group_state *)state)->label.text);
    g_free(((struct group_state *)state)->requests);
    g_free(state);
}

static struct group_state *find_state(struct timeline *timeline, uint64_t key)
{
    struct group_state *state = g_hash_table_lookup(timeline->groups, &key);
    if (!state) {
        state = g_memdup2(&(struct group_state){.key = key}, sizeof *state);
        g_hash_table_add(timeline->groups, state);
    }
    return state;
}

static struct group_state *use_group(struct timeline *timeline, const char *host, uint64_t context)
{
    struct group_state *state = find_state(timeline, context ? context : g_str_hash(host));
    if (!state->group.host) {
        state->group =
            (struct track_group){context, summary_intern(&timeline->summary, host), timeline->used_groups->len};
        g_ptr_array_add(timeline->used_groups, state);
    }
    return state;
}

/* Returns whether the reading can go on. */
static bool add_event(struct timeline *timeline, struct track track, struct timeline_event event)
{
    timeline->earliest_ns = min_u64(timeline->earliest_ns, event.time.start);
    if (++timeline->event_count == TIMELINE_MAX_EVENTS + 1 && !timeline->write) {
        say("the timeline would have over %d events, about 1 GB: take a part of the trace, "
            "as with --since -10s or --until +10s",
            TIMELINE_MAX_EVENTS);
        timeline->failed = true;
    }
    timeline->failed = timeline->failed || (timeline->write && !timeline->write(timeline->user, track, event));
    return !timeline->failed;
}

static bool add_step(struct timeline *timeline, struct track track, struct stamps time, const struct run_figures *run,
                     uint32_t index)
{
    if (!timeline->write) /* counting needs no label, which is slow to make */
        return add_event(timeline, track, (struct timeline_event){.time = time});
    struct label_storage storage;
    struct step_label label = step_label(run->desc, &run->desc->steps.items[index], &run->lengths, &storage);
    g_autofree char *name = g_strconcat(label.name, *label.role ? " " : "", label.role, NULL);
    const struct event_argument arguments[] = {
        {"step", .number = index},
        {"layer", .number = label.layer < 0 ? FIGURE_UNKNOWN : (uint64_t)label.layer},
        {"type", .text = label.type},
        {"shape", .text = label.shape},
        {"tensor", .text = label.tensor},
        {"kernel", .text = label.kernel},
        {"charged_ns", .number = run->steps[index].ns},
        {"flops", .number = run->steps[index].flops},
        {"bytes", .number = run->steps[index].bytes},
        {0}};
    return add_event(timeline, track, (struct timeline_event){"step", name, time, arguments});
}

/* `track` and `start` are those of its run. */
static void add_slice(struct timeline *timeline, struct track track, uint64_t start, const struct run_figures *run,
                      const struct slice *slice)
{
    struct stamps time = {start + slice->start, start + slice->end};
    if (slice->kind == SLICE_STEP) {
        track.kind = slice->on_device ? TRACK_DEVICE_STEPS : TRACK_CPU_STEPS;
        track.lane = slice->lane;
        add_step(timeline, track, time, run, slice->index);
    } else if (slice->kind == SLICE_SUBMIT && slice->on_device) {
        const struct event_argument arguments[] = {
            {"submit", .number = slice->index}, {"uncertainty_ns", .number = slice->uncertainty_ns}, {0}};
        track.kind = TRACK_SUBMITS;
        add_event(timeline, track, (struct timeline_event){"submit", "submit", time, arguments});
    } else if (slice->kind == SLICE_SEGMENT && run->desc->segments.count > 1) {
        const char *backend = run->desc->segments.items[slice->index].backend;
        add_event(timeline, track, (struct timeline_event){"segment", backend, time, &(struct event_argument){0}});
    }
}

static void close_label(struct timeline *timeline, struct group_state *state)
{
    g_autofree char *text = g_steal_pointer(&state->label.text);
    const struct event_argument arguments[] = {{"runs", .number = state->label.runs}, {0}};
    if (text)
        add_event(timeline, (struct track){&state->group, .kind = TRACK_LABELS},
                  (struct timeline_event){"label", text, state->label.time, arguments});
}

/* Consecutive runs with one label share a slice. */
static void follow_label(struct timeline *timeline, struct group_state *state, const struct run_event *run,
                         struct stamps time)
{
    bool follows = state->label.text && run->run == state->label.next_run;
    if (!follows || strcmp(run->label, state->label.text) != 0) {
        if (follows)
            state->label.time.end = min_u64(state->label.time.end, time.start);
        close_label(timeline, state);
        if (!*run->label)
            return;
        state->label.text = g_strdup(run->label);
        state->label.runs = 0;
        state->label.time = time;
    }
    state->label.next_run = run->run + 1;
    state->label.runs++;
    state->label.time.end = max_u64(state->label.time.end, time.end);
}

static unsigned take_set(struct group_state *state, uint64_t start, uint64_t end)
{
    unsigned set = 0;
    while (set + 1 < TRACK_SETS && start < state->latest_runs[set].end && state->latest_runs[set].start < end)
        set++;
    state->latest_runs[set] = (struct stamps){start, end};
    return set;
}

static bool on_run(void *user, const struct joined_run *joined)
{
    struct timeline *timeline = user;
    ++*(joined->event ? &timeline->placed_runs : &timeline->unplaced_runs);
    if (!joined->event)
        return true;
    const struct run_event *run = &joined->event->run;
    const struct run_figures *figures = joined->figures;
    struct group_state *state = use_group(timeline, joined->context->host, run->context);
    uint64_t start = joined->context->epoch_ns + joined->event->start_ns;
    layout_run(&timeline->layout, joined->event, figures);
    struct stamps time = {start, start + figures->wall_ns};
    struct track track = {&state->group, TRACK_RUNS, take_set(state, start, start + timeline->layout.end), 0};
    struct short_text name = run_name(run->context, run->run, timeline->id_digits);
    const struct event_argument arguments[] = {{"run", .text = name.text},
                                               {"tokens", .number = run->tokens ? run->tokens : FIGURE_UNKNOWN},
                                               {"kv", .number = run->kv ? run->kv : FIGURE_UNKNOWN},
                                               {"label", .text = run->label},
                                               {"span_ns", .number = figures->span_ns},
                                               {"between_runs_ns", .number = joined->event->gap_ns},
                                               {0}};
    add_event(timeline, track, (struct timeline_event){"run", run->phase, time, arguments});
    for (guint i = 0; i < timeline->layout.slices->len; i++)
        add_slice(timeline, track, start, figures, layout_slice(&timeline->layout, i));
    follow_label(timeline, state, run, time);
    return !timeline->failed;
}

static bool on_request(void *user, const struct joined_request *request)
{
    struct group_state *state = use_group(user, request->context->host, request->context->event.context);
    struct stamps time = {request->started_ns, request->started_ns + request->seen_ns};
    struct track track = {&state->group, TRACK_REQUESTS, 0, NO_LANE};
    state->requests = state->requests ? state->requests : g_new0(struct lanes, TRACK_SETS);
    for (unsigned set = 0; set < TRACK_SETS && track.lane == NO_LANE; set++)
        track = (struct track){track.group, track.kind, set, lanes_take(&state->requests[set], time.start, time.end)};
    struct request kept = request_keep(request);
    g_autofree char *name = g_strconcat("request ", kept.id, NULL);
    g_autofree char *why = request_explain(&kept);
    const struct event_argument arguments[] = {{"request", .number = request->number},
                                               {"prompt_tokens", .number = request->prompt_tokens},
                                               {"cached_tokens", .number = request->cached_tokens},
                                               {"generated_tokens", .number = request->generated_tokens},
                                               {"device_ns", .number = request->device_ns},
                                               {"reason", .text = request->reason},
                                               {"slower_by", .text = why},
                                               {0}};
    bool ok = add_event(user, track, (struct timeline_event){"request", name, time, arguments});
    for (enum request_stage stage = 0; stage < STAGE_COUNT && track.lane != NO_LANE; stage++) {
        struct timeline_event event = {"stage", stage_names[stage], request_stage(request, stage),
                                       &(struct event_argument){0}};
        ok = event.time.end == FIGURE_UNKNOWN ? ok : add_event(user, track, event);
    }
    return ok;
}

static bool on_stall(void *user, const struct origin *origin, const struct stall_event *stall)
{
    struct group_state *state = use_group(user, origin->host, stall->context);
    /* It was over when it was written. That also keeps damaged fields from stretching the timeline. */
    struct stamps time = {min_u64(figure_add(origin->epoch_ns, stall->start_ns), origin->time_ns), 0};
    time.end = min_u64(figure_add(time.start, stall->duration_ns), origin->time_ns);
    struct track track = {&state->group, TRACK_STALLS, 0, lanes_take(&state->stalls, time.start, time.end)};
    const struct event_argument arguments[] = {{"what", .text = stall->what}, {"bytes", .number = stall->bytes}, {0}};
    return add_event(user, track, (struct timeline_event){"stall", stall->kind, time, arguments});
}

static bool on_error(void *user, const struct origin *origin, const struct error_event *error)
{
    struct timeline *timeline = user;
    struct track track = {&use_group(timeline, origin->host, error->context)->group, .kind = TRACK_ERRORS};
    struct stamps time = {origin->time_ns, FIGURE_UNKNOWN};
    struct short_text run = run_name(error->context, error->run, timeline->id_digits);
    const struct event_argument arguments[] = {
        {"message", .text = error->message}, {"run", .text = error->run == FIGURE_UNKNOWN ? "" : run.text}, {0}};
    return add_event(timeline, track, (struct timeline_event){"error", error->status, time, arguments});
}

static bool on_begin(void *user, const struct run_event *run, uint64_t time_ns)
{
    struct group_state *state = find_state(user, run->context);
    state->last_begin_ns = max_u64(state->last_begin_ns, time_ns);
    return true;
}

struct subscriber timeline_start(struct timeline *timeline)
{
    timeline->earliest_ns = UINT64_MAX;
    timeline->groups = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_group, NULL);
    timeline->used_groups = g_ptr_array_new();
    return (struct subscriber){timeline,          .begin = on_begin, .run = on_run,
                               .stall = on_stall, .error = on_error, .request = on_request};
}

bool timeline_finish(struct timeline *timeline)
{
    for (guint i = 0; i < timeline->used_groups->len; i++)
        close_label(timeline, timeline->used_groups->pdata[i]);
    for (size_t i = 0; i < timeline->summary.contexts.count; i++) {
        const struct context_summary *context = &timeline->summary.contexts.items[i];
        uint64_t id = context->event.context;
        uint64_t begun = find_state(timeline, id)->last_begin_ns;
        if (context->in_flight != FIGURE_UNKNOWN && begun)
            on_error(timeline, &(struct origin){context->host, .time_ns = begun},
                     &(struct error_event){id, context->in_flight, "run did not finish", ""});
    }
    if (timeline->unplaced_runs && !timeline->placed_runs)
        return FAILED("the input does not say when its runs took place, so it has no timeline: a llama.cpp log has no "
                      "clock, and a trace needs the event infer:run_timings. `infer-analyze record -o DIR` makes one, "
                      "with --layer for llama.cpp");
    if (timeline->unplaced_runs)
        diagnostics_warn(&timeline->diagnostics, "the timeline lacks %s with no infer:run_timings event",
                         count_text(timeline->unplaced_runs, "run").text);
    return timeline->event_count ? !timeline->failed : diagnostics_give_up(&timeline->diagnostics);
}

void timeline_clear(struct timeline *timeline)
{
    g_hash_table_unref(timeline->groups);
    g_ptr_array_unref(timeline->used_groups);
    layout_clear(&timeline->layout);
    summary_clear(&timeline->summary);
    diagnostics_clear(&timeline->diagnostics);
}
