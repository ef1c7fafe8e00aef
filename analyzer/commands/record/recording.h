/* The sessions of one `record`, and which of them traces which process.
 *
 * A process gets buffers of its own, since one that is killed can jam those that it shares. But they take 0.2 s to set
 * up and take down, which would swamp a loop of short programs. So each short program that ends well earns a session
 * whose buffers are reused. Those serve one process at a time, and are lent again only if that one ends well too. */
#ifndef ANALYZER_COMMANDS_RECORD_RECORDING_H
#define ANALYZER_COMMANDS_RECORD_RECORDING_H

#include "analyzer/lttng/session.h"

#include <glib.h>

enum { REUSED_SESSIONS_MAX = 8 };

struct recording {
    struct workspace *workspace;
    const char *output;
    unsigned flags;
    struct session sessions[1 + REUSED_SESSIONS_MAX]; /* the first has per-process buffers */
    pid_t holders[1 + REUSED_SESSIONS_MAX];           /* of the others, or 0 */
    size_t earned;                                    /* how many of the others may be used */
    GHashTable *members;                              /* pid -> when it joined, in microseconds */
    bool had_member;
    bool failed; /* events may be missing */
};

/* Starts a session that traces nothing yet. False after saying why. recording_stop() follows either way. */
bool recording_start(struct recording *recording, struct workspace *workspace, const char *output, bool detail);
void recording_stop(struct recording *recording);

/* A process has loaded the tracepoints, and waits to be traced. One that is `tracked` is in the first session already.
 */
void recording_join(struct recording *recording, pid_t pid, bool tracked);
/* It has written its last event. */
void recording_leave(struct recording *recording, pid_t pid);
bool recording_has(const struct recording *recording, pid_t pid);

#endif
