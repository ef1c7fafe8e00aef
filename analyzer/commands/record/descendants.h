/* Lists the live processes below this one, from /proc. */
#ifndef ANALYZER_COMMANDS_RECORD_DESCENDANTS_H
#define ANALYZER_COMMANDS_RECORD_DESCENDANTS_H

#include "analyzer/lttng/workspace.h"

#include <glib.h>

struct descendant {
    pid_t pid;
    pid_t parent;
    pid_t group;
    guint64 ignored_signals; /* bit n - 1 for signal n */
    char name[16];
};

/* Of struct descendant, each after its parent. The workspace's guard and daemon are left out. */
GArray *descendants_list(const struct workspace *workspace);

#endif
