/* Surveys the inputs, has them decoded, and joins the events. Where decoding fails it finds the packets at
 * fault, and decodes once more without them, passing over the events that it already has. */
#include "analyzer/input/ctf/ctf.h"

#include "analyzer/base/message.h"
#include "analyzer/input/ctf/progress.h"
#include "analyzer/input/ctf/repair/salvage.h"
#include "tracepoints/table/summary.h"

/* How far a packet has been read. One that the survey does not know has only zeros at first. */
struct reading {
    uint64_t packet;
    const char *path;
    const struct packet *header;
    uint64_t seen;  /* events, in this pass */
    uint64_t taken; /* in any */
    bool ended;
    bool spoiled; /* it has an event that no writer wrote */
};

struct ctf {
    struct reader *reader;
    struct survey survey;
    struct decoder decoder;
    struct id_map readings;
    struct progress progress;
    bool second_pass;
    uint64_t our_events;
    uint64_t other_events;
    char other_name[128]; /* of one of those */
};

static bool is_in_packet(const struct reading *reading, const struct record *record)
{
    return !reading->header || (record->clock >= reading->header->begin && record->clock <= reading->header->end);
}

static bool refuse_event(struct ctf *ctf, struct reading *reading)
{
    bool told = reading->spoiled;
    reading->spoiled = true;
    return told ||
           diagnostics_damage(ctf->reader->diagnostics, "%s is damaged: events that fail their checks were left out",
                              reading->path ? reading->path : "a stream");
}

static bool take_event(struct ctf *ctf, struct reading *reading, const struct record *record)
{
    if (++reading->seen <= reading->taken)
        return true;
    reading->taken++;
    if (record->type == SENT_OTHER_EVENT) {
        if (ctf->other_events++)
            return true;
        snprintf(ctf->other_name, sizeof ctf->other_name, "%s", record->text);
        return true;
    }
    ctf->our_events++;
    if (record->type == SENT_NEWER_EVENT)
        return true;
    if (!is_in_packet(reading, record) || !event_is_sound(record->kind, &record->event))
        return refuse_event(ctf, reading);
    /* LTTng counts CLOCK_MONOTONIC's ns. */
    struct origin origin = {record->text, record->time_ns, record->time_ns - record->clock};
    return ctf->reader->sink.event(ctf->reader->sink.user, record->kind, &record->event, &origin);
}

/* The survey has counted those of the traces whose packets it knows. */
static void take_discards(struct ctf *ctf, const struct record *record)
{
    const struct trace *trace = survey_find(&ctf->survey, record->trace);
    struct loss *loss = &ctf->reader->diagnostics->loss;
    if (ctf->second_pass || (trace && trace->metadata.lttng_packets))
        return;
    loss->events = figure_add(loss->events, record->lost_events);
    loss->packets = figure_add(loss->packets, record->lost_packets);
}

static bool take_record(void *user, const struct record *record)
{
    struct ctf *ctf = user;
    if (record->type == SENT_DISCARDS) {
        take_discards(ctf, record);
        return true;
    }
    struct reading *reading = id_map_get(&ctf->readings, record->packet, sizeof *reading);
    if (!reading)
        return OUT_OF_MEMORY();
    if (record->type != SENT_PACKET_END)
        return take_event(ctf, reading, record);
    reading->ended = true;
    reading->seen = 0;
    progress_add(&ctf->progress, reading->header ? reading->header->size : 0);
    return true;
}

static bool expect_packets(struct ctf *ctf, const struct stream_file *file)
{
    for (size_t i = 0; i < file->packets.count; i++) {
        const struct packet *packet = &file->packets.items[i];
        struct reading *reading = id_map_get(&ctf->readings, packet_id(packet->stream, packet->begin), sizeof *reading);
        if (!reading)
            return OUT_OF_MEMORY();
        reading->path = file->path;
        reading->header = packet;
    }
    return true;
}

static bool was_read(const struct ctf *ctf, const struct stream_file *file)
{
    for (size_t i = 0; i < file->packets.count; i++) {
        const struct packet *packet = &file->packets.items[i];
        const struct reading *reading = id_map_find(&ctf->readings, packet_id(packet->stream, packet->begin));
        if (!packet->bad && (!reading || !reading->ended))
            return false;
    }
    return true;
}

