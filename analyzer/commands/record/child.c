/* Runs the recorded command: admits its descendants to the recording, passes signals on to them, and waits for them. */
#include "analyzer/base/process.h"
#include "analyzer/commands/record/record.h"
#include "tracepoints/schema/events.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNALS_BEFORE_KILL = 3, POLL_MS = 250, UNTRACED_GRACE_US = 2000000 };

struct watch {
    struct child *child;
    struct recording *recording;
    char *socket; /* the path of `joining` */
    int signals;
    int joining;
    int leaving;
    pid_t pid;
    bool ended; /* the command itself has */
    int interruptions;
    GHashTable *signalled; /* the pids that got a signal which they do not ignore */
    bool announced_wait;
    gint64 last_seen_us; /* of the command, or a traced descendant */
};

static sigset_t held; /* the signals that we block, and read */
/* The command gets both of these back. */
static sigset_t caller_blocked;
static sigset_t caller_ignored;

void hold_signals(void)
{
    static const int ending[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGALRM, SIGUSR2, SIGXCPU};
    for (int number = 1; number < SIGRTMIN; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN && number != SIGCHLD)
            sigaddset(&caller_ignored, number);
    }
    /* A shell's background jobs ignore SIGINT, and should still end at `kill -INT`. */
    sigaddset(&held, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(ending); i++)
        if (ending[i] == SIGINT || !sigismember(&caller_ignored, ending[i]))
            sigaddset(&held, ending[i]);
    sigset_t all = held;
    sigaddset(&all, SIGPIPE);
    sigaddset(&all, SIGUSR1);
    sigprocmask(SIG_BLOCK, &all, &caller_blocked);
}

/* The command is tracked beforehand, so that it is traced even if it clears its environment or changes its user. */
static void become_command(void *user)
{
    const struct watch *watch = user;
    const struct session *session = watch->recording->sessions;
    if (!session_track(session, getpid()))
        _exit(EXIT_FAILURE);
    setenv(RECORD_SOCKET_VARIABLE, watch->socket, 1);
    setenv("LTTNG_UST_REGISTER_TIMEOUT", "30000", 0); /* on a busy host, large buffers outlast the default 3 s */
    /* Else LTTng reads every library's ELF headers at each start, for events that we do not record. */
    setenv("LTTNG_UST_WITHOUT_BADDR_STATEDUMP", "1", 0);
    if (session->home)
        setenv("LTTNG_HOME", session->home, 1);
    if (watch->child->with_layer)
        layer_enable();
    if (watch->child->stdout_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigismember(&caller_ignored, number))
            signal(number, SIG_IGN); /* GLib has reset it */
    sigprocmask(SIG_SETMASK, &caller_blocked, NULL);
}

static int listen_on(const char *path, const char *suffix)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s%s", path, suffix);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    say("cannot listen on %s: %s", address.sun_path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

/* Returns the next connection, or -1. Only descendants know the sockets. */
static int accept_process(int listener, pid_t *pid)
{
    struct ucred peer = {0};
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd >= 0)
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    *pid = peer.pid;
    return fd;
}

/* A process that joins waits until we hang up. Those that left before it came are seen first, to free their buffers. */
static void admit(struct watch *watch)
{
    pid_t newcomer;
    pid_t pid;
    int waiting = accept_process(watch->joining, &newcomer);
    for (int fd; (fd = accept_process(watch->leaving, &pid)) >= 0; close(fd))
        recording_leave(watch->recording, pid);
    if (waiting < 0)
        return;
    struct recording *recording = watch->recording;
    bool is_first = !recording->had_member;
    recording_join(recording, newcomer, newcomer == watch->pid);
    close(waiting);
    if (!is_first)
        return;
    recording->workspace.sampler = gpu_sampler_start(recording->sessions->home);
    if (recording->workspace.sampler.pid)
        session_track(recording->sessions, recording->workspace.sampler.pid);
}

