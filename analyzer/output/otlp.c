#include "analyzer/output/otlp.h"

#include "analyzer/base/message.h"
#include "analyzer/output/spans.h"

#include <curl/curl.h>
#include <signal.h>

/* A batch is well under the 4 MiB that collectors take. The timeout is the one that OpenTelemetry's exporters have. */
enum { BATCH_BYTES = 1 << 20, TIMEOUT_MS = 10000, STOP_US = 1000000, GATHER_US = 100000 };

/* The thread frees it, so it is one plain allocation. Older GLibs free their containers under a lock, and a child
 * that is forked at that moment would find it held. */
struct batch {
    GList link;
    uint64_t spans;
    size_t size;
    uint8_t message[];
};

struct otlp {
    GThread *thread;
    /* These are the thread's. */
    CURL *curl;
    CURLU *url;
    struct curl_slist *headers;
    uint8_t reply[32]; /* its beginning */
    size_t reply_size;
    bool failing;

    GMutex lock; /* for the rest */
    GCond changed;
    GQueue batches;
    struct otlp_counts counts;
    int64_t deadline_us; /* 0 until it is told to stop */
};

/* NULL where the queue is full. */
static struct batch *batch_with_room(struct otlp *otlp, size_t size)
{
    struct batch *batch = g_queue_peek_tail(&otlp->batches);
    if (batch && batch->size + size <= BATCH_BYTES)
        return batch;
    if (otlp->batches.length == OTLP_QUEUE_BYTES / BATCH_BYTES)
        return NULL;
    batch = g_malloc(sizeof *batch + MAX(size, BATCH_BYTES));
    *batch = (struct batch){.link.data = batch};
    g_queue_push_tail_link(&otlp->batches, &batch->link);
    g_cond_signal(&otlp->changed);
    return batch;
}

static bool on_request(void *user, const struct joined_request *request)
{
    struct otlp *otlp = user;
    if (!*request->reason)
        return true;
    g_autoptr(GByteArray) spans = g_byte_array_new();
    unsigned count = spans_add(spans, request);
    g_mutex_lock(&otlp->lock);
    struct batch *batch = batch_with_room(otlp, spans->len);
    if (batch) {
        memcpy(batch->message + batch->size, spans->data, spans->len);
        batch->size += spans->len;
    }
    *(batch ? &batch->spans : &otlp->counts.dropped) += count;
    g_mutex_unlock(&otlp->lock);
    return true;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl gives the type */
static size_t keep_reply(char *bytes, size_t size, size_t count, void *user)
{
    struct otlp *otlp = user;
    size_t kept = MIN(size * count, sizeof otlp->reply - otlp->reply_size);
    memcpy(otlp->reply + otlp->reply_size, bytes, kept);
    otlp->reply_size += kept;
    return size * count;
}

static int is_overdue(void *user, G_GNUC_UNUSED curl_off_t down_total, G_GNUC_UNUSED curl_off_t down,
                      G_GNUC_UNUSED curl_off_t up_total, G_GNUC_UNUSED curl_off_t up)
{
    struct otlp *otlp = user;
    g_mutex_lock(&otlp->lock);
    bool overdue = otlp->deadline_us && g_get_monotonic_time() > otlp->deadline_us;
    g_mutex_unlock(&otlp->lock);
    return overdue;
}

static uint64_t take_varint(const uint8_t **at, const uint8_t *end)
{
    uint64_t value = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        value |= (uint64_t)(**at & 0x7f) << shift;
        if (!(*(*at)++ & 0x80))
            break;
    }
    return value;
}

/* A reply's first field, if it has one, is a message whose first field counts the spans that were refused. */
static uint64_t refused_spans(const struct otlp *otlp)
{
    enum { PARTIAL_SUCCESS_TAG = 0x0a, REJECTED_SPANS_TAG = 0x08 };
    const uint8_t *at = otlp->reply;
    const uint8_t *end = at + otlp->reply_size;
    bool any = take_varint(&at, end) == PARTIAL_SUCCESS_TAG && take_varint(&at, end) &&
               take_varint(&at, end) == REJECTED_SPANS_TAG;
    return any ? take_varint(&at, end) : 0;
}

/* Returns how many of its spans the collector took. */
static uint64_t send_batch(struct otlp *otlp, const struct batch *batch)
{
    long status = 0;
    otlp->reply_size = 0;
    curl_easy_setopt(otlp->curl, CURLOPT_POSTFIELDSIZE, (long)batch->size);
    curl_easy_setopt(otlp->curl, CURLOPT_POSTFIELDS, (const void *)batch->message);
    CURLcode result = is_overdue(otlp, 0, 0, 0, 0) ? CURLE_ABORTED_BY_CALLBACK : curl_easy_perform(otlp->curl);
    result = result == CURLE_ABORTED_BY_CALLBACK ? CURLE_OPERATION_TIMEDOUT : result;
    curl_easy_getinfo(otlp->curl, CURLINFO_RESPONSE_CODE, &status);
    bool failed = result != CURLE_OK || status / 100 != 2;
    if (result != CURLE_OK && !otlp->failing)
        say("spans are dropped until the collector answers: %s", curl_easy_strerror(result));
    else if (failed && !otlp->failing)
        say("spans are dropped until the collector takes them: it answers with status %ld", status);
    else if (!failed && otlp->failing)
        say("the collector takes spans again");
    otlp->failing = failed;
    return failed ? 0 : batch->spans - min_u64(batch->spans, refused_spans(otlp));
}

