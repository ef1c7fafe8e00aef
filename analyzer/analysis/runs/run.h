/* One run, and how it compares with its peers. doc/production.md defines the figures. */
#ifndef ANALYZER_ANALYSIS_RUNS_RUN_H
#define ANALYZER_ANALYSIS_RUNS_RUN_H

#include "tracepoints/profile/profile.h"

/* Where a run's time went. The first two come before its first submit. */
enum run_part { PART_STALLS, PART_GAP, PART_STEPS, PART_IDLE, PART_WAIT, PART_COUNT };

enum { RUN_LABEL_MAX = 128 }; /* as libinfer's, with the terminator */

struct step_name {
    const char *name;
    const char *role;
    const char *tensor;
    int32_t layer;
    uint32_t step; /* its place in the plan */
};

/* The steps of a plan, but for its views. */
struct plan_names {
    uint64_t id;
    struct step_name *steps;
    uint32_t count;
};

/* Its texts are plain, and belong to the analysis. */
struct run {
    uint64_t context;
    uint64_t number;
    uint64_t started_ns; /* from 1970 */
    uint64_t time_ns;
    uint64_t gap_ns; /* all of it, also where it is not part of the run's time; or FIGURE_UNKNOWN */
    uint64_t parts[PART_COUNT];
    uint32_t tokens;
    uint32_t kv;
    enum phase phase;
    uint32_t stalls;
    const char *label;      /* NULL for none */
    const char *stall_kind; /* these two are of the longest */
    const char *stall_what;
    struct peers *peers; /* NULL where there was no room for them */
    float *steps;        /* ns for each of its plan's names, NaN where unknown; NULL where they were not kept */
};

struct comparison {
    const struct run *run;
    uint64_t peers;     /* itself included */
    uint64_t median_ns; /* FIGURE_UNKNOWN with too few peers, and then only stalls are excess */
    int64_t excess_ns;
    int64_t part_excess_ns[PART_COUNT];
    const struct plan_names *names; /* NULL where the run has no steps */
    const float *step_medians;      /* NULL where there are none */
};

#endif
