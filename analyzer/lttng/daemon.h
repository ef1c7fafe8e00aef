/* Finding a session daemon, or starting one and stopping it again.
 *
 * All that is known of a daemon of ours is kept in a private folder, so that another process can clean up after a
 * kill. Our sessions' names begin with that folder's name. */
#ifndef ANALYZER_LTTNG_DAEMON_H
#define ANALYZER_LTTNG_DAEMON_H

#include "analyzer/lttng/control.h"

#include <stdbool.h>

/* Starts a daemon unless one answers. With `private`, an ordinary user's listens in `folder`, where only the programs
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
