/* Surveys the inputs, has them decoded in batches, and hands the events on. Where a batch fails, it finds the packets
 * at fault, and decodes the batch again without them, passing over the events that it already has. */
#include "analyzer/base/message.h"
#include "analyzer/input/ctf/decoder.h"

#include <sys/resource.h>
#include <unistd.h>

/* babeltrace2 keeps a file open for each stream of a batch, and takes about 600 KB for each trace. */
enum { BATCH_STREAMS = 128, BATCH_TRACES = 64 };

/* Less is read before anyone could see a line of progress. */
enum { PROGRESS_MIN_BYTES = 2 << 20 };

/* How far a packet has been read. Copies of a packet, as in two snapshots, share one. */
struct reading {
    uint64_t id;
    struct trace *trace; /* these two are NULL for a packet that is not LTTng's */
    const struct packet *packet;
    uint64_t seen;  /* events, in this pass */
    uint64_t taken; /* in any */
    bool ended;
    bool warned;
};

struct ctf {
    struct reader *reader;
    GPtrArray *traces;
    GHashTable *readings;
    size_t batch, batch_end; /* places in `traces` */
    bool second_pass;
    uint64_t first_ns, last_ns; /* of all the inputs, where the selection needs them */
    uint64_t total_bytes, done_bytes;
    bool shows_progress;
    bool has_our_events;
    char *other_event; /* the name of another provider's, or NULL */
};

/* The cursor is left at the line's start, so that a message writes over it. */
static void add_progress(struct ctf *ctf, uint64_t bytes)
{
    if (!ctf->shows_progress)
        return;
    uint64_t shown = ctf->done_bytes ? ctf->done_bytes * 100 / ctf->total_bytes : UINT64_MAX;
    ctf->done_bytes += bytes;
    unsigned percent = (unsigned)(ctf->done_bytes * 100 / ctf->total_bytes);
    if (percent != shown)
        fprintf(stderr, "reading %.0f MB: %u%%\033[K\r", (double)ctf->total_bytes / 1e6, percent);
}

static struct trace *trace_at(const struct ctf *ctf, size_t index)
{
    return ctf->traces->pdata[index];
}

static struct reading *reading_of(struct ctf *ctf, uint64_t id)
{
    struct reading *reading = g_hash_table_lookup(ctf->readings, &id);
    if (!reading) {
        reading = g_new0(struct reading, 1);
        reading->id = id;
        g_hash_table_add(ctf->readings, reading);
    }
    return reading;
}

static bool send_event(struct ctf *ctf, struct reading *reading, const struct record *record)
{
    /* LTTng's clock counts the nanoseconds of CLOCK_MONOTONIC. */
    struct origin origin = {record->text, record->time_ns, .epoch_ns = record->time_ns - record->clock};
    const struct packet *packet = reading->packet;
    if ((packet && (record->clock < packet->header.begin_ns || record->clock > packet->header.end_ns)) ||
        record->type == SENT_DAMAGED_EVENT) {
        if (!reading->warned)
            diagnostics_damage(ctf->reader->diagnostics, "%s is damaged: events that fail their checks were left out",
                               packet ? packet->file->path : "a stream");
        reading->warned = true;
        return true;
    }
    if (packet) {
        struct trace *trace = reading->trace;
        trace->epoch_ns = origin.epoch_ns;
        origin.trace_end_ns = origin.epoch_ns + trace->end;
        origin.in_snapshot = trace->snapshot;
        origin.uncovered = record->clock < trace->covered_from || record->clock > trace->covered_until;
    }
    return ctf->reader->sink.event(ctf->reader->sink.user, record->kind, &record->event, &origin);
}

/* Where the packets are LTTng's, their headers tell the loss better. */
static void count_discards(struct ctf *ctf, const struct record *record)
{
    struct loss *loss = &ctf->reader->diagnostics->loss;
    if (ctf->second_pass || trace_at(ctf, ctf->batch)->metadata.lttng_packets)
        return;
    loss->events = figure_add(loss->events, record->lost.events);
    loss->packets = figure_add(loss->packets, record->lost.packets);
}

