/* Axes for charts in SVG. Places across are percentages and places down are pixels, so that a chart fits any width
 * and its text keeps its size. */
#ifndef ANALYZER_OUTPUT_HTML_PLOT_H
#define ANALYZER_OUTPUT_HTML_PLOT_H

#include "analyzer/output/html/markup.h"

enum axis_unit { UNIT_NONE, UNIT_NS, UNIT_CLOCK };

struct scale {
    double low;
    double high;
    double step; /* between ticks; 0 on a logarithmic scale */
    enum axis_unit unit;
    const char *title;
};

/* From `low` to `high`, with up to about `ticks` round numbers marked. */
struct scale linear_scale(double low, double high, int ticks, enum axis_unit unit, const char *title);
/* The same, but widened to begin and end at a tick. */
struct scale round_scale(double low, double high, enum axis_unit unit, const char *title);
struct scale log_scale(double low, double high, enum axis_unit unit, const char *title);

/* The time of day, in seconds from 1970. */
struct scale clock_scale(double from, double to);

struct plot {
    FILE *out;
    struct scale x;
    struct scale y; /* with no title there is no such axis */
    int height;
};

double plot_x(const struct plot *plot, double value);
double plot_y(const struct plot *plot, double value);

/* Draws the axes. `summary` is for those who cannot see the chart. */
void plot_begin(const struct plot *plot, const char *summary);
void plot_end(const struct plot *plot);

#endif
