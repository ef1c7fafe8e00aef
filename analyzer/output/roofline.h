/* Prints how far rows are from the device's limits. Without peaks it prints nothing. */
#ifndef ANALYZER_OUTPUT_ROOFLINE_H
#define ANALYZER_OUTPUT_ROOFLINE_H

#include "analyzer/analysis/roofline/limit.h"
#include "analyzer/output/summary.h"

/* What limit_columns reads. */
struct limit_record {
    const char *phase;
    const char *title;
    const char *bound; /* empty unless a limit explains the row's time */
    const char *bound_words;
    double mean_ns;
    struct limit limit;
    double share; /* of the phase, that there is to win */
};

extern const struct column limit_columns[];

struct limit_record limit_record(const struct summary_view *view, enum phase phase, const struct row_figures *row);

void roofline_print_phase(const struct summary_view *view, const struct phase_table *rows, struct page *page);
void roofline_print_gains(const struct summary_view *view, struct page *page);

#endif
