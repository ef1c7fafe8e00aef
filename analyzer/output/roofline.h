/* The limits of rows, in a summary. Without peaks these add nothing. */
#ifndef ANALYZER_OUTPUT_ROOFLINE_H
#define ANALYZER_OUTPUT_ROOFLINE_H

#include "analyzer/output/summary.h"

#include <jansson.h>

void roofline_print_phase(const struct summary_view *view, enum phase which, struct page *page);
void roofline_print_gains(const struct summary_view *view, struct page *page);

/* Both take the object over, and return it with more fields; NULL without memory. */
json_t *row_with_limit(json_t *object, const struct peaks *peaks, const struct phase_profile *phase,
                       const struct row *row);
json_t *summary_with_gains(json_t *object, const struct summary_view *view, enum grouping by);

#endif