static bool take_record(void *user, const struct record *record)
{
    struct ctf *ctf = user;
    if (record->type == SENT_DISCARDS) {
        count_discards(ctf, record);
        return true;
    }
    struct reading *reading = reading_of(ctf, record->packet);
    if (record->type == SENT_PACKET_END) {
        add_progress(ctf, reading->packet && !reading->ended ? reading->packet->size : 0);
        reading->ended = true;
        reading->seen = 0;
        return true;
    }
    if (++reading->seen <= reading->taken)
        return true;
    reading->taken++;
    if (record->type == SENT_OTHER_EVENT && !ctf->other_event)
        ctf->other_event = g_strdup(record->text);
    ctf->has_our_events |= record->type != SENT_OTHER_EVENT;
    return record->type == SENT_OTHER_EVENT || record->type == SENT_NEWER_EVENT || send_event(ctf, reading, record);
}

static void expect_packets(struct ctf *ctf, struct trace *trace)
{
    for (size_t i = 0; i < trace->packets->len; i++) {
        const struct packet *packet = trace->packets->pdata[i];
        struct reading *reading = reading_of(ctf, packet_id(packet->header.stream, packet->header.begin_ns));
        ctf->total_bytes += !reading->packet && packet->file->has_events ? packet->size : 0;
        reading->trace = trace;
        reading->packet = packet;
    }
}

static void send_counters(const struct sink *sink, const struct trace *trace)
{
    for (size_t i = 0; i < trace->packets->len; i++) {
        struct packet_counters counters = ((const struct packet *)trace->packets->pdata[i])->header;
        counters.begin_ns += trace->epoch_ns;
        counters.end_ns += trace->epoch_ns;
        sink->packet(sink->user, &counters);
    }
}

static bool was_read(struct ctf *ctf, const struct stream_file *file)
{
    for (size_t i = 0; file->has_events && i < file->packets->len; i++) {
        const struct packet *packet = packet_at(file, i);
        if (!packet->bad && !reading_of(ctf, packet_id(packet->header.stream, packet->header.begin_ns))->ended)
            return false;
    }
    return true;
}

/* The library can end a stream early and report no error. NULL where every known packet of the batch was read. */
static const struct stream_file *first_unread(struct ctf *ctf)
{
    for (size_t t = ctf->batch; t < ctf->batch_end; t++) {
        const struct trace *trace = trace_at(ctf, t);
        for (size_t i = 0; trace->metadata.lttng_packets && !trace->unreadable && i < trace->files->len; i++)
            if (!was_read(ctf, trace->files->pdata[i]))
                return trace->files->pdata[i];
    }
    return NULL;
}

/* Most of a short program's streams are empty, one for each CPU that it never ran on. Those have only their times. */
static enum decode_result decode_batch(struct ctf *ctf, enum decode_job job, record_fn *take)
{
    struct staging staging = {0};
    for (size_t t = ctf->batch; t < ctf->batch_end; t++) {
        const struct trace *trace = trace_at(ctf, t);
        if (trace->unreadable)
            continue;
        staging_add_trace(&staging, trace);
        for (size_t i = 0; i < trace->files->len; i++) {
            const struct stream_file *file = trace->files->pdata[i];
            if (file->has_events || job == DECODE_TIMES)
                staging_add_packets(&staging, file, 0, file->packets->len);
        }
    }
    enum decode_result result = staging.files || staging.failed ? decoder_run(&staging, job, take, ctf) : DECODE_DONE;
    staging_remove(&staging);
    return result == DECODE_DONE && job == DECODE_EVENTS && first_unread(ctf) ? DECODE_FAILED : result;
}

static bool salvage_batch(struct ctf *ctf)
{
    struct diagnostics *diagnostics = ctf->reader->diagnostics;
    bool ok = true;
    for (size_t t = ctf->batch; ok && t < ctf->batch_end; t++) {
        struct trace *trace = trace_at(ctf, t);
        ok = salvage_metadata(trace, diagnostics);
        for (size_t i = 0; ok && !trace->unreadable && i < trace->files->len; i++)
            ok = was_read(ctf, trace->files->pdata[i]) || salvage_file(trace, trace->files->pdata[i], diagnostics);
    }
    GHashTableIter readings;
    g_hash_table_iter_init(&readings, ctf->readings);
    for (void *reading; g_hash_table_iter_next(&readings, &reading, NULL);)
        ((struct reading *)reading)->seen = 0;
    return ok;
}

