/* Makes a profile short: it folds prompt lengths and batch sizes together, and small rows into one. */
#ifndef ANALYZER_ANALYSIS_FOLD_H
#define ANALYZER_ANALYSIS_FOLD_H

#include "tracepoints/profile/choice.h"

/* "m=4096 n=512 k=4096" becomes "m=4096 k=4096". Bare dimensions do not say which are tokens, so they all go.
 * The caller frees it. */
char *fold_shape(const char *shape);

/* From a profile with rows by shape, a new one with rows by shape and by op, and no views. The caller frees it. */
struct profile *profile_fold(struct profile *profile);

/* Whether the phase has runs. Warm-up measures compilers and caches, so it matters only where there is nothing else. */
bool phase_matters(const struct profile *profile, enum phase phase);

/* The phase's largest rows by shape, at most `most`, and one for the rest.
 * The caller frees the table's rows, and clears the histogram of `rest`. */
struct phase_table fold_table(struct profile *folded, enum phase phase, size_t most, struct row *rest);

#endif
