/* Single runs, in each format. The analysis has a run_log. */
#ifndef ANALYZER_OUTPUT_RUNS_H
#define ANALYZER_OUTPUT_RUNS_H

#include "analyzer/analysis/runs/log.h"
#include "analyzer/output/json.h"

/* The summary's part: the slowest runs, and those that never ended. */
void runs_print_notable(struct page *page, const struct run_log *log);
json_t *slowest_runs_to_json(const struct run_log *log);
json_t *unfinished_runs_to_json(const struct run_log *log);

/* What `infer-analyze runs` prints: the chosen runs. */
bool runs_page(const struct analysis *analysis, struct page *page);
bool runs_text(const struct analysis *analysis, FILE *out);
bool runs_markdown(const struct analysis *analysis, FILE *out);
bool runs_json(const struct analysis *analysis, FILE *out);
bool runs_csv(const struct analysis *analysis, FILE *out);

/* These are flat, so that they also serve as CSV rows. NULL without memory. */
json_t *run_to_json(const struct comparison *comparison);
json_t *step_to_json(const struct comparison *comparison, uint32_t place);

#endif
