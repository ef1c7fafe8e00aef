/* The analysis of single runs: the slowest, those that never ended, and those that were asked for. */
#ifndef ANALYZER_ANALYSIS_RUNS_RUNS_H
#define ANALYZER_ANALYSIS_RUNS_RUNS_H

#include "analyzer/analysis/runs/peers.h"
#include "analyzer/analysis/summary.h"

enum { STALLS_KEPT = 4096, LISTED_RUNS_MAX = 5000000, UNFINISHED_RUNS_MAX = 20 };

struct run_choice {
    enum { CHOOSE_NONE, CHOOSE_ALL, CHOOSE_ONE } kind; /* only the last keeps the steps */
    uint64_t number;
    char context[17]; /* the first hex digits of its id; may be empty */
};

bool run_is_chosen(const struct run_choice *choice, uint64_t context, uint64_t number);

/* What a log has in place of single runs. */
struct listed_block {
    struct logged_block block; /* without its rows */
    char phase[24];            /* with "(inferred)" where it is */
};

/* The runs of a phase that something held up, and by how much in all. */
struct delay {
    uint64_t runs;
    uint64_t ns;
};

struct slowest_runs {
    struct explained_run runs[SLOWEST_RUNS];
    size_t count;
    uint64_t compared;                  /* the runs that have a median */
    uint64_t slow;                      /* those that took over one and a half times it */
    struct delay by_phase[PHASE_COUNT]; /* the same runs, and their excess */
};

struct run_analysis {
    /* The results, after run_analysis_finish(). */
    struct run_choice choice;
    int id_digits;
    LIST(struct run) chosen;
    LIST(struct listed_block) blocks;
    struct slowest_runs slowest;
    LIST(struct explained_run) unfinished; /* the first few that failed, then all that were in flight */
    struct delay stalled[PHASE_COUNT];

    struct peer_groups groups;
    GHashTable *wall_times;    /* by settings_key(): a histogram for each phase */
    GHashTable *begun;         /* each context's latest run */
    struct kept_stall *stalls; /* a ring of STALLS_KEPT */
    uint64_t stall_count;
};

struct subscriber run_analysis_start(struct run_analysis *analysis, struct run_choice choice);
/* Call it once the inputs are read, with the summary of the same reading. */
void run_analysis_finish(struct run_analysis *analysis, const struct summary *summary,
                         const struct selection *selection, struct diagnostics *diagnostics);
/* Sorts the chosen runs or blocks, the largest first or else by their starts, and keeps the top ones. */
void run_analysis_order(struct run_analysis *analysis, const struct row_choice *order);
/* Also for one that is only zeroed. */
void run_analysis_clear(struct run_analysis *analysis);

/* slowest.c: the first finds or adds those of each phase, and the second is for run_analysis_finish(). */
struct histogram *run_analysis_wall_times(struct run_analysis *analysis, unsigned settings);
void find_slowest(struct run_analysis *analysis);

#endif
