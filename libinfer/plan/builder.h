/* The state that the passes of plan_build() share. They run in the order of this file. */
#ifndef PLAN_BUILDER_H
#define PLAN_BUILDER_H

#include "plan/backend.h"

struct node_facts {
    enum side side;
    uint32_t origin;       /* the node that it is, or is a plain view of */
    uint32_t first_reader; /* of an origin: its part of builder.readers */
    uint32_t reader_count;
    const infer_tensor *output; /* of an origin: itself or a view of it that is flagged, or NULL */
    uint32_t fused;             /* 1 + its index in builder.fused, or 0 */
};

struct builder {
    const struct plan_request *request;
    struct plan *plan;
    struct node_facts *facts; /* by node index */
    uint32_t *readers;        /* the computing nodes that read each origin, once for each operand slot */
    struct step *fused;
    size_t fused_count;
};

infer_status place_nodes(struct builder *builder);
infer_status fuse_nodes(struct builder *builder);
infer_status order_steps(struct builder *builder);
infer_status place_barriers(struct builder *builder);
infer_status assign_memory(struct builder *builder);

/* One tensor's memory, as a step uses it. */
struct access {
    const infer_tensor *base;
    enum side side;
    bool write;
};

enum { STEP_MAX_ACCESSES = STEP_MAX_INPUTS + FUSION_MAX_MEMBERS };
size_t step_accesses(const struct step *step, struct access accesses[STEP_MAX_ACCESSES]);

/* The member that comes last in the graph: a step runs in its place. */
const infer_tensor *latest_member(const struct step *step);

/* The operand that an in-place node writes into, or NULL. */
const infer_tensor *destination_of(const infer_tensor *node);

/* Follows plain views back to the node that made the data. */
const infer_tensor *origin_of(const infer_tensor *tensor);

#endif
