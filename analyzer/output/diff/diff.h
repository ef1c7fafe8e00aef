/* Prints a diff, in each format. */
#ifndef ANALYZER_OUTPUT_DIFF_DIFF_H
#define ANALYZER_OUTPUT_DIFF_DIFF_H

#include "analyzer/analysis/diff/diff.h"
#include "analyzer/output/summary.h"

#include <jansson.h>

/* They take a struct diff. */
extern const struct printers diff_printers;
void diff_json(const void *data, FILE *out);
void diff_csv(const void *data, FILE *out);
void diff_html(const void *data, FILE *out);

struct label_record {
    struct step_label label;
    uint64_t node; /* known only where a row is one step of the graph */
};

/* Pages need the first three texts, and JSON and CSV the last three. */
struct diff_record {
    struct diff_row row;
    const char *title;
    const char *counts;
    const char *verdict;
    const char *kind;
    const char *status;
};

/* Of a struct label_record, a struct part and a struct diff_record. */
extern const struct column diff_label_columns[], diff_part_columns[], diff_row_columns[];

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
