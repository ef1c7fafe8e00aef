/* What the rows of the fusion catalogue are made of. add_*() and check_*() are a row's `extend` and `check`. */
#ifndef PLAN_MATCHING_H
#define PLAN_MATCHING_H

#include "plan/builder.h"

/* patterns.c */

/* The earliest free node with that op which takes `node`, or a view of it, as its data. */
const infer_tensor *find_reader(const struct builder *builder, const infer_tensor *node, enum op op);
/* False, with nothing appended, for NULL. */
bool append_member(struct step *group, const infer_tensor *node);
/* Appends the last member's reader. */
bool append_reader(const struct builder *builder, struct step *group, enum op op);
/* Appends the ADD that takes the last member, if that cannot cost the group its fusion. */
bool append_safe_add(const struct builder *builder, struct step *group);
/* After RMS_NORM and MUL: the matmuls that take the result as their x, if there are exactly `wanted`. */
bool add_projections(const struct builder *builder, struct step *group, uint32_t wanted);
enum fusion_reason check_projections(const struct step *group);
enum fusion_reason check_twin_matrices(const infer_tensor *gate, const infer_tensor *up);

/* expert_patterns.c */

/* After the SOFT_MAX or the sigmoid. */
bool add_routing(const struct builder *builder, struct step *group);
enum fusion_reason check_routing(const struct step *group);

/* After RMS_NORM and MUL. */
bool add_router(const struct builder *builder, struct step *group);
bool add_biased_router(const struct builder *builder, struct step *group);
bool add_sigmoid_router(const struct builder *builder, struct step *group);
enum fusion_reason check_router(const struct step *group);

/* After the MUL by the experts' weights and the first ADD: the other slots in order, and a residual if there is one. */
bool add_slot_sum(const struct builder *builder, struct step *group);
enum fusion_reason check_expert_weighting(const struct step *group);

/* After a MUL_MAT_ID. */
bool add_biased_twins(const struct builder *builder, struct step *group);
enum fusion_reason check_biased_twins(const struct step *group);
bool add_biased_slot_sum(const struct builder *builder, struct step *group);
enum fusion_reason check_biased_slot_sum(const struct step *group);

#endif
