/* The cards of the web report. Each has a file that draws it, and document.c lays them out. */
#ifndef ANALYZER_OUTPUT_HTML_CARDS_H
#define ANALYZER_OUTPUT_HTML_CARDS_H

#include "analyzer/analysis/report/report.h"
#include "analyzer/output/html/markup.h"

/* A phase in a few words, such as "405 tokens/s". */
struct short_text speed_text(const struct overview *overview);

void draw_headline(FILE *out, const struct overview *overview, const struct peaks *peaks);
void draw_ops(FILE *out, const struct overview *overview);
void draw_roofline(FILE *out, const struct overview *overview, const struct peaks *peaks);
void draw_latency(FILE *out, const struct overview *overview, int id_digits);
void draw_layers(FILE *out, const struct overview *overview);
void draw_run(FILE *out, const struct report *report, enum phase phase);
void draw_requests(struct page *page, const struct report *report);

void draw_document(const struct report *report, FILE *out);

/* Where tokens are not counted, a run may be any part of one. */
static inline const char *run_noun(const struct overview *overview)
{
    return overview->phase->tokens ? "run" : "graph";
}

/* Whether the time of each run in the series is the time that a user waited for a token. */
static inline bool shows_latency(const struct overview *overview)
{
    return (overview->which == PHASE_DECODE || overview->which == PHASE_MIXED) && overview->clocked;
}

static inline const char *series_title(const struct overview *overview)
{
    return !overview->phase->tokens ? "Time per graph" : shows_latency(overview) ? "Token latency" : "Time per run";
}

#endif
