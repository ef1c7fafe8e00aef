/* Puts runs, steps, labels, stalls and errors on tracks, and streams them as the inputs are read. */
#ifndef ANALYZER_ANALYSIS_TIMELINE_TIMELINE_H
#define ANALYZER_ANALYSIS_TIMELINE_TIMELINE_H

#include "analyzer/analysis/summary.h"
#include "analyzer/analysis/timeline/layout.h"

/* In the order in which they are shown. */
enum track_kind {
    TRACK_LABELS,
    TRACK_ERRORS,
    TRACK_STALLS,
    TRACK_RUNS,
    TRACK_CPU_STEPS,
    TRACK_SUBMITS,
    TRACK_DEVICE_STEPS,
    TRACK_KINDS
};

/* Slices on a track may nest, but not otherwise overlap. So a run that overlaps another takes a further set. */
enum { TRACK_SETS = 4 };

/* The tracks of one context, or those of a host's stalls that have no context. */
struct track_group {
    const char *host;
    uint64_t context;
    unsigned number; /* from 0, in the order of their first events */
};

/* One with neither is left out. */
struct event_argument {
    const char *key;  /* NULL after the last */
    const char *text; /* or NULL for a number */
    uint64_t number;
};

struct timeline_event {
    const struct track_group *group;
    enum track_kind kind;
    unsigned set;
    unsigned lane;
    const char *category;
    const char *name;
    struct stamps time; /* in ns from 1970; the end of an instant is FIGURE_UNKNOWN */
    struct event_argument arguments[11];
};

/* Zeroed, it only counts the events and finds the earliest. */
struct timeline {
    /* False where the reading cannot go on. */
    bool (*write)(void *user, const struct timeline_event *event);
    void *user;
    int id_digits; /* for the names of runs */

    uint64_t event_count;
    uint64_t earliest_ns;
    uint64_t placed_runs;
    uint64_t unplaced_runs; /* the input does not say when they took place */

    bool failed;
    GHashTable *groups;     /* by context */
    GPtrArray *used_groups; /* by number */
    struct layout layout;
};

struct subscriber timeline_start(struct timeline *timeline);
/* Adds what only the end of the input tells. False after saying why there is no timeline. */
bool timeline_finish(struct timeline *timeline, const struct summary *summary, struct diagnostics *diagnostics);
void timeline_clear(struct timeline *timeline);

#endif
