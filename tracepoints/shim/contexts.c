/* Asks libllama about a context: its model, its settings and the length of a sequence. */
#include "tracepoints/shim/shim.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* The places of two sizes in llama_context_params. */
enum { PARAMETER_BATCH = 1, PARAMETER_UBATCH = 2 };
enum { COMMIT_LETTERS = 16 };

typedef uint32_t context_count(const void *context);

struct known_context {
    struct known_context *next;
    void *context;
    uint64_t unloads; /* when the functions were found. Any of them may be NULL. */
    context_count *count_sequences, *count_threads, *count_batch_threads;
    void *(*get_memory)(const void *context);
    int32_t (*last_position)(void *memory, int32_t sequence);
    uint32_t threads, batch_threads; /* as `settings` has them */
    size_t fixed_length;             /* of the settings that never change */
    char settings[128];
    char model[64];
};

static struct known_context *contexts;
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

/* 0 is a number that is not known. */
static void add_setting(struct known_context *known, const char *name, uint32_t value)
{
    size_t length = strlen(known->settings);
    if (value)
        snprintf(known->settings + length, sizeof known->settings - length, "%s%s=%u", length ? ";" : "", name, value);
}

static uint32_t ask(context_count *count, const void *context)
{
    return count ? count(context) : 0;
}

/* llama.cpp cuts both sizes down to the context's length, which llama-bench sets for each test. So those that were
 * asked for are better, if they can be what led to those in use. */
static void add_batch_sizes(struct known_context *known, const void *llama, const uint32_t *parameters)
{
    uint32_t batch = ask(find_real("llama_n_batch", llama, NULL), known->context);
    uint32_t ubatch = ask(find_real("llama_n_ubatch", llama, NULL), known->context);
    bool fits = parameters && batch && batch <= parameters[PARAMETER_BATCH] &&
                ubatch == min_u64(batch, parameters[PARAMETER_UBATCH]);
    add_setting(known, "batch", fits ? parameters[PARAMETER_BATCH] : batch);
    add_setting(known, "ubatch", fits ? parameters[PARAMETER_UBATCH] : ubatch);
}

static void find_functions(struct known_context *known, const void *llama)
{
    known->unloads = known_unloads;
    known->count_sequences = find_real("llama_n_seq_max", llama, NULL);
    known->count_threads = find_real("llama_n_threads", llama, NULL);
    known->count_batch_threads = find_real("llama_n_threads_batch", llama, NULL);
    known->get_memory = find_real("llama_get_memory", llama, NULL);
    known->last_position = find_real("llama_memory_seq_pos_max", llama, NULL);
}

static void learn(struct known_context *known, const void *llama, const uint32_t *parameters)
{
    const void *(*get_model)(const void *) = find_real("llama_get_model", llama, NULL);
    int32_t (*describe_model)(const void *, char *, size_t) = find_real("llama_model_desc", llama, NULL);
    if (get_model && describe_model)
        describe_model(get_model(known->context), known->model, sizeof known->model);
    find_functions(known, llama);
    /* Only llama.cpp's own programs have these. A build without the project's history numbers itself 0 or 1. */
    const int *build = dlsym(RTLD_DEFAULT, "LLAMA_BUILD_NUMBER");
    const char *const *commit = dlsym(RTLD_DEFAULT, "LLAMA_COMMIT");
    if (build && *build > 1)
        add_setting(known, "llama_build", (uint32_t)*build);
    else if (commit)
        snprintf(known->settings, sizeof known->settings, "llama_build=%.*s",
                 (int)min_u64(strcspn(*commit, ";"), COMMIT_LETTERS), *commit);
    add_batch_sizes(known, llama, parameters);
    known->fixed_length = strlen(known->settings);
}

static struct known_context **link_to(const void *context)
{
    struct known_context **link = &contexts;
    while (*link && (*link)->context != context)
        link = &(*link)->next;
    return link;
}

struct known_context *known_context_find(void *context, const void *llama, const uint32_t *parameters)
{
    take_lock();
    struct known_context *known = *link_to(context);
    release_lock();
    if (known && known->unloads != known_unloads)
        find_functions(known, llama);
    if (known)
        return known;
    known = calloc(1, sizeof *known);
    if (!known)
        return NULL;
    known->context = context;
    learn(known, llama, parameters);
    take_lock();
    known->next = contexts;
    contexts = known;
    release_lock();
    return known;
}

void known_context_forget(const void *context)
{
    take_lock();
    struct known_context **link = link_to(context);
    struct known_context *known = *link;
    if (known)
        *link = known->next;
    release_lock();
    if (known && tracer_load())
        tracer_load()->end_context(context);
    free(known);
}

/* ggml pads its KV length, so only this tells a pause in an answer from idleness before a cached prompt. */
static uint32_t sequence_length(const struct known_context *known, const struct token_counts *counts, uint32_t tokens)
{
    uint32_t id = 0;
    while (id < SEQUENCES - 1 && !counts->tokens[id])
        id++;
    bool can_ask = known->get_memory && known->last_position && id < ask(known->count_sequences, known->context);
    void *memory = can_ask && counts->tokens[id] == tokens ? known->get_memory(known->context) : NULL;
    return memory ? (uint32_t)known->last_position(memory, (int32_t)id) + 1 + tokens : 0;
}

void known_context_describe(struct known_context *known, const struct token_counts *counts, struct batch_info *batch)
{
    uint32_t threads = ask(known->count_threads, known->context);
    uint32_t batch_threads = ask(known->count_batch_threads, known->context);
    if (threads != known->threads || batch_threads != known->batch_threads) {
        known->settings[known->fixed_length] = '\0';
        add_setting(known, "threads", known->threads = threads);
        add_setting(known, "threads_batch", known->batch_threads = batch_threads);
    }
    batch->context = known->context;
    batch->model = known->model;
    batch->settings = known->settings;
    batch->sequence_length = sequence_length(known, counts, batch->tokens);
}

void shim_write_request(const void *context, struct request_event *event)
{
    if (tracer_load())
        tracer_load()->write_request(context, event);
}
