#include "analyzer/analysis/timeline/timeline.h"

#include "analyzer/analysis/runs/explain.h"
#include "analyzer/base/message.h"
#include "tracepoints/attribution/label.h"

/* About 1 GB of JSON. */
enum { TIMELINE_MAX_EVENTS = 4000000 };

#define TEXT(key, value)                                                                                               \
    {                                                                                                                  \
        key, .text = (value)                                                                                           \
    }
#define NUMBER(key, value)                                                                                             \
    {                                                                                                                  \
        key, .number = (value)                                                                                         \
    }

/* What is under way on a group's tracks. */
struct group_state {
    struct track_group group;
    uint64_t key;
    uint64_t last_begin_ns;
    struct stamps latest_runs[TRACK_SETS];
    struct lanes stalls;
    struct {
        char *text; /* NULL where no label is open */
        uint64_t next_run;
        uint64_t runs;
        struct stamps time;
    } label;
};

static void free_group(void *data)
{
    struct group_state *state = data;
    g_free((char *)state->group.host);
    g_free(state->label.text);
    g_free(state);
}

static struct group_state *find_state(struct timeline *timeline, uint64_t key)
{
    struct group_state *state = g_hash_table_lookup(timeline->groups, &key);
    if (!state) {
        state = g_new0(struct group_state, 1);
        state->key = key;
        g_hash_table_insert(timeline->groups, &state->key, state);
    }
    return state;
}

static struct group_state *use_group(struct timeline *timeline, const char *host, uint64_t context)
{
    struct group_state *state = find_state(timeline, context ? context : g_str_hash(host));
    if (!state->group.host) {
        state->group = (struct track_group){g_strdup(host), context, timeline->used_groups->len};
        g_ptr_array_add(timeline->used_groups, state);
    }
    return state;
}

/* Returns whether the reading can go on. A slice that found no lane becomes an instant. */
static bool add_event(struct timeline *timeline, struct timeline_event *event)
{
    if (event->lane == NO_LANE) {
        memmove(event->arguments + 1, event->arguments, sizeof event->arguments - sizeof *event->arguments);
        event->arguments[0] = (struct event_argument)NUMBER("duration_ns", event->time.end - event->time.start);
        event->time.end = FIGURE_UNKNOWN;
        event->lane = 0;
    }
    timeline->earliest_ns = min_u64(timeline->earliest_ns, event->time.start);
    if (++timeline->event_count == TIMELINE_MAX_EVENTS + 1 && !timeline->write) {
        say("the timeline would have over %d events, about 1 GB: take a part of the trace, "
            "as with --since -10s or --until +10s",
            TIMELINE_MAX_EVENTS);
        timeline->failed = true;
    }
    timeline->failed = timeline->failed || (timeline->write && !timeline->write(timeline->user, event));
    return !timeline->failed;
}

/* `at` has the step's place and time. */
static void add_step(struct timeline *timeline, const struct timeline_event *at, const struct run_figures *run,
                     uint32_t index)
{
    if (!timeline->write) {
        add_event(timeline, &(struct timeline_event){.time = at->time}); /* counting needs no label, which is slow */
        return;
    }
    struct label_storage storage;
    struct step_label label = step_label(run->desc, &run->desc->steps.items[index], &run->lengths, &storage);
    const struct step_figures *figures = &run->steps[index];
    g_autofree char *name = g_strconcat(label.name, *label.role ? " " : "", label.role, NULL);
    add_event(timeline,
              &(struct timeline_event){
                  at->group,
                  at->kind,
                  at->set,
                  at->lane,
                  "step",
                  name,
                  at->time,
                  {NUMBER("step", index), NUMBER("layer", label.layer < 0 ? FIGURE_UNKNOWN : (uint64_t)label.layer),
                   TEXT("type", label.type), TEXT("shape", label.shape), TEXT("tensor", label.tensor),
                   TEXT("kernel", label.kernel), NUMBER("charged_ns", figures->ns), NUMBER("flops", figures->flops),
                   NUMBER("bytes", figures->bytes)}});
}

static void add_slice(struct timeline *timeline, const struct timeline_event *run, const struct run_figures *figures,
                      const struct slice *slice)
{
    struct stamps time = {run->time.start + slice->start, run->time.start + slice->end};
    if (slice->kind == SLICE_STEP) {
        enum track_kind kind = slice->on_device ? TRACK_DEVICE_STEPS : TRACK_CPU_STEPS;
        add_step(timeline, &(struct timeline_event){run->group, kind, run->set, slice->lane, .time = time}, figures,
                 slice->index);
    } else if (slice->kind == SLICE_SUBMIT && slice->on_device) {
        add_event(timeline, &(struct timeline_event){
                                run->group,
                                TRACK_SUBMITS,
                                run->set,
                                0,
                                "submit",
                                "submit",
                                time,
                                {NUMBER("submit", slice->index), NUMBER("uncertainty_ns", slice->uncertainty_ns)}});
    } else if (slice->kind == SLICE_SEGMENT && figures->desc->segments.count > 1) {
        const char *backend = figures->desc->segments.items[slice->index].backend;
        add_event(timeline,
                  &(struct timeline_event){run->group, TRACK_RUNS, run->set, 0, "segment", backend, .time = time});
    }
}

