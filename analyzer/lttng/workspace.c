/* Nothing of a command stays behind. Its workspace, with the sessions and the daemon, goes when it is closed. If we are
 * killed, a guard process removes it. If the guard is killed too, the next workspace in the same TMPDIR does. */
#include "analyzer/base/message.h"
#include "analyzer/base/process.h"
#include "analyzer/lttng/folders.h"
#include "analyzer/lttng/session.h"

#include <errno.h>
#include <glib.h>
#include <sys/file.h>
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

static _Noreturn void become_guard(const char *path)
{
    process_detach("infer-guard");
    remove_if_abandoned(path, 0);
    _exit(EXIT_SUCCESS);
}

/* The lock on the folder is held until we exit. */
static bool claim_output(struct workspace *workspace, const char *path)
{
    workspace->output = g_mkdir_with_parents(path, 0777) == 0 ? realpath(path, NULL) : NULL;
    int lock = workspace->output && access(path, W_OK) == 0 ? open_folder(workspace->output) : -1;
    if (lock < 0)
        return FAILED("cannot write to %s: %s", path, strerror(errno));
    if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return FAILED("%s is in use by another recording: name another folder", path);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    return (folder && !g_dir_read_name(folder)) ||
           FAILED("%s exists and is not an empty folder: remove it, or name another", path);
}

bool workspace_open(struct workspace *workspace, const char *command, const char *output)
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
    g_autofree char *own_output = g_build_filename(path, "trace", NULL);
    *workspace = (struct workspace){g_steal_pointer(&path), .lock = lock, .guard = guard};
    return claim_output(workspace, output ? output : own_output);
}

void workspace_close(struct workspace *workspace)
{
    if (!workspace->path)
        return;
    if (workspace->has_daemon)
        daemon_leave(workspace->path);
    folder_remove(workspace->path);
    flock(workspace->lock, LOCK_UN);
    close(workspace->lock);
    if (workspace->guard > 0)
        waitpid(workspace->guard, NULL, 0);
    g_free(workspace->path);
    free(workspace->output);
}
