/* Watches the readers for single runs: the slowest, those that never ended, and those that were asked for. */
#ifndef ANALYZER_ANALYSIS_RUNS_LOG_H
#define ANALYZER_ANALYSIS_RUNS_LOG_H

#include "analyzer/analysis/runs/peers.h"

enum { STALLS_KEPT = 4096, LISTED_RUNS_MAX = 5000000, UNFINISHED_RUNS_MAX = 20 };

struct run_choice {
    enum { CHOOSE_NONE, CHOOSE_ALL, CHOOSE_ONE } kind; /* only the last keeps the steps */
    uint64_t number;
    char context[17]; /* the first hex digits of its id; may be empty */
};

bool run_is_chosen(const struct run_choice *choice, uint64_t context, uint64_t number);

struct unfinished_run {
    uint64_t context;
    uint64_t number;
    uint64_t started_ns; /* from 1970 */
    uint32_t tokens;
    uint32_t kv;
    enum phase phase;
    char label[RUN_LABEL_MAX];
    const char *status; /* of the error that ended it; NULL where the trace ended first */
    const char *message;
};

struct run_log {
    /* For reports, after run_log_finish(). */
    struct run_choice choice;
    LIST(struct run) chosen; /* in the order of their starts */
    LIST(struct logged_block) blocks;
    struct slowest_runs slowest;
    LIST(struct unfinished_run) unfinished; /* the first few that failed, then all that were in flight */

    struct string_pool strings;
    LIST(struct unfinished_run) in_flight;
    struct peer_groups groups;
    struct id_map latest;      /* each context's last struct unfinished_run */
    struct kept_stall *stalls; /* a ring of STALLS_KEPT */
    uint64_t stall_count;
};

struct subscriber run_log_start(struct run_log *log, struct run_choice choice);
/* Call it once the inputs are read. */
void run_log_finish(struct run_log *log, const struct selection *selection, struct diagnostics *diagnostics);

/* Also for a log that is only zeroed. */
void run_log_clear(struct run_log *log);

#endif
