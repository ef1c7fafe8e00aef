/* A set of metrics, to print in OpenMetrics or in Prometheus's older text format. doc/formats.md lists those of
 * `export`, and doc/monitor.md the rest. Whatever is added to a counter or a histogram only makes it grow. */
#ifndef ANALYZER_OUTPUT_METRICS_H
#define ANALYZER_OUTPUT_METRICS_H

#include "analyzer/output/summary.h"

/* In the order in which they are printed. */
enum metric {
    METRIC_RUNS,
    METRIC_TOKENS,
    METRIC_SPAN,
    METRIC_IDLE,
    METRIC_GAP,
    METRIC_OP_EXECUTIONS,
    METRIC_OP_DISPATCHES,
    METRIC_OP_TIME,
    METRIC_OP_FLOPS,
    METRIC_OP_BYTES,
    METRIC_RUN_DURATION,
    METRIC_OP_DURATION,
    /* From here to before METRIC_LOST, they are printed only once they have a series. */
    METRIC_REQUESTS,
    METRIC_PROMPT_TOKENS,
    METRIC_CACHED_TOKENS,
    METRIC_GENERATED_TOKENS,
    METRIC_QUEUE,
    METRIC_FIRST_TOKEN,
    METRIC_TOKEN_GAP,
    METRIC_REQUEST_DURATION,
    METRIC_STALLS,
    METRIC_STALL_TIME,
    METRIC_RUN_AGE,
    METRIC_GPU_ENERGY,
    METRIC_GPU_CORE_CLOCK,
    METRIC_GPU_MEMORY_CLOCK,
    METRIC_GPU_POWER,
    METRIC_GPU_TEMPERATURE,
    METRIC_GPU_MEMORY,
    METRIC_GPU_THROTTLED,
    METRIC_CHUNKS,
    METRIC_CAPTURES,
    METRIC_OUTAGES,
    METRIC_FAILED_COMMITS,
    METRIC_SPANS,
    METRIC_LOST,
    METRIC_ERRORS,
    METRIC_COMPLETE,
    METRIC_COUNT
};

/* The label's value for what is past a limit on series. */
#define OTHER_SERIES "(other)"

struct metrics;

/* Past `most_rows` rows of ops, or as many kinds of stall, further ones are summed under OTHER_SERIES. `live` gives
 * runs the fine buckets that requests have. */
struct metrics *metrics_create(size_t most_rows, bool live);
void metrics_free(struct metrics *metrics);

/* Appends `name="value"`, unless the value, which is plain text, is empty. */
void labels_add(GString *labels, const char *name, const char *value);

/* Times are in nanoseconds. FIGURE_UNKNOWN adds nothing, and takes a gauge away. */
void metrics_add(struct metrics *metrics, enum metric metric, const char *labels, uint64_t value);
void metrics_set(struct metrics *metrics, enum metric metric, const char *labels, uint64_t value);
void metrics_add_times(struct metrics *metrics, enum metric metric, const char *labels, const struct histogram *times,
                       uint64_t sum_ns);
/* Whether the metric has that series, or fewer than `most_rows`. */
bool metrics_have_room(const struct metrics *metrics, enum metric metric, const char *labels);

/* summary_metrics.c: adds the view's figures to the series with those labels. Its rows are labelled as `by` tells them
 * apart. */
void metrics_add_summary(struct metrics *metrics, const char *labels, const struct summary_view *view,
                         enum grouping by);
void metrics_add_loss(struct metrics *metrics, const char *labels, const struct loss *loss);

/* Leaves out OpenMetrics's last line. */
void metrics_print(const struct metrics *metrics, enum format_kind format, FILE *out);

#endif
