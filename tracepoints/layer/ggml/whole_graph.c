/* Works out what no single op tells: a graph's KV length, its phase, and the layers of unnamed tensors. */
#include "tracepoints/layer/ggml/graph.h"

/* More tokens than this, all with logits, are a text being scored. */
enum { MOST_DECODED = 64 };

/* ggml moves other ops in between those of an attention. */
enum { MOST_STEPS_APART = 4 };

struct graph_summary {
    uint32_t tokens; /* of one stream, at the first attention; 0 without one */
    uint32_t streams;
    uint32_t kv; /* the longest with a mask */
    uint32_t unmasked_kv;
    uint32_t widest; /* the most rows of any matmul */
    uint32_t outputs;
    bool stores; /* into a KV cache */
};

static bool is_op(const struct desc_node *node, const char *op)
{
    return node && !node->opaque && strcmp(node->op, op) == 0;
}

static struct desc_node *head_of(const struct plan_desc *desc, size_t step)
{
    return step < desc->steps.count ? (struct desc_node *)desc_member(desc, &desc->steps.items[step], 0) : NULL;
}

static struct desc_node *operand_of(const struct plan_desc *desc, const struct desc_node *node, int operand)
{
    return (struct desc_node *)desc_source(desc, node, operand);
}

static bool is_masked_soft_max(const struct desc_node *node)
{
    return is_op(node, "SOFT_MAX") && node->sources[1] != NO_NODE;
}

static struct graph_summary summarise(const struct plan_desc *desc)
{
    struct graph_summary summary = {0};
    for (const struct desc_node *node = desc->nodes.items; node < desc->nodes.items + desc->nodes.count; node++) {
        bool flash = is_op(node, "FLASH_ATTN_EXT");
        if ((flash || is_masked_soft_max(node)) && !summary.tokens) {
            summary.tokens = operand_of(desc, node, 0)->size[1];
            summary.streams = node->size[3];
        }
        uint32_t *kv = flash && node->sources[3] == NO_NODE ? &summary.unmasked_kv : &summary.kv;
        if (flash || is_masked_soft_max(node))
            *kv = (uint32_t)max_u64(*kv, flash ? operand_of(desc, node, 1)->size[1] : node->size[0]);
        summary.stores |= is_op(node, "SET_ROWS");
        /* The logits are the last matmul, and the widest. A graph with no output lacks them. */
        if (is_op(node, "MUL_MAT")) {
            summary.outputs = node->size[0] >= summary.widest ? node->size[1] * node->size[2] : 0;
            summary.widest = (uint32_t)max_u64(summary.widest, node->size[0]);
        }
    }
    summary.kv = summary.kv ? summary.kv : summary.unmasked_kv;
    return summary;
}

static const char *phase_of(const struct graph_summary *summary)
{
    uint64_t tokens = (uint64_t)summary->tokens * summary->streams;
    if (!tokens || !summary->stores)
        return "unknown";
    if (summary->tokens == 1 || (summary->outputs == tokens && tokens <= MOST_DECODED))
        return "decode";
    return summary->outputs <= summary->streams || summary->outputs == tokens ? "prefill" : "mixed";
}

/* Marks a dimension as the KV length. Its size is then left out of the plan's hash, so all lengths share a plan. */
static void mark_kv(struct desc_node *node, int dim, uint32_t kv)
{
    if (node && node->size[dim] == kv) {
        node->axis[dim] = AXIS_KV;
        node->size[dim] = 0;
    }
}

/* The nearest matmul over the softmax's heads, before it with a `direction` of -1 or after it with 1; or NULL. */
static struct desc_node *matmul_beside(const struct plan_desc *desc, size_t soft_max, int direction)
{
    for (ptrdiff_t apart = 1; apart <= MOST_STEPS_APART; apart++) {
        struct desc_node *node = head_of(desc, soft_max + (size_t)(apart * direction));
        if (is_op(node, "MUL_MAT") && node->size[2] == head_of(desc, soft_max)->size[2])
            return node;
    }
    return NULL;
}

static void mark_kv_in_step(struct plan_desc *desc, size_t step, const struct graph_summary *summary)
{
    struct desc_node *node = head_of(desc, step);
    struct desc_node *before = is_masked_soft_max(node) ? matmul_beside(desc, step, -1) : NULL;
    struct desc_node *after = is_masked_soft_max(node) ? matmul_beside(desc, step, 1) : NULL;
    uint32_t kv = summary->kv;
    /* A mask is converted for flash attention. */
    bool is_mask = is_op(node, "CPY") && strcmp(node->type.name, "f16") == 0 && node->size[1] == summary->tokens;
    if (is_op(node, "FLASH_ATTN_EXT")) {
        mark_kv(operand_of(desc, node, 1), 1, kv);
        mark_kv(operand_of(desc, node, 2), 1, kv);
        mark_kv(operand_of(desc, node, 3), 0, kv);
    } else if (is_mask || is_masked_soft_max(node)) {
        mark_kv(node, 0, kv);
        mark_kv(operand_of(desc, node, 0), 0, kv);
        mark_kv(operand_of(desc, node, 1), 0, kv);
    }
    if (before) {
        mark_kv(before, 0, kv);
        mark_kv(operand_of(desc, before, 0), 1, kv);
    }
    if (after) {
        mark_kv(operand_of(desc, after, 0), 0, kv);
        mark_kv(operand_of(desc, after, 1), 0, kv);
    }
}

static void set_layer(struct plan_desc *desc, size_t step, int32_t layer)
{
    for (uint32_t i = 0; i < desc->steps.items[step].member_count; i++)
        ((struct desc_node *)desc_member(desc, &desc->steps.items[step], i))->layer = layer;
}

/* A step is of the layer of its first member, and so is what lies between two steps of one layer. */
static void fill_layers(struct plan_desc *desc)
{
    for (size_t step = 0, known = 0; step < desc->steps.count; step++) {
        int32_t layer = head_of(desc, step)->layer;
        if (layer < 0)
            continue;
        for (size_t at = head_of(desc, known)->layer == layer ? known : step; at <= step; at++)
            set_layer(desc, at, layer);
        known = step;
    }
}

void ggml_finish_graph(struct ggml_graph *graph, struct plan_desc *desc, bool is_connected)
{
    fill_layers(desc);
    struct graph_summary summary = summarise(desc);
    graph->phase = phase_of(&summary);
    graph->kv = summary.kv;
    graph->tokens = summary.stores ? summary.tokens * summary.streams : 0;
    graph->outputs = graph->tokens ? summary.outputs : 0;
    if (summary.kv && is_connected)
        graph_mark_kv(desc, summary.kv);
    for (size_t step = 0; summary.kv && !is_connected && step < desc->steps.count; step++)
        mark_kv_in_step(desc, step, &summary);
}
