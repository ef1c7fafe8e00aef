/* Picks each node's backend. Buffers never move, so a node goes where its buffers are; one that has
 * none follows its first computed operand, which keeps transfers few. */
#include "plan/builder.h"

static enum side side_of_buffer(const infer_buffer *buffer)
{
    return buffer->backend == INFER_BACKEND_CPU ? SIDE_HOST : SIDE_DEVICE;
}

static infer_status check_buffer(const struct builder *builder, const infer_buffer *buffer)
{
    const struct executor *executor = builder->request->executors[SIDE_DEVICE];
    if (side_of_buffer(buffer) == SIDE_DEVICE && (!executor || executor->device != buffer->device))
        return FAIL(INFER_ERROR_ARGUMENT, "buffer '%s' belongs to another device than the context", buffer->name);
    return INFER_OK;
}

static infer_status place_node(struct builder *builder, const infer_tensor *node)
{
    const infer_buffer *anchor = node->buffer;
    const infer_tensor *computed = NULL;
    if (anchor)
        TRY(check_buffer(builder, anchor));
    for (int slot = 0; slot < MAX_SRC; slot++) {
        const infer_tensor *base = node->src[slot] ? node->src[slot]->base : NULL;
        if (!base || base->op == OP_INPUT)
            continue;
        if (!base->buffer)
            computed = computed ? computed : base;
        else if (anchor && side_of_buffer(anchor) != side_of_buffer(base->buffer))
            return FAIL(INFER_ERROR_ARGUMENT, "%s '%s' uses buffers of two backends: '%s' and '%s'",
                        op_info(node->op)->name, node->name, anchor->name, base->buffer->name);
        else
            anchor = base->buffer;
    }
    enum side *side = &builder->facts[node->index].side;
    if (anchor)
        *side = side_of_buffer(anchor);
    else if (computed)
        *side = builder->facts[computed->index].side;
    else
        *side = builder->request->executors[SIDE_DEVICE] ? SIDE_DEVICE : SIDE_HOST;
    return INFER_OK;
}

infer_status place_nodes(struct builder *builder)
{
    for (size_t i = 0; i < builder->plan->node_count; i++)
        TRY(place_node(builder, &builder->plan->nodes[i]));
    return INFER_OK;
}
