/* Follows each of llama-server's slots, which is one sequence, from request to request.
 * A context is a server's once llama_set_sampler() was called on it, as the server does for each slot that it sets up.
 */
#include "tracepoints/shim/requests.h"

#include "tracepoints/shim/arrivals.h"

#include <pthread.h>
#include <stdlib.h>

struct slot {
    enum { IDLE, TAKEN, IN_PROMPT, ANSWERING } state; /* a request has a number from IN_PROMPT on */
    const void *chain;                                /* of its samplers */
    struct request_event event;
    uint64_t since_ns;    /* when it became idle, or was taken */
    uint64_t earliest_ns; /* its prompt was tokenized after this */
    uint32_t computed;    /* tokens of its prompt */
    struct share share;   /* in the latest batch that had it */
    bool has_outputs;     /* that share has */
    bool in_batch;
    bool has_logits;   /* that are still to be sampled */
    uint64_t token_ns; /* when they were; or 0 */
};

struct server {
    struct server *next;
    const void *context;
    const void *memory;
    uint64_t requests;
    struct arrivals arrivals;
    size_t slot_count;
    bool failed; /* its latest batch has */
    struct slot slots[SEQUENCES];
};

static struct server *servers;
static atomic_uint_fast64_t batches;
static atomic_int unsampled; /* the slots that have logits */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void hold_lock_across_forks(void)
{
    pthread_atfork(take_lock, release_lock, release_lock);
}

/* Takes the lock. `key` is a context or its memory. */
static struct server *lock_server(const void *key)
{
    take_lock();
    struct server *server = servers;
    while (server && (!key || (server->context != key && server->memory != key)))
        server = server->next;
    return server;
}

static void report(const struct server *server, struct slot *slot, const char *state, uint64_t time_ns)
{
    slot->event.state = state;
    slot->event.time_ns = time_ns;
    shim_write_request(server->context, &slot->event);
}

static void set_logits(struct slot *slot, bool has_logits)
{
    unsampled += has_logits - slot->has_logits;
    slot->has_logits = has_logits;
}

static bool is_long_idle(const struct slot *slot, uint64_t now_ns)
{
    return slot->state == IDLE && now_ns > slot->since_ns + ENQUEUE_NS;
}

/* `chain` is NULL for an embedding, which samples nothing. */
static void take_slot(struct server *server, struct slot *slot, const void *chain)
{
    uint64_t now_ns = monotonic_ns();
    /* During a batch the server takes no task, so an idle slot says nothing of the queue unless all are. */
    bool all_idle = true;
    for (size_t i = 0; i < server->slot_count; i++)
        all_idle &= is_long_idle(&server->slots[i], now_ns);
    if (all_idle)
        arrivals_pass(&server->arrivals, now_ns);
    *slot = (struct slot){TAKEN, chain, .since_ns = now_ns, .earliest_ns = server->arrivals.earliest_ns};
    slot->event = (struct request_event){
        .id = "", .inferred = true, .arrived_ns = FIGURE_UNKNOWN, .admitted_ns = FIGURE_UNKNOWN, .reason = ""};
}

static void admit(struct server *server, struct slot *slot)
{
    slot->state = IN_PROMPT;
    slot->event.request = server->requests++;
    slot->event.admitted_ns = min_u64(slot->event.admitted_ns, monotonic_ns());
}

static void free_slot(struct server *server, struct slot *slot, bool answered)
{
    /* One that was in no batch may as well have been refused as cancelled. */
    const char *cut_short = slot->state == TAKEN ? "unknown" : server->failed ? "error" : "cancelled";
    if (slot->state == TAKEN)
        admit(server, slot);
    if (slot->state > IDLE) {
        bool finished = answered || (!slot->chain && slot->state == ANSWERING);
        slot->event.reason = finished ? "finished" : cut_short;
        report(server, slot, "ended", answered && slot->token_ns ? slot->token_ns : monotonic_ns());
    }
    set_logits(slot, false);
    *slot = (struct slot){IDLE, .since_ns = monotonic_ns()};
}

void requests_note_slot(const void *context, const void *memory, uint8_t sequence, enum slot_change change,
                        const void *chain)
{
    struct server *server = lock_server(context);
    if (!server && (server = calloc(1, sizeof *server))) {
        server->next = servers;
        server->context = context;
        server->memory = memory;
        servers = server;
    }
    struct slot *slot = server ? &server->slots[sequence] : NULL;
    if (slot && sequence >= server->slot_count)
        server->slot_count = sequence + 1U;
    else if (slot && slot->state == IDLE && change == SLOT_TAKEN)
        take_slot(server, slot, chain);
    else if (slot)
        free_slot(server, slot, change == SLOT_ANSWERED);
    release_lock();
}

