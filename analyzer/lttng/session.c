#include "analyzer/lttng/session.h"

#include "analyzer/base/message.h"
#include "analyzer/lttng/tools.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

enum { CLIENT_LIMIT_MS = 60000, DAEMON_LIMIT_MS = 30000, DAEMON_POLL_MS = 10, MAX_ARGUMENTS = 16 };
enum { HANDOVER_LIMIT_MS = 10000, HANDOVER_PAUSE_MS = 200 };
enum { MIB = 1 << 20, SUBBUFFERS = 8, SMALLEST_SUBBUFFER = 1 << 15 };

struct text {
    char text[PATH_MAX + 32];
};

static struct text in_scratch(const struct session *session, const char *name)
{
    struct text path;
    snprintf(path.text, sizeof path.text, "%s/%s", session->scratch, name);
    return path;
}

static struct text number_text(uint64_t number)
{
    struct text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64, number);
    return result;
}

enum outcome { SUCCEEDED, REFUSED, BROKE /* and has been reported */ };

/* NULL follows the last argument. */
static enum outcome call_client(const struct session *session, const char *const *arguments)
{
    const char *argv[MAX_ARGUMENTS] = {"lttng", "--no-sessiond"};
    for (size_t i = 0; arguments[i]; i++)
        argv[i + 2] = arguments[i];
    pid_t pid = tool_start(argv, session->scratch, in_scratch(session, "client.log").text);
    bool succeeded;
    if (!pid)
        return BROKE;
    if (tool_wait(pid, CLIENT_LIMIT_MS, &succeeded))
        return succeeded ? SUCCEEDED : REFUSED;
    tool_stop(pid);
    say("`lttng %s` did not finish in %d s: is the session daemon stuck?", arguments[0], CLIENT_LIMIT_MS / 1000);
    return BROKE;
}

static const char *client_output(const struct session *session)
{
    return tool_output(in_scratch(session, "client.log").text);
}

static bool insist(const struct session *session, const char *const *arguments)
{
    enum outcome outcome = call_client(session, arguments);
    if (outcome == REFUSED)
        say("`lttng %s` failed: %s", arguments[0], client_output(session));
    return outcome == SUCCEEDED;
}

#define LTTNG(session, ...) insist(session, (const char *const[]){__VA_ARGS__, NULL})

static enum outcome list_sessions(const struct session *session)
{
    return call_client(session, (const char *const[]){"--mi=xml", "list", NULL});
}

/* Root has one daemon for the whole host. The lock keeps one recording from stopping it while another
 * has found it but has no session yet. Returns a descriptor to close, or -1. */
static int lock_root_daemon(void)
{
    int fd = getuid() == 0 ? open("/run/infer-analyze.lock", O_RDONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd >= 0)
        flock(fd, LOCK_EX);
    return fd;
}

static void unlock(int fd)
{
    if (fd >= 0)
        close(fd);
}

/* The daemon sends SIGUSR1, which the caller has blocked, when it is ready. */
static bool start_daemon(struct session *session)
{
    static const char *const argv[] = {"lttng-sessiond", "--no-kernel", "--sig-parent", NULL};
    struct text log = in_scratch(session, "daemon.log");
    session->private_daemon = getuid() != 0 && !session->shared;
    const char *home = session->private_daemon ? session->scratch : NULL;
    session->daemon = tool_start(argv, home, log.text);
    if (!session->daemon)
        return false;
    sigset_t ready;
    sigemptyset(&ready);
    sigaddset(&ready, SIGUSR1);
    for (int waited = 0; waited < DAEMON_LIMIT_MS; waited += DAEMON_POLL_MS) {
        bool succeeded;
        if (sigtimedwait(&ready, NULL, &(struct timespec){.tv_nsec = DAEMON_POLL_MS * 1000000L}) == SIGUSR1)
            return true;
        if (tool_wait(session->daemon, 0, &succeeded)) {
            session->daemon = 0;
            /* Someone else's may have won the race. */
            if (list_sessions(session) == SUCCEEDED)
                return true;
            /* One that is starting or stopping holds the lock, and does not answer. */
            if (!strstr(tool_output(log.text), "already running") || waited >= HANDOVER_LIMIT_MS)
                return FAILED("lttng-sessiond failed: %s", tool_output(log.text));
            usleep(HANDOVER_PAUSE_MS * 1000);
            waited += HANDOVER_PAUSE_MS;
            session->daemon = tool_start(argv, home, log.text);
            if (!session->daemon)
                return false;
        }
    }
    tool_stop(session->daemon);
    session->daemon = 0;
    return FAILED("lttng-sessiond was not ready after %d s", DAEMON_LIMIT_MS / 1000);
}

