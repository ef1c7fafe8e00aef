/* The fused kernels of a mixture of experts: routing, and one token's way through its experts. */
#include "vulkan/kernels/lowering.h"

#include <stdio.h>

enum { ROUTER_MAX_WIDTH = 16384 };

_Static_assert(MAX_TOP_K == INFER_MAX_TOP_K, "routing holds every choice in shared memory");

enum fusion_reason accepts_routing(const struct step *step)
{
    const infer_tensor *scores = find_member(step, OP_TOP_K)->src[0];
    const infer_tensor *bias = operand_of(step, OP_ADD);
    if (scores->ne[0] > MAX_EXPERTS || scores->length[0] != INFER_LENGTH_FIXED)
        return REASON_SHAPE;
    bool dense = tensor_has_dense_rows(step->members[0]->src[0]) && (!bias || tensor_has_dense_rows(bias));
    return dense ? REASON_NONE : REASON_LAYOUT;
}

/* With the constants of shaders/lib/route.glsl. */
static struct kernel routing_kernel(const struct lowering *lowering, const char *shader, uint32_t threads)
{
    enum { EXPERTS = 2, SIGMOID, BIASED, SCALE, FACTOR };
    const struct step *step = lowering->step;
    const infer_tensor *soft_max = find_member(step, OP_SOFT_MAX);
    const infer_tensor *factor = find_member(step, OP_SCALE);
    struct kernel kernel = {shader, reducing_form(lowering->device), {threads}};
    kernel.constants[EXPERTS] = (uint32_t)find_member(step, OP_TOP_K)->src[0]->ne[0];
    kernel.constants[SIGMOID] = !soft_max;
    kernel.constants[BIASED] = operand_of(step, OP_ADD) != NULL;
    kernel.constants[SCALE] = float_bits(soft_max ? soft_max->params.scale : 1);
    kernel.constants[FACTOR] = float_bits(factor ? factor->params.scale : 1);
    return kernel;
}

void lower_routing(struct lowering *lowering)
{
    const infer_tensor *bias = operand_of(lowering->step, OP_ADD);
    struct row_args *args = add_row_dispatch(lowering, routing_kernel(lowering, "route", lowering->device->lanes));
    args->ids = address_of(lowering, find_member(lowering->step, OP_TOP_K));
    if (bias)
        args->mask = rows_of(lowering, bias);
}

enum fusion_reason accepts_router(const struct step *step)
{
    const infer_tensor *x = step->members[0]->src[0];
    const infer_tensor *router = find_member(step, OP_MUL_MAT)->src[0];
    if (router->type != INFER_TYPE_F32)
        return REASON_TYPE;
    if (row_count(x) > 1 || x->ne[0] > ROUTER_MAX_WIDTH)
        return REASON_SHAPE;
    if (!is_wide(x, 4) || !is_wide(router, 4) || !tensor_is_dense(router) || !is_wide(norm_weight(step), 4))
        return REASON_LAYOUT;
    enum fusion_reason reason = accepts_routing(step);
    return reason ? reason : accepts_folded_norm(step);
}

void lower_router(struct lowering *lowering)
{
    enum { QUADS = 7 };
    const struct step *step = lowering->step;
    const infer_tensor *router = find_member(step, OP_MUL_MAT)->src[0];
    uint32_t quads = (uint32_t)router->ne[0] / 4;
    uint32_t experts = (uint32_t)router->ne[1];
    struct kernel kernel = routing_kernel(lowering, "router", threads_for(lowering->device, quads, ROW_THREADS));
    kernel.constants[QUADS] = quads;
    kernel.constants[CONSTANT_LANES] =
        operand_of(step, OP_ADD) ? lowering->device->narrow_lanes : 0; /* more registers */
    add_dispatch(lowering, kernel, experts)->args.router = (struct router_args){
        .x = address_of(lowering, step->members[0]->src[0]),
        .norm_weight = address_of(lowering, norm_weight(step)),
        .router = address_of(lowering, router),
        .bias = address_of(lowering, operand_of(step, OP_ADD)),
        .normed = address_of(lowering, find_member(step, OP_MUL)),
        .logits = add_scratch(lowering, experts * sizeof(float)),
        .counter = lowering->counters,
        .ids = address_of(lowering, find_member(step, OP_TOP_K)),
        .dst = address_of(lowering, result_of(step)),
        .k = (uint32_t)result_of(step)->ne[0],
        .epsilon = step->members[0]->params.epsilon,
    };
    lowering->counter_count = 1;
}

/* For the MUL_MAT_ID at that place: all experts' biases, or NULL. */
static const infer_tensor *biases_of(const infer_tensor *const *product)
{
    return product[1]->op == OP_GET_ROWS ? product[1]->src[0] : NULL;
}

static enum fusion_reason accepts_one_token(const infer_tensor *const *product)
{
    const infer_tensor *experts = product[0]->src[0], *x = product[0]->src[1];
    const infer_tensor *biases = biases_of(product);
    if (biases && biases->type != INFER_TYPE_F32)
        return REASON_TYPE;
    if (product[0]->ne[2] > 1 || x->ne[0] % 32)
        return REASON_SHAPE;
    bool dense =
        tensor_is_dense(x) && tensor_has_dense_rows(product[0]->src[2]) && (!biases || tensor_is_dense(biases));
    return dense && is_wide(x, 32) && is_wide(experts, 32) ? REASON_NONE : REASON_LAYOUT;
}

