/* What the join's own files share. */
#ifndef ANALYZER_JOIN_STATE_H
#define ANALYZER_JOIN_STATE_H

#include "analyzer/join/join.h"
#include "analyzer/join/payloads.h"
#include "analyzer/join/waits.h"

#include <glib.h>

#define SECOND_NS UINT64_C(1000000000)

/* A stream, or a context whose process cannot be seen, is forgotten after so long without an event. */
#define SILENCE_NS (3600 * SECOND_NS)

enum { RECENT_STALLS = 8192, DETAIL_RUNS_OPEN = 4 };

struct join {
    const struct selection *selection;
    struct diagnostics *diagnostics;
    GArray *subscribers;
    bool failed;                 /* a subscriber has said why reading cannot go on */
    const struct origin *origin; /* of the event being added */
    uint64_t flushes;
    GHashTable *contexts;
    GPtrArray *contexts_in_order;
    GHashTable *plans;
    GHashTable *streams;
    struct payloads plan_chunks;
    struct payloads run_chunks;
    size_t waiting_bytes;
    uint64_t recent_stalls[RECENT_STALLS]; /* by their hashes, since two sessions may both have one */
    bool reads_a_context;
    /* These are for the warnings of the next flush. */
    uint64_t unreadable_runs;
    uint64_t overwritten_runs;
    uint64_t covered_from_ns;
    char *newer_schema;
};

struct joined_context {
    uint64_t id;
    struct context_summary summary;
    struct string_pool strings;
    bool refused;       /* it is not in the selection */
    bool label_matches; /* its latest label is */
    bool closed;        /* its infer:context_end has come */
    bool packed;        /* it has packed timings, so its detail events add nothing */

    /* Its runs, by their numbers. */
    struct ranges ended;  /* those that are accounted for */
    struct range claimed; /* those that are known to have ended */
    struct range covered; /* the part of those that the trace should hold */
    struct range timely;  /* those that may be within the selected time */
    uint64_t flushed_end; /* covered.end at the latest flush */
    uint64_t covered_from_ns;
    struct {
        uint64_t number; /* FIGURE_UNKNOWN before the first */
        bool wanted;
        struct origin origin;
    } last_begun;
    uint64_t last_wall_ns;

    bool heard; /* since the latest flush */
    bool was_alive;
    uint64_t heard_ns; /* the latest flush before which it was heard */

    struct ranges missed; /* the serials of the infer:missed events that are counted */
    struct waits waits;
    GHashTable *uses;   /* of plans */
    uint64_t run_bytes; /* at most what its runs' events took */
    struct detail_run *open_runs[DETAIL_RUNS_OPEN];
    struct string_pool labels; /* of those */
};

/* Calls a hook of every subscriber that has it. */
#define PUBLISH(join, hook, ...)                                                                                       \
    for (unsigned i_ = 0; !(join)->failed && i_ < (join)->subscribers->len; i_++) {                                    \
        const struct subscriber *to = &g_array_index((join)->subscribers, struct subscriber, i_);                      \
        (join)->failed = to->hook && !to->hook(to->user, __VA_ARGS__);                                                 \
    }

/* contexts.c */
struct joined_context *context_of(struct join *join, uint64_t id);
void context_describe(struct join *join, const struct context_event *event);
void context_begin_run(struct join *join, const struct run_event *event);
/* Notes that the runs before `end` have ended, and that those from `first` on ended within the trace. */
void context_claim(const struct join *join, struct joined_context *context, uint64_t first, uint64_t end);
/* Notes when a run was, so that loss outside the selected time is not counted. */
void context_place_run(const struct join *join, struct joined_context *context, uint64_t run, uint64_t time_ns);
void context_publish_run(struct join *join, struct joined_context *context, struct joined_run run);
/* Whether enough is known of the context to say that `refused` is final. */
bool context_is_judged(const struct join *join, const struct joined_context *context);
/* Whether the selection takes the event that is being added. */
bool context_wants_event(const struct join *join, const struct joined_context *context);
/* Returns false where the context is over, and then context_end() comes next. */
bool context_flush(struct join *join, struct joined_context *context, uint64_t now_ns);
void context_end(struct join *join, struct joined_context *context);
void context_free(struct join *join, struct joined_context *context);

/* packed.c */
enum patience { WAIT_FOR_ALL, WAIT_FOR_DEFINITION, WAIT_FOR_NOTHING };
void packed_add_plan(struct join *join, const struct plan_event *event);
void packed_add_timings(struct join *join, const struct run_timings_event *event);
/* Tries the context's waiting runs again. */
void packed_retry(struct join *join, struct joined_context *context, enum patience patience);
/* Frees what only further runs would need. */
void packed_rest(struct joined_context *context);
/* Lets go of all the context's plans, or of those that its writer would define again before using them. */
void packed_drop_plans(struct join *join, struct joined_context *context, bool all);

/* detail.c */
void detail_add_dispatch(struct join *join, const struct op_dispatch_event *event);
void detail_add_timestamp(struct join *join, const struct gpu_timestamp_event *event);
/* Gives out all the open runs, or those that began before the latest flush. */
void detail_close_runs(struct join *join, struct joined_context *context, bool all);
void detail_clear(struct joined_context *context);

/* discards.c */
void discards_add_packet(void *user, const struct packet_counters *packet);
void discards_flush(struct join *join, uint64_t now_ns);

#endif