static void *send_batches(void *user)
{
    struct otlp *otlp = user;
    g_mutex_lock(&otlp->lock);
    while (otlp->batches.length || !otlp->deadline_us) {
        if (!otlp->batches.length) {
            g_cond_wait(&otlp->changed, &otlp->lock);
            continue;
        }
        /* A flush gives out many requests at once, which can share a batch. */
        if (otlp->batches.length == 1 && !otlp->deadline_us)
            g_cond_wait_until(&otlp->changed, &otlp->lock, g_get_monotonic_time() + GATHER_US);
        g_autofree struct batch *batch = g_queue_pop_head_link(&otlp->batches)->data;
        g_mutex_unlock(&otlp->lock);
        uint64_t sent = send_batch(otlp, batch);
        g_mutex_lock(&otlp->lock);
        otlp->counts.sent += sent;
        otlp->counts.dropped += batch->spans - sent;
    }
    g_mutex_unlock(&otlp->lock);
    return NULL;
}

static bool set_url(CURLU *parsed, const char *url)
{
    char *path = NULL;
    bool ok = (g_str_has_prefix(url, "http://") || g_str_has_prefix(url, "https://")) &&
              curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
              curl_url_get(parsed, CURLUPART_PATH, &path, 0) == CURLUE_OK &&
              (strcmp(path, "/") != 0 || curl_url_set(parsed, CURLUPART_PATH, "/v1/traces", 0) == CURLUE_OK);
    curl_free(path);
    return ok || FAILED("--otlp takes a collector's address for OTLP over HTTP, such as http://localhost:4318");
}

/* The variable is OpenTelemetry's own, for a key that the collector asks for. Its values are never said. */
static bool add_headers(struct curl_slist **headers)
{
    const char *given = g_getenv("OTEL_EXPORTER_OTLP_HEADERS");
    g_autofree char *all = g_strconcat("Content-Type=application/x-protobuf,Expect=,", given, NULL);
    g_auto(GStrv) pairs = g_strsplit(all, ",", -1);
    for (char **pair = pairs; *pair; pair++) {
        g_autofree char *header = g_uri_unescape_string(g_strstrip(*pair), NULL);
        if (!**pair)
            continue;
        if (!header || !strchr(header, '=') || strpbrk(header, "\r\n"))
            return FAILED("OTEL_EXPORTER_OTLP_HEADERS takes name=value pairs, joined by ',' and encoded as in a URL");
        *strchr(header, '=') = ':';
        *headers = curl_slist_append(*headers, header);
        need_memory(*headers);
    }
    return true;
}

struct otlp *otlp_start(const char *url)
{
    struct otlp *otlp = g_new0(struct otlp, 1);
    g_mutex_init(&otlp->lock);
    g_cond_init(&otlp->changed);
    otlp->curl = curl_easy_init();
    otlp->url = curl_url();
    need_memory(otlp->curl && otlp->url);
    if (!set_url(otlp->url, url) || !add_headers(&otlp->headers)) {
        otlp_stop(otlp);
        return NULL;
    }
    curl_easy_setopt(otlp->curl, CURLOPT_CURLU, otlp->url);
    curl_easy_setopt(otlp->curl, CURLOPT_HTTPHEADER, otlp->headers);
    curl_easy_setopt(otlp->curl, CURLOPT_TIMEOUT_MS, (long)TIMEOUT_MS);
    curl_easy_setopt(otlp->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(otlp->curl, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(otlp->curl, CURLOPT_WRITEDATA, otlp);
    curl_easy_setopt(otlp->curl, CURLOPT_XFERINFOFUNCTION, is_overdue);
    curl_easy_setopt(otlp->curl, CURLOPT_XFERINFODATA, otlp);
    curl_easy_setopt(otlp->curl, CURLOPT_NOPROGRESS, 0L);
    /* Signals are for the main thread. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    otlp->thread = g_thread_new("otlp", send_batches, otlp);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return otlp;
}

struct subscriber otlp_subscriber(struct otlp *otlp)
{
    return (struct subscriber){otlp, .request = on_request};
}

struct otlp_counts otlp_counts(struct otlp *otlp)
{
    g_mutex_lock(&otlp->lock);
    struct otlp_counts counts = otlp->counts;
    g_mutex_unlock(&otlp->lock);
    return counts;
}

struct otlp_counts otlp_stop(struct otlp *otlp)
{
    if (!otlp)
        return (struct otlp_counts){0};
    g_mutex_lock(&otlp->lock);
    otlp->deadline_us = g_get_monotonic_time() + STOP_US;
    g_cond_signal(&otlp->changed);
    g_mutex_unlock(&otlp->lock);
    if (otlp->thread)
        g_thread_join(otlp->thread);
    struct otlp_counts counts = otlp->counts;
    curl_easy_cleanup(otlp->curl);
    curl_url_cleanup(otlp->url);
    curl_slist_free_all(otlp->headers);
    g_cond_clear(&otlp->changed);
    g_mutex_clear(&otlp->lock);
    g_free(otlp);
    return counts;
}
