/* A profile holds the sums that every report is made from. Its size follows the number of rows, not of runs. */
#ifndef TRACEPOINTS_PROFILE_PROFILE_H
#define TRACEPOINTS_PROFILE_PROFILE_H

#include "tracepoints/attribution/attribution.h"
#include "tracepoints/profile/coder.h"

/* In the order of reports. */
enum phase { PHASE_WARMUP, PHASE_PREFILL, PHASE_DECODE, PHASE_MIXED, PHASE_UNKNOWN, PHASE_COUNT };

enum grouping { BY_SHAPE, BY_OP, BY_LAYER, BY_NODE, BY_KERNEL, BY_BACKEND, BY_LABEL, GROUPING_COUNT };

extern const char *const phase_names[PHASE_COUNT];
extern const char *const grouping_names[GROUPING_COUNT];

static inline bool rows_are_ops(enum grouping by)
{
    return by == BY_SHAPE || by == BY_OP || by == BY_NODE;
}

/* For a row that is no step of a plan. */
static inline struct step_label label_named(const char *name)
{
    return (struct step_label){name, "", "", "", "", "", "", "", -1, 0};
}

enum { LABEL_TEXTS = 8 };

/* For loops over a label's texts. */
static inline const char **label_text(struct step_label *label, size_t index)
{
    const char **texts[LABEL_TEXTS] = {&label->name,  &label->members, &label->type,    &label->role,
                                       &label->shape, &label->tensor,  &label->backend, &label->kernel};
    return texts[index];
}

/* PHASE_UNKNOWN for any other name. */
enum phase phase_named(const char *name);

/* Of executions that have a time, measured or estimated. */
struct charged {
    uint64_t count;
    uint64_t ns;
    uint64_t flops;
    uint64_t bytes;
};

/* A new sum here or in a phase needs a line in store.c's tables, or merging and saving would lose it. */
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
    struct charged charged;
    uint64_t query_ns; /* what was taken off the estimates in `charged`, as the cost of the sample's queries */
    struct histogram measured;
    uint64_t runs; /* these three are kept only where the row is a label */
    uint64_t tokens;
    uint64_t elapsed_ns;
    uintptr_t key[8]; /* in the phase's index */
    size_t serial;    /* how many rows came before it */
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
    uint64_t wait_ns; /* the part of the gaps that a user waited for */
    struct histogram gaps;
    uint64_t overruns;
    uint64_t worst_overrun_ns;
    bool logged;    /* it is from a log, which gives only sums: see profile_add_sum() */
    bool inferred;  /* nobody declared the phase of some of its runs */
    bool averaged;  /* some of `spans` are the mean of several runs */
    bool uncounted; /* a log did not tell the tokens of some of its runs, so `tokens` stays 0 */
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
    uint32_t next; /* the place of its pattern's next count; 0 after the last */
    bool first;    /* of its pattern */
};

enum { PROFILE_BINDINGS = 64, PROFILE_LABELS_MAX = 10000 };

struct profile {
    unsigned groupings; /* bit g: it keeps rows for grouping g */
    struct phase_profile phases[PHASE_COUNT];
    LIST(struct fusion_count) fusions;
    LIST(uint32_t) patterns; /* by a pattern's index in `strings`: 1 + the place of its first count */
    struct string_pool strings;
    /* NULL, or it may rewrite the shape of each step of a plan, which has room for so many bytes. */
    void (*reshape)(char *shape, size_t size, const struct run_lengths *lengths);
    struct binding *bindings[PROFILE_BINDINGS]; /* the latest used first */
};

/* NULL without memory. */
struct profile *profile_create(unsigned groupings);
void profile_free(struct profile *profile);

/* Sets every sum back to zero. Rows stay, with a count of 0, until profile_sort() moves them last. */
void profile_reset(struct profile *profile);
void profile_reset_phase(struct phase_profile *phase);

/* These return false when memory ran out. */
bool profile_add_run(struct profile *profile, const struct run_figures *run);

/* Adds a run to the row of its label, and returns the row. The steps of a run with no plan follow by row_add_step().
 * Past PROFILE_LABELS_MAX rows in a phase, further labels share the row OTHER_LABELS. */
#define OTHER_LABELS "(other labels)"
struct row *profile_add_labelled(struct profile *profile, const char *label, const struct run_figures *run);
bool row_add_step(struct row *row, uint32_t dispatches, const struct step_figures *figures);

/* For a reader that has steps but no plan. It has the profile keep each label's texts, adds the steps,
 * and then counts the run. */
bool label_keep(struct string_pool *pool, struct step_label *label);
bool profile_add_step(struct profile *profile, enum phase phase, const struct step_label *label, uint32_t dispatches,
                      const struct step_figures *figures);
