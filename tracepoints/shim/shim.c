/* Wraps libllama's functions, to tell each batch's tokens and phase. */
#include "tracepoints/shim/shim.h"

#include "tracepoints/shim/requests.h"

#include <errno.h>

/* As llama.h has it. It is passed in memory, so an older, longer one gets through whole. */
struct llama_batch {
    int32_t count;
    const void *tokens, *embeddings;
    const int32_t *positions; /* NULL for the next ones */
    const void *sequence_counts;
    const int32_t *const *sequences; /* NULL for all in one */
    const int8_t *logits;            /* NULL for only the last */
    uint64_t older[2];
};

/* It grows with each build, and is passed in memory too. This is several times as long as it has been. */
struct llama_context_params {
    uint32_t words[128];
};

struct llama_embd {
    const float *data;
    size_t rows;
    size_t width;
};

static _Thread_local const void *warming_up; /* a context */
static _Thread_local bool cleared;           /* the KV cache, since the latest context was set up */

/* The benchmarks never say that they warm up. But they clear the KV cache before each repetition that they time, and
 * not between setting up a context and warming it. Builds without llama_memory_clear() would warm up for ever. */
static bool benchmark_warms_up(const void *real)
{
    const char *program = program_invocation_short_name;
    return !cleared && (strstr(program, "llama-bench") || strstr(program, "llama-batched-bench")) &&
           find_real("llama_memory_clear", real, NULL);
}

static void begin_batch(void *context, const void *real, const struct token_counts *counts)
{
    struct batch_info batch = {0};
    token_counts_describe(counts, &batch);
    struct known_context *known = known_context_find(context, real, NULL);
    if (known)
        known_context_describe(known, counts, &batch);
    if (context == warming_up || benchmark_warms_up(real))
        batch.phase = "warmup";
    uint64_t shares[SEQUENCES * SHARE_WORDS];
    batch.shares = shares;
    batch.share_words = requests_begin_batch(context, counts, shares);
    scope_begin(SCOPE_LLAMA, &batch);
}

static int32_t end_batch(const void *context, int32_t result)
{
    scope_end(result == 0);
    requests_end_batch(context, result);
    return result;
}

static int32_t run_plain_batch(int32_t (*real)(void *, struct llama_batch), void *context,
                               const struct llama_batch *batch)
{
    struct token_counts counts = {0};
    for (int32_t i = 0; i < batch->count; i++)
        token_counts_add(&counts, batch->sequences && batch->sequences[i] ? (uint8_t)batch->sequences[i][0] : 0,
                         batch->positions ? (uint32_t)batch->positions[i] : NO_POSITION,
                         batch->logits ? batch->logits[i] : i == batch->count - 1);
    begin_batch(context, real, &counts);
    return end_batch(context, real(context, *batch));
}

/* The tracer is loaded now, so that no batch waits for LTTng. */
EXPORTED void *llama_init_from_model(void *model, struct llama_context_params parameters)
{
    bindings_check_unloads();
    FIND_REAL(llama_init_from_model);
    tracer_load();
    void *context = real(model, parameters);
    if (context)
        known_context_find(context, real, parameters.words);
    return context;
}

EXPORTED void llama_free(void *context)
{
    bindings_check_unloads();
    FIND_REAL(llama_free);
    requests_forget(context);
    known_context_forget(context);
    real(context);
}

EXPORTED int32_t llama_decode(void *context, struct llama_batch batch)
{
    bindings_check_unloads();
    FIND_REAL(llama_decode);
    return run_plain_batch(real, context, &batch);
}

EXPORTED int32_t llama_encode(void *context, struct llama_batch batch)
{
    bindings_check_unloads();
    FIND_REAL(llama_encode);
    return run_plain_batch(real, context, &batch);
}

EXPORTED void llama_set_warmup(void *context, bool warmup)
{
    bindings_check_unloads();
    FIND_REAL(llama_set_warmup);
    warming_up = warmup ? context : NULL;
    real(context, warmup);
}

EXPORTED void llama_attach_threadpool(void *context, void *pool, void *batch_pool)
{
    bindings_check_unloads();
    FIND_REAL(llama_attach_threadpool);
    cleared = false;
    real(context, pool, batch_pool);
}

EXPORTED void llama_memory_clear(void *memory, bool data)
{
    bindings_check_unloads();
    FIND_REAL(llama_memory_clear);
    cleared = true;
    real(memory, data);
}

/* Newer builds use these instead. All need a batch from the first, so only it checks for a libllama loaded anew. */
EXPORTED void *llama_batch_ext_init(void *context)
{
    bindings_check_unloads();
    FIND_REAL(llama_batch_ext_init);
    return real(context);
}

EXPORTED int32_t llama_process(void *context, int type, void *batch)
{
    FIND_REAL(llama_process);
    struct token_counts counts = {0};
    if (opaque_batch_count(batch, &counts))
        begin_batch(context, real, &counts);
    else
        scope_begin(SCOPE_LLAMA, &(struct batch_info){0});
    return end_batch(context, real(context, type, batch));
}

EXPORTED int32_t llama_batch_ext_add(void *batch, int32_t sequence)
{
    FIND_REAL(llama_batch_ext_add);
    int32_t index = real(batch, sequence);
    opaque_batch_note_token(batch, index, sequence);
    return index;
}

EXPORTED int32_t llama_batch_ext_add_token(void *batch, int32_t sequence, int32_t token)
{
    FIND_REAL(llama_batch_ext_add_token);
    int32_t index = real(batch, sequence, token);
    opaque_batch_note_token(batch, index, sequence);
    return index;
}

EXPORTED int32_t llama_batch_ext_add_embd(void *batch, int32_t sequence, struct llama_embd embedding)
{
    FIND_REAL(llama_batch_ext_add_embd);
    int32_t index = real(batch, sequence, embedding);
    opaque_batch_note_token(batch, index, sequence);
    return index;
}

EXPORTED bool llama_batch_ext_set_output_logits(void *batch, int32_t index, bool output)
{
    FIND_REAL(llama_batch_ext_set_output_logits);
    opaque_batch_note_output(batch, index, output);
    return real(batch, index, output);
}

EXPORTED bool llama_batch_ext_set_output_embd(void *batch, int32_t index, bool output)
{
    FIND_REAL(llama_batch_ext_set_output_embd);
    opaque_batch_note_output(batch, index, output);
    return real(batch, index, output);
}

EXPORTED bool llama_batch_ext_set_pos(void *batch, int32_t index, const int32_t *position)
{
    FIND_REAL(llama_batch_ext_set_pos);
    bool is_set = real(batch, index, position);
    if (is_set)
        opaque_batch_note_position(batch, index, (uint32_t)*position);
    return is_set;
}

EXPORTED void llama_batch_ext_free(void *batch)
{
    FIND_REAL(llama_batch_ext_free);
    opaque_batch_forget(batch);
    real(batch);
}
