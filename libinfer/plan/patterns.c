/* The fusion catalogue: how each pattern is found, and the conditions that are its own. */
#include "plan/patterns.h"

#include "base/util.h"

enum { MULTI_ADD_MAX = 8 };

#define MEMBER(i) (1U << (i))

static bool commutes(enum op op)
{
    return op == OP_ADD || op == OP_MUL || op == OP_GLU;
}

/* The earliest free node with that op which takes `node`, or a view of it, as its data. */
static const infer_tensor *find_reader(const struct builder *builder, const infer_tensor *node, enum op op)
{
    const struct node_facts *facts = &builder->facts[node->index];
    for (uint32_t i = 0; i < facts->reader_count; i++) {
        const infer_tensor *reader = &builder->plan->nodes[builder->readers[facts->first_reader + i]];
        if (reader->op == op && !builder->facts[reader->index].fused &&
            (commutes(op) || origin_of(reader->src[0]) == node))
            return reader;
    }
    return NULL;
}

static bool append_reader(const struct builder *builder, struct step *group, enum op op)
{
    const infer_tensor *reader = find_reader(builder, group->members[group->member_count - 1], op);
    if (reader)
        group->members[group->member_count++] = reader;
    return reader;
}

/* Whether a node reads `member` once, and repeats no part of it. */
static bool consumes_whole(const infer_tensor *node, const infer_tensor *member)
{
    return node->src[0] != node->src[1] && tensor_same_shape(node, member);
}

static enum fusion_reason check_elementwise_chain(const struct step *group)
{
    for (uint32_t i = 1; i < group->member_count; i++)
        if (!consumes_whole(group->members[i], group->members[i - 1]))
            return REASON_SHAPE;
    return REASON_NONE;
}

static enum fusion_reason check_add_norm(const struct step *group)
{
    /* The norm's weight is read from memory, where the sum has not yet arrived. */
    if (other_operand(group->members[2], group->members[1])->base == group->members[0])
        return REASON_LAYOUT;
    return check_elementwise_chain(group);
}

/* The heads of a token must become one row of the cache. */
static bool stores_heads_as_row(const infer_tensor *rope, const infer_tensor *store)
{
    const infer_tensor *rows = store->src[0];
    return rope->length[1] == INFER_LENGTH_FIXED && rows->ne[0] == rope->ne[0] * rope->ne[1] &&
           rows->ne[1] == rope->ne[2] && rows->length[1] == rope->length[2];
}

static enum fusion_reason check_rope_store(const struct step *group)
{
    struct step before = *group;
    before.member_count--;
    if (!stores_heads_as_row(group->members[group->member_count - 2], group->members[group->member_count - 1]))
        return REASON_SHAPE;
    return check_elementwise_chain(&before);
}

/* The chain found one matmul and the GLU. The other must be a free one of the same input. */
static bool add_twin_matmul(const struct builder *builder, struct step *group)
{
    const infer_tensor *glu = group->members[1];
    const infer_tensor *gate = origin_of(glu->src[0]);
    const infer_tensor *up = origin_of(glu->src[1]);
    if (gate == up || gate->op != up->op || gate->src[1] != up->src[1] || gate->src[2] != up->src[2] ||
        builder->facts[gate->index].fused || builder->facts[up->index].fused ||
        MIN(gate->index, up->index) != group->members[0]->index)
        return false;
    group->members[0] = gate;
    group->members[1] = up;
    group->members[2] = glu;
    group->member_count = 3;
    return true;
}

static enum fusion_reason check_twin_matmuls(const struct step *group)
{
    const infer_tensor *gate = group->members[0]->src[0];
    const infer_tensor *up = group->members[1]->src[0];
    if (gate->type != up->type)
        return REASON_TYPE;
    if (!tensor_same_shape(gate, up))
        return REASON_SHAPE;
    for (int dim = 1; dim < INFER_MAX_DIMS; dim++)
        if (gate->ne[dim] > 1 && gate->nb[dim] != up->nb[dim])
            return REASON_LAYOUT;
    return REASON_NONE;
}

static enum fusion_reason check_expert_weighting(const struct step *group)
{
    const infer_tensor *weights = other_operand(group->members[1], group->members[0]);
    return weights->ne[0] == 1 ? check_elementwise_chain(group) : REASON_SHAPE;
}

/* After SOFT_MAX and TOP_K: the chosen probabilities, divided by their sum. */
static bool add_renormalisation(const struct builder *builder, struct step *group)
{
    const infer_tensor *chosen = find_reader(builder, group->members[0], OP_GET_ROWS);
    if (!chosen || origin_of(chosen->src[1]) != group->members[1])
        return false;
    const infer_tensor *sum = find_reader(builder, chosen, OP_SUM_ROWS);
    const infer_tensor *weights = find_reader(builder, chosen, OP_DIV);
    if (!sum || !weights || origin_of(weights->src[1]) != sum)
        return false;
    group->members[2] = chosen;
    group->members[3] = sum;
    group->members[4] = weights;
    group->member_count = 5;
    return true;
}