bool profile_count_run(struct profile *profile, const struct run_figures *run);

enum { SUMMED_GROUPINGS = 1 << BY_SHAPE | 1 << BY_OP | 1 << BY_BACKEND };

/* For a log, which has the sums of `count` executions and no single one. Only SUMMED_GROUPINGS get rows, and those
 * take each execution for one dispatch. `run` has the times and the tokens of all `runs`; 0 tokens are unknown. */
bool profile_add_sum(struct profile *profile, enum phase phase, const struct step_label *label, uint64_t count,
                     const struct step_figures *sum);
bool profile_count_fusion(struct profile *profile, const char *pattern, const char *members, uint64_t count);
bool profile_count_logged(struct profile *profile, const struct run_figures *run, uint64_t runs, bool inferred);

/* Where a row is not an op, it is named after what its steps share. False without memory. */
bool profile_name_row(struct profile *profile, struct step_label *label, enum grouping by);

/* These find what is there, or add it with no count. NULL without memory. The label's texts must be the profile's own.
 * A row that dispatches nothing is a view. A fusion's address holds until the next is added. */
struct row *profile_row(struct profile *profile, enum phase phase, enum grouping by, const struct step_label *label,
                        bool is_view);
struct row *profile_label_row(struct profile *profile, enum phase phase, const char *plain_name);
struct fusion_count *profile_fusion(struct profile *profile, const char *pattern, const char *reason,
                                    const char *example);

/* store.c: the result is as if `into` had also been given `from`'s runs. False without memory, or where `from` lacks
 * both one of its groupings and the finer one. */
bool profile_merge(struct profile *into, const struct profile *from);
/* The grouping whose rows add up to those of `by`, or itself. */
enum grouping finer_grouping(enum grouping by);
/* Adds the sums of one row to another. False without memory. */
bool row_merge(struct row *into, const struct row *from);
/* Writes an encoding that is the same on every host. The caller checks the stream. False without memory. */
bool profile_save(const struct profile *profile, FILE *out);
/* NULL where the bytes are not a whole profile of a known version, or memory ran out; `why` then says which. */
struct profile *profile_load(const void *bytes, size_t size, const char **why);
/* For a profile or a label that is a part of something else. Loading adds to the profile, in the groupings it has. */
void code_profile(struct coder *coder, struct profile *profile);
void code_label(struct coder *coder, struct step_label *label);

/* Puts the rows in the order of reports, and returns how many of them have a count. */
size_t profile_sort(struct profile *profile, enum phase phase, enum grouping grouping);

/* figures.c computes what reports show. An integer may be FIGURE_UNKNOWN, and a double NaN. */

/* table/row_columns.c says how each is printed. */
struct row_figures {
    const struct row *row;
    struct step_label label;
    uint64_t node; /* known only where a row is one step of the graph */
    uint64_t count;
    uint64_t timed;
    uint64_t dispatches;
    uint64_t total_ns;
    uint64_t measured_ns; /* the part of it that is no estimate */
    uint64_t p50_ns;
    uint64_t p99_ns;
    double mean_ns;
    double per_run_ns;
    double share; /* from 0 to 1 */
    uint64_t flops;
    uint64_t bytes;
    double flops_per_second;
    double bytes_per_second;
    uint64_t overlapping;
    uint64_t approximate;
    uint64_t runs; /* these three are known only where a row is a label */
    uint64_t tokens;
    double tokens_per_second;
    uint8_t marks;
    struct kernel_event compiled; /* unknown, unless a reader fills it in */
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
    uint64_t gap_p50_ns;
    uint64_t whole_ns;        /* the span, or without one the steps' time */
    uint64_t elapsed_ns;      /* what the user waited: the runs' wall time, and the waits before them */
    double tokens_per_second; /* by that time */
    double timed_share;       /* of the runs, those timed step by step */
};

struct pattern_figures {
    const char *pattern;
    const char *members; /* empty where it was never applied */
    uint64_t applied;
    uint64_t declined;
};

static inline const struct fusion_count *fusion_next(const struct profile *profile, const struct fusion_count *fusion)
{
    return fusion->next ? &profile->fusions.items[fusion->next] : NULL;
}

/* The sums of the pattern whose first count is at that place in `fusions`; zero for any other place. */
struct pattern_figures pattern_figures(const struct profile *profile, size_t place);
struct phase_figures phase_figures(const struct phase_profile *phase);
/* The share is of `whole_ns`, which reports take from the phase's figures. */
struct row_figures row_figures(const struct phase_profile *phase, const struct row *row, uint64_t whole_ns);

#endif
