/* Prints a diff, in each format. */
#ifndef ANALYZER_OUTPUT_DIFF_DIFF_H
#define ANALYZER_OUTPUT_DIFF_DIFF_H

#include "analyzer/analysis/diff/diff.h"

#include <jansson.h>

void diff_text(const struct diff *diff, struct page *page);
void diff_json(const struct diff *diff, FILE *out);
void diff_csv(const struct diff *diff, FILE *out);
void diff_html(const struct diff *diff, FILE *out);

/* `changes` prints these too. The caller frees the text. */
char *difference_text(const struct difference *difference);
json_t *differences_to_json(const struct differences *differences);

/* The web page has these parts of the text too. The caller frees what they return. */
extern const char *const unit_names[];
char *verdict_text(const struct phase_diff *phase);
char *row_text(const struct phase_diff *phase, const struct diff_row *row, enum grouping by);
void diff_print_differences(const struct diff *diff, struct page *page);
void diff_print_verdict(const struct phase_diff *phase, struct page *page);
/* Returns the marks that the legend must explain. */
unsigned diff_print_rows(const struct phase_diff *phase, enum grouping by, struct page *page);
void diff_print_legend(unsigned marks, struct page *page);

#endif
