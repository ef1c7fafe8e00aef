/* A stopped session keeps its files open too, and has written everything. Its daemon knows which it is;
 * where that cannot be asked, the last packet gives a hint. */
#include "analyzer/input/ctf/running.h"

#include "analyzer/lttng/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum { SMALLEST_DEFAULT_BUFFER = 16384 };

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

const struct stream_file *running_stream(const struct trace *trace)
{
    int state = -1;
    bool asked = false;
    for (size_t i = 0; (state < 0 || state & SESSION_IS_STARTED) && i < trace->files->len; i++) {
        const struct stream_file *file = trace->files->pdata[i];
        if (strstr(file->path, "/archives/") || !has_writer(file->path))
            continue;
        state = asked ? state : session_state(trace->metadata.session);
        asked = true;
        if (state < 0 ? ends_with_full_buffer(file) : state & SESSION_IS_STARTED)
            return file;
    }
    return NULL;
}
