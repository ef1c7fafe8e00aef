/* A card with figures over the time of day, as lines. */
#ifndef ANALYZER_OUTPUT_HTML_TREND_H
#define ANALYZER_OUTPUT_HTML_TREND_H

#include "analyzer/output/html/plot.h"

enum { TREND_LINES = 2 };

struct trend_point {
    double from_s; /* from 1970 */
    double to_s;
    double values[TREND_LINES]; /* NaN for none */
};

struct trend {
    const char *title;
    const char *sentence;
    const char *names[TREND_LINES]; /* NULL for a line that there is not */
    enum axis_unit unit;
    double from_s;
    double to_s;
    const struct trend_point *points; /* in order */
    size_t count;
};

void draw_trend(FILE *out, const struct trend *trend);

#endif
