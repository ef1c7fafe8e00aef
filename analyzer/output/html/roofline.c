/* Each row's FLOP rate against its FLOPs per byte, under the device's limits. */
#include "analyzer/output/html/cards.h"
#include "analyzer/output/html/plot.h"

#include <math.h>
#include <stdlib.h>

enum { HEIGHT = 290, LABEL_HEIGHT = 16, SHORT_NAME = 20, LEADER = 9 /* percent */ };

static double gflops_of(const struct ranked_row *dot)
{
    return dot->figures.flops_per_second / 1e9;
}

static struct plot fit_plot(FILE *out, const struct overview *overview, const struct peaks *peaks)
{
    bool roofed = peaks_are_known(peaks);
    double left = roofed ? peaks->flops_per_second / peaks->bytes_per_second : INFINITY;
    double right = roofed ? left : 0;
    double bottom = roofed ? peaks->flops_per_second / 1e9 : INFINITY;
    double top = roofed ? bottom : 0;
    for (const struct ranked_row *dot = overview->roofline; dot < overview->roofline + overview->roofline_count;
         dot++) {
        left = fmin(left, dot->flops_per_byte);
        right = fmax(right, dot->flops_per_byte);
        bottom = fmin(bottom, gflops_of(dot));
        top = fmax(top, gflops_of(dot));
    }
    left /= 2.5;
    right = fmax(right * pow(right / left, 0.28), left * 100); /* the labels need room */
    return (struct plot){out, log_scale(left, right, UNIT_NONE, "FLOPs per byte"),
                         log_scale(bottom / 3.5, top * 2.5, UNIT_NONE, "GFLOP/s"), HEIGHT};
}

static void draw_roofs(const struct plot *plot, const struct peaks *peaks)
{
    double gbps = peaks->bytes_per_second / 1e9;
    double gflops = peaks->flops_per_second / 1e9;
    double from = fmax(plot->x.low, plot->y.low / gbps);
    double x = plot_x(plot, from);
    double y = plot_y(plot, from * gbps);
    double ridge = plot_x(plot, gflops / gbps);
    double top = plot_y(plot, gflops);
    put(plot->out, "<svg viewBox=\"0 0 100 %d\" preserveAspectRatio=\"none\">", HEIGHT);
    put(plot->out, "<path class=\"under\" d=\"M%.2f %dV%.1fL%.2f %.1fH100V%dz\"/>", x, HEIGHT, y, ridge, top, HEIGHT);
    put(plot->out, "<path class=\"roof\" d=\"M%.2f %.1fL%.2f %.1fH100\"/></svg>\n", x, y, ridge, top);
    put(plot->out, "<text class=\"note end\" x=\"100%%\" y=\"%.1f\">%s</text>", top - 7,
        rate_text(peaks->flops_per_second, "FLOP/s").text);
    put(plot->out, "<text class=\"note end\" x=\"%.2f%%\" dx=\"-8\" y=\"%.1f\">%s</text>\n", (x + 3 * ridge) / 4,
        (y + 3 * top) / 4 - 6, rate_text(peaks->bytes_per_second, "B/s").text);
}

static void draw_dot(const struct plot *plot, const struct ranked_row *dot)
{
    char name[PAGE_LINE_MAX];
    summary_name_row(name, dot->row, BY_SHAPE);
    put(plot->out, "<circle class=\"dot f%u\" cx=\"%.2f%%\" cy=\"%.1f\" r=\"%.1f\">", dot->family,
        plot_x(plot, dot->flops_per_byte), plot_y(plot, gflops_of(dot)), 3 + 9 * sqrt(fmin(dot->figures.share, 1)));
    put(plot->out, "<title>%s\n%s, %s", name, rate_text(dot->figures.flops_per_second, "FLOP/s").text,
        rate_text(dot->figures.bytes_per_second, "B/s").text);
    if (dot->limit.bound != BOUND_UNKNOWN)
        put(plot->out, "\n%s of its %s limit; %s a run to be won", percent_text(dot->limit.share).text,
            bound_names[dot->limit.bound], time_text(dot->limit.gain_ns).text);
    put(plot->out, "</title></circle>\n");
}

