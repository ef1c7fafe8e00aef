/* Puts a batch's parts and its Vulkan commands in order, as the pieces of one run. */
#include "tracepoints/layer/batch/batch.h"

/* A wait that is shorter found the work done, at a time that nobody knows. */
enum { BLOCKED_NS = 5000 };

/* How far the pieces have taken the commands of each Vulkan run, of which a batch has one for each device. */
enum { MAX_WORKS = 64 };

/* A GPU's call only queues a split. Only the latest part can get more commands after a wait. */
void parts_note_wait(struct batch *batch, const void *backend, uint64_t start_ns, uint64_t end_ns)
{
    for (size_t i = batch->parts.count; i-- > 0;) {
        struct part *part = &batch->parts.items[i];
        if (part->handle != backend || !part->backend->is_gpu)
            continue;
        if (part->waited_ns && i + 1 < batch->parts.count)
            return;
        if (!part->waited_ns && end_ns - start_ns >= BLOCKED_NS)
            part->end_ns = end_ns;
        part->waited_ns = end_ns;
    }
}

bool parts_are_unfinished(const struct batch *batch)
{
    for (size_t i = 0; i < batch->parts.count; i++) {
        const struct part *part = &batch->parts.items[i];
        if (part->backend && part->backend->is_gpu && !part->has_commands && !part->waited_ns &&
            (!part->graph || part->graph->computed))
            return true;
    }
    return false;
}

struct lister {
    const struct batch *batch;
    struct context *context;
    size_t taken[MAX_WORKS];
    const struct part *latest_gpu; /* split */
    bool takes_turns;
    bool failed;
};

static void add_piece(struct lister *lister, struct piece piece)
{
    lister->failed |= !LIST_APPEND(lister->context->pieces, piece);
}

/* Takes the commands of a work up to a position. The piece has none if there are none. */
static struct piece take_commands(struct lister *lister, size_t work, uint32_t position)
{
    struct piece piece = lister->batch->works.items[work].commands;
    size_t first = lister->taken[work];
    size_t end = first;
    while (end < piece.count && piece.dispatches[end].position <= position)
        end++;
    lister->taken[work] = end;
    piece.dispatches += first;
    piece.stamps += first;
    piece.count = end - first;
    return piece;
}

static bool is_taken(const struct lister *lister, size_t work)
{
    return lister->taken[work] == lister->batch->works.items[work].commands.count;
}

/* Where the host and a GPU take turns, much of a token goes to handing work over: the device stands still while the
 * host records each submit, and until it notices the end. If the host `waited` for just these commands, the first and
 * the last of that are together what its time for them exceeds the device's. */
static void add_launched(struct lister *lister, struct piece piece, bool waited)
{
    uint64_t first = piece.stamps->start;
    uint64_t last = piece.stamps[piece.count - 1].end;
    uint64_t on_device = waited && first <= last && last != FIGURE_UNKNOWN ? last - first : UINT64_MAX;
    struct piece launch = piece;
    launch.kind = PIECE_LAUNCH;
    launch.graph = NULL;
    launch.busy =
        (struct stamps){piece.host.start, piece.host.end - min_u64(on_device, piece.host.end - piece.host.start)};
    lister->takes_turns |= waited;
    if (lister->takes_turns)
        add_piece(lister, launch);
    piece.host.start = launch.busy.end;
    add_piece(lister, piece);
}

/* What was submitted between two parts, or in a batch whose parts were not seen. `after` may be NULL. */
static void add_loose_commands(struct lister *lister, uint32_t position, const struct part *after)
{
    for (size_t work = 0; work < lister->batch->works.count; work++) {
        struct piece piece = take_commands(lister, work, position);
        piece.is_before_split = after;
        if (piece.count && after && position) {
            piece.host = (struct stamps){min_u64(after[-1].end_ns, after->start_ns), after->start_ns};
            add_launched(lister, piece, true);
        } else if (piece.count) {
            add_piece(lister, piece);
        }
    }
}

