#include "analyzer/lttng/standing.h"

#include "analyzer/base/message.h"
#include "analyzer/lttng/folders.h"

#include <errno.h>
#include <glib.h>
#include <sys/wait.h>
#include <unistd.h>

static int rotate(const char *session, G_GNUC_UNUSED const void *argument)
{
    return lttng_rotate_session(session, NULL, &(struct lttng_rotation_handle *){NULL});
}

int standing_rotate(struct standing_session *standing)
{
    watchdog_feed(&standing->watchdog);
    return control_ask(NULL, rotate, standing->session.name, NULL);
}

enum standing_state standing_open(struct standing_session *standing, const char *root, uint64_t most_bytes)
{
    char *path = g_strdup_printf("%s/infer-monitor-%08x", root, g_str_hash(root));
    *standing = (struct standing_session){.workspace.path = path, .daemon = daemon_pid(path)};
    standing->watchdog = (struct watchdog){path, .most_bytes = most_bytes};
    int *latest = &standing->workspace.sessions;
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        *latest = MAX(*latest, (int)strtol(name, NULL, 10));
    if (!*latest)
        return STANDING_NONE;
    snprintf(standing->session.name, sizeof standing->session.name, "%s-%d", strrchr(path, '/') + 1, *latest);
    return session_state(standing->session.name) == SESSION_IS_STARTED ? STANDING_TAKEN : STANDING_CUT_OFF;
}

bool standing_renew(struct standing_session *standing)
{
    struct workspace *workspace = &standing->workspace;
    control_end_sessions(workspace->path);
    if (standing->daemon)
        waitpid(standing->daemon, NULL, WNOHANG);
    workspace->has_daemon = false;
    g_autofree char *output = g_strdup_printf("%s/%d", workspace->path, workspace->sessions + 1);
    if (g_mkdir_with_parents(output, 0777) != 0)
        return FAILED("cannot create %s: %s", output, strerror(errno));
    watchdog_feed(&standing->watchdog);
    bool started = session_start(&standing->session, workspace, output, 0);
    standing->daemon = daemon_pid(workspace->path);
    /* Only a session that has rotated once leaves its last events as a chunk. */
    int result = started ? standing_rotate(standing) : 0;
    if (started && result >= 0)
        return true;
    if (started)
        say("cannot rotate session %s: %s", standing->session.name, control_error(result));
    /* A daemon whose consumer has died makes no more sessions, so one of ours is replaced too. */
    daemon_leave(workspace->path);
    folder_remove(output);
    return false;
}

void standing_tidy(const struct standing_session *standing)
{
    g_autoptr(GDir) folder = g_dir_open(standing->workspace.path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        long number = strtol(name, NULL, 10);
        g_autofree char *output = g_build_filename(standing->workspace.path, name, NULL);
        g_autofree char *chunks = g_build_filename(output, "archives", NULL);
        if (number && number < standing->workspace.sessions && (rmdir(chunks) == 0 || errno == ENOENT))
            folder_remove(output);
    }
}

void standing_close(struct standing_session *standing)
{
    daemon_leave(standing->workspace.path);
    watchdog_stop(&standing->watchdog);
    g_clear_pointer(&standing->workspace.path, g_free);
}
