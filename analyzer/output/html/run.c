/* One run's timeline, and a close-up of a few of its steps. */
#include "analyzer/analysis/runs/explain.h"
#include "analyzer/output/html/cards.h"
#include "analyzer/output/html/plot.h"

#include <math.h>

enum { BAND = 16, STEP_BAND = 30, GAP = 6, LANES_DRAWN = 4, LAYER_NUMBERS = 40, CLOSE_UP_ROWS = 16, CLOSE_UP_ROW = 22 };

enum band { BAND_HOST, BAND_CPU, BAND_SUBMITS, BAND_DEVICE, BAND_LAYERS, BAND_COUNT };

/* Where each band is. One with no height is not drawn. */
struct bands {
    int top[BAND_COUNT];
    int height[BAND_COUNT];
    int total;
};

/* Consecutive slices; the steps among them count. */
struct window {
    const struct kept_slice *first;
    const struct kept_slice *end;
    struct stamps time;
    int steps;
};

static bool is_step(const struct kept_slice *kept)
{
    return kept->slice.kind == SLICE_STEP;
}

/* BAND_COUNT for the CPU's submits, which say nothing. */
static enum band band_of(const struct slice *slice)
{
    if (slice->kind == SLICE_SEGMENT)
        return BAND_HOST;
    if (slice->kind == SLICE_SUBMIT)
        return slice->on_device ? BAND_SUBMITS : BAND_COUNT;
    return slice->on_device ? BAND_DEVICE : BAND_CPU;
}

/* Steps that overlap others hang below them, in thinner lanes. */
static int lane_top(unsigned lane)
{
    return lane ? STEP_BAND + 1 + (int)(min_u64(lane, LANES_DRAWN) - 1) * (BAND / 2 + 1) : 0;
}

static int slice_height(const struct slice *slice)
{
    return slice->kind != SLICE_STEP ? BAND : slice->lane ? BAND / 2 : STEP_BAND;
}

static struct bands place_bands(const struct kept_run *run)
{
    struct bands bands = {0};
    for (const struct kept_slice *kept = run->slices; kept < run->slices + run->slice_count; kept++) {
        enum band band = band_of(&kept->slice);
        int bottom = lane_top(kept->slice.lane) + slice_height(&kept->slice);
        if (band != BAND_COUNT && bottom > bands.height[band])
            bands.height[band] = bottom;
        if (kept->layer >= 0)
            bands.height[BAND_LAYERS] = BAND;
    }
    for (enum band band = 0; band < BAND_COUNT; band++) {
        bands.top[band] = bands.total;
        bands.total += bands.height[band] ? bands.height[band] + GAP : 0;
    }
    return bands;
}

/* Leaves the element open, for a title. */
static void begin_box(const struct plot *plot, const char *classes, struct stamps time, int top, int height)
{
    double x = plot_x(plot, (double)time.start);
    put(plot->out, "<rect class=\"%s\" x=\"%.3f%%\" width=\"%.3f%%\" y=\"%d\" height=\"%d\">", classes, x,
        fmax(plot_x(plot, (double)time.end) - x, 0.03), top, height);
}

static void draw_slice(const struct plot *plot, const struct kept_slice *kept, uint64_t zero, int top, int height)
{
    const struct slice *slice = &kept->slice;
    char classes[16] = "span";
    if (is_step(kept))
        snprintf(classes, sizeof classes, "mark f%u", kept->family);
    begin_box(plot, classes, (struct stamps){slice->start - zero, slice->end - zero}, top, height);
    if (slice->kind == SLICE_SEGMENT)
        put(plot->out, "<title>%s, from submit to fence", kept->name);
    else if (slice->kind == SLICE_SUBMIT)
        put(plot->out, "<title>submit %u", slice->index);
    else
        put(plot->out, "<title>%s %s", kept->name, kept->role);
    if (kept->layer >= 0)
        put(plot->out, ", layer %d", kept->layer);
    put(plot->out, ": %s</title></rect>\n", time_text((double)(slice->end - slice->start)).text);
}

