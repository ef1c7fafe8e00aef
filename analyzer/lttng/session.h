/* LTTng sessions: our own, and a look at the user's. A function that returns false has said why. */
#ifndef ANALYZER_LTTNG_SESSION_H
#define ANALYZER_LTTNG_SESSION_H

#include "analyzer/lttng/control.h"
#include "analyzer/lttng/workspace.h"

/* What examples/lttng/flight-recorder.sh calls its session. */
#define FLIGHT_SESSION "infer-flight"

/* Where they differ, LTTng fails in obscure ways or records nothing. */
#define VERSION_HINT "the session daemon and LTTng's libraries must share a minor version; see `infer-analyze doctor`"

enum session_flag {
    SESSION_DETAIL = 1,
    /* It is for programs that we start. It traces none until they are tracked, may have a private daemon, and writes
     * to disk as it goes. Without this it traces every program, unless some are tracked. */
    SESSION_FOR_CHILDREN = 2,
    /* One set of buffers serves all its processes. They start sooner, but one that is killed can jam the buffers. */
    SESSION_REUSES_BUFFERS = 4,
};

/* Zeroed, it is closed. */
struct session {
    char name[80];
    const char *home; /* the LTTNG_HOME of a private daemon, or NULL */
};

/* Starts a daemon if there is none to reach. `output` is an absolute path. The user's current session stays. */
bool session_create(struct session *session, struct workspace *workspace, const char *output, unsigned flags);
bool session_track(const struct session *session, pid_t pid);
bool session_start(const struct session *session);

/* Sends the metadata and the events so far to disk. Events that are written meanwhile are lost. */
bool session_flush(const struct session *session);

/* Moves what was traced so far to a new folder under archives/ in the output, and waits until it is whole. */
bool session_rotate(const struct session *session);

/* Waits until the trace is on disk, and destroys the session. False also where it had stopped recording. */
bool session_close(struct session *session);
/* The same for several of one workspace, in the time of one. */
bool session_close_all(struct session *sessions, size_t count);

/* Of a session of the user's daemon, as a set of these. Below zero is an error for control_error():
 * -LTTNG_ERR_NO_SESSIOND, -LTTNG_ERR_SESS_NOT_FOUND or another. */
enum session_state { SESSION_IS_STARTED = 1, SESSION_IS_FLIGHT_RECORDER = 2 };
int session_state(const char *name);

/* Has one of the user's flight recorders write what it holds into `output`. */
bool session_snapshot(const char *name, const char *output);

#endif
