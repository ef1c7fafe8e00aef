#include "graph/builder.h"

#include "base/util.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BIT(type) (UINT64_C(1) << INFER_TYPE_##type)

static const struct {
    uint64_t members;
    const char *text;
} type_sets[] = {
    [TYPES_F32] = {BIT(F32), "f32"},
    [TYPES_I32] = {BIT(I32), "i32"},
    [TYPES_CACHE] = {BIT(F16) | BIT(Q8_0), "f16 or q8_0"},
    [TYPES_FLOAT] = {BIT(F32) | BIT(F16), "f32 or f16"},
    [TYPES_STORED] = {BIT(F32) | BIT(F16) | BIT(Q8_0), "f32, f16 or q8_0"},
    [TYPES_PLAIN] = {BIT(F32) | BIT(F16) | BIT(I32), "f32, f16 or i32"},
    [TYPES_WEIGHT] = {~BIT(I32), "of a weight type"},
    [TYPES_ANY] = {UINT64_MAX, "of any type"},
};
_Static_assert(TYPE_ID_LIMIT <= 64, "a type set has one bit for each id");

bool type_in(enum operand_types types, infer_type type)
{
    return type_info(type) && (type_sets[types].members >> type & 1);
}

infer_status node_set_dense(infer_tensor *node, infer_type type, infer_shape shape)
{
    TRY(shape_check(type, &shape));
    node->type = type;
    memcpy(node->ne, shape.ne, sizeof node->ne);
    memcpy(node->length, shape.length, sizeof node->length);
    node->nb[0] = type_info(type)->block_bytes;
    node->nb[1] = infer_type_bytes(type, shape.ne[0]);
    for (int dim = 2; dim < INFER_MAX_DIMS; dim++)
        node->nb[dim] = node->nb[dim - 1] * (size_t)shape.ne[dim - 1];
    return INFER_OK;
}

void node_set_alias(infer_tensor *node, const infer_tensor *source)
{
    node->type = source->type;
    memcpy(node->ne, source->ne, sizeof node->ne);
    memcpy(node->length, source->length, sizeof node->length);
    memcpy(node->nb, source->nb, sizeof node->nb);
    node->base = source->base;
    node->offset = source->offset;
}

infer_status node_check_operand(const infer_tensor *node, int slot)
{
    const struct operand_info *info = &op_info(node->op)->operands[slot];
    const infer_tensor *operand = node->src[slot];
    if (!operand)
        return info->optional ? INFER_OK : REFUSE("%s is NULL", info->role);
    if (operand->graph != node->graph)
        return REFUSE("%s belongs to another graph", info->role);
    if (!type_in(info->types, operand->type))
        return REFUSE("%s must be %s", info->role, type_sets[info->types].text);
    for (int dim = info->dims; info->dims && dim < INFER_MAX_DIMS; dim++)
        if (operand->ne[dim] != 1)
            return REFUSE("%s has more than %d dimension%s", info->role, info->dims, info->dims > 1 ? "s" : "");
    if (info->layout == LAYOUT_DENSE_ROWS && !tensor_has_dense_rows(operand))
        return REFUSE("%s must have dense rows; infer_cont() gives them", info->role);
    if (info->layout == LAYOUT_DENSE && !tensor_is_dense(operand))
        return REFUSE("%s must be dense; infer_cont() makes it so", info->role);
    return INFER_OK;
}

static void hash_node(infer_graph *graph, const infer_tensor *node)
{
    uint64_t links[MAX_SRC + 5] = {node->op, node->type, node->offset, (uint64_t)node->layer,
                                   node->buffer ? node->buffer->id : 0};
    for (int i = 0; i < MAX_SRC; i++)
        links[5 + i] = node->src[i] ? node->src[i]->index : UINT64_MAX;
    uint64_t hash = hash_bytes(graph->hash, links, sizeof links);
    hash = hash_bytes(hash, node->ne, sizeof node->ne);
    hash = hash_bytes(hash, node->length, sizeof node->length);
    hash = hash_bytes(hash, node->nb, sizeof node->nb);
    graph->hash = hash_bytes(hash, &node->params, sizeof node->params);
}

static infer_status append(infer_graph *graph, const infer_tensor *draft)
{
    if (graph->node_count == INFER_MAX_NODES)
        return FAIL(INFER_ERROR_LIMIT, "the graph is at its limit of %d nodes", INFER_MAX_NODES);
    TRY(ARRAY_RESERVE(graph->nodes, graph->node_capacity, graph->node_count + 1));
    infer_tensor *node = malloc(sizeof *node);
    if (!node)
        return FAIL_NO_MEMORY();

    *node = *draft;
    node->index = (uint32_t)graph->node_count;
    node->layer = graph->layer;
    if (!node->base)
        node->base = node;
    if (node->buffer) {
        buffer_retain(node->buffer);
        memcpy(node->name, node->buffer->name, sizeof node->name);
    } else {
        snprintf(node->name, sizeof node->name, "node_%u", node->index);
    }
    for (int i = 0; i < MAX_SRC; i++)
        if (node->src[i])
            node->src[i]->uses++;
    graph->nodes[graph->node_count++] = node;
    hash_node(graph, node);
    return INFER_OK;
}

static infer_status build(infer_graph *graph, infer_tensor *draft, node_rule *rule, const void *args)
{
    draft->graph = graph;
    const struct operand_info *operands = op_info(draft->op)->operands;
    for (int i = 0; i < MAX_SRC && operands[i].role; i++)
        TRY(node_check_operand(draft, i));
    TRY(rule(draft, args));
    return append(graph, draft);
}

/* Puts the op before the latest message, and the operands after it. */
static void explain(const infer_tensor *draft)
{
    const struct op_info *info = op_info(draft->op);
    error_set("%s: %s", info->name, infer_last_error());
    for (int i = 0; i < MAX_SRC; i++) {
        char text[TENSOR_TEXT_MAX];
        if (draft->src[i])
            error_set("%s; %s is %s", infer_last_error(), info->operands[i].role, tensor_describe(draft->src[i], text));
    }
}

infer_tensor *node_add(infer_tensor *draft, node_rule *rule, const void *args)
{
    infer_graph *graph = draft->graph;
    for (int i = 0; i < MAX_SRC && !graph; i++)
        graph = draft->src[i] ? draft->src[i]->graph : NULL;
    /* After a failure, a NULL optional operand may be that failure's result. */
    if (!graph || graph->status != INFER_OK)
        return NULL;

    infer_status status = build(graph, draft, rule, args);
    if (status == INFER_OK)
        return graph->nodes[graph->node_count - 1];
    explain(draft);
    graph_keep_error(graph, status);
    return NULL;
}
