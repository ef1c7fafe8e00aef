/* Prints single runs, in each format. */
#ifndef ANALYZER_OUTPUT_RUNS_H
#define ANALYZER_OUTPUT_RUNS_H

#include "analyzer/analysis/runs/explain.h"
#include "analyzer/analysis/runs/runs.h"
#include "analyzer/output/json.h"

struct runs_view {
    const struct run_analysis *runs;
    const struct diagnostics *diagnostics;
};

/* What `infer-analyze runs` prints: the chosen runs, or a log's blocks. They take a struct runs_view. */
extern const struct printers runs_printers;
void runs_json(const void *data, FILE *out);
void runs_csv(const void *data, FILE *out);

/* The summary's part. The first prints the next two. */
void runs_print_notable(struct page *page, const struct run_analysis *analysis);
void runs_print_slowest(struct page *page, const struct run_analysis *analysis);
void runs_print_unfinished(struct page *page, const struct run_analysis *analysis);
json_t *slowest_runs_to_json(const struct run_analysis *analysis);
json_t *unfinished_runs_to_json(const struct run_analysis *analysis);

/* The traits of a table of runs. */
enum { RUNS_LISTED = 1, RUNS_SLOWEST = 2, RUNS_UNFINISHED = 4, RUNS_UNLABELLED = 8 };

extern const struct column run_columns[], part_columns[], step_columns[], block_columns[];

#endif