/* A user's own daemon listens in .lttng under their LTTNG_HOME, so ours gets a link to that. */
static void link_home(const struct session *session)
{
    const char *home = getenv("LTTNG_HOME") ? getenv("LTTNG_HOME") : getenv("HOME");
    char theirs[PATH_MAX];
    char real[PATH_MAX];
    snprintf(theirs, sizeof theirs, "%s/.lttng", home ? home : "");
    if (realpath(theirs, real) && symlink(real, in_scratch(session, ".lttng").text) != 0 && errno != EEXIST)
        say("cannot link to %s: %s", real, strerror(errno));
}

bool session_find_daemon(struct session *session)
{
    link_home(session);
    return list_sessions(session) == SUCCEEDED;
}

bool session_ask(struct session *session, const char *const *arguments, const char **output)
{
    bool ok = call_client(session, arguments) == SUCCEEDED;
    *output = client_output(session);
    return ok;
}

static bool reach_daemon(struct session *session)
{
    link_home(session);
    enum outcome outcome = list_sessions(session);
    if (outcome != REFUSED)
        return outcome == SUCCEEDED;
    unlink(in_scratch(session, ".lttng").text);
    if (!start_daemon(session))
        return false;
    if (session->shared)
        link_home(session);
    return true;
}

bool session_create(struct session *session, const char *output)
{
    session->name = strrchr(session->scratch, '/') + 1;
    int lock = lock_root_daemon();
    session->created = reach_daemon(session) && LTTNG(session, "create", session->name, "--output", output);
    unlock(lock);
    return session->created;
}

/* Each traced process gets SUBBUFFERS of these for each CPU, in /dev/shm, which is small in containers. */
static uint64_t subbuffer_size(bool detail)
{
    uint64_t budget = UINT64_C(512) * MIB;
    struct statvfs shm;
    if (statvfs("/dev/shm", &shm) == 0)
        budget = min_u64(budget, (uint64_t)shm.f_bavail * shm.f_frsize / 4);
    long cpus = sysconf(_SC_NPROCESSORS_CONF);
    uint64_t size = detail ? 4 * MIB : MIB / 2;
    while (size > SMALLEST_SUBBUFFER && size * SUBBUFFERS * (uint64_t)(cpus > 0 ? cpus : 1) > budget)
        size /= 2;
    return size;
}

/* Buffers are per process because a writer that is killed can jam those that it shares. */
bool session_start(struct session *session, pid_t pid, bool detail)
{
    const char *name = session->name;
    return (!pid || session_track(session, pid)) &&
           LTTNG(session, "enable-channel", "-u", "-s", name, "--buffers-pid", "--subbuf-size",
                 number_text(subbuffer_size(detail)).text, "--num-subbuf", number_text(SUBBUFFERS).text, "infer") &&
           LTTNG(session, "enable-event", "-u", "-s", name, "-c", "infer", "infer:*",
                 detail ? NULL : "--loglevel=TRACE_INFO") &&
           LTTNG(session, "start", name);
}

bool session_track(struct session *session, pid_t pid)
{
    char option[32];
    snprintf(option, sizeof option, "--vpid=%d", pid);
    return LTTNG(session, "track", "-u", "-s", session->name, option);
}

bool session_rotate(struct session *session)
{
    return LTTNG(session, "rotate", session->name);
}

static void stop_daemon(struct session *session)
{
    int lock = lock_root_daemon();
    bool ended;
    if (tool_wait(session->daemon, 0, &ended))
        say("lttng-sessiond ended early: %s", tool_output(in_scratch(session, "daemon.log").text));
    else if (session->private_daemon || list_sessions(session) != SUCCEEDED ||
             !strstr(client_output(session), "<session>"))
        tool_stop(session->daemon);
    else
        say("lttng-sessiond (pid %d) stays running, since it has other sessions now", session->daemon);
    unlock(lock);
    session->daemon = 0;
}

bool session_close(struct session *session)
{
    bool ok = !session->created || LTTNG(session, "destroy", session->name);
    session->created = false;
    if (session->daemon)
        stop_daemon(session);
    return ok;
}
