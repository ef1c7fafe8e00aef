/* The parts of the page. */
#ifndef ANALYZER_OUTPUT_HTML_CARDS_H
#define ANALYZER_OUTPUT_HTML_CARDS_H

#include "analyzer/analysis/report/findings.h"
#include "analyzer/output/html/markup.h"
#include "analyzer/output/means.h"

enum { TABLE_ROWS_MAX = 500, RANKED_ROWS = 8 };

/* One phase, which has runs. */
struct view {
    FILE *out;
    const struct findings *findings;
    enum phase which;
    const struct phase_profile *phase;
    const struct phase_findings *runs;
    struct phase_figures totals;
    struct row *const *rows; /* by shape, the costliest first */
    size_t row_count;
};

/* A phase in a few words, such as "405 tokens/s". */
struct short_text speed_text(const struct view *view);

void draw_headline(const struct view *view);
void draw_ops(const struct view *view);
void draw_roofline(const struct view *view);
void draw_latency(const struct view *view);
void draw_layers(const struct view *view);
void draw_run(const struct view *view);

/* False without memory. */
bool draw_document(const struct findings *findings, FILE *out);

/* Where tokens are not counted, a run may be any part of one. */
static inline const char *run_noun(const struct view *view)
{
    return view->phase->tokens ? "run" : "graph";
}

/* Whether the series has the time before each run too. */
static inline bool counts_gaps(const struct view *view)
{
    return phase_makes_tokens(view->which) && view->runs->by_clock.times.count;
}

static inline const char *series_title(const struct view *view)
{
    return !view->phase->tokens ? "Time per graph" : counts_gaps(view) ? "Token latency" : "Time per run";
}

/* The mean for one of the runs that have times. */
static inline double per_run(const struct view *view, double total)
{
    return total / (double)runs_with_times(view->phase);
}

#endif
