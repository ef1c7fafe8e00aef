/* Sorts runs into groups of like ones, and keeps each group's medians and slowest runs in bounded memory.
 * What is kept does not depend on the order of the runs, until the memory is spent. */
#ifndef ANALYZER_ANALYSIS_RUNS_PEERS_H
#define ANALYZER_ANALYSIS_RUNS_PEERS_H

#include "analyzer/analysis/runs/run.h"
#include "analyzer/analysis/summary.h"
#include "analyzer/base/id_map.h"

enum { SLOWEST_RUNS = 5, FEWEST_PEERS = 3, PEERS_MAX_BYTES = 40 << 20 };

/* Zeroed, it is empty. */
struct peer_groups {
    void *tree;
    LIST(struct peers *) all;
    struct id_map plans; /* of struct plan_names */
    size_t bytes;
    uint64_t left_out; /* runs that found no room */
};

struct slowest_runs {
    struct comparison runs[SLOWEST_RUNS]; /* by their excess, the largest first */
    size_t count;
    uint64_t compared; /* the runs that have a median */
    uint64_t slow;     /* those that took over one and a half times it */
};

/* These return false without memory. The first sets run->peers, and the second run->steps, to free(). */
bool peers_add(struct peer_groups *groups, struct string_pool *strings, const struct context_summary *context,
               const struct run_figures *figures, struct run *run);
bool peers_copy_steps(struct run *run, const struct run_figures *figures);

/* Works out the medians, after the last run. False without memory. */
bool peers_finish(struct peer_groups *groups, struct slowest_runs *slowest);
struct comparison peers_compare(const struct run *run);

void peers_clear(struct peer_groups *groups);

#endif
