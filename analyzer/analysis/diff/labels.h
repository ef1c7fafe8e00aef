/* Compares and combines the labels of steps. */
#ifndef ANALYZER_ANALYSIS_DIFF_LABELS_H
#define ANALYZER_ANALYSIS_DIFF_LABELS_H

#include "tracepoints/profile/profile.h"

uint64_t hash_mix_text(uint64_t id, const char *text);
/* Equal for the steps of one row, in either input. */
uint64_t label_key(const struct step_label *label, enum grouping by);
/* Empties the texts of `kept` in which the two differ, but for its name. */
void label_intersect(struct step_label *kept, struct step_label label);
bool label_follows_kv(const struct step_label *label);
bool label_is_attention(const struct step_label *label);
bool label_multiplies_weights(const struct step_label *label);
/* A size in a matmul's shape, or 0. With "m=" and index 1, it is the 1024 of "m=4096+1024". */
unsigned long shape_size(const char *shape, const char *name, size_t index);
/* Has '*' for each number in which the two differ; empty if they differ otherwise. The caller frees it. */
char *shape_intersect(const char *a, const char *b);

#endif
