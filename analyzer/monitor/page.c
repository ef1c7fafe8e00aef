/* The live page: what each source does now, and then what the folder holds. */
#include "analyzer/base/message.h"
#include "analyzer/monitor/state.h"
#include "analyzer/output/html/cards.h"
#include "analyzer/output/html/frame.h"
#include "analyzer/output/html/trend.h"

#define NOTICE_NS (3600 * SECOND_NS)

enum { SOURCES_SHOWN = 8, TILE_SLOTS = 5, MINUTE_SLOTS = 60 / SLOT_SECONDS, FEWEST_SLOTS = 2 * MINUTE_SLOTS };

struct short_text second_text(uint64_t ns)
{
    struct short_text time = clock_text(ns);
    time.text[strcspn(time.text, ".")] = '\0';
    return time;
}

static double percentile(const struct histogram *times, unsigned percent)
{
    return known_or_nan(histogram_percentile(times, percent));
}

static void put_time_tile(FILE *out, const char *name, const struct histogram *times, const char *span)
{
    g_autofree char *note = times->count
                                ? g_strdup_printf("p99 %s, in the last %s", time_text(percentile(times, 99)).text, span)
                                : g_strdup_printf("none in the last %s", span);
    put_tile(out, name, time_text(percentile(times, 50)).text, note);
}

static void put_tiles(FILE *out, const struct source *source, uint64_t end)
{
    struct slot lately = {0};
    struct slot minute = {0};
    source_sum(source, end - TILE_SLOTS, end, &lately);
    source_sum(source, end - MINUTE_SLOTS, end, &minute);
    const double seconds = TILE_SLOTS * SLOT_SECONDS;
    g_autofree char *runs = g_strdup_printf("%s runs a second", number_text((double)lately.runs / seconds).text);
    bool counted = !lately.runs || lately.decode_tokens || lately.other_tokens;
    put(out, "<dl class=\"tiles\">\n");
    put_tile(out, "Generated tokens/s", number_text(counted ? (double)lately.decode_tokens / seconds : NAN).text, runs);
    put_tile(out, "Prompt tokens/s", number_text(counted ? (double)lately.other_tokens / seconds : NAN).text,
             "in the last 10 s");
    put_time_tile(out, "Token latency, p50", &lately.token_times, "10 s");
    put_time_tile(out, "First token, p50", &minute.first_tokens, "minute");
    put(out, "</dl>\n");
    slot_clear(&lately);
    slot_clear(&minute);
}

static void put_trends(FILE *out, const struct source *source, uint64_t end)
{
    struct trend_point speeds[SLOT_COUNT];
    struct trend_point times[SLOT_COUNT];
    uint64_t first = MAX(end - SLOT_COUNT, MIN(source->first_slot, end - FEWEST_SLOTS));
    size_t count = 0;
    bool counted = false;
    for (uint64_t number = first; number < end; number++, count++) {
        struct slot slot = {0};
        source_sum(source, number, number + 1, &slot);
        double from = (double)number * SLOT_SECONDS;
        double known = number < source->first_slot ? NAN : SLOT_SECONDS;
        counted |= slot.decode_tokens > 0;
        speeds[count] = (struct trend_point){
            from, from + SLOT_SECONDS, {(double)slot.decode_tokens / known, (double)slot.runs / known}};
        times[count] = (struct trend_point){
            from, from + SLOT_SECONDS, {percentile(&slot.token_times, 50), percentile(&slot.token_times, 100)}};
        slot_clear(&slot);
    }
    for (size_t i = 0; !counted && i < count; i++)
        speeds[i].values[0] = speeds[i].values[1];
    double from = (double)first * SLOT_SECONDS;
    double to = (double)end * SLOT_SECONDS;
    draw_trend(out, &(struct trend){"Speed",
                                    "Of all its contexts together.",
                                    {counted ? "generated tokens" : "runs"},
                                    UNIT_NONE,
                                    from,
                                    to,
                                    speeds,
                                    count});
    draw_trend(out, &(struct trend){"Token latency",
                                    "From the end of one run to the end of the next.",
                                    {"p50", "slowest"},
                                    UNIT_NS,
                                    from,
                                    to,
                                    times,
                                    count});
}

