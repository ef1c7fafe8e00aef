/* Chooses the runs that are timed step by step. It must do so at a run's first dispatch, before the plan is known.
 *
 * Queries leave a debt, which the budget's share of run time pays off, and a run is chosen when there is none.
 * A run that does not look like a repeat may overdraw, or a prompt among many tokens would never be chosen. */
#ifndef TRACEPOINTS_LAYER_SAMPLER_H
#define TRACEPOINTS_LAYER_SAMPLER_H

#include <stdbool.h>
#include <stdint.h>

enum { SAMPLER_HISTORIES = 64, HISTORY_RUNS = 8, QUERY_COST_NS = 2000 };

/* The recent runs that began with the same dispatch. */
struct history {
    uint64_t hash;
    uint64_t run_hashes[HISTORY_RUNS]; /* the hashes of the latest different ones */
    uint32_t run_count;
    uint64_t latest; /* the sampler's count of runs after the latest */
    bool repeated;   /* the latest was one of `run_hashes` */
};

struct sampler {
    double budget; /* a share of run time */
    double debt_ns;
    uint64_t random;
    uint64_t runs;
    unsigned epoch;
    /* A choice holds until a run starts, since several threads may record for that run. */
    bool has_chosen;
    bool choice;
    struct history histories[SAMPLER_HISTORIES];
};

void sampler_init(struct sampler *sampler, double budget, uint64_t seed);

/* `first_dispatch` is a hash. `epoch` changes with each new session, for which every run is new. */
bool sampler_choose(struct sampler *sampler, uint64_t first_dispatch, unsigned epoch);

void sampler_start_run(struct sampler *sampler);
void sampler_charge(struct sampler *sampler, uint32_t queries);
/* `span_queries` are those that it would have had, chosen or not. */
void sampler_end_run(struct sampler *sampler, uint64_t first_dispatch, uint64_t hash, uint32_t span_queries,
                     uint64_t duration_ns);

#endif
