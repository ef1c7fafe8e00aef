/* Finds the chains of steps that could be fused, and what a fusion saves, from a plan's graph. */
#ifndef ANALYZER_ANALYSIS_FUSIONS_CHAINS_H
#define ANALYZER_ANALYSIS_FUSIONS_CHAINS_H

#include "tracepoints/attribution/cost.h"

#include <glib.h>

enum { CHAIN_MAX_STEPS = 6 };

/* A step, and the first one that reads what it wrote. */
struct link {
    uint32_t consumer; /* NO_NODE where there is none that could be fused with it */
    uint32_t tensor;   /* the node that passes between them */
    bool shared;       /* it is needed elsewhere too, and so would still be written */
};

struct chain {
    uint32_t steps[CHAIN_MAX_STEPS];
    struct link links[CHAIN_MAX_STEPS - 1];
    uint32_t length;
    const struct desc_node *example;
    bool hard; /* it has two matmuls or attentions, and the second needs all of the first's result */
};

/* Those that no pattern covers, whether applied or declined; and each fused step, as a chain of one.
 * Sets `has_edges` if any step reads another. */
GArray *chains_find(const struct plan_desc *desc, bool *has_edges);

/* NaN where it is not known. */
double chain_bytes_saved(const struct plan_desc *desc, const struct chain *chain, const struct run_lengths *lengths);

/* Against running each member as a step of its own. NaN where it is not known. */
double step_bytes_saved(const struct plan_desc *desc, const struct desc_step *step, const struct run_lengths *lengths);
double step_barriers_saved(const struct plan_desc *desc, const struct desc_step *step);

#endif
