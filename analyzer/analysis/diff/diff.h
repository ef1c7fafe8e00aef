/* What changed from one input to another. doc/tuning.md defines the figures.
 * internal.h says which file does what. */
#ifndef ANALYZER_ANALYSIS_DIFF_DIFF_H
#define ANALYZER_ANALYSIS_DIFF_DIFF_H

#include "analyzer/analysis/diff/differences.h"

enum verdict { VERDICT_NOISE, VERDICT_SLOWER, VERDICT_FASTER, VERDICT_UNLIKE, VERDICT_UNKNOWN, VERDICT_COUNT };

enum row_status { ROW_KEPT, ROW_ADDED, ROW_REMOVED, ROW_FUSED, ROW_UNFUSED, ROW_STATUSES };

extern const char *const side_names[SIDES];
extern const char *const verdict_names[VERDICT_COUNT];

/* Figures that are not known are NaN. */
struct time_change {
    double ns[SIDES];
    double change_ns;
    double change_share; /* of the time before */
    double margin_ns;    /* half the interval of the change */
};

/* A row of one input's summary, or as much of it as belongs to a row of the diff. Its figures are per run. */
struct part {
    uint64_t key;
    struct step_label label;
    double count;
    double ns;
    bool apportioned; /* its time is a share of a row's, by count */
};

/* By how much a sum of series strayed from its mean in each bin. Zeroed, it has no series. */
struct residuals {
    double ns[BINS];
    uint64_t bins; /* in which one of them ran */
    bool follows_kv;
};

enum { NAMED_PARTS = 8 };

struct row_side {
    GPtrArray *parts; /* in the graph's order, or without one the costliest first */
    const struct part *costliest;
    struct names kernels;
    double count;
    double ops;    /* executions of members, which no fusion changes */
    double tokens; /* that those worked on */
    struct residuals residuals;
};

struct diff_row {
    uint64_t id;
    enum row_kind kind;
    enum row_status status;
    enum side named_side;           /* after, unless it was removed or unfused */
    const struct step_label *label; /* of the costliest part there */
    struct row_side sides[SIDES];
    struct part *totals; /* what a fusion's other side has, summed by name; up to NAMED_PARTS + 1 */
    size_t total_count;
    struct time_change time; /* per run */
    bool relabelled;         /* its costliest part is in another row of each input's summary */
    bool overlaps;
    bool apportioned;
    bool one_sided;      /* idle time that only one input measures */
    double threshold_ns; /* the effect size that it needs */
    enum verdict verdict;
};

/* What a phase's verdict counts time for. A test is one execution of each op in a log of test-backend-ops. */
enum unit { UNIT_TOKEN, UNIT_RUN, UNIT_TEST };

/* One input's runs of a phase. */
struct phase_side {
    const struct samples *samples;
    uint64_t gap_p50_ns;
    double mean_tokens;
    double mean_kv;
    double units;         /* in a run */
    double prompt_tokens; /* of a prompt, however it was split into runs */
    double position;      /* of the mean token */
    bool attends;
    /* These are per unit. */
    double flops; /* in matmuls of weights */
    double attention_flops;
    double kv_ns;          /* in the steps that follow the KV length */
    double wall_ns;        /* what the user waited, without a slow start and rare stalls */
    double margin_ns;      /* half the interval of that */
    double host_ns;        /* the part of it that is outside the runs' spans */
    double with_stalls_ns; /* without only a short slow start */
    double units_per_second;
};

struct phase_diff {
    enum phase phase;
    bool inferred;     /* on a side, nobody declared the phase */
    bool by_nodes;     /* both sides have a graph */
    bool lengths_vary; /* not all runs have one token count */
    bool work_moved;   /* one side's device does less of a token's work */
    enum side lesser_side;
    enum unit unit;
    double kv_growth;   /* the factor from before to after; logs have no KV length, and go by attention's FLOPs */
    double lesser_work; /* that side's share of the other's matmul work; NaN where it only lacks the attention */
    struct phase_side sides[SIDES];

    /* These are per run. */
    GPtrArray *rows;
    GPtrArray *shown;                /* the rows that were chosen, in order */
    const struct diff_row *unchosen; /* the slow runs, where they are not among those */
    size_t other_count;              /* rows that are neither */
    struct time_change others;
    struct time_change span; /* the sum of all rows */
    double steady_change_ns; /* without slow runs and unlike rows */
    double steady_margin_ns;
    double median_row_share; /* NaN with too few rows */

    /* These are per unit, and the shares are of the time before. */
    struct time_change wall; /* its change leaves out what another KV length explains */
    double kv_share;         /* what it leaves out */
    double uneven_share;     /* where the runs are too uneven for a verdict, their change with stalls; or else 0 */
    double margin_share;
    double significant_share; /* the part of the change that is not noise */
    double significant_ns;    /* the same, for the units of a run before */
    const char *not_judged;   /* why there is no verdict, or NULL */
    enum verdict verdict;
    bool has_host_time;
    bool kv_differs; /* enough to show in the change */
    bool exceeds_margin;
    bool median_row_explains; /* much of the change */
};

/* Zero it, fill each input through its subscribers, and call diff_compare(). */
struct diff {
    struct diff_input inputs[SIDES];
    enum grouping by;
    struct phase_diff phases[PHASE_COUNT]; /* those that changed first, and those with no verdict last */
    size_t phase_count;
    struct differences differences;
    struct diagnostics diagnostics; /* its own warnings, and those and the loss of both inputs */
};

/* Compares the phases that both inputs have. `phases` has a bit for each that is wanted. */
void diff_compare(struct diff *diff, unsigned phases, const struct row_choice *choice);
void diff_clear(struct diff *diff);

static inline bool verdict_is_change(enum verdict verdict)
{
    return verdict == VERDICT_SLOWER || verdict == VERDICT_FASTER;
}

#endif
