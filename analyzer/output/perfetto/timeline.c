#include "analyzer/output/perfetto/timeline.h"

#include "analyzer/analysis/runs/explain.h"
#include "analyzer/base/message.h"
#include "tracepoints/attribution/label.h"

#include <stdlib.h>

/* When a context last began a run. */
struct last_begin {
    uint64_t context;
    uint64_t time_ns;
};

/* The run whose slices are being written. */
struct placed_run {
    struct owner *owner;
    const struct run_figures *figures;
    uint64_t start_ns;
    unsigned set;
};

static bool may_go_on(const struct timeline *timeline)
{
    const struct events *events = &timeline->events;
    if (events->out)
        return !ferror(events->out); /* main() says why */
    return events->count <= TIMELINE_MAX_EVENTS ||
           FAILED("the timeline would have over %d events, about 1 GB: take a part of the trace, "
                  "as with --since -10s or --until +10s",
                  TIMELINE_MAX_EVENTS);
}

/* What finds no lane is only marked where it began. */
static void begin_in_lane(struct timeline *timeline, struct track track, uint8_t lane, const char *category,
                          const char *name, struct stamps time)
{
    if (lane != NO_LANE) {
        event_slice(&timeline->events, track, category, name, time.start, time.end);
        return;
    }
    event_instant(&timeline->events, track, category, name, time.start);
    event_number(&timeline->events, "duration_ns", time.end - time.start);
}

static void add_step(struct timeline *timeline, const struct placed_run *run, const struct slice *slice,
                     struct stamps time)
{
    struct events *events = &timeline->events;
    struct track track =
        tracks_get(&timeline->tracks, run->owner, slice->on_device ? TRACK_DEVICE_STEPS : TRACK_CPU_STEPS, run->set,
                   slice->lane % LANES);
    if (!events->out) {
        event_end(events); /* to count it takes no label */
        return;
    }
    const struct plan_desc *desc = run->figures->desc;
    const struct step_figures *figures = &run->figures->steps[slice->index];
    struct label_storage storage;
    struct step_label label = step_label(desc, &desc->steps.items[slice->index], &run->figures->lengths, &storage);
    char name[PAGE_LINE_MAX];
    snprintf(name, sizeof name, "%s%s%s", label.name, *label.role ? " " : "", label.role);
    begin_in_lane(timeline, track, slice->lane, "step", name, time);
    event_number(events, "step", slice->index);
    event_number(events, "layer", label.layer < 0 ? FIGURE_UNKNOWN : (uint64_t)label.layer);
    event_text(events, "type", label.type);
    event_text(events, "shape", label.shape);
    event_text(events, "tensor", label.tensor);
    event_text(events, "kernel", label.kernel);
    event_number(events, "charged_ns", figures->ns);
    event_number(events, "flops", figures->flops);
    event_number(events, "bytes", figures->bytes);
    event_end(events);
}

static void add_slice(struct timeline *timeline, const struct placed_run *run, const struct slice *slice)
{
    struct events *events = &timeline->events;
    const struct plan_desc *desc = run->figures->desc;
    struct stamps time = {run->start_ns + slice->start, run->start_ns + slice->end};
    if (slice->kind == SLICE_STEP) {
        add_step(timeline, run, slice, time);
    } else if (slice->kind == SLICE_SUBMIT && slice->on_device) {
        struct track track = tracks_get(&timeline->tracks, run->owner, TRACK_SUBMITS, run->set, 0);
        event_slice(events, track, "submit", "submit", time.start, time.end);
        event_number(events, "submit", slice->index);
        event_number(events, "uncertainty_ns", slice->doubt_ns);
        event_end(events);
    } else if (slice->kind == SLICE_SEGMENT && desc->segments.count > 1) {
        struct track track = tracks_get(&timeline->tracks, run->owner, TRACK_RUNS, run->set, 0);
        event_slice(events, track, "segment", desc->segments.items[slice->index].backend, time.start, time.end);
        event_end(events);
    }
}

static void close_label(struct timeline *timeline, struct owner *owner)
{
    if (!owner->label.text)
        return;
    struct track track = tracks_get(&timeline->tracks, owner, TRACK_LABELS, 0, 0);
    event_slice(&timeline->events, track, "label", owner->label.text, owner->label.time.start, owner->label.time.end);
    event_number(&timeline->events, "runs", owner->label.runs);
    event_end(&timeline->events);
    free(owner->label.text);
    owner->label.text = NULL;
}

/* Consecutive runs with one label share a slice. */
static bool follow_label(struct timeline *timeline, struct owner *owner, const struct run_event *run,
                         struct stamps time)
{
    bool follows = owner->label.text && run->run == owner->label.next_run;
    if (!follows || strcmp(run->label, owner->label.text) != 0) {
        if (follows)
            owner->label.time.end = min_u64(owner->label.time.end, time.start);
        close_label(timeline, owner);
        if (!*run->label)
            return true;
        owner->label.text = strdup(run->label);
        owner->label.runs = 0;
        owner->label.time = time;
    }
    owner->label.next_run = run->run + 1;
    owner->label.runs++;
    owner->label.time.end = max_u64(owner->label.time.end, time.end);
    return owner->label.text || OUT_OF_MEMORY();
}

static unsigned take_set(struct owner *owner, struct stamps time)
{
    unsigned set = 0;
    while (set + 1 < TRACK_SETS && time.start < owner->latest_runs[set].end && owner->latest_runs[set].start < time.end)
        set++;
    owner->latest_runs[set] = time;
    return set;
}

