/* Reaching a session daemon and asking things of it. The commands use session.h, which is built on this. */
#ifndef ANALYZER_LTTNG_DAEMON_H
#define ANALYZER_LTTNG_DAEMON_H

#include <lttng/lttng.h>
#include <stdbool.h>

/* control.c. Both return what liblttng-ctl does: on failure, a negative enum lttng_error_code or one of ours. */
typedef int request_fn(const char *session, const void *argument);
/* `home` is NULL for the daemon that `lttng` would reach. */
int control_ask(const char *home, request_fn *request, const char *session, const void *argument);
const char *control_error(int result);

/* Waits until the traces of the workspace's sessions are on disk, and destroys the sessions. Returns how many there
 * were, or the first error, also for one that had been stopped. */
int control_end_sessions(const char *folder);

/* daemon.c. All that is known of a daemon of ours is kept in the workspace's `folder`, so that another process can
 * clean up after a kill.
 *
 * This starts one unless one answers. With `private`, an ordinary user's listens in `folder`, where only the programs
 * that we start will look. False after saying why. */
bool daemon_reach(const char *folder, bool private);

/* Root has one daemon for the whole host. This lock keeps others of us from stopping it between daemon_reach() and
 * the first session. Returns a descriptor to close, or -1. */
int daemon_lock(void);

/* The LTTNG_HOME of the daemon that was reached: `folder` if it is private, and else NULL. */
const char *daemon_home(const char *folder);

/* The daemon that we started, or 0 if there is none or it has ended. */
pid_t daemon_pid(const char *folder);

/* Destroys those of our sessions that are left, and stops our daemon unless others use it. */
void daemon_leave(const char *folder);

#endif
