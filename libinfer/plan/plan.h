/* A graph compiled into steps. Nothing changes a plan once plan_build() has returned it.
 *
 *   segment   steps on one backend; the host waits for it before it starts the next
 *    submit   the part of a segment that goes to the queue at once
 *     group   the steps between two barriers, which may overlap
 *      step   one node, a fused subgraph or a transfer
 */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include "graph/graph.h"
#include "plan/fusion.h"

/* Where a step runs, and which of the two scratch arenas it works in. */
enum side { SIDE_HOST, SIDE_DEVICE, SIDE_COUNT };

enum step_kind {
    STEP_COMPUTE,
    STEP_VIEW,     /* no dispatch and no time; it is there to be counted */
    STEP_UPLOAD,   /* copies members[0] from the host's arena to the device's */
    STEP_DOWNLOAD, /* and back. The device runs both. */
};

enum { STEP_KERNEL_MAX = 64 };

struct step {
    enum step_kind kind;
    enum side side;
    enum fusion fusion; /* FUSION_NONE for a single node */
    uint32_t member_count;
    /* In the order of the pattern's row in fusion.h. Views between members are not listed: they
     * stay steps of their own. */
    const infer_tensor *members[FUSION_MAX_MEMBERS];
    uint32_t written; /* bit i: members[i] reaches memory */
    uint32_t group;   /* counts up through the plan; each CPU step has its own */

    /* The backend's choice. */
    char kernel[STEP_KERNEL_MAX];
    uint32_t dispatches;
    uint32_t input_layout; /* both are 0, or its code for a layout that only its own kernels know */
    uint32_t result_layout;
    size_t scratch_size;
    size_t scratch_offset; /* in its side's arena */
};

struct submit {
    uint32_t first_step;
    uint32_t step_count;
};

struct segment {
    enum side side;
    uint32_t first_step;
    uint32_t step_count;
    uint32_t first_submit;
    uint32_t submit_count;        /* 1 on the CPU */
    const infer_tensor *observed; /* the node that the eval callback sees next, or NULL */
};

#define NOT_PLACED SIZE_MAX

struct plan {
    infer_tensor *nodes; /* a copy of the graph's, with the same indices */
    size_t node_count;
    struct step *steps;
    size_t step_count;
    struct submit *submits;
    size_t submit_count;
    struct segment *segments;
    size_t segment_count;
    struct fusion_decision *decisions;
    size_t decision_count;

    size_t *offsets[SIDE_COUNT]; /* by node index: where a base lies in that arena, or NOT_PLACED */
    size_t arena_size[SIDE_COUNT];
    struct lengths capacity; /* the most that each length may be; 0 where nothing follows it */
};

/* The tensors that a step reads from memory, each once, and their number. The destination of an
 * in-place member is not among them. */
enum { STEP_MAX_INPUTS = FUSION_MAX_MEMBERS * MAX_SRC };
size_t step_inputs(const struct step *step, const infer_tensor *inputs[STEP_MAX_INPUTS]);

bool step_has_member(const struct step *step, const infer_tensor *node);
/* The first member with that op, and its place among the members; or NULL. */
const infer_tensor *find_member(const struct step *step, enum op op);
const infer_tensor *const *find_place(const struct step *step, enum op op);
/* What the first ADD or MUL takes besides the member before it; NULL where the step has none. */
const infer_tensor *operand_of(const struct step *step, enum op op);

static inline const infer_tensor *result_of(const struct step *step)
{
    return step->members[step->member_count - 1];
}

struct executor;

struct plan_request {
    const infer_graph *graph;
    struct executor *executors[SIDE_COUNT]; /* the device's is NULL in a CPU context */
    fusion_set fusions;
    bool observed;
};

infer_status plan_build(const struct plan_request *request, struct plan **plan);
void plan_free(struct plan *plan);

#endif
