/* Running LTTng's programs, out of reach of the terminal's Ctrl-C. */
#ifndef ANALYZER_LTTNG_TOOLS_H
#define ANALYZER_LTTNG_TOOLS_H

#include <stdbool.h>
#include <sys/types.h>

/* With `home`, which may be NULL, as its LTTNG_HOME and its output in the file `log`.
 * Returns 0 after saying why it could not start. */
pid_t tool_start(const char *const *argv, const char *home, const char *log);

/* Whether it has ended, within so many milliseconds. Sets `succeeded` if it has. */
bool tool_wait(pid_t pid, int limit_ms, bool *succeeded);

/* Asks it to end, and insists after a while. */
void tool_stop(pid_t pid);

/* The start of a log, on one line. It holds until the next call. */
const char *tool_output(const char *log);

#endif
