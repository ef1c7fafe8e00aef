/* Sorts runs into groups of like ones, and keeps each group's medians and slowest runs in bounded memory.
 * What is kept does not depend on the order of the runs, until the memory is spent. */
#ifndef ANALYZER_ANALYSIS_RUNS_PEERS_H
#define ANALYZER_ANALYSIS_RUNS_PEERS_H

#include "analyzer/analysis/runs/run.h"
#include "analyzer/join/subscriber.h"

#include <glib.h>

enum { SLOWEST_RUNS = 5, FEWEST_PEERS = 3, PEERS_MAX_BYTES = 40 << 20 };

struct ranked_run {
    uint64_t rank;
    struct run run;
};

#define RUN_AT(ranking, place) (&g_array_index(ranking, struct ranked_run, place).run)

static inline unsigned settings_key(const struct context_summary *context)
{
    return g_str_hash(context->event.settings ? context->event.settings : "");
}

enum { SETTINGS_KEY_AT = 8 };

struct peers {
    uint64_t key[SETTINGS_KEY_AT + 1];
    const struct plan_names *names; /* NULL unless its runs are timed step by step */
    struct histogram times;
    /* Each is an array of struct ranked_run, the highest first. */
    GArray *sample; /* by a hash of their ids, so that it is a fair one */
    GArray *slowest;
    /* peers_settle() sets these. */
    uint64_t median_ns; /* FIGURE_UNKNOWN with too few runs */
    uint64_t part_medians[PART_COUNT];
    float *step_medians;
    bool awaited; /* for outliers.c: its slowest runs have waited once for more peers */
};

struct peer_groups {
    GPtrArray *all; /* of struct peers */
    GHashTable *by_key;
    GHashTable *plans; /* of struct plan_names */
    struct string_pool strings;
    size_t bytes;
    uint64_t left_out; /* runs that found no room */
};

void peers_init(struct peer_groups *groups);
/* Also for one that is only zeroed. */
void peers_clear(struct peer_groups *groups);
/* A plain copy that lives as long as the groups. */
const char *peers_intern(struct peer_groups *groups, const char *text);

/* Sets run->peers. */
void peers_add(struct peer_groups *groups, const struct joined_run *joined, struct run *run);
/* Works out the medians of the runs so far. */
void peers_settle(struct peers *peers);
/* So that `slowest` holds only runs that come later. */
void peers_forget_slowest(struct peer_groups *groups, struct peers *peers);

/* A copy that owns its label, and with `figures` the times of its steps. */
struct run run_keep(const struct run *run, const struct run_figures *figures);
void run_clear(struct run *run);
/* What it took beyond its peers' median; without one, its stalls. */
int64_t run_excess(const struct run *run);

#endif
