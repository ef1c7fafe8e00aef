/* All the time that a user waited, as stacks for flame graphs: model, phase, layer, role, op and kernel. */
#ifndef ANALYZER_ANALYSIS_STACKS_H
#define ANALYZER_ANALYSIS_STACKS_H

#include "analyzer/analysis/summary.h"

enum { STACK_FRAMES = 6 };

enum stack_sum { STACK_NS, STACK_EXECUTIONS, STACK_FLOPS, STACK_BYTES, STACK_SUMS };

struct stack {
    const char *frames[STACK_FRAMES + 1]; /* from the root; those that are not known are left out, and NULL ends them */
    uint64_t sums[STACK_SUMS];            /* of what is known */
};

struct stacks {
    GPtrArray *all; /* in the order in which they came */
    struct summary *summary;
    GHashTable *by_frames;
    GHashTable *plans;
};

/* The summary keeps the texts. */
struct subscriber stacks_start(struct stacks *stacks, struct summary *summary);
/* For a history. The profile has rows by node, and one that took several kernels names none. */
void stacks_add_profile(struct stacks *stacks, const char *model, const struct profile *profile);
void stacks_clear(struct stacks *stacks);

#endif
