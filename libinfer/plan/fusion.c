/* Decides which matches of the catalogue are fused, and records why the others are not. */
#include "base/util.h"
#include "plan/patterns.h"

#include <stdlib.h>

/* The most nodes that a group may reach across. It bounds the search for hazards. */
enum { MAX_REACH = 256 };

struct verdict {
    enum fusion_reason reason;
    const infer_tensor *cause;
};

static const struct verdict allowed = {REASON_NONE, NULL};

/* A use of a view is a use of its origin, so sum the use counts there, less the views' own. */
static size_t count_readers(struct builder *builder)
{
    const struct plan *plan = builder->plan;
    for (size_t i = 0; i < plan->node_count; i++) {
        const infer_tensor *node = &plan->nodes[i];
        bool is_view = tensor_class(node) == OP_CLASS_VIEW;
        builder->facts[i].origin = is_view ? builder->facts[node->src[0]->index].origin : node->index;
        struct node_facts *origin = &builder->facts[builder->facts[i].origin];
        origin->reader_count += node->uses - is_view;
        if (node->is_output)
            origin->output = node;
    }
    size_t total = 0;
    for (size_t i = 0; i < plan->node_count; i++) {
        total += builder->facts[i].reader_count;
        builder->facts[i].first_reader = (uint32_t)total;
    }
    return total;
}

static infer_status list_readers(struct builder *builder)
{
    builder->readers = calloc(count_readers(builder) + 1, sizeof *builder->readers);
    if (!builder->readers)
        return FAIL_NO_MEMORY();
    for (size_t i = builder->plan->node_count; i-- > 0;) {
        const infer_tensor *node = &builder->plan->nodes[i];
        for (int slot = 0; slot < MAX_SRC && tensor_class(node) != OP_CLASS_VIEW; slot++)
            if (node->src[slot]) {
                struct node_facts *origin = &builder->facts[builder->facts[node->src[slot]->index].origin];
                builder->readers[--origin->first_reader] = node->index;
            }
    }
    return INFER_OK;
}

/* A member that is not written exists only inside the kernel. */
static struct verdict check_intermediate(const struct builder *builder, const struct step *group,
                                         const infer_tensor *member)
{
    const struct node_facts *facts = &builder->facts[member->index];
    if (facts->output)
        return (struct verdict){REASON_IS_OUTPUT, facts->output};
    for (uint32_t i = 0; i < facts->reader_count; i++)
        if (!step_has_member(group, &builder->plan->nodes[builder->readers[facts->first_reader + i]]))
            return (struct verdict){REASON_MULTIPLE_USES, member};
    return allowed;
}

static struct verdict check_views(const struct step *group, uint32_t m)
{
    bool may_reshape = pattern_of(group->fusion)->reshaped >> m & 1;
    for (uint32_t r = 0; r < group->member_count; r++)
        for (int slot = 0; slot < MAX_SRC; slot++) {
            const infer_tensor *view = group->members[r]->src[slot];
            if (!view || origin_of(view) != group->members[m])
                continue;
            for (; view != group->members[m]; view = view->src[0])
                if (!may_reshape || view->op != OP_RESHAPE)
                    return (struct verdict){REASON_IS_VIEW, view};
        }
    return allowed;
}

/* A kernel has a member's result only for the links that its pattern names: not for x * x, say. */
static struct verdict check_links(const struct step *group)
{
    const struct pattern *pattern = pattern_of(group->fusion);
    uint32_t links = 0;
    for (uint32_t m = 0; m < group->member_count; m++) {
        uint32_t reads = 0;
        for (uint32_t r = 0; r < group->member_count; r++)
            for (int slot = 0; slot < MAX_SRC; slot++)
                reads += group->members[r]->src[slot] && origin_of(group->members[r]->src[slot]) == group->members[m];
        links += pattern->sliced >> m & 1 ? 1 : reads;
    }
    bool as_named = links == group->member_count - 1 + pattern->loops;
    return as_named ? allowed : (struct verdict){REASON_MULTIPLE_USES, group->members[0]};
}