static bool fill_mirror(struct ctf *ctf, struct mirror *mirror)
{
    bool ok = true;
    for (size_t i = 0; ok && i < ctf->survey.traces.all.count; i++) {
        const struct trace *trace = ctf->survey.traces.all.items[i];
        if (trace->unreadable)
            continue;
        ok = mirror_add_trace(mirror, trace);
        for (size_t j = 0; ok && j < trace->files.count; j++) {
            const struct stream_file *file = &trace->files.items[j];
            ok = mirror_add_packets(mirror, file, 0, file->packets.count) &&
                 (!trace->metadata.lttng_packets || expect_packets(ctf, file));
        }
    }
    return ok;
}

/* The library can end a stream early and report no error. NULL where every known packet was read. */
static const char *first_unread(const struct ctf *ctf)
{
    for (size_t i = 0; i < ctf->survey.traces.all.count; i++) {
        const struct trace *trace = ctf->survey.traces.all.items[i];
        for (size_t j = 0; trace->metadata.lttng_packets && !trace->unreadable && j < trace->files.count; j++)
            if (!was_read(ctf, &trace->files.items[j]))
                return trace->files.items[j].path;
    }
    return NULL;
}

static void start_pass(struct ctf *ctf)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < ctf->readings.all.count; i++) {
        struct reading *reading = ctf->readings.all.items[i];
        reading->seen = 0;
        bytes += reading->header && !reading->header->bad ? reading->header->size : 0;
    }
    progress_start(&ctf->progress, bytes);
}

static enum decode_result decode_all(struct ctf *ctf)
{
    struct mirror mirror = {0};
    enum decode_result result = DECODE_STOPPED;
    if (fill_mirror(ctf, &mirror)) {
        start_pass(ctf);
        result = mirror.files ? decoder_run(&ctf->decoder, &mirror, take_record, ctf) : DECODE_DONE;
        progress_stop(&ctf->progress);
    }
    mirror_clear(&mirror);
    return result == DECODE_DONE && first_unread(ctf) ? DECODE_FAILED : result;
}

static bool salvage_all(struct ctf *ctf)
{
    bool ok = true;
    for (size_t i = 0; ok && i < ctf->survey.traces.all.count; i++) {
        struct trace *trace = ctf->survey.traces.all.items[i];
        ok = salvage_metadata(&ctf->decoder, trace, ctf->reader);
        for (size_t j = 0; ok && !trace->unreadable && j < trace->files.count; j++)
            ok = was_read(ctf, &trace->files.items[j]) ||
                 salvage_file(&ctf->decoder, trace, &trace->files.items[j], ctf->reader);
    }
    return ok;
}

static bool decode(struct ctf *ctf)
{
    enum decode_result result = decode_all(ctf);
    if (result != DECODE_FAILED)
        return result == DECODE_DONE;
    ctf->second_pass = true;
    result = salvage_all(ctf) ? decode_all(ctf) : DECODE_STOPPED;
    if (result != DECODE_FAILED)
        return result == DECODE_DONE;
    const char *path = first_unread(ctf);
    return diagnostics_damage(ctf->reader->diagnostics, "%s was not read to its end (babeltrace2: %s)",
                              path ? path : "the input", ctf->decoder.problem);
}

static bool check_events(const struct ctf *ctf)
{
    if (ctf->our_events || ctf->reader->may_be_empty)
        return true;
    if (ctf->reader->diagnostics->damaged)
        return diagnostics_give_up(ctf->reader->diagnostics);
    if (ctf->other_events)
        return FAILED("this is not a trace of infer: it has %s, such as %s, but none of infer:*; "
                      "enable those with `lttng enable-event -u 'infer:*'`",
                      count_text(ctf->other_events, "event").text, ctf->other_name);
    return FAILED("the trace is empty: the session may still hold its events (`lttng stop` it first), or "
                  "`lttng enable-event -u 'infer:*'` was left out, or no model ran after `lttng start`");
}

static bool settle_times(struct ctf *ctf)
{
    uint64_t first_ns;
    uint64_t last_ns;
    if (!selection_is_relative(ctf->reader->selection))
        return true;
    if (!survey_times(&ctf->survey, &first_ns, &last_ns))
        return FAILED("the input does not say when it begins and ends: give --since and --until as dates");
    selection_settle(ctf->reader->selection, first_ns, last_ns);
    return true;
}

bool ctf_read(char *const *inputs, struct reader *reader)
{
    struct ctf ctf = {.reader = reader};
    bool ok = survey_inputs(&ctf.survey, inputs, reader) && settle_times(&ctf) &&
              survey_count_loss(&ctf.survey, reader) && decoder_open(&ctf.decoder) && decode(&ctf) &&
              check_events(&ctf);
    decoder_close(&ctf.decoder);
    id_map_clear(&ctf.readings);
    survey_clear(&ctf.survey);
    return ok;
}