/* A split has what was submitted until the next part began, such as the copy of its results. */
static bool add_commands(struct lister *lister, const struct part *part, uint32_t position)
{
    bool is_last = part + 1 == lister->batch->parts.items + lister->batch->parts.count;
    for (size_t work = 0; part->has_commands && work < lister->batch->works.count; work++) {
        const struct piece *all = &lister->batch->works.items[work].commands;
        if (is_taken(lister, work) || all->dispatches[lister->taken[work]].position != position)
            continue;
        struct piece piece = take_commands(lister, work, position + 1);
        piece.device = part->backend->name;
        piece.graph = part->graph;
        piece.host.start = part->start_ns;
        if (part->waited_ns && !is_last)
            piece.host.end = part->waited_ns;
        add_launched(lister, piece, part->waited_ns && !is_last && part->waited_ns <= part[1].start_ns);
        return true;
    }
    return false;
}

/* The scheduler copies a split's inputs just before it. A copy counts for the GPU at either end. */
static void add_copy(struct lister *lister, const struct part *part)
{
    const struct part *next = part;
    const struct part *end = lister->batch->parts.items + lister->batch->parts.count;
    while (next < end && !next->backend)
        next++;
    bool uploads = next < end && next->backend && next->backend->is_gpu;
    const struct part *gpu = uploads ? next : lister->latest_gpu;
    struct stamps busy = {part->start_ns, part->end_ns};
    add_piece(lister, (struct piece){uploads ? PIECE_UPLOAD : PIECE_DOWNLOAD, gpu ? gpu->backend->family : "cpu",
                                     gpu ? gpu->backend->name : "", part->graph, .host = busy, .busy = busy});
}

static void add_split(struct lister *lister, const struct part *part, uint32_t position)
{
    const struct backend *backend = part->backend;
    struct stamps busy = {part->start_ns, part->end_ns};
    /* It may have been queued behind another. */
    if (lister->latest_gpu && lister->latest_gpu->backend == backend)
        busy.start = min_u64(max_u64(busy.start, lister->latest_gpu->end_ns), busy.end);
    if (backend->is_gpu)
        lister->latest_gpu = part;
    if (add_commands(lister, part, position) || (part->graph && !part->graph->computed))
        return;
    struct piece piece = {PIECE_OPAQUE, backend->family, backend->name, part->graph, .host = busy, .busy = busy};
    if (part->has_starts) {
        piece.kind = PIECE_NODES;
        piece.starts = lister->batch->starts.items + part->first_start;
    }
    add_piece(lister, piece);
}

/* A run begins with its call, or layers on the CPU would pass for idleness before a prompt. But the call may come while
 * a GPU is still at the batch before, and that time must not count twice. So what the host did meanwhile moves up. */
static void settle_times(struct batch *batch)
{
    struct context *context = batch->context;
    uint64_t start = max_u64(batch->head.start_ns, context->key ? context->writer.previous_end : 0);
    for (size_t i = 0; i < batch->works.count; i++)
        start = min_u64(start, batch->works.items[i].commands.host.start);
    batch->head.start_ns = start;
    struct piece *last = &context->pieces.items[context->pieces.count - 1];
    for (struct piece *piece = context->pieces.items; piece <= last; piece++) {
        if (piece->kind == PIECE_OPAQUE)
            piece->busy.start = min_u64(max_u64(piece->busy.start, start), piece->busy.end);
        piece->host.start = max_u64(piece->host.start, start);
        piece->host.end = max_u64(piece->host.end, piece->host.start + (piece->busy.end - piece->busy.start));
    }
    if (last->kind != PIECE_COMMANDS)
        last->host.end = max_u64(last->host.end, batch->end_ns);
}

bool parts_list_pieces(struct batch *batch)
{
    struct lister lister = {batch, batch->context, .failed = batch->works.count > MAX_WORKS};
    batch->context->pieces.count = 0;
    for (uint32_t i = 0; !lister.failed && i < batch->parts.count; i++) {
        const struct part *part = &batch->parts.items[i];
        add_loose_commands(&lister, 2 * i, part);
        if (part->backend)
            add_split(&lister, part, 2 * i + 1);
        else
            add_copy(&lister, part);
    }
    if (!lister.failed)
        add_loose_commands(&lister, UINT32_MAX, NULL);
    /* ggml may be linked so that none of its calls can be wrapped. */
    struct stamps call = {batch->head.start_ns, batch->end_ns};
    if (!batch->context->pieces.count)
        add_piece(&lister, (struct piece){PIECE_OPAQUE, "unknown", "", .host = call, .busy = call});
    if (!lister.failed)
        settle_times(batch);
    return !lister.failed;
}
