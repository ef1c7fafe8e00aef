#include "analyzer/commands/record/child.h"

#include "analyzer/base/message.h"
#include "tracepoints/schema/events.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNALS_BEFORE_KILL = 3, EXIT_NOT_STARTED = 127 };

struct watch {
    struct child *child;
    struct session *session;
    struct sockaddr_un address;
    int listener;
    int signals;
    int gate; /* a byte lets the child go on; an errno comes back if exec fails */
    pid_t pid;
    int interruptions;
    LIST(pid_t) tracked;
};

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void child_hold_signals(struct child *child)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGCHLD};
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, no status would be kept */
    sigemptyset(&child->signals);
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        if (numbers[i] == SIGINT || !is_ignored(numbers[i]))
            sigaddset(&child->signals, numbers[i]);
    sigset_t blocked = child->signals;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, &child->caller_mask);
}

_Noreturn static void become_command(const struct watch *watch, int gate)
{
    char go;
    if (read(gate, &go, 1) != 1)
        _exit(EXIT_NOT_STARTED);
    setenv(RECORD_SOCKET_VARIABLE, watch->address.sun_path, 1);
    setenv("LTTNG_UST_REGISTER_TIMEOUT", "30000", 0); /* on a busy host, large buffers outlast the default 3 s */
    if (watch->session->private_daemon)
        setenv("LTTNG_HOME", watch->session->scratch, 1);
    if (watch->child->stdout_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    sigprocmask(SIG_SETMASK, &watch->child->caller_mask, NULL);
    if (!watch->child->layer || layer_enable(watch->child->layer))
        execvp(watch->child->argv[0], watch->child->argv);
    int error = errno;
    send(gate, &error, sizeof error, MSG_NOSIGNAL);
    _exit(EXIT_NOT_STARTED);
}

/* The child waits at the gate, since the session needs its pid before it may start. */
static bool fork_child(struct watch *watch)
{
    int ends[2];
    watch->address.sun_family = AF_UNIX;
    snprintf(watch->address.sun_path, sizeof watch->address.sun_path, "%s/join", watch->session->scratch);
    watch->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    watch->signals = signalfd(-1, &watch->child->signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (watch->listener < 0 || watch->signals < 0 ||
        bind(watch->listener, (struct sockaddr *)&watch->address, sizeof watch->address) != 0 ||
        listen(watch->listener, SOMAXCONN) != 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return FAILED("cannot listen on %s: %s", watch->address.sun_path, strerror(errno));
    watch->gate = ends[0];
    watch->pid = fork();
    if (watch->pid == 0) {
        close(ends[0]);
        become_command(watch, ends[1]);
    }
    close(ends[1]);
    return watch->pid > 0 || FAILED("cannot start a process: %s", strerror(errno));
}

static void pass_signals_on(struct watch *watch)
{
    for (struct signalfd_siginfo info; read(watch->signals, &info, sizeof info) == sizeof info;) {
        int number = (int)info.ssi_signo;
        /* The terminal's Ctrl-C and Ctrl-\ reach the command by themselves. */
        bool from_terminal = info.ssi_code == SI_KERNEL && number != SIGHUP;
        if (number == SIGCHLD || (from_terminal && is_ignored(number)))
            continue;
        if (++watch->interruptions >= SIGNALS_BEFORE_KILL)
            kill(watch->pid, SIGKILL);
        else if (!from_terminal)
            kill(watch->pid, is_ignored(number) ? SIGTERM : number); /* a shell's background jobs ignore SIGINT */
    }
}

static bool open_gate(struct watch *watch)
{
    pass_signals_on(watch);
    if (watch->interruptions)
        return FAILED("interrupted before %s started", watch->child->argv[0]);
    int error;
    if (send(watch->gate, "", 1, MSG_NOSIGNAL) != 1)
        return FAILED("cannot run %s: %s", watch->child->argv[0], strerror(errno));
    if (read(watch->gate, &error, sizeof error) == sizeof error)
        return FAILED("cannot run %s: %s", watch->child->argv[0], strerror(error));
    return true;
}

static bool is_tracked(const struct watch *watch, pid_t pid)
{
    for (size_t i = 0; i < watch->tracked.count; i++)
        if (watch->tracked.items[i] == pid)
            return true;
    return pid == watch->pid;
}

/* Only descendants know the socket. One waits, in the provider's constructor, until we hang up. */
static bool admit_descendant(struct watch *watch)
{
    int connection = accept4(watch->listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0)
        return true;
    struct ucred peer;
    socklen_t size = sizeof peer;
    bool ok = true;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && !is_tracked(watch, peer.pid)) {
        ok = session_track(watch->session, peer.pid);
        pid_t *slot = LIST_ADD(watch->tracked);
        if (slot)
            *slot = peer.pid;
    }
    close(connection);
    return ok;
}

static bool watch_child(struct watch *watch)
{
    bool ok = true;
    while (waitpid(watch->pid, &watch->child->status, WNOHANG) == 0) {
        struct pollfd events[] = {{watch->signals, POLLIN, 0}, {watch->listener, POLLIN, 0}};
        poll(events, LENGTH_OF(events), -1);
        pass_signals_on(watch);
        ok &= admit_descendant(watch);
    }
    watch->pid = -1;
    for (struct signalfd_siginfo info; read(watch->signals, &info, sizeof info) > 0;)
        continue; /* what ended the command must not cancel the summary too */
    return ok;
}

bool child_run(struct child *child, struct session *session, bool detail)
{
    struct watch watch = {.child = child, .session = session, .listener = -1, .signals = -1, .gate = -1, .pid = -1};
    child->started = fork_child(&watch) && session_start(session, watch.pid, detail) && open_gate(&watch);
    bool ok = child->started && watch_child(&watch);
    const int descriptors[] = {watch.listener, watch.signals, watch.gate};
    for (size_t i = 0; i < LENGTH_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    if (watch.pid > 0)
        waitpid(watch.pid, NULL, 0); /* it leaves when the gate closes */
    free(watch.tracked.items);
    return ok;
}
