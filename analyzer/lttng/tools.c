#include "analyzer/lttng/tools.h"

#include "analyzer/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MS = 2, STOP_LIMIT_MS = 10000 };

/* Ours, with `setting` in place of any LTTNG_HOME. To free(). */
static char **environment_with(char *setting)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **copy = calloc(count + 2, sizeof *copy);
    if (!copy)
        return NULL;
    char **next = copy;
    for (size_t i = 0; i < count; i++)
        if (!setting || strncmp(environ[i], "LTTNG_HOME=", strlen("LTTNG_HOME=")) != 0)
            *next++ = environ[i];
    *next = setting;
    return copy;
}

pid_t tool_start(const char *const *argv, const char *home, const char *log)
{
    char setting[PATH_MAX];
    snprintf(setting, sizeof setting, "LTTNG_HOME=%s", home ? home : "");
    char **environment = environment_with(home ? setting : NULL);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    /* A daemon that outlives us must not hold our caller's pipes open. */
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    pid_t pid = 0;
    int error =
        environment ? posix_spawnp(&pid, argv[0], &files, &attributes, (char *const *)argv, environment) : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    free(environment);
    if (error)
        say("cannot run %s: %s%s", argv[0], strerror(error), error == ENOENT ? "; install lttng-tools" : "");
    return error ? 0 : pid;
}

bool tool_wait(pid_t pid, int limit_ms, bool *succeeded)
{
    for (int waited = 0;; waited += POLL_MS) {
        int status = 0;
        pid_t ended = waitpid(pid, &status, WNOHANG);
        *succeeded = ended == pid && WIFEXITED(status) && WEXITSTATUS(status) == 0;
        if (ended || waited >= limit_ms)
            return ended;
        usleep(POLL_MS * 1000);
    }
}

void tool_stop(pid_t pid)
{
    bool succeeded;
    kill(pid, SIGTERM);
    if (tool_wait(pid, STOP_LIMIT_MS, &succeeded))
        return;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

const char *tool_output(const char *log)
{
    static char text[1024];
    FILE *file = fopen(log, "re");
    size_t length = file ? fread(text, 1, sizeof text - 1, file) : 0;
    if (file)
        fclose(file);
    while (length && text[length - 1] == '\n')
        length--;
    text[length] = '\0';
    for (char *at = text; (at = strchr(at, '\n'));)
        *at = ' ';
    return text;
}