enum fusion_reason accepts_expert_glu(const struct step *step)
{
    const infer_tensor *gate = step->members[0];
    if (gate->src[1]->ne[1] > 1 || gate->length[1] != INFER_LENGTH_FIXED)
        return REASON_SHAPE;
    enum fusion_reason reason = accepts_one_token(step->members);
    return reason ? reason : accepts_one_token(step->members + BIASED_MEMBERS);
}

void lower_expert_glu(struct lowering *lowering)
{
    enum { TYPE = 2, SLOTS, WIDTH, ACTIVATION };
    const infer_tensor *const *gate = lowering->step->members, *const *up = gate + BIASED_MEMBERS;
    const infer_tensor *experts = gate[0]->src[0];
    uint32_t m = (uint32_t)experts->ne[1], slots = (uint32_t)gate[0]->ne[1], share;
    struct kernel kernel =
        matvec_kernel(lowering, "expert_glu", experts->type, experts->ne[0], 2 * (uint64_t)m * slots, &share);
    kernel.constants[TYPE] = experts->type;
    kernel.constants[SLOTS] = slots;
    kernel.constants[WIDTH] = (uint32_t)experts->ne[0];
    kernel.constants[ACTIVATION] = result_of(lowering->step)->params.activation;
    add_dispatch(lowering, kernel, div_up(m, share / 2) * slots)->args.expert_glu = (struct expert_glu_args){
        .w = {weights_of(lowering, experts), weights_of(lowering, up[0]->src[0])},
        .x = address_of(lowering, gate[0]->src[1]),
        .ids = address_of(lowering, gate[0]->src[2]),
        .biases = {address_of(lowering, biases_of(gate)), address_of(lowering, biases_of(up))},
        .dst = address_of(lowering, result_of(lowering->step)),
        .m = m,
        .w_nb = {stride_of(experts, 1), stride_of(experts, 2)},
        .experts = (uint32_t)experts->ne[2],
        .share = share / 2,
    };
    snprintf(lowering->detail, sizeof lowering->detail, "%ux%u", share / 2, kernel.constants[CONSTANT_THREADS]);
}

/* What the last ADD brings in besides the experts, or NULL. */
static const infer_tensor *residual_of(const struct step *step)
{
    const infer_tensor *const *last = &step->members[step->member_count - 1];
    return last - find_place(step, OP_MUL) == step->members[0]->ne[1] ? other_operand(last[0], last[-1]) : NULL;
}

enum fusion_reason accepts_expert_sum(const struct step *step)
{
    const infer_tensor *product = step->members[0];
    const infer_tensor *factors = operand_of(step, OP_MUL);
    const infer_tensor *residual = residual_of(step);
    if (product->src[1]->ne[1] != product->ne[1] || factors->ne[1] != product->ne[1] ||
        (residual && residual->ne[0] != product->ne[0]))
        return REASON_SHAPE;
    enum fusion_reason reason = accepts_one_token(step->members);
    bool dense = tensor_is_dense(factors) && (!residual || tensor_is_dense(residual));
    return reason || dense ? reason : REASON_LAYOUT;
}

void lower_expert_sum(struct lowering *lowering)
{
    enum { TYPE = 2, SLOTS, SLOT_UNITS, RESIDUAL, BIASED };
    const infer_tensor *product = lowering->step->members[0];
    const infer_tensor *experts = product->src[0];
    const infer_tensor *biases = biases_of(lowering->step->members);
    const infer_tensor *residual = residual_of(lowering->step);
    uint32_t m = (uint32_t)product->ne[0];
    uint32_t share;
    struct kernel kernel =
        matvec_kernel(lowering, "expert_sum", experts->type, tensor_elements(product->src[1]), m, &share);
    kernel.constants[TYPE] = experts->type;
    kernel.constants[SLOTS] = (uint32_t)product->ne[1];
    kernel.constants[SLOT_UNITS] = (uint32_t)experts->ne[0] / 32;
    kernel.constants[RESIDUAL] = residual != NULL;
    kernel.constants[BIASED] = biases != NULL;
    add_dispatch(lowering, kernel, div_up(m, share))->args.expert_sum = (struct expert_sum_args){
        .w = weights_of(lowering, experts),
        .x = address_of(lowering, product->src[1]),
        .ids = address_of(lowering, product->src[2]),
        .factors = address_of(lowering, operand_of(lowering->step, OP_MUL)),
        .residual = address_of(lowering, residual),
        .dst = address_of(lowering, result_of(lowering->step)),
        .m = m,
        .w_nb = {stride_of(experts, 1), stride_of(experts, 2)},
        .experts = (uint32_t)experts->ne[2],
        .share = share,
        .biases = address_of(lowering, biases),
    };
    snprintf(lowering->detail, sizeof lowering->detail, "%ux%u", share, kernel.constants[CONSTANT_THREADS]);
}
