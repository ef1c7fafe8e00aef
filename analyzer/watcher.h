/* For a command that needs single runs, and not only their sums. Readers call whichever of these are set. */
#ifndef ANALYZER_WATCHER_H
#define ANALYZER_WATCHER_H

#include "tracepoints/profile/meter.h"

struct context_summary;

/* Where and when an event was written. Both times count from 1970. */
struct origin {
    const char *host;
    uint64_t time_ns;
    uint64_t epoch_ns; /* when the host's CLOCK_MONOTONIC was 0 */
};

/* What a log of llama.cpp has in place of single runs. */
struct logged_block {
    uint64_t context;
    uint64_t number;
    uint64_t line;
    uint64_t runs;
    uint64_t time_ns;  /* of them all */
    uint32_t tokens;   /* of each; 0 for unknown */
    const char *phase; /* one of phase_names */
    bool inferred;
};

/* Each returns false after saying why reading cannot go on. What they are given holds only for the call.
 * A `time_ns` counts from 1970, and is when the event was written. */
struct watcher {
    void *user;
    bool (*begin)(void *user, const struct run_event *run, uint64_t time_ns);
    /* Once for each run that is in the figures and has packed timings, in no certain order. */
    bool (*run)(void *user, const struct context_summary *context, const struct run_timings_event *event,
                const struct run_figures *figures);
    /* After each run has gone into the profile, whatever it was read from. `figures` may lack `desc` and `steps`. */
    bool (*counted)(void *user, const struct run_figures *figures);
    bool (*block)(void *user, const struct logged_block *block);
    bool (*stall)(void *user, const struct origin *origin, const struct stall_event *stall);
    bool (*error)(void *user, const struct origin *origin, const struct error_event *error);
    /* These carry whole definitions from one reading to the next. `recall` returns NULL for one that it lacks. */
    bool (*remember)(void *user, uint64_t plan, const struct chunk *definition);
    const struct chunk *(*recall)(void *user, uint64_t plan);
};

/* Such as WATCH(analysis, counted, figures). */
#define WATCH(analysis, hook, ...)                                                                                     \
    (!(analysis)->watcher.hook || (analysis)->watcher.hook((analysis)->watcher.user, __VA_ARGS__))

#endif
