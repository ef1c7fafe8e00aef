/* A server's requests: their percentiles, and a bar for each of those around the slowest. */
#include "analyzer/output/requests.h"
#include "analyzer/output/html/cards.h"
#include "analyzer/output/html/plot.h"

enum { ROW_HEIGHT = 13, BAR_HEIGHT = 9 };

static const char *const stage_colours[STAGE_COUNT] = {"f6", "f2", "f0"};

static void put_tiles(FILE *out, const struct request_summary *summary)
{
    static const char *const names[REQUEST_TIMES] = {"Time in the queue, p50", "Time to first token, p50",
                                                     "Time between tokens, p50", "Whole request, p50"};
    put(out, "<dl class=\"tiles\">\n");
    for (enum request_time which = 0; which < REQUEST_TIMES; which++) {
        struct request_percentiles times = request_percentiles(summary, which);
        g_autofree char *note = g_strdup_printf("p99 %s, longest %s", time_text(known_or_nan(times.p99_ns)).text,
                                                time_text(known_or_nan(times.max_ns)).text);
        put_tile(out, names[which], time_text(known_or_nan(times.p50_ns)).text,
                 times.count ? note : "the input does not tell");
    }
    put(out, "</dl>\n");
}

static void draw_request(const struct plot *plot, const struct request *request, uint64_t zero, int top, bool slowest)
{
    const struct joined_request *figures = &request->figures;
    g_autofree char *why = request_explain(request);
    put(plot->out, "<text class=\"end small%s\" x=\"-8\" y=\"%d\">%" PRIu64 "</text>\n", slowest ? " strong" : "",
        top + BAR_HEIGHT - 1, figures->number);
    for (enum request_stage stage = 0; stage < STAGE_COUNT; stage++) {
        struct stamps time = request_stage(figures, stage);
        if (time.end == FIGURE_UNKNOWN)
            continue;
        double x = plot_x(plot, (double)(time.start - zero));
        put(plot->out, "<rect class=\"mark %s\" x=\"%.3f%%\" width=\"%.3f%%\" y=\"%d\" height=\"%d\">",
            stage_colours[stage], x, plot_x(plot, (double)(time.end - zero)) - x, top, BAR_HEIGHT);
        put(plot->out, "<title>request %s: %s %s%s%s</title></rect>\n", request->id, stage_names[stage],
            time_text((double)(time.end - time.start)).text, *why ? "\n" : "", why);
    }
}

static void draw_waterfall(FILE *out, const struct waterfall *waterfall)
{
    const struct request *end = waterfall->shown + waterfall->count;
    uint64_t zero = waterfall->shown[0].figures.started_ns;
    double extent = 1;
    for (const struct request *request = waterfall->shown; request < end; request++)
        extent = fmax(extent, (double)(request->figures.started_ns - zero) + (double)request->figures.seen_ns);
    g_autofree char *since = g_strdup_printf("since %s UTC", clock_text(zero).text);
    struct plot plot = {out, linear_scale(0, extent, 7, UNIT_NS, since), .height = (int)waterfall->count * ROW_HEIGHT};
    plot_begin(&plot, "A bar for each request; the table below lists the slowest");
    for (const struct request *request = waterfall->shown; request < end; request++)
        draw_request(&plot, request, zero, (int)(request - waterfall->shown) * ROW_HEIGHT,
                     request->cause && request->delay_ns == waterfall->largest_delay_ns);
    plot_end(&plot);
    put(out, "<ul class=\"legend\">");
    for (enum request_stage stage = 0; stage < STAGE_COUNT; stage++)
        put(out, "<li><i class=\"%s\"></i>%s</li>", stage_colours[stage], stage_names[stage]);
    put(out, "</ul>\n");
}

void draw_requests(struct page *page, const struct report *report)
{
    const struct request_summary *summary = &report->summary.requests;
    if (!summary->count)
        return;
    g_autofree char *counts = requests_count_text(summary);
    g_autofree char *lead = g_strdup_printf(
        "%s.%s", counts,
        summary->count > WATERFALL_REQUESTS && !report->of_history ? " The chart has those around the slowest." : "");
    card_begin(page->out, "requests", "Requests", lead);
    put_tiles(page->out, summary);
    if (!report->of_history)
        draw_waterfall(page->out, &report->waterfall);
    requests_print_slowest(page, summary);
    card_end(page->out);
}
