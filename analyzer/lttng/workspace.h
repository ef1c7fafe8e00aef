/* A command's private temporary folder, and the promise that nothing of the command stays behind.
 *
 * The folder, its sessions and the daemon that was started for them go when it is closed. If we are killed, a guard
 * process removes them. If the guard is killed too, the next workspace in the same TMPDIR does. */
#ifndef ANALYZER_LTTNG_WORKSPACE_H
#define ANALYZER_LTTNG_WORKSPACE_H

#include <stdbool.h>
#include <sys/types.h>

/* Zeroed, it is closed. */
struct workspace {
    char *path; /* short enough for sockets; its name is infer-COMMAND-PID-XXXXXX */
    int lock;   /* held while it is in use */
    pid_t guard;
    unsigned sessions; /* how many were made */
};

/* False after saying why. */
bool workspace_open(struct workspace *workspace, const char *command);
void workspace_close(struct workspace *workspace);

/* Claims a new or empty folder for a trace until we exit: `path`, or one in the workspace if that is NULL.
 * Returns its absolute path, to g_free(), or NULL after saying why. */
char *workspace_output(const struct workspace *workspace, const char *path);

#endif
