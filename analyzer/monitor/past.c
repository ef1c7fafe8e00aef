/* The part of the live page that comes from the history. It is drawn anew only now and then. */
#include "analyzer/history/read.h"
#include "analyzer/history/series.h"
#include "analyzer/monitor/state.h"
#include "analyzer/output/changes.h"
#include "analyzer/output/html/trend.h"

#define DAY_NS (86400 * SECOND_NS)

enum { CHART_DAYS = 1, CHANGE_DAYS = 7, CHART_POINTS = 400, CHANGES_SHOWN = 20 };
/* It takes at most one part in so many of the time. */
enum { TIME_SHARE = 200 };

static struct selection last_days(uint64_t days)
{
    return (struct selection){.since = {MOMENT_ABSOLUTE, real_ns() - days * DAY_NS}};
}

enum chart { CHART_SPEED, CHART_TOKENS, CHART_FIRST_TOKENS, CHARTS };

static struct trend_point point_of(const struct history_point *point, enum chart chart)
{
    struct trend_point result = {(double)point->start_ns / 1e9, (double)point->end_ns / 1e9, {NAN, NAN}};
    const struct latency *times = chart == CHART_TOKENS ? &point->phases[PHASE_DECODE].runs : &point->first_token;
    if (chart == CHART_SPEED) {
        result.values[0] = (double)point->phases[PHASE_DECODE].tokens / (result.to_s - result.from_s);
    } else {
        result.values[0] = known_or_nan(times->p50_ns);
        result.values[1] = known_or_nan(times->p99_ns);
    }
    return result;
}

/* The interval that is still open would show too low a speed. */
static void put_charts(FILE *out, struct monitor *monitor)
{
    static const struct trend charts[CHARTS] = {
        {"Speed", "Of all models together.", {"tokens in decodes"}, .unit = UNIT_NONE},
        {"Token latency", "Of decodes.", {"p50", "p99"}, .unit = UNIT_NS},
        {"Time to first token", "Of requests.", {"p50", "p99"}, .unit = UNIT_NS},
    };
    g_autoptr(GArray) history = history_series(monitor->dir, last_days(CHART_DAYS), CHART_POINTS);
    if (!history || history->len < 3)
        return;
    size_t count = history->len - (g_array_index(history, struct history_point, history->len - 1).end_ns > real_ns());
    g_autofree struct trend_point *points = g_new(struct trend_point, count);
    put(out, "<h2 class=\"part\">The last day</h2>\n<div class=\"phase day\">\n");
    for (enum chart chart = 0; chart < CHARTS; chart++) {
        for (size_t i = 0; i < count; i++)
            points[i] = point_of(&g_array_index(history, struct history_point, i), chart);
        struct trend trend = charts[chart];
        trend.from_s = points[0].from_s;
        trend.to_s = points[count - 1].to_s;
        trend.points = points;
        trend.count = count;
        draw_trend(out, &trend);
    }
    put(out, "</div>\n");
}

static void put_changes(FILE *out, struct monitor *monitor)
{
    struct summary summary;
    struct changes changes;
    struct diagnostics unheeded = {0};
    struct selection selection = last_days(CHANGE_DAYS);
    summary_start(&summary, 0);
    changes_start(&changes, &summary);
    bool ok =
        history_read(monitor->dir, &selection, &(struct history_readers){&summary, .changes = &changes}, &unheeded);
    json_auto_t *found = ok ? changes_to_json(&changes) : NULL;
    size_t count = monitor->past.change_count = json_array_size(found);
    card_begin(out, "changes", "Changes",
               !ok     ? "The history cannot be read."
               : count ? "Lasting shifts in the time of a token, at equal work, in the last week."
                       : "No lasting shift in the time of a token, at equal work, in the last week.");
    if (count)
        put(out, "<table><thead><tr><th>UTC</th><th>what changed</th></tr></thead><tbody>\n");
    for (size_t i = count; i-- > 0 && count - i <= CHANGES_SHOWN;)
        put(out, "<tr><td>%s</td><td>%s</td></tr>\n",
            second_text(g_array_index(changes.found, struct change, i).at_ns).text,
            json_string_value(json_object_get(json_array_get(found, i), "text")));
    if (count)
        put(out, "</tbody></table>\n");
    card_end(out);
    changes_clear(&changes);
    summary_clear(&summary);
    diagnostics_clear(&unheeded);
}

void past_refresh(struct monitor *monitor)
{
    struct past *past = &monitor->past;
    uint64_t start = monotonic_ns();
    if (start < past->due_ns)
        return;
    free(past->charts);
    free(past->changes);
    past->charts = monitor_print(monitor, put_charts);
    past->changes = monitor_print(monitor, put_changes);
    uint64_t pause_ns = min_u64(monitor->options->interval_ns, 60 * SECOND_NS);
    past->due_ns = start + max_u64(pause_ns, TIME_SHARE * (monotonic_ns() - start));
}
