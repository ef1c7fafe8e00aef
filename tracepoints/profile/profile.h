/* The sums that every report is made from. Its size follows the number of rows, not of runs. */
#ifndef TRACEPOINTS_PROFILE_PROFILE_H
#define TRACEPOINTS_PROFILE_PROFILE_H

#include "tracepoints/attribution/attribution.h"
#include "tracepoints/profile/histogram.h"

/* In the order of reports. */
enum phase { PHASE_WARMUP, PHASE_PREFILL, PHASE_DECODE, PHASE_MIXED, PHASE_UNKNOWN, PHASE_COUNT };

enum grouping { BY_SHAPE, BY_OP, BY_LAYER, BY_NODE, BY_KERNEL, BY_BACKEND, GROUPING_COUNT };

extern const char *const phase_names[PHASE_COUNT];
extern const char *const grouping_names[GROUPING_COUNT];

static inline bool rows_are_ops(enum grouping by)
{
    return by == BY_SHAPE || by == BY_OP || by == BY_NODE;
}

/* PHASE_UNKNOWN for any other name. */
enum phase phase_named(const char *name);

struct row {
    /* What its executions have in common; a text in which they differ is empty, and a layer -1.
     * The texts are plain, and live as long as the profile. */
    struct step_label label;
    uint64_t count;
    uint64_t dispatches;
    uint64_t flops;
    uint64_t bytes;
    uint64_t overlapping; /* these two count executions */
    uint64_t approximate;
    uint8_t marks;
    /* Of the executions that have a time, measured or estimated. */
    struct {
        uint64_t count;
        uint64_t ns;
        uint64_t flops;
        uint64_t bytes;
    } charged;
    struct histogram measured;
    /* Its place in the profile's index. */
    uintptr_t key[8];
    size_t serial;
};

struct phase_profile {
    uint64_t runs;
    uint64_t tokens; /* 0 for unknown */
    uint64_t stepwise_runs;
    uint64_t span_ns; /* these three are sums over the runs in `spans` */
    uint64_t idle_ns;
    uint64_t unattributed_ns;
    struct histogram spans;
    uint64_t wall_runs; /* the runs in wall_ns */
    uint64_t wall_ns;
    uint64_t gap_ns;
    struct histogram gaps;
    uint64_t overruns;
    uint64_t worst_overrun_ns;
    bool logged;   /* it is from a log, which gives only sums: see profile_add_sum() */
    bool inferred; /* nobody declared the phase of some of its runs */
    bool averaged; /* some of `spans` are the mean of several runs */
    LIST(struct row *) rows[GROUPING_COUNT];
    void *index[GROUPING_COUNT];
    bool has_vulkan_steps; /* like the rows, it outlasts a reset */
};

/* What a phase's times are divided by, for a mean per run. Detail events alone give no spans. */
static inline uint64_t runs_with_times(const struct phase_profile *phase)
{
    return phase->spans.count ? phase->spans.count : phase->runs;
}

/* How often a pattern was applied, or declined for one reason. */
struct fusion_count {
    const char *pattern;
    const char *reason;  /* empty for applied */
    const char *example; /* the members where applied; or else a tensor that the reason was about */
    uint64_t count;
};

enum { PROFILE_BINDINGS = 64 };

struct profile {
    unsigned groupings; /* bit g: it keeps rows for grouping g */
    struct phase_profile phases[PHASE_COUNT];
    LIST(struct fusion_count) fusions;
    struct string_pool strings;
    struct binding *bindings[PROFILE_BINDINGS]; /* the latest used first */
};

/* NULL without memory. */
struct profile *profile_create(unsigned groupings);
void profile_free(struct profile *profile);

/* Sets every sum back to zero. Rows stay, with a count of 0, until profile_sort() moves them last. */
void profile_reset(struct profile *profile);

/* These return false when memory ran out. */
bool profile_add_run(struct profile *profile, const struct run_figures *run);

/* For a reader that has steps but no plan. It has the profile keep each label's texts, adds the steps,
 * and then counts the run. */
bool label_keep(struct string_pool *pool, struct step_label *label);
bool profile_add_step(struct profile *profile, enum phase phase, const struct step_label *label, uint32_t dispatches,
                      const struct step_figures *figures);
bool profile_count_run(struct profile *profile, const struct run_figures *run);

enum { SUMMED_GROUPINGS = 1 << BY_SHAPE | 1 << BY_OP | 1 << BY_BACKEND };

/* For a log, which has the sums of `count` executions and no single one. Only SUMMED_GROUPINGS get rows, and those
 * take each execution for one dispatch. `run` has the times of all `runs`, and the tokens of each, or 0. */
bool profile_add_sum(struct profile *profile, enum phase phase, const struct step_label *label, uint64_t count,
                     const struct step_figures *sum);
bool profile_count_fusion(struct profile *profile, const char *pattern, const char *members, uint64_t count);
bool profile_count_logged(struct profile *profile, const struct run_figures *run, uint64_t runs, bool inferred);

/* Puts the rows in the order of reports, and returns how many of them have a count. */
size_t profile_sort(struct profile *profile, enum phase phase, enum grouping grouping);

/* Whether that place in `fusions` is its pattern's first with a count. */
bool profile_starts_pattern(const struct profile *profile, size_t place);

/* What reports show of a row. An integer may be FIGURE_UNKNOWN, and a double NaN. */
struct row_figures {
    uint64_t timed;
    uint64_t dispatches;
    uint64_t total_ns;
    uint64_t p50_ns;
    uint64_t p99_ns;
    double mean_ns;
    double share; /* from 0 to 1 */
    double flops_per_second;
    double bytes_per_second;
    uint8_t marks;
};

struct phase_figures {
    uint64_t span_ns;
    uint64_t span_p50_ns; /* these two are of one run */
    uint64_t span_p99_ns;
    uint64_t steps_ns;
    uint64_t idle_ns;
    uint64_t unattributed_ns;
    uint64_t wall_ns;
    uint64_t gap_ns;
    uint64_t whole_ns; /* the span, or without one the steps' time */
};

struct phase_figures phase_figures(const struct phase_profile *phase);
/* The share is of `whole_ns`, which reports take from the phase's figures. */
struct row_figures row_figures(const struct phase_profile *phase, const struct row *row, uint64_t whole_ns);

#endif
