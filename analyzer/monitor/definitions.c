#include "analyzer/monitor/definitions.h"

#include "analyzer/base/message.h"
#include "analyzer/input/ctf/ctf.h"
#include "analyzer/lttng/folders.h"
#include "analyzer/output/ctf.h"
#include "tracepoints/schema/codec.h"

#include <inttypes.h>
#include <unistd.h>

/* Past these limits, those that were heard of longest ago go. A context that has ended stays for the last capture. */
enum { CONTEXTS_MAX = 64, PLANS_MAX = 128, ENDED_CHUNKS = 4 };

/* One file of a trace: a plan's events, or with id 0 the context's. */
struct stream {
    uint64_t id;
    uint64_t heard; /* the number of a chunk */
    uint32_t words; /* so many of its plan's have come, from the first on */
    bool whole;
    GByteArray *unsaved;
};

struct kept_context {
    uint64_t id;
    uint64_t heard;
    bool ended;
    bool forgotten;          /* by the join, which needs its plans again */
    union event description; /* its `context` is 0 until it has come */
    struct string_pool strings;
    char *folder;
    char *metadata; /* NULL once it is saved */
    GHashTable *streams;
};

struct definitions_store {
    char *folder;
    struct join *join;
    struct sink join_sink;
    GHashTable *contexts;
    uint64_t chunk; /* its number; 0 while the folder is taken up */
};

static void free_stream(void *data)
{
    struct stream *stream = data;
    g_clear_pointer(&stream->unsaved, g_byte_array_unref);
    g_free(stream);
}

static void free_context(void *data)
{
    struct kept_context *context = data;
    g_hash_table_unref(context->streams);
    string_pool_clear(&context->strings);
    g_free(context->metadata);
    g_free(context->folder);
    g_free(context);
}

static struct kept_context *add_context(struct definitions_store *store, uint64_t id, const struct origin *origin)
{
    struct kept_context *context = g_new(struct kept_context, 1);
    *context = (struct kept_context){id, .folder = g_strdup_printf("%s/%016" PRIx64, store->folder, id),
                                     .metadata = ctf_metadata(origin),
                                     .streams = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_stream, NULL)};
    g_hash_table_add(store->contexts, context);
    return context;
}

static const union event *keep_description(struct kept_context *context, const struct context_event *event)
{
    struct context_event *copy = &context->description.context;
    *copy = *event;
    copy->run = FIGURE_UNKNOWN; /* or all runs since then would count as lost */
    const char **texts[] = {CONTEXT_TEXTS(copy)};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        need_memory((*texts[i] = string_pool_add(&context->strings, *texts[i])));
    return &context->description;
}

static void keep(struct definitions_store *store, struct kept_context *context, enum event_type type,
                 const union event *event, const struct origin *origin)
{
    uint64_t id = type == EVENT_PLAN ? event->plan.plan : 0;
    struct chunk chunk = type == EVENT_PLAN ? event->plan.chunk : (struct chunk){0};
    struct stream *stream = g_hash_table_lookup(context->streams, &id);
    if (!stream) {
        stream = g_new(struct stream, 1);
        *stream = (struct stream){id, .unsaved = g_byte_array_new()};
        g_hash_table_add(context->streams, stream);
    }
    stream->heard = id ? store->chunk : UINT64_MAX;
    /* Where a part was lost, the next repeat fills the hole. */
    if (stream->whole || chunk.offset != stream->words || chunk.total > PAYLOAD_MAX_WORDS)
        return;
    if (type == EVENT_CONTEXT)
        event = keep_description(context, &event->context);
    ctf_add_event(stream->unsaved, type, event, origin);
    stream->words += chunk.count;
    stream->whole = stream->words >= chunk.total;
}

static bool take_event(void *user, enum event_type type, const union event *event, const struct origin *origin)
{
    struct definitions_store *store = user;
    uint64_t id = event->context.context; /* every event begins with it */
    struct kept_context *context = g_hash_table_lookup(store->contexts, &id);
    const struct sink *join = &store->join_sink;
    if (context && context->heard != store->chunk && !join_context(store->join, id)) {
        context->forgotten = true;
        if (context->description.context.context &&
            !join->event(join->user, EVENT_CONTEXT, &context->description, origin))
            return false;
    }
    if (type == EVENT_CONTEXT || type == EVENT_PLAN) {
        context = context ? context : add_context(store, id, origin);
        keep(store, context, type, event, origin);
    }
    if (context) {
        context->heard = store->chunk;
        context->ended |= type == EVENT_CONTEXT_END;
    }
    return !store->chunk || join->event(join->user, type, event, origin);
}

