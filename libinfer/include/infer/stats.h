/* Per-op figures of one context, with no LTTng session. They equal infer-analyze's for the same runs.
 *
 * Set `statistics` in the context's options. Call these from the thread that uses the context. */
#ifndef INFER_STATS_H
#define INFER_STATS_H

#include <infer/context.h>

/* Stands for an integer that is not known, such as a time with INFER_TIMING=off. A double is then NaN. */
#define INFER_STATS_UNKNOWN UINT64_MAX

/* What a row stands for, as in `infer-analyze --by`. */
typedef enum infer_stats_by {
    INFER_STATS_BY_SHAPE = 0,
    INFER_STATS_BY_OP = 1,
    INFER_STATS_BY_LAYER = 2,
    INFER_STATS_BY_NODE = 3,
    INFER_STATS_BY_KERNEL = 4,
    INFER_STATS_BY_BACKEND = 5,
} infer_stats_by;

INFER_API const char *infer_stats_by_name(infer_stats_by by);

/* Times are sums over the phase's runs: span_ns = compute_ns + idle_ns + unattributed_ns. */
typedef struct infer_stats_phase {
    size_t size;
    uint64_t runs;
    uint64_t timed_runs; /* step by step */
    uint64_t tokens;
    uint64_t span_ns;
    uint64_t compute_ns;
    uint64_t idle_ns;
    uint64_t unattributed_ns;
    uint64_t submit_to_fence_ns;
    uint64_t between_runs_ns;
} infer_stats_phase;

#define INFER_STATS_PHASE_INIT                                                                                         \
    {                                                                                                                  \
        .size = sizeof(infer_stats_phase)                                                                              \
    }

INFER_API infer_status infer_stats_get_phase(infer_context *context, infer_phase phase, infer_stats_phase *figures);

/* The strings live as long as the context. One is empty where the row's executions differ in it. */
typedef struct infer_stats_row {
    size_t size;
    const char *name;
    const char *members; /* the ops, joined by '+' */
    const char *backend;
    const char *kernel;
    const char *type;
    const char *role;
    const char *shape;
    const char *tensor;
    uint64_t count;
    uint64_t timed;
    uint64_t dispatches; /* this and the next three are sums over `count` executions */
    uint64_t flops;
    uint64_t bytes;
    uint64_t total_ns;
    double mean_ns;
    uint64_t p50_ns;
    uint64_t p99_ns;
    int32_t layer;    /* -1 for none, or several */
    bool approximate; /* some of its time is a share of an interval, or rests on an end stamp */
    bool flops_bound; /* an upper bound */
    bool bytes_bound;
} infer_stats_row;

#define INFER_STATS_ROW_INIT                                                                                           \
    {                                                                                                                  \
        .size = sizeof(infer_stats_row)                                                                                \
    }

/* Rows come in the order of reports, which holds until the next run. */
INFER_API infer_status infer_stats_count_rows(infer_context *context, infer_phase phase, infer_stats_by by,
                                              size_t *count);
INFER_API infer_status infer_stats_get_row(infer_context *context, infer_phase phase, infer_stats_by by, size_t index,
                                           infer_stats_row *row);

/* How many times, over all runs, a pattern was applied or was declined for one reason. */
typedef struct infer_stats_fusion {
    size_t size;
    const char *pattern;
    const char *reason; /* NULL where it was applied */
    uint64_t count;
} infer_stats_fusion;

#define INFER_STATS_FUSION_INIT                                                                                        \
    {                                                                                                                  \
        .size = sizeof(infer_stats_fusion)                                                                             \
    }

INFER_API infer_status infer_stats_count_fusions(infer_context *context, size_t *count);
INFER_API infer_status infer_stats_get_fusion(infer_context *context, size_t index, infer_stats_fusion *fusion);

/* Forgets the runs so far. The summaries of INFER_PERF_LOGGER keep their own count. */
INFER_API infer_status infer_stats_reset(infer_context *context);

#endif
