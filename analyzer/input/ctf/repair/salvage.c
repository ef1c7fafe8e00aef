#include "analyzer/input/ctf/repair/salvage.h"

#include "tracepoints/table/summary.h"

struct salvage {
    struct decoder *decoder;
    const struct trace *trace;
    struct stream_file *file;
};

static bool count_packet(void *user, const struct record *record)
{
    *(size_t *)user += record->type == SENT_PACKET_END;
    return true;
}

/* The library can end a stream early and report no error, so the packets are counted. */
static enum decode_result try_packets(const struct salvage *salvage, size_t first, size_t end)
{
    struct staging staging = {0};
    size_t ended = 0;
    enum decode_result result = DECODE_STOPPED;
    if (staging_add_trace(&staging, salvage->trace) &&
        (first == end || staging_add_packets(&staging, salvage->file, first, end)))
        result = decoder_run(salvage->decoder, &staging, DECODE_EVENTS, count_packet, &ended);
    if (result == DECODE_DONE && ended < staging.packets)
        result = DECODE_FAILED;
    staging_clear(&staging);
    return result;
}

/* Strides that double while they succeed and halve where they fail: few tries for few bad packets. */
static bool mark_bad_packets(const struct salvage *salvage, size_t *bad)
{
    size_t count = salvage->file->packets->len;
    size_t stride = (count + 1) / 2;
    for (size_t first = 0; first < count;) {
        stride = min_u64(stride, count - first);
        enum decode_result result = try_packets(salvage, first, first + stride);
        if (result == DECODE_STOPPED)
            return false;
        if (result == DECODE_DONE) {
            first += stride;
            stride *= 2;
        } else if (stride > 1) {
            stride /= 2;
        } else {
            packet_at(salvage->file, first++)->bad = true;
            ++*bad;
        }
    }
    return true;
}

bool salvage_file(struct decoder *decoder, const struct trace *trace, struct stream_file *file,
                  struct diagnostics *diagnostics)
{
    struct salvage salvage = {decoder, trace, file};
    enum decode_result result = try_packets(&salvage, 0, file->packets->len);
    if (result != DECODE_FAILED)
        return result == DECODE_DONE;
    file->whole = false; /* it may have grown since the survey */
    size_t bad = 0;
    if (!mark_bad_packets(&salvage, &bad))
        return false;
    if (!trace->metadata.lttng_packets)
        diagnostics_damage(diagnostics, "%s cannot be decoded to its end", file->path);
    else if (bad)
        diagnostics_damage(diagnostics, "%s is damaged: %zu of its %s cannot be decoded to the end", file->path, bad,
                           count_text(file->packets->len, "packet").text);
    return true;
}

bool salvage_metadata(struct decoder *decoder, struct trace *trace, struct diagnostics *diagnostics)
{
    enum decode_result result = try_packets(&(struct salvage){decoder, trace, NULL}, 0, 0);
    trace->unreadable = result == DECODE_FAILED;
    if (trace->unreadable)
        diagnostics_damage(diagnostics,
                           "cannot read %s/metadata: it is damaged; another snapshot or chunk of the session has a "
                           "copy (babeltrace2: %s)",
                           trace->folder, decoder->problem);
    return result != DECODE_STOPPED;
}