static int highest_first(const void *a, const void *b)
{
    double left = gflops_of(a);
    double right = gflops_of(b);
    return (left < right) - (left > right);
}

/* In the right half there is room for a number or two. */
static void draw_label(const struct plot *plot, const struct ranked_row *dot, double x, double y)
{
    FILE *out = plot->out;
    const struct step_label *label = &dot->row->label;
    const char *name = *label->role ? label->role : label->name;
    bool roomy = x < 50;
    put(out, "<line class=\"leader\" x1=\"%.2f%%\" y1=\"%.1f\" x2=\"%.2f%%\" y2=\"%.1f\"/>",
        plot_x(plot, dot->flops_per_byte), plot_y(plot, gflops_of(dot)), x, y);
    put(out, "<text class=\"label\" x=\"%.2f%%\" dx=\"4\" y=\"%.1f\"><tspan class=\"strong\">%zu</tspan>", x, y + 4,
        dot->rank);
    if (roomy)
        put(out, "<tspan class=\"minor\"> %s</tspan>", cut_text(name).text);
    if (dot->limit.bound != BOUND_UNKNOWN)
        put(out, " · %.0f%%", 100 * dot->limit.share);
    if (dot->limit.bound != BOUND_UNKNOWN && roomy && strlen(name) <= SHORT_NAME)
        put(out, "<tspan class=\"minor\"> of %s limit</tspan>", bound_names[dot->limit.bound]);
    put(out, "</text>\n");
}

/* Dots crowd together, so the labels of each half stand in a column beside them, one below the other. */
static void draw_labels(const struct plot *plot, const struct overview *overview)
{
    struct ranked_row dots[RANKED_ROWS];
    size_t count = 0;
    double columns[2] = {0};
    for (; count < overview->roofline_count && overview->roofline[count].rank <= RANKED_ROWS; count++) {
        dots[count] = overview->roofline[count];
        double x = plot_x(plot, dots[count].flops_per_byte);
        columns[x > 40] = fmax(columns[x > 40], x + LEADER);
    }
    qsort(dots, count, sizeof *dots, highest_first);
    double y = 0;
    for (size_t i = 0; i < count; i++) {
        struct ranked_row *dot = &dots[i];
        y = fmax(y + LABEL_HEIGHT, plot_y(plot, gflops_of(dot)));
        y = fmin(y, HEIGHT - LABEL_HEIGHT * ((double)(count - i) - 0.25));
        draw_label(plot, dot, columns[plot_x(plot, dot->flops_per_byte) > 40], y);
    }
}

void draw_roofline(FILE *out, const struct overview *overview, const struct peaks *peaks)
{
    size_t count = overview->roofline_count;
    card_begin(out, "roofline", "Roofline",
               !count                   ? ""
               : peaks_are_known(peaks) ? "The rows of Time by op, by number, and how much of its limit each reaches."
                                        : "The rows of Time by op, by number. A larger dot takes more time.");
    if (count) {
        struct plot plot = fit_plot(out, overview, peaks);
        plot_begin(&plot, "Roofline of the costliest rows; the table by shape has their rates");
        if (peaks_are_known(peaks))
            draw_roofs(&plot, peaks);
        draw_labels(&plot, overview);
        for (size_t i = 0; i < count; i++)
            draw_dot(&plot, &overview->roofline[i]);
        plot_end(&plot);
    } else {
        put_missing(out, "No row has a time, FLOPs and bytes, which a place in this plot takes.");
    }
    if (count && !peaks_are_known(peaks))
        put(out, "<p class=\"line\">There are no roofs without the device's peaks. Measure them with "
                 "<code>infer-bench --peaks -o json &gt; peaks.json</code> and add <code>--peaks peaks.json</code>, "
                 "or give <code>--peak-gbps</code> and <code>--peak-gflops</code>.</p>\n");
    card_end(out);
}
