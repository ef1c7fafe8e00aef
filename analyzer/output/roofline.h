/* The limits of rows, in a summary. Without peaks these add nothing. */
#ifndef ANALYZER_OUTPUT_ROOFLINE_H
#define ANALYZER_OUTPUT_ROOFLINE_H

#include "analyzer/analysis/summary.h"

#include <jansson.h>

void roofline_print_phase(const struct analysis *analysis, enum phase which, enum grouping by, struct page *page);
void roofline_print_gains(const struct analysis *analysis, enum grouping by, struct page *page);

/* Warns where the peaks are not those of the traced device. False without memory. */
bool roofline_review(struct analysis *analysis);

/* Both take the object over, and return it with more fields; NULL without memory. */
json_t *row_with_limit(json_t *object, const struct peaks *peaks, const struct phase_profile *phase,
                       const struct row *row);
json_t *summary_with_gains(json_t *object, const struct analysis *analysis, enum grouping by);

#endif
