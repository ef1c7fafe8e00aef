/* The leaves of a model's graph: its weights, by name, and its cache. */
#include "model/blocks/blocks.h"

#include "graph/graph.h"

#include <inttypes.h>
#include <stdio.h>

struct tensor_name name_join(const char *first, const char *second)
{
    struct tensor_name name;
    snprintf(name.text, sizeof name.text, "%s%s", first, second);
    return name;
}

static struct tensor_name full_name(const struct builder *b, const char *name)
{
    char prefix[16] = "";
    if (b->layer)
        snprintf(prefix, sizeof prefix, "blk.%" PRIu32 ".", b->index);
    return name_join(prefix, name);
}

bool has_tensor(const struct builder *b, const char *name)
{
    return weights_find(&b->model->weights, full_name(b, name).text);
}

void pass_over(struct builder *b, const char *name)
{
    struct weight *weight = weights_find(&b->model->weights, full_name(b, name).text);
    if (weight && b->surveying)
        weight->known = true;
}

/* NULL once the graph has failed. */
static struct weight *find_weight(struct builder *b, const char *name, infer_shape shape, bool is_vector)
{
    struct tensor_name full = full_name(b, name);
    struct weight *weight = weights_find(&b->model->weights, full.text);
    if (b->graph->status != INFER_OK)
        return NULL;
    if (!b->surveying)
        return weight;

    infer_status status =
        weight ? weight_check(weight, shape, is_vector) : FAIL(INFER_ERROR_FORMAT, "tensor '%s' is missing", full.text);
    if (status != INFER_OK) {
        graph_keep_error(b->graph, status);
        return NULL;
    }
    weight->known = true;
    return weight;
}

static infer_tensor *use_weight(struct builder *b, const char *name, infer_shape shape, bool is_vector)
{
    struct weight *weight = find_weight(b, name, shape, is_vector);
    if (!weight)
        return NULL;
    if (!b->surveying)
        return infer_use_buffer(b->graph, weight->buffers[b->processor]);
    weight->needed[b->processor] = true;
    return named(full_name(b, name).text, graph_stand_in(b->graph, weight->tensor->type, shape));
}

infer_tensor *vector(struct builder *b, const char *name, int64_t length)
{
    return use_weight(b, name, INFER_SHAPE(length, 1, 1, 1), true);
}

infer_tensor *matrix(struct builder *b, const char *name, int64_t columns, int64_t rows, int64_t count)
{
    return use_weight(b, name, INFER_SHAPE(columns, rows, count, 1), false);
}

infer_tensor *rows_from_file(struct builder *b, const char *name, int64_t length)
{
    const struct weight *table = find_weight(b, name, INFER_SHAPE(length, b->config->vocabulary, 1, 1), false);
    infer_shape ids = infer_tensor_shape(b->forward->tokens);
    infer_tensor *rows =
        infer_input(b->graph, INFER_TYPE_F32, (infer_shape){.ne = {length, ids.ne[0]}, .length[1] = ids.length[0]});
    if (!table || !rows)
        return NULL;
    b->forward->gather = gather_create(table->tensor, rows);
    if (!b->forward->gather)
        graph_keep_error(b->graph, FAIL_NO_MEMORY());
    return rows;
}

infer_tensor *use_cache(struct builder *b, enum cache_part part)
{
    if (!b->surveying)
        return infer_use_buffer(b->graph, b->cache->layers[b->index][part]);
    struct cache_layout layout = cache_layout(b->cache, b->config, b->layer, part);
    return graph_stand_in(b->graph, layout.type, layout.shape);
}

infer_tensor *updates_cache(struct builder *b, infer_tensor *node)
{
    b->cache_nodes = b->graph->node_count;
    return node;
}
