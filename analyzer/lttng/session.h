/* One LTTng session of our own, set up through the `lttng` and `lttng-sessiond` on PATH.
 * Functions return false after saying why. */
#ifndef ANALYZER_LTTNG_SESSION_H
#define ANALYZER_LTTNG_SESSION_H

#include <stdbool.h>
#include <sys/types.h>

/* What examples/lttng/flight-recorder.sh calls its session. */
#define FLIGHT_SESSION "infer-flight"

/* Zeroed but for `scratch`, it is ready. */
struct session {
    /* A private folder with a short path. It is the client's LTTNG_HOME, so that the user's
     * current session, which LTTng notes there, stays as it is. */
    const char *scratch;
    const char *name; /* that folder's */
    bool shared;      /* it is for programs that already run, so a daemon of its own listens where they look */
    bool created;
    pid_t daemon;        /* the one that we started, or 0 */
    bool private_daemon; /* it listens in `scratch`, where only our command will look */
};

/* Starts a daemon if there is none to reach. `output` is an absolute path. */
bool session_create(struct session *session, const char *output);

/* Traces `pid`, and no other process until session_track() names it. With 0, it traces all unless some are named. */
bool session_start(struct session *session, pid_t pid, bool detail);
bool session_track(struct session *session, pid_t pid);

/* Closes what was traced so far, and moves it to a new folder under archives/ in the output. */
bool session_rotate(struct session *session);

/* For a look at the user's daemon, with no session of our own. The first is silent if there is none. */
bool session_find_daemon(struct session *session);
/* Whether `lttng` succeeded with these arguments, the last followed by NULL. `output` holds until the next call. */
bool session_ask(struct session *session, const char *const *arguments, const char **output);

/* Waits until the trace is on disk, and undoes whatever of the above was done. */
bool session_close(struct session *session);

#endif
