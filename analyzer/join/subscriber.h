/* What the join tells an analysis. */
#ifndef ANALYZER_JOIN_SUBSCRIBER_H
#define ANALYZER_JOIN_SUBSCRIBER_H

#include "analyzer/input/reader.h"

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
    bool inferred; /* nobody declared its phase */
};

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
    /* Once for each context, after all of its runs. */
    bool (*context_end)(void *user, const struct context_summary *context);
    /* At a flush, for each context that is in the middle of a run. `start_ns` is on its CLOCK_MONOTONIC. */
    bool (*running)(void *user, const struct context_summary *context, uint64_t start_ns);
};

#endif