void requests_note_cut(const void *memory, uint8_t sequence, uint32_t length, uint64_t began_ns)
{
    struct server *server = lock_server(memory);
    struct slot *slot = server ? &server->slots[sequence] : NULL;
    /* The server begins on a prompt by dropping what the cache holds beyond it. */
    if (slot && slot->state == TAKEN) {
        slot->event.admitted_ns = min_u64(slot->event.admitted_ns, max_u64(began_ns, slot->since_ns));
        slot->event.cached_tokens = length;
    }
    /* Of a draft, it drops the tokens that it rejects. One token was counted for the batch. */
    if (slot && slot->state == ANSWERING && slot->share.tokens > 1 && slot->event.generated_tokens > 1 &&
        length - slot->share.position <= slot->share.tokens) {
        slot->event.generated_tokens += length - slot->share.position - 1;
        slot->share.tokens = 0;
    }
    release_lock();
}

/* Where several answers are asked for, all begin from the logits of one prompt. */
void requests_note_copy(const void *memory, uint8_t from, uint8_t to)
{
    struct server *server = lock_server(memory);
    if (server && server->slots[from].state == ANSWERING && server->slots[to].state == TAKEN) {
        struct slot *slot = &server->slots[to];
        slot->event = server->slots[from].event;
        slot->event.cached_tokens = slot->event.prompt_tokens;
        admit(server, slot);
        slot->state = ANSWERING;
        set_logits(slot, true);
    }
    release_lock();
}

void requests_note_prompt(uint32_t tokens, uint64_t start_ns)
{
    take_lock();
    for (struct server *server = servers; server; server = server->next)
        arrivals_add(&server->arrivals, (struct arrival){tokens, start_ns, monotonic_ns()});
    release_lock();
}

void requests_note_token(const void *chain)
{
    if (!atomic_load_explicit(&unsampled, memory_order_relaxed))
        return;
    take_lock();
    for (struct server *server = servers; server; server = server->next) {
        for (struct slot *slot = server->slots; slot < server->slots + server->slot_count; slot++) {
            if (slot->chain != chain || !slot->has_logits)
                continue;
            set_logits(slot, false);
            slot->token_ns = monotonic_ns();
            if (slot->event.generated_tokens == 1)
                report(server, slot, "answering", slot->token_ns);
        }
    }
    release_lock();
}

uint64_t requests_batch_count(void)
{
    return batches;
}

static void join_batch(struct server *server, struct slot *slot, const struct token_counts *counts, size_t sequence)
{
    uint32_t position = counts->first_position[sequence];
    position = position == NO_POSITION ? slot->share.position + slot->share.tokens : position;
    if (slot->state == IDLE)
        take_slot(server, slot, NULL);
    bool is_new = slot->state == TAKEN;
    if (is_new) {
        admit(server, slot);
        slot->event.cached_tokens = position;
    }
    slot->has_outputs = counts->outputs[sequence];
    slot->share =
        (struct share){slot->event.request, position, counts->tokens[sequence], slot->has_outputs && slot->chain};
    slot->token_ns = 0;
    slot->in_batch = true;
    if (is_new)
        report(server, slot, "admitted", slot->event.admitted_ns);
}

uint32_t requests_begin_batch(const void *context, const struct token_counts *counts,
                              uint64_t words[SEQUENCES * SHARE_WORDS])
{
    uint32_t count = 0;
    struct server *server = lock_server(context);
    uint64_t now_ns = monotonic_ns();
    batches += server != NULL;
    for (size_t sequence = 0; server && sequence < server->slot_count; sequence++) {
        struct slot *slot = &server->slots[sequence];
        if (counts->tokens[sequence]) {
            join_batch(server, slot, counts, sequence);
            share_pack(slot->share, words + count);
            count += SHARE_WORDS;
        }
    }
    for (size_t sequence = 0; server && sequence < server->slot_count; sequence++)
        if (is_long_idle(&server->slots[sequence], now_ns))
            arrivals_pass(&server->arrivals, now_ns);
    release_lock();
    return count;
}

/* A batch that fails is tried again in parts, so only one that succeeds is counted. An embedding has outputs all
 * through its prompt. */
void requests_end_batch(const void *context, int32_t result)
{
    struct server *server = lock_server(context);
    for (size_t sequence = 0; server && sequence < server->slot_count; sequence++) {
        struct slot *slot = &server->slots[sequence];
        bool was_computed = slot->in_batch && !result;
        slot->in_batch = false;
        if (!was_computed)
            continue;
        bool in_prompt = slot->state == IN_PROMPT || !slot->chain;
        slot->computed += in_prompt ? slot->share.tokens : 0;
        slot->event.generated_tokens += slot->share.sampled;
        set_logits(slot, slot->share.sampled);
        if (in_prompt && slot->has_outputs) {
            slot->state = ANSWERING;
            slot->event.prompt_tokens = slot->event.cached_tokens + slot->computed;
            slot->event.arrived_ns =
                min_u64(slot->event.arrived_ns,
                        arrivals_take(&server->arrivals, slot->event.prompt_tokens, slot->earliest_ns, slot->since_ns));
        }
    }
    if (server)
        server->failed = result;
    release_lock();
}

void requests_forget(const void *context)
{
    struct server *server = lock_server(context);
    struct server **link = &servers;
    while (*link != server)
        link = &(*link)->next;
    for (size_t i = 0; server && i < server->slot_count; i++)
        set_logits(&server->slots[i], false);
    *link = server ? server->next : NULL;
    free(server);
    release_lock();
}
