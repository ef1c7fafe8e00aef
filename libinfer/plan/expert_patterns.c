/* The patterns of a mixture of experts: choosing them, entering them and summing them. */
#include "plan/matching.h"

bool add_routing(const struct builder *builder, struct step *group)
{
    const infer_tensor *probabilities = result_of(group);
    if (probabilities->op == OP_UNARY &&
        (probabilities->params.activation != INFER_ACTIVATION_SIGMOID || !append_reader(builder, group, OP_ADD)))
        return false;
    const infer_tensor *chosen = find_reader(builder, probabilities, OP_GET_ROWS);
    if (!chosen || !append_reader(builder, group, OP_TOP_K) || origin_of(chosen->src[1]) != result_of(group))
        return false;
    const infer_tensor *sum = find_reader(builder, chosen, OP_SUM_ROWS);
    const infer_tensor *scaled = find_reader(builder, chosen, OP_SCALE);
    const infer_tensor *weights = find_reader(builder, scaled ? scaled : chosen, OP_DIV);
    append_member(group, chosen);
    append_member(group, sum);
    append_member(group, scaled);
    return append_member(group, weights) && origin_of(weights->src[1]) == sum;
}

/* It follows the member that it is added to, and has one value for each expert. */
static bool has_fitting_bias(const struct step *group)
{
    const infer_tensor *const *add = find_place(group, OP_ADD);
    if (!add)
        return true;
    const infer_tensor *bias = other_operand(add[0], add[-1]);
    return other_operand(add[0], bias) == add[-1] && bias->ne[0] == add[-1]->ne[0] &&
           tensor_elements(bias) == bias->ne[0];
}

enum fusion_reason check_routing(const struct step *group)
{
    const infer_tensor *soft_max = find_member(group, OP_SOFT_MAX);
    const infer_tensor *probabilities = soft_max ? soft_max : find_member(group, OP_UNARY);
    const infer_tensor *ids = find_member(group, OP_TOP_K);
    const infer_tensor *table = find_member(group, OP_GET_ROWS)->src[0];
    bool per_token =
        probabilities->ne[2] * probabilities->ne[3] == 1 && !probabilities->src[1] &&
        tensor_same_shape(ids->src[0], probabilities) && table->ne[0] == 1 && table->ne[1] == probabilities->ne[0] &&
        tensor_same_shape(find_member(group, OP_SUM_ROWS)->src[0], ids) && tensor_same_shape(result_of(group), ids);
    return per_token && has_fitting_bias(group) ? REASON_NONE : REASON_SHAPE;
}

bool add_router(const struct builder *builder, struct step *group)
{
    return add_projections(builder, group, 1) && append_reader(builder, group, OP_SOFT_MAX) &&
           add_routing(builder, group);
}

bool add_biased_router(const struct builder *builder, struct step *group)
{
    return add_projections(builder, group, 1) && append_reader(builder, group, OP_ADD) &&
           append_reader(builder, group, OP_SOFT_MAX) && add_routing(builder, group);
}

bool add_sigmoid_router(const struct builder *builder, struct step *group)
{
    return add_projections(builder, group, 1) && append_reader(builder, group, OP_UNARY) && add_routing(builder, group);
}

enum fusion_reason check_router(const struct step *group)
{
    enum fusion_reason reason = check_projections(group);
    return reason ? reason : check_routing(group);
}

/* Whether `view` is that slot of [M, slots, tokens], for every token. */
static bool is_slot(const infer_tensor *view, const infer_tensor *whole, int64_t slot)
{
    return view->op == OP_VIEW && view->src[0] == whole && view->offset == (size_t)slot * whole->nb[1] &&
           view->ne[0] == whole->ne[0] && view->length[0] == whole->length[0] && view->ne[1] == whole->ne[2] &&
           view->length[1] == whole->length[2] && view->ne[2] * view->ne[3] == 1 &&
           (view->ne[1] == 1 || view->nb[1] == whole->nb[2]);
}

bool add_slot_sum(const struct builder *builder, struct step *group)
{
    const infer_tensor *const *from = &group->members[group->member_count - 2];
    const infer_tensor *whole = from[0];
    if (group->member_count + whole->ne[1] - 1 > FUSION_MAX_MEMBERS || whole->ne[1] < 2 ||
        !is_slot(from[1]->src[0], whole, 0) || !is_slot(from[1]->src[1], whole, 1))
        return false;
    for (int64_t slot = 2; slot < whole->ne[1]; slot++)
        if (!append_safe_add(builder, group) || !is_slot(other_operand(from[slot], from[slot - 1]), whole, slot))
            return false;
    const infer_tensor *sum = result_of(group);
    if (append_safe_add(builder, group) && other_operand(result_of(group), sum)->base == whole)
        group->member_count--;
    return true;
}

enum fusion_reason check_expert_weighting(const struct step *group)
{
    bool fits =
        operand_of(group, OP_MUL)->ne[0] == 1 && tensor_same_shape(find_member(group, OP_MUL), group->members[0]);
    return fits ? REASON_NONE : REASON_SHAPE;
}

/* After a MUL_MAT_ID: the GET_ROWS that takes the same experts' biases, and their ADD. ggml calls the two ADD_ID. */
static bool append_expert_biases(const struct builder *builder, struct step *group)
{
    const infer_tensor *product = result_of(group);
    const infer_tensor *add = find_reader(builder, product, OP_ADD);
    const infer_tensor *biases = add ? other_operand(add, product) : NULL;
    return biases && biases->op == OP_GET_ROWS && biases->src[1] == product->src[2] &&
           !builder->facts[biases->index].fused && append_member(group, biases) && append_member(group, add);
}

/* `members` are those three. */
static bool biases_fit(const infer_tensor *const *members)
{
    const infer_tensor *table = members[1]->src[0];
    return tensor_same_shape(members[1], members[0]) && table->ne[1] == members[0]->src[0]->ne[2];
}

bool add_biased_twins(const struct builder *builder, struct step *group)
{
    const infer_tensor *gate = group->members[0];
    const infer_tensor *glu =
        append_expert_biases(builder, group) ? find_reader(builder, result_of(group), OP_GLU) : NULL;
    if (!glu || glu->src[0] != result_of(group) || glu->src[1]->op != OP_ADD)
        return false;
    const infer_tensor *up = glu->src[1]->src[glu->src[1]->src[0]->op != OP_MUL_MAT_ID];
    return up != gate && up->op == OP_MUL_MAT_ID && up->src[1] == gate->src[1] && up->src[2] == gate->src[2] &&
           !builder->facts[up->index].fused && append_member(group, up) && append_expert_biases(builder, group) &&
           result_of(group) == glu->src[1] && group->members[BIASED_MEMBERS + 1] != group->members[1] &&
           append_member(group, glu);
}

enum fusion_reason check_biased_twins(const struct step *group)
{
    const infer_tensor *const *gate = group->members, *const *up = gate + BIASED_MEMBERS;
    return biases_fit(gate) && biases_fit(up) ? check_twin_matrices(gate[0]->src[0], up[0]->src[0]) : REASON_SHAPE;
}

bool add_biased_slot_sum(const struct builder *builder, struct step *group)
{
    return append_expert_biases(builder, group) && append_reader(builder, group, OP_MUL) &&
           append_reader(builder, group, OP_ADD) && add_slot_sum(builder, group);
}

enum fusion_reason check_biased_slot_sum(const struct step *group)
{
    return biases_fit(group->members) ? check_expert_weighting(group) : REASON_SHAPE;
}
