/* Requests to the session daemon, through liblttng-ctl.
 *
 * That library waits for ever for a daemon that is stuck, and finds the daemon through the environment. So each request
 * runs in a child process, which has a time limit and an LTTNG_HOME of its own, and need not free anything. */
#ifndef ANALYZER_LTTNG_CONTROL_H
#define ANALYZER_LTTNG_CONTROL_H

#include <lttng/lttng.h>

/* Both return what liblttng-ctl does: a negative enum lttng_error_code on failure. */
typedef int request_fn(const char *session, const void *argument);
/* `home` is NULL for the daemon that `lttng` would reach. */
int control_ask(const char *home, request_fn *request, const char *session, const void *argument);

/* Failures besides LTTng's own. */
enum { CONTROL_TIMEOUT = -10000, CONTROL_JAMMED = -10001, CONTROL_CRASHED = -10002 };

const char *control_error(int result);

/* For the library's functions that return the enum itself. */
static inline int control_result(enum lttng_error_code code)
{
    return code == LTTNG_OK ? 0 : -(int)code;
}

/* A request that waits until the traces of sessions are on disk, and destroys the sessions. Its argument is their
 * names, which NULL follows. It returns the first error, also for a session that had been stopped. */
request_fn control_destroy;

#endif
