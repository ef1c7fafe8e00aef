/* The fusion catalogue: how each pattern is found, and the conditions that are its own. */
#include "plan/patterns.h"

#include "base/util.h"
#include "plan/matching.h"

enum { MULTI_ADD_MAX = 8 };

#define MEMBER(i) (1U << (i))

static bool commutes(enum op op)
{
    return op == OP_ADD || op == OP_MUL || op == OP_GLU;
}

const infer_tensor *find_reader(const struct builder *builder, const infer_tensor *node, enum op op)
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

bool append_member(struct step *group, const infer_tensor *node)
{
    if (node)
        group->members[group->member_count++] = node;
    return node;
}

bool append_reader(const struct builder *builder, struct step *group, enum op op)
{
    return append_member(group, find_reader(builder, result_of(group), op));
}

/* No member's result may be repeated to fill the next one. */
static enum fusion_reason check_elementwise_chain(const struct step *group)
{
    for (uint32_t i = 1; i < group->member_count; i++)
        if (!tensor_same_shape(group->members[i], group->members[i - 1]))
            return REASON_SHAPE;
    return REASON_NONE;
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
    if (!stores_heads_as_row(group->members[group->member_count - 2], result_of(group)))
        return REASON_SHAPE;
    return check_elementwise_chain(&before);
}

/* The group ends in one matmul and a GLU. The other operand must be a later, free matmul of the same input. */
static bool add_twin_matmul(const struct builder *builder, struct step *group)
{
    const infer_tensor **found = &group->members[group->member_count - 2];
    const infer_tensor *glu = found[1];
    const infer_tensor *gate = origin_of(glu->src[0]);
    const infer_tensor *up = origin_of(glu->src[1]);
    if (gate == up || gate->op != up->op || gate->src[1] != up->src[1] || gate->src[2] != up->src[2] ||
        builder->facts[gate->index].fused || builder->facts[up->index].fused ||
        MIN(gate->index, up->index) != found[0]->index)
        return false;
    found[0] = gate;
    found[1] = up;
    found[2] = glu;
    group->member_count++;
    return true;
}

enum fusion_reason check_twin_matrices(const infer_tensor *gate, const infer_tensor *up)
{
    if (gate->type != up->type)
        return REASON_TYPE;
    if (!tensor_same_shape(gate, up))
        return REASON_SHAPE;
    for (int dim = 1; dim < INFER_MAX_DIMS; dim++)
        if (gate->ne[dim] > 1 && gate->nb[dim] != up->nb[dim])
            return REASON_LAYOUT;
    return REASON_NONE;
}

static enum fusion_reason check_twin_matmuls(const struct step *group)
{
    const infer_tensor *const *twins = &group->members[group->member_count - 3];
    return check_twin_matrices(twins[0]->src[0], twins[1]->src[0]);
}

bool add_projections(const struct builder *builder, struct step *group, uint32_t wanted)
{
    const infer_tensor *x = group->members[1];
    const struct node_facts *facts = &builder->facts[x->index];
    for (uint32_t i = 0; i < facts->reader_count && group->member_count <= 2 + wanted; i++) {
        const infer_tensor *reader = &builder->plan->nodes[builder->readers[facts->first_reader + i]];
        if (reader->op == OP_MUL_MAT && !builder->facts[reader->index].fused && origin_of(reader->src[0]) != x)
            group->members[group->member_count++] = reader;
    }
    return group->member_count == 2 + wanted;
}

static bool add_gate_and_up(const struct builder *builder, struct step *group)
{
    if (!add_projections(builder, group, 2))
        return false;
    group->member_count--;
    return append_reader(builder, group, OP_GLU) && add_twin_matmul(builder, group);
}

static bool add_qkv(const struct builder *builder, struct step *group)
{
    return add_projections(builder, group, 3);
}

/* Only within a layer: each of the output matrix's many workgroups would repeat the norm, to save one dispatch a run.
 * A gate is left to its GLU. */
static bool add_few_projections(const struct builder *builder, struct step *group)
{
    const infer_tensor *x = group->members[1];
    uint32_t readers = builder->facts[x->index].reader_count;
    return x->layer >= 0 && (readers == 1 || readers == 2) && add_projections(builder, group, readers) &&
           !find_reader(builder, group->members[2], OP_GLU);
}

