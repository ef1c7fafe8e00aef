/* Newer builds' batches are opaque, so the shim keeps a copy of what is put into each: sequences and flags, never a
 * token. Any thread may call these. */
#ifndef TRACEPOINTS_SHIM_OPAQUE_BATCHES_H
#define TRACEPOINTS_SHIM_OPAQUE_BATCHES_H

#include "tracepoints/shim/token_counts.h"

/* The batch now ends with a token at `index`, so 0 starts it anew. A negative index is a refusal, and is ignored. */
void opaque_batch_note_token(const void *batch, int32_t index, int32_t sequence);
void opaque_batch_note_output(const void *batch, int32_t index, bool output);
void opaque_batch_forget(const void *batch);

/* False where some of its tokens were not seen, or there was no memory for them. */
bool opaque_batch_count(const void *batch, struct token_counts *counts);

#endif