static bool place_run(void *user, const struct joined_run *joined)
{
    const struct context_summary *context = joined->context;
    const struct run_timings_event *event = joined->event;
    const struct run_figures *figures = joined->figures;
    struct timeline *timeline = user;
    struct events *events = &timeline->events;
    struct placed_run run = {tracks_owner(&timeline->tracks, context->host, event->run.context), figures,
                             .start_ns = context->epoch_ns + event->start_ns};
    if (!run.owner)
        return false;
    if (!layout_run(&timeline->layout, event, figures))
        return OUT_OF_MEMORY();
    timeline->placed_runs++;
    run.set = take_set(run.owner, (struct stamps){run.start_ns, run.start_ns + timeline->layout.end});
    struct stamps time = {run.start_ns, run.start_ns + figures->wall_ns};
    event_slice(events, tracks_get(&timeline->tracks, run.owner, TRACK_RUNS, run.set, 0), "run", event->run.phase,
                time.start, time.end);
    event_text(events, "run", run_name(event->run.context, event->run.run).text);
    event_number(events, "tokens", event->run.tokens ? event->run.tokens : FIGURE_UNKNOWN);
    event_number(events, "kv", event->run.kv ? event->run.kv : FIGURE_UNKNOWN);
    event_text(events, "label", event->run.label);
    event_number(events, "span_ns", figures->span_ns);
    event_number(events, "between_runs_ns", event->gap_ns);
    event_end(events);
    for (size_t i = 0; i < timeline->layout.slices.count; i++)
        add_slice(timeline, &run, &timeline->layout.slices.items[i]);
    return follow_label(timeline, run.owner, &event->run, time) && may_go_on(timeline);
}

static bool on_run(void *user, const struct joined_run *run)
{
    ((struct timeline *)user)->counted_runs++;
    return !run->event || place_run(user, run);
}

static bool on_stall(void *user, const struct origin *origin, const struct stall_event *stall)
{
    struct timeline *timeline = user;
    struct owner *owner = tracks_owner(&timeline->tracks, origin->host, stall->context);
    if (!owner)
        return false;
    /* It was over when it was written. That also keeps damaged fields from stretching the timeline. */
    struct stamps time = {min_u64(figure_add(origin->epoch_ns, stall->start_ns), origin->time_ns), 0};
    time.end = min_u64(figure_add(time.start, stall->duration_ns), origin->time_ns);
    uint8_t lane = lanes_take(&owner->stalls, time.start, time.end);
    begin_in_lane(timeline, tracks_get(&timeline->tracks, owner, TRACK_STALLS, 0, lane % LANES), lane, "stall",
                  stall->kind, time);
    event_text(&timeline->events, "what", stall->what);
    event_number(&timeline->events, "bytes", stall->bytes);
    event_end(&timeline->events);
    return may_go_on(timeline);
}

static bool on_error(void *user, const struct origin *origin, const struct error_event *error)
{
    struct timeline *timeline = user;
    struct owner *owner = tracks_owner(&timeline->tracks, origin->host, error->context);
    if (!owner)
        return false;
    event_instant(&timeline->events, tracks_get(&timeline->tracks, owner, TRACK_ERRORS, 0, 0), "error", error->status,
                  origin->time_ns);
    event_text(&timeline->events, "message", error->message);
    if (error->run != FIGURE_UNKNOWN)
        event_text(&timeline->events, "run", run_name(error->context, error->run).text);
    event_end(&timeline->events);
    return may_go_on(timeline);
}

static bool on_begin(void *user, const struct run_event *run, uint64_t time_ns)
{
    struct timeline *timeline = user;
    struct last_begin *last = id_map_get(&timeline->last_begins, run->context, sizeof *last);
    if (last)
        last->time_ns = max_u64(last->time_ns, time_ns);
    return last || OUT_OF_MEMORY();
}

struct subscriber timeline_start(struct timeline *timeline, struct events events, const struct summary *known)
{
    *timeline = (struct timeline){.events = events, .tracks = {.events = &timeline->events, .known = known}};
    return (struct subscriber){timeline, .begin = on_begin, .run = on_run, .stall = on_stall, .error = on_error};
}

bool timeline_finish(struct timeline *timeline, const struct summary *summary)
{
    for (size_t i = 0; i < timeline->tracks.owners.all.count; i++)
        close_label(timeline, timeline->tracks.owners.all.items[i]);
    for (size_t i = 0; i < summary->contexts.count; i++) {
        const struct context_summary *context = &summary->contexts.items[i];
        const struct last_begin *last = id_map_find(&timeline->last_begins, context->event.context);
        if (context->in_flight == FIGURE_UNKNOWN || !last)
            continue;
        struct owner *owner = tracks_owner(&timeline->tracks, context->host, context->event.context);
        if (!owner)
            return false;
        event_instant(&timeline->events, tracks_get(&timeline->tracks, owner, TRACK_ERRORS, 0, 0), "error",
                      "run did not finish", last->time_ns);
        event_text(&timeline->events, "run", run_name(context->event.context, context->in_flight).text);
        event_end(&timeline->events);
    }
    return may_go_on(timeline);
}

void timeline_clear(struct timeline *timeline)
{
    tracks_clear(&timeline->tracks);
    id_map_clear(&timeline->last_begins);
    free(timeline->layout.slices.items);
}