/* Q is the one that is only turned, K is turned and stored, and V is only stored. */
static bool add_qkv_and_caches(const struct builder *builder, struct step *group)
{
    if (!add_qkv(builder, group))
        return false;
    const infer_tensor *roles[QKV_COUNT] = {group->members[QKV_NORM], group->members[QKV_MUL]};
    for (int m = QKV_Q; m <= QKV_V; m++) {
        const infer_tensor *rope = find_reader(builder, group->members[m], OP_ROPE);
        const infer_tensor *store = find_reader(builder, rope ? rope : group->members[m], OP_SET_ROWS);
        roles[!rope ? QKV_V : store ? QKV_K : QKV_Q] = group->members[m];
        if (rope)
            roles[store ? QKV_ROPE_K : QKV_ROPE_Q] = rope;
        if (store)
            roles[rope ? QKV_STORE_K : QKV_STORE_V] = store;
    }
    for (group->member_count = 0; group->member_count < QKV_COUNT && roles[group->member_count]; group->member_count++)
        group->members[group->member_count] = roles[group->member_count];
    return group->member_count == QKV_COUNT;
}

enum fusion_reason check_projections(const struct step *group)
{
    return tensor_same_shape(group->members[1], group->members[0]) ? REASON_NONE : REASON_SHAPE;
}

static enum fusion_reason check_norm_and_twins(const struct step *group)
{
    enum fusion_reason reason = check_projections(group);
    return reason ? reason : check_twin_matmuls(group);
}

static bool turn_alike(const infer_tensor *a, const infer_tensor *b)
{
    const struct rope_params *p = &a->params.rope;
    const struct rope_params *q = &b->params.rope;
    return a->ne[0] == b->ne[0] && a->src[1] == b->src[1] && a->src[2] == b->src[2] && p->pairing == q->pairing &&
           p->dims == q->dims && p->base == q->base && p->position_scale == q->position_scale &&
           p->magnitude == q->magnitude;
}

static enum fusion_reason check_qkv_and_caches(const struct step *group)
{
    const infer_tensor *const *m = group->members;
    bool by_token = m[QKV_ROPE_Q]->ne[0] * m[QKV_ROPE_Q]->ne[1] == m[QKV_Q]->ne[0] &&
                    m[QKV_STORE_K]->ne[0] == m[QKV_K]->ne[0] && m[QKV_STORE_V]->ne[0] == m[QKV_V]->ne[0] &&
                    stores_heads_as_row(m[QKV_ROPE_K], m[QKV_STORE_K]);
    return by_token && turn_alike(m[QKV_ROPE_Q], m[QKV_ROPE_K]) ? check_projections(group) : REASON_SHAPE;
}

bool append_safe_add(const struct builder *builder, struct step *group)
{
    const infer_tensor *last = result_of(group);
    const infer_tensor *next = find_reader(builder, last, OP_ADD);
    if (!next || last->uses != 1 || last->is_output || (next->src[0] != last && next->src[1] != last) ||
        !tensor_same_shape(next, last))
        return false;
    group->members[group->member_count++] = next;
    return true;
}

/* Where two normed branches meet, the later one takes the ADD, so that the earlier need not wait for it. */
static bool add_residual(const struct builder *builder, struct step *group)
{
    return append_safe_add(builder, group) &&
           other_operand(group->members[2], group->members[1])->index < group->members[0]->index;
}

static bool add_more_adds(const struct builder *builder, struct step *group)
{
    while (group->member_count < MULTI_ADD_MAX && append_safe_add(builder, group))
        ;
    return true;
}

