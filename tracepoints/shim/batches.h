/* Counts a batch's tokens by sequence, which is all that its phase depends on. No token id is ever kept. */
#ifndef TRACEPOINTS_SHIM_BATCHES_H
#define TRACEPOINTS_SHIM_BATCHES_H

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

/* Newer builds' batches are opaque, so these follow what is put into each. Any thread may call them. */

/* The batch now ends with a token at `index`, so 0 starts it anew. A negative index is a refusal, and is ignored. */
void opaque_batch_note_token(const void *batch, int32_t index, int32_t sequence);
void opaque_batch_note_output(const void *batch, int32_t index, bool output);
void opaque_batch_forget(const void *batch);

/* False where some of its tokens were not seen, or there was no memory for them. */
bool opaque_batch_count(const void *batch, struct token_counts *counts);

#endif