static bool read_batch(struct ctf *ctf)
{
    ctf->second_pass = false;
    enum decode_result result = decode_batch(ctf, DECODE_EVENTS, take_record);
    ctf->second_pass = true;
    if (result == DECODE_FAILED)
        result = salvage_batch(ctf) ? decode_batch(ctf, DECODE_EVENTS, take_record) : DECODE_STOPPED;
    if (result == DECODE_FAILED)
        diagnostics_damage(ctf->reader->diagnostics, "%s was not read to its end (babeltrace2: %s)",
                           first_unread(ctf) ? first_unread(ctf)->path : "the input", decoder_problem());
    return result != DECODE_STOPPED;
}

/* Moves on to the next batch, or after the last returns false and starts over. The traces are in the order of time, so
 * two sessions' traces of one program mostly share a batch. One that is not LTTng's is a batch of its own, since
 * babeltrace2 refuses to merge clocks that count from different origins. */
static bool next_batch(struct ctf *ctf)
{
    struct rlimit files = {.rlim_max = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    size_t first = ctf->batch = ctf->batch_end;
    size_t end = first;
    for (size_t streams = 0; end < ctf->traces->len && end - first < BATCH_TRACES; end++) {
        streams += trace_at(ctf, end)->last_packets->len;
        bool mixes = trace_at(ctf, first)->metadata.lttng_packets && trace_at(ctf, end)->metadata.lttng_packets;
        if (end > first && (!mixes || streams > min_u64(BATCH_STREAMS, files.rlim_max / 2)))
            break;
    }
    ctf->batch_end = end > first ? end : 0;
    return end > first;
}

static bool read_traces(struct ctf *ctf)
{
    for (size_t i = 0; i < ctf->traces->len; i++)
        expect_packets(ctf, trace_at(ctf, i));
    ctf->shows_progress = ctf->total_bytes >= PROGRESS_MIN_BYTES && isatty(STDERR_FILENO);
    add_progress(ctf, 0);
    bool ok = true;
    while (ok && next_batch(ctf))
        ok = read_batch(ctf);
    if (ctf->shows_progress)
        fputs("\033[K", stderr);
    for (size_t i = 0; i < ctf->traces->len; i++)
        send_counters(&ctf->reader->sink, trace_at(ctf, i));
    return ok;
}

static bool take_times(void *user, const struct record *record)
{
    struct ctf *ctf = user;
    ctf->first_ns = min_u64(ctf->first_ns, record->times.begin_ns);
    ctf->last_ns = max_u64(ctf->last_ns, record->times.end_ns);
    return true;
}

static bool settle_times(struct ctf *ctf)
{
    if (!selection_is_relative(ctf->reader->selection) || !ctf->traces->len)
        return true;
    while (next_batch(ctf))
        if (decode_batch(ctf, DECODE_TIMES, take_times) == DECODE_STOPPED)
            return false;
    if (ctf->first_ns > ctf->last_ns)
        return FAILED("the input does not say when it begins and ends: give --since and --until as dates");
    selection_settle(ctf->reader->selection, ctf->first_ns, ctf->last_ns);
    return true;
}

/* Nothing is a result only where the caller allows it, and not where every trace was lost to damage. */
static bool check_not_empty(const struct ctf *ctf)
{
    const struct diagnostics *diagnostics = ctf->reader->diagnostics;
    if (ctf->has_our_events || (ctf->reader->may_be_empty && (ctf->traces->len || !diagnostics->damaged)))
        return true;
    if (diagnostics->damaged)
        return diagnostics_give_up(diagnostics);
    if (ctf->other_event)
        return FAILED("this is not a trace of infer: it has events such as %s, but none of infer:*; "
                      "enable those with `lttng enable-event -u 'infer:*'`",
                      ctf->other_event);
    return FAILED("the trace is empty: the session may still hold its events (`lttng stop` it first), or "
                  "`lttng enable-event -u 'infer:*'` was left out, or no model ran after `lttng start`");
}

bool ctf_read(char *const *inputs, struct reader *reader)
{
    g_autoptr(GHashTable) readings = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    struct ctf ctf = {reader, .readings = readings, .first_ns = UINT64_MAX};
    g_autoptr(GPtrArray) traces = ctf.traces = survey_inputs(inputs, reader->diagnostics, &ctf.other_event);
    sigset_t mask = decoder_hold_signals();
    bool ok = traces && graph_load_plugins() && settle_times(&ctf) && read_traces(&ctf) && check_not_empty(&ctf);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    g_free(ctf.other_event);
    return ok;
}
