#include "tracepoints/attribution/cost.h"

/* One member being costed. */
struct costing {
    const struct plan_desc *desc;
    const struct desc_node *node;
    const struct run_lengths *lengths;
    uint8_t marks;
};

uint64_t node_elements(const struct desc_node *node, const struct run_lengths *lengths)
{
    uint64_t count = 1;
    for (int dim = 0; dim < DESC_DIMS; dim++)
        count = figure_mul(count, desc_extent(node, dim, lengths));
    return count;
}

static uint64_t bytes_of(const struct desc_type *type, uint64_t elements)
{
    return elements == FIGURE_UNKNOWN ? elements : figure_mul(elements / type->block, type->block_bytes);
}

static uint64_t result_elements(const struct costing *costing)
{
    return node_elements(costing->node, costing->lengths);
}

static uint64_t operand_elements(const struct costing *costing, int operand)
{
    return node_elements(desc_source(costing->desc, costing->node, operand), costing->lengths);
}

static uint64_t operand_extent(const struct costing *costing, int operand, int dim)
{
    return desc_extent(desc_source(costing->desc, costing->node, operand), dim, costing->lengths);
}

/* The result of MUL_MAT_ID has a row for each expert used, so one formula serves both. */
static uint64_t matmul_flops(struct costing *costing)
{
    return figure_mul(2 * operand_extent(costing, 0, 0), result_elements(costing));
}

/* Which experts several tokens chose is not traced; at most they share none. */
static uint64_t expert_reads(struct costing *costing)
{
    if (operand_extent(costing, 2, 1) > 1)
        costing->marks |= MARK_BYTES_BOUND;
    uint64_t stored = operand_extent(costing, 0, 2); /* 0 where the writer could not tell */
    uint64_t used = min_u64(operand_elements(costing, 2), stored ? stored : UINT64_MAX);
    return figure_mul(operand_extent(costing, 0, 0) * operand_extent(costing, 0, 1), used);
}

uint64_t causal_pairs(uint64_t positions, uint64_t window)
{
    uint64_t rising = min_u64(positions, window);
    return rising * (rising + 1) / 2 + (positions - rising) * window;
}

static uint64_t window_of(const struct desc_node *node)
{
    return node->causal && node->reach ? node->reach : UINT32_MAX;
}

/* A page table stands where a mask would, and only it is of integers. */
static bool is_paged(const struct plan_desc *desc, const struct desc_node *node)
{
    const struct desc_node *table = desc_source(desc, node, 3);
    return node->rule->form == FORM_ATTENTION && table && strcmp(table->type.name, "i32") == 0;
}

static uint64_t attention_flops(struct costing *costing)
{
    const struct desc_node *node = costing->node;
    uint64_t queries = operand_extent(costing, 0, 1);
    uint64_t kv = operand_extent(costing, 1, 1);
    uint64_t pairs = queries * kv;
    if (node->causal)
        pairs = causal_pairs(kv, window_of(node)) - causal_pairs(kv - min_u64(queries, kv), window_of(node));
    if (is_paged(costing->desc, node))
        pairs = node->reach ? costing->lengths->window_pairs : costing->lengths->pairs;
    else if (node->sources[3] != NO_NODE)
        costing->marks |= MARK_FLOPS_BOUND; /* a mask's values are not traced */
    uint64_t per_pair = 2 * (operand_extent(costing, 1, 0) + operand_extent(costing, 2, 0));
    return figure_mul(figure_mul(pairs, operand_extent(costing, 0, 2) * operand_extent(costing, 0, 3)), per_pair);
}

/* Of the keys or the values. */
static uint64_t cache_reads(struct costing *costing, int operand)
{
    uint64_t reach = window_of(costing->node) + operand_extent(costing, 0, 1) - 1;
    uint64_t seen = min_u64(operand_extent(costing, operand, 1), reach);
    if (is_paged(costing->desc, costing->node))
        seen = costing->node->reach ? costing->lengths->window_kv : costing->lengths->of[AXIS_KV];
    return figure_mul(operand_extent(costing, operand, 0) * seen,
                      operand_extent(costing, operand, 2) * operand_extent(costing, operand, 3));
}

static uint64_t activation_flops(struct costing *costing)
{
    static const struct {
        const char *name;
        unsigned flops;
    } activations[] = {{"SILU", 3}, {"GELU", 8}, {"SIGMOID", 2}, {"SOFTPLUS", 3}, {"SWIGLU_OAI", 5},
                       {"TANH", 1}, {"EXP", 1},  {"NEG", 1},     {"RELU", 0}};
    for (size_t i = 0; i < LENGTH_OF(activations); i++)
        if (strcmp(costing->node->variant, activations[i].name) == 0)
            return figure_mul(activations[i].flops, result_elements(costing));
    return FIGURE_UNKNOWN;
}