static enum fusion_reason check_routing(const struct step *group)
{
    const infer_tensor *probabilities = group->members[0];
    const infer_tensor *ids = group->members[1];
    const infer_tensor *table = group->members[2]->src[0];
    bool per_token = probabilities->ne[2] * probabilities->ne[3] == 1 && !probabilities->src[1] &&
                     tensor_same_shape(ids->src[0], probabilities) && table->ne[0] == 1 &&
                     table->ne[1] == probabilities->ne[0] && tensor_same_shape(group->members[3]->src[0], ids) &&
                     tensor_same_shape(group->members[4], ids);
    return per_token ? REASON_NONE : REASON_SHAPE;
}

/* Goes on only while that cannot cost the adds found so far their fusion. */
static bool add_more_adds(const struct builder *builder, struct step *group)
{
    while (group->member_count < MULTI_ADD_MAX) {
        const infer_tensor *last = group->members[group->member_count - 1];
        const infer_tensor *next = find_reader(builder, last, OP_ADD);
        if (!next || last->uses != 1 || last->is_output || (next->src[0] != last && next->src[1] != last) ||
            !consumes_whole(next, last))
            break;
        group->members[group->member_count++] = next;
    }
    return true;
}

static const struct pattern patterns[FUSION_COUNT] = {
    [FUSION_NONE] = {.name = "NONE"},
    [FUSION_ADD_RMS_NORM_MUL] = {.name = "ADD_RMS_NORM_MUL",
                                 .chain = {OP_ADD, OP_RMS_NORM, OP_MUL},
                                 .kept = MEMBER(0),
                                 .check = check_add_norm},
    [FUSION_RMS_NORM_MUL_ROPE_SET_ROWS] = {.name = "RMS_NORM_MUL_ROPE_VIEW_SET_ROWS",
                                           .chain = {OP_RMS_NORM, OP_MUL, OP_ROPE, OP_SET_ROWS},
                                           .reshaped = MEMBER(2),
                                           .check = check_rope_store},
    [FUSION_RMS_NORM_MUL_ROPE] = {.name = "RMS_NORM_MUL_ROPE",
                                  .chain = {OP_RMS_NORM, OP_MUL, OP_ROPE},
                                  .check = check_elementwise_chain},
    [FUSION_RMS_NORM_MUL] = {.name = "RMS_NORM_MUL", .chain = {OP_RMS_NORM, OP_MUL}, .check = check_elementwise_chain},
    [FUSION_ROPE_SET_ROWS] = {.name = "ROPE_VIEW_SET_ROWS",
                              .chain = {OP_ROPE, OP_SET_ROWS},
                              .reshaped = MEMBER(0),
                              .check = check_rope_store},
    [FUSION_MUL_MAT_GLU] = {.name = "MUL_MAT_GLU",
                            .chain = {OP_MUL_MAT, OP_GLU},
                            .extend = add_twin_matmul,
                            .check = check_twin_matmuls},
    [FUSION_MUL_MAT_ADD] = {.name = "MUL_MAT_ADD", .chain = {OP_MUL_MAT, OP_ADD}, .check = check_elementwise_chain},
    [FUSION_MUL_MAT_ID_GLU] = {.name = "MUL_MAT_ID_GLU",
                               .chain = {OP_MUL_MAT_ID, OP_GLU},
                               .extend = add_twin_matmul,
                               .check = check_twin_matmuls},
    [FUSION_MUL_MAT_ID_MUL] = {.name = "MUL_MAT_ID_MUL",
                               .chain = {OP_MUL_MAT_ID, OP_MUL},
                               .check = check_expert_weighting},
    [FUSION_TOPK_MOE] = {.name = "TOPK_MOE_EARLY_SOFTMAX_NORM",
                         .chain = {OP_SOFT_MAX, OP_TOP_K},
                         .extend = add_renormalisation,
                         .kept = MEMBER(1),
                         .reshaped = MEMBER(0) | MEMBER(2),
                         .check = check_routing},
    [FUSION_MULTI_ADD] = {.name = "MULTI_ADD",
                          .chain = {OP_ADD, OP_ADD},
                          .extend = add_more_adds,
                          .check = check_elementwise_chain},
};

const struct pattern *pattern_of(enum fusion fusion)
{
    return &patterns[fusion];
}

bool pattern_match(const struct builder *builder, struct step *group)
{
    const struct pattern *pattern = &patterns[group->fusion];
    if (group->members[0]->op != pattern->chain[0])
        return false;
    for (int i = 1; i < PATTERN_MAX_CHAIN && pattern->chain[i] != OP_INPUT; i++)
        if (!append_reader(builder, group, pattern->chain[i]))
            return false;
    group->written = pattern->kept;
    if (pattern->extend && !pattern->extend(builder, group))
        return false;
    group->written |= MEMBER(group->member_count - 1);
    return true;
}
