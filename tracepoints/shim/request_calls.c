/* Wraps the functions of libllama that llama-server calls as a request begins and ends. No text or token is read. */
#include "tracepoints/shim/requests.h"

/* What this thread did last, and after how many batches. Only that tells one llama_set_sampler() from another. */
static _Thread_local enum slot_change expected = SLOT_FREED;
static _Thread_local uint64_t expected_at;
static _Thread_local void *latest_chain;
static _Thread_local uint64_t memory_asked_ns;

static void expect(enum slot_change change)
{
    expected = change;
    expected_at = requests_batch_count();
}

/* Its one member is a bool. */
struct llama_sampler_chain_params {
    bool no_perf;
};

EXPORTED void *llama_sampler_chain_init(struct llama_sampler_chain_params parameters)
{
    bindings_check_unloads();
    FIND_REAL(llama_sampler_chain_init);
    expect(SLOT_TAKEN);
    return latest_chain = real(parameters);
}

/* It is called for each token of a prompt too, so it leaves the check for unloads to the call that made the sampler. */
EXPORTED void llama_sampler_accept(void *sampler, int32_t token)
{
    FIND_REAL(llama_sampler_accept);
    real(sampler, token);
    requests_note_token(sampler);
}

/* The server's last response to a request repeats its prompt. A cancelled one gets no such response. */
EXPORTED int32_t llama_detokenize(const void *vocabulary, const int32_t *tokens, int32_t count, char *text,
                                  int32_t size, bool remove_special, bool unparse_special)
{
    bindings_check_unloads();
    FIND_REAL(llama_detokenize);
    expect(SLOT_ANSWERED);
    return real(vocabulary, tokens, count, text, size, remove_special, unparse_special);
}

EXPORTED bool llama_set_sampler(void *context, int32_t sequence, void *sampler)
{
    bindings_check_unloads();
    FIND_REAL(llama_set_sampler);
    void *(*get_memory)(const void *) = find_real("llama_get_memory", real, NULL);
    if (get_memory && sequence >= 0 && sequence < SEQUENCES)
        requests_note_slot(context, get_memory(context), (uint8_t)sequence,
                           expected_at == requests_batch_count() ? expected : SLOT_FREED, latest_chain);
    expected = SLOT_FREED;
    return real(context, sequence, sampler);
}

/* Only a whole prompt gets the special tokens. */
EXPORTED int32_t llama_tokenize(const void *vocabulary, const char *text, int32_t length, int32_t *tokens, int32_t room,
                                bool add_special, bool parse_special)
{
    bindings_check_unloads();
    FIND_REAL(llama_tokenize);
    uint64_t start_ns = monotonic_ns();
    int32_t count = real(vocabulary, text, length, tokens, room, add_special, parse_special);
    if (count > 0 && add_special)
        requests_note_prompt((uint32_t)count, start_ns);
    return count;
}

/* The server asks as it begins on a prompt. It may then wake a client's thread, and be set aside, before it cuts. */
EXPORTED void *llama_get_memory(const void *context)
{
    bindings_check_unloads();
    FIND_REAL(llama_get_memory);
    memory_asked_ns = monotonic_ns();
    return real(context);
}

EXPORTED bool llama_memory_seq_rm(void *memory, int32_t sequence, int32_t from, int32_t to)
{
    bindings_check_unloads();
    FIND_REAL(llama_memory_seq_rm);
    if (sequence >= 0 && sequence < SEQUENCES && from >= 0 && to < 0)
        requests_note_cut(memory, (uint8_t)sequence, (uint32_t)from, memory_asked_ns);
    return real(memory, sequence, from, to);
}

EXPORTED void llama_memory_seq_cp(void *memory, int32_t source, int32_t target, int32_t from, int32_t to)
{
    bindings_check_unloads();
    FIND_REAL(llama_memory_seq_cp);
    if (source >= 0 && source < SEQUENCES && target >= 0 && target < SEQUENCES)
        requests_note_copy(memory, (uint8_t)source, (uint8_t)target);
    real(memory, source, target, from, to);
}
