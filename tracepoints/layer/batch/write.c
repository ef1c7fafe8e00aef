/* Writes a finished batch as a run, and describes its context by the first. */
#include "tracepoints/layer/batch/batch.h"
#include "tracepoints/schema/layer.h"

#include <stdio.h>
#include <unistd.h>

static void set_text(struct context *context, const char **field, const char *text)
{
    definitions_set_text(&context->writer.definitions, field, text);
}

/* A program that is not llama.cpp tells nothing of its model, but whisper.cpp and Ollama's runner are given its file.
 */
static const char *model_file = "";

__attribute__((constructor)) static void find_model_file(int count, char **arguments)
{
    for (int i = 2; i < count && arguments[i] && !*model_file; i++)
        if ((strcmp(arguments[i - 1], "-m") == 0 || strcmp(arguments[i - 1], "--model") == 0) &&
            access(arguments[i], F_OK) == 0)
            model_file = basename(arguments[i]);
}

void describe_vulkan(struct context *context, const struct context_event *device)
{
    struct context_event *event = &context->writer.definitions.context;
    if (!context->writer.is_undescribed || *event->backend)
        return;
    set_text(context, &event->backend, device->backend);
    set_text(context, &event->device, device->device);
    set_text(context, &event->driver, device->driver);
    set_text(context, &event->clock, device->clock);
    set_text(context, &event->bus, device->bus);
    event->ns_per_tick = device->ns_per_tick;
}

/* Its device is its first GPU, or else the CPU. */
static void describe_host(struct context *context, const struct batch *batch)
{
    const struct backend *chosen = NULL;
    for (size_t i = 0; i < batch->parts.count && !(chosen && chosen->is_gpu); i++) {
        const struct backend *backend = batch->parts.items[i].backend;
        if (backend && (!chosen || backend->is_gpu || backend->is_cpu))
            chosen = backend;
    }
    struct context_event *event = &context->writer.definitions.context;
    set_text(context, &event->backend, chosen ? chosen->family : "unknown");
    set_text(context, &event->device, chosen ? chosen->device : "");
    context->begins_at_once = true;
}

/* A batch that is still running tells no settings, as its parts may change. */
static void describe(struct batch *batch)
{
    struct context *context = batch->context;
    struct context_event *event = &context->writer.definitions.context;
    if (!context->writer.is_undescribed)
        return;
    char settings[256];
    snprintf(settings, sizeof settings, "%s", context->settings);
    if (!batch->holds)
        settings_add(batch, settings, sizeof settings);
    set_text(context, &event->settings, settings);
    set_text(context, &event->model, context->key ? context->model : model_file);
    set_text(context, &event->features, context->key ? "ggml" : GRAPHS_ONLY_FEATURES);
    if (!*event->backend)
        describe_host(context, batch);
    context->writer.is_undescribed = false;
}

void batch_write_error(struct batch *batch, struct error_event error)
{
    if (batch->is_dropped)
        return;
    describe(batch);
    context_writer_fail(&batch->context->writer, &batch->head, error);
    batch->is_dropped = true;
}

static void write_missed(const struct batch *batch)
{
    struct context *context = batch->context;
    uint64_t opaque = 0;
    uint64_t unread = 0;
    for (const struct piece *piece = context->pieces.items; piece < context->pieces.items + context->pieces.count;
         piece++) {
        opaque += piece->kind == PIECE_OPAQUE && piece->graph && piece->graph->computed > 1;
        unread += piece->kind == PIECE_OPAQUE && !piece->graph;
    }
    context_writer_miss(&context->writer, "opaque_splits", opaque);
    context_writer_miss(&context->writer, batch->library ? "unknown_layout" : "unseen_graphs", unread);
}

void batch_write(struct batch *batch)
{
    struct context *context = batch->context;
    struct context_writer *writer = &context->writer;
    bool listens = anyone_listens();
    if (!batch->follows || !listens)
        writer->previous_end = 0;
    /* llama.cpp refuses a batch that it has no room for, and its server then tries a smaller one. */
    if (!listens || batch->is_dropped || (!batch->succeeded && !batch->parts.count && !batch->works.count))
        return;
    if (!batch->succeeded) {
        batch_write_error(batch, (struct error_event){.status = "aborted", .message = "the batch was cut short"});
        return;
    }
    describe(batch);
    if (!batch->is_broken && parts_list_pieces(batch) &&
        context_writer_run(writer, &batch->head, context->pieces.items, context->pieces.count, true))
        write_missed(batch);
    else
        batch_write_error(batch, (struct error_event){.status = "memory", .message = NOT_RECORDED});
}
