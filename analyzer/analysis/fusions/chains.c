#include "analyzer/analysis/fusions/chains.h"

struct node_use {
    uint32_t step;    /* that computes it, or NO_NODE */
    uint32_t base;    /* what it is a view of, or itself */
    uint32_t reader;  /* the latest other step to read it, or NO_NODE */
    uint32_t readers; /* an output counts as one */
};

struct step_use {
    struct link link;
    uint32_t covered_from; /* a declined pattern would have joined it to the steps from this one on */
    bool taken;            /* its link is in a chain */
};

static uint32_t index_of(const struct plan_desc *desc, const struct desc_node *node)
{
    return (uint32_t)(node - desc->nodes.items);
}

static bool is_heavy(const struct plan_desc *desc, const struct desc_step *step)
{
    for (uint32_t i = 0; i < step->member_count; i++)
        if (desc_member(desc, step, i)->rule->form >= FORM_ATTENTION)
            return true;
    return false;
}

static void find_producers(const struct plan_desc *desc, struct node_use *nodes)
{
    for (uint32_t i = 0; i < desc->nodes.count; i++) {
        const struct desc_node *node = &desc->nodes.items[i];
        bool view = node->kind == NODE_VIEW && node->sources[0] != NO_NODE;
        nodes[i] = (struct node_use){NO_NODE, view ? nodes[node->sources[0]].base : i, NO_NODE, 0};
        nodes[nodes[i].base].readers += node->output;
    }
    for (uint32_t i = 0; i < desc->steps.count; i++) {
        const struct desc_step *step = &desc->steps.items[i];
        for (uint32_t member = 0; step->kind == DESC_COMPUTE && member < step->member_count; member++)
            nodes[index_of(desc, desc_member(desc, step, member))].step = i;
    }
}

/* What a step stores in a cache is for later runs too, so it is no link. */
static void add_reader(const struct plan_desc *desc, struct node_use *nodes, struct step_use *steps, uint32_t reader,
                       uint32_t tensor)
{
    struct node_use *use = &nodes[tensor];
    if (use->step >= reader || use->reader == reader)
        return;
    use->reader = reader;
    use->readers++;
    struct link *link = &steps[use->step].link;
    if (link->consumer == NO_NODE && desc->nodes.items[tensor].rule->form != FORM_SCATTER &&
        desc->steps.items[use->step].segment == desc->steps.items[reader].segment)
        *link = (struct link){.consumer = reader, .tensor = tensor};
}

static void find_links(const struct plan_desc *desc, struct node_use *nodes, struct step_use *steps)
{
    for (uint32_t i = 0; i < desc->steps.count; i++) {
        const struct desc_step *step = &desc->steps.items[i];
        steps[i] = (struct step_use){.link.consumer = NO_NODE, .covered_from = NO_NODE};
        for (uint32_t member = 0; step->kind == DESC_COMPUTE && member < step->member_count; member++) {
            const uint32_t *sources = desc_member(desc, step, member)->sources;
            for (int operand = 0; operand < DESC_SOURCES; operand++)
                if (sources[operand] != NO_NODE)
                    add_reader(desc, nodes, steps, i, nodes[sources[operand]].base);
        }
    }
    for (struct step_use *step = steps; step < steps + desc->steps.count; step++)
        step->link.shared = step->link.consumer != NO_NODE && nodes[step->link.tensor].readers > 1;
}

static void cover(struct step_use *steps, uint32_t step, uint32_t from)
{
    steps[step].covered_from = (uint32_t)min_u64(steps[step].covered_from, from);
}

static bool is_fed_by(const struct desc_node *node, const struct node_use *nodes, uint32_t step)
{
    for (int operand = 0; operand < DESC_SOURCES; operand++)
        if (node->sources[operand] != NO_NODE && nodes[nodes[node->sources[operand]].base].step == step)
            return true;
    return false;
}

/* A decision names only its first member and its cause. So it is taken to cover the steps from the one to the other,
 * or only those two where the cause reads the first. */
static void cover_refusals(const struct plan_desc *desc, const struct node_use *nodes, struct step_use *steps)
{
    enum { FARTHEST = 256 };
    for (size_t i = 0; i < desc->decisions.count; i++) {
        const struct desc_decision *decision = &desc->decisions.items[i];
        uint32_t first = nodes[decision->first].step;
        uint32_t cause = nodes[decision->cause].step;
        if (!*decision->reason || first == NO_NODE)
            continue;
        if (cause == NO_NODE || cause <= first) {
            if (steps[first].link.consumer != NO_NODE)
                cover(steps, steps[first].link.consumer, first);
            continue;
        }
        uint32_t step = is_fed_by(&desc->nodes.items[decision->cause], nodes, first) ? cause : first + 1;
        for (; step <= cause && step - first <= FARTHEST; step++)
            cover(steps, step, first);
    }
}

static bool is_open(const struct step_use *steps, uint32_t step)
{
    uint32_t consumer = steps[step].link.consumer;
    return consumer != NO_NODE && !steps[step].taken && steps[consumer].covered_from > step;
}

