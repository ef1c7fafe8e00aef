/* A plan is a run's list of commands. It is described once, and then known by a hash of that list. */
#ifndef TRACEPOINTS_LAYER_PLANS_H
#define TRACEPOINTS_LAYER_PLANS_H

#include "tracepoints/attribution/attribution.h"
#include "tracepoints/emit/definitions.h"
#include "tracepoints/layer/ggml/ggml.h"

struct plan {
    struct plan_desc desc;
    LIST(uint32_t) firsts; /* each step's first command, and then the number of commands */
    struct ggml_graph graph;
    struct defined_plan defined;
    struct attribution *attribution; /* made when it is first needed */
    uint64_t key;                    /* of the commands, with all their push constants */
};

/* A step takes about 300 bytes. The latest plan is kept, however long. */
enum { MAX_PLANS = 64, MAX_KEPT_STEPS = 1 << 17 };

/* Zeroed, it is empty. */
struct plans {
    struct plan *kept[MAX_PLANS]; /* the latest used first */
    size_t count;
};

/* The plan holds until the next call. NULL without memory. */
struct plan *plans_find(struct plans *plans, struct definitions *definitions, const struct dispatch *dispatches,
                        size_t count, bool ggml, uint64_t next_run);

void plans_clear(struct plans *plans);

#endif
