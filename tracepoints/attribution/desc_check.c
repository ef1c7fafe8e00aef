#include "tracepoints/attribution/desc_check.h"

#include "tracepoints/attribution/cost.h"

static const char *check_node(struct desc_node *node, size_t index)
{
    if (!node->type.block)
        return "a type has blocks of no elements";
    for (int dim = 0; dim < DESC_DIMS; dim++)
        if (node->axis[dim] >= AXIS_COUNT)
            return "a dimension follows an unknown length";
    for (int i = 0; i < DESC_SOURCES; i++)
        if (node->sources[i] != NO_NODE && node->sources[i] >= index)
            return "a node comes before its operand";
    node->rule = op_rule_find(node->opaque ? "" : node->op);
    for (int i = 0; i < node->rule->operands; i++)
        if (node->sources[i] == NO_NODE)
            return "an op lacks an operand";
    return NULL;
}

static const char *check_references(const struct plan_desc *desc)
{
    for (size_t i = 0; i < desc->steps.count; i++) {
        const struct desc_step *step = &desc->steps.items[i];
        if (step->kind >= DESC_STEP_KINDS)
            return "a step is of an unknown kind";
        if (!step->member_count || step->member_count > DESC_MAX_MEMBERS)
            return "a step has no members, or too many";
    }
    for (size_t i = 0; i < desc->links.count; i++)
        if (desc->links.items[i] >= desc->nodes.count)
            return "a step names a node that is not there";
    for (size_t i = 0; i < desc->decisions.count; i++)
        if (max_u64(desc->decisions.items[i].first, desc->decisions.items[i].cause) >= desc->nodes.count)
            return "a fusion decision names a node that is not there";
    return NULL;
}

static const char *assign_segments(struct plan_desc *desc)
{
    size_t submit = 0;
    size_t step = 0;
    for (uint32_t segment = 0; segment < desc->segments.count; segment++) {
        for (uint32_t i = 0; i < desc->segments.items[segment].submit_count; i++, submit++) {
            if (submit == desc->submits.count || desc->submits.items[submit] > desc->steps.count - step)
                return "its segments hold more than there is";
            for (uint32_t j = 0; j < desc->submits.items[submit]; j++)
                desc->steps.items[step++].segment = segment;
        }
    }
    return submit == desc->submits.count && step == desc->steps.count ? NULL : "some steps are in no segment";
}

const char *desc_check(struct plan_desc *desc)
{
    const char *problem = NULL;
    for (size_t i = 0; i < desc->nodes.count && !problem; i++)
        problem = check_node(&desc->nodes.items[i], i);
    if (!problem)
        problem = check_references(desc);
    return problem ? problem : assign_segments(desc);
}
