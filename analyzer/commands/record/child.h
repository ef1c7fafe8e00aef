/* Runs the recorded command: admits its descendants to the recording, passes signals on to them, and waits for them. */
#ifndef ANALYZER_COMMANDS_RECORD_CHILD_H
#define ANALYZER_COMMANDS_RECORD_CHILD_H

#include "analyzer/commands/record/layer.h"
#include "analyzer/commands/record/recording.h"

#include <signal.h>

struct child {
    char *const *argv;
    const struct layer_files *layer; /* or NULL */
    bool stdout_to_stderr;
    sigset_t held;    /* the signals that we block, and read */
    sigset_t blocked; /* those that our caller blocked, and those that it ignored: the command gets both back */
    sigset_t ignored;
    int status; /* as from waitpid() */
};

/* From here on a signal ends the command, and not us. */
void child_hold_signals(struct child *child);

/* Returns when the command and its traced descendants have ended. False, after saying why, where it did not start. */
bool child_run(struct child *child, struct recording *recording);

#endif
