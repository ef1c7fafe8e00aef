/* Time by layer, as columns of families. */
#include "analyzer/output/html/cards.h"
#include "analyzer/output/html/plot.h"

#include <math.h>

/* A deeper model gets several layers to a column. */
enum { COLUMNS_MAX = 256 };

struct columns {
    double ns[COLUMNS_MAX][FAMILY_COUNT]; /* for one run */
    double outside_ns;
    double tallest_ns;
    unsigned count;
    unsigned width; /* in layers */
};

static double height_of(const double *column)
{
    double sum = 0;
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        sum += column[family];
    return sum;
}

static void sum_columns(const struct view *view, struct columns *columns)
{
    struct row *const *rows = view->phase->rows[BY_NODE].items;
    size_t count = view->phase->rows[BY_NODE].count;
    int32_t last = 0;
    for (size_t i = 0; i < count; i++)
        last = rows[i]->label.layer > last ? rows[i]->label.layer : last;
    columns->width = (unsigned)last / COLUMNS_MAX + 1;
    columns->count = (unsigned)last / columns->width + 1;
    for (size_t i = 0; i < count; i++) {
        uint64_t total = row_figures(view->phase, rows[i], FIGURE_UNKNOWN).total_ns;
        double ns = total == FIGURE_UNKNOWN ? 0 : per_run(view, (double)total);
        if (rows[i]->label.layer < 0) {
            columns->outside_ns += ns;
            continue;
        }
        double *column = columns->ns[(unsigned)rows[i]->label.layer / columns->width];
        column[family_of(&rows[i]->label)] += ns;
        columns->tallest_ns = fmax(columns->tallest_ns, height_of(column));
    }
}

static void draw_column(const struct plot *plot, const struct columns *columns, unsigned place)
{
    const double *column = columns->ns[place];
    unsigned layer = place * columns->width;
    put(plot->out, "<g class=\"mark\"><title>layer %u", layer);
    if (columns->width > 1)
        put(plot->out, " to %u", layer + columns->width - 1);
    put(plot->out, ": %s", time_text(height_of(column)).text);
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        if (column[family] > 0)
            put(plot->out, "\n%s: %s", family_names[family], time_text(column[family]).text);
    put(plot->out, "</title>");
    double width = 100.0 / columns->count;
    double below = 0;
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        double top = plot_y(plot, below + column[family]);
        if (column[family] > 0)
            put(plot->out, "<rect class=\"f%u\" x=\"%.2f%%\" width=\"%.2f%%\" y=\"%.1f\" height=\"%.1f\"/>", family,
                (place + 0.12) * width, 0.76 * width, top, plot_y(plot, below) - top);
        below += column[family];
    }
    put(plot->out, "</g>\n");
}

void draw_layers(const struct view *view)
{
    struct columns columns = {0};
    sum_columns(view, &columns);
    char lead[PAGE_LINE_MAX] = "";
    if (columns.tallest_ns > 0)
        snprintf(lead, sizeof lead, "The mean for one run. Another %s is in no layer.",
                 time_text(columns.outside_ns).text);
    card_begin(view->out, "layers", "Time by layer", lead);
    if (columns.tallest_ns > 0) {
        struct plot plot = {view->out,
                            linear_scale(-0.5, (double)columns.count * columns.width - 0.5, 8, UNIT_NONE, "layer"),
                            round_scale(0, columns.tallest_ns, UNIT_NS, "time"), 170};
        plot_begin(&plot, "Time of each layer; the table by layer has the figures");
        for (unsigned i = 0; i < columns.count; i++)
            draw_column(&plot, &columns, i);
        plot_end(&plot);
    } else {
        put_missing(view->out, view->phase->logged      ? "A llama.cpp log does not say which layer an op belongs to."
                               : columns.outside_ns > 0 ? "The trace does not say which layer a step belongs to."
                                                        : "No step has a time.");
    }
    card_end(view->out);
}
