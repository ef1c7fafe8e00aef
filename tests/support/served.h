/* Makes up the runs of a busy server, as the join would give them out. Its times are near those of an 8B model on a
 * fast card: they jump with the batch size, as kernels change, and attention's follow the KV length.
 *
 * The load drifts, and now and then steps: the batch size by up to 3 times, and the KV length by up to 4. Each step
 * has 3% of noise and each run 1.5%. Stalls on the host and on the device have Pareto tails. The card's speed wanders
 * by 0.7% over some ten intervals, each family's by 0.4%, and the host's by 8%. One interval in 50 begins a spell of up
 * to three, in which all is up to 1.5 times as slow. */
#ifndef TESTS_SUPPORT_SERVED_H
#define TESTS_SUPPORT_SERVED_H

#include "analyzer/analysis/report/family.h"
#include "analyzer/join/subscriber.h"

#include <glib.h>

/* A Monday, at midnight in UTC. */
#define SERVED_EPOCH_NS (UINT64_C(1893974400) * SECOND_NS)

enum { SERVED_HOST = FAMILY_COUNT };

struct served {
    /* The caller may change these between intervals. A new description takes a new `event.context`. */
    struct context_summary context;
    double factors[FAMILY_COUNT + 1]; /* of each family's time, and of the host's */
    double batch;                     /* the means around which the load moves */
    double length;
    bool steady; /* the means stay */
    uint64_t core_mhz;
    uint64_t next_run;

    GRand *random;
    struct plan_desc plan;
    struct step_figures *steps;
    struct served_step *kinds;
    double wander[FAMILY_COUNT + 2];
    double spell;
    int spell_left;
    double batch_now;
    double length_now;
};

/* A layer has 9 steps. The times of a run do not depend on the number of layers. */
void served_start(struct served *served, uint32_t seed, int layers);
/* Gives the subscribers so many runs, which begin within that time. */
void served_interval(struct served *served, uint64_t since_ns, uint64_t length_ns, int runs,
                     const struct subscriber *subscribers, size_t count);
void served_clear(struct served *served);

#endif