static bool touches(const infer_tensor *node, const infer_tensor *base)
{
    for (int slot = 0; slot < MAX_SRC; slot++)
        if (node->src[slot] && node->src[slot]->base == base)
            return true;
    return false;
}

static bool conflicts(const infer_tensor *member, const infer_tensor *later)
{
    return touches(later, member->base) || (destination_of(later) && touches(member, later->base));
}

/* The group runs in its last member's place, so no other node on the way may see the delay. And its
 * members run at once, so none may write in place into memory that another uses. */
static struct verdict check_hazards(const struct step *group)
{
    const infer_tensor *last = latest_member(group);
    for (uint32_t m = 0; m < group->member_count; m++) {
        const infer_tensor *member = group->members[m];
        if (last->index - member->index > MAX_REACH)
            return (struct verdict){REASON_LAYOUT, member};
        for (const infer_tensor *node = member + 1; node < last; node++)
            if (tensor_class(node) != OP_CLASS_VIEW && !step_has_member(group, node) && conflicts(member, node))
                return (struct verdict){REASON_LAYOUT, node};
        for (uint32_t o = 0; o < group->member_count && destination_of(member); o++)
            if (o != m && (touches(group->members[o], member->base) || group->members[o] == member->base))
                return (struct verdict){REASON_LAYOUT, member};
    }
    return allowed;
}

/* The one test that every fusion passes, on every backend. */
static struct verdict can_fuse(const struct builder *builder, const struct step *group)
{
    const infer_tensor *last = latest_member(group);
    if (!(builder->request->fusions >> group->fusion & 1))
        return (struct verdict){REASON_DISABLED, last};
    if (builder->request->observed)
        return (struct verdict){REASON_OBSERVED, last};

    struct verdict verdict = allowed;
    for (uint32_t m = 0; m < group->member_count && !verdict.reason; m++) {
        if (!(group->written >> m & 1))
            verdict = check_intermediate(builder, group, group->members[m]);
        if (!verdict.reason && !(pattern_of(group->fusion)->sliced >> m & 1))
            verdict = check_views(group, m);
        if (!verdict.reason && builder->facts[group->members[m]->index].side != group->side)
            verdict = (struct verdict){REASON_BACKEND, group->members[m]};
    }
    if (!verdict.reason)
        verdict = check_links(group);
    if (!verdict.reason)
        verdict = (struct verdict){pattern_of(group->fusion)->check(group), last};
    if (!verdict.reason)
        verdict = check_hazards(group);
    if (!verdict.reason) {
        const struct executor *executor = builder->request->executors[group->side];
        verdict = (struct verdict){executor->ops->accepts(executor, group), last};
    }
    return verdict;
}

infer_status fuse_nodes(struct builder *builder)
{
    struct plan *plan = builder->plan;
    size_t decision_capacity = 0;
    size_t fused_capacity = 0;
    TRY(list_readers(builder));
    for (size_t i = 0; i < plan->node_count; i++)
        for (enum fusion fusion = FUSION_NONE + 1; fusion < FUSION_COUNT && !builder->facts[i].fused; fusion++) {
            struct step group = {
                .side = builder->facts[i].side, .fusion = fusion, .member_count = 1, .members = {&plan->nodes[i]}};
            if (!pattern_match(builder, &group))
                continue;
            struct verdict verdict = can_fuse(builder, &group);
            TRY(ARRAY_RESERVE(plan->decisions, decision_capacity, plan->decision_count + 1));
            plan->decisions[plan->decision_count++] =
                (struct fusion_decision){fusion, verdict.reason, group.members[0], verdict.cause};
            if (verdict.reason)
                continue;
            TRY(ARRAY_RESERVE(builder->fused, fused_capacity, builder->fused_count + 1));
            builder->fused[builder->fused_count++] = group;
            for (uint32_t m = 0; m < group.member_count; m++)
                builder->facts[group.members[m]->index].fused = (uint32_t)builder->fused_count;
        }
    return INFER_OK;
}
