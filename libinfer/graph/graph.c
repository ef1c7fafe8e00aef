/* A graph's life, its leaves, and the marks on its tensors. */
#include "graph/graph.h"

#include "base/util.h"
#include "graph/builder.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

infer_status infer_graph_create(infer_graph **graph)
{
    if (!graph)
        return FAIL(INFER_ERROR_ARGUMENT, "the place for the new graph is NULL");
    *graph = calloc(1, sizeof **graph);
    if (!*graph)
        return FAIL_NO_MEMORY();
    (*graph)->layer = -1;
    (*graph)->hash = HASH_SEED;
    return INFER_OK;
}

static int compare_buffers(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)((const infer_tensor *)a)->buffer;
    uintptr_t right = (uintptr_t)((const infer_tensor *)b)->buffer;
    return (left > right) - (left < right);
}

void graph_truncate(infer_graph *graph, size_t count)
{
    graph->hash = hash_bytes(graph->hash, &count, sizeof count);
    while (graph->node_count > count) {
        infer_tensor *node = graph->nodes[--graph->node_count];
        for (int i = 0; i < MAX_SRC; i++)
            if (node->src[i])
                node->src[i]->uses--;
        if (node->buffer) {
            tdelete(node, &graph->buffer_nodes, compare_buffers);
            buffer_release(node->buffer);
        }
        free(node);
    }
}

void infer_graph_free(infer_graph *graph)
{
    if (!graph)
        return;
    graph_truncate(graph, 0);
    free(graph->nodes);
    free(graph);
}

void graph_keep_error(infer_graph *graph, infer_status status)
{
    graph->status = status;
    snprintf(graph->error, sizeof graph->error, "%s", infer_last_error());
}

infer_status infer_graph_status(const infer_graph *graph)
{
    if (!graph)
        return FAIL(INFER_ERROR_ARGUMENT, "the graph is NULL");
    return graph->status == INFER_OK ? INFER_OK : FAIL(graph->status, "%s", graph->error);
}

void infer_graph_set_layer(infer_graph *graph, int32_t layer)
{
    if (graph)
        graph->layer = MAX(layer, -1);
}

static infer_status leaf_rule(infer_tensor *node, const void *shape)
{
    return node_set_dense(node, node->type, *(const infer_shape *)shape);
}

infer_tensor *graph_stand_in(infer_graph *graph, infer_type type, infer_shape shape)
{
    return node_add(&(infer_tensor){.graph = graph, .op = OP_INPUT, .type = type}, leaf_rule, &shape);
}

static infer_status input_rule(infer_tensor *node, const void *shape)
{
    TRY(leaf_rule(node, shape));
    if (!type_in(TYPES_PLAIN, node->type))
        return REFUSE("an input must be f32, f16 or i32; put %s data in a buffer", infer_type_name(node->type));
    return INFER_OK;
}

infer_tensor *infer_input(infer_graph *graph, infer_type type, infer_shape shape)
{
    return node_add(&(infer_tensor){.graph = graph, .op = OP_INPUT, .type = type}, input_rule, &shape);
}

static infer_status buffer_rule(infer_tensor *node, const void *args)
{
    (void)args;
    if (!node->buffer)
        return REFUSE("the buffer is NULL");
    return node_set_dense(node, node->buffer->type, node->buffer->shape);
}

infer_tensor *infer_use_buffer(infer_graph *graph, infer_buffer *buffer)
{
    if (!graph || graph->status != INFER_OK)
        return NULL;
    infer_tensor draft = {.graph = graph, .op = OP_BUFFER, .buffer = buffer};
    infer_tensor **known = tfind(&draft, &graph->buffer_nodes, compare_buffers);
    if (known)
        return *known;

    infer_tensor *node = node_add(&draft, buffer_rule, NULL);
    if (node && !tsearch(node, &graph->buffer_nodes, compare_buffers)) {
        graph_keep_error(graph, FAIL_NO_MEMORY());
        return NULL;
    }
    return node;
}

enum mark { MARK_NAME, MARK_OUTPUT };

static void hash_mark(infer_tensor *tensor, enum mark mark)
{
    uint32_t words[] = {UINT32_MAX - mark, tensor->index}; /* no node's record begins like this */
    tensor->graph->hash = hash_bytes(tensor->graph->hash, words, sizeof words);
}

infer_tensor *infer_tensor_set_name(infer_tensor *tensor, const char *name)
{
    if (!tensor || !name)
        return tensor;
    size_t length = strnlen(name, INFER_MAX_NAME - 1);
    while (length && ((unsigned char)name[length] & 0xc0) == 0x80)
        length--; /* names reach JSON reports, so never cut inside a UTF-8 sequence */
    memmove(tensor->name, name, length);
    memset(tensor->name + length, 0, sizeof tensor->name - length);
    hash_mark(tensor, MARK_NAME);
    tensor->graph->hash = hash_bytes(tensor->graph->hash, tensor->name, length + 1);
    return tensor;
}

infer_tensor *infer_tensor_set_output(infer_tensor *tensor)
{
    if (tensor && !tensor->is_output) {
        tensor->is_output = true;
        hash_mark(tensor, MARK_OUTPUT);
    }
    return tensor;
}