/* It grows while it has one matmul or attention at most, since small ops can be folded into that. */
static struct chain follow(const struct plan_desc *desc, struct step_use *steps, uint32_t step)
{
    struct chain chain = {.steps = {step}, .length = 1};
    unsigned heavy = is_heavy(desc, &desc->steps.items[step]);
    while (chain.length < CHAIN_MAX_STEPS && !chain.hard && is_open(steps, step)) {
        struct link link = steps[step].link;
        heavy += is_heavy(desc, &desc->steps.items[link.consumer]);
        if (heavy > 1 && chain.length > 1)
            break;
        chain.hard = heavy > 1;
        steps[step].taken = true;
        chain.links[chain.length - 1] = link;
        chain.steps[chain.length++] = step = link.consumer;
    }
    chain.example = &desc->nodes.items[chain.links[0].tensor];
    return chain;
}

GArray *chains_find(const struct plan_desc *desc, bool *has_edges)
{
    g_autofree struct node_use *nodes = g_new0(struct node_use, desc->nodes.count + 1);
    g_autofree struct step_use *steps = g_new0(struct step_use, desc->steps.count + 1);
    find_producers(desc, nodes);
    find_links(desc, nodes, steps);
    cover_refusals(desc, nodes, steps);
    GArray *chains = g_array_new(false, false, sizeof(struct chain));
    for (uint32_t i = 0; i < desc->steps.count; i++) {
        const struct desc_step *step = &desc->steps.items[i];
        if (step->kind == DESC_COMPUTE && step->member_count > 1 && *step->fusion) {
            struct chain fused = {{i}, .length = 1, .example = desc_member(desc, step, step->member_count - 1)};
            g_array_append_val(chains, fused);
        }
        *has_edges |= steps[i].link.consumer != NO_NODE;
        if (is_open(steps, i))
            g_array_append_vals(chains, (struct chain[]){follow(desc, steps, i)}, 1);
    }
    return chains;
}

double chain_bytes_saved(const struct plan_desc *desc, const struct chain *chain, const struct run_lengths *lengths)
{
    double saved = 0;
    for (const struct link *link = chain->links; link < chain->links + chain->length - 1; link++) {
        const struct desc_node *node = &desc->nodes.items[link->tensor];
        saved += known_or_nan(node_elements(node, lengths)) / node->type.block * node->type.block_bytes *
                 (link->shared ? 1 : 2);
    }
    return saved;
}

static double bytes_alone(const struct plan_desc *desc, const struct desc_node *node, const struct run_lengths *lengths)
{
    uint32_t links[1 + DESC_SOURCES] = {index_of(desc, node)};
    struct desc_step step = {.kind = DESC_COMPUTE, .written = 1, .member_count = 1};
    /* SET_ROWS names its destination as an operand, and does not read it. */
    for (int operand = 0; operand < (node->rule->form == FORM_SCATTER ? 2 : DESC_SOURCES); operand++) {
        bool fresh = node->sources[operand] != NO_NODE;
        for (int earlier = 0; earlier < operand; earlier++)
            fresh = fresh && node->sources[earlier] != node->sources[operand];
        if (fresh)
            links[1 + step.input_count++] = node->sources[operand];
    }
    struct plan_desc alone = *desc;
    alone.links.items = links;
    return known_or_nan(step_cost(&alone, &step, lengths).bytes);
}

double step_bytes_saved(const struct plan_desc *desc, const struct desc_step *step, const struct run_lengths *lengths)
{
    double apart = 0;
    for (uint32_t i = 0; i < step->member_count; i++)
        apart += bytes_alone(desc, desc_member(desc, step, i), lengths);
    return isnan(step_barriers_saved(desc, step)) ? NAN : apart - known_or_nan(step_cost(desc, step, lengths).bytes);
}

static bool reads(const struct plan_desc *desc, const struct desc_node *reader, const struct desc_node *node)
{
    enum { DEEPEST_VIEW = 16 };
    for (int operand = 0; operand < DESC_SOURCES; operand++) {
        const struct desc_node *source = desc_source(desc, reader, operand);
        for (int depth = 0; source && source != node && source->kind == NODE_VIEW && depth < DEEPEST_VIEW; depth++)
            source = desc_source(desc, source, 0);
        if (source == node)
            return true;
    }
    return false;
}

/* Members that do not depend on each other need no barrier even when they are apart. Where none depends on
 * another, the plan lacks its edges. */
double step_barriers_saved(const struct plan_desc *desc, const struct desc_step *step)
{
    uint64_t depths[DESC_MAX_MEMBERS] = {0};
    uint64_t deepest = 0;
    for (uint32_t i = 0; i < step->member_count; i++) {
        for (uint32_t earlier = 0; earlier < i; earlier++)
            if (reads(desc, desc_member(desc, step, i), desc_member(desc, step, earlier)))
                depths[i] = max_u64(depths[i], depths[earlier] + 1);
        deepest = max_u64(deepest, depths[i]);
    }
    return deepest ? (double)deepest : NAN;
}
