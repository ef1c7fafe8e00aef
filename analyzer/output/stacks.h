/* Stacks, in the formats of flame graphs. */
#ifndef ANALYZER_OUTPUT_STACKS_H
#define ANALYZER_OUTPUT_STACKS_H

#include "analyzer/analysis/stacks.h"

/* A line for each, with its nanoseconds. */
void stacks_folded(const struct stacks *stacks, FILE *out);
/* The warnings are its comments. */
void stacks_pprof(const struct stacks *stacks, const struct diagnostics *diagnostics, FILE *out);

#endif
