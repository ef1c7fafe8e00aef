/* The shim wraps functions of libllama and ggml, and tells the layer's library what they do.
 * It is preloaded into every descendant of the traced command, so it needs nothing but libc. */
#ifndef TRACEPOINTS_SHIM_SHIM_H
#define TRACEPOINTS_SHIM_SHIM_H

#include "tracepoints/layer/llama_batch.h"

/* The wrappers' prototypes are in llama.h and ggml's headers, which the build does not need. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#define EXPORTED __attribute__((visibility("default")))

/* Declares `real`, the function that the wrapper of that name stands in front of. */
#define FIND_REAL(name)                                                                                                \
    static binding_list bindings;                                                                                      \
    __typeof__(name) *real = bind_real(&bindings, #name, __builtin_return_address(0), name)

/* A sequence's id is cut to a byte. */
enum { SEQUENCES = UINT8_MAX + 1 };

/* Zeroed, it is ready. */
struct token_counts {
    uint32_t end; /* past the highest sequence */
    uint32_t tokens[SEQUENCES];
    uint32_t outputs[SEQUENCES];
    uint32_t first_position[SEQUENCES]; /* the lowest, or NO_POSITION; set only for a sequence with tokens */
};

#define NO_POSITION UINT32_MAX

static inline void token_counts_add(struct token_counts *counts, uint8_t sequence, uint32_t position, bool output)
{
    if (!counts->tokens[sequence]++ || position < counts->first_position[sequence])
        counts->first_position[sequence] = position;
    counts->outputs[sequence] += output;
    counts->end = (uint32_t)max_u64(counts->end, sequence + 1U);
}

/* Sets the phase and the counts. */
void token_counts_describe(const struct token_counts *counts, struct batch_info *batch);

/* Newer builds' batches are opaque, so these follow what is put into each. Any thread may call them. */

/* The batch now ends with a token at `index`, so 0 starts it anew. A negative index is a refusal, and is ignored. */
void opaque_batch_note_token(const void *batch, int32_t index, int32_t sequence);
void opaque_batch_note_output(const void *batch, int32_t index, bool output);
void opaque_batch_note_position(const void *batch, int32_t index, uint32_t position);
void opaque_batch_forget(const void *batch);

/* False where some of its tokens were not seen, or there was no memory for them. */
bool opaque_batch_count(const void *batch, struct token_counts *counts);

/* What the shim knows of one of llama.cpp's contexts. Only one thread at a time computes with it. */
struct known_context;

/* `llama` is any function of its libllama. `parameters` are those that it was made with, or NULL if that was not seen.
 * NULL without memory. */
struct known_context *known_context_find(void *context, const void *llama, const uint32_t *parameters);
void known_context_forget(const void *context);

/* Sets the context, model, settings and sequence length of a batch whose tokens are counted. */
void known_context_describe(struct known_context *known, const struct token_counts *counts, struct batch_info *batch);

/* Loads the layer's library at the first call. NULL, after one message, where that fails. */
const struct tracer *tracer_load(void);

/* Sets the event's context, and writes it. Any thread may call this. */
void shim_write_request(const void *context, struct request_event *event);

/* What the calling thread is in, outermost first. A batch is the outermost of them that the shim sees. */
enum scope { SCOPE_NONE, SCOPE_LLAMA, SCOPE_SCHEDULER, SCOPE_SPLIT };

void scope_begin(enum scope scope, const struct batch_info *batch);
void scope_end(bool succeeded);

/* A cached look-up. It holds for one caller, until bindings_check_unloads() finds that a library was unloaded. */
struct binding {
    struct binding *next;
    void *real;
    const void *caller; /* NULL for any */
    uint64_t unloads;
};

/* One wrapper's look-ups, the latest first. They are never changed or freed, so no thread needs a lock. */
typedef _Atomic(struct binding *) binding_list;

extern atomic_uint_fast64_t known_unloads;

/* The function that the wrapper `own` stands in front of, or NULL. */
void *find_real(const char *name, const void *caller, const void *own);

/* Do not call it for each token: it takes the dynamic linker's lock, which a forked child may find held. */
void bindings_check_unloads(void);

/* Aborts where there is none, as the dynamic linker would have. */
void *bind_anew(binding_list *bindings, const char *name, const void *caller, const void *own);

static inline void *bind_real(binding_list *bindings, const char *name, const void *caller, const void *own)
{
    uint64_t unloads = atomic_load_explicit(&known_unloads, memory_order_relaxed);
    for (const struct binding *at = *bindings; at && at->unloads == unloads; at = at->next)
        if (!at->caller || at->caller == caller)
            return at->real;
    return bind_anew(bindings, name, caller, own);
}

#endif
