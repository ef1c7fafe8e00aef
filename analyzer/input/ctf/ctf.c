/* Surveys the inputs, has them decoded in batches, and hands the events on. Where a batch fails, it finds the packets
 * at fault, and decodes the batch again without them, passing over the events that it already has. */
#include "analyzer/input/ctf/ctf.h"

#include "analyzer/base/message.h"
#include "analyzer/input/ctf/progress.h"
#include "analyzer/input/ctf/repair/salvage.h"

#include <sys/resource.h>

/* babeltrace2 keeps a file open for each stream of a batch, and takes about 600 KB for each trace. */
enum { BATCH_STREAMS = 128, BATCH_TRACES = 64 };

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
    struct survey survey;
    struct decoder decoder;
    GHashTable *readings;
    struct progress progress;
    struct trace **batch;
    struct trace **batch_end;
    bool second_pass;
    uint64_t first_ns; /* these two are of all the inputs, where the selection needs them */
    uint64_t last_ns;
    uint64_t our_events;
    char *other_name; /* of an event of another provider, or NULL */
};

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
    if ((packet && (record->clock < packet->begin || record->clock > packet->end)) ||
        record->type == SENT_DAMAGED_EVENT) {
        if (!reading->warned)
            diagnostics_damage(ctf->reader->diagnostics, "%s is damaged: events that fail their checks were left out",
                               packet ? packet->file->path : "a stream");
        reading->warned = true;
        return true;
    }
    if (packet) {
        const struct streams *streams = &reading->trace->streams;
        reading->trace->epoch_ns = origin.epoch_ns;
        origin.trace_end_ns = origin.epoch_ns + streams->end;
        origin.in_snapshot = streams->snapshot;
        origin.uncovered = record->clock < streams->covered_from || record->clock > streams->covered_until;
    }
    return ctf->reader->sink.event(ctf->reader->sink.user, record->kind, &record->event, &origin);
}

/* Where the packets are LTTng's, their headers tell the loss better. */
static void count_discards(struct ctf *ctf, const struct record *record)
{
    struct loss *loss = &ctf->reader->diagnostics->loss;
    if (ctf->second_pass || (*ctf->batch)->metadata.lttng_packets)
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
        progress_add(&ctf->progress, reading->packet && !reading->ended ? reading->packet->size : 0);
        reading->ended = true;
        reading->seen = 0;
        return true;
    }
    if (++reading->seen <= reading->taken)
        return true;
    reading->taken++;
    if (record->type == SENT_OTHER_EVENT && !ctf->other_name)
        ctf->other_name = g_strdup(record->text);
    ctf->our_events += record->type != SENT_OTHER_EVENT;
    return record->type == SENT_OTHER_EVENT || record->type == SENT_NEWER_EVENT || send_event(ctf, reading, record);
}

/* Returns the bytes that are to be decoded. */
static uint64_t expect_packets(struct ctf *ctf, struct trace *trace)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < trace->streams.packets->len; i++) {
        const struct packet *packet = trace->streams.packets->pdata[i];
        struct reading *reading = reading_of(ctf, packet_id(packet->stream, packet->begin));
        bytes += !reading->packet && packet->file->has_events ? packet->size : 0;
        reading->trace = trace;
        reading->packet = packet;
    }
    return bytes;
}

static bool was_read(struct ctf *ctf, const struct stream_file *file)
{
    for (size_t i = 0; file->has_events && i < file->packets->len; i++) {
        const struct packet *packet = packet_at(file, i);
        if (!packet->bad && !reading_of(ctf, packet_id(packet->stream, packet->begin))->ended)
            return false;
    }
    return true;
}

/* The library can end a stream early and report no error. NULL where every known packet of the batch was read. */
static const char *first_unread(struct ctf *ctf)
{
    for (struct trace **trace = ctf->batch; trace < ctf->batch_end; trace++) {
        for (size_t i = 0; (*trace)->metadata.lttng_packets && !(*trace)->unreadable && i < (*trace)->files->len; i++) {
            const struct stream_file *file = (*trace)->files->pdata[i];
            if (!was_read(ctf, file))
                return file->path;
        }
    }
    return NULL;
}

/* Most of a short program's streams are empty, one for each CPU that it never ran on. Those have only their times. */
static enum decode_result decode_batch(struct ctf *ctf, enum decode_job job, record_fn *take)
{
    struct staging staging = {0};
    bool ok = true;
    for (struct trace **trace = ctf->batch; ok && trace < ctf->batch_end; trace++) {
        ok = (*trace)->unreadable || staging_add_trace(&staging, *trace);
        for (size_t i = 0; ok && !(*trace)->unreadable && i < (*trace)->files->len; i++) {
            const struct stream_file *file = (*trace)->files->pdata[i];
            if (file->has_events || job == DECODE_TIMES)
                ok = staging_add_packets(&staging, file, 0, file->packets->len);
        }
    }
    enum decode_result result = ok ? DECODE_DONE : DECODE_STOPPED;
    if (ok && staging.files)
        result = decoder_run(&ctf->decoder, &staging, job, take, ctf);
    staging_clear(&staging);
    return result == DECODE_DONE && job == DECODE_EVENTS && first_unread(ctf) ? DECODE_FAILED : result;
}

