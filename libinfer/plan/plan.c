/* Copies a graph, and runs the passes that make a plan of it. */
#include "base/util.h"
#include "plan/builder.h"

#include <stdlib.h>

static void note_capacities(struct plan *plan, const infer_tensor *node)
{
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++) {
        uint32_t *capacity = &plan->capacity.of[node->length[dim]];
        if (node->length[dim] != INFER_LENGTH_FIXED && (!*capacity || node->ne[dim] < *capacity))
            *capacity = (uint32_t)node->ne[dim];
    }
}

static infer_status copy_nodes(struct builder *builder)
{
    const infer_graph *graph = builder->request->graph;
    struct plan *plan = builder->plan;
    plan->nodes = calloc(graph->node_count, sizeof *plan->nodes);
    builder->facts = calloc(graph->node_count, sizeof *builder->facts);
    if (!plan->nodes || !builder->facts)
        return FAIL_NO_MEMORY();
    plan->node_count = graph->node_count;
    for (size_t i = 0; i < plan->node_count; i++) {
        infer_tensor *node = &plan->nodes[i];
        *node = *graph->nodes[i];
        node->graph = NULL;
        node->base = &plan->nodes[node->base->index];
        for (int slot = 0; slot < MAX_SRC; slot++)
            if (node->src[slot])
                node->src[slot] = &plan->nodes[node->src[slot]->index];
        note_capacities(plan, node);
    }
    return INFER_OK;
}

infer_status plan_build(const struct plan_request *request, struct plan **plan)
{
    static infer_status (*const passes[])(struct builder *) = {
        copy_nodes, place_nodes, fuse_nodes, order_steps, place_barriers, assign_memory,
    };
    if (!request->graph->node_count)
        return FAIL(INFER_ERROR_ARGUMENT, "the graph is empty");
    struct builder builder = {.request = request, .plan = calloc(1, sizeof **plan)};
    infer_status status = builder.plan ? INFER_OK : FAIL_NO_MEMORY();
    for (size_t i = 0; i < COUNT_OF(passes) && status == INFER_OK; i++)
        status = passes[i](&builder);
    free(builder.facts);
    free(builder.readers);
    free(builder.fused);
    if (status == INFER_OK)
        *plan = builder.plan;
    else
        plan_free(builder.plan);
    return status;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    free(plan->nodes);
    free(plan->steps);
    free(plan->submits);
    free(plan->segments);
    free(plan->decisions);
    for (int side = 0; side < SIDE_COUNT; side++)
        free(plan->offsets[side]);
    free(plan);
}
