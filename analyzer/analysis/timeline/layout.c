#include "analyzer/analysis/timeline/layout.h"

#include "tracepoints/attribution/label.h"

/* A walk through a run's words. Attribution has found that they fit the plan. */
struct walk {
    struct layout *layout;
    const struct run_figures *figures;
    const uint64_t *word;
    uint8_t shift;
    uint32_t submit;
    uint32_t step;
    uint64_t header; /* these are of the current segment, on its own clock */
    struct stamps span;
};

uint8_t lanes_take(struct lanes *lanes, uint64_t start, uint64_t end)
{
    uint8_t lane = 0;
    while (lane < LANES && lanes->free_from[lane] > start)
        lane++;
    if (lane < LANES)
        lanes->free_from[lane] = end;
    return lane;
}

static void add_slice(struct walk *walk, enum slice_kind kind, uint32_t index, struct stamps stamps)
{
    struct slice slice = {kind, index, stamps.start, stamps.end,
                          .on_device = (walk->header & HEADER_CLOCK_MASK) != CLOCK_KIND_HOST};
    g_array_append_val(walk->layout->slices, slice);
}

/* When the barrier after step `index` was passed, if that is known. */
static uint64_t next_group_start(const struct run_figures *figures, uint32_t index, uint32_t end, uint64_t submit_end)
{
    const struct desc_step *steps = figures->desc->steps.items;
    while (++index < end)
        if (desc_step_is_timed(&steps[index]) && !steps[index].overlaps)
            return figures->steps[index].stamps.start;
    return submit_end;
}

static void add_steps(struct walk *walk, uint32_t end, struct stamps submit)
{
    uint64_t group_start = submit.start;
    uint64_t completed = submit.start;
    for (uint32_t i = walk->step; i < end; i++) {
        const struct desc_step *step = &walk->figures->desc->steps.items[i];
        const struct step_figures *figures = &walk->figures->steps[i];
        if (!desc_step_is_timed(step))
            continue;
        struct stamps stamps = figures->stamps;
        /* A query tells only when a step was over. */
        if (figures->clock == CLOCK_KIND_QUERY) {
            group_start = step->overlaps ? group_start : completed;
            completed = step->overlaps ? max_u64(completed, stamps.end) : stamps.end;
            stamps.start = stamps.end == FIGURE_UNKNOWN ? FIGURE_UNKNOWN : group_start;
        } else if (stamps.end == FIGURE_UNKNOWN || stamps.end < stamps.start) {
            stamps.end = figure_add(stamps.start, figures->ns);
            if (stamps.end != FIGURE_UNKNOWN && figures->marks & MARK_OVERLAPPING)
                stamps.end =
                    min_u64(stamps.end, max_u64(stamps.start, next_group_start(walk->figures, i, end, submit.end)));
        }
        if (stamps.start != FIGURE_UNKNOWN && stamps.end != FIGURE_UNKNOWN)
            add_slice(walk, SLICE_STEP, i, stamps);
    }
}

static void add_submit(struct walk *walk)
{
    const struct plan_desc *desc = walk->figures->desc;
    uint32_t end = walk->step + desc->submits.items[walk->submit];
    bool stepwise = walk->header & HEADER_STEPWISE;
    if ((walk->header & HEADER_CLOCK_MASK) != CLOCK_KIND_NONE) {
        struct stamps submit = stamps_unpack(*walk->word++, walk->shift);
        for (uint32_t i = walk->step; stepwise && i < end; i++)
            walk->word += desc_step_is_timed(&desc->steps.items[i]);
        if (submit.end != FIGURE_UNKNOWN && submit.start <= submit.end) {
            /* As in the figures, a submit begins when the one ahead of it has drained. */
            submit.start = max_u64(submit.start, walk->span.end);
            submit.end = max_u64(submit.end, submit.start);
            walk->span = (struct stamps){min_u64(walk->span.start, submit.start), submit.end};
            add_slice(walk, SLICE_SUBMIT, walk->submit, submit);
            if (stepwise)
                add_steps(walk, end, submit);
        }
    }
    walk->step = end;
    walk->submit++;
}

/* Nothing says where in its interval on the host the segment ran. The middle is never off by more than half
 * of the slack. */
static void center(struct layout *layout, size_t segment, struct stamps span)
{
    const struct slice *host = layout_slice(layout, segment);
    uint64_t length = span.end - span.start;
    uint64_t uncertainty = (max_u64(host->end - host->start, length) - length) / 2;
    uint64_t origin = max_u64(host->start + uncertainty, layout->end);
    struct lanes lanes = {0};
    for (size_t i = segment + 1; i < layout->slices->len; i++) {
        struct slice *slice = layout_slice(layout, i);
        slice->start = origin + min_u64(max_u64(slice->start, span.start), span.end) - span.start;
        slice->end = max_u64(slice->start, origin + min_u64(max_u64(slice->end, span.start), span.end) - span.start);
        slice->uncertainty_ns = uncertainty;
        if (slice->kind == SLICE_STEP)
            slice->lane = lanes_take(&lanes, slice->start, slice->end);
    }
    layout->end = origin + length;
}

/* Launches are the gaps in the segment that follows them, where they show already. */
static bool is_at_launches(const struct walk *walk)
{
    const struct plan_desc *desc = walk->figures->desc;
    return walk->step < desc->steps.count && strcmp(step_name(desc, &desc->steps.items[walk->step]), LAUNCH_OP) == 0;
}

void layout_run(struct layout *layout, const struct run_timings_event *event, const struct run_figures *figures)
{
    struct walk walk = {layout, figures, event->chunk.words, .shift = event->shift};
    uint64_t fence = 0;
    if (!layout->slices)
        layout->slices = g_array_new(false, false, sizeof(struct slice));
    g_array_set_size(layout->slices, 0);
    layout->end = 0;
    for (uint32_t i = 0; i < figures->desc->segments.count; i++) {
        size_t place = layout->slices->len;
        walk.header = *walk.word++;
        walk.span = (struct stamps){FIGURE_UNKNOWN, 0};
        struct stamps host = stamps_unpack(*walk.word++, walk.shift);
        host.start = max_u64(host.start, fence);
        host.end = max_u64(host.end, host.start);
        bool is_hidden = is_at_launches(&walk);
        add_slice(&walk, SLICE_SEGMENT, i, host);
        for (uint32_t j = 0; j < figures->desc->segments.items[i].submit_count; j++)
            add_submit(&walk);
        if (is_hidden) {
            g_array_set_size(layout->slices, (guint)place);
            continue;
        }
        fence = host.end;
        if (walk.span.start != FIGURE_UNKNOWN)
            center(layout, place, walk.span);
    }
    layout->end = max_u64(layout->end, fence);
}

void layout_clear(struct layout *layout)
{
    g_clear_pointer(&layout->slices, g_array_unref);
}
