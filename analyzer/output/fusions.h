/* The report on fusions, in each format. */
#ifndef ANALYZER_OUTPUT_FUSIONS_H
#define ANALYZER_OUTPUT_FUSIONS_H

#include "analyzer/analysis/fusions/fusions.h"
#include "analyzer/output/format.h"

struct fusions_view {
    const struct fusions *fusions;
    const struct diagnostics *diagnostics;
    bool limited; /* by the user; or else a page's tables have only their first rows */
};

/* They take one of those. */
extern const struct printers fusions_printers;

/* The page without its warnings. */
void fusions_print(const struct fusions *fusions, bool limited, struct page *page);

#endif
