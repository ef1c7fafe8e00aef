/* A stopped session keeps its files open too, and has written everything. Its daemon knows which it is;
 * where that cannot be asked, the last packet gives a hint. */
#include "analyzer/input/ctf/running.h"

#include "analyzer/lttng/tools.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SMALLEST_DEFAULT_BUFFER = 16384, ANSWER_MS = 10000 };

enum session_state { SESSION_UNKNOWN, SESSION_STOPPED, SESSION_STARTED };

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

static enum session_state ask_daemon(const char *session)
{
    int answer = *session ? memfd_create("answer", 0) : -1;
    if (answer < 0)
        return SESSION_UNKNOWN;
    char log[32];
    snprintf(log, sizeof log, "/proc/self/fd/%d", answer);
    static const char script[] = "exec lttng --no-sessiond --mi=xml list -- \"$0\""; /* quiet where there is no lttng */
    pid_t pid = tool_start((const char *[]){"sh", "-c", script, session, NULL}, NULL, log);
    bool succeeded = false;
    if (pid && !tool_wait(pid, ANSWER_MS, &succeeded))
        tool_stop(pid);
    char text[4096] = "";
    const char *flag = succeeded && pread(answer, text, sizeof text - 1, 0) > 0 ? strstr(text, "<enabled>") : NULL;
    close(answer);
    return !flag ? SESSION_UNKNOWN : flag[strlen("<enabled>")] == 't' ? SESSION_STARTED : SESSION_STOPPED;
}

/* Until a session first stops or rotates, only full buffers reach the disk. */
static bool ends_with_full_buffer(const struct stream_file *file)
{
    uint64_t largest = SMALLEST_DEFAULT_BUFFER;
    for (size_t i = 0; i < file->packets.count; i++)
        largest = max_u64(largest, file->packets.items[i].size);
    return !file->packets.count ||
           (file->packets.items[file->packets.count - 1].size == largest && (largest & (largest - 1)) == 0);
}

const struct stream_file *running_stream(const struct trace *trace)
{
    enum session_state state = SESSION_UNKNOWN;
    bool asked = false;
    for (size_t i = 0; state != SESSION_STOPPED && i < trace->files.count; i++) {
        const struct stream_file *file = &trace->files.items[i];
        if (strstr(file->path, "/archives/") || !has_writer(file->path))
            continue;
        state = asked ? state : ask_daemon(trace->metadata.session);
        asked = true;
        if (state == SESSION_STARTED || (state == SESSION_UNKNOWN && ends_with_full_buffer(file)))
            return file;
    }
    return NULL;
}
