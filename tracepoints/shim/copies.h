/* Newer builds' batches are opaque, so the shim keeps a copy of what is put into each: sequences and flags, never a
 * token. Any thread may call these. */
#ifndef TRACEPOINTS_SHIM_COPIES_H
#define TRACEPOINTS_SHIM_COPIES_H

#include "tracepoints/shim/tally.h"

/* The batch now ends with a token at `index`, so 0 starts it anew. A negative index is a refusal, and is ignored. */
void copies_note_token(const void *batch, int32_t index, int32_t sequence);
void copies_note_output(const void *batch, int32_t index, bool output);
void copies_forget(const void *batch);

/* False where some of its tokens were not seen, or there was no memory for them. */
bool copies_tally(const void *batch, struct tally *tally);

#endif
