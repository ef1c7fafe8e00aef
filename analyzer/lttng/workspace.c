#include "analyzer/lttng/workspace.h"

#include "analyzer/base/message.h"
#include "analyzer/lttng/daemon.h"
#include "analyzer/lttng/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* A workspace gets this file once it is locked. So a folder that has it, and no lock, was abandoned. */
#define MARK "infer-workspace"

/* A socket's path has 107 bytes, and LTTng puts its own some 35 below the workspace. */
enum { TMPDIR_MAX = 32 };

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void remove_if_abandoned(const char *path, int lock_flags)
{
    int fd = open_folder(path);
    if (fd < 0)
        return;
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_uid == getuid() && faccessat(fd, MARK, F_OK, 0) == 0 &&
        flock(fd, LOCK_EX | lock_flags) == 0 && faccessat(fd, MARK, F_OK, 0) == 0) {
        daemon_leave(path);
        folder_remove(path);
    }
    close(fd);
}

static void sweep(const char *parent)
{
    g_autoptr(GDir) folder = g_dir_open(parent, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(parent, name, NULL);
        if (g_pattern_match_simple("infer-*-*-??????", name))
            remove_if_abandoned(path, LOCK_NB);
    }
}

/* It has its own name and process group, so that what kills us by ours misses it. */
static _Noreturn void become_guard(const char *path)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "infer-guard");
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    closefrom(STDERR_FILENO + 1);
    remove_if_abandoned(path, 0);
    _exit(EXIT_SUCCESS);
}

bool workspace_open(struct workspace *workspace, const char *command)
{
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, no child's status would be kept */
    const char *parent = g_get_tmp_dir();
    parent = *parent == '/' && strlen(parent) <= TMPDIR_MAX ? parent : "/tmp";
    sweep(parent);
    g_autofree char *path = g_strdup_printf("%s/infer-%s-%d-XXXXXX", parent, command, getpid());
    int lock = g_mkdtemp(path) ? open_folder(path) : -1;
    if (lock < 0)
        return FAILED("cannot create %s: %s", path, strerror(errno));
    if (flock(lock, LOCK_EX) == 0)
        mknodat(lock, MARK, S_IFREG | S_IRUSR, 0);
    pid_t guard = fork();
    if (guard == 0)
        become_guard(path);
    *workspace = (struct workspace){g_steal_pointer(&path), lock, guard, 0};
    return true;
}

void workspace_close(struct workspace *workspace)
{
    if (!workspace->path)
        return;
    if (workspace->sessions)
        daemon_leave(workspace->path);
    folder_remove(workspace->path);
    flock(workspace->lock, LOCK_UN);
    close(workspace->lock);
    if (workspace->guard > 0)
        waitpid(workspace->guard, NULL, 0);
    g_clear_pointer(&workspace->path, g_free);
}

char *workspace_output(const struct workspace *workspace, const char *path)
{
    g_autofree char *own = g_build_filename(workspace->path, "trace", NULL);
    path = path ? path : own;
    g_autofree char *absolute = g_mkdir_with_parents(path, 0777) == 0 ? realpath(path, NULL) : NULL;
    int lock = absolute && access(absolute, W_OK) == 0 ? open_folder(absolute) : -1;
    if (lock < 0)
        say("cannot write to %s: %s", path, strerror(errno));
    else if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        say("%s is in use by another recording: name another folder", path);
    else if (!folder_is_empty(absolute))
        say("%s exists and is not an empty folder: remove it, or name another", path);
    else
        return g_steal_pointer(&absolute);
    return NULL;
}