static uint64_t soft_max_flops(struct costing *costing)
{
    return figure_mul(costing->node->sources[1] == NO_NODE ? 5 : 6, result_elements(costing));
}

static uint64_t sum_rows_flops(struct costing *costing)
{
    return operand_elements(costing, 0);
}

static uint64_t rope_flops(struct costing *costing)
{
    uint64_t flops = UINT64_C(3) * costing->node->reach;
    for (int dim = 1; dim < DESC_DIMS; dim++)
        flops = figure_mul(flops, desc_extent(costing->node, dim, costing->lengths));
    return flops;
}

/* Its second operand has a row of taps for each channel. */
static uint64_t convolution_flops(struct costing *costing)
{
    return figure_mul(2 * operand_extent(costing, 1, 0), result_elements(costing));
}

static bool keeps_state(const struct desc_node *node)
{
    return strcmp(node->variant, RECURRENT_VARIANT) == 0;
}

/* A state is read and written. How many sequences a run has is not traced; at most each token is of another. */
static uint64_t state_accesses(struct costing *costing)
{
    uint64_t states = min_u64(operand_extent(costing, 2, 1), costing->lengths->of[AXIS_TOKENS]);
    costing->marks |= states > 1 ? MARK_BYTES_BOUND : 0;
    return figure_mul(2 * states, operand_extent(costing, 2, 0));
}

/* For each token, every element of the state decays, meets the key, is updated, and meets the query. */
static uint64_t delta_net_flops(struct costing *costing)
{
    if (keeps_state(costing->node))
        return figure_mul(7 * operand_extent(costing, 2, 0), operand_extent(costing, 0, 1));
    return figure_mul(7 * operand_extent(costing, 1, 0), operand_elements(costing, 2));
}

static const struct op_rule rules[] = {
    {"MUL_MAT", 2, FORM_MATMUL, .flops = matmul_flops},
    {"MUL_MAT_ID", 3, FORM_EXPERTS, .flops = matmul_flops},
    {"FLASH_ATTN_EXT", 3, FORM_ATTENTION, .flops = attention_flops},
    {"GET_ROWS", 2, .form = FORM_GATHER},
    {"SET_ROWS", 2, .form = FORM_SCATTER},
    {"ADD", .flops_per_element = 1},
    {"ADD_ID", .flops_per_element = 1},
    {"SUB", .flops_per_element = 1},
    {"MUL", .flops_per_element = 1},
    {"DIV", .flops_per_element = 1},
    {"SCALE", .flops_per_element = 1},
    {"RMS_NORM", .flops_per_element = 3},
    {"NORM", .flops_per_element = 5},
    {"UNARY", .flops = activation_flops},
    {"GLU", .flops_per_element = 1, .flops = activation_flops},
    {"SOFT_MAX", .flops = soft_max_flops},
    {"SUM_ROWS", 1, .flops = sum_rows_flops},
    {"ROPE", .flops = rope_flops},
    {"L2_NORM", .flops_per_element = 3},
    {"SQR", .flops_per_element = 1},
    {"SQRT", .flops_per_element = 1},
    {"SSM_CONV", 2, .flops = convolution_flops},
    {"GATED_DELTA_NET", 3, .flops = delta_net_flops},
    {"LAUNCH", .flops_per_element = 0},
    {"CONCAT", .flops_per_element = 0},
    {"REPEAT", .flops_per_element = 0},
    {"PAD", .flops_per_element = 0},
    {"IM2COL", .flops_per_element = 0},
    {"TOP_K", .flops_per_element = 0},
    {"CANDIDATES", .flops_per_element = 0},
    {"ARGSORT", .flops_per_element = 0},
    {"CLAMP", .flops_per_element = 0},
    {"FILL", .flops_per_element = 0},
    {"CONT", .flops_per_element = 0},
    {"CPY", .flops_per_element = 0},
};

const struct op_rule *op_rule_find(const char *name)
{
    static const struct op_rule unknown = {"", .flops_per_element = FIGURE_UNKNOWN};
    for (size_t i = 0; i < LENGTH_OF(rules); i++)
        if (strcmp(rules[i].name, name) == 0)
            return &rules[i];
    return &unknown;
}

