/* Infers llama-server's requests from its calls into libllama. Any thread may call these. */
#ifndef TRACEPOINTS_SHIM_REQUESTS_H
#define TRACEPOINTS_SHIM_REQUESTS_H

#include "tracepoints/schema/shares.h"
#include "tracepoints/shim/shim.h"

/* Writes the batch's shares, and returns the count of their words: 0 outside a server. */
uint32_t requests_begin_batch(const void *context, const struct token_counts *counts,
                              uint64_t words[SEQUENCES * SHARE_WORDS]);
/* `result` is llama_decode()'s. */
void requests_end_batch(const void *context, int32_t result);
void requests_forget(const void *context);

/* The rest is what request_calls.c tells requests.c. */

/* The server resets a slot's sampler when it sets the slot up, gives it a task, and frees it. */
enum slot_change {
    SLOT_TAKEN,    /* by a task that samples */
    SLOT_ANSWERED, /* freed after a whole answer */
    SLOT_FREED,
};

/* `chain` is the samplers of a slot that is taken. */
void requests_note_slot(const void *context, const void *memory, uint8_t sequence, enum slot_change change,
                        const void *chain);
/* The sequence keeps only its first `length` positions. The server set about that at `began_ns`, or later. */
void requests_note_cut(const void *memory, uint8_t sequence, uint32_t length, uint64_t began_ns);
void requests_note_copy(const void *memory, uint8_t from, uint8_t to);
/* A sampler was given a token, which may be one that it chose. */
void requests_note_token(const void *chain);
/* How many batches servers have begun. */
uint64_t requests_batch_count(void);

/* A prompt of so many tokens was tokenized, from `start_ns` until now. */
void requests_note_prompt(uint32_t tokens, uint64_t start_ns);

#endif
