/* What the files of a diff share, in the order in which they work. samples.c has collected each input. */
#ifndef ANALYZER_ANALYSIS_DIFF_INTERNAL_H
#define ANALYZER_ANALYSIS_DIFF_INTERNAL_H

#include "analyzer/analysis/diff/diff.h"
#include "analyzer/analysis/diff/labels.h"
#include "analyzer/base/message.h"

/* With fewer, there is no interval. */
enum { FEWEST_RUNS = 6 };

/* Mean token counts within this factor are alike. */
static const double LIKE_TOKENS = 1.02;

/* False where either is NaN. */
static inline bool differ_by(double a, double b, double factor)
{
    return a > b * factor || b > a * factor;
}

static inline struct step_series *series_at(const struct samples *samples, size_t index)
{
    return samples->series->pdata[index];
}

static inline double per_run(const struct samples *samples, double sum)
{
    return sum / (double)samples->runs;
}

/* samples.c: these two find a series, or add it. The second is for the time that is in no step. */
struct step_series *samples_series(struct diff_input *input, struct samples *samples, uint64_t id,
                                   const struct step_label *label);
struct step_series *samples_rest(struct diff_input *input, struct samples *samples, uint64_t id, enum row_kind kind);
void samples_add_kernel(struct diff_input *input, struct step_series *series, const char *kernel);

/* labels.c: as label_key(), also for the series that are no op. */
uint64_t series_key(const struct step_series *series, enum grouping by);

/* statistics.c marks the slow bins, and finds the means of the others and their intervals. */
void statistics_prepare(struct samples *samples);
void residuals_add(struct residuals *residuals, const struct step_series *series, double share);
/* Half the 99% interval of a sum's mean per run, outside the slow bins; NaN with too few runs.
 * The first is for some of the steps, which only timed runs measure, and the second for all of them. */
double row_margin(const struct residuals *residuals, const struct samples *samples);
double span_margin(const struct samples *samples);
/* Sets the side's figures from `wall_ns` on. */
void estimate_wall_time(struct phase_side *side, bool with_host);
/* It sorts the values. `rank` is from 0 to 1. */
double quantile(double *values, size_t count, double rank);

/* A share of a series' executions. The terms of one group are compared, and a series' shares add up to 1. */
struct term {
    uint64_t group;
    enum side side;
    const struct step_series *series;
    double share;
};

/* match.c finds the series of the two inputs that did the same work, and match_counts.c does so without a graph.
 * Each returns an array of terms. */
GArray *match_series(const struct phase_diff *phase, enum grouping by);
GArray *match_by_counts(const struct phase_diff *phase);

/* rows.c sums the terms into rows. `texts` keeps the names of layers. */
GPtrArray *rows_build(const struct phase_diff *phase, enum grouping by, struct profile *texts);
void rows_choose(struct phase_diff *phase, const struct row_choice *choice);
struct time_change time_change_of(double before, double after);

/* verdicts.c tells change from noise. The first judges a phase and its rows, which must be by shape. After it, the
 * second can judge rows of another grouping. */
void judge_phase(struct phase_diff *phase);
void judge_rows(const struct phase_diff *phase, enum grouping by);

#endif
