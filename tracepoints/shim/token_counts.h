/* A batch's tokens, counted by sequence: all that is needed to tell its phase. */
#ifndef TRACEPOINTS_SHIM_TOKEN_COUNTS_H
#define TRACEPOINTS_SHIM_TOKEN_COUNTS_H

#include "tracepoints/layer/llama_batch.h"

/* A sequence's id is cut to a byte. */
enum { SEQUENCES = UINT8_MAX + 1 };

/* Zeroed, it is ready. */
struct token_counts {
    uint32_t tokens[SEQUENCES];
    uint32_t outputs[SEQUENCES];
};

static inline void token_counts_add(struct token_counts *counts, uint8_t sequence, bool output)
{
    counts->tokens[sequence]++;
    counts->outputs[sequence] += output;
}

/* Sets the phase and the counts. */
void token_counts_describe(const struct token_counts *counts, struct batch_info *batch);

#endif
