/* Two sides set against each other. Every figure is per run. doc/diff.md defines them. */
#ifndef ANALYZER_ANALYSIS_DIFF_DIFF_H
#define ANALYZER_ANALYSIS_DIFF_DIFF_H

#include "analyzer/analysis/diff/steady.h"
#include "analyzer/output/summary.h"

enum verdict { VERDICT_NOISE, VERDICT_SLOWER, VERDICT_FASTER, VERDICT_UNLIKE, VERDICT_UNKNOWN, VERDICT_COUNT };

enum change { CHANGE_KEPT, CHANGE_ADDED, CHANGE_REMOVED, CHANGE_FUSED, CHANGE_UNFUSED, CHANGE_COUNT };

/* A row of one side's summary, or as much of it as belongs here. */
struct part {
    uint64_t key;
    struct step_label label;
    double count;
    double ns;
    bool apportioned; /* its time is a share of a row's, by count */
};

struct half {
    LIST(struct part) parts; /* in the graph's order, or without one the costliest first */
    struct names kernels;
    double count;
    double ns;
    double ops;    /* executions of members, which no fusion changes */
    double tokens; /* that those worked on */
    struct scatter scatter;
};

struct diff_row {
    uint64_t id;
    size_t serial;
    enum site_kind kind;
    enum change change;
    struct half halves[SIDES];
    bool overlaps;
    double margin_ns;    /* half the interval of its change; NaN where it is not known */
    double threshold_ns; /* the effect size that it needs */
    enum verdict verdict;
};

struct phase_diff {
    enum phase phase;
    const struct series *series[SIDES];
    enum grouping by;
    bool by_nodes;
    bool inferred;     /* on a side, nobody declared the phase */
    bool lengths_vary; /* not all runs have one token count */
    double drift;      /* the change that most rows share, as a fraction; NaN with too few */
    struct id_map rows;
    LIST(const struct diff_row *) shown;
    double ns[SIDES];
    double steady_change_ns; /* without slow runs and unlike work */
    double margin_ns;        /* of that */
    double significant_ns;   /* the part of that which is not noise */
    enum verdict verdict;
};

/* A property of the contexts that differs. */
struct setting {
    const char *name;
    struct names values[SIDES];
};

struct diff {
    struct side sides[SIDES];
    enum grouping by;
    struct phase_diff phases[PHASE_COUNT];
    size_t phase_count;
    LIST(struct setting) settings;
    struct diagnostics status; /* its own warnings, and those and the loss of both sides */
};

static inline double row_change(const struct diff_row *row)
{
    return row->halves[AFTER].ns - row->halves[BEFORE].ns;
}

/* The half that the row is named after. */
static inline const struct half *row_lead(const struct diff_row *row)
{
    return &row->halves[row->change == CHANGE_REMOVED || row->change == CHANGE_UNFUSED ? BEFORE : AFTER];
}

/* The costliest. */
static inline const struct part *half_main(const struct half *half)
{
    const struct part *best = half->parts.items;
    for (size_t i = 1; i < half->parts.count; i++)
        best = half->parts.items[i].ns > best->ns ? &half->parts.items[i] : best;
    return best;
}

static inline const struct step_label *row_label(const struct diff_row *row)
{
    return &half_main(row_lead(row))->label;
}

static inline struct diff_row *row_at(const struct phase_diff *phase, size_t index)
{
    return phase->rows.all.items[index];
}

static inline double series_mean(const struct series *series, double sum)
{
    return sum / (double)series->runs;
}

static inline bool verdict_is_change(enum verdict verdict)
{
    return verdict == VERDICT_SLOWER || verdict == VERDICT_FASTER;
}

/* Idle time that only one side can measure. */
static inline bool row_is_one_sided(const struct phase_diff *phase, const struct diff_row *row)
{
    return row->kind == SITE_IDLE && phase->series[BEFORE]->has_idle != phase->series[AFTER]->has_idle;
}

/* What changes are measured against. */
static inline double phase_steady_ns(const struct phase_diff *phase)
{
    return phase->ns[BEFORE] - phase->series[BEFORE]->slow_ns;
}

/* Where all runs differ in length, what is left to compare says nothing about them. */
static inline bool phase_is_judged(const struct phase_diff *phase)
{
    return phase->verdict != VERDICT_UNKNOWN && !(phase->verdict == VERDICT_UNLIKE && phase->lengths_vary);
}

static inline double phase_significant_share(const struct phase_diff *phase)
{
    return phase->significant_ns / phase_steady_ns(phase);
}

/* In rows.c. The first two return false when memory ran out. */
bool rows_build(struct diff *diff, struct phase_diff *phase);
bool rows_choose(struct phase_diff *phase, const struct row_choice *choice);
void rows_clear(struct phase_diff *phase);
bool row_is_apportioned(const struct diff_row *row);

/* In judge.c. The first judges a phase and its rows, and returns false when memory ran out. The second gives those
 * findings to the same phase in other rows, and judges these. */
bool judge_phase(struct phase_diff *phase);
void judge_regrouped(struct phase_diff *phase, const struct phase_diff *judged);

/* In review.c: fills `settings` and `status`. It says when memory ran out. */
bool diff_review(struct diff *diff);

/* In page.c and json.c. */
bool diff_page(const struct diff *diff, struct page *page);
bool diff_json(const struct diff *diff, FILE *out);
bool diff_csv(const struct diff *diff, FILE *out);

#endif