static void close_label(struct timeline *timeline, struct group_state *state)
{
    g_autofree char *text = g_steal_pointer(&state->label.text);
    if (text)
        add_event(timeline, &(struct timeline_event){&state->group,
                                                     TRACK_LABELS,
                                                     0,
                                                     0,
                                                     "label",
                                                     text,
                                                     state->label.time,
                                                     {NUMBER("runs", state->label.runs)}});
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

static unsigned take_set(struct group_state *state, struct stamps time)
{
    unsigned set = 0;
    while (set + 1 < TRACK_SETS && time.start < state->latest_runs[set].end && state->latest_runs[set].start < time.end)
        set++;
    state->latest_runs[set] = time;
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
    unsigned set = take_set(state, (struct stamps){start, start + timeline->layout.end});
    struct short_text name = run_name(run->context, run->run, timeline->id_digits);
    struct timeline_event event = {
        &state->group,
        TRACK_RUNS,
        set,
        0,
        "run",
        run->phase,
        {start, start + figures->wall_ns},
        {TEXT("run", name.text), NUMBER("tokens", run->tokens ? run->tokens : FIGURE_UNKNOWN),
         NUMBER("kv", run->kv ? run->kv : FIGURE_UNKNOWN), TEXT("label", run->label),
         NUMBER("span_ns", figures->span_ns), NUMBER("between_runs_ns", joined->event->gap_ns)}};
    add_event(timeline, &event);
    for (guint i = 0; i < timeline->layout.slices->len; i++)
        add_slice(timeline, &event, figures, layout_slice(&timeline->layout, i));
    follow_label(timeline, state, run, event.time);
    return !timeline->failed;
}

static bool on_stall(void *user, const struct origin *origin, const struct stall_event *stall)
{
    struct group_state *state = use_group(user, origin->host, stall->context);
    /* It was over when it was written. That also keeps damaged fields from stretching the timeline. */
    struct stamps time = {min_u64(figure_add(origin->epoch_ns, stall->start_ns), origin->time_ns), 0};
    time.end = min_u64(figure_add(time.start, stall->duration_ns), origin->time_ns);
    unsigned lane = lanes_take(&state->stalls, time.start, time.end);
    return add_event(user, &(struct timeline_event){&state->group,
                                                    TRACK_STALLS,
                                                    0,
                                                    lane,
                                                    "stall",
                                                    stall->kind,
                                                    time,
                                                    {TEXT("what", stall->what), NUMBER("bytes", stall->bytes)}});
}

static bool on_error(void *user, const struct origin *origin, const struct error_event *error)
{
    struct short_text run = error->run == FIGURE_UNKNOWN
                                ? (struct short_text){""}
                                : run_name(error->context, error->run, ((struct timeline *)user)->id_digits);
    struct group_state *state = use_group(user, origin->host, error->context);
    return add_event(user, &(struct timeline_event){&state->group,
                                                    TRACK_ERRORS,
                                                    0,
                                                    0,
                                                    "error",
                                                    error->status,
                                                    {origin->time_ns, FIGURE_UNKNOWN},
                                                    {TEXT("message", error->message), TEXT("run", run.text)}});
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
    timeline->groups = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_group);
    timeline->used_groups = g_ptr_array_new();
    return (struct subscriber){timeline, .begin = on_begin, .run = on_run, .stall = on_stall, .error = on_error};
}

bool timeline_finish(struct timeline *timeline, const struct summary *summary, struct diagnostics *diagnostics)
{
    for (guint i = 0; i < timeline->used_groups->len; i++)
        close_label(timeline, timeline->used_groups->pdata[i]);
    for (size_t i = 0; i < summary->contexts.count; i++) {
        const struct context_summary *context = &summary->contexts.items[i];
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
        diagnostics_warn(diagnostics, "the timeline lacks %s with no infer:run_timings event",
                         count_text(timeline->unplaced_runs, "run").text);
    return timeline->event_count ? !timeline->failed : diagnostics_give_up(diagnostics);
}

void timeline_clear(struct timeline *timeline)
{
    g_hash_table_unref(timeline->groups);
    g_ptr_array_unref(timeline->used_groups);
    layout_clear(&timeline->layout);
}
