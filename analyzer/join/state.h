/* Joins events into runs by their ids, whatever their order, and counts each run once.
 * Every function returns false after saying why reading cannot go on. */
#ifndef ANALYZER_JOIN_STATE_H
#define ANALYZER_JOIN_STATE_H

#include "analyzer/base/id_map.h"
#include "analyzer/join/join.h"
#include "analyzer/join/payloads.h"
#include "analyzer/join/waits.h"

enum { RECENT_STALLS = 1024 };

struct joined_context;

/* Zeroed but for the first two, it is ready. */
struct join {
    const struct selection *selection;
    struct diagnostics *diagnostics;
    LIST(struct subscriber) subscribers;
    struct string_pool strings;
    const char *host;  /* these three are of the event being added */
    uint64_t time_ns;  /* from 1970 */
    uint64_t epoch_ns; /* the time at which its clock was 0 */
    struct id_map contexts;
    struct id_map plans;
    struct payloads plan_parts;
    struct payloads run_parts;
    size_t waiting_bytes;
    uint64_t unreadable_runs;
    uint64_t recent_stalls[RECENT_STALLS]; /* by their hashes: two sessions may both have one */
    struct context_event newer;            /* the first whose schema is too new; only that and `writer` are set */
};

/* Calls a hook of every subscriber, and leaves `ok` false where one failed. */
#define PUBLISH(ok, join, hook, ...)                                                                                   \
    for (const struct subscriber *to = (join)->subscribers.items;                                                      \
         (ok) && to < (join)->subscribers.items + (join)->subscribers.count; to++)                                     \
    (ok) = !to->hook || to->hook(to->user, __VA_ARGS__)

bool join_publish_run(struct join *join, struct joined_context *context, struct joined_run run);
bool join_keep(struct join *join, const char **text);

/* contexts.c */
bool join_context(struct join *join, const union event *event);
bool join_context_end(struct join *join, const union event *event);
bool join_run_begin(struct join *join, const union event *event);
bool join_label(struct join *join, const union event *event);
bool join_stall(struct join *join, const union event *event);
bool join_error(struct join *join, const union event *event);
bool join_missed(struct join *join, const union event *event);

/* packed.c */
bool join_plan(struct join *join, const union event *event);
bool join_run_timings(struct join *join, const union event *event);

/* detail.c */
bool join_op_dispatch(struct join *join, const union event *event);
bool join_gpu_timestamp(struct join *join, const union event *event);

/* The rest is for those three files. */

enum { DETAIL_RUNS_OPEN = 4 };

struct joined_context {
    uint64_t id;
    bool known; /* the fields below have their starting values */
    struct context_summary summary;
    struct ranges ended;  /* the runs that are accounted for */
    struct ranges missed; /* the serials of the infer:missed events that are counted */
    struct range claimed; /* the runs that the trace should hold */
    uint64_t last_begun;  /* or FIGURE_UNKNOWN */
    struct range timely;  /* the runs that may be within the selected time */
    bool last_is_wanted;  /* the last to begin is in the selection */
    bool label_matches;   /* its latest label does */
    bool refused;         /* it is not in the selection */
    bool closed;
    bool packed; /* it has packed timings, so its detail events add nothing */
    struct waits waits;
    struct id_map uses;
    struct detail_run *open_runs[DETAIL_RUNS_OPEN];
};

/* NULL, after saying so, without memory. */
struct joined_context *join_find_context(struct join *join, uint64_t id);
/* Notes that the trace should hold the context's runs from `first` to before `end`. */
void join_claim(struct joined_context *context, uint64_t first, uint64_t end);
bool join_mark_ended(struct joined_context *context, uint64_t run);
/* Whether the selection takes a run, as far as its label and time go. */
bool join_wants_run(const struct join *join, const char *label, uint64_t time_ns);
/* Notes when a run was, so that loss outside the selected time is not counted. */
void join_place_run(const struct join *join, struct joined_context *context, uint64_t run, uint64_t time_ns);
/* Whether enough is known of the context to say that `refused` is final. */
bool join_has_judged(const struct join *join, const struct joined_context *context);

/* Tries the runs that wait once more. */
bool packed_retry(struct join *join, struct joined_context *context);
bool packed_finish(struct join *join, struct joined_context *context);
/* Frees what only further runs would need. */
void packed_rest(struct joined_context *context);
void packed_clear_context(struct joined_context *context);
void packed_clear(struct join *join);
bool detail_finish(struct join *join, struct joined_context *context);
void detail_clear(struct joined_context *context);

#endif
