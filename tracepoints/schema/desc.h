/* A plan as the trace describes it: all that a reader needs to name and cost its steps.
 * The values of the enums are part of the schema. No string is NULL. */
#ifndef TRACEPOINTS_SCHEMA_DESC_H
#define TRACEPOINTS_SCHEMA_DESC_H

#include "tracepoints/schema/events.h"

enum { DESC_DIMS = 4, DESC_SOURCES = 4, DESC_MAX_MEMBERS = 32, DESC_MAX_INPUTS = DESC_MAX_MEMBERS * DESC_SOURCES };

#define NO_NODE UINT32_MAX

/* What a dimension follows. */
enum axis { AXIS_FIXED, AXIS_TOKENS, AXIS_KV, AXIS_OUTPUTS, AXIS_COUNT };

struct run_lengths {
    uint32_t of[AXIS_COUNT];
    /* For attention through a page table. */
    uint64_t pairs;        /* of a query and a position that it sees */
    uint64_t window_pairs; /* the same in a layer with a sliding window */
    uint32_t window_kv;    /* the positions that such a layer reads */
};

enum node_kind { NODE_COMPUTED, NODE_VIEW, NODE_INPUT, NODE_BUFFER };

struct desc_type {
    const char *name;
    uint32_t block;
    uint32_t block_bytes;
};

struct desc_node {
    const char *op;
    const char *name;
    const char *variant; /* the activation of UNARY and GLU */
    struct desc_type type;
    enum node_kind kind;
    int32_t layer;
    uint32_t size[DESC_DIMS]; /* the capacity, where the axis is not fixed */
    uint8_t axis[DESC_DIMS];
    uint32_t sources[DESC_SOURCES]; /* earlier nodes, or NO_NODE */
    uint32_t reach;                 /* ROPE: the elements that turn. Attention: the window, or 0. */
    bool causal;
    bool output;
    bool opaque;                /* a kernel of unknown work; `size` holds its workgroup counts */
    const struct op_rule *rule; /* set by desc_check() */
};

enum desc_step_kind { DESC_COMPUTE, DESC_VIEW, DESC_UPLOAD, DESC_DOWNLOAD, DESC_STEP_KINDS };

struct desc_step {
    enum desc_step_kind kind;
    const char *fusion; /* empty for a single node */
    const char *kernel;
    uint32_t dispatches;
    bool overlaps;    /* no barrier parts it from the timed step before it */
    uint32_t written; /* bit i: member i reaches memory */
    uint32_t first_link;
    uint32_t member_count;
    uint32_t input_count;
    uint32_t segment; /* set by desc_check() */
};

/* Segments take the submits in order, and submits take the steps in order. */
struct desc_segment {
    const char *backend;
    uint32_t submit_count;
};

struct desc_decision {
    const char *pattern;
    const char *reason; /* empty where it was applied */
    uint32_t first;
    uint32_t cause;
};

struct plan_desc {
    uint64_t id; /* a hash of the encoding; set by desc_encode() and desc_decode() */
    LIST(struct desc_node) nodes;
    LIST(struct desc_step) steps;
    LIST(uint32_t) links;   /* for each step, the nodes of its members and then of its inputs */
    LIST(uint32_t) submits; /* how many steps each has */
    LIST(struct desc_segment) segments;
    LIST(struct desc_decision) decisions;
    struct string_pool strings; /* of a decoded plan; a writer lends its own */
};

/* Sets the step's links too. False without memory. */
bool desc_add_step(struct plan_desc *desc, struct desc_step step, const uint32_t *members, const uint32_t *inputs);

void desc_clear(struct plan_desc *desc);

static inline const struct desc_node *desc_member(const struct plan_desc *desc, const struct desc_step *step,
                                                  uint32_t index)
{
    return &desc->nodes.items[desc->links.items[step->first_link + index]];
}

static inline const struct desc_node *desc_input(const struct plan_desc *desc, const struct desc_step *step,
                                                 uint32_t index)
{
    return desc_member(desc, step, step->member_count + index);
}

/* NULL where the node has no such operand. */
static inline const struct desc_node *desc_source(const struct plan_desc *desc, const struct desc_node *node, int index)
{
    return node->sources[index] == NO_NODE ? NULL : &desc->nodes.items[node->sources[index]];
}

static inline uint64_t desc_extent(const struct desc_node *node, int dim, const struct run_lengths *lengths)
{
    return node->axis[dim] == AXIS_FIXED ? node->size[dim] : lengths->of[node->axis[dim]];
}

static inline bool desc_step_is_timed(const struct desc_step *step)
{
    return step->kind != DESC_VIEW;
}

static inline bool desc_step_is_transfer(const struct desc_step *step)
{
    return step->kind == DESC_UPLOAD || step->kind == DESC_DOWNLOAD;
}

#endif
