/* What the join's own files share. */
#ifndef ANALYZER_JOIN_STATE_H
#define ANALYZER_JOIN_STATE_H

#include "analyzer/join/join.h"
#include "analyzer/join/ranges.h"
#include "tracepoints/schema/shares.h"

#include <glib.h>

/* A stream, or a context whose process cannot be seen, is forgotten after so long without an event. */
#define SILENCE_NS (3600 * SECOND_NS)

enum { RECENT_STALLS = 8192, DETAIL_RUNS_OPEN = 4, PAYLOADS_OPEN = 256 };

/* So many sequences can take turns in one context and still be followed. */
enum { RECENT_RUNS = 16 };

struct recent_run {
    uint64_t next;   /* its number plus 1, or 0 for an empty slot */
    uint64_t gap_ns; /* 0 for unknown */
    uint32_t label;  /* a hash */
    uint32_t tokens;
    uint32_t kv;
    uint32_t sequence_length;
    uint8_t phase;
    bool has_outputs;
    bool continued;
};

/* A context's runs on their way to its requests, which must see them in order. */
struct shared_runs {
    GArray *waiting;     /* by their numbers; NULL before the first */
    size_t weight;       /* the count of those and of their shares */
    GArray *stalls;      /* ranges of time, after the latest run that has passed */
    uint64_t next;       /* the runs before it have passed */
    uint64_t requests;   /* one more than the highest number in any share so far */
    uint64_t began_ns;   /* when the latest of those began */
    uint64_t holes;      /* these three are running sums, over the runs that have passed */
    uint64_t prompts_ns; /* the wall time that went to prompts */
    uint64_t stalls_ns;
};

/* One request's part in one run. */
struct turn {
    struct share share;
    uint64_t run;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t device_ns;
    uint64_t own_prompt_ns;    /* its part of the next */
    uint64_t prompts_ns;       /* the run's wall time that went to prompts */
    uint64_t stalls_ns;        /* during the run, and since the one before */
    uint64_t stalls_within_ns; /* the part of that during the run */
    uint64_t largest_request;  /* the one with most of prompts_ns, and how much */
    uint64_t largest_ns;
};

/* A context's runs since its card was last read. */
struct card_use {
    struct joined_card *card;
    double busy_ns; /* with the runs that are not selected, since those had their share of the energy too */
    double ns[PHASE_COUNT];
    uint64_t tokens[PHASE_COUNT];
    uint64_t clocked_until_ns;
};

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
    GPtrArray *cards;
    GPtrArray *plan_payloads;
    GPtrArray *run_payloads;
    GArray *plain_words; /* of the run in hand */
    GPtrArray *share_payloads;
    size_t waiting_bytes;
    uint64_t recent_stalls[RECENT_STALLS]; /* by their hashes, since two sessions may both have one */
    bool reads_a_context;
    bool has_settings; /* some context has, so a run waits to be told its own */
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
    GArray *ended;        /* the ranges of those that are accounted for */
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
    struct card_use card_use;

    bool heard; /* since the latest flush */
    bool was_alive;
    bool found_dead;   /* at the latest flush; its last events may be in the chunk after that */
    uint64_t heard_ns; /* the latest flush before which it was heard */

    GArray *missed; /* ranges: the serials of the infer:missed events that are counted */
    struct recent_run recent_runs[RECENT_RUNS];
    GHashTable *uses;   /* of plans */
    uint64_t run_bytes; /* at most what its runs' events took */
    struct shared_runs shared;
    struct requests *requests; /* NULL until it has one */
    struct detail_run *open_runs[DETAIL_RUNS_OPEN];
    struct string_pool labels[2]; /* of those, by whether the count of flushes before them is even or odd */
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
/* A log's context is described only after its blocks. */
void context_take_settings(const struct join *join, struct joined_context *context, const char *settings);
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
void packed_close(struct joined_context *context);
/* Lets go of all the context's plans, or of those that its writer would define again before using them. */
void packed_drop_plans(struct join *join, struct joined_context *context, bool all);

/* detail.c */
void detail_add_dispatch(struct join *join, const struct op_dispatch_event *event);
void detail_add_timestamp(struct join *join, const struct gpu_timestamp_event *event);
/* Gives out all the open runs, or those that began before the latest flush. */
void detail_close_runs(struct join *join, struct joined_context *context, bool all);
void detail_clear(struct joined_context *context);

/* shares.c */
void shares_add(struct join *join, const struct run_requests_event *event);
/* `attention_ns` is the part of the span that grows with the positions attended. */
void shares_add_run(struct join *join, struct joined_context *context, const struct run_timings_event *event,
                    const struct run_figures *figures, uint64_t attention_ns);
/* Whether a request waited through the gap before that run. False where its shares have not come, or cannot tell. */
bool shares_know_wait(const struct shared_runs *shared, uint64_t number, bool *waited);
void shares_add_stall(struct join *join, struct joined_context *context, const struct stall_event *stall);
/* Passes on all the waiting runs, or those that nothing more can come for. */
void shares_flush(struct join *join, struct joined_context *context, bool all);
void shares_clear(struct shared_runs *shared);

/* requests.c */
/* From now on the context is known to serve requests. */
void requests_expect(struct joined_context *context);
void requests_add_event(struct join *join, const struct request_event *event);
/* Turns come in the order of their runs, once the context's running sums hold the run. */
void requests_add_turn(struct join *join, struct joined_context *context, const struct turn *turn);
/* Gives out the requests that ended before the latest run that has passed. */
void requests_release(struct join *join, struct joined_context *context);
/* Gives out the requests that nothing more can come for, or with FIGURE_UNKNOWN all. */
void requests_flush(struct join *join, struct joined_context *context, uint64_t now_ns);
void requests_free(struct requests *requests);

/* payloads.c */
enum payload_state { PAYLOAD_WHOLE, PAYLOAD_PARTIAL, PAYLOAD_INVALID };
GPtrArray *payloads_new(void);
/* With PAYLOAD_WHOLE, `chunk` has become the whole payload, which holds until the next call. */
enum payload_state payloads_add(GPtrArray *payloads, uint64_t owner, uint64_t id, struct chunk *chunk);

/* waits.c */
/* Call it once for each run of a context. Returns the run's gap, or 0 where nobody waited. */
uint64_t waits_add(struct recent_run recent[RECENT_RUNS], const struct run_timings_event *event);

/* cards.c */
void cards_add_reading(struct join *join, const struct gpu_state_event *state);
const struct card_state *cards_add_run(struct join *join, struct joined_context *context, const struct joined_run *run,
                                       bool selected);
void cards_forget(struct joined_context *context);
void card_free(void *data);

/* process.c */
/* `seen_ns` is when it is known to have run, from 1970. False also where this host cannot tell: the context is of
 * another host or PID namespace, or is not described. */
bool process_is_alive(const struct context_summary *context, uint64_t seen_ns);

/* discards.c */
void discards_add_packet(void *user, const struct packet_counters *packet);
void discards_flush(struct join *join, uint64_t now_ns);

#endif
