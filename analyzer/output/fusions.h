/* The report on fusions, in each format. */
#ifndef ANALYZER_OUTPUT_FUSIONS_H
#define ANALYZER_OUTPUT_FUSIONS_H

#include "analyzer/analysis/fusions/fusions.h"

/* Unless it is `limited` by the user, each table has only its first rows. */
void fusions_print(const struct fusions *fusions, bool limited, struct page *page);
void fusions_print_json(const struct fusions *fusions, const struct diagnostics *diagnostics, FILE *out);
void fusions_print_csv(const struct fusions *fusions, const struct diagnostics *diagnostics, FILE *out);

#endif