static const struct pattern patterns[FUSION_COUNT] = {
    [FUSION_NONE] = {.name = "NONE"},
    [FUSION_ADD_RMS_NORM_MUL] = {.name = "ADD_RMS_NORM_MUL",
                                 .chain = {OP_ADD, OP_RMS_NORM, OP_MUL},
                                 .kept = MEMBER(0),
                                 .check = check_elementwise_chain},
    [FUSION_NORM_QKV_ROPE_SET_ROWS] = {.name = "NORM_QKV_ROPE_SET_ROWS",
                                       .chain = {OP_RMS_NORM, OP_MUL},
                                       .extend = add_qkv_and_caches,
                                       .kept = MEMBER(QKV_ROPE_Q) | MEMBER(QKV_STORE_K),
                                       .reshaped = MEMBER(QKV_Q) | MEMBER(QKV_K) | MEMBER(QKV_V) | MEMBER(QKV_ROPE_K),
                                       .check = check_qkv_and_caches},
    [FUSION_NORM_QKV] = {.name = "NORM_QKV",
                         .chain = {OP_RMS_NORM, OP_MUL},
                         .extend = add_qkv,
                         .kept = MEMBER(QKV_Q) | MEMBER(QKV_K),
                         .check = check_projections},
    [FUSION_NORM_ROUTER] = {.name = "NORM_ROUTER_TOPK_MOE",
                            .chain = {OP_RMS_NORM, OP_MUL},
                            .extend = add_router,
                            .loops = 2,
                            .kept = MEMBER(1) | MEMBER(4),
                            .reshaped = MEMBER(3) | MEMBER(5),
                            .check = check_router},
    [FUSION_NORM_ROUTER_ADD] = {.name = "NORM_ROUTER_ADD_TOPK_MOE",
                                .chain = {OP_RMS_NORM, OP_MUL},
                                .extend = add_biased_router,
                                .loops = 2,
                                .kept = MEMBER(1) | MEMBER(5),
                                .reshaped = MEMBER(4) | MEMBER(6),
                                .check = check_router},
    [FUSION_NORM_ROUTER_SIGMOID] = {.name = "NORM_ROUTER_TOPK_MOE_SIGMOID",
                                    .chain = {OP_RMS_NORM, OP_MUL},
                                    .extend = add_sigmoid_router,
                                    .loops = 2,
                                    .kept = MEMBER(1) | MEMBER(5),
                                    .reshaped = MEMBER(3) | MEMBER(6),
                                    .check = check_router},
    [FUSION_NORM_MUL_MAT_GLU] = {.name = "NORM_MUL_MAT_GLU",
                                 .chain = {OP_RMS_NORM, OP_MUL},
                                 .extend = add_gate_and_up,
                                 .loops = 1,
                                 .check = check_norm_and_twins},
    [FUSION_NORM_MUL_MAT] = {.name = "NORM_MUL_MAT",
                             .chain = {OP_RMS_NORM, OP_MUL},
                             .extend = add_few_projections,
                             .kept = MEMBER(2),
                             .check = check_projections},
    [FUSION_RMS_NORM_MUL_ROPE_SET_ROWS] = {.name = "RMS_NORM_MUL_ROPE_VIEW_SET_ROWS",
                                           .chain = {OP_RMS_NORM, OP_MUL, OP_ROPE, OP_SET_ROWS},
                                           .reshaped = MEMBER(2),
                                           .check = check_rope_store},
    [FUSION_RMS_NORM_MUL_ROPE] = {.name = "RMS_NORM_MUL_ROPE",
                                  .chain = {OP_RMS_NORM, OP_MUL, OP_ROPE},
                                  .check = check_elementwise_chain},
    [FUSION_RMS_NORM_MUL_ADD] = {.name = "RMS_NORM_MUL_ADD",
                                 .chain = {OP_RMS_NORM, OP_MUL},
                                 .extend = add_residual,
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
    [FUSION_MUL_MAT_ID_ADD_GLU] = {.name = "MUL_MAT_ID_ADD_ID_GLU",
                                   .chain = {OP_MUL_MAT_ID},
                                   .extend = add_biased_twins,
                                   .check = check_biased_twins},
    [FUSION_MUL_MAT_ID_ADD_SUM] = {.name = "MUL_MAT_ID_ADD_ID_MUL_MULTI_ADD",
                                   .chain = {OP_MUL_MAT_ID},
                                   .extend = add_biased_slot_sum,
                                   .sliced = MEMBER(3),
                                   .check = check_biased_slot_sum},
    [FUSION_MUL_MAT_ID_SUM] = {.name = "MUL_MAT_ID_MUL_MULTI_ADD",
                               .chain = {OP_MUL_MAT_ID, OP_MUL, OP_ADD},
                               .extend = add_slot_sum,
                               .sliced = MEMBER(1),
                               .check = check_expert_weighting},
    [FUSION_MUL_MAT_ID_MUL] = {.name = "MUL_MAT_ID_MUL",
                               .chain = {OP_MUL_MAT_ID, OP_MUL},
                               .check = check_expert_weighting},
    [FUSION_TOPK_MOE] = {.name = "TOPK_MOE_EARLY_SOFTMAX_NORM",
                         .chain = {OP_SOFT_MAX},
                         .extend = add_routing,
                         .loops = 2,
                         .kept = MEMBER(1),
                         .reshaped = MEMBER(0) | MEMBER(2),
                         .check = check_routing},
    [FUSION_TOPK_MOE_SIGMOID] = {.name = "TOPK_MOE_SIGMOID_NORM_BIAS",
                                 .chain = {OP_UNARY},
                                 .extend = add_routing,
                                 .loops = 2,
                                 .kept = MEMBER(2),
                                 .reshaped = MEMBER(0) | MEMBER(3),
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
