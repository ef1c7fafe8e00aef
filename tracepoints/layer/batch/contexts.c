/* Keeps the contexts and their unwritten batches. They are written in order, each when nobody holds it any more. */
#include "tracepoints/layer/batch/batch.h"
#include "tracepoints/schema/layer.h"
#include "version.h"

#include <stdio.h>
#include <stdlib.h>

atomic_bool batches_are_used;
atomic_uint unfinished_batches;

static struct context *contexts;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* With the lock. NULL without memory. */
static struct context *find_context(const void *key)
{
    struct context *context = contexts;
    while (context && (context->key != key || context->is_retired))
        context = context->next;
    if (context)
        return context;
    batches_are_used = true;
    context = malloc(sizeof *context);
    if (!context)
        return NULL;
    *context = (struct context){contexts, key, .references = 1, .write_lock = PTHREAD_MUTEX_INITIALIZER,
                                .writer.is_undescribed = true};
    const struct context_event event = {.writer = LAYER_NAME " " INFER_VERSION, .clock = "host", .ns_per_tick = 1};
    if (definitions_init(&context->writer.definitions, &event))
        return contexts = context;
    context_writer_clear(&context->writer);
    free(context);
    return NULL;
}

static void release_context(struct context *context, unsigned references)
{
    pthread_mutex_lock(&lock);
    bool is_last = !(context->references -= references);
    struct context **link = &contexts;
    while (is_last && *link && *link != context)
        link = &(*link)->next;
    if (is_last && *link)
        *link = context->next;
    pthread_mutex_unlock(&lock);
    if (!is_last)
        return;
    context_writer_end(&context->writer);
    context_writer_clear(&context->writer);
    graph_cache_clear(&context->graphs);
    free(context->pieces.items);
    free(context);
}

/* With the lock. The caller gets the hold of the one that was there, or NULL. */
static struct batch *swap_unfinished(struct context *context, struct batch *batch)
{
    struct batch *old = context->unfinished;
    context->unfinished = batch;
    unfinished_batches += (unsigned)(!!batch - !!old);
    return old;
}

void contexts_end(const void *key)
{
    pthread_mutex_lock(&lock);
    struct context *context = contexts;
    while (context && (context->key != key || context->is_retired))
        context = context->next;
    struct batch *unfinished = context ? swap_unfinished(context, NULL) : NULL;
    if (context)
        context->is_retired = true;
    pthread_mutex_unlock(&lock);
    if (unfinished)
        batch_release(unfinished);
    if (context)
        release_context(context, 1);
}

/* Takes the lock. A change of settings begins a new context. */
static struct context *lock_context(const struct batch_info *info)
{
    const char *settings = info->settings ? info->settings : "";
    pthread_mutex_lock(&lock);
    struct context *context = find_context(info->context);
    if (context && context->is_named && strncmp(context->settings, settings, sizeof context->settings - 1) != 0) {
        pthread_mutex_unlock(&lock);
        contexts_end(info->context);
        pthread_mutex_lock(&lock);
        context = find_context(info->context);
    }
    if (context && !context->is_named) {
        snprintf(context->settings, sizeof context->settings, "%s", settings);
        snprintf(context->model, sizeof context->model, "%s", info->model ? info->model : "");
        context->is_named = true;
    }
    return context;
}

struct batch *batch_create(const struct batch_info *info)
{
    size_t share_bytes = info->share_words * sizeof *info->shares;
    struct batch *batch = anyone_listens() ? calloc(1, sizeof *batch + share_bytes) : NULL;
    struct context *context = lock_context(info);
    if (context && batch) {
        batch->context = context;
        batch->holds = 1;
        batch->is_running = true;
        batch->follows = context->recorded_latest;
        batch->head = (struct run_head){
            FIGURE_UNKNOWN,        monotonic_ns(), "",
            info->phase,           info->tokens,   info->outputs,
            info->sequence_length, true,           {info->share_words, 0, info->share_words, batch->shares}};
        if (share_bytes)
            memcpy(batch->shares, info->shares, share_bytes);
        *(context->oldest ? &context->newest->next : &context->oldest) = batch;
        context->newest = batch;
        context->references++;
    }
    if (context)
        context->recorded_latest = batch;
    pthread_mutex_unlock(&lock);
    if (!context)
        free(batch);
    return context ? batch : NULL;
}

