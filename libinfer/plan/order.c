/* Lists the steps in the graph's order, with the transfers that they need, and cuts them into segments. */
#include "base/util.h"
#include "plan/builder.h"

#include <stdlib.h>

struct ordering {
    struct builder *builder;
    uint8_t *current; /* by base: bit s says that side s holds its latest data */
    size_t step_capacity;
    size_t segment_capacity;
    bool inputs_sent;
};

static infer_status append_step(struct ordering *ordering, struct step step)
{
    struct plan *plan = ordering->builder->plan;
    if (step.kind != STEP_VIEW) {
        const struct executor *executor = ordering->builder->request->executors[step.side];
        TRY(executor->ops->choose(executor, &step));
    }
    const struct segment *open = plan->segment_count ? &plan->segments[plan->segment_count - 1] : NULL;
    /* A view runs nowhere, so it is not worth a segment of its own. */
    if (open && step.kind == STEP_VIEW)
        step.side = open->side;
    else if (!open || open->side != step.side || open->observed) {
        TRY(ARRAY_RESERVE(plan->segments, ordering->segment_capacity, plan->segment_count + 1));
        plan->segments[plan->segment_count++] =
            (struct segment){.side = step.side, .first_step = (uint32_t)plan->step_count};
    }
    TRY(ARRAY_RESERVE(plan->steps, ordering->step_capacity, plan->step_count + 1));
    plan->steps[plan->step_count++] = step;
    plan->segments[plan->segment_count - 1].step_count++;
    return INFER_OK;
}

static infer_status bring_to(struct ordering *ordering, const infer_tensor *base, enum side side)
{
    if (base->buffer || ordering->current[base->index] >> side & 1)
        return INFER_OK;
    ordering->current[base->index] |= 1U << side;
    return append_step(ordering, (struct step){.kind = side == SIDE_DEVICE ? STEP_UPLOAD : STEP_DOWNLOAD,
                                               .side = SIDE_DEVICE,
                                               .member_count = 1,
                                               .members = {base},
                                               .written = 1});
}

/* All at once, so that they share one barrier. */
static infer_status send_inputs(struct ordering *ordering)
{
    const struct builder *builder = ordering->builder;
    ordering->inputs_sent = true;
    for (size_t i = 0; i < builder->plan->node_count; i++) {
        const infer_tensor *node = &builder->plan->nodes[i];
        const struct node_facts *facts = &builder->facts[i];
        for (uint32_t r = 0; node->op == OP_INPUT && r < facts->reader_count; r++)
            if (builder->facts[builder->readers[facts->first_reader + r]].side == SIDE_DEVICE)
                TRY(bring_to(ordering, node, SIDE_DEVICE));
    }
    return INFER_OK;
}

static infer_status append_compute(struct ordering *ordering, const struct step *step)
{
    if (step->side == SIDE_DEVICE && !ordering->inputs_sent)
        TRY(send_inputs(ordering));
    struct access accesses[STEP_MAX_ACCESSES];
    size_t count = step_accesses(step, accesses);
    /* An in-place write keeps the rest of its destination, so that must be here too. */
    for (size_t i = 0; i < count; i++)
        if (!step_has_member(step, accesses[i].base))
            TRY(bring_to(ordering, accesses[i].base, step->side));
    for (size_t i = 0; i < count; i++)
        if (accesses[i].write)
            ordering->current[accesses[i].base->index] = 1U << step->side;
    return append_step(ordering, *step);
}

static infer_status append_node(struct ordering *ordering, const infer_tensor *node)
{
    const struct builder *builder = ordering->builder;
    const struct node_facts *facts = &builder->facts[node->index];
    struct step step = {.side = facts->side, .member_count = 1, .members = {node}};
    if (tensor_class(node) == OP_CLASS_LEAF)
        return INFER_OK;
    if (tensor_class(node) == OP_CLASS_VIEW) {
        step.kind = STEP_VIEW;
        return append_step(ordering, step);
    }
    if (facts->fused) {
        const struct step *group = &builder->fused[facts->fused - 1];
        return node == latest_member(group) ? append_compute(ordering, group) : INFER_OK;
    }
    step.written = 1;
    TRY(append_compute(ordering, &step));
    if (builder->request->observed) {
        TRY(bring_to(ordering, node->base, SIDE_HOST));
        builder->plan->segments[builder->plan->segment_count - 1].observed = node;
    }
    return INFER_OK;
}

static infer_status append_all(struct ordering *ordering)
{
    const struct plan *plan = ordering->builder->plan;
    for (size_t i = 0; i < plan->node_count; i++)
        if (plan->nodes[i].op == OP_INPUT)
            ordering->current[i] = 1U << SIDE_HOST;
    for (size_t i = 0; i < plan->node_count; i++)
        TRY(append_node(ordering, &plan->nodes[i]));
    if (!plan->step_count)
        return FAIL(INFER_ERROR_ARGUMENT, "the graph has no ops");
    for (size_t i = 0; i < plan->node_count; i++)
        if (plan->nodes[i].is_output)
            TRY(bring_to(ordering, plan->nodes[i].base, SIDE_HOST));
    const struct executor *device = ordering->builder->request->executors[SIDE_DEVICE];
    return device && device->ops->choose_layouts ? device->ops->choose_layouts(device, ordering->builder->plan)
                                                 : INFER_OK;
}

infer_status order_steps(struct builder *builder)
{
    struct ordering ordering = {.builder = builder, .current = calloc(builder->plan->node_count, 1)};
    infer_status status = ordering.current ? append_all(&ordering) : FAIL_NO_MEMORY();
    free(ordering.current);
    return status;
}
