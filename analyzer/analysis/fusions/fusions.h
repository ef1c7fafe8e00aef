/* What was fused, what was declined, and what no pattern covers. doc/fusion-report.md defines the figures. */
#ifndef ANALYZER_ANALYSIS_FUSIONS_FUSIONS_H
#define ANALYZER_ANALYSIS_FUSIONS_FUSIONS_H

#include "analyzer/analysis/summary.h"

#include <jansson.h>

struct fusions;

/* The profile must keep rows by op, and outlive the result. NULL without memory. */
struct fusions *fusions_create(struct profile *profile, unsigned phases, struct row_choice rows);
void fusions_free(struct fusions *fusions);

/* These two return false, having said so, when memory ran out. The first is for a watcher's `counted`.
 * The second follows the reading, and chooses the rows by `rows`. */
bool fusions_add_run(struct fusions *fusions, const struct run_figures *run);
bool fusions_finish(struct fusions *fusions);

void fusions_print(const struct fusions *fusions, struct page *page);
/* An array with an object for each phase. NULL without memory. */
json_t *fusions_to_json(const struct fusions *fusions);
/* False without memory. */
bool fusions_print_csv(const struct fusions *fusions, bool complete, FILE *out);

#endif
