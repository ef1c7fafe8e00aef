/* Counts a batch's tokens by sequence, which is all that its phase depends on. No token id is ever kept. */
#include "tracepoints/shim/shim.h"

#include <pthread.h>
#include <stdlib.h>

/* A few tokens that all have logits are a draft of speculative decoding, and no prompt. */
enum { LONGEST_DRAFT = 32 };
enum { FIRST_CAPACITY = 512 };

void token_counts_describe(const struct token_counts *counts, struct batch_info *batch)
{
    bool has_prompt = false;
    bool has_decode = false;
    batch->tokens = batch->outputs = 0;
    for (uint32_t id = 0; id < counts->end; id++) {
        uint32_t tokens = counts->tokens[id];
        if (!tokens)
            continue;
        bool decodes = counts->outputs[id] == tokens && tokens <= LONGEST_DRAFT;
        has_decode |= decodes;
        has_prompt |= !decodes;
        batch->tokens += tokens;
        batch->outputs += counts->outputs[id];
    }
    batch->phase = has_decode ? (has_prompt ? "mixed" : "decode") : "prefill";
}

struct token {
    uint32_t position;
    uint8_t sequence;
    bool output;
};

struct copy {
    struct copy *next;
    const void *batch;
    size_t count;
    size_t capacity;
    struct token tokens[];
};

/* A program has a batch or two for each context, so a list will do. */
static struct copy *copies;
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

static struct copy **link_to(const void *batch)
{
    struct copy **link = &copies;
    while (*link && (*link)->batch != batch)
        link = &(*link)->next;
    return link;
}

static void drop(struct copy **link)
{
    struct copy *copy = *link;
    if (copy)
        *link = copy->next;
    free(copy);
}

static bool make_room(struct copy **link, const void *batch, size_t index)
{
    if (*link && index < (*link)->capacity)
        return true;
    struct copy head = *link ? **link : (struct copy){.batch = batch};
    head.capacity = head.capacity ? 2 * head.capacity : FIRST_CAPACITY;
    struct copy *grown = realloc(*link, sizeof *grown + head.capacity * sizeof *grown->tokens);
    if (!grown)
        return false;
    *grown = head;
    *link = grown;
    return true;
}

void opaque_batch_note_token(const void *batch, int32_t index, int32_t sequence)
{
    if (index < 0)
        return;
    take_lock();
    struct copy **link = link_to(batch);
    if ((size_t)index <= (*link ? (*link)->count : 0) && make_room(link, batch, (size_t)index)) {
        (*link)->tokens[index] = (struct token){NO_POSITION, (uint8_t)sequence, false};
        (*link)->count = (size_t)index + 1;
    } else {
        drop(link);
    }
    release_lock();
}

void opaque_batch_note_output(const void *batch, int32_t index, bool output)
{
    take_lock();
    struct copy *copy = *link_to(batch);
    if (copy && (size_t)index < copy->count)
        copy->tokens[index].output = output;
    release_lock();
}

void opaque_batch_note_position(const void *batch, int32_t index, uint32_t position)
{
    take_lock();
    struct copy *copy = *link_to(batch);
    if (copy && (size_t)index < copy->count)
        copy->tokens[index].position = position;
    release_lock();
}

void opaque_batch_forget(const void *batch)
{
    take_lock();
    drop(link_to(batch));
    release_lock();
}

bool opaque_batch_count(const void *batch, struct token_counts *counts)
{
    take_lock();
    const struct copy *copy = *link_to(batch);
    for (size_t i = 0; copy && i < copy->count; i++)
        token_counts_add(counts, copy->tokens[i].sequence, copy->tokens[i].position, copy->tokens[i].output);
    release_lock();
    return copy;
}
