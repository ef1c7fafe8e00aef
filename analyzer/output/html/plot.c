#include "analyzer/output/html/plot.h"

#include <math.h>
#include <time.h>

enum { TICKS_MAX = 24, DAY_SECONDS = 86400 };

struct ticks {
    double values[TICKS_MAX];
    size_t count;
};

static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

struct scale linear_scale(double low, double high, int ticks, enum axis_unit unit, const char *title)
{
    high = fmax(high, low + 1);
    return (struct scale){low, high, fmax(round_step((high - low) / ticks), 1), unit, title};
}

struct scale round_scale(double low, double high, enum axis_unit unit, const char *title)
{
    struct scale scale = linear_scale(low, high, 6, unit, title);
    scale.low = floor(scale.low / scale.step) * scale.step;
    scale.high = ceil(scale.high / scale.step) * scale.step;
    return scale;
}

struct scale log_scale(double low, double high, enum axis_unit unit, const char *title)
{
    return (struct scale){low, fmax(high, low * 10), 0, unit, title};
}

struct scale clock_scale(double from, double to)
{
    static const double minutes[] = {1, 2, 5, 10, 30, 60, 120, 240, 360, 720};
    double least = (to - from) / 7;
    double step = DAY_SECONDS * ceil(least / DAY_SECONDS);
    for (size_t i = LENGTH_OF(minutes); i-- > 0 && 60 * minutes[i] >= least;)
        step = 60 * minutes[i];
    return (struct scale){from, to, step, UNIT_CLOCK, "UTC"};
}

static double place(const struct scale *scale, double value)
{
    double part = scale->step > 0 ? (value - scale->low) / (scale->high - scale->low)
                                  : log(value / scale->low) / log(scale->high / scale->low);
    return fmin(fmax(part, 0), 1);
}

double plot_x(const struct plot *plot, double value)
{
    return 100 * place(&plot->x, value);
}

double plot_y(const struct plot *plot, double value)
{
    return plot->height * (1 - place(&plot->y, value));
}

static void add_tick(struct ticks *ticks, const struct scale *scale, double value)
{
    if (value >= scale->low && value <= scale->high + (scale->high - scale->low) * 1e-9 && ticks->count < TICKS_MAX)
        ticks->values[ticks->count++] = value;
}

static struct ticks ticks_of(const struct scale *scale)
{
    struct ticks ticks = {0};
    double decades = log10(scale->high / scale->low);
    for (int i = 0; i < TICKS_MAX; i++) {
        if (scale->step > 0) {
            add_tick(&ticks, scale, (ceil(scale->low / scale->step - 1e-9) + i) * scale->step);
            continue;
        }
        double power = pow(10, floor(log10(scale->low)) + i * ceil(decades / 7));
        add_tick(&ticks, scale, power);
        if (decades < 2.5)
            add_tick(&ticks, scale, 3 * power);
    }
    return ticks;
}

/* On a linear scale, all ticks have the unit of the largest. */
static struct short_text tick_text(const struct scale *scale, double value)
{
    static const char *const units[][4] = {{"", "k", "M", "G"}, {" ns", " µs", " ms", " s"}};
    struct short_text result;
    if (scale->unit == UNIT_CLOCK) {
        strftime(result.text, sizeof result.text, scale->step < DAY_SECONDS ? "%H:%M" : "%b %d",
                 gmtime_r(&(time_t){(time_t)value}, &(struct tm){0}));
        return result;
    }
    double size = scale->step > 0 ? scale->high : value;
    size_t unit = 0;
    for (; size >= (scale->unit == UNIT_NONE && scale->step > 0 ? 1e4 : 1e3) && unit < 3; unit++) {
        size /= 1000;
        value /= 1000;
    }
    snprintf(result.text, sizeof result.text, "%.8g%s", value, value > 0 ? units[scale->unit][unit] : "");
    return result;
}

void plot_begin(const struct plot *plot, const char *summary)
{
    FILE *out = plot->out;
    put(out, "<div class=\"plot\"><svg width=\"100%%\" height=\"%d\" role=\"img\" aria-label=\"%s\">\n", plot->height,
        summary);
    struct ticks ticks = plot->y.title ? ticks_of(&plot->y) : (struct ticks){0};
    for (size_t i = 0; i < ticks.count; i++) {
        double y = round(plot_y(plot, ticks.values[i])) + 0.5;
        put(out,
            "<line class=\"grid\" x2=\"100%%\" y1=\"%g\" y2=\"%g\"/><text class=\"end\" x=\"-8\" y=\"%g\">%s</text>\n",
            y, y, y + 4, tick_text(&plot->y, ticks.values[i]).text);
    }
    if (plot->y.title)
        put(out, "<text class=\"title\" x=\"-52\" y=\"-14\">%s</text>\n", plot->y.title);
    ticks = ticks_of(&plot->x);
    for (size_t i = 0; i < ticks.count; i++) {
        double x = plot_x(plot, ticks.values[i]);
        bool gridded = !plot->y.title || plot->x.step <= 0;
        put(out, "<line class=\"%s\" x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"%d\" y2=\"%d\"/>", gridded ? "grid" : "axis", x,
            x, gridded ? 0 : plot->height, plot->height + 4);
        put(out, "<text class=\"mid%s\" x=\"%.2f%%\" y=\"%d\">%s</text>\n", i % 2 && ticks.count > 4 ? " minor" : "", x,
            plot->height + 18, tick_text(&plot->x, ticks.values[i]).text);
    }
    put(out, "<line class=\"axis\" x2=\"100%%\" y1=\"%d.5\" y2=\"%d.5\"/>", plot->height, plot->height);
    put(out, "<text class=\"title end\" x=\"100%%\" y=\"%d\">%s</text>\n", plot->height + 36, plot->x.title);
}

void plot_end(const struct plot *plot)
{
    put(plot->out, "</svg></div>\n");
}