static uint64_t elements_read(struct costing *costing, int operand)
{
    enum op_form form = costing->node->rule->form;
    if (form == FORM_ATTENTION && (operand == 1 || operand == 2))
        return cache_reads(costing, operand);
    if (operand == 3 && is_paged(costing->desc, costing->node))
        return 0; /* most of the table is unused, and the rest is a few words */
    if (operand == 2 && keeps_state(costing->node))
        return state_accesses(costing);
    if (form == FORM_EXPERTS && operand == 0)
        return expert_reads(costing);
    return form == FORM_GATHER && operand == 0 ? result_elements(costing) : operand_elements(costing, operand);
}

/* What several members read counts once. */
static uint64_t input_bytes(struct costing *costing, const struct desc_step *step, const struct desc_node *input)
{
    uint64_t elements = 0;
    for (uint32_t i = 0; i < step->member_count; i++) {
        costing->node = desc_member(costing->desc, step, i);
        for (int operand = 0; operand < DESC_SOURCES; operand++)
            if (desc_source(costing->desc, costing->node, operand) == input)
                elements = max_u64(elements, elements_read(costing, operand));
    }
    return bytes_of(&input->type, elements);
}

struct cost step_cost(const struct plan_desc *desc, const struct desc_step *step, const struct run_lengths *lengths)
{
    struct cost cost = {0};
    if (desc_step_is_transfer(step)) {
        const struct desc_node *node = desc_member(desc, step, 0);
        cost.bytes = bytes_of(&node->type, node_elements(node, lengths));
    }
    if (step->kind != DESC_COMPUTE)
        return cost;
    struct costing costing = {.desc = desc, .lengths = lengths};
    for (uint32_t i = 0; i < step->member_count; i++) {
        costing.node = desc_member(desc, step, i);
        if (costing.node->opaque)
            return (struct cost){.flops = FIGURE_UNKNOWN, .bytes = FIGURE_UNKNOWN};
        const struct op_rule *rule = costing.node->rule;
        uint64_t elements = rule->form == FORM_SCATTER ? operand_elements(&costing, 0) : result_elements(&costing);
        cost.flops =
            figure_add(cost.flops, rule->flops_per_element ? figure_mul(rule->flops_per_element, elements) : 0);
        cost.flops = figure_add(cost.flops, rule->flops ? rule->flops(&costing) : 0);
        if (step->written >> i & 1)
            cost.bytes = figure_add(cost.bytes, bytes_of(&costing.node->type, elements));
    }
    for (uint32_t i = 0; i < step->input_count; i++)
        cost.bytes = figure_add(cost.bytes, input_bytes(&costing, step, desc_input(desc, step, i)));
    cost.marks = costing.marks;
    return cost;
}

static bool node_follows(const struct desc_node *node, enum axis axis)
{
    return node && memchr(node->axis, (int)axis, sizeof node->axis);
}

bool step_follows(const struct plan_desc *desc, const struct desc_step *step, enum axis axis)
{
    for (uint32_t i = 0; desc_step_is_timed(step) && i < step->member_count; i++) {
        const struct desc_node *member = desc_member(desc, step, i);
        if (node_follows(member, axis) || (axis == AXIS_KV && is_paged(desc, member)))
            return true;
        for (int operand = 0; operand < DESC_SOURCES; operand++)
            if (node_follows(desc_source(desc, member, operand), axis))
                return true;
    }
    return false;
}

/* All that the rules look at in a node. */
static bool nodes_are_alike(const struct desc_node *a, const struct desc_node *b)
{
    if (!a || !b)
        return a == b;
    return a->rule == b->rule && strcmp(a->variant, b->variant) == 0 && a->type.block == b->type.block &&
           a->type.block_bytes == b->type.block_bytes && memcmp(a->size, b->size, sizeof a->size) == 0 &&
           memcmp(a->axis, b->axis, sizeof a->axis) == 0 && a->reach == b->reach && a->causal == b->causal &&
           a->opaque == b->opaque;
}

bool steps_cost_alike(const struct plan_desc *desc, const struct desc_step *a, const struct desc_step *b)
{
    bool alike = a->kind == b->kind && a->member_count == b->member_count && a->input_count == b->input_count &&
                 a->written == b->written;
    for (uint32_t i = 0; alike && i < a->member_count; i++) {
        alike = nodes_are_alike(desc_member(desc, a, i), desc_member(desc, b, i));
        for (int operand = 0; alike && operand < DESC_SOURCES; operand++) {
            const struct desc_node *left = desc_source(desc, desc_member(desc, a, i), operand);
            const struct desc_node *right = desc_source(desc, desc_member(desc, b, i), operand);
            alike = nodes_are_alike(left, right);
            for (uint32_t input = 0; alike && input < a->input_count; input++)
                alike = (left == desc_input(desc, a, input)) == (right == desc_input(desc, b, input));
        }
    }
    return alike;
}
