/* The parts of `record`. `snapshot` and `doctor` borrow a few. A function that returns false has said why. */
#ifndef ANALYZER_COMMANDS_RECORD_RECORD_H
#define ANALYZER_COMMANDS_RECORD_RECORD_H

#include "analyzer/commands/commands.h"
#include "analyzer/lttng/session.h"
#include "tracepoints/schema/layer.h"

#include <glib.h>

enum { REUSED_SESSIONS_MAX = 8 };

struct recording {
    struct workspace workspace;
    unsigned flags; /* of its sessions */
    struct session
        sessions[1 + REUSED_SESSIONS_MAX];  /* the first has per-process buffers, and the others reused ones */
    pid_t holders[1 + REUSED_SESSIONS_MAX]; /* the process that each of the others is lent to, or 0 */
    size_t lendable;                        /* how many of the others may be used */
    GHashTable *members;                    /* pid -> when it joined, in milliseconds */
    bool had_member;
    bool failed;            /* a session did, so events may be missing */
    const char *disk_fault; /* or NULL */
};

/* recording.c: a process has loaded the tracepoints, and waits to be traced. The command itself is `tracked` already.
 */
void recording_join(struct recording *recording, pid_t pid, bool tracked);
/* It has written its last event. */
void recording_leave(struct recording *recording, pid_t pid);
bool recording_has(const struct recording *recording, pid_t pid);
void recording_check_disk(struct recording *recording);

struct child {
    char *const *argv;
    bool with_layer;
    bool stdout_to_stderr;
    int status; /* as from waitpid() */
};

/* child.c: from here on a signal ends the command, or the reading of a trace, and not us. */
void hold_signals(void);
/* Returns when the command and its traced descendants have ended. False where it did not start. */
bool child_run(struct child *child, struct recording *recording);

struct descendant {
    pid_t pid;
    pid_t parent;
    pid_t group;
    guint64 ignored_signals; /* bit n - 1 for signal n */
    char name[16];
};

/* descendants.c: the live ones, each after its parent. The workspace's guard and daemon are left out. */
GArray *descendants_list(const struct workspace *workspace);

/* layer.c: the absolute path of a file under this program's prefix. It is never freed. */
const char *installed_path(const char *name);
/* The first of the layer's files that is missing, or NULL. */
const char *layer_missing_file(void);
bool layer_can_preload(void);
/* Adds to this process's environment. */
void layer_enable(void);

/* ../record.c: prints the summary of the workspace's trace, and says where `noun` was kept. */
bool summarise_workspace(struct options options, const struct workspace *workspace, const char *noun);

#endif