/* From `first`, the steps of its layer, or of any if it has none, up to `most` of them. */
static struct window take_window(const struct kept_run *run, const struct kept_slice *first, int most)
{
    struct window window = {first, first, {first->slice.start, first->slice.end}, 0};
    for (; window.end < run->slices + run->slice_count && window.steps < most; window.end++) {
        if (!is_step(window.end))
            continue;
        if (window.end->layer != first->layer)
            break;
        window.time.start = min_u64(window.time.start, window.end->slice.start);
        window.time.end = max_u64(window.time.end, window.end->slice.end);
        window.steps++;
    }
    return window;
}

/* Returns where the close-up begins: at the layer under way in the middle of the slices, or else at the step there. */
static const struct kept_slice *draw_layer_band(const struct plot *plot, const struct kept_run *run, int top)
{
    const struct kept_slice *middle = run->slices + run->slice_count / 2;
    const struct kept_slice *chosen = NULL;
    int32_t stride = 1;
    for (size_t i = 0; i < run->slice_count; i++)
        stride = (int32_t)fmax(stride, floor(run->slices[i].layer / (double)LAYER_NUMBERS) + 1);
    for (const struct kept_slice *kept = run->slices; kept < run->slices + run->slice_count;) {
        if (!is_step(kept)) {
            kept++;
            continue;
        }
        struct window layer = take_window(run, kept, kept->layer < 0 ? 1 : KEPT_SLICES_MAX);
        if (!chosen || (kept <= middle && (kept->layer >= 0 || chosen->layer < 0)))
            chosen = kept;
        double x = plot_x(plot, ((double)layer.time.start + (double)layer.time.end) / 2);
        bool wide = (double)(layer.time.end - layer.time.start) * stride > (double)run->end_ns / (2 * LAYER_NUMBERS);
        if (kept->layer >= 0) {
            begin_box(plot, "span", layer.time, top, BAND);
            put(plot->out, "<title>layer %d: %s</title></rect>", kept->layer,
                time_text((double)(layer.time.end - layer.time.start)).text);
        }
        if (kept->layer >= 0 && kept->layer % stride == 0 && wide)
            put(plot->out, "<text class=\"mid small\" x=\"%.2f%%\" y=\"%d\">%d</text>\n", x, top + 12, kept->layer);
        kept = layer.end;
    }
    return chosen;
}

/* Transfers part a layer that two backends share, and a piece may be one small step. */
static const struct kept_slice *longest_piece(const struct kept_run *run, const struct kept_slice *first)
{
    uint64_t longest = 0;
    for (const struct kept_slice *kept = run->slices; kept < run->slices + run->slice_count; kept++) {
        if (!is_step(kept) || kept->layer < 0 || kept->layer != first->layer)
            continue;
        struct window piece = take_window(run, kept, KEPT_SLICES_MAX);
        if (piece.time.end - piece.time.start > longest) {
            longest = piece.time.end - piece.time.start;
            first = kept;
        }
        kept = piece.end - 1;
    }
    return first;
}

/* Returns the part that it marks for the close-up. */
static struct window draw_overview(FILE *out, const struct kept_run *run)
{
    static const char *const names[BAND_COUNT] = {"host", "CPU", "submits", "GPU", "layers"};
    struct bands bands = place_bands(run);
    struct plot plot = {out, linear_scale(0, (double)run->end_ns, 10, UNIT_NS, "since the first submit"),
                        .height = bands.total};
    plot_begin(&plot, "Timeline of one run");
    for (enum band band = 0; band < BAND_COUNT; band++)
        if (bands.height[band])
            put(out, "<text class=\"end\" x=\"-8\" y=\"%d\">%s</text>",
                bands.top[band] + (bands.height[band] > BAND ? STEP_BAND : BAND) / 2 + 4, names[band]);
    for (const struct kept_slice *kept = run->slices; kept < run->slices + run->slice_count; kept++) {
        enum band band = band_of(&kept->slice);
        if (band != BAND_COUNT)
            draw_slice(&plot, kept, 0, bands.top[band] + lane_top(kept->slice.lane), slice_height(&kept->slice));
    }
    const struct kept_slice *first = draw_layer_band(&plot, run, bands.top[BAND_LAYERS]);
    struct window window = first ? take_window(run, longest_piece(run, first), CLOSE_UP_ROWS) : (struct window){0};
    if (window.steps) {
        begin_box(&plot, "window", window.time, -3, bands.total);
        put(out, "</rect>\n");
    }
    plot_end(&plot);
    return window;
}

