/* Time by layer, as columns of families. */
#include "analyzer/output/html/cards.h"
#include "analyzer/output/html/plot.h"

static void draw_column(const struct plot *plot, const struct overview *overview, unsigned place)
{
    const double *column = overview->columns[place].family_ns;
    unsigned layer = place * overview->column_layers;
    put(plot->out, "<g class=\"mark\"><title>layer %u", layer);
    if (overview->column_layers > 1)
        put(plot->out, " to %u", layer + overview->column_layers - 1);
    put(plot->out, ": %s", time_text(overview->columns[place].ns).text);
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        if (column[family] > 0)
            put(plot->out, "\n%s: %s", family_names[family], time_text(column[family]).text);
    put(plot->out, "</title>");
    double width = 100.0 / overview->column_count;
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

void draw_layers(FILE *out, const struct overview *overview)
{
    char lead[PAGE_LINE_MAX] = "";
    if (overview->tallest_column_ns > 0)
        snprintf(lead, sizeof lead, "The mean for one run. Another %s is in no layer.",
                 time_text(overview->no_layer_ns).text);
    card_begin(out, "layers", "Time by layer", lead);
    if (overview->tallest_column_ns > 0) {
        struct plot plot = {
            out,
            linear_scale(-0.5, (double)overview->column_count * overview->column_layers - 0.5, 8, UNIT_NONE, "layer"),
            round_scale(0, overview->tallest_column_ns, UNIT_NS, "time"), 170};
        plot_begin(&plot, "Time of each layer; the table by layer has the figures");
        for (unsigned i = 0; i < overview->column_count; i++)
            draw_column(&plot, overview, i);
        plot_end(&plot);
    } else {
        put_missing(out, overview->phase->logged     ? "A llama.cpp log does not say which layer an op belongs to."
                         : overview->no_layer_ns > 0 ? "The trace does not say which layer a step belongs to."
                                                     : "No step has a time.");
    }
    card_end(out);
}
