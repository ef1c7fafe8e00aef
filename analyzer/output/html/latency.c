/* Each run's time, over time. */
#include "analyzer/analysis/runs/explain.h"
#include "analyzer/output/html/cards.h"
#include "analyzer/output/html/plot.h"

#include <math.h>

/* As in the summary's list of slow runs. */
#define SLOW 1.5

static double x_of(const struct plot *plot, const struct series *series, const struct bin *bin)
{
    if (plot->x.unit == UNIT_CLOCK)
        return plot_x(plot, (double)bin->slowest.at / 1e9);
    return plot_x(plot, (double)(bin->slowest.at - series->first) + (plot->x.unit == UNIT_NONE));
}

/* A path cannot take percentages, so these two are drawn in a box that is stretched. */
static void draw_bins(const struct plot *plot, const struct series *series)
{
    FILE *out = plot->out;
    const struct bin *end = series->bins + SERIES_BINS;
    put(out, "<svg viewBox=\"0 0 100 %d\" preserveAspectRatio=\"none\"><path class=\"range\" d=\"", plot->height);
    for (const struct bin *bin = series->bins; bin < end; bin++)
        if (bin->count > 1)
            put(out, "M%.2f %.1fV%.1f", x_of(plot, series, bin), plot_y(plot, (double)bin->least_ns),
                plot_y(plot, (double)bin->slowest.ns));
    put(out, "\"/>\n<path class=\"dots%s\" d=\"", series->times.count < 64 ? " few" : "");
    for (const struct bin *bin = series->bins; bin < end; bin++)
        if (bin->count)
            put(out, "M%.2f %.1fv.01", x_of(plot, series, bin), plot_y(plot, bin->sum_ns / (double)bin->count));
    put(out, "\"/></svg>\n");
}

static void draw_slow(const struct plot *plot, const struct series *series, bool clocked, double median, int id_digits)
{
    for (const struct bin *bin = series->bins; bin < series->bins + SERIES_BINS; bin++) {
        const struct point *run = &bin->slowest;
        if (!bin->count || (double)run->ns <= SLOW * median)
            continue;
        put(plot->out, "<circle class=\"slow\" cx=\"%.2f%%\" cy=\"%.1f\" r=\"4.5\"><title>", x_of(plot, series, bin),
            plot_y(plot, (double)run->ns));
        if (clocked)
            put(plot->out, "run %s, at %s UTC", run_name(run->context, run->run, id_digits).text,
                clock_text(run->at).text);
        else
            put(plot->out, "block %zu of the phase", (size_t)run->at);
        put(plot->out, ": %s</title></circle>\n", time_text((double)run->ns).text);
    }
}

static void draw_legend(FILE *out, const struct series *series, double median)
{
    uint64_t most = 0;
    for (size_t i = 0; i < SERIES_BINS; i++)
        most = max_u64(most, series->bins[i].count);
    put(out, "<ul class=\"legend\"><li><i class=\"dots\"></i>%s</li>", most > 1 ? "mean of nearby runs" : "a run");
    if (most > 1)
        put(out, "<li><i class=\"range\"></i>their range</li>");
    put(out, "<li><i class=\"level\"></i>p50 <b>%s</b></li>", time_text(median).text);
    if ((double)series->times.max > SLOW * median && !series->of_intervals)
        put(out, "<li><i class=\"slow\"></i>over %g × p50</li>", SLOW);
    put(out, "</ul>\n");
}

/* A steady series gets a closer scale, so that a drift shows; a wild one must leave room for the usual runs. */
static struct scale time_scale(const struct series *series, double median)
{
    double least = (double)series->times.min;
    double most = (double)series->times.max;
    double margin = fmax((most - least) / 5, median / 50);
    if (most > 10 * median)
        return log_scale(fmax(least / 2, 1), most * 1.5, UNIT_NS, "time, log scale");
    return round_scale(most < SLOW * least ? least - margin : 0, most + margin / 4, UNIT_NS, "time");
}

static void draw_series(FILE *out, const struct series *series, bool clocked, double median, int id_digits)
{
    double extent = (double)(series->last - series->first);
    double margin = fmax(extent / 60, 0.5);
    char since[PAGE_LINE_MAX];
    snprintf(since, sizeof since, "since %s UTC", clock_text(series->first).text);
    struct plot plot = {
        out,
        clocked ? linear_scale(-margin, extent + margin, 7, UNIT_NS, since)
                : linear_scale(1 - margin, 1 + extent + margin, 7, UNIT_NONE, "block of this phase"),
        time_scale(series, median),
        150,
    };
    if (series->of_intervals)
        plot.x = clock_scale(((double)series->first - margin) / 1e9 - 1, ((double)series->last + margin) / 1e9 + 1);
    plot_begin(&plot, "The time of each run; the headline figures give its percentiles");
    put(out, "<line class=\"level\" x2=\"100%%\" y1=\"%.1f\" y2=\"%.1f\"/>\n", plot_y(&plot, median),
        plot_y(&plot, median));
    draw_bins(&plot, series);
    if (!series->of_intervals)
        draw_slow(&plot, series, clocked, median, id_digits);
    plot_end(&plot);
    draw_legend(out, series, median);
}

void draw_latency(FILE *out, const struct overview *overview, int id_digits)
{
    const struct series *series = overview->series;
    const char *lead = !series->times.count ? ""
                       : overview->phase->averaged
                           ? "Device time alone. Each is the mean of a block of the log, which sums several runs."
                       : !overview->clocked ? "Device time alone: the input has no clock, and no host time."
                       : shows_latency(overview)
                           ? "From the end of one run to the end of the next."
                           : "From submit to fence, and the time between the parts of one prompt.";
    card_begin(out, "latency", series_title(overview), lead);
    if (series->times.count)
        draw_series(out, series, overview->clocked, overview->p50_ns, id_digits);
    else
        put_missing(out, "The input has no times of whole runs. In a trace, they are in infer:run_timings.");
    card_end(out);
}
