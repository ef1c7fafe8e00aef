/* Finds what babeltrace2 cannot decode, by trying it on ever smaller parts. */
#include "analyzer/input/ctf/decoder.h"
#include "tracepoints/table/summary.h"

static bool count_packet(void *user, const struct record *record)
{
    *(size_t *)user += record->type == SENT_PACKET_END;
    return true;
}

/* The library can end a stream early and report no error, so the packets are counted. */
static enum decode_result try_packets(const struct trace *trace, const struct stream_file *file, size_t first,
                                      size_t end)
{
    struct staging staging = {0};
    size_t ended = 0;
    staging_add_trace(&staging, trace);
    staging_add_packets(&staging, file, first, end);
    enum decode_result result = decoder_run(&staging, DECODE_EVENTS, count_packet, &ended);
    staging_remove(&staging);
    return result == DECODE_DONE && ended < staging.packets ? DECODE_FAILED : result;
}

/* The stride doubles while it succeeds and halves where it fails, which takes few tries for few bad packets. */
bool salvage_file(const struct trace *trace, struct stream_file *file, struct diagnostics *diagnostics)
{
    size_t count = file->packets->len;
    enum decode_result result = try_packets(trace, file, 0, count);
    if (result != DECODE_FAILED)
        return result == DECODE_DONE;
    file->whole = false; /* it may have grown since the survey */
    size_t bad = 0;
    for (size_t first = 0, stride = (count + 1) / 2; first < count;) {
        stride = min_u64(stride, count - first);
        result = try_packets(trace, file, first, first + stride);
        if (result == DECODE_STOPPED)
            return false;
        if (result == DECODE_DONE) {
            first += stride;
            stride *= 2;
        } else if (stride > 1) {
            stride /= 2;
        } else {
            packet_at(file, first++)->bad = true;
            bad++;
        }
    }
    if (!trace->metadata.lttng_packets)
        diagnostics_damage(diagnostics, "%s cannot be decoded to its end", file->path);
    else if (bad)
        diagnostics_damage(diagnostics, "%s is damaged: %zu of its %s cannot be decoded to the end", file->path, bad,
                           count_text(count, "packet").text);
    return true;
}

bool salvage_metadata(struct trace *trace, struct diagnostics *diagnostics)
{
    enum decode_result result = try_packets(trace, NULL, 0, 0);
    trace->unreadable = result == DECODE_FAILED;
    if (trace->unreadable)
        diagnostics_damage(diagnostics,
                           "cannot read %s: it is damaged; another snapshot or chunk of the session has a "
                           "copy (babeltrace2: %s)",
                           trace->metadata.path, decoder_problem());
    return result != DECODE_STOPPED;
}
