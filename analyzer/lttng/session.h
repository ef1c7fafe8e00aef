/* LTTng sessions: our own, and a look at the user's. A function that returns false has said why. */
#ifndef ANALYZER_LTTNG_SESSION_H
#define ANALYZER_LTTNG_SESSION_H

#include "analyzer/lttng/daemon.h"
#include "analyzer/lttng/gpu_sampler.h"

/* What examples/lttng/flight-recorder.sh calls its session. */
#define FLIGHT_SESSION "infer-flight"

/* A command's private temporary folder, which owns its sessions and the daemon that was started for them. */
struct workspace {
    char *path;   /* short enough for sockets; its name, infer-COMMAND-PID-XXXXXX, begins those of its sessions */
    char *output; /* the trace's folder, as an absolute path */
    int lock;     /* held while it is in use */
    pid_t guard;
    struct gpu_sampler sampler;
    bool has_daemon;
    int sessions; /* how many were made */
};

/* Claims a new or empty folder for the trace: `output`, or one in the workspace if that is NULL.
 * Close it whether or not it opened. A zeroed one is closed. */
bool workspace_open(struct workspace *workspace, const char *command, const char *output);
void workspace_close(struct workspace *workspace);

enum session_flag {
    SESSION_DETAIL = 1,
    SESSION_TRACKED_ONLY = 2, /* it traces no process until that is tracked; without this it traces them all */
    SESSION_FOR_CHILDREN = 4, /* it may have a private daemon, and writes to disk as it goes */
    /* One set of buffers serves all its processes. They start sooner, but one that is killed can jam the buffers. */
    SESSION_REUSES_BUFFERS = 8,
};

struct session {
    char name[80];
    const char *home; /* the LTTNG_HOME of a private daemon, or NULL */
};

/* Creates and starts it, and a daemon too if none answers. `output` is absolute. The user's current session stays. */
bool session_start(struct session *session, struct workspace *workspace, const char *output, unsigned flags);
/* Only for one that is SESSION_TRACKED_ONLY. */
bool session_track(const struct session *session, pid_t pid);
bool session_untrack(const struct session *session, pid_t pid);

/* Sends the metadata and the events so far to disk. Events that are written meanwhile are lost. */
bool session_flush(const struct session *session);

/* Moves what was traced so far to a new folder under archives/ in the output, and waits until it is whole. */
bool session_rotate(const struct session *session);

/* Waits until their traces are on disk, and destroys them. False also where one had stopped recording. */
bool sessions_end(const struct workspace *workspace);

/* Of a session of the user's daemon, as a set of these. Below zero is an error for control_error():
 * -LTTNG_ERR_NO_SESSIOND, -LTTNG_ERR_SESS_NOT_FOUND or another. */
enum session_state { SESSION_IS_STARTED = 1, SESSION_IS_FLIGHT_RECORDER = 2 };
int session_state(const char *name);

/* Has one of the user's flight recorders write what it holds into `output`. */
bool session_snapshot(const char *name, const char *output);

#endif
