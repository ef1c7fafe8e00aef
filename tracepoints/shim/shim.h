/* The parts of the shim: counting a batch's tokens, and finding libllama's own functions. */
#ifndef TRACEPOINTS_SHIM_SHIM_H
#define TRACEPOINTS_SHIM_SHIM_H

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

/* A cached look-up. It holds for one caller, until bindings_check_unloads() finds that a library was unloaded. */
struct binding {
    void *real;
    const void *caller;
    uint64_t unloads;
};

/* The function that the wrapper `own` stands in front of, or NULL. */
void *find_real(const char *name, const void *caller, const void *own);

/* Do not call it for each token: it takes the dynamic linker's lock, which a forked child may find held. */
void bindings_check_unloads(void);

/* Aborts where there is none, as the dynamic linker would have. */
void *bind_real(struct binding *binding, const char *name, const void *caller, const void *own);

#endif
