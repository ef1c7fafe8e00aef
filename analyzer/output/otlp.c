#include "analyzer/output/otlp.h"

#include "analyzer/base/message.h"
#include "analyzer/base/process.h"
#include "analyzer/output/spans.h"

#include <curl/curl.h>
#include <semaphore.h>
#include <sys/mman.h>

#define SENDER "infer-otlp"

/* A batch is well under the 4 MiB that collectors take. The timeout is the one that OpenTelemetry's exporters have. */
enum { BATCH_BYTES = 1 << 20, BATCHES = OTLP_QUEUE_BYTES / BATCH_BYTES };
enum { TIMEOUT_MS = 10000, STOP_POLLS = 100, POLL_US = 10000 };

struct batch {
    uint64_t spans;
    size_t size;
    uint8_t message[BATCH_BYTES];
};

/* It is in memory that the sender shares. The batches are a ring: those from `finished` up to `sealed` are the
 * sender's, and the next one is being filled. */
struct otlp {
    pid_t sender;
    uint64_t spans; /* all that were given */
    uint64_t sealed;
    sem_t to_send;
    _Atomic uint64_t finished;
    _Atomic uint64_t sent;
    _Atomic uint64_t dropped;
    struct batch batches[BATCHES];
};

struct collector {
    CURL *curl;
    uint8_t reply[32]; /* its beginning */
    size_t reply_size;
    bool failing;
};

/* NULL where the sender has them all. */
static struct batch *open_batch(struct otlp *otlp)
{
    return otlp->sealed - otlp->finished < BATCHES ? &otlp->batches[otlp->sealed % BATCHES] : NULL;
}

static void seal(struct otlp *otlp)
{
    const struct batch *batch = open_batch(otlp);
    if (batch && batch->size) {
        otlp->sealed++;
        sem_post(&otlp->to_send);
    }
}

static bool on_request(void *user, const struct joined_request *request)
{
    struct otlp *otlp = user;
    if (!*request->reason)
        return true;
    g_autoptr(GByteArray) spans = g_byte_array_new();
    unsigned count = spans_add(spans, request);
    otlp->spans += count;
    struct batch *batch = open_batch(otlp);
    if (batch && batch->size + spans->len > BATCH_BYTES) {
        seal(otlp);
        batch = open_batch(otlp);
    }
    if (!batch || spans->len > BATCH_BYTES) {
        otlp->dropped += count;
        return true;
    }
    memcpy(batch->message + batch->size, spans->data, spans->len);
    batch->size += spans->len;
    batch->spans += count;
    return true;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl gives the type */
static size_t keep_reply(char *bytes, size_t size, size_t count, void *user)
{
    struct collector *collector = user;
    size_t kept = MIN(size * count, sizeof collector->reply - collector->reply_size);
    memcpy(collector->reply + collector->reply_size, bytes, kept);
    collector->reply_size += kept;
    return size * count;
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
static uint64_t refused_spans(const struct collector *collector)
{
    enum { PARTIAL_SUCCESS_TAG = 0x0a, REJECTED_SPANS_TAG = 0x08 };
    const uint8_t *at = collector->reply;
    const uint8_t *end = at + collector->reply_size;
    bool any = take_varint(&at, end) == PARTIAL_SUCCESS_TAG && take_varint(&at, end) &&
               take_varint(&at, end) == REJECTED_SPANS_TAG;
    return any ? take_varint(&at, end) : 0;
}

/* Returns how many of its spans the collector took. */
static uint64_t send_batch(struct collector *collector, const struct batch *batch)
{
    long status = 0;
    collector->reply_size = 0;
    curl_easy_setopt(collector->curl, CURLOPT_POSTFIELDSIZE, (long)batch->size);
    curl_easy_setopt(collector->curl, CURLOPT_POSTFIELDS, (const void *)batch->message);
    CURLcode result = curl_easy_perform(collector->curl);
    curl_easy_getinfo(collector->curl, CURLINFO_RESPONSE_CODE, &status);
    bool failed = result != CURLE_OK || status / 100 != 2;
    if (result != CURLE_OK && !collector->failing)
        say("spans are dropped until the collector answers: %s", curl_easy_strerror(result));
    else if (failed && !collector->failing)
        say("spans are dropped until the collector takes them: it answers with status %ld", status);
    else if (!failed && collector->failing)
        say("the collector takes spans again");
    collector->failing = failed;
    return failed ? 0 : batch->spans - min_u64(batch->spans, refused_spans(collector));
}

static _Noreturn void send_batches(struct otlp *otlp, CURLU *url, struct curl_slist *headers)
{
    struct collector collector = {.curl = curl_easy_init()};
    need_memory(collector.curl);
    curl_easy_setopt(collector.curl, CURLOPT_CURLU, url);
    curl_easy_setopt(collector.curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(collector.curl, CURLOPT_TIMEOUT_MS, (long)TIMEOUT_MS);
    curl_easy_setopt(collector.curl, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(collector.curl, CURLOPT_WRITEDATA, &collector);
    for (;; otlp->finished++) {
        TEMP_FAILURE_RETRY(sem_wait(&otlp->to_send));
        struct batch *batch = &otlp->batches[otlp->finished % BATCHES];
        uint64_t sent = send_batch(&collector, batch);
        otlp->sent += sent;
        otlp->dropped += batch->spans - sent;
        batch->spans = batch->size = 0;
    }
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
    struct otlp *otlp = mmap(NULL, sizeof *otlp, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CURLU *parsed = curl_url();
    struct curl_slist *headers = NULL;
    need_memory(otlp != MAP_FAILED && parsed);
    sem_init(&otlp->to_send, true, 0);
    pid_t sender = set_url(parsed, url) && add_headers(&headers) ? process_fork_helper(SENDER) : -1;
    if (!sender)
        send_batches(otlp, parsed, headers);
    curl_url_cleanup(parsed);
    curl_slist_free_all(headers);
    otlp->sender = sender;
    if (sender > 0)
        return otlp;
    otlp_stop(otlp);
    return NULL;
}

struct subscriber otlp_subscriber(struct otlp *otlp)
{
    return (struct subscriber){otlp, .request = on_request};
}

/* While the sender is busy, the open batch goes on filling. */
bool otlp_tend(struct otlp *otlp)
{
    if (otlp->finished == otlp->sealed)
        seal(otlp);
    return process_helper_runs(&otlp->sender, SENDER);
}

struct otlp_counts otlp_counts(const struct otlp *otlp)
{
    return (struct otlp_counts){otlp->sent, otlp->dropped};
}

struct otlp_counts otlp_stop(struct otlp *otlp)
{
    if (!otlp)
        return (struct otlp_counts){0};
    seal(otlp);
    for (int polls = 0; otlp->sender > 0 && otlp->finished < otlp->sealed && polls < STOP_POLLS; polls++)
        g_usleep(POLL_US);
    process_end(otlp->sender);
    struct otlp_counts counts = {otlp->sent, otlp->spans - otlp->sent};
    munmap(otlp, sizeof *otlp);
    return counts;
}
