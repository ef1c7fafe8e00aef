/* What was fused, what was declined, and what no pattern covers. doc/tuning.md defines the figures. */
#ifndef ANALYZER_ANALYSIS_FUSIONS_FUSIONS_H
#define ANALYZER_ANALYSIS_FUSIONS_FUSIONS_H

#include "analyzer/analysis/summary.h"

enum fusion_kind { FUSION_PATTERN, FUSION_REFUSAL, FUSION_CHAIN, FUSION_KINDS };

/* Each is NaN where it is not known. */
struct fusion_figures {
    double count;
    double ns;
    double barriers_saved;
    double bytes_saved;
    double ns_saved; /* an estimate */
};

/* Its texts are plain. */
struct fusion_row {
    const char *name; /* of the pattern; for a chain, those of its steps */
    const char *members;
    const char *reason;
    const char *tensor; /* an example */
    int32_t layer;      /* that tensor's */
    bool hard;          /* a chain with two matmuls or attentions */
    struct fusion_figures total;
    struct fusion_figures per_run;
    double share; /* of the phase's time */
};

/* A phase may use the CPU beside the device, and what a barrier or a byte costs on one says nothing of the other. */
enum { ON_DEVICE, ON_CPU, PLACES };

/* A row, and the sums that its estimate is made from. */
struct fusion_sums {
    struct fusion_row row;
    enum phase phase;
    enum fusion_kind kind;
    double timed;     /* the executions that have a time */
    double lesser_ns; /* of all its steps but the costliest */
    double barriers[PLACES];
    double bytes[PLACES];
};

enum { FUSION_SUMS = 8 };

/* For loops over the sums. Histories hold them in this order. */
static inline double *fusion_sum(struct fusion_sums *of, size_t index)
{
    double *sums[FUSION_SUMS] = {&of->row.total.count,  &of->row.total.ns,        &of->timed,
                                 &of->lesser_ns,        &of->barriers[ON_DEVICE], &of->barriers[ON_CPU],
                                 &of->bytes[ON_DEVICE], &of->bytes[ON_CPU]};
    return sums[index];
}

struct phase_fusions {
    const char *name;
    const struct phase_profile *profile;
    size_t counts[FUSION_KINDS]; /* of all rows */
    GQueue chosen[FUSION_KINDS]; /* of struct fusion_row */
    double whole_ns;
    double fused_share; /* of that time */
    double run_ns;      /* the mean of the timed runs */
    bool unplanned;     /* some runs came without their plan */
    bool joined;        /* a log has rows of several ops that ran at once */
    bool has_edges;     /* the plans say which step reads which */
    bool disabled;      /* a pattern was switched off */
};

struct fusions {
    const struct phase_fusions *shown[PHASE_COUNT]; /* warm-up is only when asked for, or when there is nothing else */
    size_t shown_count;
    struct phase_fusions phases[PHASE_COUNT];
    struct summary *summary;
    GHashTable *rows;  /* its values are struct fusion_sums */
    GHashTable *plans; /* what each one's runs add to the rows, at some lengths; it spares a run all work on strings */
};

/* The summary keeps rows by op, and outlives the fusions. */
struct subscriber fusions_start(struct fusions *fusions, struct summary *summary);
/* For a run with a plan. Its tokens may be rounded: `scale` is then the true count over the one that it has. */
void fusions_add_run(struct fusions *fusions, const struct run_figures *run, double scale);
/* Finds or adds a row. Those of one phase and kind are one where they have the same name, members and reason. */
struct fusion_sums *fusions_row(struct fusions *fusions, enum phase phase, enum fusion_kind kind,
                                struct fusion_row row);
void fusions_merge(struct fusions *into, const struct fusions *from);
/* Call it once the inputs are read. */
void fusions_finish(struct fusions *fusions, const struct selection *selection, struct row_choice choice);
void fusions_clear(struct fusions *fusions);

#endif