/* One that is still unfinished when the next has ended is written with what is known. */
void batch_end(struct batch *batch)
{
    bool lingers = parts_are_unfinished(batch);
    batch->is_running = false;
    pthread_mutex_lock(&lock);
    struct batch *earlier = swap_unfinished(batch->context, lingers ? batch : NULL);
    pthread_mutex_unlock(&lock);
    if (earlier)
        batch_release(earlier);
    if (!lingers)
        batch_release(batch);
}

void contexts_note_wait(const void *backend, uint64_t start_ns, uint64_t end_ns)
{
    struct batch *finished = NULL;
    pthread_mutex_lock(&lock);
    for (struct context *context = contexts; context && !finished; context = context->next) {
        if (!context->unfinished)
            continue;
        parts_note_wait(context->unfinished, backend, start_ns, end_ns);
        if (!parts_are_unfinished(context->unfinished))
            finished = swap_unfinished(context, NULL);
    }
    pthread_mutex_unlock(&lock);
    if (finished)
        batch_release(finished);
}

void contexts_write_request(const void *key, struct request_event *event)
{
    pthread_mutex_lock(&lock);
    const struct context *context = find_context(key);
    event->context = context ? context->writer.definitions.context.context : 0;
    pthread_mutex_unlock(&lock);
    if (context)
        infer_trace_request(event);
}

uint64_t batch_hold(struct batch *batch)
{
    batch->holds++;
    return batch->context->writer.definitions.context.context;
}

static bool is_oldest(const struct batch *batch)
{
    pthread_mutex_lock(&lock);
    bool oldest = batch->context->oldest == batch;
    pthread_mutex_unlock(&lock);
    return oldest;
}

static struct batch *take_finished(struct context *context)
{
    pthread_mutex_lock(&lock);
    struct batch *batch = context->oldest && !context->oldest->holds ? context->oldest : NULL;
    if (batch)
        context->oldest = batch->next;
    pthread_mutex_unlock(&lock);
    return batch;
}

static void free_batch(struct batch *batch)
{
    for (size_t i = 0; i < batch->parts.count; i++)
        graph_release(batch->parts.items[i].graph);
    for (size_t i = 0; i < batch->works.count; i++)
        free(batch->works.items[i].copy);
    free(batch->parts.items);
    free(batch->starts.items);
    free(batch->works.items);
    free(batch);
}

/* The program's thread never waits for a writer, unless it lets go last. The last hold goes under the write_lock, so
 * nobody else can have freed the batch or its context meanwhile. */
void batch_hand_over(struct batch *batch, const struct context_event *device, const struct piece *commands)
{
    for (unsigned holds = batch->holds; !commands && holds > 1;)
        if (atomic_compare_exchange_weak(&batch->holds, &holds, holds - 1))
            return;
    struct context *context = batch->context;
    pthread_mutex_lock(&context->write_lock);
    if (commands) {
        describe_vulkan(context, device);
        batch_add_work(batch, commands, batch->holds > 1 || !is_oldest(batch));
    }
    batch->holds--;
    unsigned written = 0;
    for (struct batch *finished; (finished = take_finished(context)); written++) {
        batch_write(finished);
        free_batch(finished);
    }
    pthread_mutex_unlock(&context->write_lock);
    if (written)
        release_context(context, written);
}

void batch_announce(struct batch *batch)
{
    pthread_mutex_lock(&batch->context->write_lock);
    if (is_oldest(batch))
        context_writer_begin(&batch->context->writer, &batch->head, NULL);
    pthread_mutex_unlock(&batch->context->write_lock);
}

void batch_fail(struct batch *batch, const struct context_event *device, struct error_event error)
{
    pthread_mutex_lock(&batch->context->write_lock);
    describe_vulkan(batch->context, device);
    batch_write_error(batch, error);
    pthread_mutex_unlock(&batch->context->write_lock);
}

/* Many programs never free their contexts. This runs after the exit handler that writes the devices' last runs.
 * A signal handler may call exit() under any of our locks, so it waits for none. */
__attribute__((destructor)) static void end_all(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    for (struct context *context = contexts; context; context = context->next) {
        if (!context->oldest && pthread_mutex_trylock(&context->write_lock) == 0) {
            context_writer_end(&context->writer);
            pthread_mutex_unlock(&context->write_lock);
        }
    }
    pthread_mutex_unlock(&lock);
}

/* A child that goes on computing is another writer, with contexts of its own. */
static void forget_parent(void)
{
    contexts = NULL;
    unfinished_batches = 0;
    pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parent);
}
