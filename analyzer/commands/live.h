/* The source of `top`: a session that is rotated for each frame, and one join that is fed all its chunks. */
#ifndef ANALYZER_COMMANDS_LIVE_H
#define ANALYZER_COMMANDS_LIVE_H

#include "analyzer/analysis/activity.h"
#include "analyzer/join/join.h"
#include "analyzer/lttng/session.h"

struct live {
    struct activity activity; /* these two are of the latest interval */
    struct diagnostics diagnostics;
    uint64_t rotated_ns;
    struct selection selection;
    struct join *join;
    struct workspace workspace;
    char *output;
    struct session session;
};

/* These return false after saying why. With no pids, every program is traced. Close it whether or not it opened. */
bool live_open(struct live *live, char *const *pids, enum grouping by, unsigned phases);
bool live_refresh(struct live *live);
bool live_close(struct live *live);

uint64_t live_now_ns(void);

#endif
