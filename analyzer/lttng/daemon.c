/* Finding a session daemon, or starting one and stopping it again. */
#include "analyzer/lttng/daemon.h"

#include "analyzer/base/message.h"
#include "analyzer/base/process.h"

#include <netinet/in.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM "lttng-sessiond"

enum { START_LIMIT_MS = 30000, STOP_LIMIT_MS = 10000, POLL_MS = 5, HANDOVER_TRIES = 50, HANDOVER_PAUSE_US = 200000 };

/* The file's text on one line, to g_free(). It is empty where there is no file. */
static char *read_note(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(g_strdelimit(text, "\n", ' ')) : g_strdup("");
}

const char *daemon_home(const char *folder)
{
    g_autofree char *sockets = g_build_filename(folder, ".lttng", NULL);
    return access(sockets, F_OK) == 0 ? folder : NULL;
}

/* The pid may be another process's by now, so the daemon is known by its log. */
pid_t daemon_pid(const char *folder)
{
    g_autofree char *pid = read_note(folder, "daemon.pid");
    g_autofree char *its_log = g_strdup_printf("/proc/%s/fd/2", pid);
    g_autofree char *our_log = g_build_filename(folder, "daemon.log", NULL);
    struct stat its;
    struct stat ours;
    bool same = *pid && stat(its_log, &its) == 0 && stat(our_log, &ours) == 0 && its.st_dev == ours.st_dev &&
                its.st_ino == ours.st_ino;
    return same ? (pid_t)strtol(pid, NULL, 10) : 0;
}

int daemon_lock(void)
{
    int fd = getuid() == 0 ? open("/run/infer-analyze.lock", O_RDONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd >= 0)
        flock(fd, LOCK_EX);
    return fd;
}

static void become_daemon(void *folder)
{
    setsid(); /* out of reach of Ctrl-C */
    if (daemon_home(folder))
        setenv("LTTNG_HOME", folder, 1);
    g_autofree char *log = g_build_filename(folder, "daemon.log", NULL);
    g_autofree char *note = g_build_filename(folder, "daemon.pid", NULL);
    dprintf(open(note, O_WRONLY | O_CREAT | O_TRUNC, 0600), "%d", getpid());
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(open(log, O_WRONLY | O_CREAT | O_TRUNC, 0600), STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC); /* it may outlive us, and must not hold pipes open */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* The daemon has no switch for the TCP port of its Java and Python agents, but goes without if that port is taken.
 * So this takes one, without listening on it. Returns the socket. */
static int take_port(unsigned *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool taken = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                 getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0;
    *port = taken ? ntohs(address.sin_port) : 0;
    return fd;
}

static void stop(const char *folder)
{
    pid_t pid = daemon_pid(folder);
    if (!pid)
        return;
    kill(pid, SIGTERM);
    for (int waited = 0; daemon_pid(folder); waited += POLL_MS) {
        if (waited == STOP_LIMIT_MS)
            kill(pid, SIGKILL);
        g_usleep(POLL_MS * 1000UL);
    }
    waitpid(pid, NULL, 0);
}

static bool start(const char *folder)
{
    sigset_t usr1; /* what --sig-parent sends */
    sigemptyset(&usr1);
    sigaddset(&usr1, SIGUSR1);
    sigprocmask(SIG_BLOCK, &usr1, NULL);
    unsigned port;
    int socket = take_port(&port);
    g_autofree char *agents = port ? g_strdup_printf("--agent-tcp-port=%u", port) : NULL;
    const char *argv[] = {PROGRAM, "--no-kernel", "--sig-parent", agents, NULL};
    pid_t pid = process_start(argv, become_daemon, (char *)folder);
    bool ready = false;
    for (int waited = 0; pid && !ready && waited < START_LIMIT_MS && !waitpid(pid, NULL, WNOHANG); waited += POLL_MS)
        ready = sigtimedwait(&usr1, NULL, &(struct timespec){.tv_nsec = POLL_MS * 1000000L}) == SIGUSR1;
    if (socket >= 0)
        close(socket);
    if (!ready)
        stop(folder);
    return ready;
}

static int is_alive(G_GNUC_UNUSED const char *session, G_GNUC_UNUSED const void *argument)
{
    return lttng_session_daemon_alive();
}

static int count_sessions(G_GNUC_UNUSED const char *session, G_GNUC_UNUSED const void *argument)
{
    return lttng_list_sessions(&(struct lttng_session *){NULL});
}

bool daemon_reach(const char *folder, bool private)
{
    g_autofree char *found = g_find_program_in_path(PROGRAM);
    g_autofree char *sockets = g_build_filename(folder, ".lttng", NULL);
    for (int tries = 1; control_ask(daemon_home(folder), is_alive, NULL, NULL) <= 0; tries++) {
        if (!found)
            return FAILED("cannot run " PROGRAM ": it is not on PATH; install lttng-tools");
        if (private && getuid() != 0)
            mkdir(sockets, S_IRWXU);
        if (start(folder))
            return true;
        /* Another that is starting or stopping holds LTTng's lock, and does not answer. */
        g_autofree char *log = read_note(folder, "daemon.log");
        if (!strstr(log, "already running") || tries == HANDOVER_TRIES)
            return FAILED(PROGRAM " did not start: %s", log);
        g_usleep(HANDOVER_PAUSE_US);
    }
    return true;
}

void daemon_leave(const char *folder)
{
    control_end_sessions(folder);
    pid_t pid = daemon_pid(folder);
    int lock = pid ? daemon_lock() : -1;
    if (pid && !daemon_home(folder) && control_ask(NULL, count_sessions, NULL, NULL) > 0)
        say(PROGRAM " (pid %d) stays running, since it has other sessions now", pid);
    else
        stop(folder);
    if (lock >= 0)
        close(lock);
}
