/* Cuts each segment into groups, with a barrier only where a step conflicts with one since the last
 * barrier, and into submits. Memory is reused only between groups, so it adds no conflict later. */
#include "base/util.h"
#include "plan/builder.h"

#include <stdlib.h>

/* Keeps a submit's timestamps within the smallest query pool known to work, 4,096. */
enum { SUBMIT_MAX_STEPS = 2048 };

/* The latest groups to use a base; 0 for none. */
struct last_use {
    uint32_t read[SIDE_COUNT];
    uint32_t written[SIDE_COUNT];
};

struct grouping {
    struct plan *plan;
    struct last_use *uses;
    uint32_t group;
    size_t submit_capacity;
};

/* Roughly the FLOPs at full capacity: enough to keep a submit under the driver's timeout. */
static double step_work(const struct step *step)
{
    double work = 0;
    for (uint32_t m = 0; m < step->member_count && step->kind != STEP_VIEW; m++) {
        const infer_tensor *node = step->members[m];
        double elements = (double)tensor_elements(destination_of(node) ? node->src[0] : node);
        if (node->op == OP_MUL_MAT || node->op == OP_MUL_MAT_ID)
            work += 2 * elements * (double)node->src[0]->ne[0];
        else if (node->op == OP_FLASH_ATTN_EXT)
            work += 4 * elements * (double)node->src[1]->ne[1];
        else if (node->op == OP_PAGED_ATTN)
            work += 4 * elements * (double)node->params.attention.table.longest;
        else
            work += elements;
    }
    return work;
}

static bool conflicts_with_group(const struct grouping *grouping, const struct access *accesses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct last_use *use = &grouping->uses[accesses[i].base->index];
        enum side side = accesses[i].side;
        if (use->written[side] == grouping->group || (accesses[i].write && use->read[side] == grouping->group))
            return true;
    }
    return false;
}

static infer_status start_submit(struct grouping *grouping, struct segment *segment, uint32_t first_step)
{
    struct plan *plan = grouping->plan;
    TRY(ARRAY_RESERVE(plan->submits, grouping->submit_capacity, plan->submit_count + 1));
    plan->submits[plan->submit_count++] = (struct submit){.first_step = first_step};
    segment->submit_count++;
    return INFER_OK;
}

static infer_status group_segment(struct grouping *grouping, struct segment *segment, uint64_t submit_work)
{
    struct plan *plan = grouping->plan;
    const struct step *previous = NULL;
    double work = 0;
    segment->first_submit = (uint32_t)plan->submit_count;
    TRY(start_submit(grouping, segment, segment->first_step));
    grouping->group++;
    for (uint32_t s = segment->first_step; s < segment->first_step + segment->step_count; s++) {
        struct step *step = &plan->steps[s];
        struct access accesses[STEP_MAX_ACCESSES];
        size_t count = step_accesses(step, accesses);
        if (previous && step->kind != STEP_VIEW) {
            bool on_device = segment->side == SIDE_DEVICE;
            /* A submit waits for a barrier to end at, but not for ever. */
            bool full = on_device && (plan->submits[plan->submit_count - 1].step_count >= SUBMIT_MAX_STEPS ||
                                      (submit_work && work > 2 * (double)submit_work));
            /* Uploads stand apart: the run's lengths arrive with the first ones. */
            bool barrier = !on_device || full || (step->kind == STEP_UPLOAD) != (previous->kind == STEP_UPLOAD) ||
                           conflicts_with_group(grouping, accesses, count);
            grouping->group += barrier;
            if (full || (barrier && submit_work && work > (double)submit_work)) {
                TRY(start_submit(grouping, segment, s));
                work = 0;
            }
        }
        step->group = grouping->group;
        for (size_t i = 0; i < count; i++) {
            struct last_use *use = &grouping->uses[accesses[i].base->index];
            (accesses[i].write ? use->written : use->read)[accesses[i].side] = grouping->group;
        }
        plan->submits[plan->submit_count - 1].step_count++;
        work += step_work(step);
        previous = step->kind == STEP_VIEW ? previous : step;
    }
    return INFER_OK;
}

infer_status place_barriers(struct builder *builder)
{
    struct plan *plan = builder->plan;
    struct grouping grouping = {.plan = plan, .uses = calloc(plan->node_count, sizeof *grouping.uses)};
    infer_status status = grouping.uses ? INFER_OK : FAIL_NO_MEMORY();
    for (size_t i = 0; i < plan->segment_count && status == INFER_OK; i++) {
        struct segment *segment = &plan->segments[i];
        status = group_segment(&grouping, segment, builder->request->executors[segment->side]->submit_work);
    }
    free(grouping.uses);
    return status;
}