static void draw_close_up(FILE *out, const struct window *window)
{
    put(out, "<h3>Close-up of the framed part");
    if (window->first->layer >= 0)
        put(out, ", in layer %d", window->first->layer);
    put(out, "</h3>\n<div class=\"close-up\"><ol>");
    for (const struct kept_slice *kept = window->first; kept < window->end; kept++)
        if (is_step(kept))
            put(out, "<li><span class=\"name\"><b>%s</b> %s</span><span>%s</span></li>\n", kept->name, kept->role,
                time_text((double)(kept->slice.end - kept->slice.start)).text);
    put(out, "</ol>");
    struct plot plot = {out,
                        linear_scale(0, (double)(window->time.end - window->time.start), 8, UNIT_NS, "since its start"),
                        .height = window->steps * CLOSE_UP_ROW};
    plot_begin(&plot, "When each of these steps ran");
    int top = 0;
    for (const struct kept_slice *kept = window->first; kept < window->end; kept++) {
        if (!is_step(kept))
            continue;
        draw_slice(&plot, kept, window->time.start, top + 4, CLOSE_UP_ROW - 8);
        top += CLOSE_UP_ROW;
    }
    plot_end(&plot);
    put(out, "</div>\n");
}

static void put_notes(FILE *out, const struct kept_run *run)
{
    if (!run->stepwise)
        put(out, "<p class=\"line\">This run was not timed step by step.</p>\n");
    if (run->left_out)
        put(out,
            "<p class=\"line\">Its %zu shortest slices are not drawn; <code>export --format perfetto</code> has "
            "them all.</p>\n",
            run->left_out);
    if (run->uncertainty_ns)
        put(out,
            "<p class=\"line\">The GPU's work is centered in the host's wait for it, and may lie up to %s to either "
            "side.</p>\n",
            time_text((double)run->uncertainty_ns).text);
}

void draw_run(FILE *out, const struct report *report, enum phase phase)
{
    const struct kept_run *run = sample_median(&report->phases[phase].sample);
    if (!run) {
        card_begin(out, "run wide", "One run", "");
        put_missing(out, report->phases[phase].overview.phase->logged
                             ? "A llama.cpp log has sums, and does not say when each op ran. For a timeline, trace "
                               "llama.cpp with infer-analyze record --layer."
                         : report->of_history
                             ? "A history has sums. Single runs are in the monitor's captures."
                             : "The trace does not say when each step ran: that takes the event infer:run_timings.");
        card_end(out);
        return;
    }
    bool chosen = report->chosen_phase == phase;
    char lead[PAGE_LINE_MAX];
    char lengths[96] = "";
    if (run->tokens)
        snprintf(lengths, sizeof lengths, run->kv ? "%s, KV length %u, " : "%s, ",
                 count_text(run->tokens, "token").text, run->kv);
    snprintf(lead, sizeof lead, "Run %s, at %s UTC: %s%s from submit to fence.",
             run_name(run->context, run->number, report->runs.id_digits).text, clock_text(run->started_ns).text,
             lengths, time_text((double)run->wall_ns).text);
    card_begin(out, "run wide", chosen ? "The chosen run" : "A typical run", lead);
    struct window window = draw_overview(out, run);
    if (window.steps)
        draw_close_up(out, &window);
    put_notes(out, run);
    if (!chosen)
        put(out, "<p class=\"line\"><code>--run</code> draws another run, and <code>export --format perfetto</code> "
                 "all of them.</p>\n");
    card_end(out);
}