static bool salvage_batch(struct ctf *ctf)
{
    struct diagnostics *diagnostics = ctf->reader->diagnostics;
    bool ok = true;
    for (struct trace **trace = ctf->batch; ok && trace < ctf->batch_end; trace++) {
        ok = salvage_metadata(&ctf->decoder, *trace, diagnostics);
        for (size_t i = 0; ok && !(*trace)->unreadable && i < (*trace)->files->len; i++) {
            struct stream_file *file = (*trace)->files->pdata[i];
            ok = was_read(ctf, file) || salvage_file(&ctf->decoder, *trace, file, diagnostics);
        }
    }
    GHashTableIter readings;
    g_hash_table_iter_init(&readings, ctf->readings);
    for (void *reading; g_hash_table_iter_next(&readings, &reading, NULL);)
        ((struct reading *)reading)->seen = 0;
    return ok;
}

static bool read_batch(struct ctf *ctf)
{
    enum decode_result result = decode_batch(ctf, DECODE_EVENTS, take_record);
    ctf->second_pass = result == DECODE_FAILED;
    if (ctf->second_pass)
        result = salvage_batch(ctf) ? decode_batch(ctf, DECODE_EVENTS, take_record) : DECODE_STOPPED;
    ctf->second_pass = false;
    const char *path = first_unread(ctf);
    if (result == DECODE_FAILED)
        diagnostics_damage(ctf->reader->diagnostics, "%s was not read to its end (babeltrace2: %s)",
                           path ? path : "the input", ctf->decoder.problem);
    return result != DECODE_STOPPED;
}

/* Moves on to the next batch, or returns false after the last. A trace that is not LTTng's is a batch of its own,
 * since babeltrace2 refuses to merge clocks that count from different origins. */
static bool next_batch(struct ctf *ctf)
{
    struct trace **first = (struct trace **)ctf->survey.traces->pdata;
    size_t next = ctf->batch ? (size_t)(ctf->batch_end - first) : 0;
    struct rlimit files = {.rlim_max = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    ctf->batch = next < ctf->survey.traces->len ? first + next : NULL;
    for (size_t count = 0, streams = 0; next < ctf->survey.traces->len && count < BATCH_TRACES; count++) {
        streams += first[next]->streams.last_packets->len;
        if (count && (streams > min_u64(BATCH_STREAMS, files.rlim_max / 2) || !first[next]->metadata.lttng_packets ||
                      !(*ctf->batch)->metadata.lttng_packets))
            break;
        ctf->batch_end = first + ++next;
    }
    return ctf->batch;
}

static int compare_beginnings(const void *a, const void *b)
{
    uint64_t left = (*(const struct trace *const *)a)->streams.begin;
    uint64_t right = (*(const struct trace *const *)b)->streams.begin;
    return (left > right) - (left < right);
}

/* In the order of time, two sessions' traces of one program mostly share a batch, and little has to wait. */
static bool read_traces(struct ctf *ctf)
{
    GPtrArray *traces = ctf->survey.traces;
    uint64_t bytes = 0;
    g_ptr_array_sort(traces, compare_beginnings);
    for (size_t i = 0; i < traces->len; i++)
        bytes += expect_packets(ctf, traces->pdata[i]);
    progress_start(&ctf->progress, bytes);
    bool ok = true;
    while (ok && next_batch(ctf))
        ok = read_batch(ctf);
    progress_stop(&ctf->progress);
    for (size_t i = 0; i < traces->len; i++) {
        const struct trace *trace = traces->pdata[i];
        streams_send_counters(&trace->streams, trace->epoch_ns, &ctf->reader->sink);
    }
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
    if (!selection_is_relative(ctf->reader->selection) || !ctf->survey.traces->len)
        return true;
    while (next_batch(ctf))
        if (decode_batch(ctf, DECODE_TIMES, take_times) == DECODE_STOPPED)
            return false;
    if (ctf->first_ns > ctf->last_ns)
        return FAILED("the input does not say when it begins and ends: give --since and --until as dates");
    selection_settle(ctf->reader->selection, ctf->first_ns, ctf->last_ns);
    return true;
}

static bool has_our_events(const struct ctf *ctf)
{
    if (ctf->our_events || ctf->reader->may_be_empty)
        return true;
    if (ctf->reader->diagnostics->damaged)
        return diagnostics_give_up(ctf->reader->diagnostics);
    if (ctf->other_name || ctf->survey.foreign_event)
        return FAILED("this is not a trace of infer: it has events such as %s, but none of infer:*; "
                      "enable those with `lttng enable-event -u 'infer:*'`",
                      ctf->other_name ? ctf->other_name : ctf->survey.foreign_event);
    return FAILED("the trace is empty: the session may still hold its events (`lttng stop` it first), or "
                  "`lttng enable-event -u 'infer:*'` was left out, or no model ran after `lttng start`");
}

bool ctf_read(char *const *inputs, struct reader *reader)
{
    g_autoptr(GHashTable) readings = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    struct ctf ctf = {reader, .readings = readings, .first_ns = UINT64_MAX};
    bool ok = survey_inputs(&ctf.survey, inputs, reader->diagnostics) && decoder_open(&ctf.decoder) &&
              settle_times(&ctf) && read_traces(&ctf) && has_our_events(&ctf);
    decoder_close(&ctf.decoder);
    survey_clear(&ctf.survey);
    g_free(ctf.other_name);
    return ok;
}