static void put_ops(FILE *out, const struct source *source)
{
    static const enum phase order[] = {PHASE_DECODE, PHASE_MIXED, PHASE_PREFILL, PHASE_UNKNOWN};
    static const struct series none;
    struct profile *profile = profile_create(1U << BY_SHAPE);
    need_memory(profile);
    for (size_t i = 0; i < LENGTH_OF(source->recent); i++)
        need_memory(!source->recent[i] || profile_merge(profile, source->recent[i]));
    g_autofree struct overview *overview = g_new(struct overview, 1);
    for (size_t i = 0; i < LENGTH_OF(order); i++) {
        if (!profile->phases[order[i]].runs)
            continue;
        *overview = (struct overview){order[i], &profile->phases[order[i]], .series = &none};
        overview_compute(overview, profile, &(struct peaks){0});
        put(out, "<div class=\"titled\"><h3>%s, in its last minutes of work</h3>", phase_names[order[i]]);
        draw_ops(out, overview);
        put(out, "</div>\n");
    }
    profile_free(profile);
}

static void put_sources(FILE *out, const struct monitor *monitor)
{
    uint64_t end = monitor->fresh_ns / SECOND_NS / SLOT_SECONDS;
    size_t active = 0;
    for (unsigned i = 0; i < monitor->sources.all->len; i++) {
        const struct source *source = monitor->sources.all->pdata[i];
        if (source->latest_slot + SLOT_COUNT <= end || active++ >= SOURCES_SHOWN)
            continue;
        put(out, "<h2 class=\"part\">%s <small>%s on %s%s%s</small></h2>\n<div class=\"phase\">\n",
            *source->model ? source->model : "A model with no name", source->program, source->device,
            *source->host ? ", at " : "", source->host);
        put_tiles(out, source, end);
        put_trends(out, source, end);
        put_ops(out, source);
        put(out, "</div>\n");
    }
    if (!active)
        put_missing(out, "No program that uses libinfer or its layer has run a model in the last ten minutes.");
    if (active > SOURCES_SHOWN)
        put(out, "<p class=\"line\">%zu more are in <a href=\"metrics\">the metrics</a>.</p>\n",
            active - SOURCES_SHOWN);
}

static void put_captures(FILE *out, const GPtrArray *captures)
{
    card_begin(out, "captures", "Captures",
               captures->len ? "Each is also a trace, in the folder's captures/." : "No slow moment or error so far.");
    if (captures->len)
        put(out, "<table><thead><tr><th>UTC</th><th>kind</th><th>model</th><th>what happened</th><th>report</th></tr>"
                 "</thead><tbody>\n");
    for (unsigned i = captures->len; i-- > 0;) {
        const struct capture *capture = captures->pdata[i];
        put(out, "<tr><td>%s</td><td>%s</td><td>%s</td><td>%s</td><td>", second_text(capture->incident.time_ns).text,
            incident_names[capture->incident.kind], capture->model, capture->incident.words);
        if (capture->state == CAPTURE_REPORTED)
            put(out, "<a href=\"captures/%s\">%s</a>", capture->name, capture->name);
        else
            put(out, "%s", capture->state == CAPTURE_UNREPORTABLE ? "none" : "to come");
        put(out, "</td></tr>\n");
    }
    if (captures->len)
        put(out, "</tbody></table>\n");
    card_end(out);
}

void page_draw(FILE *out, struct monitor *monitor)
{
    struct diagnostics notices = {0};
    if (!monitor->options->relay && !monitor->tracing.on)
        diagnostics_damage(&notices, "there is no session now; the monitor keeps trying");
    if (monitor->notice.text && real_ns() - monitor->notice.time_ns < NOTICE_NS)
        diagnostics_warn(&notices, "%s UTC: %s", second_text(monitor->notice.time_ns).text, monitor->notice.text);
    struct short_text time = second_text(monitor->fresh_ns);
    g_autofree char *dir = g_utf8_make_valid(monitor->dir, -1);
    const struct fact facts[] = {{"Folder", dir}, {"Figures up to, UTC", time.text}};
    frame_begin_live(out, monitor->options->relay ? "All hosts" : g_get_host_name(), facts, LENGTH_OF(facts), &notices);
    for (GTreeNode *card = g_tree_node_first(monitor->cards); card; card = g_tree_node_next(card))
        put(out, "<p class=\"line\">%s</p>\n", (const char *)g_tree_node_value(card));
    put(out, "<p class=\"line\"><a href=\"#happened\">%s, and %s</a></p>\n",
        count_text(monitor->past.change_count, "change").text, count_text(monitor->captures.all->len, "capture").text);
    put_sources(out, monitor);
    put(out, "<h2 class=\"part\" id=\"happened\">What happened</h2>\n");
    fputs(monitor->past.changes, out);
    put_captures(out, monitor->captures.all);
    fputs(monitor->past.charts, out);
    frame_end_live(out);
    diagnostics_clear(&notices);
}
