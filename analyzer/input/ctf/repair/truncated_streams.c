/* Finds a stream that lacks its last packets, of which LTTng counts nothing: its session still runs, or it jammed. */
#include "analyzer/input/ctf/survey.h"
#include "analyzer/lttng/session.h"
#include "tracepoints/table/summary.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum { SMALLEST_DEFAULT_BUFFER = 16384 };

/* The most time from one stream's closing to the next's. A snapshot writes each stream out in between. */
enum { SNAPSHOT_CLOSING_NS = 1000000000, CLOSING_NS = 20000000 };

#define CAUSE                                                                                                          \
    "its newest events are missing. Its buffer was full, the trace was copied while it grew, or a program was killed " \
    "in the middle of an event, which can jam the session until it is made anew"

/* Linux refuses a read lease on a file that is open for writing. Only its owner or root may ask. */
static bool has_writer(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    fcntl(fd, F_SETSIG, SIGURG); /* should a writer come meanwhile: SIGIO would end us */
    bool refused = fcntl(fd, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
    close(fd);
    return refused;
}

/* Until a session first stops or rotates, only full buffers reach the disk. */
static bool ends_with_full_buffer(const struct stream_file *file)
{
    uint64_t largest = SMALLEST_DEFAULT_BUFFER;
    for (size_t i = 0; i < file->packets->len; i++)
        largest = max_u64(largest, packet_at(file, i)->size);
    return !file->packets->len ||
           (packet_at(file, file->packets->len - 1)->size == largest && (largest & (largest - 1)) == 0);
}

/* A stopped session keeps its files open too, and has written everything. So its daemon is asked, and where it does
 * not answer, the last packet gives a hint. A chunk that was rotated out is finished. */
static void warn_if_running(const struct trace *trace, struct diagnostics *diagnostics)
{
    int state = -1;
    bool asked = false;
    for (size_t i = 0; i < trace->files->len; i++) {
        const struct stream_file *file = trace->files->pdata[i];
        if (!has_writer(file->path) || text_has(file->path, "/archives/\\d{8}T\\d{6}"))
            continue;
        state = asked ? state : session_state(trace->metadata.session);
        asked = true;
        if (state < 0 ? ends_with_full_buffer(file) : state & SESSION_IS_STARTED) {
            diagnostics_damage(diagnostics,
                               "%s is still being written, and the session holds the newest events: "
                               "`lttng stop` it first, or `lttng rotate` and read the chunk",
                               file->path);
            return;
        }
    }
}

/* A packet in which a writer died is never closed, so its stream ends before the others. A snapshot closes a packet
 * in every stream. A rotation passes over idle ones, so in other traces only a full packet must have a successor. */
static void warn_if_jammed(const struct trace *trace, struct diagnostics *diagnostics)
{
    const GPtrArray *last_packets = trace->last_packets;
    for (size_t i = 0; last_packets->len && i < trace->files->len; i++) {
        const struct stream_file *file = trace->files->pdata[i];
        if (!file->packets->len && text_has(file->path, "_\\d+$")) {
            diagnostics_damage(diagnostics, "%s is empty: " CAUSE, file->path);
            return;
        }
    }
    for (size_t i = 0; i + 1 < last_packets->len; i++) {
        const struct packet *last = last_packets->pdata[i];
        uint64_t early_ns = ((const struct packet *)last_packets->pdata[i + 1])->header.end_ns - last->header.end_ns;
        if (last->file->indexed ? last->full && early_ns > CLOSING_NS : early_ns > SNAPSHOT_CLOSING_NS) {
            diagnostics_damage(diagnostics, "%s ends %s before the next stream: " CAUSE, last->file->path,
                               duration_text(early_ns).text);
            return;
        }
    }
}

void warn_of_truncated_streams(const GPtrArray *traces, struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < traces->len; i++)
        warn_if_running(traces->pdata[i], diagnostics);
    /* A cut file and a running session lack their last packets too, and have had their warning. */
    bool explained = diagnostics->damaged;
    for (size_t i = 0; !explained && i < traces->len; i++)
        warn_if_jammed(traces->pdata[i], diagnostics);
}