static void take_packet(void *user, const struct packet_counters *packet)
{
    const struct definitions_store *store = user;
    if (store->chunk)
        store->join_sink.packet(store->join_sink.user, packet);
}

struct sink store_sink(struct definitions_store *store)
{
    return (struct sink){store, take_event, .packet = take_packet};
}

/* What cannot be read costs only the runs up to the writer's next repeat, and those are counted. */
static void read_folder(const char *folder, struct sink sink)
{
    struct diagnostics unheeded = {0};
    struct selection all = {0};
    if (folder_has_files(folder))
        ctf_read((char *[]){(char *)folder, NULL}, &(struct reader){sink, &unheeded, &all, .may_be_empty = true});
    diagnostics_clear(&unheeded);
}

static char *path_of(const struct kept_context *context, const struct stream *stream)
{
    return g_strdup_printf("%s/%016" PRIx64, context->folder, stream->id);
}

/* A reader passes over a hidden file, so a kill leaves no half of one. Captures keep their links to the old. */
static bool save_file(const struct kept_context *context, const char *path, const void *bytes, size_t size)
{
    g_autofree char *hidden = g_build_filename(context->folder, ".new", NULL);
    return access(path, F_OK) == 0 ||
           (g_mkdir_with_parents(context->folder, 0777) == 0 &&
            g_file_set_contents_full(hidden, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0666, NULL) &&
            rename(hidden, path) == 0);
}

/* On a full disk, it tries again after the next chunk. */
static void save(struct kept_context *context)
{
    g_autofree char *metadata = context->metadata ? g_build_filename(context->folder, "metadata", NULL) : NULL;
    if (metadata && !save_file(context, metadata, context->metadata, strlen(context->metadata)))
        return;
    g_clear_pointer(&context->metadata, g_free);
    GHashTableIter streams;
    g_hash_table_iter_init(&streams, context->streams);
    for (struct stream *stream; g_hash_table_iter_next(&streams, (void **)&stream, NULL);) {
        g_autofree char *path = stream->whole && stream->unsaved ? path_of(context, stream) : NULL;
        if (path && save_file(context, path, stream->unsaved->data, stream->unsaved->len))
            g_clear_pointer(&stream->unsaved, g_byte_array_unref);
    }
}

static int compare_streams(const void *a, const void *b)
{
    return COMPARE(((const struct stream *)b)->heard, ((const struct stream *)a)->heard);
}

static int compare_contexts(const void *a, const void *b)
{
    return COMPARE(((const struct kept_context *)b)->heard, ((const struct kept_context *)a)->heard);
}

static void drop_old_plans(struct kept_context *context)
{
    g_autoptr(GList) streams = g_list_sort(g_hash_table_get_keys(context->streams), compare_streams);
    for (const GList *old = g_list_nth(streams, PLANS_MAX); old; old = old->next) {
        g_autofree char *path = path_of(context, old->data);
        unlink(path);
        g_hash_table_remove(context->streams, old->data);
    }
}

void store_end_chunk(struct definitions_store *store)
{
    g_autoptr(GList) contexts = g_list_sort(g_hash_table_get_keys(store->contexts), compare_contexts);
    size_t kept = 0;
    for (const GList *link = contexts; link; link = link->next) {
        struct kept_context *context = link->data;
        if (context->forgotten)
            read_folder(context->folder, store->join_sink);
        context->forgotten = false;
        if (context->ended ? store->chunk > context->heard + ENDED_CHUNKS : ++kept > CONTEXTS_MAX) {
            folder_remove(context->folder);
            g_hash_table_remove(store->contexts, context);
        } else {
            drop_old_plans(context);
            save(context);
        }
    }
    store->chunk++;
}

GPtrArray *store_folders(const struct definitions_store *store, uint64_t chunks)
{
    GPtrArray *folders = g_ptr_array_new();
    GHashTableIter contexts;
    g_hash_table_iter_init(&contexts, store->contexts);
    for (struct kept_context *context; g_hash_table_iter_next(&contexts, (void **)&context, NULL);)
        if (context->heard && context->heard + chunks >= store->chunk)
            g_ptr_array_add(folders, context->folder);
    return folders;
}

struct definitions_store *store_open(const char *folder, struct join *join)
{
    struct definitions_store *store = g_new(struct definitions_store, 1);
    *store =
        (struct definitions_store){g_strdup(folder), join, join_sink(join),
                                   .contexts = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_context, NULL)};
    read_folder(folder, store_sink(store));
    store_end_chunk(store);
    return store;
}

void store_close(struct definitions_store *store)
{
    g_hash_table_unref(store->contexts);
    g_free(store->folder);
    g_free(store);
}
