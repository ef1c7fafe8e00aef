/* Feeds each host's chunks to a join of its own, since a flush ends the wait for what that host's last chunk lacked.
 *
 * A chunk is deleted only after a commit has named it. A join holds some runs and requests back for two flushes, so the
 * last two committed chunks stay too. After a restart they are read again, and the history takes only what it lacks. */
#include "analyzer/base/message.h"
#include "analyzer/lttng/folders.h"
#include "analyzer/monitor/chunks.h"
#include "analyzer/monitor/definitions.h"
#include "analyzer/monitor/state.h"
#include "tracepoints/base/plain_text.h"

#include <unistd.h>

enum { REPLAYED_CHUNKS = 2, CHUNKS_BEFORE_INCIDENT = 1 };

/* A capture waits so long for the chunk after its incident. */
#define CAPTURE_WAIT_NS (120 * SECOND_NS)

struct feed {
    struct selection all;
    struct diagnostics diagnostics; /* of the latest chunk */
    struct join *join;
    struct definitions_store *definitions;
    struct outliers outliers;
    GString *labels;
    GQueue chunks; /* the names of those in `seen`, in the order of reading */
    uint64_t read_ns;
    struct capture *capture; /* the open one */
};

static void free_feed(void *data)
{
    struct feed *feed = data;
    store_close(feed->definitions);
    join_free(feed->join);
    outliers_clear(&feed->outliers);
    diagnostics_clear(&feed->diagnostics);
    g_string_free(feed->labels, true);
    g_queue_clear(&feed->chunks);
    g_free(feed);
}

GHashTable *feeds_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_feed);
}

static bool send_spans(void *user, const struct joined_request *request)
{
    const struct monitor *monitor = user;
    if (!monitor->otlp || monitor->replaying)
        return true;
    struct subscriber to = otlp_subscriber(monitor->otlp);
    return to.request(to.user, request);
}

static struct feed *feed_of(struct monitor *monitor, const char *chunk)
{
    g_autofree char *host = g_strndup(chunk, strcspn(chunk, "/"));
    struct feed *feed = g_hash_table_lookup(monitor->feeds, host);
    if (feed)
        return feed;
    feed = g_new0(struct feed, 1);
    feed->join = join_create(&feed->all, &feed->diagnostics);
    struct subscriber subscribers[] = {{0},
                                       {0},
                                       monitor->to_sources,
                                       sensors_subscriber(monitor),
                                       {monitor, .request = send_spans},
                                       history_subscriber(monitor->history)};
    outliers_start(&feed->outliers, subscribers);
    for (size_t i = 0; i < LENGTH_OF(subscribers); i++)
        join_subscribe(feed->join, subscribers[i]);
    g_autofree char *folder = g_build_filename(monitor->dir, "definitions", host, NULL);
    feed->definitions = store_open(folder, feed->join);
    g_autofree char *plain = g_strdup(monitor->options->relay ? host : "");
    plain_text_fix(plain);
    labels_add(feed->labels = g_string_new(""), "host", plain);
    g_hash_table_insert(monitor->feeds, g_steal_pointer(&host), feed);
    return feed;
}

static void keep_chunks(struct monitor *monitor, struct feed *feed, unsigned count)
{
    g_autoptr(GPtrArray) folders = store_folders(feed->definitions, count);
    for (unsigned i = 0; i < folders->len; i++)
        capture_keep(&monitor->captures, feed->capture, folders->pdata[i]);
    for (const GList *link = feed->chunks.tail; link && count; link = link->prev, count--) {
        g_autofree char *path = g_build_filename(monitor->root, link->data, NULL);
        capture_keep(&monitor->captures, feed->capture, path);
    }
}

static void end_capture(struct monitor *monitor, struct feed *feed)
{
    if (feed->capture)
        capture_end(&monitor->captures, g_steal_pointer(&feed->capture));
}

static void count_capture(struct monitor *monitor, enum incident_kind kind, uint64_t count)
{
    g_autoptr(GString) labels = g_string_new("");
    labels_add(labels, "kind", incident_names[kind]);
    metrics_add(monitor->metrics, METRIC_CAPTURES, labels->str, count);
}

/* A capture has the chunk of its incident, and one on each side. The later one may hold a worse incident, which needs
 * a capture of its own. */
static void capture(struct monitor *monitor, struct feed *feed, const struct incident *incident)
{
    const struct context_summary *context = join_context(feed->join, incident->context);
    const char *model = context ? context->event.model : "";
    uint64_t covered_ns = feed->capture ? feed->capture->incident.severity_ns : 0;
    if (feed->capture)
        keep_chunks(monitor, feed, 1);
    end_capture(monitor, feed);
    if (incident->severity_ns > covered_ns && (feed->capture = capture_begin(&monitor->captures, incident, model))) {
        keep_chunks(monitor, feed, 1 + CHUNKS_BEFORE_INCIDENT);
        count_capture(monitor, incident->kind, 1);
    }
}

