/* The source of the live view: a session that is rotated for each frame. Its chunks are read, and removed. */
#ifndef ANALYZER_COMMANDS_LIVE_H
#define ANALYZER_COMMANDS_LIVE_H

#include "analyzer/analysis/summary.h"
#include "analyzer/base/id_map.h"
#include "analyzer/lttng/folders.h"
#include "analyzer/lttng/session.h"

/* What one context did in the latest interval. */
struct live_context {
    uint64_t id;
    struct context_event event; /* only pid, program, model and device; a NULL program until it is described */
    struct activity {
        uint64_t runs;
        uint64_t decode_tokens;
        uint64_t other_tokens;
        uint64_t gpu_ns; /* FIGURE_UNKNOWN where a run was not timed */
        uint64_t time_ns;
    } activity;
};

/* Zeroed, it is closed. */
struct live {
    /* The latest interval. */
    struct summary summary;
    struct diagnostics diagnostics;
    uint64_t interval_ns;
    struct id_map contexts; /* of struct live_context */

    enum grouping by;
    unsigned phases;
    struct workspace workspace;
    char *output;
    struct session session;
    uint64_t rotated_ns;
    struct id_map plans; /* a chunk is too short to be sure of holding its plans' definitions */
    struct string_pool strings;
};

/* These return false after saying why. With no pids, every program is traced. */
bool live_open(struct live *live, char *const *pids, enum grouping by, unsigned phases);
bool live_refresh(struct live *live);
bool live_close(struct live *live);

uint64_t live_now_ns(void);

#endif
