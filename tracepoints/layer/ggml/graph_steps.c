/* Turns the tensors of ggml's graphs into a plan's nodes and steps. */
#include "tracepoints/layer/ggml/graph.h"

#include <stdlib.h>

/* libinfer names a gated unit by its activation. */
static const char *activation_of(const struct tensor *tensor)
{
    if (tensor_is(tensor, tensor->activation))
        return "";
    if (strcmp(tensor->activation, "SWIGLU") == 0)
        return "SILU";
    return strcmp(tensor->activation, "GEGLU") == 0 ? "GELU" : tensor->activation;
}

/* An address is used again by the next graph of a long batch. */
static uint32_t find_operand(const struct graph_nodes *nodes, const void *address, const struct desc_node *operand)
{
    uint32_t number = (uint32_t)(uintptr_t)map_get(&nodes->known, address) - 1;
    const struct desc_node *node = number == NO_NODE ? NULL : &nodes->desc->nodes.items[number];
    return node && node->name == operand->name && memcmp(node->size, operand->size, sizeof node->size) == 0 ? number
                                                                                                            : NO_NODE;
}

static struct desc_node node_of(struct graph_nodes *nodes, const struct tensor *tensor, struct step *texts)
{
    struct tensor_name name = tensor_name_read(tensor->name);
    struct desc_node node = {
        .op = tensor->op,
        .name = step_keep(texts, name.text, name.length),
        .variant = activation_of(tensor),
        .type = {tensor->type->name, tensor->type->block, tensor->type->block_bytes},
        .kind = tensor->kind == TENSOR_VIEW ? NODE_VIEW : NODE_COMPUTED,
        .layer = name.layer,
        .reach = tensor->reach,
    };
    memcpy(node.size, tensor->shape.size, sizeof node.size);
    if (tensor->kind == TENSOR_OPERAND) {
        node.op = "INPUT";
        node.variant = "";
        node.kind = name.is_weights ? NODE_BUFFER : NODE_INPUT;
    } else if (tensor_is(tensor, "MUL_MAT") || tensor_is(tensor, "MUL_MAT_ID")) {
        node.variant = step_keep(texts, name.text, name.role_length); /* its role, if it has no weights */
    }
    for (int i = 0; i < DESC_SOURCES; i++) {
        node.sources[i] = tensor->sources[i] == NO_NODE ? NO_NODE : nodes->numbers.items[tensor->sources[i]];
        const struct desc_node *source = desc_source(nodes->desc, &node, i);
        if (source && node.layer < 0 && (source->kind == NODE_BUFFER || source->kind == NODE_VIEW))
            node.layer = source->layer;
    }
    return node;
}

bool graph_add_nodes(struct graph_nodes *nodes, const struct graph *graph)
{
    struct step texts = {.desc = nodes->desc};
    nodes->graph = graph;
    nodes->numbers.count = nodes->next_view = 0;
    for (size_t i = 0; i < graph->tensors.count; i++) {
        const struct tensor *tensor = &graph->tensors.items[i];
        const void *address = graph->addresses.items[i];
        struct desc_node node = node_of(nodes, tensor, &texts);
        uint32_t number = tensor->kind == TENSOR_OPERAND ? find_operand(nodes, address, &node) : NO_NODE;
        if (number == NO_NODE) {
            number = (uint32_t)nodes->desc->nodes.count;
            map_remove(&nodes->known, address);
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map holds a number */
            if (!map_put(&nodes->known, address, (void *)((uintptr_t)number + 1)) ||
                !LIST_APPEND(nodes->desc->nodes, node))
                return false;
        }
        if (!LIST_APPEND(nodes->numbers, number))
            return false;
    }
    return !texts.failed;
}

void graph_nodes_clear(struct graph_nodes *nodes)
{
    map_clear(&nodes->known, NULL);
    free(nodes->numbers.items);
}

bool graph_add_views(struct graph_nodes *nodes, size_t end)
{
    static const struct desc_step view = {DESC_VIEW, .fusion = "", .kernel = "", .member_count = 1};
    for (; nodes->next_view < end; nodes->next_view++) {
        if (nodes->graph->tensors.items[nodes->next_view].kind != TENSOR_VIEW)
            continue;
        if (!desc_add_step(nodes->desc, view, &nodes->numbers.items[nodes->next_view], NULL))
            return false;
        nodes->desc->submits.items[nodes->desc->submits.count - 1]++;
    }
    return true;
}

static bool holds(const uint32_t *numbers, uint32_t count, uint32_t number)
{
    for (uint32_t i = 0; i < count; i++)
        if (numbers[i] == number)
            return true;
    return false;
}

/* A view of a member never leaves the step either. */
static void add_input(struct step *step, uint32_t number)
{
    const struct desc_node *all = step->desc->nodes.items;
    uint32_t root = number;
    while (all[root].kind == NODE_VIEW && all[root].sources[0] != NO_NODE)
        root = all[root].sources[0];
    if (!holds(step->members, step->member_count, root) && !holds(step->inputs, step->input_count, number))
        step->inputs[step->input_count++] = number;
}

void graph_describe_step(const struct graph_nodes *nodes, struct step *step, size_t first, size_t end)
{
    int32_t layer = -1;
    for (size_t at = first; at < end && step->member_count < DESC_MAX_MEMBERS; at++) {
        if (nodes->graph->tensors.items[at].kind != TENSOR_COMPUTED)
            continue;
        const struct desc_node *member = step_node(step, nodes->numbers.items[at]);
        for (int i = 0; i < DESC_SOURCES; i++)
            if (member->sources[i] != NO_NODE)
                add_input(step, member->sources[i]);
        step->members[step->member_count++] = nodes->numbers.items[at];
        layer = layer < 0 ? member->layer : layer;
    }
    step_node(step, step->members[0])->layer = layer;
}
