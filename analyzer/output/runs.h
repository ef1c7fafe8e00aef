/* Single runs, in each format. */
#ifndef ANALYZER_OUTPUT_RUNS_H
#define ANALYZER_OUTPUT_RUNS_H

#include "analyzer/analysis/runs/log.h"
#include "analyzer/output/json.h"

/* The summary's part: the slowest runs, and those that never ended. */
void runs_print_notable(struct page *page, const struct run_log *log);
json_t *slowest_runs_to_json(const struct run_log *log);
json_t *unfinished_runs_to_json(const struct run_log *log);

/* What `infer-analyze runs` prints: the chosen runs. */
struct runs_view {
    const struct run_log *runs;
    const struct diagnostics *diagnostics;
    enum format_kind format;
};

void runs_page(const struct runs_view *view, FILE *out);
void runs_json(const struct runs_view *view, FILE *out);
void runs_csv(const struct runs_view *view, FILE *out);

/* These are flat, so that they also serve as CSV rows. NULL without memory. */
json_t *run_to_json(const struct comparison *comparison);
json_t *step_to_json(const struct comparison *comparison, uint32_t place);

#endif
