/* What the shim calls, on the program's thread. For a graph that is used again, it notes little more than the time. */
#include "tracepoints/layer/batch/batch.h"
#include "tracepoints/layer/markers.h"

#include <stdlib.h>

/* A prompt of 32 graphs with all experts of 100 layers on the CPU has about 20,000. */
enum { MAX_PARTS = 1 << 16 };

/* A graph's plan is described from its labels. The first runs may be submitted in other parts than the rest. */
enum { LABELLED_RUNS = 3 };

static _Thread_local struct batch *current;
static _Thread_local bool skipped;

struct batch *batch_current(void)
{
    return current;
}

bool batch_is_skipped(void)
{
    return skipped;
}

static struct part *open_part(const struct batch *batch)
{
    return batch && batch->position % 2 ? &batch->parts.items[batch->parts.count - 1] : NULL;
}

bool batch_is_copying(const struct batch *batch)
{
    return open_part(batch) && !open_part(batch)->backend;
}

uint32_t batch_note_submit(struct batch *batch)
{
    if (batch == current && open_part(batch))
        open_part(batch)->has_commands = true;
    return batch->position;
}

static void end_part(void)
{
    struct part *part = open_part(current);
    markers_wish(MARKERS_ANY);
    if (!part)
        return;
    part->end_ns = monotonic_ns();
    part->has_starts &= current->clock.next > 0;
    current->position++;
}

static void end_batch(bool succeeded)
{
    struct batch *batch = current;
    end_part();
    current = NULL;
    skipped = false;
    if (!batch)
        return;
    batch->end_ns = monotonic_ns();
    batch->succeeded = succeeded;
    batch_end(batch);
}

static bool begin_batch(const struct batch_info *info)
{
    end_batch(false);
    current = batch_create(info);
    skipped = !current;
    markers_wish(skipped ? MARKERS_OFF : MARKERS_ANY);
    return current;
}

/* Takes the graph's reference. The caller starts the part's clock, as late as it can. */
static struct part *add_part(struct batch *batch, struct part part)
{
    if (!batch->parts.count && batch->context->begins_at_once)
        batch_announce(batch);
    batch->is_broken |= batch->parts.count == MAX_PARTS;
    if (batch->is_broken || !LIST_APPEND(batch->parts, part)) {
        batch->is_broken = true;
        graph_release(part.graph);
        return NULL;
    }
    batch->position++;
    return open_part(batch);
}

static bool start_clock(struct batch *batch, struct part *part)
{
    size_t count = part->graph->tensors.count;
    part->first_start = batch->starts.count;
    if (!count ||
        !list_grow(&batch->starts.items, &batch->starts.capacity, part->first_start + count, sizeof(uint64_t)))
        return false;
    batch->starts.count += count;
    batch->clock = (struct node_clock){part->graph->addresses.items, batch->starts.items + part->first_start, 0, count};
    memset(batch->clock.starts, 0, count * sizeof(uint64_t));
    return true;
}

static struct node_clock *begin_split(const void *ggml, void *handle, void *from, uint64_t generation)
{
    struct batch *batch = current;
    struct library *library = library_find(ggml);
    const struct backend *backend = library ? library_backend(library, handle) : NULL;
    batch->is_broken |= !backend;
    if (batch->is_broken)
        return NULL;
    batch->library = library;
    /* Without a handle, no scheduler was seen to make the graph. */
    bool is_cached = batch->context->key && handle;
    struct graph *graph =
        is_cached ? graph_cache_find(&batch->context->graphs, library, from, generation) : graph_copy(library, from);
    struct part *part = add_part(batch, (struct part){backend, handle, .graph = graph});
    if (!part)
        return NULL;
    if (!backend->is_cpu)
        markers_wish(graph && graph->runs++ >= LABELLED_RUNS ? MARKERS_OFF : MARKERS_ON);
    part->has_starts = backend->is_cpu && graph && start_clock(batch, part);
    part->start_ns = monotonic_ns();
    return part->has_starts ? &batch->clock : NULL;
}

static void begin_copy(const void *ggml, const void *destination)
{
    struct library *library = library_find(ggml);
    struct context *context = current->context;
    if (!library)
        return;
    struct graph *graph = context->key ? graph_cache_find_tensor(&context->graphs, library, destination)
                                       : graph_of_tensor(library, destination);
    struct part *part = graph ? add_part(current, (struct part){.graph = graph}) : NULL;
    if (part)
        part->start_ns = monotonic_ns();
}

static void note_wait(const void *backend, uint64_t start_ns)
{
    uint64_t now = monotonic_ns();
    if (current)
        parts_note_wait(current, backend, start_ns, now);
    if (unfinished_batches)
        contexts_note_wait(backend, start_ns, now);
}

__attribute__((visibility("default"))) const struct tracer infer_layer_tracer_1 = {
    .begin_batch = begin_batch,
    .end_batch = end_batch,
    .begin_split = begin_split,
    .begin_copy = begin_copy,
    .end_part = end_part,
    .note_wait = note_wait,
    .unfinished_batches = &unfinished_batches,
    .write_request = contexts_write_request,
    .end_context = contexts_end,
};
