#include "analyzer/base/process.h"

#include "analyzer/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RUN_LIMIT_SECONDS = 60 };

GPid process_start(const char *const *argv, GSpawnChildSetupFunc setup, void *user)
{
    GSpawnFlags flags =
        G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_CHILD_INHERITS_STDIN;
    g_autoptr(GError) error = NULL;
    GPid pid;
    if (g_spawn_async(NULL, (char **)argv, NULL, flags, setup, user, &pid, &error))
        return pid;
    /* GLib's message ends with the cause, in brackets. */
    const char *cause = strrchr(error->message, '(');
    cause = cause ? cause + 1 : error->message;
    say("cannot run %s: %.*s", argv[0], (int)strcspn(cause, ")"), cause);
    return 0;
}

static void limit_time(G_GNUC_UNUSED void *user)
{
    alarm(RUN_LIMIT_SECONDS);
}

bool process_run(const char *const *argv, char **output)
{
    g_autofree char *out = NULL;
    g_autofree char *err = NULL;
    g_autoptr(GError) error = NULL;
    int status = -1;
    g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, limit_time, NULL, &out, &err, &status, &error);
    *output = g_strstrip(error ? g_strdup(error->message) : g_strconcat(out, status ? err : NULL, NULL));
    return !status;
}

pid_t process_fork_helper(const char *name)
{
    pid_t parent = getpid();
    pid_t helper = fork();
    if (helper < 0)
        say("cannot start the process %s: %s", name, strerror(errno));
    if (helper)
        return helper;
    prctl(PR_SET_NAME, name);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) /* it ended before that took effect */
        _exit(EXIT_FAILURE);
    return 0;
}

bool process_helper_runs(pid_t *helper, const char *name)
{
    int status = 0;
    if (*helper > 0 && waitpid(*helper, &status, WNOHANG)) {
        say("the process %s has ended: %s", name, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it failed");
        *helper = 0;
    }
    return *helper > 0;
}

void process_end(pid_t child)
{
    if (child > 0 && kill(child, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

void process_detach(const char *name)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, name);
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    closefrom(STDERR_FILENO + 1);
}
