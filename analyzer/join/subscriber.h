/* What the join tells an analysis. */
#ifndef ANALYZER_JOIN_SUBSCRIBER_H
#define ANALYZER_JOIN_SUBSCRIBER_H

#include "analyzer/input/reader.h"
#include "analyzer/join/gpu.h"

/* A context, as far as it is known. Its texts are plain. */
struct context_summary {
    struct context_event event; /* only `context` is set, and the texts are empty, unless `described` */
    bool described;
    const char *host;
    uint64_t epoch_ns; /* when its CLOCK_MONOTONIC was 0, counted from 1970 */
    uint64_t runs;     /* in the figures */
    /* A last run that began and did not end, or FIGURE_UNKNOWN. The current run of a busy program is not one. */
    uint64_t in_flight;
};

/* A step that is known only from detail events. */
struct detail_step {
    struct step_label label;
    uint32_t dispatches;
    struct step_figures figures;
};

/* One of `event`, `steps` and `block` is set, by what the run was read from. Only with `event` do the figures have
 * `desc` and `steps`. For a block they are the mean of its runs. */
struct joined_run {
    const struct context_summary *context;
    const struct run_figures *figures;
    const struct run_timings_event *event;
    const struct detail_step *steps;
    size_t step_count;
    const struct logged_block *block;
    bool inferred;                 /* nobody declared its phase */
    const struct card_state *card; /* at the latest reading; NULL without a recent one */
};

/* What held a request up. No time is in two of them. */
enum delay_kind {
    DELAY_WAITED,    /* before its first run */
    DELAY_PROMPTS,   /* the device worked on other requests' prompts */
    DELAY_PREEMPTED, /* from its last token before a preemption to the next */
    DELAY_STALLS,    /* traced stalls */
    DELAY_PAUSE,     /* the longest gap between two tokens, less the median gap and the delays above */
    DELAY_KINDS
};

enum { REQUEST_ID_MAX = 128, REQUEST_REASON_MAX = 16 }; /* with the terminator */

/* One prompt and its answer. Its texts are plain, and any figure may be FIGURE_UNKNOWN. */
struct joined_request {
    const struct context_summary *context;
    uint64_t number;    /* in its context */
    const char *id;     /* the caller's own, or empty */
    const char *reason; /* why it ended; empty where the trace does not hold its end */
    bool inferred;
    uint64_t started_ns; /* from 1970: when it arrived, or else was admitted, or else was first seen */
    uint64_t queue_ns;   /* these four count from its start */
    uint64_t first_token_ns;
    uint64_t duration_ns;
    uint64_t seen_ns;       /* to its latest event or run; never unknown */
    uint64_t prompt_tokens; /* with the cached ones */
    uint64_t cached_tokens;
    uint64_t generated_tokens;
    uint64_t token_gap_p50_ns;
    uint64_t token_gap_max_ns;
    uint64_t device_ns; /* its share of its runs' spans; unknown where the trace lacks one of them */
    uint64_t runs;      /* that the trace holds */
    uint64_t preemptions;
    uint64_t delays[DELAY_KINDS]; /* as far as the trace shows; never unknown */
    uint64_t delayed_by;          /* the request whose prompt took most of one of its runs */
    uint64_t pause_run;           /* the run that ended DELAY_PAUSE */
};

/* Stalls of these kinds come with every run of a server, so they hold nothing up by being there. */
static inline bool stall_is_routine(const struct stall_event *stall)
{
    return strcmp(stall->kind, "schedule") == 0 || strcmp(stall->kind, "sample") == 0;
}

/* The join calls whichever of these are set, for what the selection takes, and subscribers in the order in which they
 * came. Each returns false after saying why reading cannot go on. What they are given holds only for the call. */
struct subscriber {
    void *user;
    bool (*begin)(void *user, const struct run_event *run, uint64_t time_ns);
    /* Once for each run, in no certain order. */
    bool (*run)(void *user, const struct joined_run *run);
    bool (*stall)(void *user, const struct origin *origin, const struct stall_event *stall);
    bool (*error)(void *user, const struct origin *origin, const struct error_event *error);
    bool (*missed)(void *user, const struct missed_event *missed);
    /* The same one may come many times. */
    bool (*kernel)(void *user, const struct kernel_event *kernel);
    /* Once for each request, after its runs: at most two flushes after its end, or else as its context ends. */
    bool (*request)(void *user, const struct joined_request *request);
    /* Once for each request whose wait for a first token is known, with its figures so far. That is at the next
     * flush, if its prompt's length is known by then, or else as it is given out. */
    bool (*first_token)(void *user, const struct joined_request *request);
    /* For each gap between two tokens of an answer, at most two flushes after it. */
    bool (*token_gap)(void *user, const struct context_summary *context, uint64_t gap_ns);
    /* For each reading of a card; and before that, for what each context ran on it in each phase since the last. */
    bool (*gpu_state)(void *user, const struct origin *origin, const struct gpu_state_event *state);
    bool (*gpu_use)(void *user, const struct context_summary *context, enum phase phase, const struct gpu_use *use);
    /* Once for each context, after all of its runs and requests. */
    bool (*context_end)(void *user, const struct context_summary *context);
    /* At a flush, for each context that is in the middle of a run. `start_ns` is on its CLOCK_MONOTONIC. */
    bool (*running)(void *user, const struct context_summary *context, uint64_t start_ns);
};

#endif
