/* Puts requests, runs, steps, labels, stalls and errors on tracks, and streams them as the inputs are read. */
#ifndef ANALYZER_ANALYSIS_TIMELINE_TIMELINE_H
#define ANALYZER_ANALYSIS_TIMELINE_TIMELINE_H

#include "analyzer/analysis/summary.h"
#include "analyzer/analysis/timeline/layout.h"

/* In the order in which they are shown. */
enum track_kind {
    TRACK_REQUESTS,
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

/* A group has the tracks of one context, or those of a host's stalls that have no context. */
struct track_group {
    uint64_t context;
    const char *host;
    unsigned number; /* from 0, in the order of their first events */
};

struct track {
    const struct track_group *group;
    enum track_kind kind;
    unsigned set;
    unsigned lane; /* NO_LANE for a slice that found no room */
};

/* One with an empty text or an unknown number is left out. */
struct event_argument {
    const char *key; /* NULL after the last */
    uint64_t number;
    const char *text; /* NULL for a number */
};

struct timeline_event {
    const char *category;
    const char *name;
    struct stamps time; /* in ns from 1970; the end of an instant is FIGURE_UNKNOWN */
    const struct event_argument *arguments;
};

/* Without `write`, it only counts the events and finds the earliest. */
struct timeline {
    /* False where the reading cannot go on. */
    bool (*write)(void *user, struct track track, struct timeline_event event);
    void *user;
    int id_digits; /* for the names of runs */

    struct summary summary;
    struct diagnostics diagnostics;
    uint64_t event_count;
    uint64_t earliest_ns;
    uint64_t placed_runs;
    uint64_t unplaced_runs; /* the input does not say when they took place */
    bool failed;
    GHashTable *groups;     /* by context */
    GPtrArray *used_groups; /* by number */
    struct layout layout;
};

/* Its summary has been started. */
struct subscriber timeline_start(struct timeline *timeline);
/* Adds what only the end of the input tells. False after saying why there is no timeline. */
bool timeline_finish(struct timeline *timeline);
void timeline_clear(struct timeline *timeline);

#endif
