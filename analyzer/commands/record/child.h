/* The recorded command's process. Functions return false after saying why. */
#ifndef ANALYZER_COMMANDS_RECORD_CHILD_H
#define ANALYZER_COMMANDS_RECORD_CHILD_H

#include "analyzer/commands/record/layer.h"
#include "analyzer/lttng/session.h"

#include <signal.h>

struct child {
    char *const *argv;
    const struct layer_files *layer; /* or NULL */
    bool stdout_to_stderr;
    sigset_t signals;     /* what we block and read */
    sigset_t caller_mask; /* what the command gets back */
    bool started;         /* the command did run */
    int status;           /* as from waitpid() */
};

/* From here on a signal ends the command, and not us. */
void child_hold_signals(struct child *child);

/* Starts the session, then runs the command to its end, adding each descendant that asks. */
bool child_run(struct child *child, struct session *session, bool detail);

#endif
