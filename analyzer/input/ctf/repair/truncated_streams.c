/* A packet in which a writer died is never closed, so its stream ends before the others. A snapshot closes a packet
 * in every stream. A rotation passes over idle ones, so in other traces only a full packet must have a successor. */
#include "analyzer/input/ctf/repair/truncated_streams.h"

#include "analyzer/base/message.h"
#include "tracepoints/table/summary.h"

#include <stdlib.h>

/* The most time from one stream's closing to the next's. A snapshot writes each stream out in between. */
enum { SNAPSHOT_CLOSING_NS = 1000000000, CLOSING_NS = 20000000 };

#define CAUSE                                                                                                          \
    "its newest events are missing. Its buffer was full, the trace was copied while it grew, or a program was killed " \
    "in the middle of an event, which can jam the session until it is made anew"

struct tail {
    uint64_t stream;
    const struct stream_file *file;
    const struct packet *last;
};

static int compare_ends(const void *a, const void *b)
{
    uint64_t left = (*(const struct tail *const *)a)->last->end;
    uint64_t right = (*(const struct tail *const *)b)->last->end;
    return (left > right) - (left < right);
}

/* A stream may have several files: in chunks, in snapshots, or with --tracefile-size. */
static bool add_tail(struct id_map *tails, const struct stream_file *file)
{
    const struct packet *last = &file->packets.items[file->packets.count - 1];
    struct tail *tail = id_map_get(tails, last->stream, sizeof *tail);
    if (tail && (!tail->last || last->end > tail->last->end))
        *tail = (struct tail){last->stream, file, last};
    return tail || OUT_OF_MEMORY();
}

/* LTTng ends a stream's name with its CPU's number. */
static bool is_named_as_stream(const char *path)
{
    const char *number = strrchr(path, '_');
    return number && number[1] && !number[1 + strspn(number + 1, "0123456789")];
}

static bool check_ends(struct id_map *tails, struct reader *reader)
{
    qsort(tails->all.items, tails->all.count, sizeof *tails->all.items, compare_ends);
    for (size_t i = 0; i + 1 < tails->all.count; i++) {
        const struct tail *tail = tails->all.items[i];
        const struct tail *next = tails->all.items[i + 1];
        uint64_t early_ns = next->last->end - tail->last->end;
        if (tail->file->indexed ? tail->last->full && early_ns > CLOSING_NS : early_ns > SNAPSHOT_CLOSING_NS)
            return diagnostics_damage(reader->diagnostics, "%s ends %s before the next stream: " CAUSE,
                                      tail->file->path, duration_text(early_ns).text);
    }
    return true;
}

bool tails_check(const struct trace *trace, struct reader *reader)
{
    struct id_map tails = {0};
    const char *empty = NULL;
    bool ok = true;
    for (size_t i = 0; ok && trace->metadata.lttng_packets && i < trace->files.count; i++) {
        const struct stream_file *file = &trace->files.items[i];
        if (file->packets.count)
            ok = add_tail(&tails, file);
        else if (is_named_as_stream(file->path))
            empty = file->path;
    }
    if (ok && tails.all.count)
        ok = empty ? diagnostics_damage(reader->diagnostics, "%s is empty: " CAUSE, empty) : check_ends(&tails, reader);
    id_map_clear(&tails);
    return ok;
}
