/* A packet in which a writer died is never closed, so its stream ends before the others. A snapshot closes a packet
 * in every stream. A rotation passes over idle ones, so in other traces only a full packet must have a successor. */
#include "analyzer/input/ctf/repair/truncated_streams.h"

#include "tracepoints/table/summary.h"

/* The most time from one stream's closing to the next's. A snapshot writes each stream out in between. */
enum { SNAPSHOT_CLOSING_NS = 1000000000, CLOSING_NS = 20000000 };

#define CAUSE                                                                                                          \
    "its newest events are missing. Its buffer was full, the trace was copied while it grew, or a program was killed " \
    "in the middle of an event, which can jam the session until it is made anew"

/* LTTng ends a stream's name with a number. */
static bool is_named_as_stream(const char *path)
{
    const char *number = strrchr(path, '_');
    return number && number[1] && !number[1 + strspn(number + 1, "0123456789")];
}

void warn_of_truncated_stream(const struct trace *trace, struct diagnostics *diagnostics)
{
    const GPtrArray *last_packets = trace->streams.last_packets;
    for (size_t i = 0; last_packets->len && i < trace->files->len; i++) {
        const struct stream_file *file = trace->files->pdata[i];
        if (!file->packets->len && is_named_as_stream(file->path)) {
            diagnostics_damage(diagnostics, "%s is empty: " CAUSE, file->path);
            return;
        }
    }
    for (size_t i = 0; i + 1 < last_packets->len; i++) {
        const struct packet *last = last_packets->pdata[i];
        uint64_t early_ns = ((const struct packet *)last_packets->pdata[i + 1])->end - last->end;
        if (last->file->indexed ? last->full && early_ns > CLOSING_NS : early_ns > SNAPSHOT_CLOSING_NS) {
            diagnostics_damage(diagnostics, "%s ends %s before the next stream: " CAUSE, last->file->path,
                               duration_text(early_ns).text);
            return;
        }
    }
}
