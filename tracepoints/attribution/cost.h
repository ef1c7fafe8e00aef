/* FLOPs and bytes, from traced shapes and a run's real lengths. doc/figures.md gives the formulas. */
#ifndef TRACEPOINTS_ATTRIBUTION_COST_H
#define TRACEPOINTS_ATTRIBUTION_COST_H

#include "tracepoints/schema/desc.h"

struct cost {
    uint64_t flops; /* FIGURE_UNKNOWN where a member's op has no formula */
    uint64_t bytes;
    uint8_t marks; /* MARK_FLOPS_BOUND, MARK_BYTES_BOUND */
};

/* Where an op's type and shape come from. A fused step takes them from the members whose form is last here. */
enum op_form { FORM_PLAIN, FORM_GATHER, FORM_SCATTER, FORM_ATTENTION, FORM_MATMUL, FORM_EXPERTS };

/* Of an op that keeps each sequence's state in a row of its third operand, as libinfer's recurrent ones do. */
#define RECURRENT_VARIANT "recurrent"

struct costing;

struct op_rule {
    const char *name;
    int operands; /* how many its formulas rely on */
    enum op_form form;
    uint64_t flops_per_element;          /* of the result */
    uint64_t (*flops)(struct costing *); /* those that it has besides; or NULL */
};

/* An op that this version does not know gets a rule with unknown FLOPs. */
const struct op_rule *op_rule_find(const char *name);

struct cost step_cost(const struct plan_desc *desc, const struct desc_step *step, const struct run_lengths *lengths);

/* Whether the cost may change with that length. */
bool step_follows(const struct plan_desc *desc, const struct desc_step *step, enum axis axis);

uint64_t node_elements(const struct desc_node *node, const struct run_lengths *lengths);

/* The sum of min(p, window) for p from 1 to `positions`. */
uint64_t causal_pairs(uint64_t positions, uint64_t window);

/* Whether two steps cost the same at any lengths, as the same step of two layers does. */
bool steps_cost_alike(const struct plan_desc *desc, const struct desc_step *a, const struct desc_step *b);

#endif
