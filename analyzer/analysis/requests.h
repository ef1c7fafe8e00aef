/* The analysis of requests: their sums, the slowest of them, and why those were slow. */
#ifndef ANALYZER_ANALYSIS_REQUESTS_H
#define ANALYZER_ANALYSIS_REQUESTS_H

#include "analyzer/join/subscriber.h"
#include "tracepoints/profile/choice.h"
#include "tracepoints/table/units.h"

enum { SLOWEST_REQUESTS = 5, LISTED_REQUESTS_MAX = 1000000 };

/* A request that outlives the join. */
struct request {
    struct joined_request figures; /* without its pointers */
    uint64_t context;
    char id[REQUEST_ID_MAX]; /* the caller's own, or else its number */
    bool named;
    char reason[REQUEST_REASON_MAX];
    uint64_t delay_ns; /* the sum of its delays */
    const char *cause; /* the largest of them, where they took over a tenth of its time; or NULL */
};

struct request request_keep(const struct joined_request *joined);
/* Its delays in words, the largest first; empty where it has no cause. The caller frees it. */
char *request_explain(const struct request *request);

enum request_stage { STAGE_QUEUE, STAGE_PREFILL, STAGE_DECODE, STAGE_COUNT };

extern const char *const stage_names[STAGE_COUNT];

/* When it was in that stage, from 1970. The end is FIGURE_UNKNOWN where it never was, or the trace cannot tell. */
struct stamps request_stage(const struct joined_request *request, enum request_stage stage);

enum request_time { REQUEST_QUEUE, REQUEST_FIRST_TOKEN, REQUEST_TOKEN_GAP, REQUEST_DURATION, REQUEST_TIMES };

/* Zeroed, it is empty. The sums are over the requests for which the figure is known. */
struct request_summary {
    uint64_t count;
    uint64_t inferred;
    uint64_t cancelled;
    uint64_t failed;
    uint64_t unfinished;
    uint64_t slow; /* delays were over a third of their time, so they took 1.5 times as long */
    uint64_t prompt_tokens;
    uint64_t cached_tokens;
    uint64_t generated_tokens;
    uint64_t device_ns;
    struct histogram times[REQUEST_TIMES];
    struct request slowest[SLOWEST_REQUESTS]; /* by their delays */
    size_t slowest_count;
};

void request_summary_add(struct request_summary *summary, const struct joined_request *joined);
void request_summary_clear(struct request_summary *summary);

static inline uint64_t requests_completed(const struct request_summary *summary)
{
    return summary->count - summary->cancelled - summary->failed - summary->unfinished;
}

/* It is as exact as a percentile. */
static inline uint64_t request_total_ns(const struct request_summary *summary, enum request_time which)
{
    return histogram_sum_above(&summary->times[which], 0);
}

struct request_percentiles {
    const char *key;
    const char *words;
    uint64_t count;
    uint64_t p50_ns;
    uint64_t p90_ns;
    uint64_t p99_ns;
    uint64_t max_ns;
};

struct request_percentiles request_percentiles(const struct request_summary *summary, enum request_time which);

/* Every request. The caller frees its items. */
struct request_list {
    LIST(struct request) requests;
};

struct subscriber request_list_start(struct request_list *list);
/* Sorts them, the largest first or else by their starts, and keeps the top ones. */
void request_list_order(struct request_list *list, const struct row_choice *order);

#endif
