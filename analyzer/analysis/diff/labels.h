/* Compares and combines the labels of steps. */
#ifndef ANALYZER_ANALYSIS_DIFF_LABELS_H
#define ANALYZER_ANALYSIS_DIFF_LABELS_H

#include "analyzer/base/id_map.h"
#include "tracepoints/profile/profile.h"

#include <glib.h>

uint64_t id_mix_text(uint64_t id, const char *text);

/* Equal for the steps of one row, in either input. */
uint64_t label_key(const struct step_label *label, enum grouping by);
/* Empties the texts of `kept` in which the two differ. */
void label_intersect(struct step_label *kept, const struct step_label *label);

bool label_follows_kv(const struct step_label *label);
bool label_is_attention(const struct step_label *label);
bool label_multiplies_weights(const struct step_label *label);

/* A size in a matmul's shape, or 0. With "m=" and index 1, it is the 1024 of "m=4096+1024". */
unsigned long shape_size(const char *shape, const char *name, size_t index);
/* Has '*' for each number in which the two differ; empty if they differ otherwise. The caller frees it. */
char *shape_intersect(const char *a, const char *b);

enum { NAMES_MAX = 8 };

/* A few distinct texts, such as the kernels of a row. It borrows the first NAMES_MAX in alphabetical order. */
struct names {
    const char *items[NAMES_MAX + 1]; /* NULL follows the last */
};

/* An empty text is not added. */
void names_add(struct names *names, const char *text);
/* False where either is empty, since what is not known cannot be said to differ. */
bool names_differ(const struct names *a, const struct names *b);
/* The caller frees it. */
char *names_text(const struct names *names);

#endif
