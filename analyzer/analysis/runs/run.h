/* One run, and how it compares with like runs, its peers. doc/analyzer.md defines the figures. */
#ifndef ANALYZER_ANALYSIS_RUNS_RUN_H
#define ANALYZER_ANALYSIS_RUNS_RUN_H

#include "tracepoints/profile/profile.h"
#include "tracepoints/table/units.h"

/* Where a run's time went. The first two come before its first submit. */
enum run_part { PART_STALLS, PART_GAP, PART_STEPS, PART_IDLE, PART_WAIT, PART_COUNT };

enum { RUN_LABEL_MAX = 128 }; /* as libinfer's, with the terminator */
enum { WORST_STEPS = 3 };

struct step_name {
    const char *name;
    const char *role;
    const char *tensor;
    int32_t layer;
    uint64_t step; /* its place in the plan */
};

/* The steps of a plan, but for its views. */
struct plan_names {
    uint64_t id;
    uint32_t count;
    struct step_name steps[];
};

/* Its texts are plain. */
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
    uint64_t stalls;
    const char *label;      /* NULL for none */
    const char *stall_kind; /* these two are of the longest */
    const char *stall_what;
    const char *throttled; /* why its card was, or NULL */
    uint32_t core_mhz;     /* 0 for unknown */
    struct peers *peers;   /* NULL where there was no room for them */
    float *steps;          /* ns for each of its plan's names, NaN where unknown; NULL where they were not kept */
};

/* A run beside its peers. It borrows from the run. */
struct explained_run {
    struct run run;
    struct short_text name; /* such as "e1297b:12", which --run accepts */
    const char *phase;
    uint64_t peers;     /* itself included */
    uint64_t median_ns; /* FIGURE_UNKNOWN with too few peers, and then only stalls are excess */
    int64_t excess_ns;
    struct explained_part {
        const char *key; /* for programs */
        const char *words;
        enum run_part part;
        uint64_t time_ns;
        double median_ns;
        double excess_ns;                    /* NaN without a median */
        int64_t cause_ns;                    /* the excess, of which stalls are a part with or without one */
    } parts[PART_COUNT], causes[PART_COUNT]; /* causes have over a tenth of the excess; the largest comes first */
    size_t cause_count;
    const char *slowed_by;          /* the first cause, where the run is a tenth over its median */
    const struct plan_names *names; /* NULL where the run has no steps */
    const float *step_medians;      /* NULL where there are none */
    struct worst_step {
        uint32_t place; /* among the plan's names */
        float excess_ns;
    } worst[WORST_STEPS];
    size_t worst_count;
    uint32_t slow_steps; /* those that took a quarter more than their median */
    /* These are set only for the slowest runs, and for those that did not finish. */
    int64_t rank_ns;
    const char *why;
    const char *status; /* of the error that ended it; NULL where the trace ended first */
    const char *message;
};

#endif