/* What an earlier monitor has counted is in no metric of this one. */
static void settle(struct monitor *monitor, struct feed *feed)
{
    const struct diagnostics *diagnostics = &feed->diagnostics;
    uint64_t now = real_ns();
    struct incident incident = outliers_take(&feed->outliers, now);
    sources_end_chunk(&monitor->sources, monitor->replaying ? NULL : monitor->metrics, now);
    history_count_loss(monitor->history, &diagnostics->loss, now);
    if (!monitor->replaying) {
        capture(monitor, feed, &incident);
        metrics_add_loss(monitor->metrics, feed->labels->str, &diagnostics->loss);
        if (!diagnostics_are_complete(diagnostics))
            metrics_set(monitor->metrics, METRIC_COMPLETE, "", 0);
        g_autofree char *lost =
            g_strdup_printf("%s could not be counted", count_text(diagnostics->loss.runs, "run").text);
        if (diagnostics->warnings.count || diagnostics->loss.runs)
            monitor_warn(monitor, diagnostics->warnings.count ? diagnostics->warnings.items[0] : lost);
    }
    diagnostics_clear(&feed->diagnostics);
}

static void read_chunk(struct monitor *monitor, char *name)
{
    struct feed *feed = feed_of(monitor, name);
    g_autofree char *path = g_build_filename(monitor->root, name, NULL);
    monitor->replaying = history_begin_chunk(monitor->history, name);
    monitor->sources.join = feed->join;
    monitor->sources.chunk_end_ns = chunk_end_ns(name);
    if (!chunk_read(path, store_sink(feed->definitions), &feed->all, &feed->diagnostics) && !monitor->replaying)
        monitor_count_outage(monitor, "a chunk of the trace could not be read");
    store_end_chunk(feed->definitions);
    join_flush(feed->join, real_ns());
    g_hash_table_add(monitor->seen, name);
    g_queue_push_tail(&feed->chunks, name);
    settle(monitor, feed);
    metrics_add(monitor->metrics, METRIC_CHUNKS, "", !monitor->replaying);
    monitor->fresh_ns = min_u64(max_u64(monitor->fresh_ns, monitor->sources.chunk_end_ns), real_ns());
    monitor->uncommitted_bytes += folder_bytes(path);
    feed->read_ns = monotonic_ns();
    monitor->replaying = false;
}

/* A relay may hold other people's traces too, which must not be deleted. */
static bool is_ours(const struct monitor *monitor, const char *chunk)
{
    return !monitor->options->relay || g_str_has_prefix(strchr(chunk, '/') + 1, "infer");
}

size_t feeds_read(struct monitor *monitor, uint64_t limit_ns, bool *more)
{
    g_autoptr(GPtrArray) names = chunks_list(monitor->root);
    uint64_t start = monotonic_ns();
    size_t count = 0;
    *more = false;
    for (unsigned i = 0; !*more && i < names->len; i++) {
        if (g_hash_table_contains(monitor->seen, names->pdata[i]) || !is_ours(monitor, names->pdata[i]))
            continue;
        *more = count && monotonic_ns() - start > limit_ns;
        if (!*more)
            read_chunk(monitor, g_steal_pointer(&names->pdata[i]));
        count += !*more;
    }
    if (names->len && !g_hash_table_size(monitor->feeds))
        monitor_warn(monitor, "the relay has chunks, but only sessions whose names begin with 'infer' are followed");
    for (enum incident_kind kind = 0; count && kind < INCIDENT_KINDS; kind++)
        count_capture(monitor, kind, 0);
    return count;
}

void feeds_finish(struct monitor *monitor)
{
    GHashTableIter feeds;
    g_hash_table_iter_init(&feeds, monitor->feeds);
    for (struct feed *feed; g_hash_table_iter_next(&feeds, NULL, (void **)&feed);) {
        monitor->sources.join = feed->join;
        join_finish(feed->join);
        settle(monitor, feed);
        end_capture(monitor, feed);
    }
}

/* One that cannot be deleted stays in `seen`, or it would be read again. */
static void delete_chunks(struct monitor *monitor, unsigned kept)
{
    GHashTableIter feeds;
    g_hash_table_iter_init(&feeds, monitor->feeds);
    for (struct feed *feed; g_hash_table_iter_next(&feeds, NULL, (void **)&feed);) {
        if (monotonic_ns() - feed->read_ns > CAPTURE_WAIT_NS)
            end_capture(monitor, feed);
        while (feed->chunks.length > kept) {
            const char *name = g_queue_pop_head(&feed->chunks);
            g_autofree char *path = g_build_filename(monitor->root, name, NULL);
            folder_remove(path);
            if (access(path, F_OK) == 0) {
                monitor_warn(monitor,
                             "the chunks that were read cannot be deleted: let this user write to their folder");
                continue;
            }
            history_forget_chunk(monitor->history, name);
            g_hash_table_remove(monitor->seen, name);
        }
    }
}

/* Where the commit fails, the chunks go all the same: they may be what fills the disk. Their figures wait in memory. */
bool feeds_commit(struct monitor *monitor, bool finished)
{
    bool committed = history_commit(monitor->history, real_ns());
    monitor->uncommitted_bytes = 0;
    metrics_add(monitor->metrics, METRIC_FAILED_COMMITS, "", !committed);
    if (!committed)
        monitor_warn(monitor, "the history cannot be written");
    delete_chunks(monitor, finished && committed ? 0 : REPLAYED_CHUNKS);
    /* The second drops the names of the chunks, or has the room that they took. */
    return committed && !finished ? true : history_commit(monitor->history, real_ns());
}
