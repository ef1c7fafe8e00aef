#include "analyzer/output/html/trend.h"

/* A point with no neighbour is a dot. */
static void draw_line(const struct plot *plot, const struct trend *trend, size_t line)
{
    put(plot->out, "<path class=\"trend f%zu\" d=\"", 2 * line);
    double joined_at = NAN;
    for (const struct trend_point *point = trend->points; point < trend->points + trend->count; point++) {
        if (isnan(point->values[line]))
            continue;
        put(plot->out, point->from_s <= joined_at ? "L%.2f %.1f" : "M%.2f %.1fv.01",
            plot_x(plot, (point->from_s + point->to_s) / 2), plot_y(plot, point->values[line]));
        joined_at = point->to_s;
    }
    put(plot->out, "\"/>\n");
}

/* One stall must leave room for the usual times. */
static struct scale scale_of(const struct trend *trend)
{
    double least = NAN;
    double most = NAN;
    for (const struct trend_point *point = trend->points; point < trend->points + trend->count; point++) {
        for (size_t line = 0; line < TREND_LINES && trend->names[line]; line++) {
            least = fmin(least, point->values[line]);
            most = fmax(most, point->values[line]);
        }
    }
    if (!(most > 0))
        return (struct scale){0};
    if (trend->unit == UNIT_NS && most > 20 * least)
        return log_scale(fmax(least / 2, 1), most * 1.5, UNIT_NS, "time, log scale");
    return round_scale(0, most * 1.05, trend->unit, trend->unit == UNIT_NS ? "time" : "a second");
}

void draw_trend(FILE *out, const struct trend *trend)
{
    struct plot plot = {out, clock_scale(trend->from_s, trend->to_s), scale_of(trend), 130};
    if (!plot.y.title)
        return;
    card_begin(out, "trend", trend->title, trend->sentence);
    plot_begin(&plot, trend->title);
    /* A path cannot take percentages, so it is drawn in a box that is stretched. */
    put(out, "<svg viewBox=\"0 0 100 %d\" preserveAspectRatio=\"none\">", plot.height);
    for (size_t line = TREND_LINES; line-- > 0;)
        if (trend->names[line])
            draw_line(&plot, trend, line);
    put(out, "</svg>\n");
    plot_end(&plot);
    put(out, "<ul class=\"legend\">");
    for (size_t line = 0; line < TREND_LINES && trend->names[line]; line++)
        put(out, "<li><i class=\"f%zu\"></i>%s</li>", 2 * line, trend->names[line]);
    put(out, "</ul>\n");
    card_end(out);
}