static void pass_signals_on(struct watch *watch)
{
    for (struct signalfd_siginfo info; read(watch->signals, &info, sizeof info) == sizeof info;) {
        int number = (int)info.ssi_signo;
        bool ignored = sigismember(&caller_ignored, number);
        bool from_terminal = info.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
        if (number == SIGCHLD || (from_terminal && ignored))
            continue;
        number = ++watch->interruptions >= SIGNALS_BEFORE_KILL ? SIGKILL : ignored ? SIGTERM : number;
        g_autoptr(GArray) all = descendants_list(&watch->recording->workspace);
        for (guint i = 0; i < all->len; i++) {
            const struct descendant *process = &g_array_index(all, struct descendant, i);
            /* The terminal's own signals have reached our process group already. */
            if (!from_terminal || number == SIGKILL || process->group != getpgrp())
                kill(process->pid, number);
            if (!(process->ignored_signals >> (number - 1) & 1))
                g_hash_table_add(watch->signalled, GINT_TO_POINTER(process->pid));
        }
    }
}

/* Once the command has ended: whether to wait on for what it left running. A traced process is waited for. Others get
 * a moment, in which they may start one. */
static bool has_stragglers(struct watch *watch)
{
    g_autoptr(GArray) all = descendants_list(&watch->recording->workspace);
    for (guint i = 0; i < all->len; i++) {
        const struct descendant *process = &g_array_index(all, struct descendant, i);
        /* It was born too late for the signal, or ignores it, as a shell's background jobs do Ctrl-C. */
        if (watch->interruptions && g_hash_table_add(watch->signalled, GINT_TO_POINTER(process->pid)))
            kill(process->pid, SIGTERM);
        if (!recording_has(watch->recording, process->pid))
            continue;
        watch->last_seen_us = g_get_monotonic_time();
        if (!watch->announced_wait && !watch->interruptions)
            say("%s has ended; waiting for %s (pid %d), which it left running. Ctrl-C ends that", watch->child->argv[0],
                process->name, process->pid);
        watch->announced_wait = true;
    }
    if (!all->len || g_get_monotonic_time() - watch->last_seen_us < UNTRACED_GRACE_US)
        return all->len;
    const struct descendant *last = &g_array_index(all, struct descendant, all->len - 1);
    say("warning: %s left %s (pid %d) running, and what that does from now on is not traced", watch->child->argv[0],
        last->name, last->pid);
    return false;
}

static void watch_command(struct watch *watch)
{
    do {
        struct pollfd events[] = {
            {watch->signals, POLLIN, 0}, {watch->joining, POLLIN, 0}, {watch->leaving, POLLIN, 0}};
        poll(events, G_N_ELEMENTS(events), POLL_MS);
        recording_check_disk(watch->recording);
        pass_signals_on(watch);
        admit(watch);
        int status;
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
            if (pid == watch->pid) {
                watch->child->status = status;
                watch->ended = true;
                watch->last_seen_us = g_get_monotonic_time();
            }
        }
    } while (!watch->ended || has_stragglers(watch));
    for (struct signalfd_siginfo info; read(watch->signals, &info, sizeof info) > 0;)
        continue; /* what ended the command must not cancel the summary too */
}

bool child_run(struct child *child, struct recording *recording)
{
    g_autofree char *socket = g_build_filename(recording->workspace.path, "join", NULL);
    g_autoptr(GHashTable) signalled = g_hash_table_new(NULL, NULL);
    struct watch watch = {child, recording, socket, .signalled = signalled};
    watch.signals = signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
    if (watch.signals < 0)
        return FAILED("cannot watch for signals: %s", strerror(errno));
    watch.joining = listen_on(socket, "");
    watch.leaving = listen_on(socket, RECORD_LEAVE_SUFFIX);
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* so that orphans stay our descendants */
    pass_signals_on(&watch);
    if (watch.interruptions)
        say("interrupted before %s started", child->argv[0]);
    else if (watch.joining >= 0 && watch.leaving >= 0)
        watch.pid = process_start((const char *const *)child->argv, become_command, &watch);
    if (watch.pid)
        watch_command(&watch);
    gpu_sampler_stop(&recording->workspace.sampler);
    close(watch.signals);
    close(watch.joining);
    close(watch.leaving);
    return watch.pid;
}
