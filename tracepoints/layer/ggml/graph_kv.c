/* Follows the KV length back from each attention, through the views, copies and matmuls that lead to it. */
#include "tracepoints/layer/ggml/graph.h"

static struct desc_node *operand_of(const struct plan_desc *desc, const struct desc_node *node, int operand)
{
    return (struct desc_node *)desc_source(desc, node, operand);
}

static bool is_op(const struct desc_node *node, const char *op)
{
    return node && strcmp(node->op, op) == 0;
}

/* A head may have as many elements as there are positions, so the caller says whether they run along the rows.
 * Returns false where the node does not have the length, or was marked before. */
static bool mark(struct desc_node *node, bool in_rows, uint32_t kv)
{
    if (!node || memchr(node->axis, AXIS_KV, sizeof node->axis))
        return false;
    for (int dim = in_rows ? 0 : 1; dim < (in_rows ? 1 : DESC_DIMS); dim++) {
        if (node->size[dim] == kv) {
            node->axis[dim] = AXIS_KV;
            node->size[dim] = 0;
            return true;
        }
    }
    return false;
}

/* The cache itself is as long as the context, which may for now be the KV length too. */
static void mark_cache(const struct plan_desc *desc, struct desc_node *node, bool in_rows, uint32_t kv)
{
    if (node && node->size[in_rows ? 0 : 1] != kv)
        return;
    while (node && (node->kind == NODE_VIEW || is_op(node, "CPY") || is_op(node, "CONT")) && mark(node, in_rows, kv)) {
        in_rows ^= is_op(node, "TRANSPOSE");
        node = operand_of(desc, node, 0);
    }
}

static void mark_mask(const struct plan_desc *desc, struct desc_node *node, uint32_t kv)
{
    while (mark(node, true, kv))
        node = operand_of(desc, node, 0);
}

/* Scores may be scaled and capped between their matmul and the softmax. */
static void mark_scores(const struct plan_desc *desc, struct desc_node *node, uint32_t kv)
{
    for (; mark(node, true, kv); node = operand_of(desc, node, 0)) {
        if (is_op(node, "MUL_MAT")) {
            mark_cache(desc, operand_of(desc, node, 0), false, kv);
            return;
        }
    }
}

void graph_mark_kv(struct plan_desc *desc, uint32_t kv)
{
    for (struct desc_node *node = desc->nodes.items; node < desc->nodes.items + desc->nodes.count; node++) {
        if (is_op(node, "FLASH_ATTN_EXT")) {
            mark_cache(desc, operand_of(desc, node, 1), false, kv);
            mark_cache(desc, operand_of(desc, node, 2), false, kv);
            mark_mask(desc, operand_of(desc, node, 3), kv);
        } else if (is_op(node, "SOFT_MAX") && node->sources[1] != NO_NODE) {
            mark_scores(desc, node, kv);
            mark_mask(desc, operand_of(desc, node, 1), kv);
        } else if (is_op(node, "MUL_MAT") && is_op(operand_of(desc, node, 1), "SOFT_MAX") &&
                   operand_of(desc, node, 1)->axis[0] == AXIS_KV) {
            mark_cache(desc, operand_of(desc, node, 0), true, kv);
        }
    }
}
