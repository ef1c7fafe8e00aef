/* Wraps libllama's functions, to tell the layer each batch's tokens and phase.
 * It is preloaded into every descendant of the traced command, so it needs nothing but libc. */
#include "tracepoints/shim/shim.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

/* The wrappers' prototypes are in llama.h, which the build does not need. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#define EXPORTED __attribute__((visibility("default")))

/* Declares `real`, the function that the wrapper of that name stands in front of. */
#define FIND_REAL(name)                                                                                                \
    static _Thread_local struct binding binding;                                                                       \
    __typeof__(name) *real = bind_real(&binding, #name, __builtin_return_address(0), name)

enum { RUNNING_SLOTS = 256 };

/* As llama.h has it. It is passed in memory, so an older, longer one gets through whole. */
struct llama_batch {
    int32_t count;
    const void *tokens, *embeddings, *positions, *sequence_counts;
    const int32_t *const *sequences; /* NULL for all in one */
    const int8_t *logits;            /* NULL for only the last */
    uint64_t older[2];
};

struct llama_embd {
    const float *data;
    size_t rows;
    size_t width;
};

static _Thread_local struct batch_info current;
static _Thread_local bool in_batch;
static _Thread_local const void *warming_up; /* a context */
static _Thread_local bool cleared;           /* the KV cache, since the latest context was set up */
static atomic_uint_fast64_t serials;
static atomic_uint_fast64_t running[RUNNING_SLOTS];

static const struct batch_info *current_batch(void)
{
    return in_batch ? &current : NULL;
}

static bool is_running(uint64_t serial)
{
    return running[serial % RUNNING_SLOTS] == serial;
}

EXPORTED const struct shim infer_llama_shim_2 = {current_batch, is_running};

static void name_model(void *context, const void *real)
{
    static _Thread_local const void *named;
    if (context == named)
        return;
    const void *(*get_model)(const void *) = find_real("llama_get_model", real, NULL);
    int32_t (*describe_model)(const void *, char *, size_t) = find_real("llama_model_desc", real, NULL);
    current.model[0] = '\0';
    if (get_model && describe_model)
        describe_model(get_model(context), current.model, sizeof current.model);
    named = context;
}

/* ggml pads its KV length, so only this tells a pause in an answer from idleness before a cached prompt. */
static uint32_t sequence_length(void *context, const void *real, const struct token_counts *counts, uint32_t tokens)
{
    uint32_t id = 0;
    while (id < SEQUENCES - 1 && !counts->tokens[id])
        id++;
    uint32_t (*count_sequences)(const void *) = find_real("llama_n_seq_max", real, NULL);
    void *(*get_memory)(const void *) = find_real("llama_get_memory", real, NULL);
    int32_t (*last_position)(void *, int32_t) = find_real("llama_memory_seq_pos_max", real, NULL);
    bool can_ask = count_sequences && get_memory && last_position && id < count_sequences(context);
    void *memory = can_ask && counts->tokens[id] == tokens ? get_memory(context) : NULL;
    return memory ? (uint32_t)last_position(memory, (int32_t)id) + 1 + tokens : 0;
}

/* The benchmarks never say that they warm up. But they clear the KV cache before each repetition that they time, and
 * not between setting up a context and warming it. Builds without llama_memory_clear() would warm up for ever. */
static bool benchmark_warms_up(const void *real)
{
    const char *program = program_invocation_short_name;
    return !cleared && (strstr(program, "llama-bench") || strstr(program, "llama-batched-bench")) &&
           find_real("llama_memory_clear", real, NULL);
}

/* The batch before may still be open, as a C++ exception skips the end of a wrapper. */
static void begin_batch(void *context, const void *real, const struct token_counts *counts)
{
    token_counts_describe(counts, &current);
    current.sequence_length = sequence_length(context, real, counts, current.tokens);
    name_model(context, real);
    if (context == warming_up || benchmark_warms_up(real))
        current.phase = "warmup";
    current.start_ns = monotonic_ns();
    current.serial = ++serials;
    running[current.serial % RUNNING_SLOTS] = current.serial;
    in_batch = true;
}

static void end_batch(void)
{
    uint64_t serial = current.serial;
    in_batch = false;
    atomic_compare_exchange_strong(&running[serial % RUNNING_SLOTS], &serial, 0);
}

static int32_t run_plain_batch(int32_t (*real)(void *, struct llama_batch), void *context,
                               const struct llama_batch *batch)
{
    struct token_counts counts = {0};
    for (int32_t i = 0; i < batch->count; i++)
        token_counts_add(&counts, batch->sequences && batch->sequences[i] ? (uint8_t)batch->sequences[i][0] : 0,
                         batch->logits ? batch->logits[i] : i == batch->count - 1);
    begin_batch(context, real, &counts);
    int32_t result = real(context, *batch);
    end_batch();
    return result;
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
    in_batch = false;
    if (opaque_batch_count(batch, &counts))
        begin_batch(context, real, &counts);
    int32_t result = real(context, type, batch);
    end_batch();
    return result;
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

EXPORTED void llama_batch_ext_free(void *batch)
{
    FIND_REAL(llama_batch_ext_free);
    opaque_batch_forget(batch);
    real(batch);
}
